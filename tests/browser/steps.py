from contextlib import contextmanager

from playwright.sync_api import expect


@contextmanager
def new_view(page):
    """Waits until the server's answer to what is done inside has been drawn."""
    with page.expect_response(lambda response: "_dash-update-component" in response.url) as answer:
        yield
    answer.value.finished()
    expect(page.locator("[data-dash-is-loading]")).to_have_count(0)
    page.wait_for_timeout(150)


def control(page, label):
    return page.locator("label.control", has=page.get_by_text(label, exact=True))


def choose(page, label, *options):
    control(page, label).locator("button").first.click()
    for option in options:
        with new_view(page):
            page.get_by_role("option", name=option, exact=True).click()
    page.keyboard.press("Escape")


def copied_link(page):
    page.get_by_role("button", name="Copy link").click()
    expect(page.locator("#message")).to_contain_text("Link copied")
    return page.evaluate("navigator.clipboard.readText()")


def charts_drawn(page):
    expect(page.locator(".chart:not(:has(.main-svg))")).to_have_count(0)
