"""Commands that judge a run: by a policy, or against another."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from dashboard.cli import options as o
from dashboard.cli.output import MOST_FINDINGS, print_json, print_list, print_paragraph, print_summary, printable
from dashboard.cli.views import view_address
from engine.opening import open_record
from engine.policy import Policy, summary_rules
from engine.spec import given, read_toml
from engine.store import Store
from engine.text import counted, percent


def check(
    run: o.RunName,
    against: Annotated[
        o.Text, Option(metavar="OLD", help="Fail if the score is clearly worse than this run's.")
    ] = None,
    require: Annotated[o.Texts, Option(metavar="COL", help="Fail unless each of its groups meets. Repeatable.")] = None,
    policy: Annotated[Path | None, Option(metavar="FILE", help="A TOML file of rules and thresholds.")] = None,
    level: o.Level = None,
    method: o.Method = None,
    calibrate: o.Calibrate = None,
    tolerance: o.Tolerance = None,
    where: o.Where = None,
    as_json: o.Json = False,
) -> None:
    """Print a run's verdict and each rule's result, and exit 1 if any fails."""
    flags = given({"against": against, "require": require, "tolerance": tolerance})
    rules = Policy.parse((read_toml(policy, "policy") if policy else {}) | flags)
    store = Store()
    entry, old = store.runs.find(run), rules.against and store.runs.find(rules.against)
    view = given({"level": level, "method": method, "calibrate": calibrate, "tolerance": rules.tolerance})
    if not (view or where or old or rules.require):
        summary = open_record(store, entry.id).document("summary")
        results = summary_rules(summary, rules)
    else:
        from dashboard.context import RunContext, at_level
        from engine.audit.summary import summarise
        from engine.comparing.gate import row_rules

        context = RunContext(store, entry, view_address(where, **view))
        earlier = old and at_level(RunContext(store, old, view_address(where)), context.view.rule.level).selection
        summary = summarise(context.selection)
        results = summary_rules(summary, rules) + row_rules(context.selection, earlier or None, rules)
    failed = sum(not result.passed for result in results)
    print_summary(summary | {"passed": not failed, "rules": list(map(asdict, results))}, entry, as_json, False)
    if not as_json:
        print_list("Rules", [f"{'pass' if r.passed else 'FAIL'}  {r.rule}: {r.text}" for r in results], marker="")
        print(f"\nFailed {failed} of {counted(len(results), 'rule')}." if failed else "\nPassed every rule.")
    raise typer.Exit(1 if failed else 0)


def compare(
    a: Annotated[str, Argument(metavar="A", help="The run before.")],
    b: Annotated[str, Argument(metavar="B", help="The run after.")],
    level: o.Level = None,
    tolerance: o.Tolerance = None,
    where: o.Where = None,
    as_json: o.Json = False,
) -> None:
    """Say whether run B is better or worse than run A, overall and in each group."""
    from dashboard.context import RunContext, compared
    from engine.comparing import comparison, telling

    store = Store()
    entries = store.runs.find(a), store.runs.find(b)
    address = view_address(where, level=level, tolerance=tolerance)
    contexts = compared(*(RunContext(store, entry, address) for entry in entries))
    result = telling.document(comparison.compare(*(context.selection for context in contexts)))
    if as_json:
        print_json(result)
        return
    print(printable(f"A: {entries[0].id} “{entries[0].name}”, B: {entries[1].id} “{entries[1].name}”"))
    print_paragraph(result["headline"])
    changed = [_change(row) for row in result["groups"] if row["change"] not in ("no clear change", "both on target")]
    if len(changed) > MOST_FINDINGS:
        changed[MOST_FINDINGS:] = [f"{len(changed) - MOST_FINDINGS:,} more are in --json."]
    print_list("Groups", changed)
    print_list("How they were compared", result["notes"])
    print(f"\nBrowse it with “coverlens serve”, at /compare?a={entries[0].id}&b={entries[1].id}")


def _change(row: dict) -> str:
    held = [f"{percent(row[f'coverage_{key}'])} of {row[f'n_{key}']:,}" for key in "ab" if row[f"n_{key}"]]
    score = "" if row["score_change"] is None else f", score {row['score_change']:+.1%}"
    return f"{row['column']}: {row['group']} is {row['change']}: coverage {', then '.join(held)}{score}."
