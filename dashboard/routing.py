"""From an address to a page in its frame, or to a page that says what is wrong."""

from collections.abc import Callable
from dataclasses import replace

import polars as pl
from dash import html

from dashboard.access import SignInRequiredError, Visitor, current_visitor
from dashboard.address import Address
from dashboard.context import RunContext
from dashboard.pages import (
    compare,
    deciles,
    folds,
    job,
    methods,
    new,
    overview,
    rows,
    runs,
    study,
    subgroups,
    weak_spots,
    widths,
)
from dashboard.ui import blocks
from dashboard.ui.blocks import Node, Page
from dashboard.ui.cautions import cautions, verdict_cautions
from dashboard.ui.shell import shell
from engine.audit.summary import NO_ROWS
from engine.errors import CoverlensError, InputError, NotApplicableError, NotFoundError, WithheldError

RUN_MODULES = {
    "overview": overview,
    "deciles": deciles,
    "subgroups": subgroups,
    "widths": widths,
    "weak-spots": weak_spots,
    "methods": methods,
    "folds": folds,
    "rows": rows,
}
RUN_TABLES: dict[str, Callable[[RunContext], pl.DataFrame]] = {
    **{name: module.table for name, module in RUN_MODULES.items()},
    "remedy": methods.remedy_table,
    "sweep": folds.sweep_table,
}
PROBLEM_TITLES = {
    InputError: "This view cannot be shown",
    NotFoundError: "Not found",
    NotApplicableError: "This does not apply here",
    WithheldError: "This is not public",
    SignInRequiredError: "Sign in to see this",
}


def render(visitor: Visitor, address: Address) -> tuple[list[Node], Page]:
    context = None
    try:
        context = _run_context(visitor, address)
        page = _run_page(context) if context else _site_page(visitor, address)
        return shell(visitor, address, page, context), page
    except CoverlensError as error:
        page = problem_page(error, address, context)
    try:
        return shell(visitor, address, page, context), page
    except CoverlensError:  # the run is too damaged even for its frame
        return shell(visitor, address, page, None), page


def problem_page(error: CoverlensError, address: Address, context: RunContext | None) -> Page:
    ways = [blocks.link("See all runs", address.plain("runs"), "button")]
    if isinstance(error, SignInRequiredError) or (isinstance(error, WithheldError) and current_visitor().can_sign_in):
        ways.insert(0, html.A("Sign in", href=address.via_sign_in().href, className="button"))
    if address.query and isinstance(error, InputError | NotApplicableError | WithheldError):
        ways.insert(0, blocks.link("Reset this view", address.plain(*address.path), "button primary"))
    elif context:
        ways.insert(0, blocks.link("Back to the overview", context.page(), "button primary"))
    return Page(PROBLEM_TITLES.get(type(error), "Something is wrong"), str(error), [blocks.actions(*ways)])


def _run_context(visitor: Visitor, address: Address) -> RunContext | None:
    match address.path:
        case () if newest := visitor.newest_run():
            return visitor.context(newest, address.at("runs", newest.id))
        case ("runs", reference) | ("runs", reference, _):
            return visitor.context(visitor.run(reference), address)
    return None


def _run_page(context: RunContext) -> Page:
    name = (*context.address.path, "overview")[2]
    if name not in RUN_MODULES:
        raise NotFoundError(f"A run has no page “{name}”.")
    if not context.selection.count:
        clear = blocks.link("Clear the filters", context.address.unfiltered(), "button primary")
        return Page("Nothing to show", NO_ROWS, [blocks.actions(clear)])
    page: Page = RUN_MODULES[name].page(context)
    notices = cautions(context) + ([] if name == "overview" else verdict_cautions(context))
    return replace(page, body=[html.Div(notices), *page.body])


def _site_page(visitor: Visitor, address: Address) -> Page:
    match address.path:
        case () | ("runs",):
            return runs.page(visitor, address)
        case ("compare",):
            return compare.page(visitor, address)
        case ("folds", _):
            return study.page(visitor, address)
        case ("new",):
            return new.page(visitor, address)
        case ("jobs", _):
            return job.page(visitor, address)
    raise NotFoundError("There is no page at this address.")
