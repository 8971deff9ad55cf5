"""A record that stores only what is new, seen as a whole one."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from coverlens.engine.store.record import Record

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True)
class Derived:
    own: Record
    base: Record

    @property
    def id(self) -> str:
        return self.own.id

    def frame(self, name: str, column: int | None = None) -> "pl.DataFrame":
        if name not in ("rows", "outcomes"):
            return self.own.frame(name, column)
        frame, order = self.base.frame(name, column), self.own.frame("order").to_series()
        return frame[order] if len(order) else frame

    def document(self, name: str) -> Any:
        return (self.base if name == "schema" else self.own).document(name)

    def blob(self, name: str) -> bytes:
        return self.own.blob(name)
