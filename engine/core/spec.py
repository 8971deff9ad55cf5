"""Validated settings. A key declared here is a spec key and a Python keyword and, with a `Flag`, a flag too."""

import inspect
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PositiveInt,
    StrictFloat,
    StringConstraints,
    ValidationError,
    model_validator,
)

from coverlens.engine.core.errors import InputError
from coverlens.engine.core.flags import FLAGS, Flag, setting
from coverlens.engine.core.limits import MAX_FOLDS
from coverlens.engine.core.text import listed

ColumnKind = Literal["number", "category", "date", "ignored"]
Method = Literal["cv-plus", "pooled", "split-cqr", "split-residual", "uncalibrated"]
SetMethod = Literal["lac", "aps"]
Duplicates = Literal["auto", "together", "independent"]
Task = Literal["classification", "regression"]
DateOrder = Literal["day-first", "month-first"]
ReviewKind = Literal["approve", "reject", "accept", "note"]
Remark = Annotated[str, StringConstraints(strip_whitespace=True, max_length=4_000)]
IF_AMBIGUOUS = "Where the file leaves it ambiguous."
METHODS: tuple[Method, ...] = get_args(Method)
SET_METHODS: tuple[SetMethod, ...] = get_args(SetMethod)


def _not_blank(name: str | None) -> str | None:
    if name is not None and not name.strip():
        raise ValueError("cannot be blank")
    return name and name.strip()


def check_level(level: float) -> float:
    if not 0 < level < 1:
        raise ValueError(f"must lie between 0 and 1, such as 0.9 for 90%, and {level:g} does not")
    return level


def _as_pairs(value: Any) -> Any:
    """From CLASS=COL, a mapping, or a column alone, whose class is then worked out."""
    items = value.items() if isinstance(value, dict) else [value] if isinstance(value, str) else value
    pairs = [each.rpartition("=")[::2] if isinstance(each, str) else each for each in items]
    return [[str(part) for part in pair] for pair in pairs]


Texts = Annotated[
    tuple[str, ...], BeforeValidator(lambda value: [value] if isinstance(value, str | int | float) else value)
]
LEVEL = Flag("The promised coverage, such as 0.9.", label="Level")
METHOD = Flag("cv-plus, pooled, split-cqr, split-residual or uncalibrated. For sets, lac or aps.")
Level = Annotated[float, AfterValidator(check_level), LEVEL]
Target = Annotated[str, Flag("The column to predict.", "COL", "Target")]
Predictors = Annotated[
    Texts, Flag("Predict from this column. Default: all usable.", "COL", "Predict from", "--feature")
]
By = Annotated[Texts, Flag("Audit the groups of this column.", "COL", "Audit by")]
Time = Annotated[str | None, Flag("When each row happened. Default: recognised.", "COL|none", "When each row happened")]
Calibrate = Annotated[str | None, Flag("Calibrate each group of this column on its own.", "COL")]
Tolerance = Annotated[float | None, Flag("The shortfall to tolerate. Default: (1 − level) / 5, up to 0.02.")]
Model = Annotated[str | None, Flag("One of a backtest's models. Default: the best.", "NAME")]
TaskOf = Annotated[Task | None, Flag("Default: from the target.", "classification|regression", "Task")]
Scheduler = Annotated[str | None, Flag("Send the fits to this Dask scheduler.", "ADDRESS")]


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True, defer_build=True)

    @classmethod
    def __pydantic_init_subclass__(cls, **options: Any) -> None:
        FLAGS.update(cls.flags())

    @classmethod
    def flags(cls) -> dict[str, Flag]:
        """Its own keys come before those that it inherits."""
        keys = [key for each in cls.__mro__ for key in inspect.get_annotations(each) if key in cls.model_fields]
        return {key: mark for key in keys for mark in cls.model_fields[key].metadata if isinstance(mark, Flag)}

    @classmethod
    def parse(cls, values: dict[str, Any]) -> Self:
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise InputError(
                " ".join({problem["loc"][:1]: _explain(problem) for problem in error.errors()}.values())
            ) from None


