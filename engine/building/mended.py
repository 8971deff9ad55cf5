"""A mended run: its parent's rows, with margins that were learned on some of them and are audited on the others."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from coverlens.engine.audit.results import Finding, Summary
from coverlens.engine.audit.summary import own_summary
from coverlens.engine.building.mend_terms import NAMED_RISK, Learning, narrow_width
from coverlens.engine.building.opening import stack_of
from coverlens.engine.building.stacking import finish_stack
from coverlens.engine.core.arrays import Ints
from coverlens.engine.core.errors import InputError
from coverlens.engine.core.progress import Progress
from coverlens.engine.core.text import level_text
from coverlens.engine.intervals.answers import Answers
from coverlens.engine.intervals.ranks import rows_needed
from coverlens.engine.intervals.sets import Sets
from coverlens.engine.reading.forecasts.horizons import DAY
from coverlens.engine.runs import columns
from coverlens.engine.runs.clock import step_width
from coverlens.engine.runs.regions import Region, measured, region_of
from coverlens.engine.runs.run import Run
from coverlens.engine.sources import source_of
from coverlens.engine.sources.imported import later_dates, later_half
from coverlens.engine.sources.margins import HOW_FOR_SETS, Margins, Term, Tracking
from coverlens.engine.sources.mended import Mend, Mended
from coverlens.engine.sources.source import BoundsRule
from coverlens.engine.store.layers import Stack
from coverlens.engine.store.record import Draft, StoredRecord

MOST_HOURLY_STEPS = 5_000


@dataclass(frozen=True)
class _Parts:
    """Positions in the base run."""

    learning: Ints
    set_aside: Ints
    """The learning rows, and the others of their half."""
    out_of_fold: bool
    words: dict[str, str]


def build_mend(
    record_id: str, parent: Run, rule: BoundsRule, by: list[str], track: bool, stored: StoredRecord, progress: Progress
) -> tuple[Draft, dict[str, Any]]:
    """With no columns in `by`, for all that falls short. A mended parent's margins are learned afresh with the new."""
    progress("Learning the margins", 0, 1)
    run, earlier, later_findings = parent.base, source_of(parent), []
    # A drift makes every group look short, so tracking comes first, and a further mend sees to what is left.
    was_tracked = isinstance(earlier, Mended) and bool(earlier.margins().tracking)
    mends_findings = not by and (was_tracked or not track)
    if isinstance(earlier, Mended):
        findings = own_summary(parent, rule).findings
        later_findings = [each for each in findings if each.tone == "short" and each.kind != "decile"] * mends_findings
        rule, by = earlier.mend().before, list(dict.fromkeys([*earlier.mend().by, *by]))
        mends_findings |= earlier.mend().mends_findings
    summary, source = own_summary(run, rule), source_of(run)
    shown = [each for leader in _leaders(summary) + later_findings for each in leader.causes()]
    intervals = measured(source.bounds(rule, False))
    regions = {each.where: region_of(run, each.where, each.conditions, intervals) for each in shown}
    start = _calibrated(run, rule, summary, by, mends_findings)
    # Terms see to whatever that calibration leaves.
    left, asked = own_summary(run, start), [name for name in by if name != start.calibrate]
    leaders = _leaders(left) + later_findings
    has_terms = bool(asked) or (mends_findings and (start == rule or bool(leaders)))
    is_unranked = source.can("sets") and not source.can("chances")
    needs_rows = has_terms or is_unranked or (bool(by or mends_findings) and source.can("folds"))
    parts = _parts(run, start, left) if needs_rows else _no_parts(run)
    unmended = source.bounds(start, parts.out_of_fold)
    margins = Margins(run=record_id, before=start, terms=[], floor=_floor(run))
    if isinstance(unmended, Sets):
        margins.how = HOW_FOR_SETS
        if is_unranked:
            margins.companions = unmended.take(parts.learning).companions(run.actual()[parts.learning])
    if has_terms:
        effect, before = left.overall.n / left.overall.n_effective, margins.start(unmended.take(parts.learning))
        learning = Learning(run, parts.learning, before, rule.level, margins.floor, effect)
        wanted = [each.where for each in leaders] if mends_findings else None
        # While the alarm is on, the bad dates are the new normal, and must not be set apart from the common margin.
        clocks = {run.about.time, run.about.origin} if left.monitor and left.monitor["alarm"] else set()
        named = {
            each.where: region_of(run, each.where, each.conditions, intervals) for each in leaders if each.is_place
        }
        places = {where: each for where, each in (regions | named).items() if clocks.isdisjoint(each.column_names())}
        margins.terms, margins.least_width = _terms(learning, asked, places, wanted)
    margins.tracking = _tracking(run, unmended) if track else None
    mend = Mend(
        before=rule,
        by=by,
        mends_findings=mends_findings,
        targets=list(regions.values()),
        out_of_fold=parts.out_of_fold,
        learning=len(parts.learning),
        unstored=round(source.unanswered()[1] * (1 - len(parts.set_aside) / len(run.actual()))),
        words=parts.words,
    )
    aside = {"row": run.file_rows()[parts.set_aside], "learns": np.isin(parts.set_aside, parts.learning)}
    documents = {"mend": mend.model_dump(mode="json"), "margins": margins.model_dump(mode="json")}
    draft = Draft(record_id, {"set-aside": pl.DataFrame(aside)}, documents)
    level = run.about.level if run.about.model else None
    stack = Stack(batches=stack_of(stored).batches, model=run.about.model, level=level, is_mended=True)
    # The learning rows no longer show these, so only the audited ones can say whether they remain.
    spots = [[*map(asdict, each.conditions)] for each in shown if each.kind == "weak-spot"]
    return draft, finish_stack(draft, parent, stored, stack, progress, spots)


