import os
import shutil
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import Error, expect, sync_playwright

from tests.support import server

CHROMIUMS = ["chromium-headless-shell", "chromium", "chromium-browser"]  # the first opens pages soonest
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
expect.set_options(timeout=30_000)


def launched(name):
    with sync_playwright() as playwright:
        try:
            if name == "firefox":  # the system's own, through WebDriver BiDi
                path = shutil.which("firefox-esr") or shutil.which("firefox")
                browser = playwright.firefox.launch(channel="moz-firefox" if path else None, executable_path=path)
            else:
                path = next(filter(None, map(shutil.which, CHROMIUMS)), None)
                browser = playwright.chromium.launch(executable_path=path, args=QUIET)
        except Error as error:
            refuse = pytest.fail if os.environ.get("CI") else pytest.skip
            refuse(f"NO BROWSER: put {name} on PATH or run “playwright install {name}” ({error.message[:80]})")
        yield browser
        browser.close()


@pytest.fixture(scope="module")
def browser(request):
    """A module that parametrises this indirectly runs in Firefox too."""
    yield from launched(getattr(request, "param", "chromium"))


@pytest.fixture(scope="module")
def site(stocked, tmp_path_factory):
    """Two gunicorn workers on a copy of the stocked store."""
    home = shutil.copytree(
        stocked.home, tmp_path_factory.mktemp("site") / "store", ignore=shutil.ignore_patterns("cache")
    )
    with server(home, "coverlens serve", WEB_CONCURRENCY="2") as running:
        yield running.url


def new_context(browser, **options):
    own = {} if browser.browser_type.name == "firefox" else {"permissions": ["clipboard-read", "clipboard-write"]}
    return browser.new_context(**own | options)


@pytest.fixture(scope="module")
def warm(browser):
    """A context that keeps the compiled scripts from test to test, which halves the time to open a page."""
    return new_context(browser)


@pytest.fixture
def visit(browser, warm):
    """Opens an address as a new visitor. Afterwards: no console error, and no request left the host."""
    contexts, problems = [], []

    def watch(request):
        if urlsplit(request.url).scheme in ("http", "https") and urlsplit(request.url).hostname != "127.0.0.1":
            problems.append(request.url)

    def open_page(url, expected="\0", **options):
        contexts.append(new_context(browser, **options) if options or warm in contexts else warm)
        page = contexts[-1].new_page()
        page.on(
            "console",
            lambda message: message.type == "error" and expected not in message.text and problems.append(message.text),
        )
        page.on("pageerror", lambda error: problems.append(str(error)))
        page.on("request", watch)
        page.goto(url)
        expect(page.locator(".answer").first).to_be_visible()
        return page

    yield open_page
    for each in [*warm.pages, *(context for context in contexts if context is not warm)]:
        each.close()
    warm.clear_cookies()
    assert not problems
