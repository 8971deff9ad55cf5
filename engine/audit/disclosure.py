"""A run as it is shown to those who may see its figures and not its rows. docs/deployment.md has the rules."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from coverlens.engine.core.errors import WithheldError
from coverlens.engine.core.limits import SMALLEST_GROUP
from coverlens.engine.runs.run import Run
from coverlens.engine.store.labels import public_columns
from coverlens.engine.store.layers import Layer
from coverlens.engine.store.record import Record

if TYPE_CHECKING:
    from coverlens.engine.audit.selection import Selection

SETTINGS_WITH_VALUES = ("filter", "derive", "missing", "not_missing", "params", "search")


@dataclass(frozen=True)
class _Withholding(Layer):
    """A record without its ignored and dropped columns, and without the cells that its notes and settings quote."""

    whole: Run

    @cached_property
    def _shown(self) -> dict[str, int]:
        public = set(public_columns(vars(self.whole.about)))
        return {name: at for at, name in enumerate(self.whole.about.columns) if name in public}

    def frame(self, name: str, column: int | None = None) -> pl.DataFrame:
        return self.whole.record.frame(name, None if column is None else list(self._shown.values())[column])

    def document(self, name: str) -> Any:
        if name != "about":
            return self.whole.record.document(name)
        about = self.whole.about
        return about.model_dump() | {
            "columns": {name: about.columns[name] for name in self._shown},
            "notes": quoting_only(list(self._shown), about.notes),
            "settings": {key: value for key, value in about.settings.items() if key not in SETTINGS_WITH_VALUES},
            "estimator_object": about.estimator_object and about.settings["estimator"],
            "smallest_group": SMALLEST_GROUP,
        }


def without_rows(run: Run) -> Run:
    record: Record = _Withholding(run.record, run)
    return Run(record, run.cache)


def quoting_only(names: list[str], notes: list[str]) -> list[str]:
    """The notes that quote nothing but these column names."""
    allowed = {*names, *(f"{name} ({period})" for name in names for period in ("year", "month"))}
    return [note for note in notes if allowed.issuperset(re.findall("“(.*?)”", note, re.DOTALL))]


def require_rows_shown(run: Run) -> None:
    if run.about.smallest_group:
        raise WithheldError("This run's figures are public, but its rows are not.")


def require_crowd(selection: Selection) -> None:
    """A few rows give themselves away, and so does the difference between all rows and all but a few."""
    least, left_out = selection.run.about.smallest_group, selection.total - selection.count
    if selection.count < least or 0 < left_out < least:
        raise WithheldError(
            f"This run's rows are not public, so a view must keep at least {least} rows, and leave out none or at "
            f"least {least}. Change the filters."
        )


def large_groups(table: pl.DataFrame, least: int, sizes: str = "n", within: str | None = None) -> pl.DataFrame:
    """Without the groups under `least` rows, nor as many more as keep subtraction from bringing those back.

    `within` names the column that tells one set of groups from another.
    """
    if not least or not table.height:
        return table
    n = table[sizes].fill_null(0).to_numpy()
    hidden = (n > 0) & (n < least)
    sets = table[within].rank("dense").to_numpy() if within else np.zeros(len(n))
    for own in (sets == each for each in np.unique(sets)):
        others = np.flatnonzero(own & (n >= least))
        if 0 < n[own & hidden].sum() < least and len(others):
            hidden[others[n[others].argmin()]] = True
    return table.filter(~hidden)
