import os
import signal
import subprocess
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from coverlens.engine.core.errors import InputError
from coverlens.engine.core.progress import silent
from coverlens.engine.core.spec import RunSpec
from coverlens.engine.fitting.features import Features
from coverlens.engine.fitting.fitter import Fitter, Problem
from coverlens.engine.fitting.models.encoding import DenseEncoder
from coverlens.engine.fitting.models.searchable import Recipe
from coverlens.engine.fitting.models.tuning import tune
from tests.probe_estimators import spied
from tests.support import BIN, LINEAR, ROOT, coverlens, environment, fit, select, shops, wait_for, write


def numbered_rows(count=60):
    """“tag” names each row, and “size” has gaps."""
    size = np.random.default_rng(0).lognormal(size=count)
    size[::7] = np.nan
    return pl.DataFrame(
        {"tag": np.arange(count) + 0.5, "size": pl.Series(size, nan_to_null=True), "sales": np.arange(count) % 11.5}
    )


@pytest.mark.parametrize("tuning", [{}, {"tune": "nested", "search": {"alpha": [1, 2]}}])
def test_no_model_predicts_a_row_it_saw_and_gaps_are_filled_inside_the_fold(store, tmp_path, tuning):
    frame = numbered_rows()
    run = fit(store, frame, estimator="probe_estimators.Spy", params={"log": str(tmp_path)}, **tuning)
    calls, held_out = spied(tmp_path), set(run.column("tag")[run.held_out])
    assert len(calls) == (55 if tuning else 5)
    for call in calls:
        trained = set(call["trained"][:, 0])
        assert not trained & (set(call["asked"][:, 0]) | held_out)
        median = frame.filter(pl.col("tag").is_in(trained))["size"].median()
        for shown in call.values():
            assert shown[shown[:, 0] % 7 == 0.5, 1] == pytest.approx(median)


def test_the_encoder_equals_scikit_learns():
    from sklearn.impute import SimpleImputer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    random = np.random.default_rng(0)
    values = np.column_stack([random.normal(size=(50, 2)), np.ones(50), random.integers(0, 4, 50)])
    values[::6, 0], values[45, 3] = np.nan, 9
    numbers = make_pipeline(SimpleImputer(strategy="median"), StandardScaler()).fit(values[:40, :3])
    levels = OneHotEncoder(handle_unknown="ignore", sparse_output=False).fit(values[:40, 3:])
    expected = np.hstack([numbers.transform(values[:, :3]), levels.transform(values[:, 3:])])
    np.testing.assert_allclose(DenseEncoder(values[:40], np.arange(4) == 3, scale=True).transform(values), expected)


@pytest.mark.parametrize("tune", ["once", "nested"])
def test_tuning_finds_the_setting_that_fits(store, tune):
    search = {"alpha": [1e9, 1e-6, 1e7]}
    tuned = fit(store, shops(400), estimator="sklearn.linear_model.Ridge", tune=tune, search=search)
    assert select(tuned).outcomes.bounds.upper == pytest.approx(
        select(fit(store, shops(400), estimator=LINEAR)).outcomes.bounds.upper, abs=1e-3
    )
    assert any("optimistic" in note for note in tuned.about.notes) == (tune == "once")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"estimator": "no.such.Class"}, "Cannot build the estimator"),
        ({"estimator": "pathlib.Path"}, "needs fit and predict"),
        ({"estimator": LINEAR, "params": {"colour": 1}}, "colour"),
        ({"estimator": "sklearn.linear_model.Ridge", "params": {"alpha": -1}}, "failed: .*alpha"),
        ({"estimator": LINEAR, "tune": "once"}, r"\[search\]"),
    ],
)
def test_a_bad_estimator_is_explained(store, settings, message):
    with pytest.raises(InputError, match=message):
        fit(store, shops(100), **settings)
    assert not store.runs.entries()


def test_a_killed_run_leaves_nothing_and_resumes_from_its_finished_folds(store, tmp_path):
    spec = tmp_path / "spec.toml"
    spec.write_text(
        f'data = "{write(shops(300), tmp_path)}"\ntarget = "sales"\n'
        f'estimator = "probe_estimators.Gated"\nparams = {{folder = "{tmp_path}"}}'
    )
    options = {
        "env": environment(store.home),
        "cwd": ROOT,
        "start_new_session": True,
        "stderr": subprocess.PIPE,
        "text": True,
    }
    with subprocess.Popen([BIN / "coverlens", "run", spec], **options) as process:
        assert any("2 of 5" in line for line in process.stderr)
        wait_for(lambda: (tmp_path / "fit-2").exists())
        os.killpg(process.pid, signal.SIGKILL)
    assert not store.runs.entries()
    fits_before = len(list(tmp_path.glob("fit-*")))
    (tmp_path / "open").touch()
    assert "2 already done" in coverlens(store.home, "run", spec, cwd=ROOT).stderr
    assert len(list(tmp_path.glob("fit-*"))) == fits_before + 3
    assert len(store.runs.entries()) == 1


def test_editing_an_estimator_gives_a_new_run(store, tmp_path):
    source = "from sklearn.dummy import DummyRegressor\ndef Mine():\n    return DummyRegressor(strategy={!r})\n"
    arguments = "run", write(shops(100), tmp_path), "--target", "sales", "--estimator", "mine.Mine"
    for strategy in ("mean", "median"):
        (tmp_path / "mine.py").write_text(source.format(strategy))
        assert coverlens(store.home, *arguments, cwd=tmp_path).returncode == 0
    assert len({entry.id for entry in store.runs.entries()}) == 2


def dated_problem(**settings):
    steps, noise = np.arange(130.0), np.random.default_rng(0).normal(size=(2, 130))
    features = Features(np.column_stack([steps, noise[0]]), np.zeros(2, dtype=bool), time=0)
    recipe = Recipe.of(RunSpec.parse({"data": "", "target": "y"} | settings), 0.1)
    target = steps + noise[1]
    return Problem(features.take(slice(100)), target[:100], None, features.values[100:], recipe, np.arange(100))


def test_the_trial_is_a_random_splits_model_and_shares_the_folds_cache(store, monkeypatch):
    problem, folds, left_out = dated_problem(), np.arange(100) // 20, np.arange(100) % 5 == 0
    fitter = Fitter(problem, store.cache, None)
    fits, trial = fitter.fit_with_trial(folds, left_out, silent)
    undated = replace(problem, training=replace(problem.training, time=None), moments=None)
    expected = Fitter(undated, store.cache, None).fit(np.where(left_out, 0, 1), silent)
    np.testing.assert_array_equal(trial.out_of_fold, np.array(expected.out_of_fold)[:, left_out])
    np.testing.assert_array_equal(trial.held_out, np.array(expected.held_out)[:, :1])
    monkeypatch.setattr("coverlens.engine.fitting.fitter.DefaultModel", None)
    np.testing.assert_array_equal(fitter.fit(folds, silent).held_out, fits.held_out)
    np.testing.assert_array_equal(fitter.fit_with_trial(folds, left_out, silent)[1].out_of_fold, trial.out_of_fold)


def test_a_forward_search_leaves_out_contiguous_dates(tmp_path):
    spy = {"estimator": "probe_estimators.Spy", "params": {"log": str(tmp_path)}}
    problem = dated_problem(tune="once", search={"alpha": [1, 2]}, **spy)
    tune(problem.recipe, 0.5, problem.training, problem.target, None, problem.moments)
    asked = {tuple(np.sort(call["asked"][:, 0])) for call in spied(tmp_path)}
    assert asked == {tuple(range(start, start + 20)) for start in range(0, 100, 20)}
