import csv
import io
import json
import random
import sys
from types import ModuleType
from urllib.parse import urlencode

import numpy as np
import plotly.graph_objects as go
import polars as pl
import pytest

from coverlens.dashboard.pages.registry import RUN_PAGES, RUN_TABLES
from coverlens.engine.core import memo
from coverlens.engine.core.address import Address
from tests.support import (
    ALL_PAGE_NAMES,
    AWKWARD,
    LINEAR,
    PAGE_NAMES,
    bring,
    client_for,
    fit,
    intervals,
    page_text,
    page_tree,
    shops,
    walk,
)

SITE_PAGES = ["/", "/runs", "/new", "/compare", "/compare?a=shops&b=secret", "/folds/wine"]
VARIANTS = ["subgroups?by=year", "subgroups?by=region&cross=kind", "methods?calibrate=region", "rows?edit=size"]


def figures(tree):
    return [node["props"] for node in walk(tree) if isinstance(node, dict) and node["type"] == "Graph"]


@pytest.mark.parametrize(
    "href", SITE_PAGES + [f"/runs/shops/{page}" for page in [*PAGE_NAMES, *VARIANTS]] + ["/runs/vendor/time"]
)
def test_a_page_opens_with_a_sentence_and_its_figures_are_valid(client, href):
    tree = page_tree(client, href)
    answers = [
        node["props"]["children"]
        for node in walk(tree)
        if isinstance(node, dict) and node["props"].get("className") == "answer"
    ]
    assert len(answers) == 1 and answers[0].endswith(".")
    assert "See all runs" not in page_text(client, href)
    assert ("Simulated data" in page_text(client, href)) == ("shops" in href or href == "/")
    for graph in figures(tree):
        go.Figure(graph["figure"])
        assert graph["config"]["showSendToCloud"] is False


@pytest.mark.parametrize(
    ("address", "status", "message"),
    [
        ("nobody/subgroups", 404, "no run “nobody”"),
        ("shops/subgroups?level=-5", 400, "between 0 and 1"),
        ("shops/subgroups?level=ninety", 400, "must be a number"),
        ("shops/subgroups?level=0.9999", 400, "needs at least 9,999 calibration rows, and there are 2,000"),
        ("shops/subgroups?method=magic", 400, "no method “magic”"),
        ("shops/subgroups?by=colour", 400, "no column “colour”"),
        ("shops/subgroups?in.region=mars", 400, "no value “mars”"),
        ("shops/subgroups?region=east", 400, "is not a filter"),
        ("shops/subgroups?Region=east", 400, "is not a filter"),
        ("shops/subgroups?sales>20", 400, "is not a filter"),
        ("shops/subgroups?min.sales>20", 400, "is not a filter"),
        ("vendor/subgroups?min.day=20230101", 400, "a date such as"),
        ("shops/subgroups?mn.year=2015", 400, "is not a filter"),
        ("shops/subgroups?min.year=2030", 200, "No rows match"),
        ("shops/subgroups?calibrate=sales", 400, "follows from the target"),
        ("shops/rows?page=900", 400, "no page 900"),
        ("secret/folds?k=7", 400, "not been refitted"),
        ("vendor/methods", 400, "imported ready-made"),
        ("vendor/folds", 400, "imported ready-made"),
        ("vendor/deciles?level=0.5", 400, "imported ready-made, at 90%"),
    ],
)
def test_a_view_that_cannot_be_shown_says_why_and_shows_no_figures(client, address, status, message):
    path, _, query = address.partition("?")
    response = client.get(f"/api/runs/{path}.json?{query}")
    assert response.status_code == status and message in response.text
    assert message in page_text(client, f"/runs/{address}")
    assert not figures(page_tree(client, f"/runs/{address}"))


