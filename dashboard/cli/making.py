"""Commands that add to the store. Each flag is the spec key of the same name."""

from typing import Annotated, Any

from typer import Option

from dashboard.cli import options as o
from dashboard.cli.output import print_json, print_summary, progress_bar
from engine import pipeline
from engine.opening import open_record
from engine.spec import ImportSpec, RunSpec, StudySpec, load_settings
from engine.store import Store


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
    spec, store = RunSpec.parse(_settings(locals())), Store()
    with progress_bar() as progress:
        run_id = pipeline.make_run(spec, store, progress)
    print_summary(open_record(store, run_id).document("summary"), store.runs.find(run_id), as_json)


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
    spec, store = ImportSpec.parse(_settings(locals())), Store()
    with progress_bar() as progress:
        run_id = pipeline.make_import(spec, store, progress)
    print_summary(open_record(store, run_id).document("summary"), store.runs.find(run_id), as_json)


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
        study_id = pipeline.make_study(spec, store, progress)
    about = store.studies.open(study_id).document("about")
    if as_json:
        print_json({"study": study_id} | about)
        return
    task = "classification" if about["classification"] else "regression"
    print(f"Study {study_id}: {task} of “{about['target']}” on {about['rows']:,} rows, k from 2 to {about['ks'][-1]}.")
    print(*about["notes"], f"Explore it with “coverlens serve”, at /folds/{study_id}", sep="\n")


def sweep(run: o.RunName, scheduler: o.Scheduler = None) -> None:
    """Refit a run with other numbers of folds, for its Folds page."""
    store = Store()
    with progress_bar() as progress:
        run_id = pipeline.make_sweep(store.runs.find(run).id, store, progress, scheduler)
    print(f"See it with “coverlens serve”, at /runs/{run_id}/folds")


def _settings(flags: dict[str, Any]) -> dict[str, Any]:
    keys = {
        "features" if key == "feature" else key: value
        for key, value in flags.items()
        if key not in ("source", "as_json")
    }
    return load_settings(flags["source"], keys)
