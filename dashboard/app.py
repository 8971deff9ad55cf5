"""The Dash app. One server callback turns the URL into the page; controls only ever change the URL."""

import logging
from datetime import timedelta
from typing import Any
from urllib.parse import quote

from dash import ALL, ClientsideFunction, Dash, Input, Output, dcc, html
from flask import Flask, g, request
from flask.sessions import SecureCookieSessionInterface
from werkzeug.middleware.proxy_fix import ProxyFix

from dashboard.access import current_visitor, guard
from dashboard.address import Address
from dashboard.resources import ASSETS, templates
from dashboard.routing import problem_page, render
from dashboard.ui.shell import shell
from dashboard.web import actions, api
from dashboard.web.responses import finish_responses
from dashboard.web.sign_in import session_key, sign_in_routes
from engine.environment import Environment
from engine.errors import CoverlensError
from engine.pipeline import WINE
from engine.store import Store

POLL_MILLISECONDS = 700
MOST_REQUEST_BYTES = 1_000_000
log = logging.getLogger("coverlens.web")


class _Session(SecureCookieSessionInterface):
    def get_cookie_secure(self, app: Flask) -> bool:
        return request.is_secure


def create_app(personal: bool = False, store: Store | None = None, settings: Environment | None = None) -> Flask:
    """Hosted unless `personal`, which only `coverlens serve` on loopback asks for."""
    store, settings = store or Store(), settings or Environment.read()
    prefix = settings.url_prefix
    server = Flask(__name__, static_folder=None)
    server.session_interface = _Session()
    server.config.update(
        URL_PREFIX=prefix,
        SECRET_KEY=session_key(settings),
        MAX_CONTENT_LENGTH=MOST_REQUEST_BYTES,
        SESSION_COOKIE_NAME="coverlens",
        SESSION_COOKIE_PATH=prefix or "/",
        SESSION_COOKIE_SAMESITE="Lax",
        SESSION_REFRESH_EACH_REQUEST=False,
        PERMANENT_SESSION_LIFETIME=timedelta(days=14),
    )
    if settings.proxies and not personal:
        server.wsgi_app = ProxyFix(server.wsgi_app, x_for=settings.proxies, x_proto=1)  # type: ignore[method-assign]
    server.before_request(lambda: guard(store, settings, personal))
    server.before_request(_offer_sign_in)
    for path in {"/healthz", f"{prefix}/healthz"}:
        server.add_url_rule(path, path, lambda: {"status": "ok"})
    for routes in (api.routes, actions.routes, sign_in_routes(store, settings)):
        server.register_blueprint(routes, url_prefix=prefix)
    finish_responses(server, _dash_app(server, prefix).csp_hashes())
    return server


def _offer_sign_in() -> None:
    """A shared link that needs a sign-in goes straight to the form, and comes back."""
    visitor = current_visitor()
    if not visitor.can_sign_in or visitor.signed_in or request.method != "GET":
        return
    g.address = Address.parse(
        quote(request.path), request.query_string.decode(errors="replace"), api.request_address().prefix
    )
    match g.address.path:
        case ("runs", reference, *_):
            visitor.run(reference)
        case ("folds", reference) if reference != WINE:
            visitor.study(reference)
        case ("new" | "jobs", *_):
            visitor.require_editor()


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
            screen, page = render(current_visitor(), address)
        except Exception:
            log.exception("cannot show %r", address.href)
            page = problem_page(
                CoverlensError("This page failed unexpectedly. The server's log has the details."), address, None
            )
            screen = shell(current_visitor(), address, page, None)
        return (
            screen,
            not page.polling,
            {"title": page.question, "query": query or "", "redirect": page.redirect and page.redirect.href},
        )

    for function, source in (
        ("writeControls", Input({"key": ALL, "label": ALL}, "value")),
        ("followClick", Input({"chart": ALL}, "clickData")),
        ("afterRender", Input("shown", "data")),
    ):
        app.clientside_callback(ClientsideFunction("coverlens", function), source, prevent_initial_call=True)
    return app
