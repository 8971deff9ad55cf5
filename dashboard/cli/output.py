"""What commands print."""

import json
import re
import sys
import textwrap
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from dashboard import wording
from engine.progress import Progress
from engine.store.shelf import Entry
from engine.text import amount, level_text

MOST_FINDINGS = 15


def printable(text: str) -> str:
    """A label in the data must not drive the terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text)


def print_json(content: Any) -> None:
    print(json.dumps(content, allow_nan=False))


def print_summary(summary: wording.Summary, entry: Entry, as_json: bool, with_notes: bool = True) -> None:
    if as_json:
        print_json(summary | {"name": entry.name, "public": entry.public})
        return
    overall, findings = summary["overall"], [finding.text for finding in wording.findings(summary)]
    if len(findings) > MOST_FINDINGS:
        findings[MOST_FINDINGS:] = [f"{len(findings) - MOST_FINDINGS:,} more are in the report."]
    simulated = " (simulated data)" if summary["data"]["simulated"] else ""
    print(printable(f"Run {entry.id} “{entry.name}”{simulated}: {summary['verdict']}"))
    print(textwrap.fill(printable(wording.headline(summary)), 100), end="\n\n")
    print(
        f"  Coverage        {wording.figure_with_bar(overall)} of {overall['n']:,} rows, for "
        f"{level_text(summary['level'])} promised"
    )
    print(f"  Misses          {overall['below']:,} below, {overall['above']:,} above")
    print(f"  Mean width      {amount(overall['mean_width'])}")
    print(f"  Interval score  {amount(overall['interval_score'])} ({summary['method']})")
    for title, lines in (("Findings", findings), ("What was done to the data", summary["data"]["notes"] * with_notes)):
        if lines:
            wrapped = (
                textwrap.fill(printable(line), 100, initial_indent="  - ", subsequent_indent="    ") for line in lines
            )
            print(f"\n{title}", *wrapped, sep="\n")
    if with_notes:
        print(f"\nBrowse it with “coverlens serve”, at /runs/{entry.id}")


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
