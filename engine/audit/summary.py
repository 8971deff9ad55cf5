"""The whole audit as one document: what `--json` prints, and what the Overview and the report put in words."""

from dataclasses import asdict
from typing import Any

from engine.audit import coverage
from engine.audit.outcomes import DISK_CACHE_ROWS, query_key
from engine.audit.selection import Selection
from engine.audit.weak_spots import weak_spots
from engine.errors import InputError

NO_ROWS = "No rows match these filters. Remove one, or widen its range."


def require_rows(selection: Selection) -> None:
    if not selection.count:
        raise InputError(NO_ROWS)


def summarise(selection: Selection, group_widths: bool = True) -> dict[str, Any]:
    require_rows(selection)
    run = selection.run
    if run.cache is None or selection.count < DISK_CACHE_ROWS:
        return _summarise(selection, group_widths)
    key = query_key(run, "summary", selection.view, group_widths)
    return run.cache.document(key, lambda: _summarise(selection, group_widths))


def _summarise(selection: Selection, group_widths: bool) -> dict[str, Any]:
    about, view = selection.run.about, selection.view
    overall = coverage.overall(selection).row(0, named=True)
    groups = coverage.audited_groups(selection, group_widths)
    spots = weak_spots(selection)
    any_short = spots.table.height or (groups["verdict"] == "short").any()
    return {
        "run": selection.run.id,
        "level": view.rule.level,
        "method": view.rule.method or "imported",
        "calibrate": view.rule.calibrate,
        "tolerance": view.tolerance,
        "filters": [asdict(condition) for condition in view.filters],
        "verdict": "short" if any_short else overall["verdict"],
        "data": about.model_dump(
            include={"rows_read", "rows_used", "rows_audited", "target", "target_mean", "columns"}
            | {"features", "audited", "leaks", "notes", "simulated"}
        ),
        "overall": overall | {"repaired": int(selection.take(selection.outcomes.repaired).sum())},
        "groups": groups.to_dicts(),
        "deciles": coverage.by_decile(selection, coverage.JUDGED_DECILES, widths=False).to_dicts(),
        "weak_spots": [
            spot | {"conditions": [asdict(condition) for condition in conditions]}
            for spot, conditions in zip(spots.table.to_dicts(), spots.filters, strict=True)
        ],
    }
