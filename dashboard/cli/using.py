"""Commands that read, label or delete what the store holds."""

from typing import TYPE_CHECKING, Any

from coverlens.dashboard.cli import options as o
from coverlens.dashboard.cli.output import print_json, printable
from coverlens.engine.building.opening import listing
from coverlens.engine.core.address import Address
from coverlens.engine.core.errors import InputError
from coverlens.engine.core.spec import Labels, ViewSpec
from coverlens.engine.core.text import level_text, percent
from coverlens.engine.store import Store, audience
from coverlens.engine.store.entry import Entry
from coverlens.engine.store.shelf import Shelf

if TYPE_CHECKING:
    from coverlens.engine.queries.context import RunContext


@o.flags_of(ViewSpec, "model", "level", "method", "calibrate", "filter")
def export(run: o.RunName, output: o.Output, **flags: Any) -> None:
    """Write the held-out rows with their answers, as .parquet or .csv; or a mended run's margins, as .json."""
    from coverlens.engine.queries.predicting import save_margins
    from coverlens.engine.queries.saving import save_rows

    if output.suffix.lower() == ".json":
        save_margins(context_of(run, flags), output)
        print(f"Wrote the margins to {output}")
        return
    print(f"Wrote {save_rows(context_of(run, flags), output):,} rows to {output}")


@o.flags_of(ViewSpec)
def report(run: o.RunName, output: o.Output, **flags: Any) -> None:
    """Write the audit as one HTML file that opens offline."""
    from coverlens.dashboard.report import save_report

    save_report(context_of(run, flags), output)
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


@o.flags_of(Labels)
def label(run: o.RunName, **flags: Any) -> None:
    """Rename a run or a study, or make it public or private."""
    labels = Labels.parse(flags)
    shelf, entry = _find_anywhere(Store(), run)
    shelf.label(entry.id, labels, called=run)
    entry = shelf.find(entry.id)
    names = audience.quoted_names(entry.names or [entry.id])
    print(printable(f"{entry.id} is {names}. {audience.who_sees(shelf, entry)}"))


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
    store.delete(shelf, entry.id)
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


def context_of(reference: str, flags: dict[str, Any]) -> RunContext:
    from coverlens.engine.queries.context import RunContext

    store = Store()
    return RunContext(store, store.runs.find(reference), Address.of_view(**flags))
