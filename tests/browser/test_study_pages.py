from playwright.sync_api import expect

from tests.cli.test_study_commands import OVERPACKED


def click(dashboard, key):
    with dashboard.rerun():
        dashboard.part(key).get_by_role("button").first.click()


def test_an_option_opens_as_the_scenario_and_growth_is_projected(dashboard):
    dashboard.paste(OVERPACKED)
    dashboard.go_to("Optimise")
    click(dashboard, "start-solve")
    expect(dashboard.part("gap")).to_contain_text("Karpenter $1,325 a month, best found $670")
    click(dashboard, "start-search")
    expect(dashboard.part("search-verdict")).to_contain_text("Confirmed on fresh seeds")
    click(dashboard, "open-option-1")
    dashboard.go_to("Sweeps")
    click(dashboard, "start-sweep")
    expect(dashboard.part("chart-sweep")).to_be_visible()
    for title, key, shown in (
        ("Risk", "start-risk-study", "chart-bands-nodes"),
        ("Growth", "start-projection", "growth-verdict"),
    ):
        with dashboard.rerun():
            dashboard.part("study").get_by_text(title).click()
        click(dashboard, key)
        expect(dashboard.part(shown)).to_be_visible()
    expect(dashboard.part("growth-verdict")).to_contain_text("No quota or limit is hit in 12 months")
    dashboard.go_to("Plan")
    expect(dashboard.metric("cost")).to_have_text("$670")
