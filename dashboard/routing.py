"""From an address to a page in its frame, or to a page that says what is wrong."""

from contextlib import suppress
from dataclasses import dataclass, replace

from coverlens.dashboard.access import SignInRequiredError, Visitor, current_visitor
from coverlens.dashboard.pages.registry import SITE_PAGES, SitePage, run_page_at
from coverlens.dashboard.pages.review import notes_on_view
from coverlens.dashboard.shell import shell
from coverlens.dashboard.ui import blocks, html
from coverlens.dashboard.ui.blocks import Node, Page
from coverlens.dashboard.ui.cautions import cautions, verdict_cautions
from coverlens.engine.audit.summary import NO_ROWS
from coverlens.engine.core.address import Address
from coverlens.engine.core.errors import (
    CoverlensError,
    DeletedError,
    InputError,
    NotApplicableError,
    NotFoundError,
    WithheldError,
)
from coverlens.engine.core.flags import worded_for
from coverlens.engine.queries.context import RunContext
from coverlens.engine.runs.filters import narrowed

PROBLEM_TITLES = {
    InputError: "This view cannot be shown",
    DeletedError: "Deleted",
    NotFoundError: "Not found",
    NotApplicableError: "This does not apply here",
    WithheldError: "This is not public",
    SignInRequiredError: "Sign in to see this",
}


ARRANGING_KEYS = {"sort", "order", "page", "show", "edit"}
LONGEST_PLAIN_LINK = 2_000
MOST_SUSPECTS = 12
SETTING_ERRORS = InputError, NotApplicableError, WithheldError


@dataclass(frozen=True)
class Screen:
    content: list[Node]
    page: Page
    address: Address
    """The one that was shown, which lacks any setting that had to be dropped."""
    notice: str = ""


def render(visitor: Visitor, address: Address, is_step: bool = False) -> Screen:
    """A setting that does not apply is dropped, with a notice, if the visitor has just made a step on the page.

    A link with such a setting gets no figures, which could pass for those that its sender meant.
    """
    notices: list[str] = []
    contexts: dict[Address, RunContext | None] = {}
    while isinstance(page := _attempt(visitor, address, contexts), SETTING_ERRORS):
        name, keys = _culprit(visitor, address, page)
        if keys and (is_step or ARRANGING_KEYS.issuperset(keys)):
            notices += [] if is_step and ARRANGING_KEYS.issuperset(keys) else [f"Dropped {name}. {page}"]
            address = address.without(keys)
        elif is_step and isinstance(page, NotApplicableError) and len(address.path) > 2:
            notices.append(f"This is the Overview. {page}")
            address = address.at(*address.path[:2])
        else:
            page = _explained(page, address, name, keys) if keys else page
            break
    context = None
    with suppress(CoverlensError):
        context = contexts[address] if address in contexts else _run_context(visitor, address)
        if context and len(address.href) > LONGEST_PLAIN_LINK and isinstance(page, Page) and page.has_figures:
            address = address.unfiltered().filtered(narrowed(context.run, context.view.filters, []))
    page = page if isinstance(page, Page) else problem_page(page, address, context)
    page = replace(page, body=[html.Div([blocks.notice(each) for each in notices]), *page.body])
    try:
        content = shell(visitor, address, page, context)
    except CoverlensError:  # the run is too damaged even for its frame
        content = shell(visitor, address, page, None)
    return Screen(content, page, address, " ".join(notices))


def _attempt(visitor: Visitor, address: Address, contexts: dict[Address, RunContext | None]) -> Page | CoverlensError:
    """Leaves its context in `contexts`, so that the frame need not select the rows again."""
    try:
        context = contexts[address] = _run_context(visitor, address)
        return _run_page(context) if context else _site_page(visitor, address)
    except CoverlensError as error:
        return error


def _culprit(visitor: Visitor, address: Address, error: CoverlensError) -> tuple[str, list[str]]:
    """The latest setting without which the page opens or, failing that, without which this error goes away."""
    suspects = list(reversed(address.settings().items()))[:MOST_SUSPECTS]
    partial: list[tuple[str, list[str]]] = []
    for name, keys in suspects:
        for some in [[key] for key in dict.fromkeys(keys)] * (len(set(keys)) > 1) + [keys]:
            if isinstance(other := _attempt(visitor, address.without(some), {}), Page):
                return name, some
        partial += [(name, keys)] * (str(other) != str(error))
    return partial[0] if partial else ("", [])


def _explained(error: CoverlensError, address: Address, name: str, keys: list[str]) -> Page:
    drop = blocks.link(f"Drop {name}", address.without(keys), "button primary")
    declared = run_page_at(address) if address.path[:1] == ("runs",) and address.path[1:] else _site_page_at(address)
    page = problem_page(error, address, None, drop)
    return replace(page, question=declared.question.format("predictions")) if declared else page


def problem_page(error: CoverlensError, address: Address, context: RunContext | None, way: Node = None) -> Page:
    ways = [way or (context and blocks.link("Back to the overview", context.page(), "button primary"))]
    if isinstance(error, SignInRequiredError) or (isinstance(error, WithheldError) and current_visitor().can_sign_in):
        ways.append(html.A("Sign in", href=address.via_sign_in().href, className="button"))
    ways.append(blocks.link("See all runs", address.bare("runs"), "button"))
    title = next((title for kind, title in PROBLEM_TITLES.items() if isinstance(error, kind)), "Something is wrong")
    return Page(str(error), [blocks.actions(*ways)], has_figures=False, question=title)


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
        return Page(NO_ROWS, [blocks.actions(clear)], has_figures=False, question="Nothing to show")
    page = declared.show(context)
    notices = cautions(context) + ([] if declared.name == "overview" else verdict_cautions(context))
    notices += notes_on_view(context)
    return replace(page, body=[html.Div(notices), *page.body])


def _site_page_at(address: Address) -> SitePage | None:
    path = address.path or ("runs",)
    return next((page for page in SITE_PAGES if (path[0], len(path)) == (page.path[0], len(page.path))), None)


def _site_page(visitor: Visitor, address: Address) -> Page:
    if (declared := _site_page_at(address)) is None:
        raise NotFoundError("There is no page at this address.")
    with worded_for("form"):
        page = declared.build(visitor, address)
    return replace(page, question=page.question or declared.question)
