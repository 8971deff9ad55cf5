"""A fitted run's stored models. They are used only once they have given its stored predictions again."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from coverlens.engine.core.arrays import Floats, Ints
from coverlens.engine.core.errors import CoverlensError
from coverlens.engine.core.memo import memoized
from coverlens.engine.core.names import resolve_column
from coverlens.engine.core.spec import Estimator
from coverlens.engine.core.table import Table
from coverlens.engine.fitting.features import Coding
from coverlens.engine.fitting.fitter import finite
from coverlens.engine.fitting.models.estimators import failures_as_input_errors, search_working_directory
from coverlens.engine.fitting.models.native import Native
from coverlens.engine.fitting.models.storage import load_model, refusal
from coverlens.engine.fitting.parallel import run_tasks
from coverlens.engine.intervals.class_fits import ClassFits
from coverlens.engine.intervals.fits import Fits
from coverlens.engine.reading.later import LaterRows
from coverlens.engine.runs.run import Run
from coverlens.engine.store.record import Draft

PROBE_ROWS = 100
THREADED_ROWS = 5_000
# Of the target's spread. Another processor rounds an estimator's sums in another order.
ROUNDING = 1e-7


def model_file(fold: int) -> str:
    return f"model-{fold}.npz"


def keep_probe(draft: Draft, native: Native, cells: pl.DataFrame, held_out: Ints) -> None:
    """Stores some held-out rows as an estimator object got them, with a gap of each column that has one."""
    rows = cells[held_out]
    gaps = [column.alias("").is_null().arg_true()[0] for column in rows if column.has_nulls()]
    chosen = sorted({*range(min(PROBE_ROWS, rows.height)), *gaps})
    draft.frames["probe"] = rows[chosen]
    draft.documents["probe"] = {"rows": chosen, "native": native.model_dump(mode="json")}


class FoldModels:
    def __init__(self, run: Run, trusted: frozenset[str]) -> None:
        about, self._run = run.about, run
        files = [run.record.blob(model_file(fold)) for fold in range(run.fits().fold_count)]
        self.nbytes = sum(map(len, files))
        if trusted:
            search_working_directory()
        with _refusing():
            self._models = [load_model(file, trusted) for file in files]
            if about.estimator_object:
                probe, self._probe = run.record.document("probe"), run.record.frame("probe")
                self._native = Native.model_validate(probe["native"])
                self._require_same(probe["rows"], self._native.frame(self._probe))
            else:
                table = Table(run.columns(set(about.features)), about.columns)
                self._coding = Coding.of(table, about.features, about.time if about.forward else None)
                rows = np.arange(min(PROBE_ROWS, about.rows_audited))
                self._require_same(rows, self._coding.features(table.take(rows)).values)

    def fits_for(self, new: LaterRows) -> Fits | ClassFits:
        """The run's fits, with these rows in place of the held-out ones."""
        with failures_as_input_errors(Estimator(estimator=self._run.about.settings["estimator"])):
            return self._run.fits().predicting(finite(self._predict(self._inputs(new))))

    def _inputs(self, new: LaterRows) -> Any:
        if not self._run.about.estimator_object:
            return self._coding.features(new.table).values
        columns = {}
        for name, dtype in self._probe.schema.items():
            known = resolve_column(name, new.table.columns)
            columns[name] = self._native.column(new.cells[known], new.table.columns[known], dtype)
        return self._native.frame(pl.DataFrame(columns))

    def _predict(self, inputs: Any) -> Floats:
        tasks = [partial(model.predict, inputs) for model in self._models]
        done = dict(run_tasks(tasks, threads=True) if len(inputs) >= THREADED_ROWS else enumerate(t() for t in tasks))
        return np.stack([done[fold].T for fold in range(len(tasks))], axis=1)

    def _require_same(self, rows: Ints, inputs: Any) -> None:
        stored = np.array([matrix[:, rows] for matrix in self._run.fits().held_out])
        if not np.allclose(self._predict(inputs), stored, rtol=1e-9, atol=ROUNDING * self._run.actual().std()):
            raise refusal(
                "it no longer gives the predictions that were audited. Its code or a library has changed, or it "
                "predicts at random. Fit and audit it again"
            )


@memoized
def fold_models(run: Run, trusted: frozenset[str]) -> FoldModels:
    return FoldModels(run, trusted)


@contextmanager
def _refusing() -> Iterator[None]:
    try:
        yield
    except CoverlensError:
        raise
    except Exception as error:
        raise refusal(f"it fails with the libraries that are installed now ({error}). Fit and audit it again") from None
