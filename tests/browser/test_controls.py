"""Controls do what they show, and what is on screen is true."""

import re
from dataclasses import replace

import numpy as np
import pytest
from filelock import FileLock
from playwright.sync_api import expect

from coverlens.engine.jobs.queue import Jobs
from coverlens.engine.store.jobs import Job
from tests.browser.steps import IN_BOTH_BROWSERS, charts_drawn, choose, control, new_view, type_in
from tests.support import bring, intervals, server, without_wine

pytestmark = IN_BOTH_BROWSERS


def top_of(page, selector):
    return page.locator(selector).first.bounding_box()["y"]


def test_the_overview_has_small_charts_on_a_phone_and_a_finding_opens_its_rows(site, visit):
    page = visit(f"{site}/runs/shops", viewport={"width": 390, "height": 800})
    charts_drawn(page)
    expect(page.locator(".glance h3")).to_have_text(["region", "kind", "year", "Decile of predicted value"])
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    finding = page.locator(".findings a").first
    count = re.search(r"of (\d+) rows", finding.inner_text())[1]
    finding.click()
    expect(page.locator(".row-count")).to_have_text(f"{count} of 500 rows")
    page.goto(f"{site}/runs/shops/deciles")
    page.locator("tbody a").nth(3).click()
    expect(page.locator(".row-count")).to_have_text("50 of 500 rows")
    expect(page.locator(".chip")).to_contain_text("predicted value is")


def test_the_clear_buttons_clear_and_a_sort_by_what_is_gone_is_dropped(site, visit):
    page = visit(f"{site}/runs/shops/subgroups?cross=kind&sort=cross_group&in.year=2012&in.year=2013&edit=year")
    control(page, "Cross with").locator(".dash-dropdown-clear").click()
    expect(page.locator(".answer")).to_contain_text("By region, ")
    expect(page).not_to_have_url(re.compile("cross|sort"))
    control(page, "year is").locator(".dash-dropdown-clear").click()
    expect(page.locator(".row-count")).to_have_text("500 rows")


def test_selecting_two_hundred_values_gives_a_link_that_opens(store, visit):
    random = np.random.default_rng(0)
    models = random.choice([f"მოდელი ნომერი {n}" for n in range(400)], 4000)
    bring(store, intervals(random.random(4000) < 0.9, model=models), by=["model"])
    with server(without_wine(store.home), "coverlens serve") as running:
        page = visit(f"{running.url}/?edit=model")
        control(page, "model is").locator("button").first.click()
        page.get_by_role("button", name="Select All", exact=True).click()
        expect(page).to_have_url(re.compile("groups-"))
        assert len(page.url) < 300
        page.reload()
        expect(page.locator(".row-count")).to_have_text("4,000 of 4,000 rows")
        expect(page.locator(".chip")).to_contain_text("196 more")


def test_arrow_keys_step_through_the_uneven_folds(site, visit):
    page = visit(f"{site}/runs/shops/folds?k=9")
    page.get_by_role("slider").focus()
    for key, k in (("ArrowRight", 10), ("ArrowRight", 15), ("ArrowRight", 20), ("ArrowLeft", 15)):
        page.keyboard.press(key)
        expect(page.locator(".slider .label")).to_have_text(f"Number of folds, k: {k}")
        expect(page.get_by_role("slider")).to_have_attribute("aria-valuenow", str(k))


def test_sorting_and_paging_keep_the_place_and_calibrating_shows_its_answer(site, visit):
    page = visit(f"{site}/runs/shops/rows", viewport={"width": 1280, "height": 500})
    for name, ending in (("Next →", "page=2"), ("Width", "sort=width")):
        link = page.locator("#page").get_by_role("link", name=name, exact=True)
        link.evaluate("link => link.scrollIntoView({block: 'center'})")
        before = page.evaluate("scrollY")
        with new_view(page):
            link.click()
        assert page.url.endswith(ending) and page.evaluate("scrollY") == pytest.approx(before, abs=80) and before > 100
    page.goto(f"{site}/runs/shops/methods")
    choose(page, "Calibrate by", "region")
    expect(page.locator(".answer")).to_contain_text("Calibrating by region")
    assert 0 < top_of(page, ".answer") < 500


def test_a_step_that_cannot_apply_keeps_the_page_and_says_so(site, visit):
    page = visit(f"{site}/runs/shops/subgroups?edit=sales")
    type_in(page, "To", "100,000")
    expect(page.locator(".row-count")).to_have_text("500 of 500 rows")
    for _ in range(2):
        type_in(page, "From", "lots")
        expect(page.locator("#message")).to_contain_text("Dropped the filter on sales. “lots” cannot filter")
        expect(page).not_to_have_url(re.compile("lots"))
        expect(page.locator(".answer")).to_contain_text("By region")
        page.locator("#message").click()
    type_in(page, "From", "lots")
    expect(page.locator("#message")).not_to_be_empty()
    page.get_by_role("link", name="Deciles").click()
    expect(page.locator("#message")).to_be_empty()


def test_a_cut_line_is_shown_and_the_page_catches_up(site, visit):
    page = visit(f"{site}/runs/shops", expected="Failed to load")
    page.route("**/_dash-update-component*", lambda route: route.abort())
    control(page, "Level").locator("button").first.click()
    page.get_by_role("option", name="80%", exact=True).click()
    expect(page.locator("#offline")).to_contain_text("cannot be reached")
    expect(page.locator(".answer")).to_contain_text("90% promise")
    page.unroute("**/_dash-update-component*")
    expect(page.locator(".answer")).to_contain_text("80% promise")
    expect(page.locator("#offline")).to_be_empty()


def test_polling_leaves_what_is_typed_alone(copied, visit):
    job = Job("sweep-" + copied.runs.find("secret").id, "sweep", {}, 0, state="running", stage="Refitting")
    (place := copied.home / "jobs" / job.id).mkdir(parents=True)
    with FileLock(place / "alive"), server(copied.home, "coverlens serve") as running:
        Jobs(copied).save(job)
        page = visit(f"{running.url}/runs/secret/folds?edit=year")
        expect(page.locator(".progress")).to_contain_text("Refitting")
        control(page, "year is").locator("button").first.click()
        page.locator(".dash-dropdown-search").fill("201")
        page.wait_for_timeout(2000)
        expect(page.locator(".dash-dropdown-search")).to_have_value("201")
        page.keyboard.press("Escape")
        Jobs(copied).save(replace(job, stage="Nearly there"))
        expect(page.locator(".progress")).to_contain_text("Nearly there")
        page.close()
