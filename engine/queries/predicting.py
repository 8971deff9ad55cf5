"""What every interface asks in order to ship a run: a predictor, its output as a file, and a mend's margins."""

import json
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import polars as pl
from pydantic import ValidationError

from coverlens.engine.audit.disclosure import require_rows_shown
from coverlens.engine.audit.summary import own_summary
from coverlens.engine.core.address import Address
from coverlens.engine.core.errors import InputError, NotApplicableError
from coverlens.engine.core.limits import MAX_BROWSER_PREDICTIONS
from coverlens.engine.core.memo import memoized
from coverlens.engine.core.progress import Progress
from coverlens.engine.core.text import counted
from coverlens.engine.core.words import INTERVALS
from coverlens.engine.predicting.batches import later_batches, predict_file, write_parquet
from coverlens.engine.predicting.cautions import FLAGS, Cautions
from coverlens.engine.predicting.predictor import MarginsPredictor, Predictor, RunPredictor
from coverlens.engine.queries.context import RunContext
from coverlens.engine.queries.formats import csv_chunks
from coverlens.engine.queries.saving import rows_format, save
from coverlens.engine.reading.files import is_typed
from coverlens.engine.reading.notes import Notes
from coverlens.engine.runs.run import Run
from coverlens.engine.sources import source_of
from coverlens.engine.sources.margins import Margins
from coverlens.engine.sources.mended import Mended
from coverlens.engine.sources.source import BoundsRule
from coverlens.engine.store import Store
from coverlens.engine.store.uploads import Uploads

FLAG_WORDS = dict(
    zip(
        FLAGS, ("an unseen category", "a value outside the range seen", "a place where the audit is short"), strict=True
    )
)


def predictor_of(context: RunContext, trusted: Collection[str] = ()) -> RunPredictor:
    """The view's filters play no part."""
    context.source.require("predictions", "Predicting new rows")
    run = replace(context, rows_withheld=False).run if context.rows_withheld else context.run
    return replace(_predictor(run, context.view.rule), trusted=frozenset(trusted))


@memoized
def _predictor(run: Run, rule: BoundsRule) -> RunPredictor:
    return RunPredictor(run, rule, Cautions.of(run, rule, own_summary(run, rule)))


def margins_of(context: RunContext) -> dict[str, Any]:
    """With all that is needed to apply them to an import's later rows."""
    if not isinstance(source := context.source, Mended):
        raise NotApplicableError("This run has no margins. Mend it, and export those of the mended run.")
    require_rows_shown(context.run)
    margins, schema = source.margins(), context.run.schema
    if source.can("widths") and (bounds := source_of(context.run.base).bound_columns()):
        named = {
            label for term in margins.terms for each in term.conditions for label in each.one_of or each.none_of or ()
        }
        columns = {
            name: column.model_copy(update={"labels": [label for label in column.labels if label in named]})
            for name, column in schema.columns.items()
            if name in (*bounds.values(), *margins.column_names())
        }
        margins = margins.model_copy(
            update={"bounds": bounds, "reading": schema.model_copy(update={"columns": columns})}
        )
    return {"run": margins.run, "how": margins.how} | margins.model_dump(mode="json", exclude_defaults=True)


def margins_text(context: RunContext) -> bytes:
    return json.dumps(margins_of(context), ensure_ascii=False, indent=1).encode()


def save_margins(context: RunContext, output: Path) -> None:
    save(output, [margins_text(context)], context.store, context.run.about.files)


def predictor_in(path: Path, store: Store, trusted: Collection[str] = ()) -> Predictor:
    """Those of imported intervals stand alone. Any others need their run."""
    try:
        margins = Margins.model_validate_json(path.read_bytes())
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except ValidationError:
        raise InputError(f"{path.name} is not a file of margins. Export one from a mended run.") from None
    if margins.reading:
        if (
            not {*margins.bounds.values(), *margins.column_names()} <= margins.reading.columns.keys()
            or len(margins.bounds) != 2
        ):
            raise InputError(f"{path.name} names columns that its “reading” does not describe. Export it again.")
        return MarginsPredictor(margins)
    context = RunContext(store, store.runs.find(margins.run), Address())
    if Margins.model_validate(margins_of(context)) != margins:
        raise InputError(f"{path.name} differs from the margins of the run {margins.run}, which it needs.")
    return predictor_of(context, trusted)


class Predicted:
    """A file's rows with their intervals, counted as they pass."""

    def __init__(self, predictor: Predictor, path: Path, progress: Progress) -> None:
        self._path, self._notes = path, Notes()
        self._words = predictor.run.words if isinstance(predictor, RunPredictor) else INTERVALS
        self._batches = predict_file(predictor, path, self._notes, progress)
        self.counts = dict.fromkeys(("rows", "unanswered", *FLAGS), 0)

    def __iter__(self) -> Iterator[pl.DataFrame]:
        for batch in self._batches:
            flagged = {name: int(batch[name].sum()) for name in FLAGS if name in batch}
            for key, count in {
                "rows": batch.height,
                "unanswered": batch[self._words.columns[0]].null_count(),
                **flagged,
            }.items():
                self.counts[key] += count
            yield batch

    def csv(self) -> Iterator[bytes]:
        return csv_chunks(self)

    def parquet(self) -> Iterator[bytes]:
        with TemporaryFile() as file:
            write_parquet(self, file, is_typed(self._path))
            file.seek(0)
            yield from iter(lambda: file.read(1 << 20), b"")

    def remarks(self) -> list[str]:
        words = {
            "unanswered": f"no {self._words.noun}, for lack of a "
            f"{'bound' if self._words is INTERVALS else 'probability'}",
            **FLAG_WORDS,
        }
        counts = [
            f"{counted(self.counts[key], 'row has', 'rows have')} {text}."
            for key, text in words.items()
            if self.counts[key]
        ]
        return [*self._notes.sentences(), *counts]


def check_upload(context: RunContext) -> Path:
    """The address's upload, if the run can predict it within a request."""
    path, predictor = Uploads(context.store.home).path(context.address.get("upload") or ""), predictor_of(context)
    sheet, total = next(later_batches(path, predictor.schema, Notes()))
    if total > MAX_BROWSER_PREDICTIONS + 1:
        raise InputError(
            f"{path.name} has about {total:,} rows, and the browser takes {MAX_BROWSER_PREDICTIONS:,}. "
            "“coverlens predict” takes any number."
        )
    predictor.read(sheet)
    return path


def save_predictions(predictor: Predictor, path: Path, output: Path, store: Store, progress: Progress) -> Predicted:
    if output.exists() and path.exists() and output.samefile(path):
        raise InputError(f"{output} holds the new rows themselves. Choose another name, to keep it.")
    predicted = Predicted(predictor, path, progress)
    sources = predictor.run.about.files if isinstance(predictor, RunPredictor) else []
    save(output, predicted.csv() if rows_format(output) == "csv" else predicted.parquet(), store, sources)
    return predicted
