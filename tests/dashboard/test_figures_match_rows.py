"""What the pages and the API say equals a direct group-by on the exported rows."""

import io

import polars as pl
import pytest
from scipy import stats
from sklearn.metrics import mean_pinball_loss

from tests.support import page_text

VIEWS = [
    ("", 0.9),
    ("level=0.8&method=pooled&in.kind=mall&in.kind=(missing)&min.year=2012&max.year=2018", 0.8),
    ("calibrate=region&method=split-residual&max.size=7.5", 0.9),
    ("evidence=all&in.region=north", 0.9),
]


def exported(client, query):
    return pl.read_parquet(io.BytesIO(client.get(f"/api/runs/shops/export.parquet?{query}").data))


def direct(rows, level):
    actual, lower, upper = (rows[name].to_numpy() for name in ("actual", "lower", "upper"))
    alpha, covered = 1 - level, int(((lower <= actual) & (actual <= upper)).sum())
    low, high = stats.binomtest(covered, len(rows)).proportion_ci()
    return {
        "n": len(rows),
        "covered": covered,
        "coverage": covered / len(rows),
        "ci_low": low,
        "ci_high": high,
        "below": (actual < lower).sum(),
        "above": (actual > upper).sum(),
        "mean_width": (upper - lower).mean(),
        "median_width": (rows["upper"] - rows["lower"]).median(),
        "interval_score": (upper - lower + 2 / alpha * ((lower - actual).clip(0) + (actual - upper).clip(0))).mean(),
        "pinball_lower": mean_pinball_loss(actual, lower, alpha=alpha / 2),
        "pinball_upper": mean_pinball_loss(actual, upper, alpha=1 - alpha / 2),
    }


def assert_figures(served, rows, level):
    expected = direct(rows, level)
    assert {key: served[key] for key in expected} == pytest.approx(expected)


def table(client, name, query):
    return client.get(f"/api/runs/shops/{name}.json?{query}").json["rows"]


@pytest.mark.parametrize(("query", "level"), VIEWS)
def test_overall_and_subgroups(client, query, level):
    rows = exported(client, query).with_columns(pl.col("region", "kind", "year").cast(pl.String).fill_null("(missing)"))
    assert_figures(table(client, "overview", query)[0], rows, level)
    expected = direct(rows, level)
    assert f"{expected['covered']:,} of {expected['n']:,} true values" in page_text(client, f"/runs/shops?{query}")
    for name in ("region", "kind", "year"):
        groups, text = (
            table(client, "subgroups", f"by={name}&{query}"),
            page_text(client, f"/runs/shops/subgroups?by={name}&{query}")
            + page_text(client, f"/runs/shops/subgroups?by={name}&show=small&{query}"),
        )
        assert sum(group["n"] for group in groups) == len(rows)
        for group in groups:
            assert_figures(group, rows.filter(pl.col(name) == group["group"]), level)
            assert f"{group['coverage']:.1%} {group['n']:,}" in text
    cells = table(client, "subgroups", f"by=year&cross=kind&{query}")
    assert sum(cell["n"] for cell in cells) == len(rows)
    for cell in cells:
        assert_figures(cell, rows.filter(year=cell["group"], kind=cell["cross_group"]), level)


@pytest.mark.parametrize(("query", "level"), VIEWS[:2])
def test_deciles(client, query, level):
    rows, deciles = exported(client, query), table(client, "deciles", query)
    keys = {
        "predicted": pl.col("lower") + pl.col("upper"),
        "width": pl.col("upper") - pl.col("lower"),
        "actual": pl.col("actual"),
    }
    for kind, key in keys.items():
        ordered, start = rows.sort(key), 0
        for decile in (row for row in deciles if row["by"] == kind):
            assert_figures(decile, ordered.slice(start, decile["n"]), level)
            assert (decile["verdict"] is None) == (kind == "actual")
            assert kind == "width" or abs(decile["n"] - len(rows) / 10) <= 2
            start += decile["n"]
        assert start == len(rows)


def test_the_filter_itself_selects_the_right_rows(client):
    wanted = (pl.col("kind").eq("mall") | pl.col("kind").is_null()) & pl.col("year").is_between(2012, 2018)
    assert exported(client, VIEWS[1][0]).equals(exported(client, "level=0.8&method=pooled").filter(wanted))


def test_methods_and_the_remedy(client):
    for row in table(client, "methods", "in.kind=mall"):
        assert_figures(row, exported(client, f"in.kind=mall&method={row['method']}"), 0.9)
    north = table(client, "remedy", "calibrate=region")[0]
    assert (north["group"], north["verdict_before"]) == ("north", "short") and north["verdict"] != "short"
    assert_figures(north, exported(client, "calibrate=region&in.region=north"), 0.9)
    assert north["mean_width_before"] == pytest.approx(direct(exported(client, "in.region=north"), 0.9)["mean_width"])


def test_rows_come_worst_first_or_sorted_and_paged(client):
    rows = exported(client, "")
    distance = pl.max_horizontal(pl.col("lower") - pl.col("actual"), pl.col("actual") - pl.col("upper"))
    assert [row["actual"] for row in table(client, "rows", "")] == rows.sort(-distance)["actual"][:25].to_list()
    assert [row["size"] for row in table(client, "rows", "sort=size&order=desc&page=2")] == rows["size"].sort(
        descending=True
    )[25:50].to_list()


def test_widths(client):
    rows = exported(client, "")
    groups = table(client, "widths", "x=year")
    assert len(groups) == 11
    for group in groups:
        expected = direct(rows.filter(year=int(group["group"])), 0.9)
        assert (group["n"], group["median_width"]) == (expected["n"], pytest.approx(expected["median_width"]))


def test_sorting_and_hiding_change_no_verdict(client):
    plain = {row["group"]: row for row in table(client, "subgroups", "by=region")}
    assert next(iter(plain)) == "north"
    for query in ("sort=n&order=desc", "show=short", "show=meets"):
        rows = table(client, "subgroups", f"by=region&{query}")
        assert rows and all(row == plain[row["group"]] for row in rows)


def test_csv_is_the_same_table_as_json(client):
    frame = pl.read_csv(client.get("/api/runs/shops/subgroups.csv?by=kind").data)
    assert frame.select("group", "n", "coverage").to_dicts() == [
        {key: row[key] for key in ("group", "n", "coverage")} for row in table(client, "subgroups", "by=kind")
    ]
