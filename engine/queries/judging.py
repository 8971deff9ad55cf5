"""A view's summary, and the gate of `check`. A run's own summary is stored, and is given without loading Polars."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from coverlens.engine.audit.policy import Policy, RuleResult, summary_rules
from coverlens.engine.audit.results import Summary
from coverlens.engine.building.opening import open_record
from coverlens.engine.core.address import Address
from coverlens.engine.core.spec import given, read_toml
from coverlens.engine.store import Store
from coverlens.engine.store.entry import Entry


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
        return Summary.from_json(open_record(store, entry.id).document("summary"))
    from coverlens.engine.audit.summary import summarise
    from coverlens.engine.queries.context import RunContext

    return summarise(RunContext(store, entry, address).selection)


def check_run(store: Store, entry: Entry, address: Address, policy_file: Path | None, rules: dict[str, Any]) -> Check:
    """`rules` and the address's tolerance override the file's."""
    keys = given(rules | {"tolerance": address.number("tolerance")})
    policy = Policy.parse((read_toml(policy_file, "policy") if policy_file else {}) | keys)
    address, old = address.changed(tolerance=policy.tolerance), policy.against and store.runs.find(policy.against)
    summary = summary_of(store, entry, address)
    results = summary_rules(summary, policy)
    if old or policy.require:
        from coverlens.engine.comparing.gate import row_rules
        from coverlens.engine.queries.context import RunContext, at_level

        earlier = old and at_level(RunContext(store, old, Address().filtered(address.filters)), summary.level).selection
        results += row_rules(RunContext(store, entry, address).selection, earlier or None, policy)
    return Check(summary, results)
