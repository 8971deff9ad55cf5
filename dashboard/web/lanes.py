"""Keeps one kind of request from holding up another, and a slow visitor from holding up anybody.

A request is received whole, answered by one of its lane's few threads, and sent by the connection's own thread.
"""

import re
import threading
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import partial
from itertools import chain
from shutil import copyfileobj
from tempfile import SpooledTemporaryFile, TemporaryFile
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from werkzeug.exceptions import HTTPException
from werkzeug.wrappers import Response
from werkzeug.wsgi import get_input_stream

from coverlens.dashboard.web.api import json_response

MOST_REQUEST_BYTES = 1_000_000
MOST_BYTES_IN_MEMORY = 1 << 17
MOST_DOWNLOADS = 32


class Lane:
    def __init__(self, threads: int, places: int) -> None:
        self.threads = ThreadPoolExecutor(threads)
        self.places = threading.BoundedSemaphore(places)
        """One is held from the wait for a thread until the answer has been sent."""


class Lanes:
    def __init__(self, app: WSGIApplication, prefix: str) -> None:
        self._app, self._prefix = app, prefix
        self._lanes = {
            r"/healthz|/actions/upload": None,  # one never waits, and the other streams to the store
            r"/api/.*/(export|report|bundle|predictions)\.\w+": Lane(threads=1, places=MOST_DOWNLOADS),
            r"/api/.*": Lane(threads=4, places=200),
            r".*": Lane(threads=4, places=1000),
        }

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        if environ.get("CONTENT_LENGTH"):  # makes Werkzeug refuse a body that is cut short, as gunicorn does not
            environ.pop("wsgi.input_terminated", None)
        path = environ["PATH_INFO"].removeprefix(self._prefix)
        lane = next(lane for pattern, lane in self._lanes.items() if re.fullmatch(pattern, path, re.DOTALL))
        return self._serve(lane, environ, start_response) if lane else self._app(environ, start_response)

    def _serve(self, lane: Lane, environ: WSGIEnvironment, start_response: StartResponse) -> Iterator[bytes]:
        with ExitStack() as held:
            try:
                _receive(environ, held)
                response = self._take_turn(lane, environ, held)
            except HTTPException as refusal:
                response = json_response({"error": refusal.description}, refusal.code or 400)
            start_response(response.status, response.headers.to_wsgi_list())
            yield from response.iter_encoded()

    def _take_turn(self, lane: Lane, environ: WSGIEnvironment, held: ExitStack) -> Response:
        if not lane.places.acquire(blocking=False):
            busy = json_response(
                {"error": "The server has too many requests of this kind. Try again in a minute."}, 503
            )
            busy.headers["Retry-After"] = "60"
            return busy
        held.callback(lane.places.release)
        return lane.threads.submit(self._answer, environ, held).result()

    def _answer(self, environ: WSGIEnvironment, held: ExitStack) -> Response:
        response = Response.from_app(self._app, environ)
        if response.content_length is not None and response.content_length <= MOST_BYTES_IN_MEMORY:
            response.make_sequence()
            response.close()
        else:
            _park(response, held)
        return response


def _receive(environ: WSGIEnvironment, held: ExitStack) -> None:
    body = held.enter_context(SpooledTemporaryFile(MOST_BYTES_IN_MEMORY))  # noqa: SIM115
    copyfileobj(get_input_stream(environ, max_content_length=MOST_REQUEST_BYTES), body)
    body.seek(0)
    environ["wsgi.input"] = body


def _park(response: Response, held: ExitStack) -> None:
    """A long answer waits for its reader on disk. Whatever a full disk refuses is sent from memory."""
    try:
        file = held.enter_context(TemporaryFile(buffering=0))  # noqa: SIM115
    except OSError:
        return
    chunks, unwritten = response.iter_encoded(), b""
    for unwritten in chunks:
        with suppress(OSError):
            unwritten = unwritten[file.write(unwritten) :]
        if unwritten:
            break
    else:
        response.close()
        if file.tell():  # a HEAD request has no body to measure
            response.content_length = file.tell()
    file.seek(0)
    response.response = chain(iter(partial(file.read, MOST_BYTES_IN_MEMORY), b""), [unwritten], chunks)
