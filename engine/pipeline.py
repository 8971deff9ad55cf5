"""Makes a run, an import, a study or a sweep, unless the store has it already.

The builders are imported only when there is something to build, so that asking again returns at once.
"""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from engine.errors import InputError
from engine.identity import Inputs, file_hash, record_id
from engine.opening import open_run
from engine.progress import Progress, silent
from engine.spec import ImportSpec, RunSpec, Source, StudySpec
from engine.store import Store
from engine.store.labels import check_public_rows
from engine.store.record import Draft
from engine.store.shelf import Shelf

DEMO = "demo"
WINE = "wine"
Built = tuple[Draft, dict[str, Any]]


def make_run(spec: RunSpec, store: Store, progress: Progress = silent) -> str:
    inputs = _inputs(spec, [spec.data, spec.test], [spec.estimator])

    def build() -> Built:
        from engine.building.fitted import build_run

        return build_run(spec, inputs, store.cache, progress)

    return _make_labelled(store.runs, spec, inputs, build)


def make_import(spec: ImportSpec, store: Store, progress: Progress = silent) -> str:
    inputs = _inputs(spec, [spec.data], [])

    def build() -> Built:
        from engine.building.imported import build_import

        return build_import(spec, inputs, progress)

    return _make_labelled(store.runs, spec, inputs, build)


def make_study(spec: StudySpec, store: Store, progress: Progress = silent) -> str:
    inputs = _inputs(spec, [spec.data], [candidate.estimator for candidate in spec.candidates])

    def build() -> Built:
        from engine.studies.building import build_study

        return build_study(spec, inputs, progress)

    return _make_labelled(store.studies, spec, inputs, build)


def make_wine_study(store: Store, progress: Progress = silent) -> str:
    def build() -> Built:
        from engine.studies.building import build_wine_study

        return build_wine_study(WINE, progress)

    return _make(store.studies, WINE, build, lambda: store.studies.label(WINE, None, True, WINE))


def make_sweep(run_id: str, store: Store, progress: Progress = silent, scheduler: str | None = None) -> str:
    def build() -> Built:
        from engine.building.refits import build_sweep

        return build_sweep(open_run(store, run_id), store.cache, scheduler, progress), {}

    return _make(store.sweeps, run_id, build, lambda: None)


def _make_labelled(shelf: Shelf, spec: Source, inputs: Inputs, build: Callable[[], Built]) -> str:
    return _make(
        shelf,
        inputs.record_id,
        build,
        lambda: shelf.label(
            inputs.record_id, spec.name, spec.public, inputs.paths[0].stem, public_rows=spec.public_rows
        ),
    )


def _make(shelf: Shelf, identifier: str, build: Callable[[], Built], label: Callable[[], None]) -> str:
    if identifier not in shelf:
        with shelf.claim(identifier):
            if identifier not in shelf:  # another process may have made it while this one waited
                built = build()
                label()  # first, so that the record never shows without its name
                shelf.publish(*built)
                return identifier
    shelf.open(identifier)  # says so if it is damaged
    label()
    return identifier


def _inputs(spec: Source, sources: Iterable[str | None], estimators: Iterable[str | None]) -> Inputs:
    check_public_rows(spec.public, spec.public_rows)
    paths = [_locate(source) for source in sources if source]
    hashes = [file_hash(path) for path in paths]
    return Inputs(record_id(spec, hashes, estimators), paths, hashes)


def _locate(source: str) -> Path:
    """A path, or `kaggle:OWNER/DATASET/FILE`."""
    if not source.startswith("kaggle:"):
        return Path(source)
    try:
        import kagglehub

        owner, dataset, file = source.removeprefix("kaggle:").split("/", 2)
        return Path(kagglehub.dataset_download(f"{owner}/{dataset}")) / file
    except Exception as error:
        raise InputError(
            f"Cannot fetch {source} ({error}). Install Coverlens with its “kaggle” extra, "
            "or download the file and pass --data FILE."
        ) from None
