import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn.datasets import load_wine
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, StratifiedKFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from coverlens.engine.building.pipeline import make
from coverlens.engine.core.errors import InputError
from coverlens.engine.core.spec import StudySpec
from coverlens.engine.studies.queries import Study
from tests.probe_estimators import spied
from tests.support import client_for, page_text, shops, write


@pytest.fixture(scope="module")
def wine(stocked):
    return Study(stocked.studies.open("wine"))


def study_of(store, frame, **settings):
    spec = StudySpec.parse({"data": str(write(frame, store.home.parent)), "repeats": 2} | settings)
    return Study(store.studies.open(make(spec, store).id))


@pytest.mark.parametrize(("k", "mean", "gap"), [(2, 0.95618, 0.02022), (10, 0.96600, 0.11291)])
def test_wine_equals_cross_val_score(wine, client, k, mean, gap):
    model = make_pipeline(StandardScaler(), KNeighborsClassifier(5))
    for seed in range(20):
        expected = cross_val_score(
            model, *load_wine(return_X_y=True), cv=StratifiedKFold(k, shuffle=True, random_state=seed)
        )
        assert wine.fold_scores(wine.view(k, seed, None, None))["score"].to_list() == expected.tolist()
    served = client.get(f"/api/folds/wine.json?k={k}").json
    assert (round(served["mean_score"], 5), round(served["mean_gap"], 5)) == (mean, gap)


def test_the_corrected_test_follows_its_formula(wine):
    gain = wine.gain(wine.view(7, 0, "Decision tree", "Linear model"))
    t = gain.differences.mean() / np.sqrt((1 / 140 + 1 / 6) * gain.differences.var(ddof=1))
    assert (len(gain.differences), gain.t, gain.p_value) == (
        140,
        pytest.approx(t),
        pytest.approx(2 * stats.t.sf(abs(t), 139)),
    )
    assert gain.real and gain.ci_low > 0
    assert not wine.gain(wine.view(7, 0, None, None)).real
    assert wine.gain(wine.view(7, 0, "Linear model", "Linear model")).p_value == 1


def test_both_mistakes_inflate_the_score(wine):
    mistakes = {row["mistake"]: row for row in wine.mistakes().to_dicts()}
    error = 0.038 / np.sqrt(20)  # a repeat's score has a standard deviation of 0.038
    assert mistakes["selection-noise"]["honest"] == pytest.approx(0.35, abs=4 * error)  # chance, for three cultivars
    assert mistakes["selection-noise"]["claimed"] == pytest.approx(0.55, abs=4 * error)
    assert mistakes["best-of-many"]["excess"] > 0  # it averages 0.031, with a standard error of 0.007


def test_a_regression_study_equals_cross_val_score(store):
    frame = shops(80).select("year", "size", "sales")
    study = study_of(store, frame, target="sales")
    model, cv = make_pipeline(StandardScaler(), Ridge()), KFold(6, shuffle=True, random_state=1)
    expected = cross_val_score(model, frame.drop("sales").to_numpy(), frame["sales"].to_numpy(), cv=cv)
    assert study.fold_scores(study.view(6, 1, "Linear model", None))["score"].to_numpy() == pytest.approx(expected)


def test_nothing_learned_leaks_across_folds_and_entities_stay_together(store, tmp_path):
    frame = pl.DataFrame({"owner": np.arange(40) // 2, "x": np.arange(40) // 2 * 1.5, "y": np.arange(40) * 1.1})
    spy = {"name": "spy", "estimator": "probe_estimators.Spy", "params": {"log": str(tmp_path)}, "scale": True}
    study_of(store, frame, target="y", group="owner", candidates=[spy])
    calls = spied(tmp_path)
    assert len(calls) == 2 * sum(range(2, 11))
    for call in calls:
        assert (call["trained"].mean(), call["trained"].std()) == pytest.approx((0, 1))  # scaled on its own rows alone
        assert not set(call["trained"][:, 0]) & set(call["asked"][:, 0])


def test_a_k_above_a_class_is_explained(store):
    frame = pl.DataFrame({"x": np.random.default_rng(0).normal(size=30), "y": ["a"] * 14 + ["b"] * 13 + ["rare"] * 3})
    study = study_of(store, frame, target="y")
    assert "“rare”, has only 3 separate rows, so 2 of the 5 folds" in page_text(
        client_for(store), f"/folds/{study.id}?k=5"
    )
    with pytest.raises(InputError, match="from 2 to 14, because no class has more rows"):
        study.view(15, 0, None, None)


def test_moving_the_slider_fits_nothing(client, monkeypatch):
    monkeypatch.setattr("coverlens.engine.studies.scoring.build_estimator", None)
    monkeypatch.setattr("coverlens.engine.fitting.fitter.Fitter", None)
    for k in (2, 9, 20):
        assert f"With {k} folds" in page_text(client, f"/folds/wine?k={k}&shuffle=3")
        assert f"Each of the {k} folds" in page_text(client, f"/runs/shops/folds?k={k}")
