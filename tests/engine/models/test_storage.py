import io
import json
import os
import pickle
import zipfile
from dataclasses import replace

import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesRegressor, HistGradientBoostingRegressor
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from coverlens.engine.core.errors import NotApplicableError
from coverlens.engine.fitting.models.default import DefaultModel
from coverlens.engine.fitting.models.searchable import Ends, FittedEnd
from coverlens.engine.fitting.models.storage import dump_model, load_model
from coverlens.engine.fitting.models.trees import FEW_ROWS, Trees, total

VALUES = np.random.default_rng(0).normal(size=(900, 4)).round(2)
TARGET = VALUES[:, 0] * VALUES[:, 1] + VALUES[:, 2]


@pytest.mark.parametrize("count", [1, FEW_ROWS - 1, 900])
def test_trees_as_arrays_predict_as_scikit_learn_does(count):
    forest = ExtraTreesRegressor(10, random_state=0).fit(VALUES[300:], TARGET[300:])
    booster = HistGradientBoostingRegressor(max_iter=10).fit(VALUES.astype(np.float32) * 64 // 1, TARGET)
    votes = Trees.of_forest(forest.estimators_).votes(VALUES[:count])
    assert votes.mean(axis=0) == pytest.approx(forest.predict(VALUES[:count]), abs=1e-6)
    whole = VALUES[:count] * 64 // 1 + 0.25
    assert total(Trees.of_booster(booster).votes(whole)) == pytest.approx(booster.predict(whole), abs=1e-6)


def test_a_tree_that_points_outside_itself_is_never_followed():
    trees = Trees.of_forest(ExtraTreesRegressor(2).fit(VALUES, TARGET).estimators_)
    for broken in (replace(trees, jump=trees.jump * 9), replace(trees, column=trees.column + 9)):
        with pytest.raises(ValueError, match="outside"):
            broken.votes(VALUES)


def test_the_default_model_is_arrays_alone_and_comes_back_bit_for_bit(monkeypatch):
    model = DefaultModel(np.zeros(4, dtype=bool), 0.1, 0).fit(VALUES, TARGET)
    content = dump_model(model)
    monkeypatch.setattr(pickle, "loads", pytest.fail)
    assert b"sklearn" not in content and all(
        name.endswith(".npy") for name in zipfile.ZipFile(io.BytesIO(content)).namelist()
    )
    loaded, expected = load_model(content), model.predict(VALUES)
    assert (loaded.predict(VALUES) == expected).all()
    assert all((loaded.predict(VALUES[[row]]) == expected[row]).all() for row in range(10))


@pytest.mark.parametrize("function", [os.system, np.load, json.loads])
def test_a_stored_estimator_cannot_choose_what_code_runs(function):
    pipeline = make_pipeline(FunctionTransformer(function), Ridge().fit(VALUES, TARGET))
    with pytest.raises(NotApplicableError, match="may not choose what code runs"):
        load_model(dump_model(Ends([FittedEnd(None, pipeline)])))
