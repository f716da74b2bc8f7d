"""A hosted dashboard, behind an OpenID Connect provider."""

from playwright.sync_api import expect

from tests.browser.driver import Dashboard, serving
from tests.browser.oidc_provider import CLIENT_ID, CLIENT_SECRET, providing

ACCOUNTS = {"a@example.com": True, "b@example.com": True, "unverified@example.com": False, "c@example.org": True}


def test_only_verified_listed_people_get_in_and_land_on_the_link_they_followed(page, tmp_path, monkeypatch):
    def sign_in(email):
        page.get_by_role("button", name="Sign in").click()
        page.get_by_role("link", name=email, exact=True).click()

    with providing(ACCOUNTS) as issuer:
        for name, value in {
            "OIDC_ISSUER": issuer,
            "OIDC_CLIENT_ID": CLIENT_ID,
            "OIDC_CLIENT_SECRET": CLIENT_SECRET,
            "PUBLIC_URL": "http://127.0.0.1:{port}",  # Streamlit fills it in
            "COOKIE_SECRET": "dummy" * 8,
            "ALLOWED_USERS": "example.com",
            "WORKERS": "1",
        }.items():
            monkeypatch.setenv(f"DRYFIT_{name}", value)
        with serving(folder=tmp_path) as url:
            dashboard, link = Dashboard(page, url), f"{url}/plan?from=a%26b"
            page.goto(link)
            for email, reason in (("c@example.org", "is not on this"), ("unverified@example.com", "has not verified")):
                sign_in(email)
                expect(page.get_by_text(reason)).to_be_visible()
                expect(dashboard.editor).to_have_count(0)
                assert page.request.get(f"{url}/media/any.csv").status == 403
                page.get_by_role("button", name="Use another account").click()

            sign_in("a@example.com")
            expect(dashboard.editor).to_be_visible()
            assert page.url == link
            example = dashboard.editor.input_value()
            dashboard.upload({"mine.yaml": f"# unsaved\n{example}".encode()})
            expect(dashboard.editor).to_have_value(f"# unsaved\n{example}")
            assert dashboard.download_csv("nodes")

            page.get_by_role("button", name="Sign out").click()
            expect(page.get_by_role("button", name="Sign in")).to_be_visible()
            assert page.request.put(f"{url}/_stcore/upload_file/any/any").text() == "Sign in first."
            page.goto(link)
            sign_in("b@example.com")
            expect(dashboard.editor).to_have_value(example)
