"""Validated settings, from flags, a TOML file or the New audit page. docs/reference.md describes each key."""

import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, StrictFloat, ValidationError, model_validator

from engine.errors import InputError
from engine.limits import MAX_FOLDS

Kind = Literal["number", "category", "date", "ignored"]
Method = Literal["cv-plus", "pooled", "split-cqr", "split-residual", "uncalibrated"]
METHODS: tuple[Method, ...] = get_args(Method)


def check_level(level: float) -> float:
    if not 0 < level < 1:
        raise ValueError(f"must lie between 0 and 1, such as 0.9 for 90%, and {level:g} does not")
    return level


Level = Annotated[float, AfterValidator(check_level)]


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True, defer_build=True)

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
        return f"“{key}” is required: pass --{key} or set it in the spec."
    if problem["type"] == "extra_forbidden":
        return f"“{key}” is not a setting. Check its spelling."
    if problem["type"] == "value_error":
        return f"“{key}” {problem['ctx']['error']}." if key else f"{problem['ctx']['error']}."
    return f"“{key}” cannot be “{problem['input']}”: {problem['msg'].replace('Input', 'it', 1)}."


class Reading(Settings):
    """How to read a file, where the file alone does not settle it."""

    sheet: str | None = None
    encoding: str | None = None
    decimal: Literal[".", ","] | None = None
    date_order: Literal["day-first", "month-first"] | None = None
    missing: tuple[str, ...] = ()
    not_missing: tuple[str, ...] = ()
    types: dict[str, Kind] = {}
    derive: dict[str, str] = {}
    rename: dict[str, str] = {}
    filter: str | None = None


class Labels(Settings):
    """They can change without changing the id."""

    name: str | None = Field(default=None, min_length=1, max_length=200)
    public: bool | None = None
    public_rows: bool | None = None


class Source(Reading, Labels):
    """What runs, imports and studies have in common."""

    data: str
    drop: tuple[str, ...] = ()
    group: str | None = None
    duplicates: Literal["auto", "together", "independent"] = "auto"
    seed: int = Field(default=42, ge=0, lt=2**32)
    simulated: bool = False


class Estimator(Settings):
    """A scikit-learn-style model, by import path."""

    estimator: str | None = None
    params: dict[str, Any] = {}
    scale: bool = False


class RunSpec(Source, Estimator):
    target: str
    features: tuple[str, ...] = ()
    by: tuple[str, ...] = ()
    time: str | None = None
    level: Level = 0.9
    method: Method = "cv-plus"
    calibrate: str | None = None
    floor: StrictFloat | Literal["auto", "none"] = "auto"
    folds: int = Field(default=5, ge=2, le=MAX_FOLDS)
    holdout: float = Field(default=0.2, gt=0, lt=1)
    test: str | None = None
    quantile_param: str | None = None
    tune: Literal["once", "nested"] | None = None
    search: dict[str, list[Any]] = {}
    scheduler: str | None = None

    @model_validator(mode="after")
    def _model_settings_agree(self) -> Self:
        if not self.estimator and (self.params or self.quantile_param or self.search or self.scale):
            raise ValueError("“params”, “quantile_param”, “search” and “scale” need an “estimator”")
        if self.estimator and bool(self.tune) != bool(self.search):
            raise ValueError("To tune your own estimator, set both “tune” and a [search] table of values to try")
        return self


class ImportSpec(Source):
    actual: str
    lower: str
    upper: str
    level: Level
    by: tuple[str, ...] = ()
    time: str | None = None
    origin: str | None = None


class Candidate(Estimator):
    name: str
    estimator: str


class StudySpec(Source):
    target: str
    features: tuple[str, ...] = ()
    task: Literal["classification", "regression"] | None = None
    candidates: tuple[Candidate, ...] = ()
    repeats: int = Field(default=20, ge=2, le=100)
    max_rows: int = Field(default=2_000, ge=20)
    scheduler: str | None = None


def given(flags: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in flags.items() if value is not None and value not in ([], ())}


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
    for key in ("data", "test"):
        if isinstance(keys.get(key), str) and not keys[key].startswith("kaggle:"):
            keys[key] = str(path.parent / keys[key])
    return {"name": path.stem} | keys | given(flags)
