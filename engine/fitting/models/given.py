"""An estimator that was passed as an object, with the caller's own frames to feed it."""

import copy
import hashlib
import io
import pickle
import secrets
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from types import FunctionType
from typing import Any, Self

import joblib
import numpy as np
import polars as pl
from sklearn.base import clone
from sklearn.utils import _safe_indexing

from coverlens.engine.core.arrays import Floats
from coverlens.engine.core.errors import InputError
from coverlens.engine.core.identity import digest
from coverlens.engine.core.text import quoted
from coverlens.engine.fitting.models.code import is_installed, model_identity
from coverlens.engine.fitting.models.estimators import seeded
from coverlens.engine.fitting.models.native import Native


@dataclass(frozen=True)
class GivenModel:
    """It reads the frames itself, so the one feature that it is handed is each row's position in them."""

    template: Any = field(repr=False)
    frames: Sequence[Any] = field(repr=False)
    """The training rows and perhaps the test rows, without the target. Empty if they are to be read from files."""
    columns: Sequence[str]
    fingerprint: str
    native: Native = field(default_factory=Native, repr=False)
    cells: pl.DataFrame | None = field(default=None, repr=False)
    """The rows of the frames, as Polars holds them."""

    @classmethod
    def of(cls, estimator: Any, frames: Sequence[Any], columns: Sequence[str]) -> Self:
        if isinstance(estimator, type) or not (hasattr(estimator, "fit") and hasattr(estimator, "predict")):
            raise InputError(f"{quoted(estimator)} is not an estimator: pass an object with fit and predict.")
        template = copy.deepcopy(clone(estimator, safe=False))
        return cls(template, frames, columns, _fingerprint(template, frames))

    def fit(self, positions: Floats, target: np.ndarray, params: dict[str, Any], seed: int) -> Any:
        model = copy.deepcopy(self.template)
        if params:
            model.set_params(**params)
        try:
            seeded(model, seed).fit(_safe_indexing(self.frames[0], positions[:, 0].astype(int)), target)
        except (ValueError, TypeError) as error:
            error.args = (f"{error} (An object gets the columns as they are. Its import path gets them as numbers.)",)
            raise
        return model

    def predict(self, model: Callable[[Any], Floats], positions: Floats) -> Floats:
        rows, places, parts = positions[:, 0].astype(int), [], []
        for frame in self.frames:
            if len(own := np.flatnonzero((rows >= 0) & (rows < len(frame)))):
                places.append(own)
                parts.append(model(_safe_indexing(frame, rows[own])))
            rows = rows - len(frame)
        return np.concatenate(parts)[np.argsort(np.concatenate(places))]


class _InstalledOnly(pickle.Pickler):
    """Notes the packages behind an object. Code from anywhere else may have changed while keeping its name."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.packages: set[str] = set()

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, type | FunctionType):
            package = value.__module__.partition(".")[0]
            if package not in sys.stdlib_module_names:
                if not is_installed(Path(getattr(sys.modules[package], "__file__", None) or "")):
                    raise pickle.PicklingError(package)
                self.packages.add(package)
        return NotImplemented


def _fingerprint(template: Any, frames: Sequence[Any]) -> str:
    """Random for an estimator that cannot be named, so that its run is never taken for another's."""
    pickler = _InstalledOnly(written := io.BytesIO())
    pickler.fast = True  # no memo, so equal objects give equal bytes
    try:
        pickler.dump(template)
    except Exception:
        return secrets.token_hex(16)
    code = model_identity(pickler.packages - {"numpy", "scipy", "polars", "pandas"})
    return digest(hashlib.sha256(written.getvalue()).hexdigest(), code, joblib.hash(frames))[:32]
