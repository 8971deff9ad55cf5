"""Every page, declared once. Routing, the menu, the report, the API and Python's plots all read this."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

import polars as pl

from coverlens.dashboard.access import Visitor
from coverlens.dashboard.pages import (
    classes,
    compare,
    deciles,
    folds,
    job,
    mend,
    methods,
    models,
    new,
    over_time,
    overview,
    probabilities,
    review,
    rows,
    runs,
    sizes,
    study,
    subgroups,
    trying,
    verify,
    weak_spots,
    widths,
)
from coverlens.dashboard.ui.blocks import Page
from coverlens.engine.building.pipeline import WINE
from coverlens.engine.core.address import Address
from coverlens.engine.queries import tables
from coverlens.engine.queries.context import RunContext
from coverlens.engine.queries.reviewing import reviews_of
from coverlens.engine.runs.clock import has_clock
from coverlens.engine.sources.source import Ability

type RunTable = Callable[[RunContext], pl.DataFrame]
type Test = Callable[[RunContext], bool]


def _always(_: RunContext) -> bool:
    return True


def _never(_: RunContext) -> bool:
    return False


@dataclass(frozen=True)
class RunPage:
    name: str
    question: str
    """With {} for what the run's answers are called."""
    build: Callable[[RunContext], Page]
    table: RunTable
    more_tables: Mapping[str, RunTable] = field(default_factory=dict)
    needs: Ability | None = None
    in_report: Test = _always
    in_menu: Test = _always
    label: str | None = None

    @property
    def title(self) -> str:
        return self.label or self.name.replace("-", " ").capitalize()

    def address(self, context: RunContext) -> Address:
        return context.page() if self is RUN_PAGES[0] else context.page(self.name)

    def applies(self, context: RunContext) -> bool:
        return self.in_menu(context) and (not self.needs or context.source.can(self.needs))

    def show(self, context: RunContext) -> Page:
        return replace(self.build(context), question=self.question.format(context.run.words.plural))


@dataclass(frozen=True)
class SitePage:
    path: tuple[str, ...]
    """The one in the menu. Its later parts may be anything."""
    title: str
    question: str
    build: Callable[[Visitor, Address], Page]
    for_editors: bool = False


RUN_PAGES = (
    RunPage("overview", "Do these {} hold?", overview.page, tables.overview),
    RunPage(
        "models",
        "Which model should we use?",
        models.page,
        tables.models,
        {"levels": tables.model_levels, "horizons": tables.model_horizons, "series": tables.series},
        "models",
    ),
    RunPage(
        "time",
        "Does the promise still hold?",
        over_time.page,
        tables.over_time,
        in_menu=lambda context: has_clock(context.run),
        label="Over time",
    ),
    RunPage("classes", "Is every class covered?", classes.page, tables.classes, {"confusion": tables.confused}, "sets"),
    RunPage(
        "probabilities",
        "Do the stated chances come true?",
        probabilities.page,
        tables.probabilities,
        {"reliability": tables.reliability_curve},
        "chances",
    ),
    RunPage("deciles", "Do they hold across the range?", deciles.page, tables.deciles),
    RunPage("subgroups", "For whom do they fail?", subgroups.page, tables.subgroups),
    RunPage("widths", "Where is the model unsure?", widths.page, tables.widths, needs="widths"),
    RunPage("sizes", "How much do the sets rule out?", sizes.page, tables.sizes, needs="sets", label="Set sizes"),
    RunPage("weak-spots", "What did nobody think to check?", weak_spots.page, tables.spots),
    RunPage(
        "methods",
        "Would another method do better?",
        methods.page,
        tables.methods,
        {"remedy": tables.calibrated_groups},
        "methods",
    ),
    RunPage("folds", "How much of this is luck?", folds.page, tables.folds, {"sweep": tables.sweep}, "folds", _never),
    RunPage(
        "rows",
        "Which ones?",
        rows.page,
        tables.rows,
        in_report=_never,
        in_menu=lambda context: not context.rows_withheld,
    ),
    RunPage(
        "mend",
        "What does a mend change?",
        mend.page,
        tables.mend,
        in_report=lambda context: bool(context.run.about.is_mended),
        in_menu=lambda context: context.is_insider or bool(context.run.about.is_mended),
    ),
    RunPage(
        "try", "What would it say of one row?", trying.page, tables.tried, {}, "predictions", _never, label="Try it"
    ),
    RunPage(
        "review",
        "What has been decided?",
        review.page,
        tables.reviews,
        in_report=lambda context: bool(reviews_of(context.store, context.entry)),
        in_menu=lambda context: context.is_insider,
    ),
)
RUN_TABLES = {name: table for page in RUN_PAGES for name, table in {page.name: page.table, **page.more_tables}.items()}
SITE_PAGES = (
    SitePage(("runs",), "All runs", "All runs", runs.page),
    SitePage(("compare",), "Compare", "What changed between two runs?", compare.page),
    SitePage(("folds", WINE), "Fold explorer", "How much of a cross-validated score is luck?", study.page),
    SitePage(("new",), "New audit", "New audit", new.page, for_editors=True),
    SitePage(("verify",), "", "Does this bundle hold what it claims?", verify.page),
    SitePage(("jobs", ""), "", "Background job", job.page),
)


def run_page_at(address: Address) -> RunPage | None:
    name = (*address.path, "overview")[2]
    return next((page for page in RUN_PAGES if page.name == name), None)
