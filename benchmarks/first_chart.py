"""A cold browser: time to the verdict and to the first chart, and round trips for an interaction."""

import shutil
import statistics
from collections.abc import Iterator

from playwright.sync_api import Browser, sync_playwright

from benchmarks.measuring import Line, duration, scratch_store
from coverlens.engine.building.demo import make_demo
from coverlens.engine.jobs.queue import Jobs
from tests.browser.steps import choose
from tests.support import ROOT, server, wait_for

WATCH = """
window.seen = {};
new MutationObserver(() => {
  for (const [name, selector] of [["verdict", ".answer"], ["chart", ".scatterlayer .point"]])
    if (!seen[name] && document.querySelector(selector)) seen[name] = performance.now() / 1000;
}).observe(document, {childList: true, subtree: true});
"""
SLIDE = """async () => {
  const answer = () => document.querySelector(".answer").textContent, before = answer(), started = performance.now();
  const press = new KeyboardEvent("keydown", {key: "ArrowRight", bubbles: true});
  document.querySelector("[role=slider]").dispatchEvent(press);
  while (answer() === before) await new Promise(requestAnimationFrame);
  return (performance.now() - started) / 1000;
}"""


def cold_load(browser: Browser, url: str) -> dict[str, float]:
    with browser.new_context() as context:
        context.add_init_script(WATCH)
        page = context.new_page()
        page.goto(url)
        page.wait_for_selector(".scatterlayer .point", state="attached")
        return page.evaluate("seen")


def measure() -> Iterator[Line]:
    with scratch_store() as store, sync_playwright() as playwright:
        make_demo(store)
        bare_command = "gunicorn --threads 4 --bind 127.0.0.1:$PORT benchmarks.bare_dash:server"
        with server(store.home, "coverlens serve") as site, server(store.home, bare_command, cwd=ROOT) as bare:
            wait_for(lambda: not Jobs(store).active(), 900)
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            loads = [(cold_load(browser, site.url), cold_load(browser, bare.url)) for _ in range(12)][1:]
            verdict, chart, theirs = (
                statistics.median(pair[side][key] for pair in loads)
                for side, key in ((0, "verdict"), (0, "chart"), (1, "chart"))
            )
            yield Line(
                "First chart, cold browser",
                duration(chart),
                f"bare Dash {duration(theirs)}",
                f"{chart / theirs:.2f}×",
                "1.25×",
                chart <= 1.25 * theirs,
            )
            yield Line(
                "The verdict",
                duration(verdict),
                "",
                "",
                "before the chart",
                all(ours["verdict"] < ours["chart"] for ours, _ in loads),
            )
            page, trips = browser.new_page(), []
            page.goto(site.url)
            page.wait_for_selector(".scatterlayer .point", state="attached")
            page.on("request", lambda request: request.method == "POST" and trips.append(request))
            choose(page, "Level", "80%")
            yield Line("Round trips for a change of level", str(len(trips)), "", "", "1", len(trips) == 1)
            page.goto(f"{site.url}/folds/wine")
            moves = []
            for _ in range(9):
                page.wait_for_timeout(1500)
                moves.append(page.evaluate(SLIDE))
            yield Line("Moving the k slider, key press to new text", duration(statistics.median(moves)))
