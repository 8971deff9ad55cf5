"""Reads a column of true values as classes."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from coverlens.engine.core.errors import InputError
from coverlens.engine.core.spec import DataSpec
from coverlens.engine.core.table import Table
from coverlens.engine.core.text import counted, quoted
from coverlens.engine.reading import ReadResult, read_table
from coverlens.engine.reading.classes import as_classes, check_class_count, in_order

FEW_VALUES = 20


def read_classes(
    paths: Sequence[Path], spec: DataSpec, name: str, keep: list[str], numbers: Sequence[str] = ()
) -> ReadResult:
    read = read_table(paths, as_categories(spec, name), numbers=numbers, keep=[*keep, name])
    return with_classes(read, read.table.resolve(name))


def as_categories[Spec: DataSpec](spec: Spec, *names: str) -> Spec:
    return spec.model_copy(update={"types": spec.types | dict.fromkeys(names, "category")})


def with_classes(read: ReadResult, name: str, classes: Sequence[str] = ()) -> ReadResult:
    table = read.table
    return replace(read, table=replace(table, columns=table.columns | {name: as_classes(table.columns[name], classes)}))


def classes_of(table: Table, target: str) -> list[str]:
    """None for an amount."""
    column = table.columns[target]
    if column.dtype != pl.String:
        return []
    check_class_count(target, count := column.n_unique(), table.height)
    if count > max(FEW_VALUES, table.height / 2):
        raise InputError(
            f"{quoted(target)} has {count:,} labels in {counted(table.height, 'row')}, so they name rows and not "
            "classes. Choose another target."
        )
    return in_order(column.unique())
