"""Commands that add to the store. Each flag is the spec key of the same name."""

import sys
from typing import Annotated, Any

from typer import Option

from dashboard import labelling
from dashboard.cli import options as o
from dashboard.cli.output import print_json, print_summary, printable, progress_bar
from engine import pipeline
from engine.opening import open_record
from engine.spec import ImportSpec, RunSpec, StudySpec, load_settings
from engine.store import Store
from engine.store.shelf import Shelf


def run(
    source: o.Source,
    target: o.Target = None,
    by: o.By = None,
    feature: o.Feature = None,
    drop: o.Drop = None,
    level: o.Level = None,
    method: o.Method = None,
    calibrate: o.Calibrate = None,
    folds: Annotated[int | None, Option(help="The number of folds. Default: 5.")] = None,
    seed: o.Seed = None,
    test: Annotated[o.Text, Option(metavar="FILE", help="Your own held-out rows.")] = None,
    time: o.Time = None,
    group: o.Group = None,
    duplicates: o.Duplicates = None,
    estimator: Annotated[o.Text, Option(metavar="dotted.Class", help="A scikit-learn-style regressor.")] = None,
    tune: Annotated[o.Text, Option(metavar="once|nested", help="Search the model's settings.")] = None,
    data: o.Data = None,
    missing: o.Missing = None,
    not_missing: o.NotMissing = None,
    decimal: o.Decimal = None,
    date_order: o.DateOrder = None,
    sheet: o.Sheet = None,
    encoding: o.Encoding = None,
    name: o.Name = None,
    public: o.Public = None,
    public_rows: o.PublicRows = None,
    scheduler: o.Scheduler = None,
    as_json: o.Json = False,
) -> None:
    """Fit intervals to a table, and audit them."""
    _audit(RunSpec.parse(_settings(locals())), as_json)


def import_predictions(
    source: o.Source,
    actual: Annotated[o.Text, Option(metavar="COL", help="The true values.")] = None,
    lower: Annotated[o.Text, Option(metavar="COL", help="The lower bounds.")] = None,
    upper: Annotated[o.Text, Option(metavar="COL", help="The upper bounds.")] = None,
    level: o.Level = None,
    by: o.By = None,
    drop: o.Drop = None,
    time: o.Time = None,
    origin: Annotated[
        o.Text, Option(metavar="COL|none", help="When each forecast was made. Default: recognised.")
    ] = None,
    group: o.Group = None,
    duplicates: o.Duplicates = None,
    data: o.Data = None,
    missing: o.Missing = None,
    not_missing: o.NotMissing = None,
    decimal: o.Decimal = None,
    date_order: o.DateOrder = None,
    sheet: o.Sheet = None,
    encoding: o.Encoding = None,
    name: o.Name = None,
    public: o.Public = None,
    public_rows: o.PublicRows = None,
    as_json: o.Json = False,
) -> None:
    """Audit intervals that were made elsewhere."""
    _audit(ImportSpec.parse(_settings(locals())), as_json)


def folds(
    source: o.Source,
    target: o.Target = None,
    feature: o.Feature = None,
    drop: o.Drop = None,
    group: o.Group = None,
    duplicates: o.Duplicates = None,
    task: Annotated[o.Text, Option(metavar="classification|regression", help="Default: from the target.")] = None,
    data: o.Data = None,
    missing: o.Missing = None,
    not_missing: o.NotMissing = None,
    decimal: o.Decimal = None,
    date_order: o.DateOrder = None,
    sheet: o.Sheet = None,
    encoding: o.Encoding = None,
    name: o.Name = None,
    public: o.Public = None,
    scheduler: o.Scheduler = None,
    as_json: o.Json = False,
) -> None:
    """Study how much of a cross-validated score is luck."""
    spec, store = StudySpec.parse(_settings(locals())), Store()
    with progress_bar() as progress:
        made = pipeline.make(spec, store, progress)
    about = store.studies.open(made.id).document("about")
    if as_json:
        print_json({"study": made.id} | about | store.studies.find(made.id).labels() | {"existed": made.existed})
    else:
        task, ks = "classification" if about["classification"] else "regression", about["ks"]
        print(f"Study {made.id}: {task} of “{about['target']}” on {about['rows']:,} rows, k from 2 to {ks[-1]}.")
        print(*about["notes"], f"Explore it with “coverlens serve”, at /folds/{made.id}", sep="\n")
    _say_how_it_is_labelled(made, spec, store.studies)


def sweep(run: o.RunName, scheduler: o.Scheduler = None) -> None:
    """Refit a run with other numbers of folds, for its Folds page."""
    store = Store()
    with progress_bar() as progress:
        run_id = pipeline.make_sweep(store.runs.find(run).id, store, progress, scheduler)
    print(f"See it with “coverlens serve”, at /runs/{run_id}/folds")


def _audit(spec: RunSpec | ImportSpec, as_json: bool) -> None:
    store = Store()
    with progress_bar() as progress:
        made = pipeline.make(spec, store, progress)
    summary = open_record(store, made.id).document("summary")
    print_summary(summary | {"existed": made.existed}, store.runs.find(made.id), as_json)
    _say_how_it_is_labelled(made, spec, store.runs)


def _say_how_it_is_labelled(made: pipeline.Made, asked: pipeline.Spec, shelf: Shelf) -> None:
    entry = shelf.find(made.id)
    lines = [labelling.exists_already(shelf.noun, entry)] if made.existed else []
    lines += [labelling.audience(shelf, entry)] if made.existed or entry.public else []
    wishes = [(asked.public, entry.public, ""), (asked.public_rows, entry.public_rows, "-rows")]
    if flags := [
        f"--{'public' if wish else 'private'}{what}" for wish, fact, what in wishes if wish not in (None, fact)
    ]:
        lines.append(
            f"Making it again never changes who sees it. To do that: coverlens label {entry.id} {' '.join(flags)}"
        )
    if made.displaced:
        lines.append(labelling.link_ended(shelf.noun, made.displaced))
    sys.stdout.flush()
    for line in lines:
        print(printable(line), file=sys.stderr)


def _settings(flags: dict[str, Any]) -> dict[str, Any]:
    keys = {
        "features" if key == "feature" else key: value
        for key, value in flags.items()
        if key not in ("source", "as_json")
    }
    return load_settings(flags["source"], keys)
