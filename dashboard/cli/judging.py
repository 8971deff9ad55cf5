"""Commands that judge a run: by a policy, or against another."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from coverlens.dashboard.cli import options as o
from coverlens.dashboard.cli.output import (
    MOST_FINDINGS,
    print_json,
    print_list,
    print_paragraph,
    print_summary,
    printable,
)
from coverlens.engine.audit.policy import Policy
from coverlens.engine.core.address import Address
from coverlens.engine.core.spec import ViewSpec
from coverlens.engine.core.text import counted, percent
from coverlens.engine.queries.judging import check_run
from coverlens.engine.store import Store


@o.flags_of(ViewSpec)
@o.flags_of(Policy)
def check(
    run: o.RunName,
    policy: Annotated[Path | None, Option(metavar="FILE", help="A TOML file of rules and thresholds.")] = None,
    as_json: o.Json = False,
    **flags: Any,
) -> None:
    """Print a run's verdict and each rule's result, and exit 1 if any fails."""
    store, rules = Store(), {key: flags.pop(key) for key in Policy.flags()}
    entry = store.runs.find(run)
    result = check_run(store, entry, Address.of_view(**flags), policy, rules)
    if as_json:
        print_json(result.to_json() | entry.labels())
    else:
        print_summary(result.summary, entry, as_json=False, with_notes=False)
        print_list("Rules", list(map(str, result.rules)), marker="")
        failed = sum(not rule.passed for rule in result.rules)
        print(f"\nFailed {failed} of {counted(len(result.rules), 'rule')}." if failed else "\nPassed every rule.")
    raise typer.Exit(0 if result.passed else 1)


@o.flags_of(ViewSpec, "model", "level", "tolerance", "filter")
def compare(
    a: Annotated[str, Argument(metavar="A", help="The run before.")],
    b: Annotated[str, Argument(metavar="B", help="The run after.")],
    as_json: o.Json = False,
    **flags: Any,
) -> None:
    """Say whether run B is better or worse than run A, overall and in each group."""
    from coverlens.engine.comparing import comparison, telling
    from coverlens.engine.queries.context import RunContext, compared

    store = Store()
    entries = store.runs.find(a), store.runs.find(b)
    contexts = compared(*(RunContext(store, entry, Address.of_view(**flags)) for entry in entries))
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
