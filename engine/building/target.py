"""Reads a table to fit, and decides whether its target is an amount or a class."""

from collections.abc import Sequence
from pathlib import Path

from coverlens.engine.building.class_target import FEW_VALUES, read_classes
from coverlens.engine.core.errors import InputError, NotNumbersError
from coverlens.engine.core.flags import setting
from coverlens.engine.core.spec import METHODS, SET_METHODS, RunSpec, Task
from coverlens.engine.core.text import listed
from coverlens.engine.fitting.models.estimators import build_estimator
from coverlens.engine.fitting.models.given import GivenModel
from coverlens.engine.reading import ReadResult, read_table


def read_with_target(spec: RunSpec, paths: Sequence[Path], keep: list[str], given: GivenModel | None) -> ReadResult:
    """The target comes out as numbers, or else as a category of its classes."""
    task = _asked_task(spec, given)
    if task != "classification":
        try:
            read = read_table(paths, spec, numbers=[spec.target], keep=keep)
            if task or not _looks_like_classes(read, spec, paths):
                return read
        except NotNumbersError as refusal:
            read = read_classes(paths, spec, spec.target, keep)
            labels = read.table.columns[read.table.resolve(spec.target)].drop_nulls().unique()
            if labels.str.contains(r"^\W*\d").sum() > FEW_VALUES:  # amounts, most of which are marked as missing
                raise
            if task:
                mend = "Use a classifier." if spec.estimator else f"Leave out {setting('task', task)}."
                raise InputError(f"{refusal} If it holds classes: {mend}") from None
            return read
    return read_classes(paths, spec, spec.target, keep)


def method_for(spec: RunSpec, classes: Sequence[str]) -> str:
    """Sets are always CV+, so their method only names the score."""
    if classes and spec.tune and not spec.estimator:
        raise InputError(f"The default classifier has no settings to search. Leave out {setting('tune', spec.tune)}.")
    methods: Sequence[str] = SET_METHODS if classes else METHODS
    if spec.method not in (*methods, "cv-plus"):
        kind = "sets of classes" if classes else "intervals"
        raise InputError(
            f"This target gets {kind}, so the method cannot be {spec.method}. Choose {listed(methods, 'or')}."
        )
    return spec.method if spec.method in methods else methods[0]


def _asked_task(spec: RunSpec, given: GivenModel | None) -> Task | None:
    """An estimator is for one task, so it settles that too."""
    if not spec.estimator:
        return spec.task
    estimator = given.template if given else build_estimator(spec, spec.seed)
    if hasattr(estimator, "predict_proba"):
        return spec.task or "classification"
    tags = getattr(estimator, "__sklearn_tags__", None)
    if (spec.task or (tags and tags().estimator_type)) in ("classification", "classifier"):
        raise InputError(
            f"Sets need probabilities, and “{spec.estimator}” has no predict_proba. Choose a classifier that has, or "
            "wrap this one in scikit-learn's CalibratedClassifierCV."
        )
    return "regression"


def _looks_like_classes(read: ReadResult, spec: RunSpec, paths: Sequence[Path]) -> bool:
    """Two values; or a few that are written as “class 1” is, or that stand beside a label such as “other”."""
    target = read.table.resolve(spec.target)
    values, affixes = read.table.columns[target], read.learned[target].affixes
    if (count := values.drop_nulls().n_unique()) > FEW_VALUES:
        return False
    has_names = any(before.strip(" _-")[-1:].isalpha() for before, _, _ in affixes)
    if count == 2 or (count == 1 and len(affixes) > 1) or has_names:
        return True
    return values.has_nulls() and read_table(paths, spec, keep=[target]).table.kinds[target] == "category"
