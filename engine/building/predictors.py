"""What each column of a fitted run is for: predicting, auditing, or neither because it follows from the target."""

from typing import Any

from coverlens.engine.building import roles
from coverlens.engine.building.split import Plan
from coverlens.engine.building.units import UnitColumns
from coverlens.engine.core.errors import InputError
from coverlens.engine.core.names import find_column, resolve_column
from coverlens.engine.core.spec import RunSpec
from coverlens.engine.core.table import Table
from coverlens.engine.core.text import counted, listed_names
from coverlens.engine.fitting.features import choose_features
from coverlens.engine.fitting.models.given import GivenModel
from coverlens.engine.leaks.identities import break_identities
from coverlens.engine.leaks.resemblance import derived_from, find_leaks
from coverlens.engine.runs.columns import groupable


def column_roles(
    table: Table, target: str, units: UnitColumns, plan: Plan, spec: RunSpec, given: GivenModel | None
) -> tuple[dict[str, Any], list[str]]:
    """The fields of `About` that say so, and notes on what was chosen."""
    dropped, chosen = ([table.resolve(name) for name in names] for names in (spec.drop, spec.features))
    if target in chosen:
        raise InputError(f"“{target}” is the target, so it cannot also be a feature.")
    derived = [name for name in derived_from(target, spec) if name in table.columns]
    entity = [] if plan.apart is None else [str(units.entity)]  # new entities would be labels that no model has seen
    if given and given.frames:  # a pipeline names its columns, so none may be taken from it
        chosen = [found for name in given.columns if (found := find_column(name, table.columns))]
    features = choose_features(table, chosen, [target, *dropped, *([] if chosen else entity + derived)])
    understood = [name for name in features if table.kinds[name] != "ignored"]
    identities = break_identities(table, target, understood, features if given else chosen)
    broken = [identity for identity in identities if identity.left_out]
    features = [name for name in features if not any(name in identity.left_out for identity in broken)]
    # A column that the user audits by name is a real group, however well it predicts. So is a time or an entity.
    named = [resolve_column(name, groupable(table.kinds)) for name in (*spec.by, spec.calibrate) if name]
    suspects = roles.usable_columns(table, [target, *units.names.values()])
    among_all = break_identities(table, target, suspects, suspects)
    leaks = find_leaks(table, target, suspects, among_all)
    following = [names[0] for names in leaks if len(names) == 1]
    following += [name for each in among_all for name in each.outcome_columns]
    outcome_columns = [target, *derived, *dict.fromkeys(name for name in following if name not in named)]
    if (calibrate := named[-1] if spec.calibrate else None) in outcome_columns[table.kinds[target] == "category" :]:
        raise InputError(f"Cannot calibrate by “{spec.calibrate}”: a new row does not have it before its target.")
    groups = roles.usable_columns(table, [*outcome_columns, *(name for name in dropped if name not in named)])
    audited, notes = roles.choose_audited(table, spec.by, units.auditable(groups), outcome_columns)
    left_out = {identity.evidence: list(identity.left_out) for identity in broken}
    columns = units.names | {
        "columns": roles.stored_columns(table, dropped, [target, *named]),
        "features": features,
        "audited": audited,
        "searched": units.searchable(groups),
        "outcome_columns": outcome_columns,
        "leaks": [*left_out, *(evidence for names, evidence in leaks.items() if set(names) <= set(features))],
        "left_out": left_out,
        "calibrate": calibrate,
    }
    predicted = f"Predicted “{target}” from {counted(len(features), 'column')}: {listed_names(features, 20)}."
    return columns, [*(identity.note for identity in broken), predicted, *notes]
