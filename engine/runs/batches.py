"""Later rows as they are stored, and a run with them added.

A batch is one frame: each row's number, the run's columns by position, and its share of the source's own frames. A row
with no true value is waiting. When that comes, a later batch has the row again under the same number.
"""

import os
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import polars as pl

from coverlens.engine.core.arrays import Ints
from coverlens.engine.core.memo import memoized
from coverlens.engine.core.text import counted
from coverlens.engine.reading.classes import actual_values, with_new_labels
from coverlens.engine.runs.run import About, Run
from coverlens.engine.store.layers import Batch, Layer
from coverlens.engine.store.record import Record


def batch_frame(
    about: About, rows: Ints, columns: Mapping[str, pl.Series], frames: Mapping[str, pl.DataFrame]
) -> pl.DataFrame:
    own = {f"{name}/{column.name}": column for name, frame in frames.items() for column in frame}
    user = {batch_column(about, name): columns[name] for name in about.columns}
    return pl.DataFrame({"row": pl.Series(rows, dtype=pl.UInt32)} | user | own)


def batch_column(about: About, name: str) -> str:
    return f"rows/{list(about.columns).index(name)}"


def stacked(frames: list[pl.DataFrame]) -> pl.DataFrame:
    return pl.concat(frames, how="diagonal_relaxed", rechunk=True)


@memoized
def waiting_rows(run: Run) -> dict[str, pl.Series]:
    """The columns of those that have no true value yet."""
    if not run.about.rows_waiting:
        return {}
    frame, stored = run.record.frame("waiting"), run.root.about
    return {name: frame[batch_column(stored, name)].alias("") for name in run.about.columns if name in stored.columns}


@dataclass(frozen=True)
class Extended(Layer):
    """Its rows are the root's audited ones, the added ones, the root's others, and added ones with no interval."""

    own: Record
    batches: tuple[Batch, ...] = field(compare=False)
    read: tuple[pl.DataFrame, ...] = field(default=(), compare=False)
    """All its later rows, if they are at hand already."""

    @property
    def id(self) -> str:
        return self.own.id

    @memoized
    def later(self) -> pl.DataFrame:
        """The root's waiting rows and every batch, with each row as it last stood."""
        waiting = [self.inner.frame("waiting")] if self._root.about.rows_waiting and not self.read else []
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            frames = [*waiting, *(self.read or pool.map(self.own.frame, (batch.frame for batch in self.batches)))]
        return stacked(frames).unique("row", keep="last").sort("row")

    def frame(self, name: str, column: int | None = None) -> pl.DataFrame:
        answered, _, waiting = self._parts()
        if name == "waiting":
            return waiting
        if name == "outcomes":
            return self._outcomes()
        if name == "rows":
            names = list(self._root.about.columns)
            return pl.DataFrame({each: self._column(each) for each in (names if column is None else [names[column]])})
        own = {key: key.partition("/")[2] for key in answered.columns if key.startswith(f"{name}/")}
        stored = self.inner.frame(name)
        return stacked([stored, answered.select(list(own)).rename(own)]) if own else stored

    def document(self, name: str) -> Any:
        return self._about() if name == "about" else self.inner.document(name)

    @cached_property
    def _root(self) -> Run:
        return Run(self.inner)

    @memoized
    def _about(self) -> dict[str, Any]:
        about, (answered, unanswered, waiting) = self._root.about, self._parts()
        added = self.later().height - about.rows_waiting
        note = f"Added {counted(len(self.batches), 'batch', 'batches')} since, with {counted(added, 'more row')}."
        return about.model_dump(mode="json") | {
            "files": [*about.files, *({"name": batch.file, "sha256": batch.sha256} for batch in self.batches)],
            "is_judged": False,
            "batches": len(self.batches),
            "rows_read": about.rows_read + added,
            "rows_used": about.rows_used + answered.height + unanswered.height,
            "rows_audited": about.rows_audited + answered.height,
            "rows_waiting": waiting.height,
            "target_mean": None if about.classes else self._column(about.target).mean(),
            "classes": about.classes and with_new_labels(about.classes, self._column(about.target)),
            "notes": [note, *about.notes],
        }

    @memoized
    def _parts(self) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame]:
        later, about = self.later(), self._root.about
        is_known = pl.col(batch_column(about, about.target)).is_not_null()
        first = next((at for at, key in enumerate(later.columns) if key.startswith("bounds/")), None)
        has_bounds = pl.lit(True) if first is None else pl.nth(first).is_not_nan()
        return later.filter(is_known, has_bounds), later.filter(is_known, ~has_bounds), later.filter(~is_known)

    def _spliced(self, stored: pl.Series, key: str) -> pl.Series:
        (answered, unanswered, _), count = self._parts(), self._root.about.rows_audited
        parts = stored.head(count), answered[key], stored.slice(count), unanswered[key]
        return stacked([part.to_frame("value") for part in parts]).to_series()

    def _column(self, name: str) -> pl.Series:
        return self._spliced(self._root.column(name), batch_column(self._root.about, name))

    @memoized
    def _outcomes(self) -> pl.DataFrame:
        about, stored = self._root.about, self.inner.frame("outcomes")
        rows = self._spliced(stored["row"], "row")
        outcomes = rows.to_frame("row").join(stored.drop("actual"), on="row", how="left", maintain_order="left")
        units = {"time": about.time, "origin": about.origin, "entity": about.entity}
        outcomes = outcomes.with_columns(
            **{kind: self._column(name).rank("dense") - 1 for kind, name in units.items() if name in about.columns},
            actual=actual_values(self._column(about.target), self._about()["classes"]),
        )
        if "cluster" not in stored:
            return outcomes
        # An added row may be a copy of another added one, and stays with its entity wherever the root's rows do.
        content = self.frame("rows").select(pl.nth(self._telling())).hash_rows() if "copy" in stored else rows
        first = pl.min("row").over(content, pl.col("cluster").is_null()).cast(pl.Int64) + outcomes.height
        joins = "entity" in stored and stored.select("entity", "cluster").n_unique() == stored["entity"].n_unique()
        cluster = pl.coalesce(pl.max("cluster").over("entity"), -1 - pl.col("entity").cast(pl.Int64)) if joins else None
        filled = {"cluster": pl.coalesce("cluster", cluster, first)}
        filled |= {"copy": pl.coalesce("copy", first)} if "copy" in stored else {}
        return outcomes.with_columns(**{kind: codes.rank("dense") - 1 for kind, codes in filled.items()})

    def _telling(self) -> list[int]:
        return [at for at, kind in enumerate(self._root.about.columns.values()) if kind != "ignored"]
