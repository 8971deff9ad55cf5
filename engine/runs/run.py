"""A finished run, read lazily from its record.

Rows are in one order everywhere: the held-out rows, then the training rows or an import's rows that have no interval.
"""

from collections.abc import Iterator, Set
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import polars as pl
from pydantic import BaseModel, Field

from coverlens.engine.core.arrays import Floats, Ints
from coverlens.engine.core.identity import REVISION, digest
from coverlens.engine.core.memo import memoized
from coverlens.engine.core.names import resolve_column
from coverlens.engine.core.spec import ColumnKind
from coverlens.engine.core.words import INTERVALS, SETS, Words
from coverlens.engine.intervals.class_fits import ClassFits
from coverlens.engine.intervals.fits import Fits
from coverlens.engine.reading.schema import Schema
from coverlens.engine.store.layers import Layer
from coverlens.engine.store.record import Record

if TYPE_CHECKING:
    from coverlens.engine.store.cache import Cache

FEW_COLUMNS = 50
type UnitKind = Literal["cluster", "copy", "entity", "time", "origin", "fold"]
"""A cluster is the rows that no split may part."""


class About(BaseModel):
    """`about.json`: what was audited, how, and what was decided on the way."""

    created: str
    files: list[dict[str, str]]
    versions: dict[str, str]
    settings: dict[str, Any]
    simulated: bool
    target: str
    classes: list[str] = []
    """If the target has any. True values are then places in this list."""
    level: float
    source: str
    method: str
    estimator_object: str | None = None
    """Describes an estimator that was passed in Python. Only its fits are stored, so it cannot be swept."""
    has_models: bool = False
    parent: str | None = None
    """The run that it was made from."""
    is_judged: bool = True
    """Whether its summary and suspects are stored."""
    is_mended: bool = False
    batches: int = 0
    model: str | None = None
    """For a backtest, the one on view."""
    calibrate: str | None = None
    floor: float | None = None
    seed: int
    columns: dict[str, ColumnKind]
    percent_columns: list[str] = []
    """The columns of probabilities that were written as 45%."""
    features: list[str] = []
    audited: list[str]
    searched: list[str]
    """The columns that a weak spot may be described by."""
    outcome_columns: list[str]
    """The target, imported bounds, and columns that follow from the target."""
    leaks: list[str] = []
    """One sentence for each feature, or set of features, that gives the target away."""
    left_out: dict[str, list[str]] = {}
    """For those of the leaks that were broken, the columns that were left out."""
    time: str | None = None
    origin: str | None = None
    entity: str | None = None
    horizon: str | None = None
    series: list[str] = []
    """With the time and the horizon, these columns say which forecast of a backtest a row is."""
    forward: bool = False
    """Whether the held-out rows come after the training rows, whose folds are then runs of dates."""
    split: str | None = None
    """For a fitted run with time, how it was split, in words."""
    rows_read: int
    rows_used: int
    rows_audited: int
    rows_waiting: int = 0
    target_mean: float | None
    notes: list[str]
    smallest_group: int = Field(default=0, exclude=True)
    """Set where the rows are withheld: nothing is shown of fewer rows than this."""

    @property
    def is_tracked(self) -> bool:
        return bool(self.settings.get("track"))


class Run:
    def __init__(self, record: Record, cache: Cache | None = None) -> None:
        self.id, self.record, self.cache = record.id, record, cache

    def __hash__(self) -> int:
        return hash(self.id)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Run) and other.record == self.record

    @cached_property
    def about(self) -> About:
        return About.model_validate(self.record.document("about"))

    @cached_property
    def schema(self) -> Schema:
        return Schema.model_validate(self.record.document("schema"))

    @property
    def words(self) -> Words:
        return SETS if self.about.classes else INTERVALS

    def layers(self) -> Iterator[Record]:
        """Its record, and each one below that."""
        record = self.record
        while isinstance(record, Layer):
            yield record
            record = record.inner
        yield record

    @cached_property
    def base(self) -> Run:
        """As it is without its mend."""
        below = (Run(record, self.cache) for record in self.layers())
        return next((run for run in below if not run.about.is_mended), self) if self.about.is_mended else self

    @cached_property
    def root(self) -> Run:
        """As it was fitted or imported."""
        return Run([*self.layers()][-1], self.cache)

    @property
    def held_out(self) -> slice:
        return slice(0, self.about.rows_audited)

    @property
    def training(self) -> slice:
        return slice(self.about.rows_audited, None)

    def query_key(self, *parts: object) -> str:
        about = self.about
        return digest(
            REVISION, self.id, about.smallest_group, about.source, about.model, about.level, *map(repr, parts)
        )

    def resolve(self, name: str) -> str:
        return resolve_column(name, self.about.columns)

    @memoized
    def column(self, name: str) -> pl.Series:
        return self.stored_column(name).rechunk()

    def stored_column(self, name: str) -> pl.Series:
        """Neither copied into one piece nor kept, for those who go through it once."""
        return self.record.frame("rows", list(self.about.columns).index(name)).to_series().alias("")

    def columns(self, names: Set[str]) -> dict[str, pl.Series]:
        """Each read parses the metadata of every column, so most of a wide table is read in one go."""
        if len(names) <= max(FEW_COLUMNS, len(self.about.columns) / 2):
            return {name: self.column(name) for name in names}
        stored = self.record.frame("rows").to_dict()
        return {name: stored[name].alias("") for name in self.about.columns if name in names}

    @memoized
    def actual(self) -> Floats:
        return self.record.frame("outcomes")["actual"].to_numpy()

    def truths(self) -> pl.Series:
        """As users know them."""
        return self.column(self.about.target) if self.about.classes else pl.Series(self.actual())

    @memoized
    def file_rows(self) -> Ints:
        return self.record.frame("outcomes")["row"].to_numpy()

    @memoized
    def units(self, kind: UnitKind) -> Ints | None:
        """Each row's unit of this kind, if the run has any. Dates and origins count in order; −1 is a missing one."""
        outcomes = self.record.frame("outcomes")
        return outcomes[kind].cast(pl.Int64).fill_null(-1).to_numpy() if kind in outcomes else None

    def training_units(self, kind: UnitKind) -> Ints | None:
        return None if (units := self.units(kind)) is None else units[self.training]

    @memoized
    def fits(self) -> Fits | ClassFits:
        frames = self.record.frame("out-of-fold"), self.record.frame("held-out")
        actual, classes = self.actual()[self.training], self.about.classes
        return ClassFits.from_frames(classes, actual, *frames) if classes else Fits.from_frames(actual, *frames)
