"""The whole audit as one document: what `--json` prints, and what the Overview and the report put in words."""

from dataclasses import asdict
from typing import Any

import numpy as np
import polars as pl

from engine.audit import coverage
from engine.audit.disclosure import large_groups
from engine.audit.flaws import flaws
from engine.audit.headline import headline, unjudged
from engine.audit.outcomes import DISK_CACHE_ROWS, query_key
from engine.audit.scores import chance_of_no_skill, skill
from engine.audit.selection import Selection
from engine.audit.shortfalls import shortfalls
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
    overall = _overall(selection)
    checked = coverage.all_groups(selection, coverage.checked_columns(selection.run), group_widths)
    audited = checked.filter(pl.col("column").is_in(pl.Series(about.audited, dtype=pl.String).implode()))
    groups = large_groups(audited, about.smallest_group, within="column")
    bins = coverage.cut_deciles(selection, coverage.JUDGED_DECILES)
    deciles, spots = coverage.judge_deciles(selection, bins, widths=False), weak_spots(selection)
    findings = shortfalls(selection, overall, checked, (deciles, bins), spots)
    findings += sorted(
        [*flaws(selection, overall), *unjudged(selection, audited)], key=lambda each: each.tone == "note"
    )
    return {
        "run": selection.run.id,
        "level": view.rule.level,
        "method": view.rule.method or "imported",
        "calibrate": view.rule.calibrate,
        "tolerance": view.tolerance,
        "filters": [asdict(condition) for condition in view.filters],
        **asdict(headline(selection, overall, audited, findings)),
        "findings": [asdict(finding) for finding in findings],
        "data": about.model_dump(
            include={"rows_read", "rows_used", "rows_audited", "target", "target_mean", "columns", "features"}
            | {"audited", "leaks", "notes", "simulated", "time", "origin", "entity", "split"}
        ),
        "overall": overall,
        "groups": groups.to_dicts(),
        "deciles": large_groups(deciles, about.smallest_group, within="by").to_dicts(),
        "weak_spots": [
            spot | {"conditions": [asdict(condition) for condition in conditions]}
            for spot, conditions in zip(spots.table.to_dicts(), spots.filters, strict=True)
        ],
    }


def _overall(selection: Selection) -> dict[str, Any]:
    outcomes, measured = selection.outcomes, skill(selection)
    repaired = selection.positions(np.flatnonzero(selection.take(outcomes.repaired)))
    return coverage.overall(selection).row(0, named=True) | {
        "repaired": len(repaired),
        "crossed": int((outcomes.lower[repaired] > outcomes.upper[repaired]).sum()),
        "skill": measured,
        "no_skill_p_value": chance_of_no_skill(selection) if measured is not None and measured < 0 else 1.0,
    }
