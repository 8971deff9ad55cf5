"""Makes a run, an import, a study or a sweep, unless the store has it already.

The builders are imported only when there is something to build, so that asking again returns at once.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from coverlens.engine.building.inputs import Inputs, gather_inputs
from coverlens.engine.building.opening import open_run
from coverlens.engine.core.errors import NotFoundError, StoreError
from coverlens.engine.core.identity import REVISION, digest, versions
from coverlens.engine.core.progress import Progress, silent
from coverlens.engine.core.spec import ImportSpec, Labels, MendSpec, RunSpec, StudySpec
from coverlens.engine.store import Store, audience
from coverlens.engine.store.entry import Entry
from coverlens.engine.store.labels import Label, check_public_rows
from coverlens.engine.store.record import Draft
from coverlens.engine.store.shelf import Shelf

if TYPE_CHECKING:
    from coverlens.engine.fitting.models.given import GivenModel

DEMO, DEMO_FORECASTS = "demo", "demo-forecasts"
WINE = "wine"
type Built = tuple[Draft, dict[str, Any]]
type Spec = RunSpec | ImportSpec | StudySpec


@dataclass(frozen=True)
class Made:
    id: str
    existed: bool = False
    displaced: str | None = None
    """The public record that the name meant until now, if visitors can no longer follow that name."""
    is_unchanged: bool = False
    """Whether a mend found nothing to do."""
    said: Sequence[str] = ()

    def remarks(self, asked: Labels, shelf: Shelf) -> list[str]:
        """What its maker must be told, unless it is simply new and private."""
        if self.is_unchanged:
            return list(self.said)
        entry = shelf.find(self.id)
        lines = [*self.said, *[audience.exists_already(shelf.noun, entry)] * self.existed]
        lines += [audience.who_sees(shelf, entry)] if self.existed or entry.public else []
        wishes = [(asked.public, entry.public, ""), (asked.public_rows, entry.public_rows, "-rows")]
        if flags := [
            f"--{'public' if wish else 'private'}{what}" for wish, fact, what in wishes if wish not in (None, fact)
        ]:
            command = " ".join(["coverlens label", entry.id, *flags])
            lines.append(f"Making it again never changes who sees it. To do that: {command}")
        return lines + ([audience.link_ended(shelf.noun, self.displaced)] if self.displaced else [])


def make(spec: Spec, store: Store, progress: Progress = silent, given: GivenModel | None = None) -> Made:
    """A record that exists gains the name. It is never renamed, and who sees it does not change."""
    check_public_rows(spec.public, spec.public_rows)
    shelf, inputs = store.studies if isinstance(spec, StudySpec) else store.runs, gather_inputs(spec, given)
    return _named(
        shelf,
        inputs.record_id,
        lambda: _build(spec, inputs, store, progress),
        spec,
        Path(spec.data).resolve().stem if Path(spec.data).is_dir() else inputs.paths[0].stem,
    )


def make_mend(spec: MendSpec, run_id: str, store: Store, progress: Progress = silent) -> Made:
    """Gives the run itself if it has nothing to mend."""
    from coverlens.engine.audit.remedy import mendable_columns, nothing_to_mend, tracks
    from coverlens.engine.audit.view import make_view
    from coverlens.engine.building import mended

    check_public_rows(spec.public, spec.public_rows)
    parent, entry = open_run(store, run_id, spec.model, spec.level), store.runs.find(run_id)
    view = make_view(parent, spec.level, spec.method, spec.calibrate, model=spec.model)
    by, track = mendable_columns(parent, [*spec.by]), tracks(parent, view, spec.track)
    if reason := nothing_to_mend(parent, view, by, track):
        if spec.name:
            store.runs.add_name(run_id, spec.name, False)
        return Made(run_id, is_unchanged=True, said=[reason])
    record_id = digest("mend", REVISION, versions(), run_id, parent.about.model, vars(view.rule), by, track)[:12]
    build = partial(mended.build_mend, record_id, parent, view.rule, by, track, store.runs.open(run_id), progress)
    return _named(store.runs, record_id, build, spec, mended_name(entry))


def mended_name(parent: Entry) -> str:
    return f"{parent.name[:190].removesuffix('-mended')}-mended"


def _named(shelf: Shelf, record_id: str, build: Callable[[], Built], spec: Labels, usual_name: str) -> Made:
    name = spec.name or usual_name
    meant = shelf.named(name)
    label = Label(public=bool(spec.public), public_rows=bool(spec.public_rows)).with_name(name, public=True)
    existed = make_once(shelf, record_id, build, label)
    if existed:
        try:
            shelf.add_name(record_id, name, bool(spec.public))
        except StoreError:
            if spec.name:  # a read-only store need not take a name that nobody gave
                raise
    now = shelf.named(name)
    if meant and now and name in meant.label.public_names and name not in now.label.public_names:
        return Made(record_id, existed, meant.id)
    return Made(record_id, existed)


def make_wine_study(store: Store, progress: Progress = silent) -> str:
    def build() -> Built:
        from coverlens.engine.building.study import build_wine_study

        return build_wine_study(WINE, progress)

    make_once(store.studies, WINE, build, Label(public=True))
    return WINE


def make_sweep(run_id: str, store: Store, progress: Progress = silent, scheduler: str | None = None) -> str:
    def require_run() -> None:
        if run_id not in store.runs:
            store.delete_run(run_id)  # again, for what this sweep has written since
            raise NotFoundError(f"The run {run_id} has been deleted, so its sweep was stopped.")

    def step(stage: str, done: int, total: int) -> None:
        require_run()
        progress(stage, done, total)

    def build() -> Built:
        from coverlens.engine.building.refits import build_sweep

        draft = build_sweep(open_run(store, run_id), store.cache_of(run_id), scheduler, step)
        require_run()
        return draft, {}

    try:
        make_once(store.sweeps, run_id, build, None)
    finally:
        require_run()
    return run_id


def _build(spec: Spec, inputs: Inputs, store: Store, progress: Progress) -> Built:
    match spec:
        case RunSpec():
            from coverlens.engine.building.fitted import build_run

            return build_run(spec, inputs, store.cache_of(inputs.record_id, being_made=True), progress)
        case ImportSpec(is_backtest=True):
            from coverlens.engine.building.backtest import build_backtest

            return build_backtest(spec, inputs, progress)
        case ImportSpec(has_classes=True):
            from coverlens.engine.building.imported_sets import build_sets

            return build_sets(spec, inputs, progress)
        case ImportSpec():
            from coverlens.engine.building.imported import build_import

            return build_import(spec, inputs, progress)
        case StudySpec():
            from coverlens.engine.building.study import build_study

            return build_study(spec, inputs, progress)


def make_once(shelf: Shelf, record_id: str, build: Callable[[], Built], label: Label | None) -> bool:
    """Whether the shelf had it already."""
    if record_id not in shelf:
        with shelf.staging.claim(record_id):
            if record_id not in shelf:  # another process may have made it while this one waited
                shelf.publish(*build(), label)
                return False
    shelf.open(record_id)  # says so if it is damaged
    return True
