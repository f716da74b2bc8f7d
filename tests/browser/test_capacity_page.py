from playwright.sync_api import expect


def test_see_the_loop_move_the_slider_and_apply_a_fix(dashboard):
    dashboard.open_example("Nodes launch for ever")
    dashboard.go_to("Capacity").finish_jobs()
    page = dashboard.page
    expect(page.get_by_text("The node reports 1872664Ki and 1419032Ki")).to_be_visible()
    expect(dashboard.metric("safe")).to_have_text("7.9%")
    expect(dashboard.metric("types-at-risk")).to_have_text("1")
    assert dashboard.download_csv("loop-bands")[0]["workloads"] == "search/indexer"

    with dashboard.rerun():
        page.get_by_role("slider").press("End")
    expect(dashboard.metric("types-at-risk")).to_have_text("0")

    dashboard.apply_first_fix("vmMemoryOverheadPercent")
    expect(page.get_by_text("nothing loops")).to_be_visible()
    expect(page.get_by_text("yours is 7.9%")).to_be_visible()
