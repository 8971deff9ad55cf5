"""`coverlens serve`: hands this process over to gunicorn."""

import os
import socket
import sys
from typing import Annotated

from typer import Option

from dashboard.cli import options as o
from engine.errors import InputError


def serve(
    host: Annotated[str, Option(help="Loopback is a personal tool; any other address is hosted mode.")] = "127.0.0.1",
    port: Annotated[int, Option(envvar="PORT", min=1, max=65_535, help="The port to listen on.")] = 8050,
    scheduler: o.Scheduler = None,
) -> None:
    """Serve the dashboard. An empty store gets the simulated demo."""
    from engine.environment import Environment, is_loopback

    settings, personal = Environment.read(), is_loopback(host)
    if personal and (settings.has_password or settings.user_header):
        print("On loopback there is no sign-in. To use it, pass another --host or start the Procfile.", file=sys.stderr)
    try:
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except OSError as error:
        raise InputError(f"Cannot listen on {host}, port {port}: {error.strerror}. Try another --port.") from None
    address = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
    environment = {"COVERLENS_LOG_LEVEL": "WARNING", "WEB_CONCURRENCY": "1"} if personal else {}
    environment |= {**os.environ, **({"COVERLENS_SCHEDULER": scheduler} if scheduler else {})}
    print(
        f"Starting Coverlens at http://{address}{settings.url_prefix}/ (Ctrl+C stops it)", file=sys.stderr, flush=True
    )
    gunicorn = [sys.executable, "-P", "-m", "gunicorn", "--config", "python:dashboard.web.gunicorn_config"]
    os.execve(sys.executable, [*gunicorn, "--bind", address, f"dashboard.app:create_app({personal})"], environment)
