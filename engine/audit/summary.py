"""The whole audit as one document: what `--json` prints, and what the Overview and the report put in words."""

from dataclasses import replace
from typing import Any

import polars as pl

from coverlens.engine.audit import coverage
from coverlens.engine.audit.chances import chance_findings, chances_by_group, shown_groups
from coverlens.engine.audit.classes import class_findings
from coverlens.engine.audit.deciles import cut_deciles, judge_deciles
from coverlens.engine.audit.disclosure import large_groups
from coverlens.engine.audit.drift import watch
from coverlens.engine.audit.flaws import flaws
from coverlens.engine.audit.headline import headline, unjudged
from coverlens.engine.audit.models import model_summaries
from coverlens.engine.audit.results import Overall, Summary
from coverlens.engine.audit.scores import chance_of_no_skill, skill
from coverlens.engine.audit.selection import Selection
from coverlens.engine.audit.shortfalls import shortfalls
from coverlens.engine.audit.view import make_view
from coverlens.engine.audit.weak_spots import weak_spots
from coverlens.engine.core.errors import InputError
from coverlens.engine.core.memo import memoized
from coverlens.engine.runs.columns import rare_labels
from coverlens.engine.runs.run import Run
from coverlens.engine.sources.fitted import DISK_CACHE_ROWS
from coverlens.engine.sources.source import BoundsRule

NO_ROWS = "No rows match these filters. Remove one, or widen its range."
FACTS = {
    "rows_read", "rows_used", "rows_audited", "target", "target_mean", "columns", "features", "audited", "leaks",
    "notes", "simulated", "time", "origin", "entity", "split", "parent", "rows_waiting", "horizon", "series",
}  # fmt: skip


def require_rows(selection: Selection) -> None:
    if not selection.count:
        raise InputError(NO_ROWS)


def summarise(selection: Selection, group_widths: bool = True) -> Summary:
    require_rows(selection)
    run = selection.run
    if run.cache is None or selection.count < DISK_CACHE_ROWS:
        return _summarise(selection, group_widths)
    key = run.query_key("summary", selection.view, group_widths)
    return Summary.from_json(run.cache.document(key, lambda: _summarise(selection, group_widths).to_json()))


@memoized
def own_summary(run: Run, rule: BoundsRule) -> Summary:
    """Of all the audited rows."""
    if rule == BoundsRule.own(run) and run.about.is_judged:
        return Summary.from_json(run.record.document("summary"))
    return summarise(Selection(run, replace(make_view(run, rule.level), rule=rule)), group_widths=False)


def _summarise(selection: Selection, group_widths: bool) -> Summary:
    about, view = selection.run.about, selection.view
    overall = _overall(selection)
    checked = coverage.all_groups(selection, coverage.checked_columns(selection.run), group_widths)
    audited = checked.filter(pl.col("column").is_in(pl.Series(about.audited, dtype=pl.String).implode()))
    groups = large_groups(audited, about.smallest_group, within="column")
    bins = cut_deciles(selection, selection.outcomes.rankings())
    deciles, spots = judge_deciles(selection, bins), weak_spots(selection, group_widths)
    findings = shortfalls(selection, overall, checked, (deciles, bins), spots)
    watched = watch(selection, is_all_that_is_short=not findings)
    if watched and (fall := watched.finding):
        findings.insert(0 if fall.brief else len(findings), fall)
    chances = chances_by_group(selection) if selection.source.can("chances") else None
    others = [*([] if chances is None else chance_findings(selection, chances)), *class_findings(selection)]
    findings += sorted(
        [*flaws(selection, overall), *others, *unjudged(selection, audited)], key=lambda each: each.tone == "note"
    )
    rare = rare_labels(selection.run, about.target) if about.classes else ()
    return Summary(
        run=selection.run.id,
        model=about.model,
        **vars(view.rule),
        tolerance=view.tolerance,
        filters=view.filters,
        **vars(headline(selection, overall, audited, findings)),
        findings=findings,
        data=about.model_dump(include=FACTS) | {"classes": [label for label in about.classes if label not in rare]},
        overall=overall,
        groups=groups.to_dicts(),
        models=model_summaries(selection) if group_widths and selection.source.can("models") else [],
        monitor={"alarm": bool(watched.finding), "since": watched.since} if watched else None,
        chances=[] if chances is None else shown_groups(selection, chances).to_dicts(),
        deciles=large_groups(deciles, about.smallest_group, within="by").to_dicts(),
        weak_spots=[
            spot | {"conditions": own} for spot, own in zip(spots.table.to_dicts(), spots.filters, strict=True)
        ],
    )


def _overall(selection: Selection) -> Overall:
    measured = skill(selection)
    chance = chance_of_no_skill(selection) if measured is not None and measured < 0 else 1.0
    figures: dict[str, Any] = coverage.overall(selection).row(0, named=True) | selection.outcomes.defects(
        selection.index
    )
    return Overall(**figures, skill=measured, no_skill_p_value=chance)
