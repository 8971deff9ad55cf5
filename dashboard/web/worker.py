"""gunicorn's threaded worker, which by itself waits for a silent visitor for ever."""

import errno
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from gunicorn.util import close_graceful
from gunicorn.workers.gthread import TConn, ThreadWorker

from coverlens.engine.core.environment import Environment

SLOWEST_BYTES_A_SECOND = 1000
MOST_UNSENT_BYTES = 128_000
STALL_SECONDS = Environment.read().stall_seconds


class PacedSocket(socket.socket):
    """Gives up on a visitor who falls `STALL_SECONDS` behind the slowest rate, so a trickle ends like a silence."""

    _behind = 0.0

    def recv(self, size: int, flags: int = 0, /) -> bytes:
        with self._waiting():
            received = super().recv(size, flags)
        self._credit(len(received))
        return received

    def sendall(self, content: Any, flags: int = 0, /) -> None:
        rest = memoryview(content)
        while rest:
            with self._waiting():
                sent = self.send(rest, flags)
            self._credit(sent)
            rest = rest[sent:]

    def _credit(self, moved: int) -> None:
        self._behind = max(0, self._behind - moved / SLOWEST_BYTES_A_SECOND)

    @contextmanager
    def _waiting(self) -> Iterator[None]:
        own_limit, started = self.gettimeout(), time.monotonic()
        self.settimeout(max(STALL_SECONDS - self._behind, 0.001) if own_limit is None else own_limit)
        try:
            yield
        except TimeoutError:
            raise ConnectionResetError(errno.ECONNRESET, "The transfer stalled") from None  # gunicorn drops it quietly
        finally:
            self._behind += time.monotonic() - started
            self.settimeout(own_limit)


class Worker(ThreadWorker):
    def handle(self, conn: TConn) -> Any:
        if not conn.initialized:
            conn.sock = PacedSocket(fileno=conn.sock.detach())
            # Or a slow reader's progress would show only by the megabyte. conda's Python lacks the option.
            with suppress(OSError, AttributeError):
                conn.sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NOTSENT_LOWAT, MOST_UNSENT_BYTES)
        if not (keep_open := super().handle(conn)):
            # gunicorn would wait for the visitor's goodbye in the one thread that accepts everybody else.
            with suppress(OSError):
                close_graceful(socket.fromfd(conn.sock.fileno(), conn.sock.family, conn.sock.type))
                conn.sock.shutdown(socket.SHUT_RDWR)
        return keep_open
