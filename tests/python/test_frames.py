"""What `audit` takes: frames of each library, and arrays as their libraries give them."""

import json
from datetime import date, datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from crepes import WrapRegressor
from mapie.regression import CrossConformalRegressor
from sklearn.linear_model import LinearRegression

import coverlens
from tests import support
from tests.support import forecasts, shops, write

pytestmark = pytest.mark.usefixtures("home")
NAMES = {"actual": "y", "lower": "lo", "upper": "hi", "level": 0.9}


@pytest.fixture
def frame():
    random = np.random.default_rng(0)
    return forecasts(random, random.normal(size=600), **shops(600).drop("sales").to_dict())


@pytest.fixture
def shuffled(frame):
    """As `train_test_split` leaves a frame."""
    return frame.to_pandas().set_axis(np.random.default_rng(1).permutation(5000)[:600])


def held(rows):
    return int(((rows["lo"] <= rows["y"]) & (rows["y"] <= rows["hi"])).sum())


def test_every_kind_of_table_gives_the_command_lines_figures(frame, home, tmp_path):
    path = write(frame, tmp_path)
    flags = [word for key, value in NAMES.items() for word in (f"--{key}", value)]
    printed = json.loads(support.coverlens(home, "import", path, *flags, "--json").stdout)
    assert coverlens.audit(path, **NAMES).summary() == printed and printed["overall"]["covered"] == held(frame)
    tables = [
        (frame, pl.DataFrame),
        (frame.lazy(), pl.DataFrame),
        (frame.to_dict(as_series=False), pl.DataFrame),
        (frame.to_pandas(), pd.DataFrame),
        (frame.to_pandas(use_pyarrow_extension_array=True), pd.DataFrame),
        (frame.to_pandas().convert_dtypes(), pd.DataFrame),
        (frame.to_arrow(), pa.Table),
    ]
    for table, kind in tables:
        audit = coverlens.audit(table, **NAMES)
        assert [audit.summary()[key] for key in ("overall", "groups")] == [printed["overall"], printed["groups"]]
        assert isinstance(audit.rows(), kind) and isinstance(audit.groups("region"), kind)
    mixed = coverlens.audit(path, **NAMES | {"actual": pa.array(frame["y"]), "lower": frame["lo"].to_list()})
    assert mixed.overall.covered == held(frame)


def test_an_id_follows_the_values_and_not_how_they_lie_in_memory(frame):
    pieces = pl.concat([frame[:100], frame[100:]], rechunk=False)
    ids = [coverlens.audit(table, **NAMES).id for table in (frame, pieces, frame.with_columns(pl.col("y") + 1e-9))]
    assert ids[0] == ids[1] != ids[2]