def test_out_of_fold_rows_are_labelled_wherever_they_count(client):
    for name in PAGE_NAMES:
        assert "Out-of-fold rows are included" in page_text(client, f"/runs/shops/{name}?evidence=all")
    hrefs = [
        node["props"].get("href", "")
        for node in walk(page_tree(client, "/runs/shops?evidence=all"))
        if isinstance(node, dict)
    ]
    assert any(href.endswith("/rows?evidence=all") for href in hrefs)
    assert "Out-of-fold rows are included" in client.get(next(href for href in hrefs if "report.html" in href)).text


def test_a_cell_of_merged_groups_links_to_exactly_its_rows(store):
    generator = np.random.default_rng(0)
    columns = {"shop": [f"s{i}" for i in generator.integers(0, 30, 900)], "year": generator.integers(1990, 2020, 900)}
    run, client = bring(store, intervals(generator.random(900) < 0.9, **columns)), client_for(store)
    query = "by=shop&cross=year&sort=n&order=desc"
    cells = client.get(f"/api/runs/{run.id}/subgroups.json?{query}").json["rows"]
    nodes = [node for node in walk(page_tree(client, f"/runs/{run.id}/subgroups?{query}")) if isinstance(node, dict)]
    links = [node["props"]["href"] for node in nodes if "in.shop" in node["props"].get("href", "")]
    assert cells[0]["group"] == "(other)" and " to " in cells[0]["cross_group"] and len(links) == 25
    for cell, href in zip(cells, links, strict=False):
        assert client.get(f"/api/runs/{run.id}/overview.json?{href.split('?')[1]}").json["n"] == cell["n"]


def test_groups_of_the_target_get_no_verdict_and_a_filter_on_it_a_caution(client):
    assert {row["verdict"] for row in client.get("/api/runs/shops/subgroups.json?by=sales").json["rows"]} == {None}
    assert "picks rows by how they turned out" in page_text(client, "/runs/shops?min.sales=145")


def test_every_page_copes_with_one_row_no_columns_and_infinite_bounds(store):
    unbounded = intervals(np.arange(30) > 2).with_columns(hi=pl.lit(float("inf")))
    runs = [bring(store, intervals([True])), bring(store, unbounded), fit(store, shops(16), estimator=LINEAR)]
    nearly_zero = shops(200).with_columns(sales=(pl.col("size").rank(descending=True) <= 2).cast(pl.Int64))
    runs.append(fit(store, nearly_zero, task="regression"))
    client = client_for(store)
    for run in runs:
        for name in PAGE_NAMES:
            applies = run.about.source == "fitted" or name not in ("methods", "folds")
            question = next(page.question.format("intervals") for page in RUN_PAGES if page.name == name)
            assert (question if applies else "imported ready-made") in page_text(client, f"/runs/{run.id}/{name}")
            response = client.get(f"/api/runs/{run.id}/{name}.json")
            assert response.status_code == (200 if applies else 400), response.text
            if name in ("overview", "subgroups"):
                assert sum(row["n"] for row in response.json["rows"]) == run.about.rows_audited
            json.loads(response.text, parse_constant=pytest.fail)
        assert client.get(f"/api/runs/{run.id}/report.html").status_code == 200


def test_varied_addresses_never_crash_and_memory_stays_bounded(client, monkeypatch):
    values = [
        "",
        "0",
        "-1",
        "0.5",
        "0.93",
        "7",
        "1e400",
        "2015",
        "year",
        "size",
        "region",
        "north",
        "day",
        "all",
        "(missing)",
        "\0",
        "%",
    ]
    keys = ["level", "tolerance", "calibrate", "by", "cross", "x", "k", "sort", "page", "edit", "evidence", "show"]
    keys += [f"{prefix}.{name}" for prefix in ("in", "min", "max") for name in ("year", "region", "day", "size")]
    pick = random.Random(0)
    for _ in range(400):
        query = urlencode({pick.choice(keys): pick.choice(values) for _ in range(pick.randint(1, 2))})
        run = pick.choice(["shops", "vendor"])
        page_text(client, f"/runs/{run}/{pick.choice(ALL_PAGE_NAMES)}?{query}")
        assert client.get(f"/api/runs/{run}/{pick.choice(list(RUN_TABLES))}.json?{query}").status_code in (200, 400)
    for step in range(memo.MOST_ENTRIES + 50):
        assert client.get(f"/api/runs/shops/overview.json?method=pooled&level={0.5 + step / 1e4}").status_code == 200
    assert len(memo._memory) <= memo.MOST_ENTRIES


