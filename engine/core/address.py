"""The URL is the whole state of a view. This reads it and builds new ones."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from urllib.parse import parse_qsl, quote, unquote, urlencode

from coverlens.engine.core.errors import InputError
from coverlens.engine.core.filter import Filter
from coverlens.engine.core.text import read_number

FILTER_PREFIXES = ("in.", "min.", "max.")
CARRIED_KEYS = ("model", "level", "method", "calibrate", "tolerance", "evidence")
PAGE_SIZE = 25
type Value = str | int | float | Sequence[str] | None


def not_a_filter(key: str) -> InputError:
    forms = "in.COLUMN=value, min.COLUMN=low or max.COLUMN=high"
    return InputError(f"“{key}” is not a filter. Write {forms}, joined by &.")


# A page has hundreds of links, which differ in one pair or two.
@lru_cache(maxsize=256)
def _path_text(path: tuple[str, ...]) -> str:
    return "/".join(quote(segment, safe="") for segment in path)


@lru_cache(maxsize=2048)
def _pair_text(pair: tuple[str, str]) -> str:
    return urlencode([pair], safe="(),")


@dataclass(frozen=True)
class Address:
    path: tuple[str, ...] = ()
    query: tuple[tuple[str, str], ...] = ()
    prefix: str = ""

    @classmethod
    def parse(cls, path: str, query: str, prefix: str = "") -> Address:
        segments = tuple(unquote(part) for part in path.removeprefix(prefix).split("/") if part)
        return cls(segments, tuple(parse_qsl(query.removeprefix("?"), keep_blank_values=True)), prefix)

    @property
    def href(self) -> str:
        return (
            f"{self.prefix}/{_path_text(self.path)}{'?' if self.query else ''}{'&'.join(map(_pair_text, self.query))}"
        )

    @classmethod
    def of_view(cls, filter: str | None = None, **keys: Value) -> Address:
        """From the keys of a `ViewSpec`."""
        address = cls.parse("", filter or "")
        for key, value in address.query:
            if not (key.startswith(FILTER_PREFIXES) and value):
                raise not_a_filter(key)
        return address.changed(keys)

    def all(self, key: str) -> list[str]:
        return [value for name, value in self.query if name == key]

    def get(self, key: str) -> str | None:
        return next((value for name, value in reversed(self.query) if name == key), None) or None

    def number(self, key: str) -> float | None:
        if (text := self.get(key)) is None:
            return None
        if math.isfinite(value := read_number(text)):
            return round(value / 100, 12) if text.strip().endswith("%") else value
        raise InputError(f"“{key}” must be a number, and “{text}” is not one.")

    def integer(self, key: str) -> int | None:
        value = self.number(key)
        if value is not None and not value.is_integer():
            raise InputError(f"“{key}” must be a whole number, and {value:g} is not one.")
        return None if value is None else int(value)

    def choice(self, key: str, options: Sequence[str]) -> str | None:
        if (value := self.get(key)) not in (None, *options):
            raise InputError(f"“{key}” cannot be “{value}”. It takes {', '.join(options)}.")
        return value

    def switch(self, key: str) -> bool | None:
        return {"true": True, "false": False, None: None}[self.choice(key, ("true", "false"))]

    @property
    def descending(self) -> bool:
        return self.choice("order", ("asc", "desc")) == "desc"

    def page_start(self, total: int) -> int:
        page, last = self.integer("page"), max(1, -(-total // PAGE_SIZE))
        if page is not None and not 1 <= page <= last:
            raise InputError(f"There is no page {page:,}: this table has {last:,}.")
        return ((page or 1) - 1) * PAGE_SIZE

    @property
    def filters(self) -> tuple[Filter, ...]:
        columns = (key.split(".", 1)[1] for key, _ in self.query if key.startswith(FILTER_PREFIXES))
        found = (
            Filter(name, tuple(dict.fromkeys(self.all(f"in.{name}"))), self.get(f"min.{name}"), self.get(f"max.{name}"))
            for name in dict.fromkeys(columns)
        )
        return tuple(condition for condition in found if condition != Filter(condition.column))

    def changed(self, changes: dict[str, Value] | None = None, **more: Value) -> Address:
        """None removes a key. Any change but of the page itself goes back to the first page."""
        changes = {"page": None} | (changes or {}) | more
        query = [(key, value) for key, value in self.query if key not in changes]
        for key, value in changes.items():
            values = [] if value is None else [value] if isinstance(value, str | int | float) else value
            query += [(key, str(each)) for each in values]
        return Address(self.path, tuple(query), self.prefix)

    def filtered(self, conditions: Iterable[Filter]) -> Address:
        """Each condition takes the place of any filter on its column. An empty one removes it."""
        changes: dict[str, Value] = {}
        for f in conditions:
            changes |= {f"in.{f.column}": f.values, f"min.{f.column}": f.low, f"max.{f.column}": f.high}
        return self.changed(changes)

    def settings(self) -> dict[str, list[str]]:
        """The keys that stand or fall together, by a name for them."""
        found: dict[str, list[str]] = {}
        for key, _ in self.query:
            name = f"the filter on {key.split('.', 1)[1]}" if key.startswith(FILTER_PREFIXES) else f"“{key}”"
            found.setdefault(name, []).append(key)
        return found

    def without(self, keys: Sequence[str]) -> Address:
        return replace(self, query=tuple(pair for pair in self.query if pair[0] not in keys))

    def unfiltered(self) -> Address:
        return self.filtered(Filter(condition.column) for condition in self.filters)

    def at(self, *path: str) -> Address:
        """The same query on another path."""
        return replace(self, path=path)

    def carried_to(self, *path: str) -> Address:
        """Another page, with the filters, level and method of this one."""
        kept = tuple(pair for pair in self.query if pair[0] in CARRIED_KEYS or pair[0].startswith(FILTER_PREFIXES))
        return Address(path, kept, self.prefix)

    def via_sign_in(self) -> Address:
        """The sign-in form, which then returns here. The query stays as it is: quoted again, a long one is too long."""
        return self.at("sign-in", *self.path)

    def bare(self, *path: str) -> Address:
        return Address(path, (), self.prefix)
