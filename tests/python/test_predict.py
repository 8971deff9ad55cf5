import gzip
import shutil

import numpy as np
import pandas as pd
import polars as pl
import pytest
from lightgbm import LGBMRegressor
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

import coverlens
from coverlens.engine.reading import files
from coverlens.engine.store.record import StoredRecord
from tests import support
from tests.support import LINEAR, ROOT, shops


def bounds(frame):
    return np.column_stack([frame["lower"], frame["upper"]])


@pytest.fixture(scope="module")
def messy(tmp_path_factory):
    """A default model on a file with units, a decimal comma, day-first dates and a derived column."""
    folder, frame = tmp_path_factory.mktemp("messy"), shops(1500)
    written = frame.with_columns(
        size=pl.format("{} m²", pl.col("size").cast(pl.String).str.replace(".", ",", literal=True)),
        opened=pl.format("{}/03/{}", pl.int_range(1500) % 28 + 1, "year"),
        sales=pl.col("sales").cast(pl.String).str.replace(".", ",", literal=True),
    )
    written.write_csv(folder / "shops.csv", separator=";")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("COVERLENS_HOME", str(folder / "store"))
        derive = {"age": "2025 - year", "double": "sales * 2"}
        yield coverlens.fit(folder / "shops.csv", "sales", derive=derive, time="none"), written.drop("sales"), folder


def test_new_rows_are_read_by_the_runs_schema_alone_or_in_a_batch(messy):
    audit, written, folder = messy
    batch = audit.predict(written)
    assert batch.select(written.columns).equals(written)
    shouting = (
        written.select(reversed(written.columns)).with_columns(pl.col("region").str.to_uppercase()).rename(str.upper)
    )
    assert (bounds(audit.predict(shouting)) == bounds(batch)).all()
    for row in range(12):
        written[row].write_csv(folder / "one.csv")
        assert (bounds(audit.predict(folder / "one.csv")) == bounds(batch[row])).all()


def test_a_missing_column_is_named_with_what_it_is_made_from(messy):
    with pytest.raises(coverlens.InputError, match=r"lacks “year” and “age” \(or “year”"):
        messy[0].predict(messy[1].drop("year"))


def test_each_row_says_what_is_unusual_about_it(home):
    audit = coverlens.fit(shops(6000), "sales", estimator=LINEAR, by="region")
    new = pl.DataFrame({"region": ["east", "moon", "east", "north", "east"], "size": ["5", "5", "50", "5", "five"]})
    said = audit.predict(new.with_columns(kind=pl.lit(None), year=2015))
    assert (
        said.select("unseen_category", "outside_range", "audit_short").to_numpy().tolist() == np.eye(5, 3, -1).tolist()
    )
    assert said["caution"][0] is None and "region is north" in said["caution"][3]
    assert "size could not be read" in said["caution"][4] and np.isfinite(bounds(said)).all()


def test_trying_a_second_row_of_a_wide_table_reads_nothing_again(store, monkeypatch):
    frame = shops(400).hstack(pl.DataFrame(np.random.default_rng(0).normal(size=(400, 250)).round(2)))
    href = f"/api/runs/{support.fit(store, frame, estimator=LINEAR).id}/try.json"
    client = support.client_for(store)
    first = client.get(href)
    monkeypatch.delattr(StoredRecord, "frame")
    monkeypatch.delattr(StoredRecord, "blob")
    second = client.get(href)
    assert second.status_code == 200 and second.json == first.json


def test_a_pandas_frame_comes_back_as_it_came(home):
    frame = shops(400).to_pandas()
    new = (
        frame.drop(columns="sales")
        .assign(lower="mine")
        .set_axis(pd.RangeIndex(900, 500, -1))
        .astype({"kind": "category"})
    )
    kept, predicted = new.copy(), coverlens.fit(frame, "sales", estimator=LINEAR).predict(new)
    pd.testing.assert_frame_equal(new, kept)
    pd.testing.assert_frame_equal(predicted.iloc[:, : new.shape[1]], new.rename(columns={"lower": "lower (input)"}))


def encoded(model):
    labels = make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder(handle_unknown="ignore"))
    return make_pipeline(make_column_transformer((labels, ["region", "kind"]), remainder="passthrough"), model)


@pytest.mark.parametrize(
    ("settings", "dtype"),
    [
        ({"estimator": encoded(RandomForestRegressor(5))}, "str"),
        ({"estimator": encoded(Ridge())}, "object"),
        (
            {"estimator": HistGradientBoostingRegressor(loss="quantile", max_iter=5), "quantile_param": "quantile"},
            "category",
        ),
        ({"estimator": LGBMRegressor(n_estimators=5, verbose=-1)}, "category"),
        ({"estimator": "lightgbm.LGBMRegressor", "params": {"n_estimators": 5, "verbose": -1}}, "str"),
    ],
)
def test_a_users_estimator_gives_its_stored_bounds_again_in_another_process(home, tmp_path, settings, dtype):
    frame = shops(600).to_pandas().astype({"region": dtype, "kind": dtype}).assign(open=lambda f: f["year"] > 2014)
    rows = coverlens.fit(frame, "sales", name="own", **settings).rows()
    frame.loc[rows.index].drop(columns="sales").to_csv(tmp_path / "new.csv", index=False)
    result = support.coverlens(home, "predict", "own", tmp_path / "new.csv", "-o", tmp_path / "out.parquet")
    assert result.returncode == 0, result.stderr
    assert bounds(pl.read_parquet(tmp_path / "out.parquet")) == pytest.approx(bounds(rows), rel=1e-9)