def _explain(problem: Any) -> str:
    key = ".".join(str(part) for part in problem["loc"] if not str(part).startswith("literal["))
    if problem["type"] == "missing":
        return f"“{key}” is required: give {setting(key)}."
    if problem["type"] == "extra_forbidden":
        return f"“{key}” is not a setting. Check its spelling."
    if problem["type"] == "value_error":
        return f"“{key}” {problem['ctx']['error']}." if key else f"{problem['ctx']['error']}."
    return f"“{key}” cannot be “{problem['input']}”: {problem['msg'].replace('Input', 'it', 1)}."


class Reading(Settings):
    """How to read a file, where the file alone does not settle it."""

    missing: Annotated[Texts, Flag("Cells with this text or number are missing.", "TEXT", "Missing markers")] = ()
    not_missing: Annotated[Texts, Flag("A real value that looks like a code.", "NUMBER", "Not missing")] = ()
    decimal: Annotated[Literal[".", ","] | None, Flag(IF_AMBIGUOUS, ".|,", "Decimal mark")] = None
    date_order: Annotated[DateOrder | None, Flag(IF_AMBIGUOUS, "day-first|month-first", "Date order")] = None
    sheet: Annotated[str | None, Flag("The workbook's sheet to read.", label="Sheet")] = None
    encoding: Annotated[str | None, Flag("The text's encoding, if it is misread.", label="Encoding")] = None
    types: dict[str, ColumnKind] = {}
    derive: dict[str, str] = {}
    rename: dict[str, str] = {}
    filter: str | None = None


class Labels(Settings):
    """They can change without changing the id."""

    name: Annotated[
        str | None, Field(max_length=200), AfterValidator(_not_blank), Flag("Default: the file's.", label="Name")
    ] = None
    public: Annotated[bool | None, Flag("Show it without sign-in.", name="--public/--private")] = None
    public_rows: Annotated[bool | None, Flag("Show its rows too.", name="--public-rows/--private-rows")] = None


class DataSpec(Reading, Labels):
    """What runs, imports and studies have in common."""

    data: Annotated[str, Flag("Use this file in place of the spec's.", "FILE")]
    drop: Annotated[Texts, Flag("Leave this column out.", "COL", "Leave out")] = ()
    group: Annotated[str | None, Flag("The column that names entities.", "COL|none", "Rows of one entity share")] = None
    duplicates: Annotated[Duplicates, Flag("How to treat exact copies of a row.", "together|independent")] = "auto"
    seed: Annotated[int, Field(ge=0, lt=2**32), Flag("Seeds the splits and the models. Default: 42.")] = 42
    simulated: bool = False


class Estimator(Settings):
    """A scikit-learn-style model, by import path."""

    estimator: Annotated[str | None, Flag("A scikit-learn-style regressor or classifier.", "dotted.Class")] = None
    params: dict[str, Any] = {}
    scale: bool = False


class RunSpec(DataSpec, Estimator):
    target: Target
    features: Predictors = ()
    by: By = ()
    time: Time = None
    task: TaskOf = None
    level: Level = 0.9
    method: Annotated[Literal[Method, SetMethod], METHOD] = "cv-plus"
    calibrate: Calibrate = None
    floor: StrictFloat | Literal["auto", "none"] = "auto"
    folds: Annotated[int, Field(ge=2, le=MAX_FOLDS), Flag("The number of folds. Default: 5.")] = 5
    holdout: float = Field(default=0.2, gt=0, lt=1)
    test: Annotated[str | None, Flag("Your own held-out rows.", "FILE")] = None
    quantile_param: str | None = None
    tune: Annotated[Literal["once", "nested"] | None, Flag("Search the model's settings.", "once|nested")] = None
    search: dict[str, list[Any]] = {}
    scheduler: Scheduler = None

    @model_validator(mode="after")
    def _model_settings_agree(self) -> Self:
        if not self.estimator and (self.params or self.quantile_param or self.search or self.scale):
            raise ValueError("“params”, “quantile_param”, “search” and “scale” need an “estimator”")
        if self.estimator and bool(self.tune) != bool(self.search):
            raise ValueError("To tune your own estimator, set both “tune” and a [search] table of values to try")
        return self


