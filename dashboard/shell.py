"""The frame around every page: navigation, the run picker, the level and method switches, and sharing."""

from coverlens.dashboard.access import Visitor
from coverlens.dashboard.pages.registry import RUN_PAGES, SITE_PAGES, run_page_at
from coverlens.dashboard.pages.review import note_button
from coverlens.dashboard.ui import html
from coverlens.dashboard.ui.blocks import Node, Page, link, opening, simulated_label
from coverlens.dashboard.ui.controls import (
    NAVIGATE,
    PICKER_RUNS,
    aria,
    copy_link,
    manage_menu,
    post_button,
    run_label,
    select,
)
from coverlens.dashboard.ui.filter_bar import filter_bar
from coverlens.engine.audit.view import NO_CALIBRATION
from coverlens.engine.audit.wording import METHOD_NAMES
from coverlens.engine.core.address import Address
from coverlens.engine.core.errors import InputError
from coverlens.engine.core.text import level_text
from coverlens.engine.queries.context import RunContext
from coverlens.engine.store.entry import Entry


def shell(visitor: Visitor, address: Address, page: Page, context: RunContext | None) -> list[Node]:
    top = [_run_bar(visitor, context, page.has_figures), filter_bar(context)] if context else [None, None]
    simulated = context and context.run.about.simulated
    article = html.Article([opening(page), *page.body], id="page", tabIndex=-1)
    return [_sidebar(visitor, address, context), html.Main([simulated_label() if simulated else None, *top, article])]


def _sidebar(visitor: Visitor, address: Address, context: RunContext | None) -> Node:
    def item(text: str, target: Address, current: bool) -> Node:
        return html.Li(link(text, target), **(aria(current="page") if current else {}))

    pages = []
    if context:
        shown = run_page_at(context.address)
        pages = [item(page.title, page.address(context), page is shown) for page in RUN_PAGES if page.applies(context)]
    places = [page for page in SITE_PAGES if page.title and (visitor.can_edit or not page.for_editors)]
    site = [item(page.title, address.bare(*page.path), address.path == page.path) for page in places]
    if visitor.can_sign_in:
        site.append(html.Li(html.A("Sign in", href=address.via_sign_in().href)))
    if visitor.signed_in:
        site.append(html.Li(post_button("Sign out", address.bare("sign-out"), "plain")))
    lists = [html.Ul(pages, className="run-pages") if pages else None, html.Ul(site, className="site-pages")]
    return html.Nav(
        html.Div([link("Coverlens", address.bare(), "brand"), *lists]), className="sidebar", **aria(label="Pages")
    )


def _run_bar(visitor: Visitor, context: RunContext, has_figures: bool) -> Node:
    address, about = context.address, context.run.about
    rest = address.path[2:]
    entries = {entry.id: entry for entry in [*visitor.runs()[:PICKER_RUNS], context.entry] if not entry.problem}

    def same_view(entry: Entry) -> str:
        """Filters and level carry over to a run of the same kind and target."""
        alike = entry.facts["target"] == about.target and entry.facts["method"] in context.source.methods
        return address.bare("runs", entry.id, *rest).href + "?" * alike

    runs = {same_view(entry): run_label(entry) for entry in entries.values()}
    controls = [select("Run", NAVIGATE, runs, same_view(context.entry), style="wide")]
    level, method = _level(address) or str(about.level), address.get("method") or about.method
    if (models := context.source.models())[1:]:
        controls.append(select("Model", "model", models, about.model, style="wide"))
    if context.source.can("levels"):
        levels = {str(each): level_text(each) for each in context.source.levels()}
        controls.append(select("Level", "level", levels | {level: level_text(float(level))}, level, style="narrow"))
    else:
        controls.append(html.Span(f"{METHOD_NAMES[about.method]} at {level_text(about.level)}", className="fixed"))
    if context.source.can("methods"):
        controls.append(
            select("Method", "method", {name: METHOD_NAMES[name] for name in context.source.methods}, method)
        )
    calibrated = address.get("calibrate") or about.calibrate
    if calibrated and calibrated != NO_CALIBRATION:
        off = address.changed(calibrate=NO_CALIBRATION if about.calibrate else None)
        remove = link(html.Span("Stop calibrating by group", className="unseen"), off, "remove")
        controls.append(
            html.Span([link(f"Calibrated by {calibrated}", context.page("methods")), remove], className="chip")
        )
    pinned = address.at("runs", context.entry.id, *rest).changed(edit=None, page=address.get("page"))
    report = address.carried_to("api", "runs", context.entry.id, "report.html")
    report = report.changed({key: address.get(key) for key in ("by", "cross", "x", "period", "series", "class")})
    download = html.A("Download", href=report.href, className="button", title="This audit as a report")
    manage = manage_menu(context.entry, "runs", address) if visitor.can_edit else None
    share = [
        copy_link(pinned),
        download if has_figures else None,
        note_button(context) if has_figures else None,
        manage,
    ]
    return html.Div([*controls, html.Div(share, className="share")], className="run-bar")


def _level(address: Address) -> str | None:
    try:
        return str(address.number("level") or "")
    except InputError:  # the page says why
        return None
