"""Whatever becomes of one key of one manifest or label, the listing and the other records still work."""

import json
import shutil

import pytest
import typer

from coverlens.dashboard.cli import app
from coverlens.engine.store import Store
from tests.support import ROOT, bring, client_for, intervals, page_text

pytestmark = pytest.mark.thorough

VALUES = [None, "text", 1, 2, 0.5, float("nan"), 10**30, True, [], {"a": 1}]


def damaged(document):
    for key, value in document.items():
        rest = {other: each for other, each in document.items() if other != key}
        yield rest | {f"{key}x": value}
        yield from (rest | {key: wrong} for wrong in VALUES)
        if key == "card":
            yield from (rest | {key: card} for card in damaged(value))


@pytest.mark.parametrize("file", ["{shelf}/{id}/manifest.json", "labels/{shelf}/{id}.json"])
@pytest.mark.parametrize(("shelf", "name"), [("runs", "new"), ("runs", "ridge"), ("studies", "ridge")])
def test_one_changed_key_harms_only_its_own_record(home, capsys, file, shelf, name):
    store = Store(shutil.copytree(ROOT / "tests/fixtures/format-1-whole/store", home))
    bring(store, intervals([True] * 40), name="new", public=True)
    bring(store, intervals([True] * 50), name="sound")
    path = store.home / file.format(shelf=shelf, id=getattr(store, shelf).find(name).id)
    client, command = client_for(store), typer.main.get_command(app)
    for document in damaged(json.loads(path.read_text())):
        path.with_name("draft").write_text(json.dumps(document))
        path.with_name("draft").replace(path)
        for flags in ([], ["--json"]):
            command.main(["list", *flags], standalone_mode=False)
            assert "sound" in capsys.readouterr().out, document
        assert "sound" in page_text(client, "/runs") and "sound" in client.get("/api/runs.csv").text, document
        assert "See all runs" not in page_text(client, "/runs/sound/rows"), document
