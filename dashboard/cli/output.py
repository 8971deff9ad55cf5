"""What commands print."""

import json
import re
import sys
import textwrap
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

from coverlens.engine.audit import wording
from coverlens.engine.audit.results import Summary
from coverlens.engine.core.progress import Progress
from coverlens.engine.core.text import amount, counted, level_text
from coverlens.engine.store.entry import Entry

MOST_FINDINGS = 15
WIDTH = 100
CHANCE_SCORES = {"brier": "Brier score", "log_loss": "Log loss"}


def printable(text: str) -> str:
    """A label in the data must not drive the terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text)


def print_json(content: Any) -> None:
    print(json.dumps(content, allow_nan=False))


def print_summary(summary: Summary, entry: Entry, as_json: bool, with_notes: bool = True) -> None:
    if as_json:
        print_json(summary.to_json() | entry.labels())
        return
    overall, data = summary.overall, summary.data
    findings = list(map(str, summary.findings))
    if len(findings) > MOST_FINDINGS:
        findings[MOST_FINDINGS:] = [f"{len(findings) - MOST_FINDINGS:,} more are in the report."]
    model = f", model {summary.model}" if summary.models[1:] else ""
    simulated = " (simulated data)" if data["simulated"] else ""
    print(printable(f"Run {entry.id} “{entry.name}”{simulated}{model}: {summary.verdict}"))
    print_paragraph(summary.headline)
    if data["split"]:
        print_paragraph(data["split"])
    print(
        f"  Coverage        {wording.figure_with_bar(vars(overall))} of {overall.n:,} rows, for "
        f"{level_text(summary.level)} promised"
    )
    words, figures = summary.words, vars(overall)
    lines = {
        "Misses": ", ".join(f"{figures[side]:,} {side}" for side in words.sides),
        f"Mean {words.size}": amount(figures[words.mean_size]),
        f"{words.noun.capitalize()} score": f"{amount(figures[words.score])} ({summary.method})",
    }
    lines |= {name: amount(figures[key], 4) for key, name in CHANCE_SCORES.items() if figures[key] is not None}
    print(*(f"  {name:<16}{value}" for name, value in lines.items()), sep="\n")
    if data["rows_waiting"]:
        print(f"  Waiting         {counted(data['rows_waiting'], 'row')} with no true value yet")
    if summary.models[1:]:
        print_list("Models", [wording.choice_of_model(summary.models), *map(wording.model_line, summary.models)])
    print_list("Findings", findings)
    print_list("What was done to the data", data["notes"] * with_notes)
    if with_notes:
        print(f"\nBrowse it with “coverlens serve”, at /runs/{entry.id}")


def print_paragraph(text: str) -> None:
    print(textwrap.fill(printable(text), WIDTH), end="\n\n")


def print_list(title: str, lines: Sequence[str], marker: str = "- ") -> None:
    if lines:
        indents = {"initial_indent": f"  {marker}", "subsequent_indent": " " * (2 + (len(marker) or 6))}
        print(f"\n{title}", *(textwrap.fill(printable(line), WIDTH, **indents) for line in lines), sep="\n")  # type: ignore[arg-type]


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """A bar on a terminal, and in a log one line for each stage or tenth. Nothing until there is work."""
    with ExitStack() as stack:
        yield _bar(stack) if sys.stderr.isatty() else _lines()


def _bar(stack: ExitStack) -> Progress:
    bars: list[Any] = []

    def show(stage: str, done: int, total: int) -> None:
        if not bars:
            from rich import console, progress

            bars.append(stack.enter_context(progress.Progress(console=console.Console(stderr=True), transient=True)))
            bars[0].add_task(stage)
        bars[0].update(bars[0].task_ids[0], description=stage, completed=done, total=total)

    return show


def _lines() -> Progress:
    said = set()

    def say(stage: str, done: int, total: int) -> None:
        if (step := (stage, 10 * done // total)) not in said:
            said.add(step)
            print(f"{stage}: {done} of {total}" if total > 1 else stage, file=sys.stderr, flush=True)

    return say