class Layout(Settings):
    """How a table of forecasts is laid out, where its column names do not say."""

    quantile: Annotated[str | None, Flag("With a row for each quantile: its level.", "COL", "Quantile level")] = None
    value: Annotated[str | None, Flag("With a row for each quantile: its value.", "COL", "Quantile value")] = None
    model_column: Annotated[str | None, Flag("Names each forecast's model.", "COL|none", "Model")] = None
    horizon: Annotated[str | None, Flag("How far ahead each forecast looks.", "COL", "Horizon")] = None
    horizon_days: Annotated[
        PositiveInt | None, Flag("The days in a step of the horizon, if no date is forecast.", "N", "Days in a step")
    ] = None


class ImportSpec(DataSpec, Layout):
    actual: Annotated[str | None, Flag("The true values.", "COL", "Actual value")] = None
    lower: Annotated[str | None, Flag("The lower bounds. A backtest needs none.", "COL", "Lower bound")] = None
    upper: Annotated[str | None, Flag("The upper bounds.", "COL", "Upper bound")] = None
    predicted: Annotated[str | None, Flag("Point predictions, in place of bounds.", "COL", "Predicted value")] = None
    set: Annotated[str | None, Flag("Prediction sets, such as cat|dog.", "COL", "Prediction set")] = None
    probability: Annotated[
        tuple[tuple[str, str], ...],
        BeforeValidator(_as_pairs),
        Flag("A class's probabilities. Two classes need only one.", "CLASS=COL", "Probabilities"),
    ] = ()
    level: Annotated[Level | None, LEVEL] = None
    model: Model = None
    by: By = ()
    time: Time = None
    origin: Annotated[str | None, Flag("When each forecast was made.", "COL|none", "When each forecast was made")] = (
        None
    )
    truth: Annotated[str | None, Flag("The true values, in a file of their own.", "FILE", "True values")] = None
    more_data: Texts = ()

    @model_validator(mode="after")
    def _has_bounds_or_points(self) -> Self:
        if bool(self.quantile) != bool(self.value):
            raise ValueError(f"Give both {setting('quantile')} and {setting('value')}, or neither")
        if self.is_backtest:
            return self
        kinds = [key for key in ("predicted", "set", "probability") if getattr(self, key)]
        if kinds[1:]:
            raise ValueError(f"Give either {setting(kinds[0])} or {setting(kinds[1])}")
        if kinds and (self.lower or self.upper):
            raise ValueError(f"Give either {setting(kinds[0])}, or {setting('lower')} and {setting('upper')}")
        if given := [key for key in ("model", *Layout.model_fields) if getattr(self, key)]:
            raise ValueError(f"{setting(given[0])} is for a backtest, whose bounds are found by their names")
        needed = ["actual"] * (not self.truth) + ["lower", "upper"] * (not kinds)
        needed += ["level"] * (not self.probability)
        if lacking := [f"“{key}” is required: give {setting(key)}" for key in needed if not getattr(self, key)]:
            raise ValueError(". ".join(lacking))
        return self

    @property
    def is_backtest(self) -> bool:
        return not (self.lower or self.upper or self.predicted or self.has_classes)

    @property
    def has_classes(self) -> bool:
        return bool(self.set or self.probability)

    @property
    def ends(self) -> list[str]:
        """The columns of the actual value and of its answer."""
        if self.has_classes:
            return [str(self.actual), *([self.set] if self.set else [column for _, column in self.probability])]
        return [str(self.actual), str(self.lower or self.predicted), str(self.upper or self.predicted)]


