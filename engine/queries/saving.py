"""Writes an output file: whole or not at all, and never over what the run was made from."""

import errno
import os
from codecs import BOM_UTF8
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

import polars as pl

from coverlens.engine.audit.rows import export_rows
from coverlens.engine.core.errors import InputError
from coverlens.engine.core.identity import file_hash
from coverlens.engine.queries.context import RunContext
from coverlens.engine.queries.formats import csv_chunks
from coverlens.engine.store import Store
from coverlens.engine.store.files import parquet_bytes, replacing


def save_rows(context: RunContext, output: Path) -> int:
    """How many were written."""
    kind, rows = rows_format(output), export_rows(context.selection)
    chunks = csv_chunks(rows) if kind == "csv" else [parquet_bytes(rows)]
    save(output, chunks, context.store, context.run.about.files, partial(_has_columns_of, rows))
    return rows.height


def rows_format(output: Path) -> str:
    if output.suffix.lower() not in (".parquet", ".csv"):
        raise InputError(f"Cannot tell the format of {output.name}. End its name in .parquet or .csv.")
    return output.suffix.lower()[1:]


def save(
    output: Path,
    chunks: Iterable[bytes | memoryview],
    store: Store,
    sources: list[dict[str, str]],
    is_earlier_output: Callable[[Path], bool] = lambda _: False,
) -> None:
    try:
        place = Path(os.path.realpath(output))  # a link stays a link
        if output.exists() and not output.is_file():  # a pipe or a device cannot be replaced
            with output.open("wb") as stream:
                stream.writelines(chunks)
            return
        if place.exists():
            _refuse_to_destroy(output, place, store, sources, is_earlier_output)
        with replacing(place) as file:
            file.writelines(chunks)
    except OSError as error:
        raise InputError(f"Cannot write {output}: {error.strerror or error}. Choose another place.") from None


def _refuse_to_destroy(
    output: Path, place: Path, store: Store, sources: list[dict[str, str]], is_earlier_output: Callable[[Path], bool]
) -> None:
    """A source is known by its bytes wherever it lies, and by its name in case it has been edited since."""
    if not os.access(place, os.W_OK):
        raise OSError(errno.EACCES, os.strerror(errno.EACCES))
    if any(place.is_relative_to((store.home / shelf).resolve()) for shelf in ("runs", "studies", "sweeps", "reviews")):
        raise InputError(f"{output} is part of the store. Choose another place.")
    if file_hash(place) in [source["sha256"] for source in sources]:
        raise InputError(f"{output} is the table that this run was made from. Choose another name, to keep it.")
    has_its_name = any(source["name"] in (output.name, place.name) for source in sources)
    if has_its_name and place.stat().st_size and not is_earlier_output(place):
        raise InputError(
            f"{output} has the name of the table that this run was made from, and is not an export of it. "
            "Choose another name, or remove that file first."
        )


def _has_columns_of(rows: pl.DataFrame, path: Path) -> bool:
    header = next(csv_chunks(rows)).removeprefix(BOM_UTF8)
    with path.open("rb") as file:
        if file.read(len(header) + len(BOM_UTF8)).removeprefix(BOM_UTF8).startswith(header):
            return True
        try:
            file.seek(0)
            return list(pl.read_parquet_schema(file)) == rows.columns
        except pl.exceptions.PolarsError:
            return False
