"""Features that reproduce the target exactly, and which of them to leave out."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import polars as pl

from coverlens.engine.core.table import Table
from coverlens.engine.core.text import amount, listed_names
from coverlens.engine.leaks.formulas import Formula, FormulaSearch
from coverlens.engine.leaks.rounding import Written
from coverlens.engine.leaks.sample import FEWEST_ROWS, floats, rank_correlation, sample_rows
from coverlens.engine.leaks.suspects import by_suspicion, is_total

MOST_FORMULAS = 50
MOST_TERMS_WRITTEN = 6
TARGET_STEPS = 3


@dataclass(frozen=True)
class Identity:
    columns: tuple[str, ...]
    left_out: tuple[str, ...]
    """Empty if the user asked for them all, or no other feature would remain."""
    outcome_columns: tuple[str, ...]
    """Those that follow from the outcome and get no verdict, whether or not they stay features."""
    evidence: str

    @property
    def note(self) -> str:
        if not self.left_out:
            return f"{self.evidence}. Nothing was left out, so the results say little about rows that lack the answer."
        verb, pronoun = ("was", "it") if len(self.left_out) == 1 else ("were", "them")
        return (
            f"{self.evidence}, so {listed_names(self.left_out)} {verb} left out of the features. "
            f"To keep {pronoun}, name every feature yourself."
        )


def break_identities(table: Table, target: str, features: Sequence[str], kept: Collection[str]) -> list[Identity]:
    """`kept` must stay, and so must at least one feature."""
    sample = sample_of(table, [target, *features])
    remaining, identities = list(features), []

    def record(suspects: list[str], outcome_columns: list[str], evidence: str) -> tuple[str, ...]:
        free = [name for name in suspects if name not in kept]
        left_out = [name for name in outcome_columns if name in free] or free[:1]
        if len(left_out) == len(remaining):
            left_out = free[:1] if len(remaining) > 1 else []
        remaining[:] = [name for name in remaining if name not in left_out]
        involved = tuple(name for name in features if name in suspects)
        identities.append(Identity(involved, tuple(left_out), tuple(outcome_columns), evidence))
        return tuple(left_out or outcome_columns)

    renamed = [name for name in features if _is_relabelled(sample.columns[name], sample.columns[target])]
    for name in renamed:
        record([name], [name], f"“{name}” is “{target}” under another name")
    if table.kinds[target] != "number":
        return identities
    outcome = Written.of(floats(sample.columns[target]), TARGET_STEPS)
    numbers = [name for name in features if table.kinds[name] == "number" and name not in renamed]
    columns = {name: Written.of(floats(sample.columns[name])) for name in numbers}
    search = FormulaSearch(outcome, columns)
    while len(identities) < MOST_FORMULAS + len(renamed) and (formula := search.find()):
        likeness = {name: abs(rank_correlation(columns[name].values, outcome.values)) for name in formula.weights}
        suspects = by_suspicion(formula, columns, target, likeness)
        parts = list(formula.weights) if is_total(formula, columns) else suspects[:1]
        search.discard(record(suspects, parts, _in_words(formula, target)))
    return identities


def sample_of(table: Table, names: Sequence[str]) -> Table:
    return Table({name: table.columns[name] for name in names}, table.kinds).take(sample_rows(table.height))


def _is_relabelled(column: pl.Series, target: pl.Series) -> bool:
    """Whether their values pair off one to one, on enough repeats to rule out chance."""
    levels = target.drop_nulls().n_unique()
    if not 1 < levels <= len(target) / 4 or column.drop_nulls().n_unique() != levels:
        return False
    pairs = pl.DataFrame({"column": column, "target": target}).drop_nulls()
    distinct = {pairs.n_unique(), pairs["column"].n_unique(), pairs["target"].n_unique()}
    return distinct == {levels} and pairs.height >= FEWEST_ROWS and (pairs["target"].unique_counts() > 2).sum() > 1


def _in_words(formula: Formula, target: str) -> str:
    names, mostly = list(formula.weights), " in nearly every row" if formula.slips else ""
    if formula.shape == "logarithm" and len(names) == 1:
        return f"“{target}” is “{names[0]}” on another scale{mostly}"
    if formula.shape == "logarithm" or len(names) > MOST_TERMS_WRITTEN:
        return f"“{target}” can be worked out exactly from {listed_names(names)}{mostly}"
    terms = sorted(formula.weights.items(), key=lambda term: term[1] < 0)
    write = _sum if formula.shape == "sum" else _product
    return f"“{target}” is {write(terms, formula.constant)}{mostly}"


def _sum(terms: list[tuple[str, float]], constant: float) -> str:
    parts = [(weight, f"{_short(weight)} × “{name}”".removeprefix("1 × ")) for name, weight in terms]
    parts += [(constant, _short(constant))] if constant else []
    return " ".join(f"{'−' if sign < 0 else '+'} {text}" for sign, text in parts).removeprefix("+ ")


def _product(terms: list[tuple[str, float]], constant: float) -> str:
    factors = [f"{'÷' if power < 0 else '×'} “{name}”^{_short(power)}".removesuffix("^1") for name, power in terms]
    return " ".join([_short(math.exp(min(constant, 700))), *factors]).removeprefix("1 × ")


def _short(number: float) -> str:
    return "1" if math.isclose(abs(number), 1, abs_tol=0.005) else amount(abs(number))
