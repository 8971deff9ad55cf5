"""Findings for everything that is short, each shown under another if that one explains it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import polars as pl

from coverlens.engine.audit import coverage, verdicts
from coverlens.engine.audit.deciles import Deciles
from coverlens.engine.audit.entities import outlying_entities
from coverlens.engine.audit.links import link, spot_link
from coverlens.engine.audit.results import Figures, Finding, FindingKind, Overall
from coverlens.engine.audit.selection import Partition, Selection
from coverlens.engine.audit.small_groups import Pool, failing_pools
from coverlens.engine.audit.weak_spots import WeakSpots
from coverlens.engine.core.arrays import Mask
from coverlens.engine.core.filter import OUTCOME, Filter
from coverlens.engine.core.text import DECILE_NAMES, counted, is_among, level_text, miss_side, percent

ALONE_RISK = 0.005
KEPT_SHORTFALL = 0.75


@dataclass
class _Place:
    kind: FindingKind
    where: str
    figures: Figures
    rows: Callable[[], Mask]
    """Among the selected rows. Most places are never asked."""
    conditions: Sequence[Filter] = ()
    key: str = ""
    includes: list[_Place] = field(default_factory=list)
    is_withheld: bool = False
    rest: float | None = None
    """Its coverage without the rows of worse places, if that is not short."""


def shortfalls(
    selection: Selection,
    overall: Overall,
    groups: pl.DataFrame,
    deciles: tuple[pl.DataFrame, Deciles],
    spots: WeakSpots,
) -> list[Finding]:
    """The most surely bad first."""
    places = [*_groups(groups, [selection.by(name) for name in coverage.checked_columns(selection.run)])]
    places += [_pooled(selection, pool) for pool in failing_pools(selection, groups)]
    if entities := outlying_entities(selection):
        places += _groups(entities[0], [entities[1]])
    places += [*_deciles(*deciles, overall.n - overall.unbounded)]
    named = {place.where for place in places}
    places += [place for place in _spots(selection, spots) if place.where not in named]
    if overall.verdict == "short":
        places.append(_Place("overall", "", vars(overall), lambda: np.ones(selection.count, dtype=bool)))
    places.sort(key=_best_case)
    return [_finding(selection, place) for place in _nested(selection, places)] + _held_out_alone(selection, overall)


def _best_case(place: _Place) -> float:
    """The whole is ranked by its worst case, so that a part goes before it only if it is clearly worse."""
    figures = place.figures
    size = figures["n_effective"] * (1 - figures["unbounded"] / figures["n"])
    low, high = verdicts.error_bars(np.array(figures["bounded_coverage"]), size)
    return float(low if place.kind == "overall" else high)


def _short(table: pl.DataFrame, partitions: Sequence[Partition]) -> Iterator[tuple[Figures, Callable[[], Mask]]]:
    """The table has a row for each group of each partition that has rows."""
    cells = [(partition.codes, code) for partition in partitions for code in np.flatnonzero(partition.n).tolist()]
    for figures in table.with_row_index("position").filter(verdict="short").to_dicts():
        codes, code = cells[figures["position"]]
        yield figures, lambda codes=codes, code=code: codes == code  # type: ignore[misc]


def _groups(table: pl.DataFrame, partitions: list[Partition]) -> Iterator[_Place]:
    for group, rows in _short(table, partitions):
        name, label = group["column"], group["group"]
        if label is None:
            yield _Place("group", f"{name} is one of its values", group, rows)
        else:
            yield _Place("group", is_among(name, [label]), group, rows, [Filter(name, (label,))])


def _pooled(selection: Selection, pool: Pool) -> _Place:
    name, figures = pool.condition.column, pool.figures.row(0, named=True)
    place = _Place("group", f"{name} is one of {figures['group']}", figures, lambda: pool.rows, [pool.condition])
    return replace(place, key=f"{name}, small groups", is_withheld=bool(selection.run.about.smallest_group))


def _deciles(table: pl.DataFrame, bins: Deciles, bounded: int) -> Iterator[_Place]:
    for decile, rows in _short(table, [partition for partition, *_ in bins.values()]):
        if decile["n"] < bounded:  # one decile of all rows is the overall figure
            where = f"the {DECILE_NAMES[decile['by']]} is {decile['range']}"
            conditions = bins[decile["by"]][2][decile["decile"] - 1] if decile["link"] else ()
            yield _Place("decile", where, decile, rows, conditions, f"{decile['by']} {decile['decile']}")


def _spots(selection: Selection, spots: WeakSpots) -> Iterator[_Place]:
    for spot, conditions, inside in zip(spots.table.to_dicts(), spots.filters, spots.rows, strict=True):
        rows = partial(selection.take, np.pad(inside, (0, selection.total - len(inside))))
        yield _Place("weak-spot", spot["description"], spot, rows, conditions)


def _nested(selection: Selection, places: list[_Place]) -> list[_Place]:
    if not places:
        return []
    leaders: list[_Place] = []
    unbounded = selection.outcomes.unbounded
    bounded = np.ones(selection.count, dtype=bool) if unbounded is None else ~selection.take(unbounded)
    free, misses = bounded.copy(), np.flatnonzero(bounded > selection.covered)
    leader_of_miss = np.full(len(misses), -1, dtype=np.int32)
    for position, place in enumerate(places):
        rows = place.rows()
        own = np.flatnonzero(rows.take(misses))
        led, free_rows = leader_of_miss.take(own), int(np.count_nonzero(rows & free))
        rest = 1 - int((led < 0).sum()) / free_rows if free_rows else None
        whole = 1 - len(own) / max(1, int(np.count_nonzero(rows & bounded)))
        if (led >= 0).any() and (rest is None or not _fails_alone(selection, place, whole, rest, free_rows)):
            place.rest = rest
            (leaders if place.kind == "overall" else leaders[np.bincount(led + 1)[1:].argmax()].includes).append(place)
            continue
        leader_of_miss[own[led < 0]] = len(leaders)
        free &= ~rows
        leaders.append(place)
        if place.kind == "overall":
            place.includes += places[position + 1 :]
            break
    return leaders


def _fails_alone(selection: Selection, place: _Place, whole: float, rest: float, free_rows: int) -> bool:
    """Whether the rows that no worse place holds are short too, or nearly as bad as the whole place."""
    view, size = selection.view, free_rows * place.figures["n_effective"] / place.figures["n"]
    is_sure = verdicts.shortfall_p(np.array(rest), np.array(size), view.rule.level) <= ALONE_RISK
    is_as_bad = view.rule.level - rest >= KEPT_SHORTFALL * (view.rule.level - whole)
    return bool(rest < view.lowest_acceptable and (is_sure or is_as_bad))


def _finding(selection: Selection, place: _Place) -> Finding:
    figures = place.figures
    if place.is_withheld or figures["n"] < selection.run.about.smallest_group:
        brief, text = "too few rows are involved to show", "A group that is too small to show falls short."
        return Finding(f"{place.kind}: withheld", place.kind, "short", text, link(selection), 0, brief)
    noun = "confirming " * (place.kind == "weak-spot") + "bounded " * bool(figures["unbounded"]) + "row"
    share = percent(figures["bounded_coverage"])
    held = f"{share} of {counted(figures['n'] - figures['unbounded'], noun)} are covered"
    if place.kind == "overall":
        text = f"Overall, {held}, for {level_text(selection.view.rule.level)} promised; {miss_side(figures)}."
    else:
        text = f"Where {place.where}, {held}; {miss_side(figures)}."
    opening = [*place.conditions, *[Filter(OUTCOME, ("bounded",))] * bool(figures["unbounded"])]
    address = link(selection, "deciles" * (place.kind == "decile" and not place.conditions), opening)
    if place.rest is not None:
        text += f" Without the rows above, it is {percent(place.rest)}."
    return Finding(
        f"{place.kind}: {place.key or place.where}".removesuffix(": "),
        place.kind,
        "short",
        text,
        spot_link(selection, opening) if place.kind == "weak-spot" else address,
        figures["n"] - figures["unbounded"],
        f"{place.where} ({share})" if place.where else None,
        place.conditions,
        [_finding(selection, each) for each in place.includes],
        place.where,
        figures["bounded_coverage"],
        figures["n_effective"] * (1 - figures["unbounded"] / figures["n"]),
    )


def _held_out_alone(selection: Selection, overall: Overall) -> list[Finding]:
    """Out-of-fold rows are covered by construction, and must not dilute a failure on new rows."""
    held_out = selection.held_out_only()
    if held_out is selection or overall.verdict == "short" or not held_out.count:
        return []
    figures = coverage.overall(held_out).row(0, named=True)
    if figures["verdict"] != "short":
        return []
    finding = _finding(held_out, _Place("overall", "", figures, lambda: np.ones(held_out.count, dtype=bool)))
    where = f"the rows are held out ({percent(figures['coverage'])})"
    return [replace(finding, text=finding.text.replace("Overall", "Among the held-out rows alone"), brief=where)]
