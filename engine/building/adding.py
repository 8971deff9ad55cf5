"""A run with one more batch. It takes over the name of the run before it."""

from contextlib import ExitStack

from coverlens.engine.building.batch_reading import read_batch
from coverlens.engine.building.inputs import data_path
from coverlens.engine.building.opening import open_run, stack_of
from coverlens.engine.building.pipeline import Built, Made, make_once
from coverlens.engine.building.stacking import finish_stack
from coverlens.engine.core.identity import REVISION, digest, file_hash, versions
from coverlens.engine.core.progress import Progress, silent
from coverlens.engine.core.spec import AddSpec
from coverlens.engine.runs.batches import Extended
from coverlens.engine.runs.run import Run
from coverlens.engine.sources import source_of
from coverlens.engine.store import Store
from coverlens.engine.store.entry import Entry
from coverlens.engine.store.files import locked, writing
from coverlens.engine.store.labels import Label
from coverlens.engine.store.layers import Batch
from coverlens.engine.store.record import Draft


def add_batch(
    spec: AddSpec, reference: str, store: Store, progress: Progress = silent, called: str | None = None
) -> Made:
    """Adds wait for each other, and each starts from the latest, so none is lost.

    `called` is the name to go on under, if the reference is an id and the run has several.
    """
    path = data_path(spec.data)
    sha256 = file_hash(path)
    with ExitStack() as held:
        with writing(store.home):
            held.enter_context(locked(store.home / "staging" / "adding.lock"))
        entry, name = _latest(store, store.runs.find(reference), called or reference)
        parent, stored = open_run(store, entry.id), store.runs.open(entry.id)
        stack, extended = stack_of(stored), next((each for each in parent.layers() if isinstance(each, Extended)), None)
        if parent.about.features:
            source_of(parent).require("predictions", "Adding rows")
        progress("Reading the batch", 0, 1)
        rows = Run(extended) if extended else parent.root
        addition = read_batch(rows, stack, path, sha256, spec)
        if not addition.frame.height:
            return Made(entry.id, said=[f"{path.name} adds nothing to {entry.id}.", *addition.said])
        record_id = digest("add", REVISION, versions(), entry.id, addition.content, spec.key)[:12]
        batch = Batch(frame=f"batch-{record_id}", file=path.name, sha256=sha256, content=addition.content)
        stack = stack.model_copy(update={"batches": (*stack.batches, batch), "earlier": (*stack.earlier, entry.id)})

        def build() -> Built:
            draft = Draft(record_id, {batch.frame: addition.frame})
            later = (extended.later(), addition.frame) if extended else ()
            return draft, finish_stack(draft, parent, stored, stack, progress, later=later)

        is_shown = name in entry.label.public_names
        label = Label(public=is_shown, public_rows=is_shown and entry.public_rows).with_name(name, True)
        if make_once(store.runs, record_id, build, label):
            store.runs.add_name(record_id, name, is_shown)
    return Made(record_id, said=addition.said)


def _latest(store: Store, entry: Entry, called: str) -> tuple[Entry, str]:
    """The run that its name now means, if that is this one with any more batches; and the name for the next."""
    for name in [called] if called in entry.names else entry.names:
        meant = store.runs.named(name)
        if meant and (meant.id == entry.id or entry.id in stack_of(store.runs.open(meant.id)).earlier):
            return meant, name
    return entry, f"{entry.name[:190]}-added"
