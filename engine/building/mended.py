"""A mended run: its parent's rows, with margins that were learned on some of them and are audited on the others."""

from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from typing import Any

import numpy as np
import polars as pl

from coverlens.engine.audit.results import Finding, Summary
from coverlens.engine.audit.summary import own_summary
from coverlens.engine.building.assembly import finish_draft
from coverlens.engine.building.mend_terms import NAMED_RISK, Learning
from coverlens.engine.core.arrays import Ints
from coverlens.engine.core.errors import InputError
from coverlens.engine.core.identity import versions
from coverlens.engine.core.progress import Progress
from coverlens.engine.core.text import counted, level_text
from coverlens.engine.intervals.methods import Bounds
from coverlens.engine.intervals.ranks import rows_needed
from coverlens.engine.runs import columns
from coverlens.engine.runs.regions import Region, measured, region_of
from coverlens.engine.runs.run import Run
from coverlens.engine.sources import source_of
from coverlens.engine.sources.imported import later_dates, later_half
from coverlens.engine.sources.intervals import covers
from coverlens.engine.sources.margins import Margins
from coverlens.engine.sources.mended import UNMENDED, Mend, Mended
from coverlens.engine.sources.source import BoundsRule
from coverlens.engine.store.derived import Derived
from coverlens.engine.store.record import Draft, StoredRecord


@dataclass(frozen=True)
class _Parts:
    """Positions in the base run."""

    audited: Ints
    learning: Ints
    unanswered: Ints
    out_of_fold: bool
    words: dict[str, str]


def build_mend(
    record_id: str, parent: Run, rule: BoundsRule, by: list[str], stored: StoredRecord, progress: Progress
) -> tuple[Draft, dict[str, Any]]:
    """With no columns in `by`, for all that falls short. A mended parent's margins are learned afresh with the new."""
    progress("Learning the margins", 0, 1)
    run, mends_findings, later_findings = parent.base, not by, []
    if isinstance(earlier := source_of(parent), Mended):
        later_findings = [
            each for each in own_summary(parent, rule).findings if each.tone == "short" and each.kind != "decile"
        ]
        rule, by = earlier.mend().before, list(dict.fromkeys([*earlier.mend().by, *by]))
        mends_findings |= earlier.mend().mends_findings
    summary, source = own_summary(run, rule), source_of(run)
    parts = _parts(run, rule, summary)
    unmended = source.bounds(rule, parts.out_of_fold)
    held_out = measured(_take(unmended, run.held_out))
    leaders = [each for each in summary.findings if each.tone == "short"] + later_findings
    shown = [each for leader in leaders for each in leader.causes()]
    regions = {each.where: _region(run, each, held_out) for each in shown}
    margins = Margins(run=record_id, before=rule, terms=[], floor=_floor(run))
    if len(by) == 1 and not mends_findings and parts.out_of_fold and rule.method != "uncalibrated":
        margins.before = replace(rule, calibrate=by[0])
    else:
        effect = summary.overall.n / summary.overall.n_effective
        learning = Learning(run, parts.learning, _take(unmended, parts.learning), rule.level, margins.floor, effect)
        places = {where: region for where, region in regions.items() if region.conditions}
        asked = [place for name in by for place in learning.groups_of(name)]
        asked += [
            learning.place(places[key])
            for key in {each.where: 0 for each in leaders}
            if mends_findings and key in places
        ]
        named = [learning.place(region, NAMED_RISK) for region in places.values()]
        terms, margins.least_width = learning.terms(asked, named if mends_findings else None)
        # A bad month does not come again. Its margin only kept it from widening the others.
        clocks = {run.about.time, run.about.origin} - {columns.source_column(run, name) for name in by}
        margins.terms = [term for term in terms if clocks.isdisjoint(term.column_names())]
    start = source.bounds(margins.before, parts.out_of_fold)
    after = margins.apply(start, {name: run.column(name).head(len(start.lower)) for name in margins.column_names()})
    mend = Mend(
        before=rule,
        by=by,
        mends_findings=mends_findings,
        targets=list(regions.values()),
        learning=len(parts.learning),
        unanswered=len(parts.unanswered),
        unstored=source.unanswered()[1] * len(parts.audited) // run.about.rows_audited,
        words=parts.words,
    )
    draft = Draft(record_id, _frames(run, parts, unmended, after), base=stored.base or stored)
    draft.documents = {
        "about": _about(parent, run, parts, mend),
        "mend": mend.model_dump(mode="json"),
        "margins": margins.model_dump(mode="json"),
    }
    # The learning rows no longer show these, so only the audited ones can say whether they remain.
    spots = [[*map(asdict, each.conditions)] for each in shown if each.kind == "weak-spot"]
    return draft, finish_draft(draft, _take(after, parts.audited), progress, Derived(draft, run.record), spots)


