"""Models with settings to search: the user's estimator, or a pair of boosted quantile models."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.metrics import mean_pinball_loss

from coverlens.engine.core.arrays import Floats, Mask
from coverlens.engine.core.spec import Estimator, RunSpec
from coverlens.engine.fitting.models.chances import Chances, native_labels
from coverlens.engine.fitting.models.encoding import DenseEncoder
from coverlens.engine.fitting.models.estimators import build_estimator
from coverlens.engine.fitting.models.given import GivenModel

MAX_BOOSTING_LEVELS = 254
EARLY_STOPPING_ROWS = 50
type Choice = dict[str, Any]


@dataclass(frozen=True)
class Recipe:
    """Everything that decides a fold's models, apart from its rows."""

    model: Estimator
    quantile_param: str | None
    tune: str | None
    search: dict[str, list[Any]]
    alpha: float
    seed: int
    given: GivenModel | None = None
    classes: tuple[str, ...] = ()

    @classmethod
    def of(cls, spec: RunSpec, alpha: float, given: GivenModel | None = None, classes: Sequence[str] = ()) -> Recipe:
        model = Estimator(estimator=spec.estimator, params=spec.params, scale=spec.scale)
        return cls(model, spec.quantile_param, spec.tune, spec.search, alpha, spec.seed, given, tuple(classes))

    @property
    def quantiles(self) -> tuple[float, ...]:
        """One model is fitted for each. A point estimator, or a classifier, stands at the median."""
        is_point = self.model.estimator and not self.quantile_param
        return (0.5,) if is_point else (self.alpha / 2, 1 - self.alpha / 2)


class QuantileModel:
    """One end of the interval with its encoder, so that a search learns both inside its own splits."""

    def __init__(self, recipe: Recipe, categorical: Mask, quantile: float, choice: Choice | None = None) -> None:
        self.recipe = recipe
        self.categorical = categorical
        self.quantile = quantile
        self.choice = choice

    def fit(self, values: Floats, target: Floats) -> Self:
        recipe, choice = self.recipe, self.choice or {}
        self._encoder: DenseEncoder | BoostingEncoder | None = None
        params = (
            recipe.model.params | choice | ({recipe.quantile_param: self.quantile} if recipe.quantile_param else {})
        )
        if recipe.given:
            self._model = recipe.given.fit(values, target, params, recipe.seed)
            return self
        if recipe.model.estimator:
            settings = recipe.model.model_copy(update={"params": params})
            self._encoder = DenseEncoder(values, self.categorical, recipe.model.scale)
            self._model = build_estimator(settings, recipe.seed)
        else:
            self._encoder = BoostingEncoder(values, self.categorical)
            self._model = HistGradientBoostingRegressor(
                loss="quantile",
                quantile=self.quantile,
                categorical_features=self.categorical,
                early_stopping=len(target) >= EARLY_STOPPING_ROWS,
                random_state=recipe.seed,
                **choice,
            )
        self._model.fit(self._encoder.transform(values), target)
        return self

    def predict(self, values: Floats) -> Floats:
        given, predict = self.recipe.given, self.fitted().predict
        return given.predict(predict, values) if given else predict(values)

    def fitted(self) -> Any:
        return FittedEnd(self._encoder, self._model)

    def loss(self, target: Floats, predicted: Floats) -> float:
        return float(mean_pinball_loss(target, predicted, alpha=self.quantile))


class ClassModel(QuantileModel):
    """The user's classifier, which learns the classes by their own labels."""

    def fit(self, values: Floats, target: Floats) -> Self:
        labels, self._seen = native_labels(self.recipe.classes), np.unique(target).astype(int).tolist()
        if len(self._seen) == 1:
            self._encoder = self._model = None
            return self
        super().fit(values, labels[target.astype(int)])
        codes = {str(label): code for code, label in enumerate(labels)}
        self._seen = [codes[str(label)] for label in getattr(self._model, "classes_", np.sort(labels[self._seen]))]
        return self

    def fitted(self) -> Chances:
        assert not isinstance(self._encoder, BoostingEncoder)
        return Chances(self._encoder, self._model, self._seen, len(self.recipe.classes))

    def loss(self, target: Floats, predicted: Floats) -> float:
        return float(-np.log(predicted[np.arange(len(target)), target.astype(int)].clip(1e-6)).mean())


def searchable_model(recipe: Recipe, categorical: Mask, quantile: float, choice: Choice | None) -> QuantileModel:
    return (ClassModel if recipe.classes else QuantileModel)(recipe, categorical, quantile, choice)


@dataclass(frozen=True)
class FittedEnd:
    encoder: DenseEncoder | BoostingEncoder | None
    """None for an estimator object, which takes its caller's kind of frame."""
    estimator: Any

    def predict(self, inputs: Any) -> Floats:
        predicted = self.estimator.predict(self.encoder.transform(inputs) if self.encoder else inputs)
        return np.asarray(predicted, dtype=float).reshape(len(inputs))


@dataclass(frozen=True)
class Ends:
    """A fold's one point model, or its two quantile models."""

    ends: Sequence[FittedEnd | QuantileModel]

    def predict(self, inputs: Any) -> Floats:
        """Rows × (lower, centre, upper), in that order of size."""
        ends = [end.predict(inputs) for end in self.ends]
        return np.column_stack([np.minimum(ends[0], ends[-1]), (ends[0] + ends[-1]) / 2, np.maximum(ends[0], ends[-1])])


class BoostingEncoder:
    """Histogram boosting takes at most 255 levels, and fails on a column with no value."""

    def __init__(self, training: Floats, categorical: Mask) -> None:
        self._nearly_empty = np.isfinite(training).sum(axis=0) < min(10, len(training))
        self._kept = {}
        for column in np.flatnonzero(categorical):
            levels, counts = np.unique(training[:, column], return_counts=True)
            if len(levels) > MAX_BOOSTING_LEVELS:
                self._kept[column] = levels[np.argsort(-counts, kind="stable")[:MAX_BOOSTING_LEVELS]]

    def transform(self, values: Floats) -> Floats:
        encoded = np.where(self._nearly_empty, 0.0, values)
        for column, levels in self._kept.items():
            encoded[~np.isin(encoded[:, column], levels), column] = np.nan
        return encoded