def _leaders(summary: Summary) -> list[Finding]:
    return [each for each in summary.findings if each.tone == "short"]


def _calibrated(run: Run, rule: BoundsRule, summary: Summary, by: list[str], mends_findings: bool) -> BoundsRule:
    """One column alone, or the classes, can each be calibrated on their own scores, which is exact."""
    source = source_of(run)
    if not source.can("calibration") or rule.method == "uncalibrated":
        return rule
    short = [each.column for finding in summary.shortfalls() for each in finding.conditions] * mends_findings
    name = by[0] if len(by) == 1 and not mends_findings else None
    name = name or next((each for each in (*by, *short) if columns.is_class(run, each) and not rule.calibrate), None)
    is_sound = not source.can("folds") or _learns_out_of_fold(run, rule, summary)
    return replace(rule, calibrate=name) if name and is_sound else rule


def _terms(
    learning: Learning, by: list[str], regions: dict[str, Region], wanted: list[str] | None
) -> tuple[list[Term], float | None]:
    """`wanted` names the regions that get a margin in any case, if findings are mended at all."""
    run, places = learning.run, {where: region for where, region in regions.items() if region.conditions}
    asked = [place for name in by for place in learning.groups_of(name)]
    asked += [learning.place(places[where]) for where in dict.fromkeys(wanted or ()) if where in places]
    named = [learning.place(region, NAMED_RISK) for region in places.values()]
    terms, least_width = learning.terms(asked, None if wanted is None else named)
    # A bad month does not come again. Its margin only kept it from widening the others.
    clocks = {run.about.time, run.about.origin} - {columns.source_column(run, name) for name in by}
    return [term for term in terms if clocks.isdisjoint(term.column_names())], least_width


def _tracking(run: Run, bounds: Answers) -> Tracking:
    """Hour by hour for a short history, and else day by day."""
    times = run.column(str(run.about.time))[run.held_out]
    if times.dtype == pl.Datetime:
        step = DAY / 24 if times.dt.truncate("1h").n_unique() <= MOST_HOURLY_STEPS else DAY
    else:
        gaps = np.diff(times.drop_nulls().unique().sort().to_numpy())
        step = step_width(run, "day") or float(gaps.min() if len(gaps) else 1)
    return Tracking(step=step, least_width=narrow_width(bounds), lower=0, upper=0)


def _no_parts(run: Run) -> _Parts:
    searched = f"{'a random' if later_dates(run) is None else 'the earlier'} half of the rows"
    return _Parts(np.arange(0), np.arange(0), False, source_of(run).row_names() | {"searched": searched})


def _learns_out_of_fold(run: Run, rule: BoundsRule, summary: Summary) -> bool:
    """Margins do, unless there are no folds or the held-out rows are shown to be unlike them."""
    if not source_of(run).can("folds"):
        return False
    covered = source_of(run).searched(rule)[1]
    is_unlike = summary.overall.verdict == "short" and covered.sum() >= (rule.level - summary.tolerance) * len(covered)
    is_random = not run.about.forward and len(run.about.files) == 1  # no test file, and no batch
    return bool(len(covered)) and (is_random or not is_unlike)


def _parts(run: Run, rule: BoundsRule, summary: Summary) -> _Parts:
    source = source_of(run)
    if _learns_out_of_fold(run, rule, summary):
        searched = source.searched(rule)[0]
        return _Parts(searched, searched[:0], True, source.row_names())
    half, is_dated = later_half(run), later_dates(run) is not None
    unbounded = source.outcomes(rule, False).unbounded
    audited, first = np.flatnonzero(half[run.held_out]), np.flatnonzero(~half[run.held_out])
    learning = first if unbounded is None else first[~unbounded[first]]
    if len(learning) < rows_needed(rule.level) or not len(audited):
        raise InputError(
            f"Mending at {level_text(rule.level)} needs at least {rows_needed(rule.level):,} rows with finite bounds "
            f"to learn from, and others to audit. These rows part into {len(learning):,} and {len(audited):,}."
        )
    unanswered = np.arange(len(half))[source.unanswered()[0]]
    words = {
        "audited": "later" if is_dated else "held-out",
        "searched": f"the {'earlier' if is_dated else 'other'} half of the rows",
    }
    return _Parts(learning, np.append(first, unanswered[~half[unanswered]]), False, words)


def _floor(run: Run) -> float | None:
    return run.about.floor if run.about.features or run.about.classes else 0.0 if run.actual().min() >= 0 else None
