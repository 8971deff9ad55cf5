"""A view: which intervals to judge, on which rows, by what standard."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from coverlens.engine.core.errors import InputError
from coverlens.engine.core.filter import OUTCOME, Filter
from coverlens.engine.core.names import find_column
from coverlens.engine.core.spec import METHODS, SET_METHODS, check_level
from coverlens.engine.core.text import listed
from coverlens.engine.intervals.ranks import miss_rate
from coverlens.engine.runs.columns import follows_outcome, is_derived, resolve_grouping
from coverlens.engine.runs.filters import expanded, require_common_values
from coverlens.engine.runs.run import Run
from coverlens.engine.sources import source_of
from coverlens.engine.sources.source import BoundsRule

NO_CALIBRATION = "none"
LARGEST_DEFAULT_TOLERANCE = 0.02


def default_tolerance(level: float) -> float:
    return min(miss_rate(level) / 5, LARGEST_DEFAULT_TOLERANCE)


@dataclass(frozen=True)
class View:
    rule: BoundsRule
    tolerance: float
    filters: tuple[Filter, ...] = ()
    out_of_fold: bool = False
    """Whether the training rows join the held-out ones."""
    confirming: bool = False
    """Whether only the rows count on which weak spots are confirmed."""

    @property
    def lowest_acceptable(self) -> float:
        return round(self.rule.level - self.tolerance, 12)

    def with_rule(self, **changes: object) -> View:
        return replace(self, rule=replace(self.rule, **changes))  # type: ignore[arg-type]


def make_view(
    run: Run,
    level: float | None = None,
    method: str | None = None,
    calibrate: str | None = None,
    tolerance: float | None = None,
    filters: tuple[Filter, ...] = (),
    out_of_fold: bool = False,
    confirming: bool = False,
    model: str | None = None,
) -> View:
    """Checks what was asked for against the run. Whatever is not given is the run's own."""
    if model and not find_column(model, [*filter(None, [run.about.model])]):
        source_of(run).require("models", "Choosing a model")
    rule = BoundsRule(_level(run, level), _method(run, method), _calibration_column(run, calibrate))
    if tolerance is not None and not 0 <= tolerance < rule.level:
        raise InputError(f"The tolerance must be a share from 0 up to the level, such as 0.02, not {tolerance:g}.")
    if out_of_fold:
        source_of(run).require("folds", "Adding the out-of-fold rows")
    resolved = tuple(_resolved(run, each) for each in filters)
    require_common_values(run, resolved)
    confirming = confirming and source_of(run).confirming() is not None
    return View(
        rule, default_tolerance(rule.level) if tolerance is None else tolerance, resolved, out_of_fold, confirming
    )


def _resolved(run: Run, condition: Filter) -> Filter:
    if not is_derived(run, condition.column):
        return expanded(run, replace(condition, column=resolve_grouping(run, condition.column)))
    if condition.values and condition.column != OUTCOME:
        raise InputError(f"“{condition.column}” takes only a range.")
    return condition


def _level(run: Run, level: float | None) -> float:
    if level is None:
        return run.about.level
    try:
        check_level(level)
    except ValueError as error:
        raise InputError(f"The level {error}.") from None
    if level != run.about.level:
        source_of(run).require("levels", "Another level")
    return level


def _method(run: Run, method: str | None) -> str:
    if method is None or method == run.about.method:
        return run.about.method
    methods: Sequence[str] = SET_METHODS if run.about.classes else METHODS
    if method not in methods:
        raise InputError(f"There is no method “{method}”. Choose {listed(methods, 'or')}.")
    source_of(run).require("methods", "Choosing a method")
    return method


def _calibration_column(run: Run, name: str | None) -> str | None:
    if name is None:
        return run.about.calibrate
    if name == NO_CALIBRATION and name not in run.about.columns:
        return None
    source_of(run).require("calibration", "Calibration by group")
    column = resolve_grouping(run, name)
    if follows_outcome(run, column):
        raise InputError(f"“{column}” follows from the target, which a new row does not have. Calibrate by another.")
    return column
