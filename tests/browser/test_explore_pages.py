from playwright.sync_api import expect

from tests.browser.driver import Dashboard


def test_the_node_map_and_the_instance_types_follow_their_controls(page, server_url):
    dashboard = Dashboard(page, server_url).open("node_map")
    legend = dashboard.part("chart-node-map").locator(".legend")
    expect(legend).to_contain_text("shop/storefront")
    dashboard.part("map-by").get_by_text("Namespace").click()
    # For a moment the old chart and the new one are both there.
    expect(legend.filter(has_text="shop/storefront")).to_have_count(0)
    expect(legend).to_contain_text("(idle)")

    dashboard.go_to("Instance types")
    name = page.get_by_role("textbox", name="Name")
    name.fill("no-such-type")
    name.press("Enter")
    expect(page.get_by_text("No instance type passes these filters")).to_be_visible()
    name.fill("c6a.4xlarge")
    name.press("Enter")
    expect(dashboard.part("metric-usd_per_month")).to_contain_text("on c6a.4xlarge")
