from contextlib import contextmanager

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

IN_BOTH_BROWSERS = pytest.mark.parametrize(
    "browser", ["chromium", pytest.param("firefox", marks=pytest.mark.thorough)], indirect=True
)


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
    charts_drawn(page)  # or the control may move from under the pointer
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


def answer_dialogs(page, *replies):
    """Each reply is a text to enter, True to agree or False to decline. Gives the questions as they are asked."""
    asked, replies = [], list(replies)

    def reply(dialog):
        asked.append(dialog.message)
        given = replies.pop(0)
        dialog.dismiss() if given is False else dialog.accept(*[given] * (given is not True))

    page.on("dialog", reply)
    return asked


def type_in(page, label, text):
    control(page, label).locator("input").select_text()
    page.keyboard.type(text)
    page.keyboard.press("Enter")


def upload(page, button, path):
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name=button).click()
    chooser.value.set_files(path)


def serious_findings(page, *only_rules):
    charts_drawn(page)
    options = {"resultTypes": ["violations"]} | ({"runOnly": list(only_rules)} if only_rules else {})
    violations = Axe().run(page, options=options).response["violations"]
    return [(v["id"], v["nodes"][0]["html"][:160]) for v in violations if v["impact"] in ("serious", "critical")]
