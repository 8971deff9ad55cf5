"""An installed Coverlens, outside the checkout. Its dependencies are borrowed from this environment."""

import re
import shutil
import subprocess
import sys
import sysconfig

import pytest

from tests.support import ROOT, callback_body, fetch, server


def run(*command, **options):
    subprocess.run([*map(str, command)], check=True, **options)


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_serves_a_styled_dashboard(copied, tmp_path, source):
    project = tmp_path / "project"
    shutil.copytree(ROOT, project, ignore=shutil.ignore_patterns(".*", "__pycache__", "dist"))
    if source == "wheel":
        run(sys.executable, "-m", "build", "--wheel", "--no-isolation", project)
        requirement = next(project.glob("dist/*.whl"))
    else:
        author = "-c", "user.name=test", "-c", "user.email=test@example.test"
        for words in (["init", "-q"], ["add", "."], [*author, "commit", "-qm", "Test"]):
            run("git", *words, cwd=project)
        requirement = f"git+{project.as_uri()}"
    home = tmp_path / "environment"
    run(sys.executable, "-m", "venv", "--without-pip", home)
    (next(home.glob("lib/*/site-packages")) / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    run(
        home / "bin/python",
        "-m",
        "pip",
        "install",
        "-q",
        "--no-deps",
        "--no-build-isolation",
        "--ignore-installed",
        requirement,
        cwd=tmp_path,
    )
    shutil.rmtree(project)
    run(
        home / "bin/python",
        "-c",
        f"import dashboard; assert dashboard.__file__.startswith({str(home)!r})",
        cwd=tmp_path,
    )
    with server(copied.home, f"{home}/bin/coverlens") as site:
        assets = re.findall(r'(/assets/[^"?]+)', fetch(site.url).decode())
        assert {path.rsplit("/")[-1] for path in assets} == {p.name for p in (ROOT / "assets").iterdir()} - {
            "report-charts.js"
        }
        assert all(fetch(site.url + path) for path in assets)
        assert b"Do these intervals hold" in fetch(f"{site.url}/_dash-update-component", callback_body("/"))
        assert b"--accent" in fetch(f"{site.url}/api/runs/shops/report.html")
