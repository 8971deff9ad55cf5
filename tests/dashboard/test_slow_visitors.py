"""Nobody who is slow, and nothing that is heavy, keeps pages from being served."""

import errno
import http.client
import io
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from urllib.parse import urlsplit

import numpy as np
import psutil
import pytest

from coverlens.dashboard.web import api, lanes
from coverlens.engine.store import Store
from tests.support import bring, callback_body, client_for, fetch, intervals, page_text, server, wait_for, without_wine

pytestmark = pytest.mark.thorough

ROWS = 40_000
EXPORT = "/api/runs/big/export.csv"
HOST = "HTTP/1.1\r\nHost: localhost\r\n"
STALLS = {
    "an unread export": f"GET {EXPORT} {HOST}\r\n",
    "an unread script": f"GET /_dash-component-suites/plotly/package_data/plotly.min.js {HOST}\r\n",
    "half an upload": f"POST /actions/upload?name=a.csv {HOST}Content-Length: 9000000\r\n\r\nx,y\n",
    "half a page's request": f"POST /_dash-update-component {HOST}Content-Length: 900\r\n\r\n{{",
    "half the headers": f"GET / {HOST}X-",
    "no goodbye": f"GET /healthz {HOST}Connection: close\r\n\r\n",
}


@pytest.fixture(scope="module")
def big(tmp_path_factory):
    """Its export, of 10 MB, is more than the kernel will buffer."""
    store = Store(tmp_path_factory.mktemp("big") / "store")
    without_wine(store.home)
    random = np.random.default_rng(0)
    notes = [random.bytes(120).hex() for _ in range(ROWS)]
    bring(store, intervals(random.random(ROWS) < 0.9, note=notes), name="big")
    return store


def connect(site, request):
    visitor = socket.socket()
    visitor.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 16_000)
    visitor.settimeout(60)
    visitor.connect(("127.0.0.1", urlsplit(site.url).port))
    visitor.sendall(request.encode())
    return visitor


def is_connected(site, visitor):
    (worker,) = psutil.Process(site.pid).children()
    return any(connection.raddr == visitor.getsockname() for connection in worker.net_connections())


@pytest.fixture(scope="module")
def patient(big):
    with server(big.home, "coverlens serve", COVERLENS_STALL_SECONDS="600") as site:
        yield site


@pytest.fixture(scope="module")
def impatient(big):
    with server(big.home, "coverlens serve", COVERLENS_STALL_SECONDS="3") as site:
        yield site


@pytest.mark.parametrize("stall", STALLS)
def test_pages_are_served_beside_many_stalled_visitors(patient, stall):
    with ExitStack() as stack:
        for _ in range(12 if "unread" in stall else 100):
            stack.enter_context(connect(patient, STALLS[stall]))
        time.sleep(1)
        assert b"ok" in fetch(f"{patient.url}/healthz")
        assert b"Do these intervals hold" in fetch(f"{patient.url}/_dash-update-component", callback_body("/runs/big"))
        assert fetch(patient.url + EXPORT).count(b"\n") == ROWS + 1


def test_a_stalled_transfer_ends_and_leaves_nothing(impatient, big):
    with ExitStack() as stack:
        visitors = [stack.enter_context(connect(impatient, request)) for request in STALLS.values()]
        assert visitors[0].recv(12) == b"HTTP/1.1 200"
        wait_for(lambda: not any(is_connected(impatient, visitor) for visitor in visitors), 60)
    wait_for(lambda: not list(big.home.glob("uploads/*")), 60)


def test_a_trickle_ends_too(impatient):
    with connect(impatient, STALLS["half the headers"]) as visitor, pytest.raises(ConnectionError):
        for _ in range(300):
            visitor.sendall(b"x")
            time.sleep(0.2)


def test_a_slow_but_steady_reader_gets_the_whole_export(impatient):
    with connect(impatient, STALLS["an unread export"]) as visitor:
        (answer := http.client.HTTPResponse(visitor)).begin()
        start = b""
        for _ in range(60):
            start += answer.read(32_000)
            time.sleep(0.1)
        assert start + answer.read() == fetch(impatient.url + EXPORT)


def test_an_upload_that_is_cut_short_is_not_kept(patient, big):
    with connect(patient, STALLS["half an upload"]) as visitor:
        visitor.shutdown(socket.SHUT_WR)
        assert visitor.recv(12) == b"HTTP/1.1 400"
    wait_for(lambda: not list(big.home.glob("uploads/*")), 60)


def test_heavy_downloads_take_turns_apart_from_pages_and_too_many_are_refused(big, monkeypatch):
    begun, finish = [], threading.Event()
    monkeypatch.setattr(api, "report_html", lambda *_: str((begun.append(1), finish.wait(120))))
    monkeypatch.setattr(lanes, "MOST_DOWNLOADS", 8)
    app = client_for(big).application
    with ThreadPoolExecutor(9) as pool:
        asked = [pool.submit(app.test_client().get, "/api/runs/big/report.html", buffered=True) for _ in range(9)]
        try:
            wait_for(lambda: begun and any(future.done() for future in asked))
            assert "Do these intervals hold" in page_text(app.test_client(), "/runs/big")
            assert app.test_client().get("/api/runs/big/overview.json").status_code == 200
            assert len(begun) == 1
        finally:
            finish.set()
    assert sorted(future.result().status_code for future in asked) == [200] * 8 + [503]
    assert app.test_client().get(EXPORT).status_code == 200


def test_an_export_is_whole_when_the_disk_is_full(big, monkeypatch):
    class Small(io.BytesIO):
        def write(self, content):
            if self.tell() >= 5000:
                raise OSError(errno.ENOSPC, "No space left on device")
            return super().write(content[: 5000 - self.tell()])

    client = client_for(big)
    whole = client.get(EXPORT)
    assert whole.content_length == len(whole.data)
    monkeypatch.setattr(lanes, "TemporaryFile", lambda **_: Small())
    assert client.get(EXPORT).data == whole.data


def test_a_request_that_is_too_large_is_refused(big):
    assert client_for(big).post("/sign-in", data=bytes(lanes.MOST_REQUEST_BYTES + 1)).status_code == 413
