"""gunicorn's settings, for the Procfile and `coverlens serve` alike.

The master forks the workers, so it must never load Polars or scikit-learn: the built-ins are made by a child process.
"""

import logging
import os
import subprocess
import sys
from typing import Any

bind = f"0.0.0.0:{os.environ.get('PORT', '8050')}"
workers = int(os.environ.get("WEB_CONCURRENCY", "2"))
worker_class = "gthread"
threads = 4
timeout = 120
graceful_timeout = 10
limit_request_line = 8190
control_socket_disable = True


def on_starting(arbiter: Any) -> None:
    os.environ["COVERLENS_SERVER_PID"] = str(os.getpid())
    logging.basicConfig(format="%(asctime)s %(levelname)s %(name)s %(message)s")
    logging.getLogger("coverlens").setLevel(os.environ.get("COVERLENS_LOG_LEVEL", "INFO").upper())
    subprocess.run([sys.executable, "-P", "-m", "dashboard.cli.built_ins"], check=False)
