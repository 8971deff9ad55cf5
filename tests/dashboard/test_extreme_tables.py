import gzip
import io
import json
import sys

import numpy as np
import polars as pl
import pytest

from coverlens.dashboard.pages.registry import RUN_TABLES
from coverlens.engine.audit.rows import export_rows
from coverlens.engine.core.errors import InputError
from coverlens.engine.core.limits import MAX_MAGNITUDE
from coverlens.engine.queries.formats import csv_chunks
from coverlens.engine.store.record import StoredRecord
from tests.support import (
    ALL_PAGE_NAMES,
    LINEAR,
    bring,
    client_for,
    days,
    fit,
    forecasts,
    intervals,
    page_text,
    select,
    shops,
)

EXTREMES = [sys.float_info.max, MAX_MAGNITUDE]


def with_extremes(frame, value, *names):
    """Each column gets the value and its negative, on rows of its own."""
    columns = [frame[name].clone().scatter([at, at + 10], [value, -value]) for at, name in enumerate(names)]
    return frame.with_columns(columns)


def assert_every_view_works(store, run):
    client = client_for(store)
    for page in ALL_PAGE_NAMES:
        assert page_text(client, f"/runs/{run.id}/{page}?by=size")
    for name in ("summary", *RUN_TABLES):
        response = client.get(f"/api/runs/{run.id}/{name}.json")
        assert response.status_code in (200, 400)
        json.loads(response.text, parse_constant=pytest.fail)
    assert client.get(f"/api/runs/{run.id}/report.html").status_code == 200


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("value", EXTREMES)
def test_an_import_with_huge_values(store, value):
    random = np.random.default_rng(0)
    frame = forecasts(random, random.normal(size=400), size=random.normal(size=400), day=days(np.arange(400) // 4))
    run = bring(store, with_extremes(frame, value, "y", "lo", "hi", "size"), by=["size"])
    assert_every_view_works(
        store,
        bring(
            store,
            with_extremes(frame, value, "y", "lo", "hi").rename({"lo": "q05", "hi": "q95"}),
            lower=None,
            upper=None,
        ),
    )
    is_beyond = value > MAX_MAGNITUDE
    assert run.about.rows_audited == 400 - 2 * is_beyond
    assert any("too large to compute with" in note for note in run.about.notes) == is_beyond
    assert_every_view_works(store, run)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("estimator", [LINEAR, None])
@pytest.mark.parametrize("value", EXTREMES)
def test_a_run_with_huge_values(store, value, estimator):
    run = fit(store, with_extremes(shops(200), value, "sales", "size"), estimator=estimator)
    assert run.about.rows_used == 200 - 2 * (value > MAX_MAGNITUDE)
    assert_every_view_works(store, run)


def test_the_largest_number_as_a_bound_means_no_bound(store):
    run = bring(store, intervals([True] * 50).with_columns(hi=sys.float_info.max))
    assert export_rows(select(run))["upper"].is_infinite().all()


def test_a_target_that_is_huge_throughout_is_refused(store):
    with pytest.raises(InputError, match="“sales” has numbers too large to compute with"):
        fit(store, shops(100).with_columns(pl.col("sales") * 1e300))


def test_a_wide_export_reads_the_rows_once(store, monkeypatch):
    random = np.random.default_rng(0)
    frame = intervals([True] * 30, **{f"c{n}": random.normal(size=30) for n in range(120)})
    selection, reads, read = select(bring(store, frame)), [], StoredRecord.frame
    monkeypatch.setattr(StoredRecord, "frame", lambda *given: reads.append(given[1]) or read(*given))
    monkeypatch.setattr("coverlens.engine.queries.formats.CSV_BATCH_CELLS", 1000)
    exported = pl.read_csv(b"".join(csv_chunks(export_rows(selection))))
    assert exported.select(frame.columns).equals(frame)
    assert reads.count("rows") == 1


def test_new_audit_previews_packed_and_typed_files(store):
    client, frame = client_for(store), shops(50)
    frame.write_ipc(feather := io.BytesIO())
    files = {
        "a.csv.gz": gzip.compress(frame.write_csv().encode()),
        "a.jsonl": frame.write_ndjson(),
        "a.feather": feather.getvalue(),
    }
    for name, content in files.items():
        form = "/new?upload=" + client.post("/actions/upload", query_string={"name": name}, data=content).json["upload"]
        assert f"{name} has 5 columns" in page_text(client, form)
