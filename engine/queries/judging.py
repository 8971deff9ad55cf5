"""A view's summary, and the gate of `check`. A run's own summary is stored, and is given without loading Polars."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from coverlens.engine.audit.acceptance import Acceptance, acceptances
from coverlens.engine.audit.policy import Policy, RuleResult, summary_rules
from coverlens.engine.audit.results import Finding, Summary
from coverlens.engine.building.opening import stack_of, stored_summary
from coverlens.engine.core.address import Address
from coverlens.engine.core.errors import InputError
from coverlens.engine.core.spec import given, read_toml
from coverlens.engine.store import Store
from coverlens.engine.store.entry import Entry
from coverlens.engine.store.reviews import Review

SAME_SPOT = 0.8


@dataclass(frozen=True)
class Check:
    summary: Summary
    rules: list[RuleResult]

    @property
    def passed(self) -> bool:
        return all(rule.passed for rule in self.rules)

    def to_json(self) -> dict[str, Any]:
        return self.summary.to_json() | {"passed": self.passed, "rules": list(map(asdict, self.rules))}

    def __bool__(self) -> bool:
        return self.passed


def summary_of(store: Store, entry: Entry, address: Address) -> Summary:
    if not address.query:
        return Summary.from_json(stored_summary(store, entry.id))
    from coverlens.engine.audit.summary import summarise
    from coverlens.engine.queries.context import RunContext

    return summarise(RunContext(store, entry, address).selection)


def inherited(store: Store, entry: Entry) -> list[Review]:
    """The acceptances of this run, and of earlier runs of its names."""
    return [
        each
        for each in store.reviews.acceptances()
        if each.run == entry.id or (set(each.names) & set(entry.names) and each.run_created <= entry.facts["created"])
    ]


def accepted_findings(store: Store, entry: Entry, summary: Summary) -> dict[str, Acceptance]:
    def lies_within(new: Finding, old: Finding) -> bool:
        from coverlens.engine.building.opening import open_run
        from coverlens.engine.runs.filters import matching_all

        run = open_run(store, entry.id, summary.model, summary.level)
        try:
            inner, outer = (matching_all(run, each.conditions, run.held_out) for each in (new, old))
        except InputError, KeyError:  # this run lacks a column or a value that it names
            return False
        return bool(outer[inner].mean() >= SAME_SPOT)

    return acceptances(summary, inherited(store, entry), lies_within)


def check_run(store: Store, entry: Entry, address: Address, policy_file: Path | None, rules: dict[str, Any]) -> Check:
    """`rules` and the address's tolerance override the file's."""
    keys = given(rules | {"tolerance": address.number("tolerance")})
    policy = Policy.parse((read_toml(policy_file, "policy") if policy_file else {}) | keys)
    address, old = address.changed(tolerance=policy.tolerance), policy.against and store.runs.find(policy.against)
    summary = summary_of(store, entry, address)
    if address.get("model") or not summary.models[1:]:
        results = _rules(store, entry, address, summary, policy, old or None)
    else:
        results = [
            each for own in summary.models for each in _model_rules(store, entry, address, own, policy, old or None)
        ]
    if (decision := standing_decision(store, entry)) and decision.kind == "reject":
        results.append(RuleResult("not-rejected", False, f"Rejected by {decision.signature}. {decision.text}".strip()))
    return Check(summary, results)


def standing_decision(store: Store, entry: Entry) -> Review | None:
    """The latest approval or rejection. More batches do not undo one."""
    earlier = stack_of(store.runs.open(entry.id)).earlier
    return next(reversed(store.reviews.decisions({entry.id, *earlier})), None)


def _model_rules(
    store: Store, entry: Entry, address: Address, own: dict[str, Any], policy: Policy, old: Entry | None
) -> list[RuleResult]:
    from coverlens.engine.audit.summary import summarise
    from coverlens.engine.queries.context import RunContext

    address = address.changed(model=own["model"])
    try:
        summary = summarise(RunContext(store, entry, address).selection, group_widths=False)
    except InputError as error:  # it lacks the level, or a value that a filter names
        return [RuleResult("answered", False, str(error), own["model"])]
    return [replace(each, model=own["model"]) for each in _rules(store, entry, address, summary, policy, old)]


def _rules(
    store: Store, entry: Entry, address: Address, summary: Summary, policy: Policy, old: Entry | None
) -> list[RuleResult]:
    accepted = accepted_findings(store, entry, summary)
    results = summary_rules(summary, policy, accepted)
    if not (old or policy.require):
        return results
    from coverlens.engine.comparing.gate import row_rules
    from coverlens.engine.queries.context import RunContext, at_level, with_model

    earlier = old and RunContext(store, old, Address().filtered(address.filters))
    if earlier:
        earlier = at_level(
            with_model(earlier, summary.model if summary.model in earlier.source.models() else None), summary.level
        )
    excused = {key for key, acceptance in accepted.items() if acceptance.holds}
    return results + row_rules(
        RunContext(store, entry, address).selection, earlier.selection if earlier else None, policy, excused
    )