def _parts(run: Run, rule: BoundsRule, summary: Summary) -> _Parts:
    """Margins are learned out of fold, unless there are no folds or the held-out rows are shown to be unlike them."""
    source, everyone = source_of(run), np.arange(len(run.actual()))
    searched, covered = source.searched(rule)
    is_unlike = summary.overall.verdict == "short" and covered.sum() >= (rule.level - summary.tolerance) * len(covered)
    is_random = not run.about.forward and len(run.about.files) == 1
    if source.can("folds") and len(searched) and (is_random or not is_unlike):
        return _Parts(everyone[run.held_out], searched, everyone[:0], True, source.words())
    half, is_dated = later_half(run), later_dates(run) is not None
    unbounded = source.outcomes(rule, False).unbounded
    audited, learning = np.flatnonzero(half[run.held_out]), np.flatnonzero(~half[run.held_out])
    learning = learning if unbounded is None else learning[~unbounded[learning]]
    if len(learning) < rows_needed(rule.level) or not len(audited):
        raise InputError(
            f"Mending at {level_text(rule.level)} needs at least {rows_needed(rule.level):,} rows with finite bounds "
            f"to learn from, and others to audit. These rows part into {len(learning):,} and {len(audited):,}."
        )
    unanswered = everyone[source.unanswered()[0]]
    words = {
        "audited": "later" if is_dated else "held-out",
        "searched": f"the {'earlier' if is_dated else 'other'} half of the rows",
    }
    return _Parts(audited, learning, unanswered[half[unanswered]], False, words)


def _region(run: Run, finding: Finding, intervals: dict[str, pl.Series]) -> Region:
    return region_of(run, finding.where, finding.conditions, intervals)


def _floor(run: Run) -> float | None:
    return run.about.floor if run.about.features else 0.0 if run.actual().min() >= 0 else None


def _take(bounds: Bounds, rows: Ints | slice) -> Bounds:
    return Bounds(*(values[rows] for values in vars(bounds).values()))


def _frames(run: Run, parts: _Parts, unmended: Bounds, after: Bounds) -> dict[str, pl.DataFrame]:
    placed = np.concatenate([parts.audited, parts.learning, parts.unanswered])
    order = (
        placed[:0] if parts.out_of_fold else np.concatenate([placed, np.delete(np.arange(len(run.actual())), placed)])
    )
    actual, sides = run.actual()[parts.learning], {UNMENDED: unmended, Mended.methods[0]: after}
    return {
        "order": pl.Series("row", order, dtype=pl.UInt32).to_frame(),
        "unmended": pl.DataFrame(vars(_take(unmended, parts.audited))),
        "learning": pl.DataFrame({key: covers(actual, _take(each, parts.learning)) for key, each in sides.items()}),
    }


def _about(parent: Run, run: Run, parts: _Parts, mend: Mend) -> dict[str, Any]:
    note = (
        f"Learned the margins on {mend.words['searched']} ({mend.learning:,}), and audited them on "
        f"{counted(len(parts.audited), 'other row')}."
    )
    return run.about.model_dump(mode="json") | {
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "versions": versions(),
        "settings": run.about.settings | {"mend_by": mend.by},
        "parent": parent.id,
        "source": "mended",
        "method": Mended.methods[0],
        "level": mend.before.level,
        "calibrate": None,
        "floor": _floor(run),
        "rows_audited": len(parts.audited),
        "notes": [note, *run.about.notes],
    }
