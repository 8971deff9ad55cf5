"""Questions about a stored study. Nothing here fits a model."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from scipy.special import stdtr, stdtrit

from coverlens.engine.audit.disclosure import quoting_only
from coverlens.engine.core.arrays import Floats, Ints
from coverlens.engine.core.errors import InputError
from coverlens.engine.core.limits import SMALLEST_GROUP
from coverlens.engine.core.memo import memoized
from coverlens.engine.core.text import counted, listed_names
from coverlens.engine.store.record import Record

DEFAULT_K = 5
RISK = 0.05
MOST_LEAKS_NAMED = 5
FEWEST_ROWS_FOR_ACCURACY = 6
FEWEST_ROWS_FOR_R2 = 10


@dataclass(frozen=True)
class StudyView:
    k: int
    shuffle: int
    a: str
    b: str


@dataclass(frozen=True)
class Gain:
    """Nadeau and Bengio's corrected test of b against a."""

    differences: Floats
    mean: float
    ci_low: float
    ci_high: float
    t: float | None
    p_value: float

    @property
    def real(self) -> bool:
        return self.p_value < RISK


class Study:
    def __init__(self, record: Record, rows_withheld: bool = False) -> None:
        self.id, self._record, self._rows_withheld = record.id, record, rows_withheld

    def __hash__(self) -> int:
        return hash(self.id)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Study) and other._record == self._record

    @cached_property
    def about(self) -> dict[str, Any]:
        about = self._record.document("about")
        if self._rows_withheld:
            about["notes"] = quoting_only([about["target"], *about["features"]], about["notes"])
            if (smallest := about["smallest_class"]) and smallest["size"] < SMALLEST_GROUP:
                smallest["label"] = None
        return about

    def view(self, k: int | None, shuffle: int | None, a: str | None, b: str | None) -> StudyView:
        names, ks, repeats = self.about["candidates"], self.about["ks"], self.about["repeats"]
        view = StudyView(
            min(DEFAULT_K, ks[-1]) if k is None else k, shuffle or 0, a or names[0], b or names[min(1, len(names) - 1)]
        )
        if view.k not in ks:
            reason = "no class has more rows than that" if self.about["classification"] else "each fold needs two rows"
            limit = f", because {reason}" if ks[-1] < view.k <= 20 else ""
            raise InputError(f"k cannot be {view.k}: this study has k from 2 to {ks[-1]}{limit}.")
        if not 0 <= view.shuffle < repeats:
            raise InputError(f"There is no shuffle {view.shuffle}: they run from 0 to {repeats - 1}.")
        for name in (view.a, view.b):
            if name not in names:
                raise InputError(f"This study has no setting “{name}”. It has {listed_names(names)}.")
        return view

    def document(self, view: StudyView) -> dict[str, Any]:
        across, gain = self.across_k(view.a), self.gain(view)
        return {
            "study": self.id,
            "metric": "accuracy" if self.about["classification"] else "r2",
            **vars(view),
            **across.filter(k=view.k).row(0, named=True),
            "warnings": self.warnings(view),
            "folds": self.fold_scores(view).to_dicts(),
            "gain": vars(gain) | {"real": gain.real},
            "mistakes": self.mistakes().to_dicts(),
            "rows": across.to_dicts(),
        }

    def fold_scores(self, view: StudyView) -> pl.DataFrame:
        return self._scores(view.a).filter(k=view.k, repeat=view.shuffle).select("fold", "rows", "score", "seconds")

    def warnings(self, view: StudyView) -> list[str]:
        classification = self.about["classification"]
        rows = _too_small(self._scores(view.a), classification).get(view.k)
        small_folds = [f"With {view.k} folds, {_why_too_small(rows, classification)}"] if rows else []
        return [*leak_notes(self.about.get("leaks", [])), *small_folds]  # a study of format 1 has no such key

    def fold_of_row(self, view: StudyView) -> Ints:
        return self._frame("splits")[f"{view.k}-{view.shuffle}"].to_numpy()

    @memoized
    def across_k(self, candidate: str) -> pl.DataFrame:
        """Each figure is taken over one shuffle's folds, then averaged over the shuffles."""
        score = pl.col("score")
        by_shuffle = self._scores(candidate).group_by("k", "repeat", maintain_order=True)
        figures = by_shuffle.agg(
            mean_score=score.mean(),
            mean_spread=score.std(),
            mean_gap=score.max() - score.min(),
            rows_per_fold=pl.col("rows").mean(),
            seconds=pl.col("seconds").sum(),
        )
        table = figures.drop("repeat").group_by("k").mean().sort("k")
        return table.with_columns(training_share=(pl.col("k") - 1) / pl.col("k"))

    def gain(self, view: StudyView) -> Gain:
        a, b = (self._scores(name).filter(k=view.k)["score"].to_numpy() for name in (view.a, view.b))
        return corrected_test(b - a, view.k)

    def mistakes(self) -> pl.DataFrame:
        excess = pl.col("claimed") - pl.col("honest")
        by_mistake = self._frame("mistakes").group_by("mistake", maintain_order=True)
        return by_mistake.agg(
            pl.col("claimed", "honest").mean(), excess=excess.mean(), error=excess.std() / pl.len().sqrt()
        )

    @memoized
    def _scores(self, candidate: str) -> pl.DataFrame:
        return self._frame("scores").filter(pl.col("candidate") == pl.lit(candidate))

    @memoized
    def _frame(self, name: str) -> pl.DataFrame:
        return self._record.frame(name)


def leak_notes(leaks: list[str]) -> list[str]:
    if not leaks:
        return []
    more = f"; and {len(leaks) - MOST_LEAKS_NAMED:,} more" if len(leaks) > MOST_LEAKS_NAMED else ""
    return [
        f"The features may give the target away: {'; '.join(leaks[:MOST_LEAKS_NAMED])}{more}. The scores are too "
        "good unless a new row has those columns before its target. If it does not, drop one."
    ]


def small_fold_notes(scores: pl.DataFrame, classification: bool) -> list[str]:
    if not (small := _too_small(scores, classification)):
        return []
    return [f"From k = {min(small)}, {_why_too_small(small[min(small)], classification)}"]


def _too_small(scores: pl.DataFrame, classification: bool) -> dict[int, int]:
    """The rows of the smallest fold in any shuffle, for each k at which they are too few."""
    fewest = FEWEST_ROWS_FOR_ACCURACY if classification else FEWEST_ROWS_FOR_R2
    return dict(scores.group_by("k").agg(pl.col("rows").min()).filter(pl.col("rows") < fewest).iter_rows())


def _why_too_small(rows: int, classification: bool) -> str:
    reason = (
        f"one wrong row moves its accuracy by {100 / rows:.0f} points"
        if classification
        else "R² divides by the spread of those few rows, so it swings wildly and drags the mean down"
    )
    return f"a fold is down to {counted(rows, 'row')}, too few to score: {reason}."


def corrected_test(differences: Floats, k: int) -> Gain:
    count, mean = len(differences), float(differences.mean())
    error = math.sqrt((1 / count + 1 / (k - 1)) * float(np.var(differences, ddof=1)))
    if not error:
        return Gain(differences, mean, mean, mean, None, float(mean == 0))
    margin = float(stdtrit(count - 1, 1 - RISK / 2)) * error
    return Gain(
        differences, mean, mean - margin, mean + margin, mean / error, float(2 * stdtr(count - 1, -abs(mean) / error))
    )
