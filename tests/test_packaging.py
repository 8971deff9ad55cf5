"""Coverlens installed in a clean environment, and used from a folder with modules named like its own folders."""

import json
import re
import shutil
import subprocess
import sys
import zipfile

import polars as pl
import pytest

from tests.support import BIN, ROOT, callback_body, environment, fetch, server, shops, write

pytestmark = pytest.mark.thorough

USERS_ENGINE = """
import numpy as np

class Model:
    def fit(self, inputs, target):
        self.mean = np.mean(target)

    def predict(self, inputs):
        return np.full(len(inputs), self.mean)
"""
SCRIPT = """
import coverlens, engine, importlib.util, sys
assert coverlens.__file__.startswith(sys.prefix) and not importlib.util.find_spec("pandas")
audit = coverlens.fit("data.csv", "sales", estimator=engine.Model())
assert "<svg" in audit._repr_html_() and audit.plot().data
print(audit.overall.mean_width)
"""


def run(*command, **options):
    return subprocess.run([*map(str, command)], check=True, stdout=subprocess.PIPE, text=True, **options).stdout


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    project = tmp_path_factory.mktemp("source") / "project"
    shutil.copytree(ROOT, project, symlinks=True, ignore=shutil.ignore_patterns(".*", "__pycache__", "dist"))
    author = "-c", "user.name=test", "-c", "user.email=test@example.test"
    for words in (["init", "-q"], ["add", "."], [*author, "commit", "-qm", "Test"]):
        run("git", *words, cwd=project)
    run(sys.executable, "-m", "build", "--no-isolation", project)  # the wheel is built from the sdist
    return {"wheel": next(project.glob("dist/*.whl")), "git": f"git+{project.as_uri()}"}


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "engine.py").write_text(USERS_ENGINE)
    (tmp_path / "dashboard.py").write_text("raise SystemExit('not this one')")
    write(shops(200), tmp_path, "data.csv")
    return tmp_path


def audited_width(program, folder):
    words = "run", "data.csv", "--target", "sales", "--estimator", "engine.Model", "--json"
    return json.loads(run(program, *words, cwd=folder, env=environment(folder / "runs")))["overall"]["mean_width"]


def test_the_wheel_has_one_name_and_is_typed(sources):
    names = zipfile.ZipFile(sources["wheel"]).namelist()
    assert {name.split("/")[0] for name in names if ".dist-info" not in name} == {"coverlens"}
    assert {"coverlens/py.typed", "coverlens/assets/icon.svg"} <= set(names)


def test_the_checkouts_own_install_leaves_the_users_modules_alone(folder):
    assert audited_width(BIN / "coverlens", folder) > 0


def installed(folder, *requirements):
    home = folder / "environment"
    run(BIN / "uv", "venv", "-q", "--python", sys.executable, home)
    run(BIN / "uv", "pip", "install", "-q", "--python", home, *requirements)
    return home


def test_it_installs_from_git_beside_sktime_and_predicts_with_that_scikit_learn(sources, folder):
    home = installed(folder, sources["git"], "sktime>=1.3")
    script = ROOT / "tests/forecasters/audit_sktime.py"
    assert run(home / "bin/python", script, cwd=folder, env=environment(folder / "runs")) == "60\n"
    shutil.copytree(fixture := ROOT / "tests/fixtures/format-2", folder / "stored")
    words = "predict", "shops-mended", fixture / "predicted.csv", "-o", "again.csv"
    run(home / "bin/coverlens", *words, cwd=folder, env=environment(folder / "stored/store"))
    again = pl.read_csv(folder / "again.csv")
    assert again["upper"].to_list() == pytest.approx(again["upper (input)"].to_list(), rel=1e-9)


def test_an_installed_wheel_audits_and_serves(copied, sources, folder):
    home = installed(folder, sources["wheel"])
    width = float(run(home / "bin/python", "-c", SCRIPT, cwd=folder, env=environment(folder / "runs")))
    assert audited_width(home / "bin/coverlens", folder) == width
    with server(copied.home, f"{home}/bin/coverlens", cwd=folder) as site:
        assets = re.findall(r'(/assets/[^"?]+)', fetch(site.url).decode())
        served = {path.rsplit("/")[-1] for path in assets} | {"report-charts.js"}
        assert served == {path.name for path in (ROOT / "assets").iterdir()}
        assert all(fetch(site.url + path) for path in assets)
        assert b"Do these intervals hold" in fetch(f"{site.url}/_dash-update-component", callback_body("/"))
        assert b"--accent" in fetch(f"{site.url}/api/runs/shops/report.html")
