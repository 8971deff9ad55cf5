"""Prediction sets against MAPIE's: their speed, and their size on real tables. Then the verdicts, by simulation."""

from collections.abc import Callable, Iterator
from statistics import geometric_mean

import numpy as np
import polars as pl
from mapie.classification import CrossConformalClassifier
from scipy.special import softmax
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold

import coverlens
from benchmarks.bounds import added_megabytes
from benchmarks.class_tables import class_tables
from benchmarks.measuring import Line, data_folder, duration, repeat, scratch_store, timed
from benchmarks.tables import RealTable
from coverlens.engine.audit.summary import own_summary
from coverlens.engine.building.opening import open_run
from coverlens.engine.building.pipeline import make_mend
from coverlens.engine.core.spec import MendSpec
from coverlens.engine.intervals.calibration import Calibration
from coverlens.engine.intervals.class_fits import ClassFits
from coverlens.engine.sources.source import BoundsRule
from tests.simulated_classes import COLUMNS, PETS, SHY_OF_FISH, pets, stated
from tests.support import bring, days, fit

CLASSES, LEVEL, AUDITS = 10, 0.9, 400
CUTTER = StratifiedKFold(5, shuffle=True, random_state=42)
PEER_ROWS = 1_000
"""MAPIE gets new rows in batches of this many, where it would otherwise run out of memory."""


def simulated(count: int) -> tuple[np.ndarray, np.ndarray]:
    random = np.random.default_rng(0)
    values = random.normal(size=(count, CLASSES))
    return values, (softmax(2 * values, axis=1).cumsum(axis=1) < random.random((count, 1))).sum(axis=1).clip(max=9)


def ours(training: int, new: int) -> Callable[[], np.ndarray]:
    """The work that is timed includes the fold models' predictions for the new rows."""
    values, target = simulated(training + new)
    folds, own, models = np.empty(training, dtype=int), np.empty((CLASSES, training)), []
    for fold, (rest, rows) in enumerate(CUTTER.split(values[:training], target[:training])):
        models.append(LogisticRegression().fit(values[rest[:20_000]], target[rest[:20_000]]))
        folds[rows], own[:, rows] = fold, models[-1].predict_proba(values[rows]).T

    def sets() -> np.ndarray:
        later = np.stack([model.predict_proba(values[training:]).T for model in models], axis=1)
        fits = ClassFits(tuple(map(str, range(CLASSES))), target[:training].astype(float), folds, own, later)
        return fits.answers(Calibration(LEVEL, "lac")).members.T

    return sets


def speed() -> Iterator[Line]:
    values, target = simulated(19_000)
    peer = CrossConformalClassifier(LogisticRegression(), LEVEL, cv=CUTTER)
    peer.fit_conformalize(values[:15_000], target[:15_000])
    sides = ours(15_000, 4_000), lambda: peer.predict_set(values[15_000:], agg_scores="crossval")[1][:, :, 0]
    differing = int((sides[0]() != sides[1]()).sum())
    mine, theirs = timed(sides[0], 11), timed(sides[1], 2)
    result = f"{theirs / mine:,.0f}× faster; {differing} of 40,000 memberships differ"
    yield Line(
        "Sets, 15,000 × 4,000, 10 classes",
        duration(mine),
        f"MAPIE {duration(theirs)}",
        result,
        "50×",
        theirs > 50 * mine,
    )
    large = ours(1_000_000, 250_000)
    memory = added_megabytes(large) + 80  # and the training rows' own probabilities
    yield Line("1,000,000 × 250,000", f"{duration(timed(large, 2))}, {memory:.0f} MB", "", "", "1 GB", memory < 1000)


