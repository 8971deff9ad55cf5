"""Mend, try, review and hand over, all without a shell."""

import re

import polars as pl
import pytest
from playwright.sync_api import expect

from tests.browser.steps import charts_drawn, choose, type_in, upload
from tests.support import server, shops, write


@pytest.fixture
def own_site(copied):
    with server(copied.home, "coverlens serve") as running:
        yield running.url


def downloaded(page, link):
    with page.expect_download() as download:
        page.get_by_role("link", name=link).click()
    return download.value.path()


def test_one_click_mends_and_the_new_run_answers_for_a_row_and_a_file(own_site, visit, tmp_path):
    page = visit(f"{own_site}/runs/shops")
    page.get_by_role("button", name="Mend all that falls short").click()
    expect(page.locator(".answer")).to_contain_text("where region is north (from", timeout=90_000)
    charts_drawn(page)
    assert "region is north" in downloaded(page, "Download the margins").read_text()

    page.get_by_role("link", name="Try it").click()
    expect(page.locator(".answer")).to_contain_text("the 90% interval for sales runs from")
    typical = page.locator(".answer").inner_text()
    choose(page, "region", "north")
    expect(page.locator(".answer")).not_to_have_text(typical)
    type_in(page, "size", "lots")
    expect(page.locator("#message")).to_contain_text("“lots” cannot be read as “size”")
    type_in(page, "size", "1,000")
    expect(page.locator("#page")).to_contain_text("size is outside the range seen")
    assert visit(page.url).locator(".answer").inner_text() == page.locator(".answer").inner_text()

    upload(page, "Choose a file", write(shops(30).drop("size"), tmp_path, "lacking.csv"))
    expect(page.locator("#page")).to_contain_text("lacking.csv lacks “size”")
    upload(page, "Choose a file", write(shops(30).drop("sales"), tmp_path, "new.csv"))
    predicted = pl.read_csv(downloaded(page, "Download new.csv with its intervals"))
    assert predicted.height == 30 and (predicted["lower"] < predicted["upper"]).all()


def test_a_reviewer_accepts_notes_approves_and_hands_over(own_site, visit):
    page = visit(f"{own_site}/runs/shops/subgroups?by=kind", viewport={"width": 390, "height": 800})
    form = page.get_by_role("dialog")
    page.get_by_role("button", name="Note").click()
    form.get_by_label("Your name").fill("Auditor")
    form.get_by_label("Note").fill("<i>Kiosks</i> next")
    form.get_by_role("button", name="Record it").dblclick()
    expect(page.locator("#page .notice", has_text="<i>Kiosks</i> next")).to_have_count(1)

    page.get_by_role("link", name="Review").click()
    page.get_by_role("button", name="Accept", exact=True).first.click()
    expect(form.get_by_label("Your name")).to_have_value("Auditor")
    form.get_by_label("Reason").fill("A small region")
    form.get_by_label("Until").fill("2999-01-01")
    page.keyboard.press("Enter")
    expect(page.locator(".findings")).to_contain_text("Accepted by Auditor (typed name) until 2999-01-01")
    page.get_by_role("button", name="Reject").click()
    page.keyboard.press("Escape")
    page.get_by_role("button", name="Approve").click()
    form.get_by_role("button", name="Record it").click()
    expect(page.locator(".answer")).to_contain_text(re.compile("^Approved by Auditor"))
    assert page.evaluate("document.documentElement.scrollWidth") <= 390

    bundle = downloaded(page, "Download the bundle")
    page.get_by_role("link", name="Verify a bundle").click()
    upload(page, "Drop a bundle here", bundle)
    expect(page.locator(".answer")).to_contain_text("follow from its rows")
