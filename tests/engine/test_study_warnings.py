import numpy as np
import polars as pl
import pytest

from coverlens.engine.building.pipeline import make
from coverlens.engine.core.errors import InputError
from coverlens.engine.core.spec import StudySpec
from coverlens.engine.studies.queries import Study
from tests.support import LINEAR, client_for, page_text, write

RANDOM = np.random.default_rng(0)
AREA, RATE = RANDOM.uniform(40, 160, 60).round(), RANDOM.lognormal(8, 0.4, 60)
HOMES = pl.DataFrame({"area": AREA, "per_m2": RATE.round(), "y": AREA * RATE})


def study_of(store, frame, estimator=LINEAR, **settings):
    given = {"target": "y", "repeats": 2, "candidates": [{"name": "only", "estimator": estimator}]}
    spec = StudySpec.parse({"data": str(write(frame, store.home.parent))} | given | settings)
    return Study(store.studies.open(make(spec, store).id))


def test_an_identity_is_broken_and_small_folds_are_named_where_they_are(store):
    study = study_of(store, HOMES)
    assert (study.about["features"], study.about["leaks"]) == (["area"], [])
    roomy, cramped = (page_text(client_for(store), f"/folds/{study.id}?k={k}") for k in (6, 20))
    assert "“y” is “area” × “per_m2”, so “per_m2” was left out" in roomy
    assert "From k = 7" in roomy and "With 6 folds, a fold is" not in roomy
    assert "With 20 folds, a fold is down to 3 rows" in cramped


def test_a_kept_identity_is_a_leak(store):
    about = study_of(store, HOMES, features=["area", "per_m2"]).about
    assert about["features"] == ["area", "per_m2"]
    assert about["leaks"] == ["“y” is “area” × “per_m2”"]
    assert f"give the target away: {about['leaks'][0]}" in " ".join(about["notes"])


def test_a_label_under_another_name_is_left_out_and_a_near_one_is_named(store):
    frame = pl.DataFrame({"area": AREA, "rate": RATE, "code": (AREA > 100) * 1, "y": np.where(AREA > 100, "L", "S")})
    about = study_of(store, frame, "sklearn.tree.DecisionTreeClassifier").about
    assert about["features"] == ["area", "rate"]
    assert about["leaks"] == ["“area” all but determines “y”"]


def test_a_study_stored_without_leaks_still_warns_of_small_folds(store):
    study = study_of(store, HOMES)
    del study.about["leaks"]
    assert [warning[:13] for warning in study.warnings(study.view(20, 0, None, None))] == ["With 20 folds"]


def test_a_code_in_the_target_is_questioned(store):
    with pytest.raises(InputError, match="--missing=-999"):
        study_of(store, HOMES.with_columns(y=pl.when(pl.col("area") > 60).then("y").otherwise(-999)))
