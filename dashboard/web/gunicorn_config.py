"""gunicorn's settings, for the Procfile and `coverlens serve` alike.

The master forks the workers, so it must never load Polars or scikit-learn: the built-ins are made by a child process.
"""

import logging
import os
import subprocess
import sys
import threading
import time
from typing import Any

from coverlens.engine.core.environment import Environment, variable
from coverlens.engine.store import Store

EXPIRY_SECONDS = 600
_settings = Environment.read()

bind = f"0.0.0.0:{_settings.port}"
workers = _settings.workers
worker_class = "coverlens.dashboard.web.worker.Worker"
# These threads start on demand and only talk to visitors; lanes.py has those that compute.
# A connection may need two file descriptors, of the usual 1,024.
threads = 400
worker_connections = 500
sendfile = False  # it would go round the worker's time limit
timeout = 120
graceful_timeout = 10
limit_request_line = 8190
control_socket_disable = True


def on_starting(arbiter: Any) -> None:
    os.environ[variable("server_pid")] = str(os.getpid())
    os.environ[variable("web_concurrency")] = str(arbiter.cfg.workers)  # --workers may have changed it
    os.environ.setdefault("LOKY_MAX_CPU_COUNT", str(_settings.most_at_once))  # small hosts show many cores
    logging.basicConfig(format="%(asctime)s %(levelname)s %(name)s %(message)s")
    logging.getLogger("coverlens").setLevel(_settings.log_level or "INFO")
    subprocess.run([sys.executable, "-P", "-m", "coverlens.dashboard.cli.built_ins"], check=False)


def post_worker_init(worker: Any) -> None:
    """In the workers, because the master must have no thread when it forks."""

    def expire_now_and_then() -> None:
        while True:
            Store().expire()
            time.sleep(EXPIRY_SECONDS)

    threading.Thread(target=expire_now_and_then, daemon=True).start()
