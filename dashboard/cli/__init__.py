"""The command line. Results go to stdout, progress to stderr; exit 1 is a failed check and 2 is bad input.

Commands import the engine's heavy parts only when they need them, so that `--help` and a repeated run are instant.
"""

import gc
import sys
from collections.abc import Callable
from typing import Any

import typer
from typer.core import TyperGroup

from coverlens.dashboard.cli import judging, making, serving, shipping, using
from coverlens.engine.core.errors import CoverlensError
from coverlens.engine.store import Store

JOBS: dict[str, dict[str, Callable[..., None]]] = {
    "Audit": {"run": making.run, "import": making.import_predictions},
    "Understand": {
        "serve": serving.serve,
        "report": using.report,
        "export": using.export,
        "compare": judging.compare,
        "sweep": making.sweep,
        "folds": making.folds,
    },
    "Mend and approve": {"mend": making.mend, "check": judging.check, "review": shipping.review},
    "Ship and watch": {
        "predict": shipping.predict,
        "add": making.add,
        "bundle": shipping.bundle,
        "verify": shipping.verify,
    },
    "Manage the store": {"list": using.list_runs, "label": using.label, "delete": using.delete},
}


class ByJob(TyperGroup):
    def format_commands(self, context: Any, formatter: Any) -> None:
        for job, names in JOBS.items():
            with formatter.section(job):
                formatter.write_dl([(name.ljust(7), self.commands[name].get_short_help_str(200)) for name in names])


app = typer.Typer(
    cls=ByJob,
    help="Audit prediction intervals and sets, overall and group by group. With no command, serves the dashboard.",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for commands in JOBS.values():
    for name, command in commands.items():
        app.command(name)(command)


@app.callback()
def expire() -> None:
    Store().expire()


def main() -> None:
    arguments = sys.argv[1:]
    if not arguments or (arguments[0].startswith("-") and arguments[0] != "--help"):
        arguments.insert(0, "serve")
    gc.set_threshold(100_000)  # importing SciPy and scikit-learn makes many objects and no garbage
    try:
        app(arguments, prog_name="coverlens")
    except CoverlensError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
    finally:
        gc.freeze()  # or the interpreter spends a third of a second collecting them as it exits
