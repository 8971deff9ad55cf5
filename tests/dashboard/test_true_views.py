"""What a view shows is what its address asks for, and no ordinary step ends on an error."""

import codecs
import html
import io
import re
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

from coverlens.engine.core.spec import Labels
from tests.support import bring, client_for, intervals, page_text

STEP = {"headers": {"X-Coverlens-Step": "1"}}


def count(client, run, query):
    return client.get(f"/api/runs/{run.id}/overview.json?{query}").json["n"]


def test_a_time_of_day_counts_and_a_bare_day_is_whole(store):
    hours = [datetime(2024, 3, 1) + timedelta(hours=hour) for hour in range(96)]
    run, client = bring(store, intervals(np.arange(96) % 10 > 0, at=hours)), client_for(store)
    assert count(client, run, "min.at=2024-03-02&max.at=2024-03-02") == 24
    assert count(client, run, "min.at=2024-03-02 18:00&max.at=2024-03-03T05:30") == 12


def test_tiny_groups_that_fail_together_are_one_finding_with_its_rows(store):
    brands = [*["big"] * 2000, *(f"rare {n // 4}" for n in range(200))]
    covered = np.concatenate([np.arange(2000) % 20 > 0, np.arange(200) % 4 > 0])
    run, client = bring(store, intervals(covered, brand=brands), by=["brand"]), client_for(store)
    findings = client.get(f"/api/runs/{run.id}/summary.json").json["findings"]
    (pool,) = (each for finding in findings for each in (finding, *finding["includes"]) if "small" in each["id"])
    assert "75.0% of 200 rows" in pool["text"] and count(client, run, pool["link"].partition("?")[2]) == 200
    text = page_text(client, f"/runs/{run.id}/subgroups")
    assert "50 small groups" in text and "rare 7" not in text
    assert "rare 7" in page_text(client, f"/runs/{run.id}/subgroups?show=small&sort=group&order=desc")


def test_a_csv_file_is_whole_and_marked_for_excel_only_if_it_needs_that(store):
    run = bring(store, intervals(np.arange(60) > 5, model=["სხვა", "Aqua"] * 30))
    client = client_for(store)
    content = client.get(f"/api/runs/{run.id}/rows.csv?page=all").data
    assert content.startswith(codecs.BOM_UTF8)
    assert pl.read_csv(io.BytesIO(content))["model"].value_counts()["count"].to_list() == [30, 30]
    assert client.get(f"/api/runs/{run.id}/export.csv?in.model=Aqua").data.isascii()


def test_the_report_keeps_the_grid_and_the_axis_on_view(client):
    report = html.unescape(client.get("/api/runs/shops/report.html?by=kind&cross=year&x=size").text)
    assert "By kind and year" in report and re.search("[Ww]idth[^<]* size", report)


def test_an_old_link_follows_a_rename_and_tells_visitors_only_of_what_was_public(store):
    shown = bring(store, intervals(np.arange(60) > 5), name="shown", public=True)
    hidden = bring(store, intervals(np.arange(60) > 6), name="hidden")
    visitor = client_for(store, personal=False, editor_password="x")
    unknown = page_text(visitor, "/runs/absent")
    for run in (shown, hidden):
        store.runs.label(run.id, Labels(name=f"new {run.id}"))
    assert visitor.get("/api/runs/shown/overview.json").json["run"] == shown.id
    assert page_text(visitor, "/runs/hidden") == unknown.replace("absent", "hidden")
    for run in (shown, hidden):
        store.delete_run(run.id)
    assert all("was deleted" in page_text(visitor, f"/runs/{name}") for name in ("shown", shown.id))
    for name in ("hidden", hidden.id):
        assert page_text(visitor, f"/runs/{name}") == unknown.replace("absent", name)
        assert "was deleted" in page_text(client_for(store), f"/runs/{name}")


@pytest.mark.parametrize(
    ("href", "kept"),
    [
        ("/runs/shops/subgroups?in.kind=mall&sort=cross_group", "kind is mall"),
        ("/runs/shops?level=95%25&max.sales=100,000", "95% promise"),
        ("/runs/vendor?in.region=north", "Dropped the filter on region"),
        ("/runs/vendor/methods", "This is the Overview"),
        ("/runs?page=2", "4 runs"),
        ("/runs/shops/folds?level=0.99&method=split-cqr", "How much of this is luck"),
        ("/compare?a=shops&b=shops", "No clear change"),
        ("/folds/wine?a=Linear+model&b=Linear+model", "How much of a cross-validated"),
    ],
)
def test_an_ordinary_step_keeps_its_page(client, href, kept):
    text = page_text(client, href, **STEP)
    assert re.search(kept, text) and "See all runs" not in text


def test_imports_of_different_levels_compare(store):
    covered = np.arange(400) % 10 > 0
    a, b = (bring(store, intervals(covered), level=level).id for level in (0.9, 0.8))
    assert "Group by group" in page_text(client_for(store), f"/compare?a={a}&b={b}")


def test_a_download_that_fails_is_a_page_for_a_browser(client, stocked):
    browser = {"headers": {"Accept": "text/html"}}
    empty = client.get("/api/runs/shops/report.html?min.size=99", **browser)
    assert empty.mimetype == "text/html" and "No rows match" in empty.text
    visitor = client_for(stocked, personal=False, editor_password="x")
    private = visitor.get("/api/runs/secret/report.html", follow_redirects=True, **browser)
    assert private.mimetype == "text/html" and "Password" in private.text
