"""The user's own estimator, behind an encoder that is learned inside the fold."""

import pkgutil
import sys
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from engine.arrays import Mask
from engine.errors import InputError
from engine.spec import Estimator

MAX_ONE_HOT_LEVELS = 50


def build_estimator(settings: Estimator, seed: int) -> Any:
    path = str(settings.estimator)
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))  # so that a class in the working directory can be named
    try:
        model = pkgutil.resolve_name(path)(**settings.params)
    except (ImportError, AttributeError, ValueError, TypeError) as error:
        raise InputError(f"Cannot build the estimator “{path}”: {error}. Give it as package.module.Class.") from None
    if not (hasattr(model, "fit") and hasattr(model, "predict")):
        raise InputError(f"“{path}” is not an estimator: it needs fit and predict methods.")
    if getattr(model, "random_state", seed) is None:
        model.random_state = seed
    return model


def dense_encoder(categorical: Mask, scale: bool) -> Pipeline:
    """Fills missing numbers with the median and one-hot encodes categories, for models that take neither."""
    one_hot = OneHotEncoder(
        handle_unknown="infrequent_if_exist", max_categories=MAX_ONE_HOT_LEVELS, sparse_output=False
    )
    columns = ColumnTransformer(
        [
            ("numbers", SimpleImputer(strategy="median", keep_empty_features=True), np.flatnonzero(~categorical)),
            ("categories", one_hot, np.flatnonzero(categorical)),
        ]
    )
    return make_pipeline(columns, StandardScaler()) if scale else make_pipeline(columns)
