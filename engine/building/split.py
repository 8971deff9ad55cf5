"""Which rows of a fitted run are held out: a random share, the latest dates, or the user's own file."""

from dataclasses import dataclass
from datetime import datetime

import numpy as np
import polars as pl

from coverlens.engine.building.units import UnitColumns
from coverlens.engine.core.arrays import Ints, Mask
from coverlens.engine.core.errors import InputError
from coverlens.engine.core.spec import RunSpec
from coverlens.engine.core.table import Table
from coverlens.engine.core.text import counted, readable
from coverlens.engine.fitting.splitters import Forward, Pair, Shuffled

MOSTLY_LATER = 0.9


@dataclass(frozen=True)
class Plan:
    """What is settled before copies are known."""

    given: Pair | None
    """The training and the held-out rows, or None for a random split."""
    forward: bool
    apart: pl.Series | None
    """The entities that must stay on one side. Series that continue into the held-out rows need not."""
    sentence: str | None
    notes: list[str]


def plan_split(table: Table, units: UnitColumns, in_test_file: Mask, spec: RunSpec) -> Plan:
    if spec.test and (in_test_file.all() or not in_test_file.any()):
        raise InputError(f"The {'training' if in_test_file.all() else 'test'} file has no row with a usable target.")
    given: Pair | None = (np.flatnonzero(~in_test_file), np.flatnonzero(in_test_file)) if spec.test else None
    forward, sentence = False, None
    if units.time:
        moments = units.codes(table)["time"].cast(pl.Int64).fill_null(-1).to_numpy()
        given = given or Forward(table.height, None, spec.seed, moments).hold_out(spec.holdout)
        forward = bool((moments[given[1]] >= moments[given[0]].max()).mean() >= MOSTLY_LATER)
        sentence = _dated(units.time, table.columns[units.time].gather(given[1]), forward)
    if not (spec.group and units.entity):
        known = [f"The model has seen earlier rows of the same “{units.entity}”; group by it to audit new ones."]
        return Plan(given, forward, None, sentence, known if units.entity and not forward else [])
    entities = table.columns[units.entity]
    if given and (forward or _shares_entity(entities, *given).mean() > 0.5):
        note = f"Series of “{units.entity}” may continue from the training rows into the held-out ones."
        return Plan(given, forward, None, sentence, [note])
    note = f"Rows that share a value of “{units.entity}” stay on one side of every split."
    return Plan(given, forward, entities, sentence, [note])


def split_rows(plan: Plan, splitter: Shuffled, spec: RunSpec) -> tuple[Ints, Ints, list[str]]:
    """Given held-out rows all stay. Training rows that are their copies, or of their entities, give way."""
    if plan.given is None:
        return *splitter.hold_out(spec.holdout), []
    (training, held_out), ids = plan.given, splitter.clusters
    if ids is None or not (shared := np.isin(ids[training], ids[held_out])).any():
        return training, held_out, []
    if shared.all():
        raise InputError("Every training row has a copy or shares its entity in the test file. Use separate rows.")
    left_out = counted(int(shared.sum()), "training row")
    note = f"Left {left_out} out of the fit for having a copy or the same entity in the test file."
    return training[~shared], held_out, [note]


def _shares_entity(entities: pl.Series, training: Ints, held_out: Ints) -> Mask:
    return entities.gather(training).is_in(entities.gather(held_out).drop_nulls().implode()).fill_null(False).to_numpy()


def _dated(name: str, held_out: pl.Series, forward: bool) -> str:
    if not forward:
        return f"The test rows are not later by “{name}” than the training rows, so this says nothing of later dates."
    first, last = (
        f"{end:%Y-%m-%d}" if isinstance(end, datetime) else readable(end)  # type: ignore[arg-type]
        for end in (held_out.min(), held_out.max())
    )
    span = first if first == last else f"{first} to {last}"
    return f"Split forward by “{name}”: the model learned from earlier rows, and is audited on the latest ({span})."
