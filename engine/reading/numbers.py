"""A column as numbers in one unit, across all files."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl

from coverlens.engine.core.text import listed_names, quoted
from coverlens.engine.reading.cells import blanks, filled, nulled, value_counts
from coverlens.engine.reading.conventions import Context
from coverlens.engine.reading.notes import Notes
from coverlens.engine.reading.numerals import parse_numerals
from coverlens.engine.reading.schema import ColumnSchema
from coverlens.engine.reading.units import Affix, UnitsOfMeasure, reconcile

RARE_SHARE = 0.02


@dataclass(frozen=True)
class Numbers:
    values: pl.Series
    units: UnitsOfMeasure
    grouped: bool
    clashes: int = 0
    """Rows that are null because their unit cannot be converted."""

    def explain(self, name: str, notes: Notes) -> None:
        units = self.units
        if self.grouped:
            notes.about(name, "Marks between groups of digits were read as thousands separators in {}.")
        if units.main == "%":
            notes.about(name, "Percentages were read as written, so 12% is 12, in {}.")
        elif units.main:
            sentence = "Numbers were read without the unit, currency or word beside them in {}."
            notes.about(name, sentence, quoted(units.main))
        if units.converted:
            detail = f"{listed_names(units.converted)} to {quoted(units.main)}"
            notes.about(name, "Mixed units were converted to the commonest one in {}.", detail)
        if units.multipliers:
            notes.about(name, "Short forms were written out, so 5k is 5,000, in {}.", listed_names(units.multipliers))


def read_numbers(name: str, parts: Sequence[tuple[pl.Series, Context]]) -> Numbers:
    numerals = [parse_numerals(name, cells, context) for cells, context in parts]
    values = stacked_numbers([part.values for part in numerals])
    grouped = any(part.grouped for part in numerals)
    known, decided = parts[0][1].column, parts[0][1].decided
    if all(part.affixes is None for part in numerals) and not known.bare_fractions:
        decided["affixes"] = [("", "", filled(values))]
        return Numbers(values, UnitsOfMeasure(), grouped)
    affixes = pl.concat([blanks(len(part.values)) if part.affixes is None else part.affixes for part in numerals])
    decided["affixes"] = sorted((*affix, rows) for affix, rows in _affix_rows(affixes, values).items())
    values, units = _in_one_unit(values, affixes, known)
    decided["unit"] = units.main
    if filled(affixes) < RARE_SHARE * filled(values) and not known.unit:
        # Among bare years, "150k" and "2 bs" are scraps of text. A rare unit counts only on a plausible value.
        bare = values.filter(affixes.is_null())
        scraps = affixes.is_not_null() & ~values.is_between(bare.min(), bare.max()).fill_null(False)
        affixes = nulled(affixes, scraps)
        return Numbers(nulled(values, scraps), replace(reconcile(_affix_rows(affixes, values)), clashing=()), grouped)
    if units.main == "%" and (known.bare_fractions or _mixes_fractions(values, affixes)):
        decided["bare_fractions"] = True
        values = (values * 100).zip_with(affixes.is_null(), values)
        units = replace(units, converted=("fractions",))
    return Numbers(values, units, grouped, clashes=int((affixes.is_not_null() & values.is_null()).sum()))


def stacked_numbers(parts: Sequence[pl.Series]) -> pl.Series:
    whole = all(part.dtype == pl.Int64 for part in parts)
    return pl.concat([part if whole else part.cast(pl.Float64) for part in parts])


def _affix_rows(affixes: pl.Series, values: pl.Series) -> dict[Affix, int]:
    rows = {
        (affix.split("\n")[0], affix.split("\n", 1)[1]): count for affix, count in value_counts(affixes).iter_rows()
    }
    bare = filled(values.filter(affixes.is_null()))
    return rows | ({("", ""): bare} if bare else {})


def _in_one_unit(values: pl.Series, affixes: pl.Series, known: ColumnSchema) -> tuple[pl.Series, UnitsOfMeasure]:
    rows, earlier = _affix_rows(affixes, values), {(before, after): count for before, after, count in known.affixes}
    units = reconcile((dict.fromkeys(rows, 0) if known.unit else rows) | earlier)  # later rows never change the unit
    rates = {"\n".join(affix): float(factor) for affix, factor in units.factors.items()}
    factors = affixes.fill_null("\n").replace_strict(rates, default=None, return_dtype=pl.Float64)
    # Rounding undoes the binary error of the product: 1.1k is 1,100, not 1,100.0000000000002.
    return (values * factors).round_sig_figs(15).zip_with(factors.ne_missing(1), values.cast(pl.Float64)), units


def _mixes_fractions(values: pl.Series, affixes: pl.Series) -> bool:
    """Whether bare numbers beside percentages are fractions, as in 12% and 0.15."""
    bare, percents = values.filter(affixes.is_null()).abs(), values.filter(affixes.is_not_null()).abs()
    return (bare > 0).any() and (bare <= 1).all() and (percents > 1).sum() > len(percents) / 2
