"""From an address to a page in its frame, or to a page that says what is wrong."""

from dataclasses import replace

from dash import html

from coverlens.dashboard.access import SignInRequiredError, Visitor, current_visitor
from coverlens.dashboard.pages.registry import SITE_PAGES, run_page_at
from coverlens.dashboard.shell import shell
from coverlens.dashboard.ui import blocks
from coverlens.dashboard.ui.blocks import Node, Page
from coverlens.dashboard.ui.cautions import cautions, verdict_cautions
from coverlens.engine.audit.summary import NO_ROWS
from coverlens.engine.core.address import Address
from coverlens.engine.core.errors import CoverlensError, InputError, NotApplicableError, NotFoundError, WithheldError
from coverlens.engine.core.flags import worded_for
from coverlens.engine.queries.context import RunContext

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
    ways = [blocks.link("See all runs", address.bare("runs"), "button")]
    if isinstance(error, SignInRequiredError) or (isinstance(error, WithheldError) and current_visitor().can_sign_in):
        ways.insert(0, html.A("Sign in", href=address.via_sign_in().href, className="button"))
    if address.query and isinstance(error, InputError | NotApplicableError | WithheldError):
        ways.insert(0, blocks.link("Reset this view", address.bare(*address.path), "button primary"))
    elif context:
        ways.insert(0, blocks.link("Back to the overview", context.page(), "button primary"))
    return Page(str(error), [blocks.actions(*ways)], question=PROBLEM_TITLES.get(type(error), "Something is wrong"))


def _run_context(visitor: Visitor, address: Address) -> RunContext | None:
    match address.path:
        case () if newest := visitor.newest_run():
            return visitor.context(newest, address.at("runs", newest.id))
        case ("runs", reference) | ("runs", reference, _):
            return visitor.context(visitor.run(reference), address)
    return None


def _run_page(context: RunContext) -> Page:
    if (declared := run_page_at(context.address)) is None:
        raise NotFoundError(f"A run has no page “{context.address.path[2]}”.")
    if not context.selection.count:
        clear = blocks.link("Clear the filters", context.address.unfiltered(), "button primary")
        return Page(NO_ROWS, [blocks.actions(clear)], question="Nothing to show")
    page = declared.show(context)
    notices = cautions(context) + ([] if declared.name == "overview" else verdict_cautions(context))
    return replace(page, body=[html.Div(notices), *page.body])


def _site_page(visitor: Visitor, address: Address) -> Page:
    path = address.path or ("runs",)
    for declared in SITE_PAGES:
        if (path[0], len(path)) == (declared.path[0], len(declared.path)):
            with worded_for("form"):
                page = declared.build(visitor, address)
            return replace(page, question=page.question or declared.question)
    raise NotFoundError("There is no page at this address.")
