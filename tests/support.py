"""What many tests need: small simulated tables, the command line, a page's text, and a real server."""

import json
import os
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import polars as pl
from scipy.stats import binom

from coverlens.dashboard.app import create_app
from coverlens.dashboard.pages.registry import RUN_PAGES
from coverlens.engine.audit.selection import Selection
from coverlens.engine.audit.view import make_view
from coverlens.engine.building import opening
from coverlens.engine.building.pipeline import make
from coverlens.engine.core.environment import Environment
from coverlens.engine.core.spec import ImportSpec, RunSpec
from tests.command_line import run_forked

ROOT = Path(__file__).parent.parent
BIN = Path(sys.executable).parent
HALF_WIDTH = 1.6448536269514722
LINEAR = "sklearn.linear_model.LinearRegression"
ALL_PAGE_NAMES = [page.name for page in RUN_PAGES]
PAGE_NAMES = [name for name in ALL_PAGE_NAMES if name not in ("models", "time", "classes", "probabilities", "sizes")]
"""Those of fitted intervals without time."""
AWKWARD = ['<a href="//x">link</a>', "../x", "^a.*$", "*", 'it\'s "so"', "مرحبا بالعالم", "=cmd()", "a&b=c.d", "%{x}"]


def shops(count=2500, seed=0):
    """Simulated sales whose noise is four times as large in the region “north”."""
    random = np.random.default_rng(seed)
    region = random.choice(["east", "south", "west", "north"], count, p=[0.35, 0.3, 0.25, 0.1])
    size = random.uniform(0, 10, count).round(3)
    frame = pl.DataFrame(
        {
            "region": region,
            "kind": random.choice(["kiosk", "mall", "online"], count),
            "year": random.integers(2010, 2021, count),
            "size": size,
            "sales": (100 + 5 * size + random.normal(0, np.where(region == "north", 8, 2))).round(3),
        }
    )
    return frame.with_columns(kind=pl.when(pl.Series(random.random(count) > 0.03)).then("kind"))


def write(frame, folder, name="data.parquet"):
    path = Path(folder) / name
    frame.write_csv(path) if path.suffix == ".csv" else frame.write_parquet(path)
    return path


def fit(store, frame, **settings):
    spec = RunSpec.parse({"data": str(write(frame, store.home.parent)), "target": "sales"} | settings)
    return open_run(store, make(spec, store).id)


def bring(store, frame, **settings):
    given = {"actual": "y", "lower": "lo", "upper": "hi", "level": 0.9}
    spec = ImportSpec.parse({"data": str(write(frame, store.home.parent))} | given | settings)
    return open_run(store, make(spec, store).id)


def open_run(store, reference):
    return opening.open_run(store, store.runs.find(reference).id)


def select(run, **view):
    return Selection(run, make_view(run, **view))


def intervals(covered, **columns):
    """Finished predictions that hold exactly where `covered` says."""
    steps = np.arange(len(covered)) * 10.0
    return pl.DataFrame({"y": steps + np.where(covered, 0.25, 3.5), "lo": steps - 1, "hi": steps + 1} | columns)


def days(numbers):
    return pl.Series(np.datetime64("2022-01-01") + np.asarray(numbers).astype("timedelta64[D]")).cast(pl.Datetime("us"))


def forecasts(random, errors, **columns):
    """90% intervals that are exactly right for standard normal errors."""
    centre = random.normal(0, 5, len(errors))
    return pl.DataFrame(columns | {"y": centre + errors, "lo": centre - HALF_WIDTH, "hi": centre + HALF_WIDTH})


def assert_rate(trials, at_most=1.0, at_least=0.0):
    """Fails only for a count that a true rate within the limits would give less than once in 10,000 times."""
    hits, count = int(np.sum(trials)), len(trials)
    assert binom.ppf(1e-4, count, at_least) <= hits <= binom.isf(1e-4, count, at_most), f"{hits} of {count}"


def environment(home, **more):
    kept = {key: value for key, value in os.environ.items() if not key.startswith("COVERLENS_")}
    return kept | {"COVERLENS_HOME": str(home), "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"} | more


def coverlens(home, *arguments, cwd=None):
    """On one core, as the tests fill the others, and a pool's imports would take longer than these fits."""
    return run_forked([*map(str, arguments)], environment(home, LOKY_MAX_CPU_COUNT="1"), cwd)


def client_for(store, personal=True, **settings):
    return create_app(personal, store, Environment(**settings)).test_client()


def callback_body(href):
    path, _, query = href.partition("?")
    outputs = [("screen", "children"), ("poll", "disabled"), ("shown", "data")]
    inputs = [("url", "pathname", path), ("url", "search", f"?{query}"), ("poll", "n_intervals", 0)]
    return {
        "output": "..{}..".format("...".join(map(".".join, outputs))),
        "outputs": [{"id": name, "property": prop} for name, prop in outputs],
        "inputs": [{"id": name, "property": prop, "value": value} for name, prop, value in inputs],
        "changedPropIds": ["url.search"],
    }


def page_tree(client, href, prefix="", **options):
    response = client.post(f"{prefix}/_dash-update-component", json=callback_body(href), **options)
    assert response.status_code == 200
    return response.json["response"]["screen"]["children"]


def walk(node):
    if isinstance(node, list):
        for child in node:
            yield from walk(child)
    elif node is not None:
        yield node
        if isinstance(node, dict):
            yield from walk(node["props"].get("children"))


def page_text(client, href, **options):
    text = " ".join(node for node in walk(page_tree(client, href, **options)) if isinstance(node, str))
    assert "failed unexpectedly" not in text
    return text


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited too long"
        time.sleep(0.05)
    return result


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def fetch(url, body=None):
    data = body and json.dumps(body).encode()
    with urllib.request.urlopen(
        urllib.request.Request(url, data, {"Content-Type": "application/json"}), timeout=60
    ) as reply:
        return reply.read()


def without_wine(home):
    """So that a server on this store does not start that study."""
    (home / "studies/wine").mkdir(parents=True)
    return home


@contextmanager
def server(home, command=None, cwd=None, **variables):
    """By default the Procfile's own command, with its two workers, held to loopback."""
    port = free_port()
    command = command or (ROOT / "Procfile").read_text().removeprefix("web:").strip() + " --bind 127.0.0.1:$PORT"
    process = subprocess.Popen(
        f"exec {command}", shell=True, cwd=cwd or Path(home).parent, env=environment(home, PORT=str(port), **variables)
    )
    process.url = f"http://127.0.0.1:{port}"

    def is_up():
        assert process.poll() is None, "the server stopped"
        try:
            return fetch(f"{process.url}/healthz")
        except OSError:
            return False

    try:
        wait_for(is_up)
        yield process
    finally:
        process.terminate()
        process.wait(30)
