"""How an audit and its progress look in a notebook: plain HTML, with no script."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from coverlens.engine.audit.results import Summary
from coverlens.engine.core.progress import Progress, silent
from coverlens.engine.core.text import level_text, percent

MOST_FINDINGS = 8
MOST_GROUPS = 12
FEWEST_ROWS_DRAWN = 10


def audit_html(summary: Summary, name: str) -> str:
    from coverlens.dashboard.resources import templates

    drawn = [group for group in summary.groups if group["verdict"] == "short" or group["n"] >= FEWEST_ROWS_DRAWN]
    drawn.sort(key=lambda group: (group["verdict"] != "short", group["p_value"]))
    rows: list[dict[str, Any]] = [vars(summary.overall) | {"label": "All rows"}]
    rows += [group | {"label": f"{group['column']}: {group['group']}"} for group in drawn[:MOST_GROUPS]]
    lowest = summary.level - summary.tolerance
    left = max(0, min(lowest, *(max(row["ci_low"], row["coverage"] - 0.15) for row in rows)) - 0.02)
    return templates.get_template("notebook.html").render(
        summary=summary,
        name=name,
        findings=summary.findings[:MOST_FINDINGS],
        rows=rows,
        lowest=lowest,
        place=lambda share: round(230 + 340 * max(0, share - left) / (1 - left), 1),
        percent=percent,
        promised=level_text(summary.level),
    )


@contextmanager
def progress() -> Iterator[Progress]:
    """A bar in a notebook or on a terminal, which goes when the work ends. A script's log gets nothing."""
    shell = "IPython" in sys.modules and sys.modules["IPython"].get_ipython()
    if hasattr(shell, "kernel"):
        shown = sys.modules["IPython"].display.DisplayHandle()
        shown.display({"text/plain": ""}, raw=True)

        def show(stage: str, done: int, total: int) -> None:
            bar = f'<progress value="{done}" max="{total}"></progress>' if total > 1 else "<progress></progress>"
            shown.update({"text/html": f"{bar} {stage}", "text/plain": stage}, raw=True)

        try:
            yield show
        finally:
            shown.update({"text/plain": ""}, raw=True)
    elif sys.stderr.isatty():
        from coverlens.dashboard.cli.output import progress_bar

        with progress_bar() as bar:
            yield bar
    else:
        yield silent
