"""What any interface asks about: a run, and an address read into a validated view."""

import re
from dataclasses import dataclass, replace
from functools import cached_property

from coverlens.engine.audit.disclosure import require_crowd, without_rows
from coverlens.engine.audit.selection import Selection
from coverlens.engine.audit.view import View, make_view
from coverlens.engine.building.opening import open_run
from coverlens.engine.core.address import FILTER_PREFIXES, Address, not_a_filter
from coverlens.engine.core.errors import WithheldError
from coverlens.engine.core.filter import Filter
from coverlens.engine.core.names import find_column
from coverlens.engine.runs.columns import resolve_grouping
from coverlens.engine.runs.filters import narrowed
from coverlens.engine.runs.run import Run
from coverlens.engine.sources import source_of
from coverlens.engine.sources.source import Source
from coverlens.engine.store import Store
from coverlens.engine.store.entry import Entry

PAGE_KEYS = {
    "level", "method", "calibrate", "tolerance", "edit", "by", "cross", "evidence", "show",
    "sort", "order", "page", "x", "k", "a", "b", "upload", "model", "period", "series", "track", "key", "class",
}  # fmt: skip
INPUT_PREFIX = "is."


@dataclass(frozen=True)
class RunContext:
    store: Store
    entry: Entry
    address: Address
    printing: bool = False
    """In a report there are no controls, and tables are whole."""
    rows_withheld: bool = False
    is_insider: bool = True
    """Whether the reader has signed in, or needs not, and so sees reviews."""
    can_edit: bool = False
    user: str | None = None
    """The reader's name, under single sign-on."""

    @cached_property
    def run(self) -> Run:
        run = open_run(self.store, self.entry.id, self.address.get("model"), self.address.number("level"))
        return without_rows(run) if self.rows_withheld else run

    @property
    def source(self) -> Source:
        return source_of(self.run)

    @cached_property
    def view(self) -> View:
        address = self.address
        for key, value in address.query:
            # Keys that trackers add are harmless. A mistyped filter is not: the numbers would pass for filtered.
            if key.startswith(FILTER_PREFIXES):
                is_slip = not value  # such as min.Price>5
            elif key.startswith(INPUT_PREFIX):
                is_slip = False
            elif (key in ("model", "series") and not self.run.about.model) or (
                key == "class" and not self.run.about.classes
            ):
                is_slip = bool(find_column(key, self.run.about.columns))
            else:
                is_slip = key not in PAGE_KEYS and bool(
                    find_column(key, self.run.about.columns) or not re.fullmatch(r"[\w-]+", key)
                )
            if is_slip:
                raise not_a_filter(key)
        return make_view(
            self.run,
            level=address.number("level"),
            method=address.get("method"),
            model=address.get("model"),
            calibrate=address.get("calibrate"),
            tolerance=address.number("tolerance"),
            filters=address.filters,
            out_of_fold=address.choice("evidence", ("held-out", "all", "confirming")) == "all",
            confirming=address.get("evidence") == "confirming",
        )

    @cached_property
    def selection(self) -> Selection:
        selection = Selection(self.run, self.view)
        require_crowd(selection)
        require_crowd(selection.held_out_only())
        return selection

    def require_insider(self, subject: str) -> None:
        if not self.is_insider:
            raise WithheldError(f"{subject} is only for those who sign in.")

    def column(self, key: str) -> str | None:
        name = self.address.get(key)
        return name and resolve_grouping(self.run, name)

    def page(self, *name: str) -> Address:
        """One of this run's pages, with the same filters, level and method."""
        return self.address.carried_to("runs", self.entry.id, *name)

    def narrowed(self, *conditions: Filter) -> Address:
        """The Overview of those of this view's rows that meet the conditions."""
        return self.page().unfiltered().filtered(narrowed(self.run, self.view.filters, conditions))

    def linked(self, link: str) -> Address:
        """A finding's link, on this site."""
        path, _, query = link.partition("?")
        return replace(Address.parse(path, query), prefix=self.address.prefix)

    def api(self, file: str) -> Address:
        return self.address.at("api", "runs", self.entry.id, file).changed(edit=None)


def at_level(context: RunContext, level: str | float) -> RunContext:
    """If the run has no other, at its own."""
    return replace(context, address=context.address.changed(level=level if context.source.can("levels") else None))


def compared(first: RunContext, second: RunContext) -> tuple[RunContext, RunContext]:
    """Both at one level where they can be: the link's, or else that of a run with no other, or else A's.

    Two backtests are compared for one model where they can be: the link's, or else B's.
    """
    asked, level = first.address.get("model"), first.address.get("level")
    a, b = (
        replace(each, address=each.address.changed(evidence=None, model=None, level=None)) for each in (first, second)
    )
    model = asked or b.run.about.model
    a, b = (with_model(each, model if asked or model in each.source.models() else None) for each in (a, b))
    chosen = level or (b if a.source.can("levels") and not b.source.can("levels") else a).run.about.level
    return at_level(a, chosen), at_level(b, chosen)


def with_model(context: RunContext, model: str | None) -> RunContext:
    """If the run has no other, with its own."""
    return replace(context, address=context.address.changed(model=model if context.source.can("models") else None))
