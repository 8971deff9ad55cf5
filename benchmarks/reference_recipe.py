"""The recipe to beat: two boosted quantile models, tuned by successive halving, with pooled fold scores.

`python -m benchmarks.reference_recipe cars-clean.parquet` runs it from file to figures, as its notebook does.
"""

import json
import math
import sys
from fractions import Fraction
from pathlib import Path

import numpy as np
import polars as pl
from scipy.stats import randint, uniform
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.model_selection import HalvingRandomSearchCV, KFold, train_test_split

from coverlens.engine.core.arrays import Floats, Ints, Mask
from coverlens.engine.fitting.features import Features

SEED = 42
FOLDS = 5
MOST_LEVELS = 255
SEARCH_SPACE = {
    "max_iter": randint(100, 300),
    "max_leaf_nodes": randint(20, 80),
    "learning_rate": uniform(0.05, 0.15),
    "min_samples_leaf": randint(20, 100),
    "l2_regularization": uniform(0, 0.1),
}
CAR_NUMBERS = [
    "Production year",
    "Leather interior",
    "Engine volume (L)",
    "Mileage (km)",
    "Cylinders",
    "Doors",
    "Airbags",
    "Turbo",
]
CAR_CATEGORIES = ["Brand", "Category", "Fuel type", "Gear box type", "Drive wheels", "Wheel", "Color"]


class Booster(HistGradientBoostingRegressor):
    def fit(self, values: Floats, target: Floats) -> Booster:
        """scikit-learn's refuses a column that is empty in one fold."""
        return super().fit(np.where(np.isnan(values).all(axis=0), 0, values), target)


def reference_bounds(
    features: Features, target: Floats, train_rows: Ints, test_rows: Ints, fold_of_train_row: Ints, level: float = 0.9
) -> tuple[Floats, Floats]:
    """Lower and upper bounds for the test rows. The search alone needs 200 training rows."""
    values = _pool_rare_levels(features, train_rows)
    train, known, test = values[train_rows], target[train_rows], values[test_rows]
    alpha = float(1 - Fraction(str(level)))
    tuned = [_search(train, known, features.categorical, quantile) for quantile in (alpha / 2, 1 - alpha / 2)]

    scores = np.empty(len(known))
    test_bounds = []
    for fold in np.unique(fold_of_train_row):
        held = fold_of_train_row == fold
        low, high = (clone(model).fit(train[~held], known[~held]) for model in tuned)
        scores[held] = np.maximum(low.predict(train[held]) - known[held], known[held] - high.predict(train[held]))
        test_bounds.append([low.predict(test), high.predict(test)])

    margin = np.quantile(scores, math.ceil(Fraction(str(level)) * (len(scores) + 1)) / len(scores))
    lower, upper = np.median(test_bounds, axis=0)
    return np.maximum(lower - margin, 0 if target.min() >= 0 else -np.inf), upper + margin


def _search(values: Floats, target: Floats, categorical: Mask, quantile: float) -> HistGradientBoostingRegressor:
    model = Booster(
        loss="quantile", quantile=quantile, categorical_features=categorical, early_stopping=True, random_state=SEED
    )
    # As in the notebook, candidates are ranked by R² and the winner is refitted.
    search = HalvingRandomSearchCV(
        model, SEARCH_SPACE, n_candidates=50, min_resources=200, cv=FOLDS, n_jobs=-1, random_state=SEED
    )
    return search.fit(values, target).best_estimator_


def _pool_rare_levels(features: Features, train_rows: Ints) -> Floats:
    """The booster refuses a category with more than 255 levels, so the rarest become one."""
    values = features.values.copy()
    for position in np.flatnonzero(features.categorical):
        column = values[:, position]
        present = ~np.isnan(column)
        levels, counts = np.unique(column[train_rows][present[train_rows]], return_counts=True)
        if len(levels) > MOST_LEVELS:
            common = levels[np.argsort(-counts, kind="stable")[: MOST_LEVELS - 1]]
            column[present & ~np.isin(column, common)] = levels.max() + 1
    return values


def main(path: Path, level: float = 0.9) -> None:
    cars = pl.read_parquet(path)
    inputs = cars.select(*CAR_NUMBERS, pl.col(CAR_CATEGORIES).cast(pl.String).rank("dense")).cast(pl.Float64)
    features = Features(inputs.to_numpy(), np.isin(inputs.columns, CAR_CATEGORIES))
    price = cars["Price"].cast(pl.Float64).to_numpy()

    train_rows, test_rows = train_test_split(np.arange(cars.height), test_size=0.2, random_state=SEED)
    folds = np.empty(len(train_rows), dtype=np.int64)
    for fold, (_, held) in enumerate(KFold(FOLDS, shuffle=True, random_state=SEED).split(train_rows)):
        folds[held] = fold

    lower, upper = reference_bounds(features, price, train_rows, test_rows, folds, level)
    miss = np.maximum(0, np.maximum(lower - price[test_rows], price[test_rows] - upper))
    figures = {
        "coverage": np.mean(miss == 0),
        "mean_width": np.mean(upper - lower),
        "interval_score": np.mean(upper - lower + 2 / (1 - level) * miss),
    }
    print(json.dumps(figures))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
