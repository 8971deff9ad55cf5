"""A run, or an exported mend of an import, as a function from later rows to their intervals."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from coverlens.engine.intervals.answers import Answers
from coverlens.engine.predicting.cautions import Cautions
from coverlens.engine.reading.later import LaterRows, read_like
from coverlens.engine.reading.schema import Schema
from coverlens.engine.reading.sheet import Sheet
from coverlens.engine.runs.run import Run
from coverlens.engine.sources import source_of
from coverlens.engine.sources.imported import brought
from coverlens.engine.sources.margins import Margins
from coverlens.engine.sources.source import BoundsRule


class Predictor(ABC):
    @property
    @abstractmethod
    def schema(self) -> Schema: ...

    @abstractmethod
    def predict(self, sheet: Sheet) -> pl.DataFrame:
        """`lower` and `upper`, or `set`, null where a row has none, and whatever can be said of them."""


@dataclass(frozen=True)
class RunPredictor(Predictor):
    run: Run
    rule: BoundsRule
    cautions: Cautions
    trusted: frozenset[str] = frozenset()

    @property
    def schema(self) -> Schema:
        return self.run.schema

    def read(self, sheet: Sheet, schema: Schema | None = None, more: Sequence[str] = ()) -> LaterRows:
        needed, bounds = source_of(self.run).needs(self.rule), source_of(self.run.base).bound_columns().values()
        clocks = [name for name in (self.run.about.time, self.run.about.origin) if name in self.schema.columns]
        wanted = [*self.cautions.column_names(), *more, *clocks * self.run.about.is_tracked]
        return read_like(sheet, schema or self.schema, needed, wanted, bounds)

    def bounds(self, new: LaterRows) -> Answers:
        return source_of(self.run).answer(self.rule, new, self.trusted)

    def predict(self, sheet: Sheet) -> pl.DataFrame:
        bounds = self.bounds(new := self.read(sheet))
        return pl.DataFrame(bounds.written() | self.cautions.columns(new, bounds))


@dataclass(frozen=True)
class MarginsPredictor(Predictor):
    margins: Margins

    @property
    def schema(self) -> Schema:
        assert self.margins.reading
        return self.margins.reading

    def predict(self, sheet: Sheet) -> pl.DataFrame:
        names = self.margins.bounds
        new = read_like(sheet, self.schema, [*names.values(), *self.margins.column_names()], bounds=names.values())
        return pl.DataFrame(self.margins.apply(brought(new, names), new.table.columns).written())
