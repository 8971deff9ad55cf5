"""The user's own estimator, named by import path."""

import pkgutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from engine.errors import CoverlensError, InputError
from engine.spec import Estimator


def search_working_directory() -> None:
    """Lets a class in the working directory be named, without letting it shadow an installed package."""
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))


def build_estimator(settings: Estimator, seed: int) -> Any:
    search_working_directory()
    path = str(settings.estimator)
    try:
        model = pkgutil.resolve_name(path)(**settings.params)
    except (ImportError, AttributeError, ValueError, TypeError) as error:
        raise InputError(
            f"Cannot build the estimator “{path}”: {error}. Check its path (package.module.Class) and its params."
        ) from None
    if not (hasattr(model, "fit") and hasattr(model, "predict")):
        raise InputError(f"“{path}” is not an estimator: it needs fit and predict methods.")
    if getattr(model, "random_state", seed) is None:
        model.random_state = seed
    return model


@contextmanager
def blaming(settings: Estimator) -> Iterator[None]:
    """A failure inside the user's own estimator is bad input, not a crash."""
    try:
        yield
    except Exception as error:
        if settings.estimator is None or isinstance(error, CoverlensError):
            raise
        raise InputError(f"The estimator “{settings.estimator}” failed: {error}") from error
