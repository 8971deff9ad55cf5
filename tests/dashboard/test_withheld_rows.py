"""A public run shows figures and charts. Its rows reach visitors only if the publisher asks for that too."""

import json
import shutil

import numpy as np
import polars as pl
import pytest

from coverlens.dashboard.pages.registry import RUN_TABLES
from coverlens.engine.audit.disclosure import large_groups
from coverlens.engine.building.adding import add_batch
from coverlens.engine.building.pipeline import make_mend
from coverlens.engine.core.limits import SMALLEST_GROUP
from coverlens.engine.core.spec import AddSpec, MendSpec
from coverlens.engine.store import Store
from coverlens.engine.store.labels import public_columns
from tests.support import (
    ALL_PAGE_NAMES,
    LINEAR,
    ROOT,
    bring,
    client_for,
    coverlens,
    days,
    fit,
    forecasts,
    page_text,
    page_tree,
    shops,
    write,
)

COUNT = 3000
VIEWS = [
    "", "by=doctor", "by=doctor&cross=region", "by=size", "by=sales", "x=sales", "edit=doctor", "edit=size",
    "calibrate=doctor", "evidence=all&by=doctor", "in.region=north&by=doctor", "level=0.8", "by=email", "edit=email",
]  # fmt: skip


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    """Every private value has the word “secret” in it, or is a number with six decimals."""
    store, random = Store(tmp_path_factory.mktemp("public") / "store"), np.random.default_rng(0)
    rare = np.arange(COUNT) % 15 == 0
    private = {
        "email": [f"secret{i}@example.org" for i in range(COUNT)],
        "diagnosis": random.choice(["secret flu", "secret gout"], COUNT),
        "doctor": np.where(rare, [f"secret Dr {i // 120}" for i in range(COUNT)], random.choice(["Ash", "Elm"], COUNT)),
    }
    frame = shops(COUNT).with_columns(**{name: pl.Series(values) for name, values in private.items()})
    noise = pl.Series(random.random(COUNT) / 1000 + 40 * rare * random.choice([-1, 1], COUNT))
    frame = frame.with_columns(pl.col("size", "sales").add(noise).round(6))
    settings = {"drop": ["diagnosis"], "public": True, "filter": "email <> 'secret7@example.org'"}
    fit(store, frame, estimator=LINEAR, features=["size"], name="fitted", **settings)
    finished = forecasts(random, random.normal(size=COUNT) + 40 * rare, **frame.drop("sales").to_dict())
    bring(store, finished.with_columns(sales=frame["sales"]), name="imported", **settings)
    dated = finished.with_columns(day=days(np.arange(COUNT) // 30), y=pl.col("y") + 9 * (pl.int_range(COUNT) > 2500))
    quantiles = dated.rename({"lo": "q05", "hi": "q95"})
    bring(store, quantiles[:2900], name="backtest", lower=None, upper=None, **settings)
    add_batch(AddSpec(data=str(write(quantiles[2900:].drop("y"), store.home.parent))), "backtest", store)
    make_mend(MendSpec(name="mended", public=True), store.runs.find("fitted").id, store)
    fit(store, frame, estimator=LINEAR, name="open", public=True, public_rows=True)
    return store, frame


@pytest.fixture(scope="module")
def visitor(published):
    return client_for(published[0], personal=False, editor_password="x")


def test_a_dropped_column_is_not_stored(published):
    store = published[0]
    for name in ("fitted", "imported"):
        folder = store.home / "runs" / store.runs.find(name).id
        assert "diagnosis" not in pl.read_parquet(folder / "rows.parquet").columns
        assert not [path for path in folder.glob("*.json") if "secret flu" in path.read_text()]
        assert "secret flu" not in client_for(store).get(f"/api/runs/{name}/export.csv").text


@pytest.mark.parametrize("run", ["fitted", "imported", "mended", "backtest"])
def test_nothing_that_a_visitor_can_open_holds_a_private_value(published, visitor, run):
    store, frame = published
    insider = client_for(store)
    assert "secret Dr" in insider.get(f"/api/runs/{run}/summary.json").text  # which also fills the caches
    served = [visitor.get(f"/api/runs/{run}/report.html").text.split("<script")[0]]
    served += [visitor.get(f"/api/compare.json?a={run}&b=imported").text]
    for query in VIEWS:
        served += [json.dumps(page_tree(visitor, f"/runs/{run}/{page}?{query}")) for page in ALL_PAGE_NAMES]
        served += [
            visitor.get(f"/api/runs/{run}/{name}.json?{query}").text for name in [*RUN_TABLES, "summary", "margins"]
        ]
    everything = " ".join(served)
    assert "failed unexpectedly" not in everything and "secret" not in everything.replace("secret_key", "")
    extremes = [end(frame[name]) for name in ("size", "sales") for end in (min, max)]
    assert not [value for value in [*extremes, *frame["sales"][:300]] if f"{value:.6f}" in everything]


@pytest.mark.parametrize("file", ["export.csv", "export.parquet", "rows.json", "rows.csv"])
def test_rows_are_served_only_if_the_publisher_asked(visitor, file):
    refusal = visitor.get(f"/api/runs/fitted/{file}?evidence=all")
    assert refusal.status_code == 403 and "rows are not" in refusal.text
    assert visitor.get(f"/api/runs/open/{file}").status_code == 200


def test_a_visitor_gets_the_same_figures_and_verdict(published, visitor):
    insider = client_for(published[0])
    for address in ("fitted/summary.json", "imported/summary.json", "fitted/summary.json?min.size=3&in.doctor=Ash"):
        theirs, ours = (client.get(f"/api/runs/{address}").json for client in (visitor, insider))
        assert (theirs["overall"], theirs["verdict"]) == (ours["overall"], ours["verdict"])
        assert min(group["n"] for group in theirs["groups"]) >= SMALLEST_GROUP
    label = insider.get("/api/runs/fitted/subgroups.json?by=size").json["rows"][3]
    assert (
        visitor.get("/api/runs/fitted/overview.json", query_string={"in.size": label["group"]}).json["n"] == label["n"]
    )
    assert "/rows" not in json.dumps(page_tree(visitor, "/runs/fitted"))


def test_a_filter_neither_isolates_a_row_nor_tells_whether_a_value_exists(published, visitor):
    sizes = published[1]["size"].sort()
    for query in (f"min.size={sizes[-2]}", f"max.size={sizes[-2]}", f"in.size={sizes[5]}", "in.email=x"):
        response = visitor.get(f"/api/runs/imported/overview.json?{query}")
        assert response.status_code in (400, 403) and "coverage" not in response.text
    present, absent = (
        page_text(visitor, f"/runs/imported?in.doctor=Ash&in.doctor={name}").replace(name, "")
        for name in ("secret Dr 3", "secret Dr 99")
    )
    assert present == absent and "not public" in present


def test_trying_a_rare_label_does_not_tell_whether_it_exists(published, visitor):
    def tried(client, name):
        return client.get(f"/api/runs/mended/try.json?is.doctor={name}").text.replace(name, "")

    assert tried(visitor, "secret Dr 3") == tried(visitor, "secret Dr 99") and '"lower"' in tried(visitor, "Ash")
    assert tried(insider := client_for(published[0]), "secret Dr 3") != tried(insider, "secret Dr 99")


def test_the_publisher_is_told_what_visitors_get(store, tmp_path):
    random = np.random.default_rng(0)
    people = {"email": [f"p{n}@example.org" for n in range(300)], "diagnosis": random.choice(["flu", "gout"], 300)}
    file = write(forecasts(random, random.normal(size=300), **people, ward=random.choice(["a", "b"], 300)), tmp_path)
    flags = "--actual", "y", "--lower", "lo", "--upper", "hi", "--level", "0.9", "--drop", "diagnosis"
    figures = coverlens(store.home, "import", file, *flags, "--public").stderr
    assert "“ward”" in figures and "no rows" in figures and "“email”" not in figures
    rows = coverlens(store.home, "label", "data", "--public-rows").stdout
    assert "download its 300 rows" in rows and "“email”" in rows and "diagnosis" not in rows + figures


def test_a_public_study_quotes_no_cell(store, tmp_path):
    frame = shops(60).with_columns(
        kind=pl.Series(["secret class"] * 3 + ["usual"] * 57),
        size=pl.Series(["secret remark", *map(str, range(3, 180, 3))]),
    )
    (tmp_path / "study.toml").write_text(f'data = "{write(frame, tmp_path, "a.csv")}"\ntarget = "kind"\nrepeats = 2')
    assert coverlens(store.home, "folds", tmp_path / "study.toml", "--public").returncode == 0
    ours, theirs = (page_text(client_for(store, personal), "/folds/study") for personal in (True, False))
    assert "secret class" in ours and "secret remark" in ours
    assert "secret" not in theirs and "The smallest class has only 3" in theirs


def test_a_dropped_column_that_format_1_stored_is_not_public():
    columns = {"y": "number", "Ward": "category", "Diagnosis": "category", "Day": "date", "email": "ignored"}
    settings = {"drop": ["diagnosis", "ward", "day"]}
    about = {"columns": columns, "settings": settings, "audited": ["Ward", "Day (year)"], "calibrate": None}
    assert public_columns(about | {"target": "y"}) == ["y", "Ward", "Day"]


def test_runs_that_were_stored_earlier_are_withheld_too(tmp_path):
    store = Store(shutil.copytree(ROOT / "tests/fixtures/format-1/store", tmp_path / "store"))
    for path in (store.home / "labels/runs").iterdir():
        path.write_text(json.dumps(json.loads(path.read_text()) | {"public": True}))
    visitor = client_for(store, personal=False)
    for name in ("fitted", "imported"):
        assert visitor.get(f"/api/runs/{name}/export.csv").status_code == 403
        assert "Findings" in page_text(visitor, f"/runs/{name}")


@pytest.mark.parametrize("seed", range(20))
def test_subtraction_never_brings_a_small_group_back(seed):
    random = np.random.default_rng(seed)
    table = pl.DataFrame({"n": random.geometric(0.04, 12), "column": random.choice(["a", "b", "c"], 12)})
    shown = large_groups(table, 10, within="column")
    for name in "abc":
        own = shown.filter(column=name)["n"]
        hidden = table.filter(column=name)["n"].sum() - own.sum()
        assert (own >= 10).all() and (hidden == 0 or hidden >= 10 or own.is_empty())
