"""What a page is asked for: a run or a study, and an address read into a validated view."""

import re
from dataclasses import dataclass, replace
from functools import cached_property

from dashboard.address import FILTER_PREFIXES, Address
from engine.audit.columns import resolve_grouping
from engine.audit.disclosure import require_crowd, without_rows
from engine.audit.selection import Selection
from engine.audit.view import View, make_view
from engine.errors import InputError
from engine.opening import open_run
from engine.run import Run
from engine.store import Store
from engine.store.shelf import Entry
from engine.table import plain

PAGE_KEYS = {
    "level", "method", "calibrate", "tolerance", "edit", "by", "cross", "evidence", "show",
    "sort", "order", "page", "x", "k", "a", "b",
}  # fmt: skip


def not_a_filter(key: str) -> InputError:
    return InputError(
        f"“{key}” is not a filter. Write in.COLUMN=value, min.COLUMN=low or max.COLUMN=high, joined by &."
    )


@dataclass(frozen=True)
class RunContext:
    store: Store
    entry: Entry
    address: Address
    printing: bool = False
    """In a report there are no controls, and tables are whole."""
    rows_withheld: bool = False

    @cached_property
    def run(self) -> Run:
        run = open_run(self.store, self.entry.id)
        return without_rows(run) if self.rows_withheld else run

    @cached_property
    def view(self) -> View:
        address = self.address
        for key, value in address.query:
            # Keys that trackers add are harmless. A mistyped filter is not: the numbers would pass for filtered.
            if key.startswith(FILTER_PREFIXES) and not value:  # such as min.Price>5
                raise not_a_filter(key)
            if key not in PAGE_KEYS and not key.startswith(FILTER_PREFIXES):
                is_column = plain(key) in map(plain, self.run.about.columns)
                if is_column or not re.fullmatch(r"[\w-]+", key):
                    raise not_a_filter(key)
        return make_view(
            self.run,
            level=address.number("level"),
            method=address.get("method"),
            calibrate=address.get("calibrate"),
            tolerance=address.number("tolerance"),
            filters=address.filters,
            out_of_fold=address.choice("evidence", ("held-out", "all")) == "all",
        )

    @cached_property
    def selection(self) -> Selection:
        selection = Selection(self.run, self.view)
        require_crowd(selection)
        require_crowd(selection.held_out_only())
        return selection

    def column(self, key: str) -> str | None:
        name = self.address.get(key)
        return name and resolve_grouping(self.run, name)

    def page(self, *name: str) -> Address:
        """One of this run's pages, with the same filters, level and method."""
        return self.address.carried_to("runs", self.entry.id, *name)

    def api(self, file: str) -> Address:
        return self.address.at("api", "runs", self.entry.id, file).changed(edit=None, page=self.address.get("page"))


def at_level(context: RunContext, level: str | float) -> RunContext:
    """An import has only its own level."""
    return replace(context, address=context.address.changed(level=None if context.run.imported else level))


def compared(first: RunContext, second: RunContext) -> tuple[RunContext, RunContext]:
    """Both at one level where they can be: the link's, or else an import's, or else A's."""
    a, b = (replace(context, address=context.address.changed(evidence=None)) for context in (first, second))
    level = a.address.get("level") or (b if b.run.imported and not a.run.imported else a).run.about.level
    return at_level(a, level), at_level(b, level)
