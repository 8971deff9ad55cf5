import os
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from filelock import FileLock

from coverlens.engine.building.pipeline import make_sweep, make_wine_study
from coverlens.engine.store import Store
from tests.support import AWKWARD, LINEAR, bring, client_for, fit, intervals, open_run, shops

os.environ["PYTHONPATH"] = str(Path(__file__).parent)  # child processes name the probe estimators too
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or each of them compiles a fresh install again


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "real_data" in item.fixturenames:
            item.add_marker("thorough")


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("COVERLENS_TEST_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("COVERLENS_TEST_DATA does not name the folder of real public tables")
    return Path(folder)


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / "store")


@pytest.fixture
def home(store, monkeypatch):
    """The store that the Python interface uses."""
    monkeypatch.setenv("COVERLENS_HOME", str(store.home))
    return store.home


@pytest.fixture(scope="session")
def stocked(tmp_path_factory, worker_id):
    """One store for all tests that only read: built once, whatever the number of test processes."""
    base = tmp_path_factory.getbasetemp()
    folder = (base if worker_id == "master" else base.parent) / "stocked"
    folder.mkdir(exist_ok=True)
    store = Store(folder / "store")
    with FileLock(folder / "lock"):
        if "wine" not in store.studies:
            _stock(store)
    return store


def _stock(store):
    random = np.random.default_rng(1)
    vendor = random.choice(["acme", "zenith"], 4000)
    age = random.integers(18, 80, 4000)
    weak = (vendor == "zenith") & (age >= 65)
    days = pl.Series(np.datetime64("2023-01-01") + random.integers(0, 700, 4000).astype("timedelta64[D]"))
    bring(
        store,
        intervals(random.random(4000) < np.where(weak, 0.5, 0.93), vendor=vendor, age=age, day=days),
        name="vendor",
        by=["vendor"],
    )
    awkward = {name: random.choice(AWKWARD, 400) for name in AWKWARD}
    fit(store, shops(400).with_columns(**{k: pl.Series(v) for k, v in awkward.items()}), by=AWKWARD, name=AWKWARD[0])
    by = ["region", "kind", "year"]
    fit(store, shops(), name="secret", by=by)
    make_sweep(fit(store, shops(), name="shops", by=by, estimator=LINEAR, public=True, simulated=True).id, store)
    make_wine_study(store)


@pytest.fixture
def copied(stocked, tmp_path):
    """The stocked store, for a test that changes or damages it."""
    return Store(shutil.copytree(stocked.home, tmp_path / "store", ignore=shutil.ignore_patterns("cache", "jobs")))


@pytest.fixture(scope="session")
def shops_run(stocked):
    return open_run(stocked, "shops")


@pytest.fixture(scope="session")
def client(stocked):
    return client_for(stocked)
