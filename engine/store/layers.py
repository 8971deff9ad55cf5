"""A run that is made from another stores only what is new. Layers over its root record show it as a whole one."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel, ConfigDict

from coverlens.engine.store.record import Record

if TYPE_CHECKING:
    import polars as pl


class Batch(BaseModel):
    """One `add`. Its frame is one file, which every later run shares."""

    model_config = ConfigDict(frozen=True, defer_build=True)
    frame: str
    file: str
    sha256: str
    content: str
    """A digest of the rows as they were understood."""


class Stack(BaseModel):
    """`stack.json`: what lies over the root, from the bottom up."""

    model_config = ConfigDict(frozen=True, defer_build=True)
    batches: tuple[Batch, ...] = ()
    model: str | None = None
    level: float | None = None
    """These two pick from a backtest."""
    is_mended: bool = False
    earlier: tuple[str, ...] = ()
    """The runs that differ from this one only in having fewer batches."""


@dataclass(frozen=True)
class Layer:
    """It answers as the record below, except where a subclass says otherwise."""

    inner: Record

    @property
    def id(self) -> str:
        return self.inner.id

    def frame(self, name: str, column: int | None = None) -> pl.DataFrame:
        return self.inner.frame(name, column)

    def document(self, name: str) -> Any:
        return self.inner.document(name)

    def blob(self, name: str) -> bytes:
        return self.inner.blob(name)


@dataclass(frozen=True)
class Judged(Layer):
    """The top one, with the results that were stored when the run was made."""

    own: Record

    @property
    def id(self) -> str:
        return self.own.id

    def document(self, name: str) -> Any:
        if name == "about":
            own = self.own.document(name)
            return self.inner.document(name) | {key: own[key] for key in ("created", "versions", "parent", "is_judged")}
        return (self.own if name in ("summary", "suspects") else self.inner).document(name)
