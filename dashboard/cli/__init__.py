"""The command line. Results go to stdout, progress to stderr; exit 1 is a failed check and 2 is bad input.

Commands import the engine's heavy parts only when they need them, so that `--help` and a repeated run are instant.
"""

import gc
import sys
from collections.abc import Callable

import typer

from coverlens.dashboard.cli import judging, making, serving, shipping, using
from coverlens.engine.core.errors import CoverlensError
from coverlens.engine.store import Store

app = typer.Typer(
    help="Audit prediction intervals: overall, by decile and by subgroup. With no command, serves the dashboard.",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
COMMANDS: dict[str, Callable[..., None]] = {
    "serve": serving.serve,
    "run": making.run,
    "import": making.import_predictions,
    "folds": making.folds,
    "sweep": making.sweep,
    "check": judging.check,
    "compare": judging.compare,
    "mend": making.mend,
    "add": making.add,
    "predict": shipping.predict,
    "review": shipping.review,
    "bundle": shipping.bundle,
    "verify": shipping.verify,
    "export": using.export,
    "report": using.report,
    "list": using.list_runs,
    "label": using.label,
    "delete": using.delete,
}
for name, command in COMMANDS.items():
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