def test_awkward_pandas_columns_work_and_are_not_changed(shuffled):
    def cycle(*values):
        return list(values) * (600 // len(values))

    table = shuffled.assign(
        grade=pd.Categorical(cycle("a", "b", None), ["a", "b", "unused"]),
        band=pd.cut(shuffled["size"], [0, 5, 10]),
        count=pd.array(cycle(1, None, 3), "Int64"),
        flag=pd.array(cycle(True, False, None), "boolean"),
        when=pd.date_range("2024-01-01", periods=600, tz="Asia/Tokyo"),
        born=cycle(date(1990, 1, 2), None, date(1980, 5, 6)),
        mixed=cycle(1, "two", 3.5, None),
        money=cycle(Decimal("1.25"), Decimal("2.5")),
        wait=pd.to_timedelta(cycle(1, 2), "min"),
        month=pd.period_range("1970-01", periods=600, freq="M"),
        lists=cycle([1], [2, 3]),
        empty=None,
        half=np.float16(1.5) * np.arange(600, dtype=np.float16),
    )
    table[7] = np.arange(600) % 4
    table.insert(0, "region", "x", allow_duplicates=True)
    before = table.copy(deep=True)
    audit = coverlens.audit(table, **NAMES, by=["grade", "band", "count", "flag", "mixed", 7], time="when")
    pd.testing.assert_frame_equal(table, before)

    def sizes(name):
        return dict(zip(audit.groups(name)["group"], audit.groups(name)["n"], strict=True))

    assert sizes("grade") == {"a": 200, "b": 200, "(missing)": 200}
    assert sizes("count") == {"1": 200, "3": 200, "(missing)": 200}
    assert sizes("flag") == {"true": 200, "false": 200, "(missing)": 200}
    assert sizes("mixed") == {"1": 150, "two": 150, "3.5": 150, "(missing)": 150}
    assert sizes("band")["(0, 5]"] == (shuffled["size"] <= 5).sum()
    rows = audit.rows()
    assert rows.index.equals(table.index) and rows["when"].iloc[0] == datetime(2023, 12, 31, 15)
    assert rows.iloc[0][["money", "wait", "born"]].tolist() == [1.25, 60, datetime(1990, 1, 2)]


def test_a_series_is_aligned_by_its_index_or_refused(shuffled):
    inputs, bounds = shuffled.drop(columns="y"), {"lower": "lo", "upper": "hi", "level": 0.9}
    audit = coverlens.audit(inputs, actual=shuffled["y"].sort_values(), **bounds)
    pd.testing.assert_series_equal(audit.rows()["actual"], shuffled["y"], check_names=False)
    whole = shuffled.reset_index(drop=True).sample(frac=1, random_state=0)
    for data, actual in [
        (inputs, shuffled["y"].reset_index(drop=True)),
        (inputs, shuffled["y"][:-1]),
        (whole, pd.Series(whole["y"].to_numpy())),  # the same labels, but they were never meant as labels
        (whole.reset_index(drop=True), whole["y"]),
    ]:
        with pytest.raises(coverlens.InputError, match="index of actual does not line up"):
            coverlens.audit(data, actual=actual, **bounds)
    with pytest.raises(coverlens.InputError, match="index of lower does not line up"):
        coverlens.audit(actual=shuffled["y"], lower=shuffled["lo"][::-1], upper=shuffled["hi"].to_numpy(), level=0.9)
    with pytest.raises(coverlens.InputError, match="actual has 599 values, but the data has 600 rows"):
        coverlens.audit(inputs, actual=shuffled["y"].to_numpy()[1:], **bounds)


def test_rows_keep_their_index_when_some_are_set_aside(shuffled):
    shuffled.iloc[::7, shuffled.columns.get_loc("y")] = np.nan
    shuffled.iloc[::5, shuffled.columns.get_loc("lo")] = np.nan
    rows = coverlens.audit(shuffled, **NAMES).where({"region": "east"}).rows()
    expected = shuffled.dropna(subset=["y", "lo"]).query("region == 'east'")["y"]
    pd.testing.assert_series_equal(rows["actual"], expected, check_names=False)


def test_an_index_of_dates_is_the_time_and_row_numbers_are_no_column(shuffled):
    dated = coverlens.audit(shuffled.set_axis(pd.date_range("2024-01-01", periods=600)), **NAMES)
    assert dated.summary()["data"]["time"] == "date"
    assert "listing" not in coverlens.audit(shuffled.rename_axis("listing"), **NAMES).summary()["data"]["columns"]


def test_mapies_and_crepes_arrays_are_taken_as_they_come():
    table = shops(900).to_pandas()
    inputs, sales = table[["size", "year"]], table["sales"]
    mapie = CrossConformalRegressor(LinearRegression(), [0.9, 0.5]).fit_conformalize(inputs[:500], sales[:500])
    both = mapie.predict_interval(inputs[500:])
    crepes = WrapRegressor(LinearRegression())
    crepes.fit(inputs[:300], sales[:300])
    crepes.calibrate(inputs[300:500], sales[300:500])

    def covered(bounds):
        return sales[500:].between(bounds[:, 0], bounds[:, 1]).sum()

    for intervals in (both[1][:, :, :1], both[1][:, :, 0], crepes.predict_int(inputs[500:], confidence=0.9)):
        for data in (inputs[500:], inputs[500:].to_numpy(), None):
            audit = coverlens.audit(data, actual=sales[500:], intervals=intervals, level=0.9)
            assert audit.overall.covered == covered(intervals.reshape(-1, 2))
    audit = coverlens.audit(
        inputs[500:], actual=sales[500:], intervals=both, level=[0.9, 0.5], by=table["region"][500:]
    )
    assert (audit.level, audit.at(0.5).overall.covered) == (0.9, covered(both[1][:, :, 1]))
    assert audit.summary()["data"]["audited"] == ["region"] and audit.at(0.5).at(0.9).id == audit.id
    with pytest.raises(coverlens.InputError, match="holds 2 levels"):
        coverlens.audit(inputs[500:], actual=sales[500:], intervals=both, level=0.9)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"level": None}, "“level” is required: give level=…"),
        ({"level": 0.1}, "use level=0.9"),
        ({"level": 90}, "between 0 and 1"),
        ({"colour": "red"}, "“colour” is not a setting"),
        ({"actual": "truth"}, "no column “truth”"),
        ({"actual": "region"}, "declare it with missing=…"),
        ({"public_rows": True}, "public_rows=… needs public=…"),
        ({"intervals": np.zeros((600, 2))}, "either intervals=…"),
        ({"intervals": np.zeros((2, 600)), "lower": None, "upper": None}, r"not \(2, 600\)"),
        ({"actual": np.zeros((600, 3))}, "one value for each row"),
        ({"actual": np.where(np.arange(600) % 9, np.linspace(1, 2, 600), -999)}, "use missing=-999.*not_missing=-999"),
    ],
)
def test_errors_speak_of_keywords(frame, changes, message):
    with pytest.raises(coverlens.InputError, match=message) as error:
        coverlens.audit(frame, **NAMES | changes)
    assert "--" not in str(error.value)
