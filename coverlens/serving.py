"""The dashboard on a thread of the caller's process, so that it ends when the kernel does."""

import socket
import threading
import webbrowser
from pathlib import Path
from typing import Any

from markupsafe import Markup
from werkzeug.serving import BaseWSGIServer, WSGIRequestHandler, make_server

from coverlens.dashboard.app import create_app
from coverlens.engine.core.address import Address
from coverlens.engine.core.environment import Environment
from coverlens.engine.core.errors import InputError
from coverlens.engine.store import Store

_servers: dict[tuple[Path, int], BaseWSGIServer] = {}


class _Quiet(WSGIRequestHandler):
    def log(self, *_: Any) -> None:
        """A line for each request would land in whichever cell is running."""


class Link(str):
    """The address of a view on a running dashboard."""

    _key: tuple[Path, int]

    def stop(self) -> None:
        if server := _servers.pop(self._key, None):
            server.shutdown()
            server.server_close()

    def _repr_html_(self) -> str:
        return str(Markup('<a href="{0}" target="_blank">{0}</a>').format(str(self)))


def serve(store: Store, address: Address, port: int, browser: bool) -> Link:
    key = store.home, port
    if key not in _servers:
        app = create_app(personal=True, store=store, settings=Environment.parse({}))
        try:  # Werkzeug would exit the process if the port were taken
            listening = socket.create_server(("127.0.0.1", port))
        except OSError as error:
            raise InputError(
                f"Cannot listen on port {port}: {error.strerror}. Leave out port=… for a free one."
            ) from None
        with listening:
            _servers[key] = make_server("127.0.0.1", port, app, True, request_handler=_Quiet, fd=listening.fileno())
        threading.Thread(target=_servers[key].serve_forever, daemon=True).start()
    link = Link(f"http://127.0.0.1:{_servers[key].port}{address.href}")
    link._key = key
    if browser:
        threading.Thread(target=webbrowser.open, args=[link], daemon=True).start()
    return link
