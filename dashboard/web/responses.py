"""What every response gets: security headers, compression, a log line, and a clear message for an error."""

import logging
import time
from collections.abc import Sequence

from flask import Flask, Response, g, request
from flask.typing import ResponseReturnValue
from flask_compress import Compress

from coverlens.dashboard.access import ForbiddenError, SignInRequiredError
from coverlens.dashboard.resources import page_without_app
from coverlens.dashboard.web.api import json_response, request_address
from coverlens.engine.core.errors import CoverlensError, NotFoundError, StoreError, WithheldError

STATUSES = {NotFoundError: 404, SignInRequiredError: 401, ForbiddenError: 403, WithheldError: 403, StoreError: 503}
SCRIPTS = "/_dash-component-suites/"
YEAR = 31_536_000
UNCACHED = "uncached"
log = logging.getLogger("coverlens.web")


class _CompressedScripts(dict[str, bytes]):
    """plotly.js is compressed once. Keys are the names of installed files, so there are few."""

    def set(self, key: str, value: bytes) -> None:
        if not key.endswith(UNCACHED):
            self[key] = value


def _script_name(_: object) -> str:
    """Without the fingerprint, which a visitor could vary."""
    from dash.fingerprint import check_fingerprint

    is_script = str(request.url_rule).startswith(f"{request_address().prefix}{SCRIPTS}")
    return check_fingerprint(request.path)[0] if is_script else UNCACHED


def came_by_https() -> bool:
    """Anybody's word is taken for it, as a false claim only makes the claimant's own browser stricter."""
    claims = request.scheme, request.headers.get("X-Forwarded-Proto", ""), request.origin or ""
    forwarded = request.headers.get("Forwarded", "").split(",")[0].replace('"', "")
    return any(claim.lower().startswith("https") for claim in claims) or "proto=https" in forwarded.lower()


def is_browsing() -> bool:
    """Whether a person has opened this address, and not a program."""
    return request.method == "GET" and request.accept_mimetypes.best == "text/html"


def finish_responses(server: Flask, script_hashes: Sequence[str]) -> None:
    policy = (
        f"default-src 'self'; script-src 'self' {' '.join(script_hashes)}; style-src 'self' 'unsafe-inline'; "
        "img-src 'self' data: blob:; object-src 'none'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
    )
    headers = {
        "Content-Security-Policy": policy,
        "X-Content-Type-Options": "nosniff",
        "X-Frame-Options": "DENY",
        "Referrer-Policy": "same-origin",
        "Cross-Origin-Opener-Policy": "same-origin",
        "Cross-Origin-Resource-Policy": "same-origin",
        "Permissions-Policy": "camera=(), microphone=(), geolocation=()",
    }
    static = tuple(server.config["URL_PREFIX"] + folder for folder in (SCRIPTS, "/assets/"))
    server.config.update(COMPRESS_CACHE_BACKEND=_CompressedScripts, COMPRESS_CACHE_KEY=_script_name)
    Compress(server)

    @server.url_value_preprocessor
    def start_clock(*_: object) -> None:
        g.started = time.perf_counter()

    @server.after_request
    def finish(response: Response) -> Response:
        response.headers.update(headers)
        if came_by_https():
            response.headers["Strict-Transport-Security"] = f"max-age={YEAR}"
        if str(request.url_rule).startswith(static) and response.status_code in (200, 304):
            # Dash leaves plotly.js and the assets to be revalidated on every visit.
            versioned = "m" in request.args or response.cache_control.max_age
            response.headers["Cache-Control"] = f"max-age={YEAR if versioned else YEAR // 52}"
        else:
            response.headers["Cache-Control"] = "private, no-cache"
            milliseconds = 1000 * (time.perf_counter() - g.started)
            log.info(
                "%s %r %s %.0f ms", request.method, g.get("page", request.path), response.status_code, milliseconds
            )
        return response

    @server.errorhandler(CoverlensError)
    def explain(error: CoverlensError) -> ResponseReturnValue:
        if isinstance(error, StoreError):
            log.error("%s", error)
        status, address = (
            next((code for kind, code in STATUSES.items() if isinstance(error, kind)), 400),
            request_address(),
        )
        if not is_browsing():
            return json_response({"error": str(error)}, status)
        run = (
            (request.view_args or {}).get("reference") if request.endpoint == "api.run_file" and status != 404 else None
        )
        back = run and address.carried_to("runs", run).href
        return page_without_app(address.prefix, str(error), back=back), status
