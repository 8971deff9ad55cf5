"""Later rows, however few, are read as they would have been among the earlier ones."""

import numpy as np
import polars as pl
import pytest

from coverlens.engine.building.pipeline import make
from coverlens.engine.core.errors import InputError
from coverlens.engine.core.spec import RunSpec
from coverlens.engine.reading.files import load_sheet
from coverlens.engine.reading.later import read_like
from coverlens.engine.reading.notes import Notes
from tests.support import LINEAR, open_run


def read_later(path, schema, needed=()):
    return read_like(load_sheet(path, schema.reading, Notes(), None), schema, needed, list(schema.columns)).table


CELLS = {
    "distance": ["12 km", "7.5 km", "130 km", "500 m", "2 miles", "40"],
    "length": ["12 m", "5 m", "310 m", "7 m"],
    "price": ["$1,200.50", "$950", "5k", "$1.2M", "$1,250", "Ask for price"],
    "weight": ["1,5", "12,25", "1,250", "3"],
    "share": ["12%", "35.5%", "60%", "8%", "0.15"],
    "sold": ["31/01/2024", "01/02/2024", "25/12/2023", "03/04/2024"],
    "stamp date": ["20240131", "20231225", "20240402"],
    "opens": ["18:30", "6:30 PM", "09:15"],
    "brand": ["BMW", "BMW", "bmw", " Audi", "Audi", "AUDI", "Audi"],
    "region": ["EU", "APAC", "NA"],
    "location": ["01", "02", "US", "17"],
    "store id": ["17", "17.0", "4", "230"],
    "doors": ["2", "4", "5+"],
    "T": ["-200", "18.25", "4.5", "21"],
}


def written(path, columns):
    pl.DataFrame(columns).write_csv(path, separator=";")
    return path


@pytest.mark.parametrize("seed", range(3))
def test_each_row_alone_is_read_as_it_was_among_all(store, tmp_path, seed):
    random = np.random.default_rng(seed)
    weights = {name: 1 / np.arange(2, len(cells) + 2) ** 1.5 for name, cells in CELLS.items()}
    columns = {name: random.choice(cells, 400, p=weights[name] / weights[name].sum()) for name, cells in CELLS.items()}
    columns["price"][:200] = [f"${amount}" for amount in random.integers(100, 999, 200)]
    columns["y"] = random.normal(size=400).round(4).astype(str)
    settings = {"target": "y", "estimator": LINEAR, "time": "none", "missing": ["-200"], "rename": {"T": "heat"}}
    run = open_run(store, make(RunSpec(data=str(written(tmp_path / "all.csv", columns)), **settings), store).id)
    kinds = {name: kind for name, kind in run.about.columns.items() if kind != "number"}
    assert kinds == dict.fromkeys(["sold", "stamp date"], "date") | dict.fromkeys(
        ["brand", "region", "location", "store id", "doors"], "category"
    )
    stored = pl.DataFrame(run.columns(set(run.about.columns)))[np.argsort(run.file_rows())]
    firsts = {
        int(np.flatnonzero(columns[name] == cell)[0])
        for name in CELLS
        for cell in set(CELLS[name]) & set(columns[name])
    }
    for row in sorted(firsts):
        alone = {f" {name.upper()}": cells[row : row + 1] for name, cells in reversed(columns.items())}
        table = read_later(written(tmp_path / "one.csv", alone), run.schema)
        assert {name: cells[0] for name, cells in table.columns.items()} == stored.row(row, named=True)


def test_later_rows_in_another_locale_or_of_the_wrong_kind(store, tmp_path):
    random = np.random.default_rng(0)
    frame = pl.DataFrame({"size": random.uniform(1, 9, 50).round(2), "secret": "x", "y": random.normal(size=50)})
    frame.write_csv(tmp_path / "all.csv")
    spec = RunSpec(data=str(tmp_path / "all.csv"), target="y", estimator=LINEAR, drop=["secret"])
    schema = open_run(store, make(spec, store).id).schema
    assert list(schema.columns) == ["size", "y"]
    table = read_later(written(tmp_path / "a.csv", {"size": ["1,5", "12,25"], "new": ["a", "b"]}), schema)
    assert {name: cells.to_list() for name, cells in table.columns.items()} == {"size": [1.5, 12.25]}
    with pytest.raises(InputError, match="“size” must hold numbers"):
        read_later(written(tmp_path / "b.csv", {"size": ["large", "small"] * 10, "y": [1] * 20}), schema)
    with pytest.raises(InputError, match="lacks “size”"):
        read_later(written(tmp_path / "c.csv", {"other": [1, 2], "more": [3, 4]}), schema, ["size"])
