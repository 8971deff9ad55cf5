import pytest
from playwright.sync_api import expect

from tests.browser.steps import new_view, serious_findings
from tests.support import PAGE_NAMES, fetch, server

pytestmark = pytest.mark.thorough

PAGES = [f"/runs/shops/{name}" for name in PAGE_NAMES] + [
    "/runs/shops/subgroups?by=year&cross=kind&in.region=east&edit=year&evidence=all",
    "/runs/shops/methods?calibrate=region",
    "/runs/shops?level=-5",
    "/runs/secret/folds",
    "/runs/vendor",
    "/runs/vendor/time",
    "/runs",
    "/compare?a=shops&b=secret",
    "/folds/wine",
    "/new",
    "/verify",
]
RULES_OF_LOOKS = ["color-contrast", "link-in-text-block", "scrollable-region-focusable"]


def test_no_page_has_a_serious_finding_or_overflows(site, visit, copied):
    page = visit(site)

    def look(width, scheme):
        page.set_viewport_size({"width": width, "height": 844})
        page.emulate_media(color_scheme=scheme)

    upload = page.request.post(f"{site}/actions/upload?name=a.csv", data="x,y\n1,2\n3,5\n").json()
    job = page.request.post(f"{site}/actions/start?target=y&upload={upload['upload']}").json()
    report = copied.home / "report.html"
    report.write_bytes(fetch(f"{site}/api/runs/shops/report.html"))
    findings = {}
    with server(copied.home, COVERLENS_VIEWER_PASSWORD="look") as hosted:
        for url in [
            *(site + href for href in [*PAGES, f"/new?upload={upload['upload']}", job["go"]]),
            f"{hosted.url}/sign-in",
            report.as_uri(),
        ]:
            look(390, "dark")
            page.goto(url)
            expect(page.locator(".answer").first).to_be_visible()
            findings[url] = serious_findings(page)
            assert page.evaluate("document.documentElement.scrollWidth") <= 390, url
            look(1360, "light")
            findings[url] += serious_findings(page, *RULES_OF_LOOKS)
            assert page.evaluate("document.documentElement.scrollWidth") <= 1360, url
    assert not {url: found for url, found in findings.items() if found}


def test_filters_work_by_keyboard_alone(site, visit):
    page = visit(f"{site}/runs/shops")

    def tab_to(selector):
        for _ in range(60):
            page.keyboard.press("Tab")
            if page.evaluate("selector => document.activeElement.matches(selector)", selector):
                return
        pytest.fail(f"{selector} cannot be reached by Tab")

    def pick_first(selector, key):
        tab_to(selector)
        page.keyboard.press("Enter")
        expect(page.get_by_role("option").first).to_be_visible()
        page.wait_for_timeout(200)
        with new_view(page):
            page.keyboard.press("ArrowDown")
            page.keyboard.press(key)
        page.keyboard.press("Escape")

    pick_first(".filter-row button", "Enter")
    pick_first(".filter-editor button", "Space")
    expect(page.locator(".row-count")).to_contain_text("of 500 rows")
    tab_to(".chip .remove")
    with new_view(page):
        page.keyboard.press("Enter")
    expect(page.locator(".row-count")).to_have_text("500 rows")
