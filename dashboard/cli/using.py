"""Commands that read, label or delete what the store holds."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dashboard.cli import options as o
from dashboard.cli.output import print_json, printable
from dashboard.cli.views import view_address
from engine.errors import InputError, NotFoundError
from engine.opening import listing
from engine.spec import Labels
from engine.store import Store
from engine.store.files import parquet_bytes
from engine.store.shelf import Entry, Shelf
from engine.text import level_text, percent

if TYPE_CHECKING:
    from dashboard.context import RunContext

Output = Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="Where to write it.")]


def export(
    run: o.RunName,
    output: Output,
    level: o.Level = None,
    method: o.Method = None,
    calibrate: o.Calibrate = None,
    where: o.Where = None,
) -> None:
    """Write the held-out rows with their intervals, as .parquet or .csv."""
    from dashboard.formats import csv_chunks
    from engine.audit.rows import export_rows

    if output.suffix.lower() not in (".parquet", ".csv"):
        raise InputError(f"Cannot tell the format of {output.name}. End its name in .parquet or .csv.")
    rows = export_rows(_context(run, where, level=level, method=method, calibrate=calibrate).selection)
    with _explaining_failure(output), output.open("wb") as file:
        file.writelines(csv_chunks(rows) if output.suffix.lower() == ".csv" else [parquet_bytes(rows)])
    print(f"Wrote {rows.height:,} rows to {output}")


def report(
    run: o.RunName,
    output: Output,
    level: o.Level = None,
    method: o.Method = None,
    calibrate: o.Calibrate = None,
    tolerance: o.Tolerance = None,
    where: o.Where = None,
) -> None:
    """Write the audit as one HTML file that opens offline."""
    from dashboard.report import report_html

    if output.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"A report is an HTML file, which a browser can print to PDF. End {output.name} in .html.")
    page = report_html(_context(run, where, level=level, method=method, calibrate=calibrate, tolerance=tolerance))
    with _explaining_failure(output):
        output.write_text(page, encoding="utf-8")
    print(f"Wrote {output}")


def list_runs(as_json: o.Json = False) -> None:
    """List the runs, newest first, then the fold studies."""
    store = Store()
    runs, studies = [listing(store, entry) for entry in store.runs.entries()], store.studies.entries()
    if as_json:
        print_json(runs)
        return
    for run in runs:
        figures = run["problem"] or f"{run['verdict']:<7}  {percent(run['coverage']):>6} of {level_text(run['level'])}"
        flaw = f"  ({run['label']})" if run["tone"] == "warning" else ""
        print(printable(f"{run['run']}  {figures}  {'public ' if run['public'] else 'private'}  {run['name']}{flaw}"))
    for entry in studies:
        print(printable(f"{entry.id:<12}  {entry.problem or 'fold study'}  {entry.name}"))
    if not runs and not studies:
        print("The store is empty. Start with: coverlens run FILE --target COLUMN")


def label(run: o.RunName, name: o.Name = None, public: o.Public = None, public_rows: o.PublicRows = None) -> None:
    """Rename a run or a study, or make it public or private."""
    labels = Labels.parse({"name": name, "public": public, "public_rows": public_rows})
    shelf, entry = _find_anywhere(Store(), run)
    shelf.label(entry.id, labels.name, labels.public, entry.name, as_newest=False, public_rows=labels.public_rows)
    entry = shelf.find(entry.id)
    print(printable(f"{entry.id} is “{entry.name}”, and {'public' if entry.public else 'private'}."))


def delete(run: o.RunName) -> None:
    """Delete a run or a study for good."""
    store = Store()
    shelf, entry = _find_anywhere(store, run)
    (store.delete_run if shelf is store.runs else shelf.delete)(entry.id)
    print(printable(f"Deleted the {shelf.noun} {entry.id} ({entry.name})."))


def _find_anywhere(store: Store, reference: str) -> tuple[Shelf, Entry]:
    try:
        return store.runs, store.runs.find(reference)
    except NotFoundError as no_run:
        try:
            return store.studies, store.studies.find(reference)
        except NotFoundError:
            raise no_run from None


def _context(reference: str, where: str | None, **keys: str | float | None) -> "RunContext":
    from dashboard.context import RunContext

    store = Store()
    return RunContext(store, store.runs.find(reference), view_address(where, **keys))


@contextmanager
def _explaining_failure(output: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write {output}: {error.strerror or error}. Choose another place.") from None