class MendSpec(Labels):
    by: Annotated[Texts, Flag("Mend each group of this column. Default: all that falls short.", "COL", "Audit by")] = ()
    track: Annotated[
        bool | None, Flag("Follow the recent misses. Default: if the alarm is on.", name="--track/--no-track")
    ] = None
    model: Model = None
    level: Annotated[float | None, LEVEL] = None
    method: Annotated[str | None, METHOD] = None
    calibrate: str | None = None


class Trust(Settings):
    trust: Annotated[Texts, Flag("Let the stored estimator use this package's code.", "PACKAGE")] = ()


class AddSpec(Trust):
    data: str
    key: Annotated[Texts, Flag("Match rows by this column. Default: all that are shared.", "COL", "Match by")] = ()


class Candidate(Estimator):
    name: str
    estimator: str


class StudySpec(DataSpec):
    target: Target
    features: Predictors = ()
    task: TaskOf = None
    candidates: tuple[Candidate, ...] = ()
    repeats: int = Field(default=20, ge=2, le=100)
    max_rows: int = Field(default=2_000, ge=20)
    scheduler: Scheduler = None


class ViewSpec(Settings):
    """How to look at a finished run. Each is a key of its links too."""

    model: Model = None
    level: Annotated[float | None, LEVEL] = None
    method: Annotated[str | None, METHOD] = None
    calibrate: Calibrate = None
    tolerance: Tolerance = None
    filter: Annotated[str | None, Flag("Filters as in a link: 'in.Brand=BMW&min.Year=2010'.", "QUERY")] = None


class ReviewSpec(Settings):
    reviewer: Annotated[Remark, Field(max_length=200), Flag("Your name.", "NAME", "Your name", "--as")] = ""
    approve: Annotated[bool, Flag("Approve the run.")] = False
    reject: Annotated[bool, Flag("Reject the run, which then fails check.")] = False
    accept: Annotated[Remark, Flag("Accept the finding with this id, or this part of one.", "FINDING")] = ""
    note: Annotated[Remark, Flag("Leave a note on the view.", "TEXT", "Note")] = ""
    reason: Annotated[Remark, Flag("Why. Required to accept.", "TEXT", "Reason")] = ""
    until: Annotated[Remark, Flag("The last day of an acceptance, such as 2030-03-31.", "DATE", "Until")] = ""

    @property
    def kinds(self) -> list[ReviewKind]:
        return [kind for kind in get_args(ReviewKind) if getattr(self, kind)]

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if len(self.kinds) != 1:
            raise ValueError(f"Give one of {listed([setting(key) for key in get_args(ReviewKind)], 'or')}")
        if not self.reviewer:
            raise ValueError(f"A review needs a name: give {setting('reviewer')}")
        if self.accept and not (self.reason and self.until):
            raise ValueError(
                f"An acceptance needs a reason and an end: give {setting('reason')} and {setting('until')}"
            )
        if self.until and not self.accept:
            raise ValueError(f"Only an acceptance ends, so leave out {setting('until')}")
        return self


def given(flags: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in flags.items() if value is not None and not _is_empty(value)}


def _is_empty(value: Any) -> bool:
    return isinstance(value, list | tuple) and not value


def read_toml(path: Path, noun: str) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read the {noun} {path}: {error}.") from None


def load_settings(source: str, flags: dict[str, Any]) -> dict[str, Any]:
    """The keys of a spec file, or just a data file, with the flags that were given laid over them."""
    path = Path(source)
    if path.suffix.lower() != ".toml":
        return {"data": source} | given(flags)
    keys = read_toml(path, "spec")
    if isinstance(keys.get("more_data"), list):
        keys["more_data"] = [str(path.parent / str(each)) for each in keys["more_data"]]
    for key in ("data", "test", "truth"):
        if isinstance(keys.get(key), str) and not keys[key].startswith("kaggle:"):
            keys[key] = str(path.parent / keys[key])
    return {"name": path.stem} | keys | given(flags)
