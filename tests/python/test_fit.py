"""`fit` with an estimator object."""

import json
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from lightgbm import LGBMRegressor
from mapie.regression import CrossConformalRegressor
from sklearn.base import BaseEstimator
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestRegressor
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import Ridge
from sklearn.model_selection import PredefinedSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

import coverlens
from tests import support
from tests.support import LINEAR, client_for, days, open_run, page_text, shops, write

pytestmark = pytest.mark.usefixtures("home")


def pipeline(*more, alpha=1.0):
    columns = make_column_transformer((OneHotEncoder(), ["region"]), ("passthrough", ["size"]), *more)
    return make_pipeline(columns, Ridge(alpha, solver="cholesky"))


def test_the_default_model_gives_the_command_lines_run(home, tmp_path):
    path = write(shops(300), tmp_path)
    printed = json.loads(support.coverlens(home, "run", path, "--target", "sales", "--by", "region", "--json").stdout)
    assert coverlens.fit(path, "sales", by="region").summary() == printed
    inputs = shops(300).to_pandas()
    assert coverlens.fit(inputs, inputs.pop("sales"), by="region").summary()["overall"] == printed["overall"]


@pytest.mark.parametrize("with_test", [False, True])
def test_a_pipeline_gives_mapies_cv_plus_bounds(store, with_test):
    table = shops(500).to_pandas().set_axis(np.arange(500)[::-1] * 3)
    table.iloc[::11, -1] = np.nan
    model = pipeline().fit(table.dropna(), table.dropna()["sales"])
    before = model[-1].coef_.copy()
    given = {"data": table[:400], "test": table[400:]} if with_test else {"data": table}
    audit = coverlens.fit(**given, target="sales", estimator=model)
    run = open_run(store, audit.id)
    training, held_out = (table.iloc[run.file_rows()[rows]] for rows in (run.training, run.held_out))
    oracle = CrossConformalRegressor(pipeline(), 0.9, cv=PredefinedSplit(run.fits().folds))
    expected = oracle.fit_conformalize(training, training["sales"]).predict_interval(held_out)[1][:, :, 0]
    np.testing.assert_allclose(audit.rows()[["lower", "upper"]], expected, atol=1e-9, rtol=0)
    np.testing.assert_array_equal(model[-1].coef_, before)


class Witness(BaseEstimator):
    seen = []  # noqa: RUF012

    def fit(self, inputs, target):
        assert not hasattr(self, "mean_")
        self.mean_ = np.mean(target)
        Witness.seen.append(inputs)
        return self

    def predict(self, inputs):
        return np.full(len(inputs), self.mean_)


@pytest.mark.parametrize("library", ["pandas", "polars", "arrow"])
def test_each_fold_gets_a_clone_and_the_frame_as_it_was_given(library):
    frame = shops(200).with_columns(
        pl.col("region").cast(pl.Categorical), id=pl.int_range(200), half=pl.col("sales") / 2, secret=1
    )
    table = {"polars": frame, "pandas": frame.to_pandas(), "arrow": frame.to_arrow()}[library]
    Witness.seen.clear()
    audit = coverlens.fit(table, "SALES", estimator=Witness(), drop="secret")
    assert len(Witness.seen) == 5 and "may give the target away" in audit.headline
    for inputs in Witness.seen:
        assert type(inputs) is type(table) and len(inputs) == 128
        assert pl.DataFrame(inputs).schema == frame.drop("sales", "secret").schema


def test_text_columns_lightgbm_categories_quantiles_and_a_search():
    table = shops(600).with_columns(day=days(np.arange(600))).to_pandas()
    table["remark"] = [
        f"shop number {n} is {'big' if size > 5 else 'small'} and open" for n, size in enumerate(table["size"])
    ]
    assert coverlens.fit(table, "sales", estimator=pipeline((CountVectorizer(min_df=5), "remark"))).overall.skill > 0.5
    typed = table.drop(columns=["remark", "day"]).astype({"region": "category", "kind": "category"})
    booster = LGBMRegressor(objective="quantile", n_estimators=40, verbose=-1)
    search = {"tune": "once", "search": {"num_leaves": [2, 8]}}
    rows = coverlens.fit(typed, "sales", estimator=booster, quantile_param="alpha", **search).rows()
    assert (rows["upper"] - rows["lower"]).std() > 0.1


def test_equal_estimators_share_a_run_and_no_others_do():
    table = shops(200).to_pandas()

    def run(estimator, data=table):
        return coverlens.fit(data, "sales", estimator=estimator, features=["region", "size"])

    assert run(pipeline()).id == run(pipeline().fit(table, table["sales"])).id != run(pipeline(alpha=2.0)).id
    assert run(pipeline()).id != run(pipeline(), table.astype({"region": "category"})).id

    def scaled(factor):
        return make_pipeline(FunctionTransformer(lambda inputs: inputs[["size"]] * factor), Ridge())

    assert run(scaled(1)).overall.mean_width < run(scaled(0)).overall.mean_width / 2
    assert run(Witness()).id != run(Witness()).id


def test_an_unseeded_estimator_is_seeded_on_its_clones(tmp_path, monkeypatch):
    forest, widths = RandomForestRegressor(5), set()
    for folder in "ab":
        monkeypatch.setenv("COVERLENS_HOME", str(tmp_path / folder))
        widths.add(coverlens.fit(shops(200), "sales", estimator=forest, features="size").overall.mean_width)
    assert len(widths) == 1 and forest.random_state is None


def test_a_file_reaches_a_pipeline_by_its_column_names(tmp_path):
    from_file = coverlens.fit(write(shops(200), tmp_path, "a.csv"), "sales", estimator=pipeline(), filter="year > 2011")
    from_frame = coverlens.fit(shops(200).filter(pl.col("year") > 2011), "sales", estimator=pipeline())
    assert from_file.overall == from_frame.overall


def test_what_cannot_be_done_says_why(store):
    with pytest.raises(coverlens.InputError, match="is not an estimator"):
        coverlens.fit(shops(100), "sales", estimator=Ridge)
    with pytest.raises(coverlens.InputError, match=r"Ridge” failed: .*import path"):
        coverlens.fit(shops(100), "sales", estimator=Ridge())
    with pytest.raises(coverlens.InputError, match="filter=…"):
        coverlens.fit(shops(100), "sales", estimator=pipeline(), filter="year > 2011")
    assert coverlens.fit(shops(100), "sales", estimator=LINEAR).overall.n == 20
    audit = coverlens.fit(shops(100), "sales", estimator=pipeline())
    assert "as it was passed in Python" in support.coverlens(store.home, "sweep", audit.id).stderr
    assert "Compute it" not in page_text(client_for(store), f"/runs/{audit.id}/folds")


def test_no_folds_thread_can_meet_pandas_half_imported(tmp_path):
    script = """
import sys, coverlens, sklearn.dummy

class Model(sklearn.dummy.DummyRegressor):
    def fit(self, inputs, target):
        assert sys.modules["pandas"].DataFrame
        return super().fit(inputs, target)

assert "pandas" not in sys.modules
coverlens.fit("data.csv", "sales", estimator=Model())
"""
    write(shops(200), tmp_path, "data.csv")
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
