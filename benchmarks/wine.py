"""The whole Wine study against a plain loop of `cross_val_score` over the same models, k and shuffles."""

from collections.abc import Iterator

from sklearn.datasets import load_wine
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.measuring import PYTHON, Line, duration, process, scratch_store, timed
from coverlens.engine.building.study import default_candidates
from coverlens.engine.fitting.models.estimators import build_estimator


def plain_loop() -> None:
    values, classes = load_wine(return_X_y=True)
    for candidate in default_candidates(True, len(classes)):
        for seed in range(20):
            model = build_estimator(candidate, seed)
            model = make_pipeline(StandardScaler(), model) if candidate.scale else model
            for k in range(2, 21):
                cross_val_score(model, values, classes, cv=StratifiedKFold(k, shuffle=True, random_state=seed))


def measure() -> Iterator[Line]:
    with scratch_store() as store:
        script = "from coverlens.engine.building.pipeline import Store, make_wine_study; make_wine_study(Store())"
        mine = process([PYTHON, "-c", script], store).seconds
    theirs = timed(plain_loop)
    what = "Four models, k from 2 to 20, 20 shuffles; ours as a cold process, with the two mistakes"
    yield Line(
        what,
        duration(mine),
        f"`cross_val_score` loop {duration(theirs)}",
        f"{theirs / mine:.1f}× faster",
        "2×",
        theirs > 2 * mine,
    )
