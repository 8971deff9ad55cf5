"""Sets and probabilities, from the file or frame to the mended prediction."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.stats import binomtest
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.metrics import brier_score_loss, log_loss

import coverlens
from tests import support
from tests.simulated_classes import COLUMNS, PETS, SHY_OF_FISH, features, finished, pets, stated
from tests.support import assert_rate, client_for, days, open_run, page_text, write

pytestmark = pytest.mark.usefixtures("home")
LOGISTIC = "sklearn.linear_model.LogisticRegression"


def chances(frame, **settings):
    return coverlens.audit(frame, **{"actual": "pet", "probability": COLUMNS} | settings)


def binary(count=600, seed=0):
    random = np.random.default_rng(seed)
    chance = random.beta(2, 2, count)
    return pl.DataFrame(
        {"y": (random.random(count) < chance).astype(int), "p": chance, "kind": random.choice(["a", "b"], count)}
    )


@pytest.mark.parametrize(
    ("values", "settings", "classes"),
    [
        (["no", "yes"], {}, ["no", "yes"]),
        ([0, 1], {}, ["0", "1"]),
        (["0.0", "1.0"], {}, ["0", "1"]),
        ([False, True], {}, ["false", "true"]),
        (["<=50K", ">50K"], {}, ["<=50K", ">50K"]),
        (["class 1", "class 2", "class 3"], {}, ["class 1", "class 2", "class 3"]),
        ([2, 9, 10], {"task": "classification"}, ["2", "9", "10"]),
        ([2, 9, 10], {"estimator": LOGISTIC}, ["2", "9", "10"]),
        (["1", "2", "3", "other"], {}, ["1", "2", "3", "other"]),
        (["1", "2", "3", "unknown"], {}, []),
        (["1.1", "1.10", "1e3"], {"task": "classification"}, ["1.1", "1.10", "1e3"]),
        ([2, 9, 10], {}, []),
        ([0, 1], {"task": "regression"}, []),
        ([0, 1], {"estimator": Ridge()}, []),
    ],
)
def test_the_target_decides_the_task(values, settings, classes, tmp_path):
    x = np.random.default_rng(0).normal(size=120)
    frame = pl.DataFrame({"x": x, "y": pl.Series(values).gather(np.arange(120) % len(values))})
    assert (
        coverlens.fit(write(frame, tmp_path, "a.csv"), "y", folds=2, **settings).summary()["data"]["classes"] == classes
    )


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"task": "regression"}, "must hold numbers.*If it holds classes"),
        ({"estimator": Ridge()}, "Use a classifier"),
        ({"estimator": RidgeClassifier()}, "no predict_proba"),
        ({"method": "pooled"}, "Choose lac or aps"),
        ({"tune": "once"}, "no settings to search"),
        ({"target": "name"}, "name rows and not classes"),
    ],
)
def test_a_fit_that_cannot_give_sets_says_why(settings, message):
    frame = features(pets(200)).with_columns(
        name=pl.Series([f"{a}{b}" for a in "abcdefghijklmnopqrst" for b in "qrstuvwxyz"])
    )
    with pytest.raises(coverlens.InputError, match=message):
        coverlens.fit(frame, **{"target": "pet"} | settings)


def test_splits_are_stratified_and_keep_entities_together(store):
    frame = features(pets(1000)).with_columns(owner=pl.format("o{}", pl.int_range(pl.len()) // 2))
    run = open_run(store, coverlens.fit(frame.drop("owner"), "pet", estimator=LOGISTIC).id)
    codes, fits = run.actual().astype(int), run.fits()
    assert np.abs(np.bincount(codes[run.held_out]) - np.bincount(codes) / 5).max() <= 1
    assert np.ptp([np.bincount(fits.actual[fits.folds == fold].astype(int)) for fold in range(5)], axis=0).max() <= 1
    run = open_run(store, coverlens.fit(frame, "pet", estimator=LOGISTIC, group="owner").id)
    assert set(run.column("owner")[run.held_out]).isdisjoint(run.column("owner")[run.training])


@pytest.mark.parametrize("estimator", [None, LOGISTIC])
def test_rare_and_unseen_classes_are_named(estimator):
    training, test = features(pets(300)), features(pets(100, 1))
    training[0, "pet"], test[0, "pet"] = "axolotl", "newt"
    audit = coverlens.fit(training, "pet", test=test, estimator=estimator, folds=3)
    said = {each.id: each.text for each in audit.findings}
    assert "“newt”" in said["class: unseen"] and "“axolotl”" in said["class: rare"]
    for view in (audit, audit.at(calibrate="pet"), audit.at(0.99, method="aps")):
        assert not view.rows()["set"].str.contains("newt").any()


@pytest.mark.parametrize("estimator", [None, LOGISTIC])
def test_a_fold_with_one_class_does_not_fail(estimator):
    frame = pl.DataFrame({"x": np.arange(60.0), "y": ["rare"] + ["usual"] * 59})
    assert (
        coverlens.fit(frame, "y", test=frame[1:].with_columns(x=pl.col("x") + 0.5), estimator=estimator).overall.n == 59
    )


def test_the_default_classifier_comes_close_to_the_true_probabilities():
    training, test = pets(1500), pets(3000, 1)
    audit = coverlens.fit(features(training), "pet", test=features(test), folds=3)
    best = log_loss(test["pet"], test.select(COLUMNS.values()))
    assert audit.overall.log_loss < 1.06 * best and 0.86 < audit.overall.coverage < 0.95


def test_an_estimator_learns_the_labels_themselves_and_can_be_tuned():
    frame = features(pets(600)).drop("town").to_pandas()
    plain, keen = (
        coverlens.fit(frame, "pet", estimator=LogisticRegression(class_weight=weights))
        .reliability("fish")["stated"]
        .mean()
        for weights in (None, {"fish": 9})
    )
    assert keen > plain + 0.15
    tuned = coverlens.fit(frame, "pet", estimator=LOGISTIC, tune="once", search={"C": [1e-7, 1.0]})
    assert tuned.overall.log_loss == coverlens.fit(frame, "pet", estimator=LOGISTIC).overall.log_loss


def test_the_scores_are_scikit_learns():
    frame, two = stated(pets(500), SHY_OF_FISH), binary()
    matrix, overall = frame.select(COLUMNS.values()).to_numpy(), chances(frame).overall
    assert (overall.brier, overall.log_loss) == pytest.approx(
        (brier_score_loss(frame["pet"], matrix), log_loss(frame["pet"], matrix))
    )
    overall = coverlens.audit(two, actual="y", probability="p").overall
    assert (overall.brier, overall.log_loss) == pytest.approx(
        (brier_score_loss(two["y"], two["p"]), log_loss(two["y"], two["p"]))
    )


def test_the_nfl_games_have_their_published_brier_score(real_data, home):
    printed = support.coverlens(
        home, "import", real_data / "nfl-games.csv", "--actual", "prob1_outcome", "--probability", "1=prob1", "--json"
    )
    summary = json.loads(printed.stdout)
    assert (summary["overall"]["n"], round(summary["overall"]["brier"], 6)) == (1889, 0.220106)
    assert not {"prob2", "prob2_outcome"} & set(summary["data"]["audited"])


def test_every_way_to_give_probabilities_agrees(tmp_path, home):
    frame = stated(pets(400))
    matrix, rest = frame.select(COLUMNS.values()).to_numpy(), frame.select("pet", "town", "age")
    percent = frame.with_columns(pl.format("{}%", pl.col(name) * 100).alias(name) for name in COLUMNS.values())
    expected = chances(frame).rows()["set"].to_list()
    for audit in (
        chances(rest, probability=matrix),
        chances(rest, probability=matrix[:, ::-1], classes=PETS[::-1]),
        chances(rest, probability=pd.DataFrame(matrix, columns=PETS)),
        chances(frame, probability=list(COLUMNS.values())),
        chances(frame, probability=[f"{pet.upper()}={name}" for pet, name in COLUMNS.items()]),
        chances(write(percent, tmp_path, "percent.csv")),
    ):
        assert audit.rows()["set"].to_list() == expected
    pairs = [f"{pet}={name}" for pet, name in COLUMNS.items()]
    printed = support.coverlens(
        home, "import", write(frame, tmp_path, "a.csv"), "--actual", "pet", "--probability", *pairs, "--json"
    )
    assert json.loads(printed.stdout)["overall"]["covered"] == chances(frame).overall.covered


def test_two_classes_need_one_column():
    two = binary().with_columns(q=1 - pl.col("p"))
    words = two.with_columns(y=pl.col("y").replace_strict({0: "No", 1: "Yes"}))
    audits = [
        coverlens.audit(frame, actual="y", probability=given)
        for frame, given in ((two, "p"), (two, "0=q"), (words, "p"), (words, "1=p"), (two, two["p"].to_numpy()))
    ]
    assert [each.overall.brier for each in audits] == pytest.approx([audits[0].overall.brier] * 5)
    assert all("p" not in each.summary()["data"]["audited"] for each in audits)


@pytest.mark.parametrize(
    ("change", "given", "message"),
    [
        (pl.col("p_cat") * 100, COLUMNS, "does not hold probabilities.*divide them by 100"),
        (pl.col("p_cat").log(), COLUMNS, "does not hold probabilities.*logits"),
        (pl.col("p_cat") / 2, COLUMNS, "do not add up to 1"),
        (pl.col("p_cat"), {"cat": "p_cat", "dog": "p_dog"}, "Give the column of “bird” and “fish”"),
        (pl.col("p_cat"), "cat=p_cat", "only for two classes"),
        (pl.col("p_cat"), {"a": "p_cat", "b": "p_dog"}, "None of the classes"),
        (pl.col("p_cat"), ["age", "p_dog"], "Cannot tell whose"),
        (pl.col("town").alias("p_cat"), COLUMNS, "must hold numbers"),
    ],
)
def test_values_that_are_not_probabilities_are_refused(change, given, message):
    with pytest.raises(coverlens.InputError, match=message):
        chances(stated(pets(200)).with_columns(change), probability=given)


def test_no_rows_set_rests_on_its_own_true_class():
    frame = stated(pets(300))
    before = chances(frame, level=0.8).rows()["set"]
    for row in range(0, 300, 60):
        changed = frame.clone()
        changed[row, "pet"] = PETS[frame.select(COLUMNS.values())[row].to_numpy().argmin()]
        assert chances(changed, level=0.8).rows()["set"][row] == before[row]


def test_dated_probabilities_do_not_hide_a_fall():
    frame = stated(pets(4000)).with_columns(day=days(np.arange(4000) // 20))
    fallen = frame.with_columns(
        pet=pl.when(pl.col("day") >= days([160])[0]).then(pl.col("pet").shift()).otherwise("pet")
    )
    assert chances(fallen).rows()["set"][:3200].equals(chances(frame).rows()["set"][:3200])
    assert chances(fallen).summary()["monitor"]["alarm"]


def test_every_way_to_write_a_set_agrees(tmp_path):
    frame = finished(stated(pets(300)), least=0.45)
    lists = [text.split("|") if text else [] for text in frame["guess"]]
    members = np.array([[pet in own for pet in PETS] for own in lists])
    spellings = [";".join, ", ".join, str, json.dumps, lambda own: str(np.array(own)), lambda own: str(set(own))]
    spellings += [
        lambda own: " | ".join(own).upper(),
        lambda own: str([*np.array(own)]),
        lambda own: f"{{{','.join(own)}}}",
    ]
    rest, sources = frame.drop("guess"), [(frame, "guess")]
    sources += [
        (write(rest.with_columns(guess=pl.Series([*map(spell, lists)])), tmp_path, f"{at}.csv"), "guess")
        for at, spell in enumerate(spellings)
    ]
    sources += [(rest.with_columns(guess=pl.Series(lists)), "guess"), (rest.to_pandas().assign(guess=lists), "guess")]
    sources += [
        (rest, each)
        for each in (
            lists,
            [*map(set, lists)],
            members,
            members * 1,
            members[:, :, None],
            (rest["pet"], members[:, :, None]),
        )
    ]
    assert 0 < members.any(axis=1).mean() < 1
    for data, given in sources:
        audit = coverlens.audit(data, actual="pet", set=given, level=0.9)
        assert list(audit.rows()["set"]) == frame["guess"].to_list(), given
        assert audit.overall.covered == sum(pet in own for pet, own in zip(frame["pet"], lists, strict=True))


def test_sets_of_numbers_and_of_awkward_labels(tmp_path):
    numbers = pl.DataFrame({"y": [1.0, 2.0, 10.0] * 9, "s": ["[1 2]", "1|10", "10"] * 9})
    assert coverlens.audit(write(numbers, tmp_path, "n.csv"), actual="y", set="s", level=0.9).overall.covered == 18
    awkward = pl.DataFrame({"y": ["a|b", "c, d"] * 9, "s": [["a|b"], ["a|b", "c, d"]] * 9})
    audit = coverlens.audit(awkward, actual="y", set="s", level=0.9)
    assert audit.overall.covered == 18 and json.loads(audit.rows()["set"][1]) == ["a|b", "c, d"]
    with pytest.raises(coverlens.InputError, match="holds any of the true classes"):
        coverlens.audit(awkward.with_columns(s=pl.lit("0|1")), actual="y", set="s", level=0.9)


def test_the_confusion_table_counts_the_rows():
    audit = chances(stated(pets(800)))
    rows = audit.rows().with_columns(pl.col("set").str.split("|"))
    for pair in audit.confusion().to_dicts():
        own = rows.filter(actual=pair["class"])["set"]
        held = own.list.contains(pair["other"])
        assert (pair["n"], pair["held"], pair["instead"]) == (
            len(own),
            held.sum(),
            (held & ~own.list.contains(pair["class"])).sum(),
        )


def test_the_reliability_bars_are_exact_and_widen_for_days_that_fail_together():
    two = binary(2000)
    table = coverlens.audit(two, actual="y", probability="p").reliability()
    lowest = two.sort("p").head(200)
    exact = binomtest(lowest["y"].sum(), 200).proportion_ci()
    assert table.select("stated", "ci_low", "ci_high").row(0) == pytest.approx(
        (lowest["p"].mean(), exact.low, exact.high)
    )
    day = np.arange(2000) // 100
    shared = two.with_columns(y=(pl.col("p") > np.random.default_rng(1).random(20)[day]).cast(int), day=days(day))
    wide = coverlens.audit(shared, actual="y", probability="p").reliability()
    assert (wide["ci_high"] - wide["ci_low"]).mean() > 2 * (table["ci_high"] - table["ci_low"]).mean()


def test_true_probabilities_seldom_fail_a_check():
    assert_rate([not chances(stated(pets(800, seed))).check() for seed in range(60)], at_most=0.05)


def test_an_overconfident_group_fails_a_check_until_it_is_accepted():
    frame = pets(8000)
    audit = chances(stated(frame, power=np.where(frame["town"] == "oak", 1.8, 1)), by="town")
    assert audit.chances().filter(verdict="short", column="town")["group"].to_list() == ["oak"]
    assert "chances" in [rule.rule for rule in audit.check().rules if not rule.passed]
    for finding in (each for each in audit.findings if each.kind == "chances"):
        audit.review("Auditor", accept=finding, reason="Known", until="2999-01-01")
    assert "chances" in [rule.rule for rule in audit.check().rules if rule.passed]
    assert audit.where({"pet": "cat"}).chances()["verdict"].is_null().all()


@pytest.mark.parametrize("kind", ["probabilities", "fitted", "finished"])
def test_a_class_at_70_percent_is_found_and_mended(kind):
    known, fresh = pets(20_000), pets(20_000, 1).filter(pet="fish")
    if kind == "fitted":
        audit = coverlens.fit(
            features(known).drop("town"), "pet", estimator=LogisticRegression(class_weight={"fish": 0.25})
        )
    elif kind == "finished":
        known, fresh = (finished(stated(each, SHY_OF_FISH), 0.1) for each in (known, fresh))
        audit = coverlens.audit(known, actual="pet", set="guess", level=0.9)
    else:
        audit, fresh = chances(stated(known, SHY_OF_FISH)), stated(fresh, SHY_OF_FISH)
    found = next(each for each in audit.findings if each.id == "group: pet is fish")
    mended = audit.mend()
    held = mended.predict(fresh.drop("pet"))["set"].str.contains("fish").mean()
    # Finished sets can only gain a class in all sets alike.
    assert 0.65 < found.figure < 0.75 and 0.88 <= held <= (0.97 if kind == "finished" else 0.93)
    assert mended.classes().filter(group="fish")["verdict"].item() != "short"
    if kind != "finished":  # which is audited on other rows than its parent
        changes = mended.compare(audit)
        assert changes["verdict"] != "worse" and mended.check(against=audit, allow_short=True).rules[-1].passed
        assert [row["change"] for row in changes["groups"] if row["group"] == "fish"] == ["better"]


def test_larger_sets_are_worse_and_full_ones_are_of_no_use():
    frame = stated(pets(3000))
    lean, padded, full = (
        coverlens.audit(finished(frame, least), actual="pet", set="guess", level=0.9) for least in (0.12, 0.03, 0)
    )
    assert padded.compare(lean)["verdict"] == "worse" and not padded.check(against=lean)
    assert lean.overall.skill > 0.2 and full.overall.skill < 0
    with pytest.raises(coverlens.InputError, match="cannot be compared"):
        lean.compare(
            coverlens.audit(support.intervals(np.arange(50) > 4), actual="y", lower="lo", upper="hi", level=0.9)
        )


def test_true_classes_can_come_later(tmp_path):
    frame = stated(pets(900)).with_row_index("case")
    first = chances(frame[:600].drop("pet"), truth=frame[:500].select("case", "pet"))
    assert (first.overall.n, first.summary()["data"]["rows_waiting"]) == (500, 100)
    second = first.add(frame[600:].drop("pet"))
    third = second.add(
        write(frame[500:].select("case", pl.col("pet").str.to_uppercase()), tmp_path, "late.csv"), key="case"
    )
    assert third.rows()["actual"].equals(frame["pet"]) and third.rows()["set"][:500].equals(first.rows()["set"])
    with pytest.raises(coverlens.InputError, match="changes the true value"):
        third.add(frame[:20].select("case", pet=pl.lit("cat")), key="case")


def test_trying_one_probability_scales_the_others(store):
    run = chances(stated(pets(400))).id
    assert "holds only cat" in page_text(
        client_for(store), f"/runs/{run}/try?is.p_cat=1&is.p_dog=0&is.p_fish=0.01&is.p_bird=0"
    )


def test_columns_that_follow_from_the_outcome_get_no_verdict():
    frame = stated(pets(1000))
    matrix = frame.select(COLUMNS.values()).to_numpy()
    own = matrix[np.arange(1000), np.searchsorted(PETS, frame["pet"].to_numpy())]
    frame = frame.with_columns(
        correct=own == matrix.max(axis=1), nll=-np.log(own), sure=matrix.max(axis=1), code=pl.col("pet").str.head(1)
    )
    assert chances(frame).summary()["data"]["audited"] == ["pet", "town", "age"]


def test_a_rare_class_is_not_named_to_visitors_without_the_rows(store):
    frame = features(pets(600)).with_columns(
        pet=pl.when(pl.int_range(pl.len()) % 100 == 0).then(pl.lit("axolotl")).otherwise("pet")
    )
    run = coverlens.fit(frame, "pet", estimator=LOGISTIC, public=True, calibrate="pet").id
    client = client_for(store, personal=False, editor_password="secret")
    for page in ("overview", "classes", "probabilities", "sizes", "methods", "try", "deciles"):
        assert "axolotl" not in page_text(client, f"/runs/{run}/{page}")
    for file in ("summary.json", "confusion.json", "try.json", "report.html", "reliability.json?class=cat"):
        response = client.get(f"/api/runs/{run}/{file}")
        assert response.status_code == 200 and "axolotl" not in response.text
