"""Where a run's bounds come from, and so what can be asked of it. Queries and pages ask this, never the kind of run."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal

import polars as pl

from coverlens.engine.core.arrays import Floats, Ints, Mask
from coverlens.engine.core.errors import NotApplicableError
from coverlens.engine.core.memo import memoized
from coverlens.engine.intervals.answers import Answers, answers_in
from coverlens.engine.intervals.bounds import Bounds
from coverlens.engine.intervals.sets import Sets
from coverlens.engine.reading.later import LaterRows
from coverlens.engine.runs.regions import Region
from coverlens.engine.runs.run import Run
from coverlens.engine.sources.intervals import IntervalOutcomes
from coverlens.engine.sources.outcomes import Outcomes
from coverlens.engine.sources.set_outcomes import SetOutcomes

type Ability = Literal[
    "levels", "methods", "calibration", "folds", "refits", "predictions", "models", "widths", "sets", "chances"
]


LACKING = {
    "widths": "needs intervals, and this run has sets of classes.",
    "sets": "needs sets of classes, and this run has intervals.",
    "chances": "needs the probabilities of classes, and this run has none.",
}
USUAL_LEVELS = (0.5, 0.8, 0.9, 0.95, 0.99)


@dataclass(frozen=True)
class BoundsRule:
    """What decides the intervals themselves."""

    level: float
    method: str
    calibrate: str | None

    @classmethod
    def own(cls, run: Run) -> BoundsRule:
        return cls(run.about.level, run.about.method, run.about.calibrate)


@dataclass(frozen=True)
class Remedied:
    """What was done about a shortfall, and to which intervals."""

    subject: str
    before: BoundsRule
    columns: list[str]
    targets: Sequence[Region] = ()


@dataclass(frozen=True)
class Source(ABC):
    run: Run
    methods: ClassVar[tuple[str, ...]]
    caveat: ClassVar[str | None] = None
    """In place of the headline, where falling short says nothing."""
    repair: ClassVar[str] = ""
    """What became of crossed bounds that are no longer crossed."""

    states_chances: ClassVar[bool] = False
    """Whether probabilities are what its owner brought to be judged, and not only a means to the sets."""

    def can(self, ability: Ability) -> bool:
        if ability not in LACKING:
            return self.offers(ability)
        about = self.run.about
        return {"widths": not about.classes, "sets": bool(about.classes)}.get(
            ability, bool(about.classes and not about.settings.get("set"))
        )

    def offers(self, ability: Ability) -> bool:
        """Those that depend on where the answers come from, and not on their kind."""
        return False

    def require(self, ability: Ability, subject: str) -> None:
        if not self.can(ability):
            raise NotApplicableError(f"{subject} {LACKING.get(ability) or self.limitation(ability)}")

    @memoized
    def outcomes(self, rule: BoundsRule, out_of_fold: bool) -> Outcomes:
        """For the held-out rows, followed on request by the training rows."""
        bounds = self.bounds(rule, out_of_fold)
        actual = self.run.actual()[: len(bounds)]
        if isinstance(bounds, Sets):
            return SetOutcomes.of(actual, self.run.truths().head(len(bounds)), bounds, rule.level)
        assert isinstance(bounds, Bounds)
        return IntervalOutcomes.of(actual, bounds, rule.level)

    def bounds(self, rule: BoundsRule, out_of_fold: bool) -> Answers:
        return answers_in(self.run.record.frame("bounds"), self.run.about.classes)

    def levels(self) -> list[float]:
        """Those to offer, if it has others."""
        return sorted({*USUAL_LEVELS, self.run.about.level})

    def models(self) -> list[str]:
        return []

    def chosen(self) -> dict[str, Any]:
        """The keys that a link needs in order to open this very run."""
        return {}

    def batch(self, new: LaterRows, trusted: frozenset[str]) -> dict[str, pl.DataFrame]:
        """What later rows add to its own frames."""
        return {"bounds": self.answer(BoundsRule.own(self.run), new, trusted).frame()}

    def covered_by_level(self, rule: BoundsRule, levels: Sequence[float], rows: Ints) -> dict[float, Mask]:
        """For those of the levels that it can give."""
        return {}

    def unanswered(self) -> tuple[slice, int]:
        """The rows with a true value and no interval, and how many more were only counted."""
        return slice(0), 0

    def confirming(self) -> Mask | None:
        """The held-out rows that the weak-spot search never sees, or None for all."""
        return None

    def bound_columns(self) -> dict[str, str]:
        """Those of the user's columns that hold the bounds themselves."""
        return {}

    def remedied(self, rule: BoundsRule) -> Remedied | None:
        name = rule.calibrate
        return Remedied(f"Calibrating by {name}", replace(rule, calibrate=None), [name]) if name else None

    def searched_as(self, rule: BoundsRule) -> BoundsRule:
        """The rule itself, or one under which the same rows are searched and covered."""
        return rule

    def familiar(self) -> slice:
        """The rows that later ones should resemble."""
        return slice(None)

    @abstractmethod
    def limitation(self, ability: Ability) -> str:
        """Why it lacks an ability, as the end of a sentence."""

    @abstractmethod
    def needs(self, rule: BoundsRule) -> list[str]:
        """The columns without which a later row has no interval."""

    @abstractmethod
    def answer(self, rule: BoundsRule, new: LaterRows, trusted: frozenset[str]) -> Answers:
        """Later rows' answers; NaN where there is none. `trusted` names packages that a stored model may use."""

    @abstractmethod
    def searched(self, rule: BoundsRule) -> tuple[Ints, Mask]:
        """The rows in which to search for weak spots, and which of them are covered."""

    @abstractmethod
    def baseline(self) -> Floats:
        """The true values from which “no model” learns."""

    @abstractmethod
    def row_names(self) -> dict[str, str]:
        """What its `audited` rows are called, and the `searched` ones."""