def peer_sets(table: RealTable, held_out: np.ndarray) -> tuple[float, float]:
    """MAPIE's mean size and coverage on the same held-out rows, with its default settings."""
    features = table.frame.drop(table.target)
    labelled = [dtype == pl.String for dtype in features.dtypes]
    values = features.with_columns(pl.col(pl.String).rank("dense") - 1).cast(pl.Float64).to_numpy()
    target = table.frame[table.target].rank("dense").to_numpy() - 1
    training = np.setdiff1d(np.arange(len(target)), held_out)
    model = HistGradientBoostingClassifier(categorical_features=labelled, random_state=42)
    peer = CrossConformalClassifier(model, LEVEL, cv=CUTTER).fit_conformalize(values[training], target[training])
    batches = np.array_split(held_out, len(held_out) // PEER_ROWS + 1)
    sets = np.concatenate([peer.predict_set(values[rows])[1][:, :, 0] for rows in batches])
    return sets.sum(axis=1).mean(), sets[np.arange(len(held_out)), target[held_out]].mean()


def sizes() -> Iterator[Line]:
    ratios: dict[bool, list[float]] = {True: [], False: []}
    for table in class_tables(data_folder()):
        with scratch_store() as store:
            run = fit(store, table.frame, target=table.target, task="classification", by=[table.target], time="none")
            overall = own_summary(run, BoundsRule.own(run)).overall
            size, coverage = peer_sets(table, run.file_rows()[run.held_out])
        ratios[table.developed_on].append(overall.mean_size / size)
        yield Line(
            f"{table.name}{'' if table.developed_on else ' †'}, {len(run.about.classes)} classes",
            f"{overall.mean_size:.3f}, covering {overall.coverage:.1%} of {overall.n:,}",
            f"{size:.3f}, covering {coverage:.1%}",
            f"{overall.mean_size / size - 1:+.1%}",
            "not short",
            overall.verdict != "short",
        )
    for name, own in (("all", ratios[True] + ratios[False]), ("†", ratios[False])):
        mean = geometric_mean(own)
        yield Line(f"Geometric mean size, {name} tables", "", "", f"{mean - 1:+.1%}", "no larger", mean <= 1)


def alarms(seed: int, case: str) -> tuple[bool, bool]:
    """For true probabilities: whether anything would fail a check, and whether the chances would."""
    random, frame = np.random.default_rng(seed), stated(pets(500 if case == "small" else 4_000, seed))
    settings = {"actual": "pet", "probability": COLUMNS}
    if case in ("rare", "shocks"):
        chance, day = random.beta(*(0.5, 15) if case == "rare" else (2, 2), 4_000), np.arange(4_000) // 40
        draws = np.where(random.random(4_000) < 0.4 * (case == "shocks"), random.random(100)[day], random.random(4_000))
        frame = frame.select("town", "age", y=(draws < chance).astype(int), p=chance, day=days(day))
        settings = {"actual": "y", "probability": "p"}
    with scratch_store() as store:
        run = bring(store, frame, lower=None, upper=None, **settings)
        summary = own_summary(run, BoundsRule.own(run))
    is_off = any(each.kind == "chances" for each in summary.findings)
    return is_off or summary.verdict == "short", is_off


def shy_class(seed: int) -> tuple[bool, float, float]:
    """Whether it is found, and its coverage on fresh rows before and after the mend."""
    fresh = stated(pets(20_000, seed + 10_000), SHY_OF_FISH).filter(pet=PETS[-1])
    with scratch_store() as store:
        run = bring(
            store, stated(pets(6_000, seed), SHY_OF_FISH), actual="pet", lower=None, upper=None, probability=COLUMNS
        )
        is_found = "group: pet is fish" in [each.id for each in own_summary(run, BoundsRule.own(run)).shortfalls()]
        runs = run, open_run(store, make_mend(MendSpec(), run.id, store).id)
        before, after = (
            coverlens.Audit(store, each.id).predict(fresh)["set"].str.contains("fish").mean() for each in runs
        )
    return is_found, before, after


def overconfident_town(seed: int) -> bool:
    frame = pets(4_000, seed)
    frame = stated(frame, power=np.where(frame["town"] == "oak", 1.5, 1))
    with scratch_store() as store:
        run = bring(store, frame, actual="pet", lower=None, upper=None, probability=COLUMNS)
        return any(
            row["group"] == "oak" and row["verdict"] == "short" for row in own_summary(run, BoundsRule.own(run)).chances
        )


def verdicts() -> Iterator[Line]:
    cases = {"large": "4,000 rows", "small": "500 rows", "shocks": "days that fail together", "rare": "an event of 3%"}
    for case, name in cases.items():
        anything, chances = np.mean(repeat(alarms, case, times=AUDITS), axis=0)
        # A rare class really is covered less, so only its chances can raise a false alarm.
        ours = f"chances {chances:.1%}" + f", any rule {anything:.1%}" * (case != "rare")
        yield Line(
            f"False alarms on true probabilities: {name}",
            ours,
            "",
            "",
            "5%",
            (chances if case == "rare" else anything) <= 0.05,
        )
    found = np.mean(repeat(overconfident_town, times=200))
    yield Line("A group of 1,000 whose log odds are 1.5 times too large", f"found in {found:.1%}")
    found, before, after = np.transpose(repeat(shy_class, times=200))
    in_band = ((after >= 0.88) & (after <= 0.93)).mean()
    yield Line(
        f"A class covered at {before.mean():.0%}, in 6,000 rows",
        f"found in {found.mean():.1%}; mended to {after.mean():.1%} on fresh rows",
        "",
        f"in the band in {in_band:.1%} of audits",
        "88% to 93%",
        found.mean() >= 0.95 and in_band >= 0.95,
    )


def measure() -> Iterator[Line]:
    yield from speed()
    yield from sizes()
    yield from verdicts()
