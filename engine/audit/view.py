"""A view: which intervals to judge, on which rows, by what standard."""

from dataclasses import dataclass, replace
from typing import cast

from engine.audit.columns import follows_outcome, resolve_grouping
from engine.audit.filters import Filter, require_common_values
from engine.errors import InputError, NotApplicableError
from engine.intervals.ranks import miss_rate
from engine.run import Run
from engine.spec import METHODS, Method, check_level
from engine.text import level_text, listed

NO_CALIBRATION = "none"
LARGEST_DEFAULT_TOLERANCE = 0.02


def default_tolerance(level: float) -> float:
    return min(miss_rate(level) / 5, LARGEST_DEFAULT_TOLERANCE)


@dataclass(frozen=True)
class Rule:
    """What decides the intervals themselves."""

    level: float
    method: Method | None
    calibrate: str | None

    @classmethod
    def own(cls, run: Run) -> "Rule":
        return cls(run.about.level, run.about.method, run.about.calibrate)


@dataclass(frozen=True)
class View:
    rule: Rule
    tolerance: float
    filters: tuple[Filter, ...] = ()
    out_of_fold: bool = False
    """Whether the training rows join the held-out ones."""

    @property
    def lowest_acceptable(self) -> float:
        return round(self.rule.level - self.tolerance, 12)

    def with_rule(self, **changes: object) -> "View":
        return replace(self, rule=replace(self.rule, **changes))  # type: ignore[arg-type]


def make_view(
    run: Run,
    level: float | None = None,
    method: str | None = None,
    calibrate: str | None = None,
    tolerance: float | None = None,
    filters: tuple[Filter, ...] = (),
    out_of_fold: bool = False,
) -> View:
    """Checks what was asked for against the run. Whatever is not given is the run's own."""
    rule = Rule(_level(run, level), _method(run, method), _calibration_column(run, calibrate))
    if tolerance is not None and not 0 <= tolerance < rule.level:
        raise InputError(f"The tolerance must be a share from 0 up to the level, such as 0.02, not {tolerance:g}.")
    if out_of_fold:
        run.require_folds("Adding the out-of-fold rows")
    resolved = tuple(replace(f, column=resolve_grouping(run, f.column)) for f in filters)
    require_common_values(run, resolved)
    return View(rule, default_tolerance(rule.level) if tolerance is None else tolerance, resolved, out_of_fold)


def _level(run: Run, level: float | None) -> float:
    if level is None:
        return run.about.level
    try:
        check_level(level)
    except ValueError as error:
        raise InputError(f"The level {error}.") from None
    if run.imported and level != run.about.level:
        raise NotApplicableError(
            f"These intervals were imported at {level_text(run.about.level)} and exist at no other level. "
            f"Import the {level_text(level)} bounds as a run of their own."
        )
    return level


def _method(run: Run, method: str | None) -> Method | None:
    if method is None or (run.imported and method == "imported"):
        return run.about.method
    if method not in METHODS:
        raise InputError(f"There is no method “{method}”. Choose {listed(METHODS, 'or')}.")
    run.require_folds("Choosing a method")
    return cast(Method, method)


def _calibration_column(run: Run, name: str | None) -> str | None:
    if name is None:
        return run.about.calibrate
    if name == NO_CALIBRATION and name not in run.about.columns:
        return None
    run.require_folds("Calibration by group")
    column = resolve_grouping(run, name)
    if follows_outcome(run, column):
        raise InputError(f"“{column}” follows from the target, which a new row does not have. Calibrate by another.")
    return column
