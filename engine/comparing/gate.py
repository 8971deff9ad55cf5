"""The rules of `check` that need a run's rows: against an older run, and for required columns."""

from engine.audit import coverage
from engine.audit.columns import follows_outcome, resolve_grouping
from engine.audit.selection import Selection
from engine.audit.unanswered import unanswered_shares
from engine.comparing.changes import RISK
from engine.comparing.comparison import compare
from engine.comparing.matching import shared_column
from engine.comparing.telling import headline, score_sentence
from engine.errors import InputError
from engine.policy import Policy, Result
from engine.text import counted, listed, percent


def row_rules(selection: Selection, old: Selection | None, policy: Policy) -> list[Result]:
    against = [_against(old, selection, policy)] if old else []
    return against + [_required(selection, old, name, policy) for name in policy.require]


def _against(old: Selection, new: Selection, policy: Policy) -> Result:
    comparison = compare(old, new)
    rows = comparison.all_rows
    if not comparison.scores_compare:
        return Result("against", False, f"The scores of {old.run.id} (A) cannot be compared. {headline(comparison)}")
    is_worse = rows["score_p_value"] <= RISK and rows["score_change"] > policy.max_score_increase
    return Result("against", not is_worse, f"Against {old.run.id}: {score_sentence(comparison)}")


def _required(selection: Selection, old: Selection | None, wanted: str, policy: Policy) -> Result:
    rule = f"require {wanted}"
    try:
        name = resolve_grouping(selection.run, wanted)
    except InputError as absent:
        if old is None:
            raise
        resolve_grouping(old.run, wanted)  # in neither run, it is a slip and not a failure
        return Result(rule, False, str(absent))
    if follows_outcome(selection.run, name):
        raise InputError(f"“{name}” follows from the outcome, so its groups have no verdict to require.")
    groups = coverage.by_columns(selection, [name], widths=False).to_dicts()
    shares = unanswered_shares(selection, name)
    problems = {
        "Missing": _missing(old, selection, name) if old else [],
        "Without an interval": [
            f"{key} ({percent(n)} of it)" for key, n in shares.items() if n > policy.max_unanswered
        ],
        "Short": [_figure(group) for group in groups if group["verdict"] == "short"],
        "Not shown to meet": [_figure(group) for group in groups if group["verdict"] == "unclear"],
    }
    text = " ".join(f"{title}: {listed(labels)}." for title, labels in problems.items() if labels)
    return Result(rule, not text, text or f"All {counted(len(groups), 'group')} of “{name}” meet the promise.")


def _missing(old: Selection, new: Selection, name: str) -> list[str]:
    """The old run's groups that the new one lacks."""
    column = shared_column(old.run, new.run, name)
    if isinstance(column, str):
        return []
    labels = column.grouping.labels
    before, after = (side.partition(column.codes(at, side), len(labels)).n for at, side in enumerate((old, new)))
    return [label for label, had, has in zip(labels, before, after, strict=True) if had and not has]


def _figure(group: dict) -> str:
    return f"{group['group']} ({percent(group['coverage'])} of {group['n']:,})"