def test_your_own_code_runs_only_when_you_say_so_and_only_if_it_is_unchanged(home, tmp_path):
    code = "class Mine:\n    def fit(self, x, y):\n        self.mean = y.mean()\n    def predict(self, x):\n"
    (tmp_path / "mine.py").write_text(code + "        return x[:, 0] * 0 + self.mean\n")
    data = support.write(shops(200), tmp_path)
    support.coverlens(home, "run", data, "--target", "sales", "--estimator", "mine.Mine", cwd=tmp_path)

    def predict(*more):
        return support.coverlens(home, "predict", "data", data, "-o", "out.csv", *more, cwd=tmp_path)

    assert "with --trust mine" in predict().stderr and predict("--trust", "mine").returncode == 0
    (tmp_path / "mine.py").write_text(code + "        return x[:, 0] * 0 + self.mean + 1\n")
    assert "no longer gives the predictions that were audited" in predict("--trust", "mine").stderr


def test_an_estimator_that_cannot_be_stored_is_audited_and_then_refused_with_the_reason(home):
    frame = shops(200).select("size", "sales")
    audit = coverlens.fit(frame, "sales", estimator=make_pipeline(FunctionTransformer(lambda x: x * 2), Ridge()))
    with pytest.raises(coverlens.NotApplicableError, match="lambda"):
        audit.predict(frame)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_a_long_file_streams_and_gives_what_it_would_whole(home, tmp_path, monkeypatch, encoding):
    audit = coverlens.fit(shops(400), "sales", estimator=LINEAR)
    remarks = ["plain"] * 2990 + ['two\nlines; "quoted", près du café'] * 10
    new = shops(3000, 1).with_columns(remark=pl.Series(remarks).shuffle(0), code=pl.format("0{}", "year"))
    text = "New shops\n\n" + new.write_csv(separator=";") + "Source: simulated\n"
    (tmp_path / "new.csv.gz").write_bytes(gzip.compress(text.encode(encoding)))
    whole = audit.predict(tmp_path / "new.csv.gz")
    monkeypatch.setattr(files, "BATCH_BYTES", 2000)
    monkeypatch.setattr(files, "BATCH_ROWS", 700)
    assert audit.predict(tmp_path / "new.csv.gz").equals(whole) and whole.select(new.columns).equals(new)
    assert audit.predict(support.write(new, tmp_path)).equals(whole)


def test_the_command_never_overwrites_its_input_and_leaves_no_partial_output(home, tmp_path):
    coverlens.fit(shops(400), "sales", estimator=LINEAR, name="shops")
    new = support.write(shops(20).drop("size"), tmp_path, "new.csv")
    assert "new rows themselves" in support.coverlens(home, "predict", "shops", new, "-o", new).stderr
    result = support.coverlens(home, "predict", "shops", new, "-o", tmp_path / "out.csv")
    assert result.returncode == 2 and "lacks “size”" in result.stderr and not (tmp_path / "out.csv").exists()


@pytest.mark.parametrize("estimator", [LINEAR, DummyRegressor()])
def test_awkward_names_stay_names_through_the_whole_loop(home, tmp_path, estimator):
    names = [name for name in support.AWKWARD if name.isascii()] + ["caution"]
    frame = shops(900).with_columns(**{name: pl.col("kind").shuffle(at) for at, name in enumerate(names)})
    mended = coverlens.fit(frame, "sales", estimator=estimator, name="awkward").mend(by=names[2:4], name="awkward")
    new = support.write(frame[:20], tmp_path, "new.csv")
    assert support.coverlens(home, "predict", "awkward", new, "-o", tmp_path / "out.csv").returncode == 0
    assert bounds(pl.read_csv(tmp_path / "out.csv")) == pytest.approx(bounds(mended.predict(new)))
    assert (bounds(mended.predict(new)) == bounds(mended.predict(frame[:20]))).all()
    mended.bundle(tmp_path / "evidence.zip")
    assert coverlens.verify(tmp_path / "evidence.zip").problems == []


def test_a_run_of_format_1_says_how_to_get_a_model(home):
    shutil.copytree(ROOT / "tests/fixtures/format-1/store", home)
    with pytest.raises(coverlens.NotApplicableError, match="Run the same file again"):
        coverlens.open("fitted").predict(shops(5))


def test_stored_models_of_format_2_give_the_same_bounds(home):
    shutil.copytree(ROOT / "tests/fixtures/format-2/store", home)
    expected = pl.read_csv(ROOT / "tests/fixtures/format-2/predicted.csv")
    mended = coverlens.open("shops-mended")
    assert bounds(mended.predict(expected.drop("lower", "upper"))) == pytest.approx(bounds(expected), rel=1e-9)
    assert mended.reviews()["kind"].to_list() == ["approve"]
