"""`coverlens serve`: hands this process over to gunicorn."""

import os
import socket
import sys
from typing import Annotated, Any

from typer import Option

from coverlens.dashboard.cli import options as o
from coverlens.engine.core.errors import InputError
from coverlens.engine.core.spec import RunSpec


@o.flags_of(RunSpec, "scheduler")
def serve(
    host: Annotated[str, Option(help="Loopback is a personal tool; any other address is hosted mode.")] = "127.0.0.1",
    port: Annotated[
        int | None, Option(min=1, max=65_535, help="The port to listen on. Default: $PORT or 8050.")
    ] = None,
    **flags: Any,
) -> None:
    """Serve the dashboard. An empty store gets the simulated demo."""
    from coverlens.engine.core.environment import Environment, is_loopback, variable

    settings, personal = Environment.read(), is_loopback(host)
    port = port or settings.port
    if personal and (settings.has_password or settings.user_header):
        print("On loopback there is no sign-in. To use it, pass another --host or start the Procfile.", file=sys.stderr)
    try:
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except OSError as error:
        raise InputError(f"Cannot listen on {host}, port {port}: {error.strerror}. Try another --port.") from None
    address = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
    chosen = {
        "web_concurrency": settings.web_concurrency or (1 if personal else settings.workers),
        "log_level": settings.log_level or ("WARNING" if personal else None),
        **flags,
    }
    environment = os.environ | {variable(name): str(value) for name, value in chosen.items() if value}
    print(
        f"Starting Coverlens at http://{address}{settings.url_prefix}/ (Ctrl+C stops it)", file=sys.stderr, flush=True
    )
    gunicorn = [sys.executable, "-P", "-m", "gunicorn", "--config", "python:coverlens.dashboard.web.gunicorn_config"]
    os.execve(
        sys.executable, [*gunicorn, "--bind", address, f"coverlens.dashboard.app:create_app({personal})"], environment
    )
