"""Commands that add to the store. Each flag is the spec key of the same name."""

import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument

from coverlens.dashboard.cli import options as o
from coverlens.dashboard.cli.output import print_json, print_list, print_summary, printable, progress_bar
from coverlens.engine.building import pipeline
from coverlens.engine.core.address import Address
from coverlens.engine.core.spec import AddSpec, ImportSpec, Labels, MendSpec, RunSpec, StudySpec, given, load_settings
from coverlens.engine.queries.judging import summary_of
from coverlens.engine.store import Store
from coverlens.engine.store.shelf import Shelf


@o.flags_of(RunSpec)
def run(source: o.DataOrSpec, as_json: o.Json = False, **flags: Any) -> None:
    """Fit intervals, or sets of classes, to a table, and audit them."""
    _audit(RunSpec.parse(load_settings(source, flags)), as_json)


@o.flags_of(ImportSpec)
def import_predictions(
    sources: Annotated[list[str], Argument(metavar="DATA...|SPEC.toml", help="Tables, folders of them, or a spec.")],
    as_json: o.Json = False,
    **flags: Any,
) -> None:
    """Audit intervals, sets or probabilities that were made elsewhere, or a backtest as its tool wrote it."""
    if flags["probability"]:  # one flag may be followed by all its classes
        pairs = [each for each in sources[1:] if "=" in each and not Path(each).exists()]
        sources, flags["probability"] = [each for each in sources if each not in pairs], [*flags["probability"], *pairs]
    _audit(ImportSpec.parse(load_settings(sources[0], flags | {"more_data": sources[1:]})), as_json)


@o.flags_of(StudySpec)
def folds(source: o.DataOrSpec, as_json: o.Json = False, **flags: Any) -> None:
    """Study how much of a cross-validated score is luck."""
    spec, store = StudySpec.parse(load_settings(source, flags)), Store()
    with progress_bar() as progress:
        made = pipeline.make(spec, store, progress)
    about = store.studies.open(made.id).document("about")
    if as_json:
        print_json({"study": made.id} | about | store.studies.find(made.id).labels())
    else:
        task, ks = "classification" if about["classification"] else "regression", about["ks"]
        print(f"Study {made.id}: {task} of “{about['target']}” on {about['rows']:,} rows, k from 2 to {ks[-1]}.")
        print(*about["notes"], f"Explore it with “coverlens serve”, at /folds/{made.id}", sep="\n")
    _say_how_it_is_labelled(made, spec, store.studies)


@o.flags_of(MendSpec)
def mend(run: o.RunName, as_json: o.Json = False, **flags: Any) -> None:
    """Give what falls short a margin of its own, as a new run. Nothing is refitted."""
    from coverlens.engine.audit.remedy import remedy
    from coverlens.engine.queries.context import RunContext

    spec, store = MendSpec.parse(given(flags)), Store()
    with progress_bar() as progress:
        made = pipeline.make_mend(spec, store.runs.find(run).id, store, progress)
    entry = store.runs.find(made.id)
    print_summary(summary_of(store, entry, Address()), entry, as_json, with_notes=False)
    if not (as_json or made.is_unchanged):
        print_list("Before and after", remedy(RunContext(store, entry, Address()).selection).sentences)
        print(f"\nBrowse it with “coverlens serve”, at /runs/{entry.id}/mend")
    _say_how_it_is_labelled(made, spec, store.runs)


@o.flags_of(AddSpec)
def add(
    run: o.RunName,
    batch: Annotated[str, Argument(metavar="BATCH", help="Later rows, or true values for rows that are waiting.")],
    as_json: o.Json = False,
    **flags: Any,
) -> None:
    """Add a batch, as a new run under the same name."""
    from coverlens.engine.building.adding import add_batch

    store = Store()
    with progress_bar() as progress:
        made = add_batch(AddSpec.parse(given(flags | {"data": batch})), run, store, progress)
    entry = store.runs.find(made.id)
    print_summary(summary_of(store, entry, Address()), entry, as_json, with_notes=False)
    _say_how_it_is_labelled(made, Labels(), store.runs)


@o.flags_of(RunSpec, "scheduler")
def sweep(run: o.RunName, **flags: Any) -> None:
    """Refit a run with other numbers of folds, for its Folds page."""
    store = Store()
    with progress_bar() as progress:
        run_id = pipeline.make_sweep(store.runs.find(run).id, store, progress, **flags)
    print(f"See it with “coverlens serve”, at /runs/{run_id}/folds")


def _audit(spec: RunSpec | ImportSpec, as_json: bool) -> None:
    store = Store()
    with progress_bar() as progress:
        made = pipeline.make(spec, store, progress)
    entry = store.runs.find(made.id)
    print_summary(summary_of(store, entry, Address()), entry, as_json)
    _say_how_it_is_labelled(made, spec, store.runs)


def _say_how_it_is_labelled(made: pipeline.Made, asked: Labels, shelf: Shelf) -> None:
    sys.stdout.flush()
    for line in made.remarks(asked, shelf):
        print(printable(line), file=sys.stderr)
