"""The Dash app. One server callback turns the URL into the page; controls only ever change the URL."""

import logging
from typing import Any

import orjson
from dash import ALL, ClientsideFunction, Dash, Input, Output, dcc, html
from flask import Flask, g, request
from werkzeug.middleware.proxy_fix import ProxyFix

from coverlens.dashboard.access import current_visitor, guard
from coverlens.dashboard.resources import ASSETS, templates
from coverlens.dashboard.routing import Screen, problem_page, render
from coverlens.dashboard.shell import shell
from coverlens.dashboard.web import actions, api
from coverlens.dashboard.web.lanes import MOST_REQUEST_BYTES, Lanes
from coverlens.dashboard.web.responses import finish_responses
from coverlens.dashboard.web.sessions import Sessions
from coverlens.dashboard.web.sign_in import given_token, sign_in_routes
from coverlens.engine.core.address import Address
from coverlens.engine.core.environment import Environment
from coverlens.engine.core.errors import CoverlensError
from coverlens.engine.store import Store

POLL_MILLISECONDS = 700
STEP_HEADER = "X-Coverlens-Step"
"""Sent by assets/connection.js once a first page is on screen."""
log = logging.getLogger("coverlens.web")


def create_app(personal: bool = False, store: Store | None = None, settings: Environment | None = None) -> Flask:
    """Hosted unless `personal`, which only `coverlens serve` on loopback asks for."""
    store, settings = store or Store(), settings or Environment.read()
    prefix, sessions = settings.url_prefix, Sessions(store.home, settings)
    server = Flask(__name__, static_folder=None)
    server.config.update(URL_PREFIX=prefix, MAX_CONTENT_LENGTH=MOST_REQUEST_BYTES)
    server.wsgi_app = Lanes(server.wsgi_app, prefix)  # type: ignore[method-assign]
    if settings.proxies and not personal:
        server.wsgi_app = ProxyFix(server.wsgi_app, x_for=settings.proxies, x_proto=1)  # type: ignore[method-assign]
    server.before_request(lambda: guard(store, settings, personal, sessions.role(given_token())))
    for path in {"/healthz", f"{prefix}/healthz"}:
        server.add_url_rule(path, path, lambda: {"status": "ok"})
    for routes in (api.routes, actions.routes, sign_in_routes(store, settings, sessions)):
        server.register_blueprint(routes, url_prefix=prefix)
    finish_responses(server, _dash_app(server, prefix).csp_hashes())
    return server


def _as_json(content: Any) -> Any:
    """Left to Plotly, components take a slower walk, which fails while another thread is importing pandas."""

    def plain(value: Any) -> Any:
        return value.to_plotly_json() if hasattr(value, "to_plotly_json") else value.tolist()

    return orjson.loads(orjson.dumps(content, plain, orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_NON_STR_KEYS))


def _dash_app(server: Flask, prefix: str) -> Dash:
    app = Dash(
        __name__,
        server=server,  # type: ignore[arg-type]
        title="Coverlens",
        update_title=None,
        url_base_pathname=f"{prefix}/",
        assets_folder=str(ASSETS),
        assets_ignore="report-charts.js",
        index_string=templates.get_template("index.html").render(prefix=prefix),
        suppress_callback_exceptions=True,
        add_log_handler=False,
        shared_storage=None,
        enable_mcp=False,
    )
    app.layout = html.Div(
        [
            dcc.Location(id="url", refresh="callback-nav"),
            dcc.Interval(id="poll", interval=POLL_MILLISECONDS, disabled=True),
            dcc.Store(id="shown"),
            html.Div(html.P("Loading…", className="loading"), id="screen"),
        ]
    )

    @app.callback(
        Output("screen", "children"),
        Output("poll", "disabled"),
        Output("shown", "data"),
        Input("url", "pathname"),
        Input("url", "search"),
        Input("poll", "n_intervals"),
    )
    def show(path: str | None, query: str | None, _: int | None) -> tuple[Any, bool, dict[str, Any]]:
        address = Address.parse(path or "", query or "", prefix)
        g.page = address.href
        try:
            screen = render(current_visitor(), address, is_step=STEP_HEADER in request.headers)
        except Exception:
            log.exception("cannot show %r", address.href)
            error = CoverlensError("This page failed unexpectedly. The server's log has the details.")
            page = problem_page(error, address, None)
            screen = Screen(shell(current_visitor(), address, page, None), page, address)
        page = screen.page
        shown = {"title": page.question, "query": query or "", "redirect": page.redirect and page.redirect.href}
        if screen.address != address:
            shown |= {"mended": screen.address.href, "notice": screen.notice}
        return _as_json(screen.content), not page.polling, shown

    for function, source in (
        ("writeControls", Input({"key": ALL, "label": ALL}, "value")),
        ("followClick", Input({"chart": ALL}, "clickData")),
        ("afterRender", Input("shown", "data")),
    ):
        app.clientside_callback(ClientsideFunction("coverlens", function), source, prevent_initial_call=True)
    return app
