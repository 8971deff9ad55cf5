"""Which of a run's entities and dates weigh on its evidence, and their units among the rows on view."""

from dataclasses import dataclass

import numpy as np

from coverlens.engine.audit.evidence import Groups, Units, correlation, move_together
from coverlens.engine.core.arrays import Ints
from coverlens.engine.core.memo import memoized
from coverlens.engine.runs.columns import groups
from coverlens.engine.runs.run import Run, UnitKind
from coverlens.engine.sources import source_of
from coverlens.engine.sources.source import BoundsRule

MOST_DATES = 4_096
CLOCKS: tuple[UnitKind, ...] = ("time", "origin")


@dataclass(frozen=True)
class Dependence:
    kinds: tuple[UnitKind, ...]
    entity_correlation: float = 0.0


@memoized
def has_entity_groups(run: Run) -> bool:
    """Whether grouping by the entity column gives each entity a group of its own, and not bins or a pool."""
    name, entities = run.about.entity, run.units("entity")
    return (
        entities is not None and name in run.about.columns and len(groups(run, str(name)).labels) > int(entities.max())
    )


def assumed(run: Run) -> Dependence:
    """Every kind of unit that the run has."""
    return Dependence(tuple(kind for kind in ("entity", *CLOCKS) if run.units(kind) is not None))


@memoized
def seen(run: Run, rule: BoundsRule, out_of_fold: bool) -> Dependence:
    """The kinds whose rows miss together. Idle dates and entities cost no evidence."""
    kinds = assumed(run).kinds
    if not kinds:
        return Dependence(())
    missed = ~source_of(run).outcomes(rule, out_of_fold).covered
    rows, count = slice(len(missed)), len(missed)
    misses = Groups.of_misses(missed, None, np.array([count]), np.array([missed.sum()]))
    copies = run.units("copy")
    copied = 1.0 if copies is None else float((np.bincount(copies[rows]) ** 2).sum() / count)
    units = units_of(run, Dependence(kinds), rows)
    moving = [kind for kind in kinds if move_together(misses, copied, units[kind])]
    # Entities that differ may each drift, which their total over a few dates hides. Horizons overlap by design.
    dated = [kind for kind in kinds if kind in CLOCKS and (moving or "origin" in kinds)]
    if "entity" not in moving:
        return Dependence(tuple(dated))
    return Dependence(("entity", *dated), correlation(misses, units["entity"]))


def units_of(run: Run, dependence: Dependence, rows: Ints | slice) -> dict[UnitKind, Units]:
    found = {}
    for kind in dependence.kinds:
        codes, size = _codes(run, kind)
        own = codes[rows]
        if kind in CLOCKS:
            found[kind] = Units.of_dates(own, size)
        else:
            found[kind] = Units(own, size, least_correlation=dependence.entity_correlation)
    return found


@memoized
def _codes(run: Run, kind: UnitKind) -> tuple[Ints, int]:
    """A row that names no entity stands alone, and undated rows are dealt over the dates."""
    codes = run.units(kind)
    assert codes is not None
    size, missing = int(codes.max()) + 1, codes < 0
    if kind == "entity":
        return np.where(missing, size - 1 + np.cumsum(missing), codes), size + int(missing.sum())
    codes = np.where(missing, np.arange(len(codes)) % max(1, size), codes)
    return (codes * MOST_DATES // max(size, MOST_DATES)).astype(np.uint16), min(max(1, size), MOST_DATES)
