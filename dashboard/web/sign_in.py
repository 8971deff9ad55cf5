"""Signing in with a shared password. The session is a signed cookie, so servers hold no state."""

import hashlib
import hmac
import logging
import re
import threading

import cachetools
from flask import Blueprint, Response, jsonify, redirect, request, session
from flask.typing import ResponseReturnValue

from dashboard.access import Role
from dashboard.resources import ASSETS, templates
from engine.environment import Environment
from engine.errors import NotFoundError
from engine.store import Store

MOST_FAILURES = 5
LOCKOUT_SECONDS = 60
log = logging.getLogger("coverlens.sign_in")


def session_key(settings: Environment) -> bytes:
    """Alike on every server, slow to guess from a cookie, and new whenever a password changes."""
    secret = repr((settings.viewer_password, settings.editor_password, settings.secret_key))
    return hashlib.scrypt(secret.encode(), salt=b"coverlens session", n=2**14, r=8, p=1)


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


def sign_in_routes(store: Store, settings: Environment) -> Blueprint:
    routes, attempts, prefix = Blueprint("sign_in", __name__), Attempts(store), settings.url_prefix

    def form(problem: str | None = None) -> str:
        if not settings.has_password:
            raise NotFoundError("This site has no password to sign in with.")
        styles = [f"{prefix}/assets/{path.name}" for path in sorted(ASSETS.glob("*.css"))]
        return templates.get_template("sign_in.html").render(problem=problem, prefix=prefix, styles=styles)

    @routes.get("/sign-in")
    def show() -> str:
        return form()

    @routes.post("/sign-in")
    def submit() -> ResponseReturnValue:
        client, given = str(request.remote_addr), request.form.get("password", "").encode()
        if attempts.add(client, 1) > MOST_FAILURES:  # counted first, so that parallel guesses gain nothing
            return form("Too many attempts. Wait a minute, then try again."), 429, {"Retry-After": str(LOCKOUT_SECONDS)}
        for role, password in ((Role.EDITOR, settings.editor_password), (Role.VIEWER, settings.viewer_password)):
            if password and hmac.compare_digest(given, password.encode()):
                attempts.add(client, -1)
                session.permanent, session["role"] = True, int(role)
                target = request.values.get("next", "")
                return redirect(target if re.fullmatch(r"/(?![/\\])[^\s\x00-\x1f]*", target) else f"{prefix}/", 303)
        log.warning("failed sign-in from %s", client)
        return form("That password is not right."), 401

    @routes.post("/sign-out")
    def sign_out() -> Response:
        session.clear()
        return jsonify(load=f"{prefix}/")

    return routes
