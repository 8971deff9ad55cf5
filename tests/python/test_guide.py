"""The guide's code and the example notebook run."""

import json
import re

import nbformat
import pytest
from nbclient import NotebookClient

import coverlens
from coverlens.engine.building.demo import simulate_market
from tests.support import ROOT, environment


def test_the_guide_and_the_readme_run_and_name_every_member(home, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    guide, readme = (ROOT / "docs/python.md").read_text(), (ROOT / "README.md").read_text()
    listings = simulate_market(2_000).to_pandas()
    names = {"listings": listings, "frame": listings.assign(low=5_000, high=30_000)}
    for code in re.findall(r"```python\n(.*?)```", guide + readme, re.DOTALL):
        exec(code, names)
    assert names["brands"]["n"].sum() == names["recent"].overall.n and (tmp_path / "audit.html").exists()
    assert not [name for name in dir(names["audit"]) if not name.startswith("_") and f"`{name}" not in guide]
    assert all(getattr(coverlens, name).__module__.startswith("coverlens.") for name in coverlens.__all__)


@pytest.mark.thorough
def test_the_notebook_shows_its_audits_and_a_bar_and_ends_with_a_live_dashboard(tmp_path):
    notebook = nbformat.read(ROOT / "examples/audit.ipynb", 4)
    notebook.cells.append(nbformat.v4.new_code_cell("import urllib.request\nurllib.request.urlopen(_).status"))
    client, messages = NotebookClient(notebook, timeout=120), []
    receive = client.process_message
    client.process_message = lambda message, *more: messages.append(message) or receive(message, *more)
    client.execute(cwd=tmp_path, env=environment(tmp_path / "store"))
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert not [output for output in outputs if output.output_type == "stream"]
    first, second = (text for output in outputs if "<svg viewBox" in (text := output.data.get("text/html", "")))
    assert "Falls short" in first and "District is Old town" in first and "Falls short" not in second
    assert len(first) < 200_000 and outputs[-1].data["text/plain"] == "200"
    assert any("<progress value" in json.dumps(message["content"], default=str) for message in messages)
    assert "<progress" not in json.dumps(outputs)
