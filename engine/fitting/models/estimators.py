"""The user's own estimator, named by import path."""

import pkgutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from coverlens.engine.core.errors import CoverlensError, InputError
from coverlens.engine.core.spec import Estimator


def search_working_directory() -> None:
    """Lets a class in the working directory be named, without letting it shadow an installed package."""
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))


def finish_importing_pandas() -> None:
    """scikit-learn imports it in the middle of a fit, and fails in any other thread that sees it half imported."""
    with suppress(ImportError):
        pkgutil.resolve_name("pandas")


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
    return seeded(model, seed)


def seeded(model: Any, seed: int) -> Any:
    unseeded = [part for part in _parts(model, set()) if getattr(part, "random_state", seed) is None]
    for position, part in enumerate(unseeded):
        part.random_state = (seed + position) % 2**32  # apart, or an ensemble's like members would be equal
    return model


def _parts(value: Any, seen: set[int]) -> Iterator[Any]:
    """An estimator, then the estimators and splitters inside it, whether or not it has `get_params`."""
    if id(value) in seen or isinstance(value, type):
        return
    seen.add(id(value))
    if hasattr(value, "fit") or hasattr(value, "get_n_splits"):
        yield value
        value = getattr(value, "__dict__", {})
    if isinstance(value, dict):
        value = [value[key] for key in sorted(value, key=str)]
    for member in value if isinstance(value, list | tuple) else []:
        yield from _parts(member, seen)


@contextmanager
def failures_as_input_errors(settings: Estimator) -> Iterator[None]:
    """A failure inside the user's own estimator is bad input, not a crash."""
    try:
        yield
    except Exception as error:
        if settings.estimator is None or isinstance(error, CoverlensError):
            raise
        raise InputError(f"The estimator “{settings.estimator}” failed: {error}") from error
