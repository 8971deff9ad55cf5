"""Commands that read, label or delete what the store holds."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dashboard import labelling
from dashboard.cli import options as o
from dashboard.cli.output import print_json, printable
from dashboard.cli.saving import save
from dashboard.cli.views import view_address
from engine.errors import InputError
from engine.opening import listing
from engine.spec import Labels
from engine.store import Store
from engine.store.files import parquet_bytes
from engine.store.shelf import Entry, Shelf
from engine.text import level_text, percent

if TYPE_CHECKING:
    import polars as pl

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
    context = _context(run, where, level=level, method=method, calibrate=calibrate)
    rows = export_rows(context.selection)
    chunks = csv_chunks(rows) if output.suffix.lower() == ".csv" else [parquet_bytes(rows)]
    save(output, chunks, context, partial(_has_columns_of, rows))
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
    context = _context(run, where, level=level, method=method, calibrate=calibrate, tolerance=tolerance)
    save(output, [report_html(context).encode()], context)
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
        audience, names = "public " if run["public"] else "private", ", ".join(run["names"])
        print(printable(f"{run['run']}  {figures}  {audience}  {names}{flaw}"))
    for entry in studies:
        print(printable(f"{entry.id:<12}  {entry.problem or 'fold study'}  {', '.join(entry.names) or entry.name}"))
    if not runs and not studies:
        print("The store is empty. Start with: coverlens run FILE --target COLUMN")


def label(run: o.RunName, name: o.Name = None, public: o.Public = None, public_rows: o.PublicRows = None) -> None:
    """Rename a run or a study, or make it public or private."""
    labels = Labels.parse({"name": name, "public": public, "public_rows": public_rows})
    shelf, entry = _find_anywhere(Store(), run)
    shelf.label(entry.id, labels, called=run)
    entry = shelf.find(entry.id)
    names = labelling.quoted_names(entry.names or [entry.id])
    print(printable(f"{entry.id} is {names}. {labelling.audience(shelf, entry)}"))


def delete(run: o.RunName) -> None:
    """Delete a run or a study for good."""
    store = Store()
    shelf, entry = _find_anywhere(store, run)
    if run in entry.names[1:] and run != entry.id:
        raise InputError(
            printable(
                f"“{run}” is a second name of the {shelf.noun} “{entry.name}”. "
                f"To delete that, with all its names: coverlens delete {entry.id}"
            )
        )
    (store.delete_run if shelf is store.runs else shelf.delete)(entry.id)
    print(printable(f"Deleted the {shelf.noun} {entry.id} ({', '.join(entry.names) or entry.name})."))


def _find_anywhere(store: Store, reference: str) -> tuple[Shelf, Entry]:
    """What is about to be changed must be beyond doubt, so here an id does not outrank a name."""
    shelves = store.runs, store.studies
    found = {
        (shelf, entry.id): entry
        for shelf in shelves
        for entry in (shelf.find(reference) if reference in shelf else None, shelf.named(reference))
        if entry
    }
    if len(found) > 1:
        choices = " or ".join(f"the {shelf.noun} {record_id}" for shelf, record_id in found)
        has_id = any(reference in shelf for shelf in shelves)
        mend = "Give the other's id; to reach the one with this id, rename the other." if has_id else "Give its id."
        raise InputError(f"“{reference}” could mean {choices}. {mend}")
    for (shelf, _), entry in found.items():
        return shelf, entry
    shelf = next((shelf for shelf in shelves if shelf.knows(reference)), store.runs)
    return shelf, shelf.find(reference)  # which says what became of it


def _context(reference: str, where: str | None, **keys: str | float | None) -> "RunContext":
    from dashboard.context import RunContext

    store = Store()
    return RunContext(store, store.runs.find(reference), view_address(where, **keys))


def _has_columns_of(rows: "pl.DataFrame", path: Path) -> bool:
    import polars as pl

    from dashboard.formats import csv_chunks

    header = next(csv_chunks(rows))
    with path.open("rb") as file:
        if file.read(len(header)) == header:
            return True
        try:
            file.seek(0)
            return list(pl.read_parquet_schema(file)) == rows.columns
        except pl.exceptions.PolarsError:
            return False
