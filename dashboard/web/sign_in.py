"""Signing in with a shared password, and out again.

A link may be 8 kB long and a proxy allows 4 kB of response headers, so the link to return to travels only in bodies.
"""

import hmac
import logging
import re
import threading
from typing import Any

import cachetools
from flask import Blueprint, Response, jsonify, make_response, redirect, request
from flask.typing import ResponseReturnValue

from coverlens.dashboard.access import SignInRequiredError, current_visitor
from coverlens.dashboard.resources import page_without_app
from coverlens.dashboard.web.responses import came_by_https, is_browsing
from coverlens.dashboard.web.sessions import LIFETIME_SECONDS, Sessions
from coverlens.engine.building.pipeline import WINE
from coverlens.engine.core.address import Address
from coverlens.engine.core.environment import Environment
from coverlens.engine.core.errors import DeletedError, NotFoundError
from coverlens.engine.store import Store

HEADING = "Sign in to see your team's audits."
COOKIE = "coverlens"
MOST_FAILURES = 5
LOCKOUT_SECONDS = 60
log = logging.getLogger("coverlens.sign_in")


class Attempts:
    """Counted in the shared cache, and in this process too, in case the cache cannot be written."""

    def __init__(self, store: Store) -> None:
        self._store, self._lock = store, threading.Lock()
        self._local: cachetools.TTLCache[str, list[int]] = cachetools.TTLCache(10_000, LOCKOUT_SECONDS)

    def add(self, client: str, step: int) -> int:
        with self._lock:
            local = self._local.setdefault(client, [0])
            local[0] += step
        return max(local[0], self._store.cache.count(f"sign-in {client}", step, LOCKOUT_SECONDS))


def given_token() -> str:
    return request.cookies.get(COOKIE, "")


def sign_in_routes(store: Store, settings: Environment, sessions: Sessions) -> Blueprint:
    routes, attempts, prefix = Blueprint("sign_in", __name__), Attempts(store), settings.url_prefix

    def page(link: str, problem: str | None = None, signed_in: bool = False) -> str:
        if not settings.has_password:
            raise NotFoundError("This site has no password to sign in with.")
        link = link if re.fullmatch(r"/(?![/\\])[^\s\x00-\x1f]*", link) else f"{prefix}/"
        return page_without_app(prefix, HEADING, link=link, problem=problem, signed_in=signed_in)

    def cookie_options() -> dict[str, Any]:
        return {"path": prefix or "/", "secure": came_by_https(), "httponly": True, "samesite": "Lax"}

    @routes.before_app_request
    def show_in_place() -> str | None:
        link = _link_as_sent()
        address = Address.parse(link.partition("?")[0], "", prefix)
        reason = _why_sign_in(address) if request.method == "GET" else None
        return page(link, reason) if reason else None

    @routes.get("/sign-in")
    @routes.get("/sign-in/<path:_>")
    def show(_: str = "") -> str:
        return page(f"{prefix}/" + _link_as_sent().removeprefix(f"{prefix}/sign-in").removeprefix("/"))

    @routes.post("/sign-in")
    def submit() -> ResponseReturnValue:
        client, link = str(request.remote_addr), request.form.get("next", "")
        if attempts.add(client, 1) > MOST_FAILURES:  # counted first, so that parallel guesses gain nothing
            problem = "Too many attempts. Wait a minute, then try again."
            return page(link, problem), 429, {"Retry-After": str(LOCKOUT_SECONDS)}
        given = request.form.get("password", "").encode()
        for role, password in sessions.passwords.items():
            if hmac.compare_digest(given, password.encode()):
                attempts.add(client, -1)
                if current_visitor().signed_in:
                    sessions.end(given_token())
                response = make_response(page(link, signed_in=True) if link else redirect(f"{prefix}/", 303))
                response.set_cookie(COOKIE, sessions.start(role), LIFETIME_SECONDS, **cookie_options())
                return response
        log.warning("failed sign-in from %s", client)
        return page(link, "That password is not right."), 401

    @routes.post("/sign-out")
    def sign_out() -> Response:
        sessions.end(given_token())
        response = jsonify(load=f"{prefix}/")
        response.delete_cookie(COOKIE, **cookie_options())
        return response

    return routes


def _link_as_sent() -> str:
    """`request.path` is decoded, which would turn a slash in a run's name into a separator."""
    path, query = request.environ["RAW_URI"].partition("?")[0], request.query_string.decode(errors="replace")
    return f"{path}?{query}" if query else path


def _why_sign_in(address: Address) -> str | None:
    visitor = current_visitor()
    if not visitor.can_sign_in or visitor.signed_in:
        return None
    try:
        match address.path:
            case ("runs", reference, *_):
                visitor.run(reference)
            case ("api", "runs", reference, _) if is_browsing():
                visitor.run(reference)
            case ("folds", reference) if reference != WINE:
                visitor.study(reference)
            case ("new" | "jobs", *_):
                visitor.require_editor()
    except SignInRequiredError as error:
        return str(error)
    except DeletedError:
        pass
    return None
