import numpy as np
import polars as pl
import pytest
from sklearn.model_selection import KFold, train_test_split

from coverlens.engine.core.errors import InputError
from coverlens.engine.fitting.splitters import Shuffled
from tests.support import LINEAR, bring, fit, intervals, shops, write


@pytest.mark.parametrize("count", [12, 35, 101, 1003])
def test_plain_rows_split_as_scikit_learn_splits_them(count):
    training, held_out = Shuffled(count, None, 42).hold_out(0.2)
    expected = train_test_split(np.arange(count), test_size=0.2, random_state=42)
    assert (training.tolist(), held_out.tolist()) == (expected[0].tolist(), sorted(expected[1]))
    folds = Shuffled(count, None, 7).folds(5)
    for fold, (_, own) in enumerate(KFold(5, shuffle=True, random_state=7).split(folds)):
        assert np.flatnonzero(folds == fold).tolist() == own.tolist()


def places(run):
    """Each row with its fold, or −1 if it is held out."""
    columns = {name: run.column(name) for name in run.about.columns}
    return pl.DataFrame(
        columns | {"place": np.append(np.full(run.about.rows_audited, -1), run.fits().folds.astype(int))}
    )


def test_copies_and_entities_never_straddle_a_split(store):
    frame = shops(600)
    frame = pl.concat([frame, frame[:150]]).with_columns(
        owner=pl.Series(np.random.default_rng(0).integers(0, 900, 750))
    )
    rows = places(fit(store, frame, estimator=LINEAR, group="owner"))
    for key in (["owner"], ["size", "sales"]):
        assert rows.group_by(key).agg(pl.col("place").n_unique())["place"].max() == 1


def test_copies_may_straddle_when_asked(store):
    run = fit(store, pl.concat([shops(300)] * 2), estimator=LINEAR, duplicates="independent")
    rows = places(run)
    seen = rows.filter(place=-1).join(rows.filter(pl.col("place") >= 0), on=["size", "sales"], how="semi").height
    assert f"with a copy among the training rows ({seen})" in run.about.notes[-1]
    assert rows.group_by("size", "sales").agg(pl.col("place").n_unique())["place"].max() == 2


def test_repeats_in_a_coarse_table_are_coincidences(store):
    random = np.random.default_rng(0)
    frame = pl.DataFrame({"a": random.integers(0, 3, 900), "sales": random.integers(0, 5, 900)})
    run = fit(store, frame, estimator=LINEAR)
    assert run.units("cluster") is None
    assert any("chance alone" in note for note in run.about.notes)


def test_a_test_file_is_kept_whole_and_its_copies_leave_the_training_rows(store, tmp_path):
    frame = shops(400)
    run = fit(store, frame[:320], estimator=LINEAR, test=str(write(frame[300:], tmp_path, "test.csv")))
    assert run.actual()[run.held_out].tolist() == frame["sales"][300:].to_list()
    assert run.actual()[run.training].tolist() == frame["sales"][:300].to_list()


def test_too_few_entities_for_the_folds(store):
    with pytest.raises(InputError, match="5 folds need at least 5 separate entities"):
        fit(store, shops(300), group="region")


def test_one_row_listed_twenty_times_is_one_piece_of_evidence(store):
    frame = intervals(np.arange(200) > 0, shop=["listed often"] + ["other"] * 199)
    run = bring(store, pl.concat([frame, *[frame[:1]] * 19]), by=["shop"], duplicates="together")
    often = next(group for group in run.record.document("summary")["groups"] if group["group"] == "listed often")
    assert (often["n"], often["n_effective"], often["verdict"]) == (20, 1, "unclear")
    assert often["ci_high"] == pytest.approx(0.975)
