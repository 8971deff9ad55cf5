"""The rules of `check` that need a run's rows: against an older run, and for required columns."""

from collections.abc import Container

from coverlens.engine.audit import coverage
from coverlens.engine.audit.policy import Policy, RuleResult
from coverlens.engine.audit.selection import Selection
from coverlens.engine.audit.unanswered import unanswered_shares
from coverlens.engine.comparing.changes import RISK
from coverlens.engine.comparing.comparison import compare
from coverlens.engine.comparing.matching import shared_column
from coverlens.engine.comparing.telling import headline, score_sentence
from coverlens.engine.core.errors import InputError
from coverlens.engine.core.text import counted, is_among, listed, percent
from coverlens.engine.runs.columns import follows_outcome, resolve_grouping


def row_rules(selection: Selection, old: Selection | None, policy: Policy, excused: Container[str]) -> list[RuleResult]:
    against = [_against(old, selection, policy)] if old else []
    return against + [_required(selection, old, name, policy, excused) for name in policy.require]


def _against(old: Selection, new: Selection, policy: Policy) -> RuleResult:
    comparison = compare(old, new)
    rows = comparison.all_rows
    if not comparison.scores_compare:
        return RuleResult(
            "against", False, f"The scores of {old.run.id} (A) cannot be compared. {headline(comparison)}"
        )
    is_worse = rows["score_p_value"] <= RISK and rows["score_change"] > policy.max_score_increase
    return RuleResult(
        "against", comparison.size_is_earned or not is_worse, f"Against {old.run.id}: {score_sentence(comparison)}"
    )


def _required(
    selection: Selection, old: Selection | None, wanted: str, policy: Policy, excused: Container[str]
) -> RuleResult:
    rule = f"require {wanted}"
    try:
        name = resolve_grouping(selection.run, wanted)
    except InputError as absent:
        if old is None:
            raise
        resolve_grouping(old.run, wanted)  # in neither run, it is a slip and not a failure
        return RuleResult(rule, False, str(absent))
    if follows_outcome(selection.run, name):
        raise InputError(f"“{name}” follows from the outcome, so its groups have no verdict to require.")
    groups = coverage.by_columns(selection, [name], widths=False).to_dicts()
    is_excused = {group["group"]: f"group: {is_among(name, [group['group']])}" in excused for group in groups}
    shares = unanswered_shares(selection, name)
    problems = {
        "Missing": _missing(old, selection, name) if old else [],
        f"Without {selection.run.words.one}": [
            f"{key} ({percent(n)} of it)" for key, n in shares.items() if n > policy.max_unanswered
        ],
        "Short": [_figure(group) for group in groups if group["verdict"] == "short" and not is_excused[group["group"]]],
        "Not shown to meet": [_figure(group) for group in groups if group["verdict"] == "unclear"],
    }
    text = " ".join(f"{title}: {listed(labels)}." for title, labels in problems.items() if labels)
    exception = ", or are accepted" * any(is_excused.values())
    success = f"All {counted(len(groups), 'group')} of “{name}” meet the promise{exception}."
    return RuleResult(rule, not text, text or success)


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