def test_payloads_do_not_grow_with_the_rows(store):
    def sizes(count):
        generator = np.random.default_rng(0)
        run = bring(store, intervals(generator.random(count) < 0.9, x=generator.normal(size=count)))
        return np.array(
            [len(json.dumps(page_tree(client_for(store), f"/runs/{run.id}/{name}"))) for name in PAGE_NAMES]
        )

    small, large = sizes(2_000), sizes(100_000)
    assert (large < 1.2 * small).all() and large.max() < 100_000


@pytest.mark.parametrize("text", AWKWARD)
def test_awkward_names_and_values_stay_text(client, stocked, text):
    run_id = stocked.runs.find(AWKWARD[0]).id
    address = Address(("runs", run_id, "subgroups")).changed({"by": text, f"in.{text}": text})
    assert Address.parse(*address.href.split("?")) == address
    query = address.href.split("?")[1]
    assert [
        (row["column"], row["group"]) for row in client.get(f"/api/runs/{run_id}/subgroups.json?{query}").json["rows"]
    ] == [(text, text)]
    for name in PAGE_NAMES:
        href = f"/runs/{run_id}/{name}?{query}&{urlencode({'calibrate': text, 'edit': text})}"
        assert f"{text} is {text}" in page_text(client, href) and "cannot be shown" not in page_text(client, href)
        assert "<a " not in json.dumps(figures(page_tree(client, href)))
    assert client.get(f"/api/runs/{run_id}/rows.json?{urlencode({'sort': text})}").json["rows"][0][text] == min(AWKWARD)


def test_exports_keep_formulas_as_text_and_name_files_safely(client, stocked):
    run_id = stocked.runs.find(AWKWARD[0]).id
    response = client.get(f"/api/runs/{run_id}/export.csv")
    cells = {cell for row in csv.reader(io.StringIO(response.text)) for cell in row}
    assert "'=cmd()" in cells and "=cmd()" not in cells
    assert not set('<>/"') & set(response.headers["Content-Disposition"].split('"')[1])
    report = client.get(f"/api/runs/{run_id}/report.html").text
    assert AWKWARD[0] not in report and "&lt;a href=" in report


def test_a_users_column_named_like_ours_is_kept_apart(store):
    run = fit(store, shops(200).rename({"size": "lower", "year": "width"}), estimator=LINEAR)
    client = client_for(store)
    assert client.get(f"/api/runs/{run.id}/export.csv").text.startswith(
        "region,kind,width,lower (input),sales,actual,lower,upper"
    )
    assert "width (input)" in page_text(client, f"/runs/{run.id}/rows")


def test_the_report_has_the_pages_words_and_its_provenance(client, shops_run):
    report = client.get("/api/runs/shops/report.html?min.year=2012&level=0.8").text
    headline = client.get("/api/runs/shops/summary.json?min.year=2012&level=0.8").json["headline"]
    assert headline in report and headline in page_text(client, "/runs/shops?min.year=2012&level=0.8")
    for expected in (
        "year is at least 2012",
        shops_run.about.files[0]["sha256"],
        "scikit-learn",
        "Clopper",
        "Simulated data",
        LINEAR,
    ):
        assert expected in report


def test_a_page_is_served_while_another_thread_is_importing_pandas(client, monkeypatch):
    expected = page_text(client, "/runs/shops")
    monkeypatch.setitem(sys.modules, "pandas", ModuleType("pandas"))
    assert page_text(client, "/runs/shops") == expected
