"""The frame around every page: navigation, the run picker, the level and method switches, and sharing."""

from dash import html

from dashboard.access import Visitor
from dashboard.address import Address
from dashboard.context import RunContext
from dashboard.ui.blocks import Node, Page, link, opening
from dashboard.ui.controls import NAVIGATE, aria, data, post_button, select
from dashboard.ui.filter_bar import filter_bar
from dashboard.wording import METHOD_NAMES
from engine.audit.view import NO_CALIBRATION
from engine.pipeline import WINE
from engine.spec import METHODS
from engine.store.shelf import Entry
from engine.text import level_text

RUN_PAGES = {
    "": "Overview",
    "deciles": "Deciles",
    "subgroups": "Subgroups",
    "widths": "Widths",
    "weak-spots": "Weak spots",
    "methods": "Methods",
    "folds": "Folds",
    "rows": "Rows",
}
USUAL_LEVELS = (0.5, 0.8, 0.9, 0.95, 0.99)
PICKER_RUNS = 30


def shell(visitor: Visitor, address: Address, page: Page, context: RunContext | None) -> list[Node]:
    top = [_run_bar(visitor, context), filter_bar(context)] if context else [None, None]
    simulated = context and context.run.about.simulated
    article = html.Article([opening(page), *page.body], id="page", tabIndex=-1)
    return [_sidebar(visitor, address, context), html.Main([simulated_label() if simulated else None, *top, article])]


def simulated_label() -> Node:
    return html.P("Simulated data: none of these rows is real.", className="simulated")


def run_label(entry: Entry) -> str:
    return f"{entry.name} · {entry.id}"


def copy_link(address: Address) -> Node:
    return html.Button("Copy link", className="button", **data(copy=address.href))


def _sidebar(visitor: Visitor, address: Address, context: RunContext | None) -> Node:
    def item(text: str, target: Address, current: bool) -> Node:
        return html.Li(link(text, target), **(aria(current="page") if current else {}))

    pages = []
    if context:
        shown = context.address.path[2:] or ("",)
        names = [name for name in RUN_PAGES if not (name == "rows" and context.rows_withheld)]
        pages = [item(RUN_PAGES[name], context.page(*filter(None, [name])), shown == (name,)) for name in names]
    places = {("runs",): "All runs", ("compare",): "Compare", ("folds", WINE): "Fold explorer"}
    places |= {("new",): "New audit"} if visitor.can_edit else {}
    site = [item(text, address.plain(*path), address.path == path) for path, text in places.items()]
    if visitor.can_sign_in:
        site.append(html.Li(html.A("Sign in", href=address.via_sign_in().href)))
    if visitor.signed_in:
        site.append(html.Li(post_button("Sign out", address.plain("sign-out"), "plain")))
    lists = [html.Ul(pages, className="run-pages") if pages else None, html.Ul(site, className="site-pages")]
    return html.Nav(
        html.Div([link("Coverlens", address.plain(), "brand"), *lists]), className="sidebar", **aria(label="Pages")
    )


def _run_bar(visitor: Visitor, context: RunContext) -> Node:
    address, about = context.address, context.run.about
    rest = address.path[2:]
    entries = {entry.id: entry for entry in [*visitor.runs()[:PICKER_RUNS], context.entry] if not entry.problem}

    def same_view(entry: Entry) -> str:
        """Filters and level carry over to a run of the same kind and target."""
        alike = (entry.card["target"], entry.card["method"] == "imported") == (about.target, context.run.imported)
        return address.plain("runs", entry.id, *rest).href + "?" * alike

    runs = {same_view(entry): run_label(entry) for entry in entries.values()}
    controls = [select("Run", NAVIGATE, runs, same_view(context.entry), style="wide")]
    if context.run.imported:
        controls.append(html.Span(f"Imported at {level_text(about.level)}", className="fixed"))
    else:
        level, method = address.get("level") or str(about.level), address.get("method") or str(about.method)
        levels = {str(each): level_text(each) for each in sorted({*USUAL_LEVELS, about.level})}
        controls += [
            select("Level", "level", levels | {level: _level_label(level)}, level, style="narrow"),
            select("Method", "method", {name: METHOD_NAMES[name] for name in METHODS}, method),
        ]
    calibrated = address.get("calibrate") or about.calibrate
    if calibrated and calibrated != NO_CALIBRATION:
        off = address.changed(calibrate=NO_CALIBRATION if about.calibrate else None)
        remove = link(html.Span("Stop calibrating by group", className="unseen"), off, "remove")
        controls.append(
            html.Span([link(f"Calibrated by {calibrated}", context.page("methods")), remove], className="chip")
        )
    pinned = address.at("runs", context.entry.id, *rest).changed(edit=None, page=address.get("page"))
    report = address.carried_to("api", "runs", context.entry.id, "report.html")
    share = [
        copy_link(pinned),
        html.A("Download", href=report.href, className="button", title="This audit as a report"),
    ]
    return html.Div([*controls, html.Div(share, className="share")], className="run-bar")


def _level_label(text: str) -> str:
    try:
        return level_text(float(text))
    except ValueError:
        return text
