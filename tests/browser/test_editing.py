"""An editor's work, with no shell."""

import re
import shutil

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import expect

from tests.browser.steps import IN_BOTH_BROWSERS, answer_dialogs, choose, control, type_in
from tests.support import bring, intervals, server, shops, without_wine, write

pytestmark = pytest.mark.thorough

REFUSED = "Failed to load"
DROP = """text => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([text], "dropped.csv"));
    document.querySelector(".answer").dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true}));
}"""


@pytest.fixture
def hosted(copied):
    with server(copied.home, COVERLENS_EDITOR_PASSWORD="edit", WEB_CONCURRENCY="1") as running:
        yield running.url


def signed_in(visit, url):
    page = visit(url, expected=REFUSED, viewport={"width": 1280, "height": 800})
    page.get_by_label("Password").fill("edit")
    page.keyboard.press("Enter")
    expect(page.get_by_role("button", name="Sign out")).to_be_visible()
    return page


def manage(page, action):
    page.locator(".menu summary").click()
    page.locator(".menu").get_by_role("button", name=action, exact=True).click()


def test_publish_rename_and_delete_from_the_run(hosted, visit):
    page, reader = signed_in(visit, f"{hosted}/runs/secret"), visit(f"{hosted}/runs/secret", expected=REFUSED)
    expect(reader.locator(".notice")).to_contain_text("may be private, deleted or mistyped")
    asked = answer_dialogs(page, True, "  ", "launch", True)
    manage(page, "Publish")
    expect(page.locator("#message")).to_contain_text("It is public")
    assert "“region”" in asked[0] and "no rows" in asked[0]
    manage(page, "Rename")
    expect(page.locator("#message")).to_contain_text("cannot be blank")
    manage(page, "Rename")
    expect(page.locator(".run-bar")).to_contain_text("launch")
    reader.reload()
    expect(reader.locator(".run-bar")).to_contain_text("launch")
    manage(page, "Delete")
    expect(page).to_have_url(f"{hosted}/runs")
    reader.reload()
    expect(reader.locator(".answer")).to_contain_text("“secret” was deleted")


def test_all_runs_searches_groups_versions_and_survives_its_last_page_going(store, visit):
    for number in range(28):
        bring(store, intervals(np.arange(12 + number) > 0), name=f"run {max(number, 2)}")
    with server(without_wine(store.home), "coverlens serve") as running:
        page = visit(f"{running.url}/runs?page=2", viewport={"width": 1280, "height": 800})
        page.get_by_role("link", name="2 earlier versions").click()
        expect(page.locator("tbody tr")).to_have_count(3)
        page.get_by_role("link", name="Show all").click()
        type_in(page, "Search", "RUN 27")
        expect(page.locator("tbody tr").first).to_contain_text("run 27")
        page.goto(f"{running.url}/runs?sort=n&page=2")
        expect(page.locator("tbody tr")).to_have_text([re.compile(r"run 27.*\d{4}-\d\d-\d\d \d\d:\d\d")])
        assert page.locator(".scroller").evaluate("table => table.scrollWidth <= table.clientWidth")
        answer_dialogs(page, True)
        page.get_by_role("button", name="Delete").click()
        expect(page.locator("tbody tr")).to_have_count(25)
        expect(page.locator(".answer")).to_contain_text("27 runs")


def test_a_failed_audit_leads_to_the_control_that_mends_it(hosted, visit, tmp_path):
    frame = shops(200).with_columns(sales=pl.when(pl.int_range(200) % 10 > 0).then("sales").otherwise(-999))
    page = signed_in(visit, f"{hosted}/new")
    page.locator("#file").set_input_files(write(frame, tmp_path, "gaps.csv"))
    choose(page, "Target", "sales")
    choose(page, "Level", "80%")
    page.get_by_role("link", name="Finished intervals").click()
    expect(control(page, "Level that they promise").locator("input")).to_have_value("0.8")
    page.get_by_role("link", name="A table to predict from").click()
    page.get_by_role("button", name="Start the audit").click()
    expect(page.locator(".answer")).not_to_contain_text("ahead")
    expect(page.locator("#page > .notice")).to_contain_text("use -999 in “Missing markers”", timeout=90_000)
    page.get_by_role("link", name="All runs").click()
    page.locator("li", has_text="Missing markers").get_by_role("link", name="gaps").click()
    type_in(page, "Missing markers", "-999")
    expect(page).to_have_url(re.compile("missing=-999"))
    page.get_by_role("button", name="Start the audit").click()
    expect(page).to_have_url(re.compile("/jobs/"))
    page.get_by_role("link", name="All runs").click()
    expect(page.locator("tbody tr").first).to_contain_text("gaps", timeout=90_000)
    expect(page.locator("#page")).not_to_contain_text(re.compile("Under way|Failed in"))


@IN_BOTH_BROWSERS
def test_an_expired_upload_or_sign_in_offers_the_way_on(hosted, visit, copied, tmp_path):
    page, file = signed_in(visit, f"{hosted}/new"), write(shops(24), tmp_path, "few.csv")
    page.locator("#file").set_input_files(file)
    page.get_by_role("link", name="For a fold study").click()
    expect(page.get_by_role("button", name="Start the study")).to_be_visible()
    choose(page, "Target", "sales")
    shutil.rmtree(copied.home / "uploads")
    page.get_by_role("button", name="Start the study").click()
    expect(page.locator(".answer")).to_contain_text("Drop the file again. Your settings are kept.")
    page.locator("#file").set_input_files(file)
    expect(control(page, "Target")).to_contain_text("sales")
    page.evaluate(DROP, shops(24).write_csv())
    expect(page.locator(".answer")).to_contain_text("dropped.csv has 5 columns")
    choose(page, "Target", "sales")
    shutil.rmtree(copied.home / "sign-in")
    page.get_by_role("button", name="Start the study").click()
    page.locator("#message").get_by_role("link", name="Sign in").click()
    page.get_by_label("Password").fill("edit")
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Start the study").click()
    expect(control(page, "Study")).to_contain_text("dropped", timeout=120_000)
    expect(page.locator("#page")).to_contain_text("Shuffle 1 of 20")
    choose(page, "Study", "Wine")
    expect(page).to_have_url(f"{hosted}/folds/wine")
