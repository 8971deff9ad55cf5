"""Why a later row's interval may deserve less trust than the audit suggests."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from coverlens.engine.audit.results import Summary
from coverlens.engine.core.arrays import Mask
from coverlens.engine.core.memo import memoized
from coverlens.engine.intervals.answers import Answers
from coverlens.engine.reading.later import LaterRows
from coverlens.engine.runs.regions import CLASS, Region, measured, region_of
from coverlens.engine.runs.run import Run
from coverlens.engine.sources import source_of
from coverlens.engine.sources.source import BoundsRule

FLAGS = ("unseen_category", "outside_range", "audit_short")


@dataclass(frozen=True)
class Cautions:
    run: Run
    """The one that was fitted or imported."""
    compared: Sequence[str]
    short: Sequence[Region]

    @classmethod
    def of(cls, run: Run, rule: BoundsRule, summary: Summary) -> Cautions:
        about, intervals = run.about, measured(source_of(run).bounds(rule, False))
        findings = [each for each in summary.findings if each.is_place]
        short = [region_of(run, each.where, each.conditions, intervals) for each in findings]
        # No later row is known to be of a class that falls short.
        short = [region for region in short if all(each.column != CLASS for each in region.conditions)]
        # Later rows have later dates as a matter of course.
        compared = [name for name in about.features or about.searched if name not in (about.time, about.origin)]
        return cls(run.base, compared, short)

    def column_names(self) -> list[str]:
        return [*self.compared, *(name for region in self.short for name in region.column_names())]

    def columns(self, new: LaterRows, bounds: Answers) -> dict[str, pl.Series]:
        """The three flags, and `caution`, which says the same in words. A flag is null where the row cannot tell."""
        count = len(bounds)
        flags, texts = {name: np.zeros(count, dtype=bool) for name in FLAGS}, []
        for flag, text, rows in self._reasons(new, bounds):
            if rows.any():
                flags[flag] = flags.get(flag, False) | rows
                texts.append(pl.when(pl.Series(rows)).then(pl.lit(text)))
        said = pl.select(pl.concat_str(texts, separator=" ", ignore_nulls=True).replace("", None)) if texts else None
        result = {name: pl.Series(flags[name]) for name in FLAGS}
        if any(name not in new.table.columns for region in self.short for name in region.column_names()):
            result["audit_short"] = result["audit_short"].set(~result["audit_short"], None)
        return result | {"caution": pl.Series([None] * count, dtype=pl.String) if said is None else said.to_series()}

    def _reasons(self, new: LaterRows, bounds: Answers) -> Iterator[tuple[str, str, Mask]]:
        table = new.table.columns
        for name, cells in new.unreadable.items():
            yield "", f"{name} could not be read, and counts as missing.", cells.to_numpy()
        for name, seen in familiar(self.run, *(name for name in self.compared if name in table)).items():
            values = table[name]
            if values.dtype == pl.String:
                yield FLAGS[0], f"{name} is a category that was never seen.", _mask(~values.is_in(seen.implode()))
            elif len(seen):
                yield FLAGS[1], f"{name} is outside the range seen.", _mask((values < seen[0]) | (values > seen[1]))
        table = table | measured(bounds)
        for region in self.short:
            if all(name in table for name in region.column_names()):
                where = f"where {region.where}" if region.conditions else "overall"
                yield FLAGS[2], f"The audit falls short {where}.", region.holds(table, len(bounds))


@memoized
def familiar(run: Run, *names: str) -> dict[str, pl.Series]:
    """Kept as one entry, as an entry for each column of a wide table would crowd out the models."""
    columns, rows = run.columns({*names}), source_of(run).familiar()
    return {name: _seen(columns[name][rows].drop_nulls(), max(1, run.about.smallest_group)) for name in names}


def _seen(values: pl.Series, least: int) -> pl.Series:
    """A category's labels, or else the least and the greatest value. None that fewer than `least` rows have."""
    if values.dtype == pl.String:
        return values.filter(values.to_frame("v").select(pl.len().over("v") >= least).to_series()).unique()
    ends: Any = [values.bottom_k(least).max(), values.top_k(least).min()] if len(values) else []
    return pl.Series(ends, dtype=values.dtype)


def _mask(values: pl.Series) -> Mask:
    return values.fill_null(False).to_numpy()
