import os
import shutil
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import Error, expect, sync_playwright

from tests.support import server

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        try:
            path = shutil.which("chromium") or shutil.which("chromium-browser")
            chromium = playwright.chromium.launch(executable_path=path, args=QUIET)
        except Error as error:
            refuse = pytest.fail if os.environ.get("CI") else pytest.skip
            refuse(f"NO BROWSER: put chromium on PATH or run “playwright install chromium” ({error.message[:80]})")
        yield chromium
        chromium.close()


@pytest.fixture(scope="module")
def site(stocked, tmp_path_factory):
    """Two gunicorn workers on a copy of the stocked store."""
    home = shutil.copytree(
        stocked.home, tmp_path_factory.mktemp("site") / "store", ignore=shutil.ignore_patterns("cache")
    )
    with server(home, "coverlens serve", WEB_CONCURRENCY="2") as running:
        yield running.url


@pytest.fixture
def visit(browser):
    """Opens an address in a fresh context. Afterwards: no console error, and no request left the host."""
    contexts, problems = [], []

    def watch(request):
        if urlsplit(request.url).scheme in ("http", "https") and urlsplit(request.url).hostname != "127.0.0.1":
            problems.append(request.url)

    def open_page(url, **options):
        contexts.append(browser.new_context(permissions=["clipboard-read", "clipboard-write"], **options))
        page = contexts[-1].new_page()
        page.on("console", lambda message: message.type == "error" and problems.append(message.text))
        page.on("pageerror", lambda error: problems.append(str(error)))
        page.on("request", watch)
        page.goto(url)
        expect(page.locator(".answer").first).to_be_visible()
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not problems
