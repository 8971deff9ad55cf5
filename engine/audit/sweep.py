"""The same audit with other numbers of folds, from refits that a background job has stored."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import polars as pl

from coverlens.engine.audit.coverage import overall
from coverlens.engine.audit.folds import fold_spread
from coverlens.engine.audit.selection import Selection
from coverlens.engine.core.errors import InputError, TooFewRowsError
from coverlens.engine.runs.run import Run
from coverlens.engine.store.record import Record

SWEPT_FOLDS = (2, 3, 4, 5, 6, 7, 8, 9, 10, 15, 20)


@dataclass(frozen=True)
class _Refitted:
    """A run's record with another k's fold predictions in place of its own."""

    original: Record
    sweep: Record
    k: int

    @property
    def id(self) -> str:
        return f"{self.original.id}-k{self.k}"

    def frame(self, name: str, column: int | None = None) -> pl.DataFrame:
        if name in ("out-of-fold", "held-out", "bounds"):
            return self.sweep.frame(f"{name}-{self.k}")
        return self.original.frame(name, column)

    def blob(self, name: str) -> bytes:
        raise KeyError(name)  # a sweep keeps no models

    def document(self, name: str) -> object:
        return self.original.document(name)


class RefittedRun(Run):
    """Shares the original's columns in memory."""

    def __init__(self, run: Run, sweep: Record, k: int) -> None:
        super().__init__(_Refitted(run.record, sweep, k), run.cache)
        self.about = run.about
        self.column, self.actual, self.units = run.column, run.actual, run.units  # type: ignore[method-assign]


def with_folds(selection: Selection, sweep: Record, k: int) -> Selection:
    swept = sweep.document("folds")
    if k not in swept:
        raise InputError(f"This run has refits for k = {', '.join(map(str, swept))}, and not for {k}.")
    return Selection(RefittedRun(selection.run, sweep, k), selection.view, selection.rows)


def across_folds(selection: Selection, sweep: Record) -> pl.DataFrame:
    """Held-out coverage and width, and the folds' spread, for each k that the level allows."""

    def compute() -> list[dict]:
        rows = []
        for k in sweep.document("folds"):
            with suppress(TooFewRowsError):  # a split method calibrates on one fold, which shrinks as k grows
                rows.append(_row(with_folds(selection, sweep, k), k))
        return rows

    cache = selection.run.cache
    return pl.DataFrame(
        cache.document(selection.run.query_key("sweep", selection.view), compute) if cache else compute()
    )


def _row(selection: Selection, k: int) -> dict:
    spread, words = fold_spread(selection), selection.run.words
    coverage = spread.table["coverage"].to_numpy()
    held_out = overall(selection).select("n", "coverage", "ci_low", "ci_high", words.mean_size, words.score)
    folds = {"fold_spread": spread.spread, "chance_spread": spread.chance_spread, "fold_gap": float(np.ptp(coverage))}
    return {"k": k} | held_out.row(0, named=True) | folds
