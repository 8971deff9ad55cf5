"""A backtest from its upload to its models, and a model in production from a batch to its tracking."""

import polars as pl
import pytest
from playwright.sync_api import expect

import coverlens
from tests.browser.steps import choose, serious_findings, upload
from tests.simulated_forecasts import daily, hub, truth_of
from tests.support import server, without_wine, write

pytestmark = pytest.mark.thorough


@pytest.fixture
def watched(home):
    coverlens.audit(daily(0, 0, 60), actual="y", lower="lo", upper="hi", level=0.9, name="nightly")
    with server(without_wine(home), "coverlens serve") as running:
        yield running.url


def test_a_backtest_and_its_truth_are_uploaded_and_explored(watched, visit, tmp_path):
    page = visit(f"{watched}/new")
    upload(page, "Drop a file here", write(hub().drop("observed"), tmp_path, "hub.csv"))
    expect(page.locator(".switch .current")).to_have_text("A backtest")
    page.get_by_role("button", name="Start the audit").click()
    expect(page.locator("#page")).to_contain_text("no column is known to hold their true values", timeout=90_000)
    upload(page, "Take the true values from another file", write(truth_of(hub()), tmp_path, "truth.csv"))
    expect(page.locator(".chip")).to_contain_text("True values from truth.csv")
    page.get_by_role("button", name="Start the audit").click()
    expect(page.locator("#page")).to_contain_text("This is good, one of 3 models", timeout=90_000)

    choose(page, "Model", "narrow")
    choose(page, "Level", "50%")
    expect(page.locator(".answer")).to_contain_text("they promise 50%")
    page.get_by_role("link", name="Models", exact=True).click()
    expect(page.locator(".answer")).to_contain_text("Use good")
    choose(page, "Series", "US")
    expect(page.locator("#page")).to_contain_text("narrow's latest forecast")
    assert not serious_findings(page)
    assert "model=narrow" in page.url and "level=0.5" in page.url and "series=US" in page.url
    phone = visit(page.url, viewport={"width": 390, "height": 800}, color_scheme="dark")
    assert not serious_findings(phone) and phone.evaluate("document.documentElement.scrollWidth") <= 390


def test_a_batch_sets_off_the_alarm_and_tracking_mends_it(watched, visit, tmp_path):
    page, batch = visit(f"{watched}/runs/nightly/time"), daily(0, 60, 25, north=2.5)
    expect(page.locator(".answer")).to_contain_text("no fall is detected")
    upload(page, "Choose a file", write(batch.rename({"region": "area"}), tmp_path, "wrong.csv"))
    page.get_by_role("button", name="Add wrong.csv").click()
    expect(page.locator("#page")).to_contain_text("wrong.csv lacks “region”", timeout=90_000)
    page.get_by_role("link", name="Back to the settings").click()
    upload(page, "Choose a file", write(batch.with_columns(pl.col("date").dt.date()), tmp_path, "batch.csv"))
    page.get_by_role("button", name="Add batch.csv").click()
    expect(page.locator(".answer")).to_contain_text("Added 5,000 rows", timeout=90_000)
    page.get_by_role("link", name="Open the run").click()
    expect(page.locator(".answer")).to_contain_text("No. Since 2022-03-02")
    page.get_by_role("link", name="Day", exact=True).click()
    expect(page.locator("#page")).to_contain_text("By day")
    page.get_by_role("link", name="region is north").click()
    expect(page.locator(".row-count")).to_contain_text(f"{(batch['region'] == 'north').sum():,} of 17,000 rows")

    page = visit(f"{watched}/runs/nightly")
    expect(page.locator(".answer")).to_contain_text("no longer keep their 90% promise")
    page.get_by_role("button", name="Mend by tracking the misses").click()
    expect(page.locator("#page")).to_contain_text("The margins follow the recent misses", timeout=90_000)
