import json
import shutil
import zlib

import pytest

from coverlens.engine.store import Store
from coverlens.engine.store.labels import DEMO_FILE
from tests.support import ROOT, coverlens, intervals, write

IMPORT = "--actual", "y", "--lower", "lo", "--upper", "hi", "--level", "0.9"


def test_rows_are_public_only_when_asked_for_and_only_while_the_run_is(store, tmp_path):
    def after(*arguments):
        code = coverlens(store.home, *arguments).returncode
        return code, [(entry.public, entry.listing()["public_rows"]) for entry in store.runs.entries()]

    making = "import", write(intervals([True] * 50), tmp_path), *IMPORT
    assert after(*making, "--public-rows") == (2, [])
    assert after(*making, "--public", "--public-rows") == (0, [(True, True)])
    assert after("label", "data", "--private") == (0, [(False, False)])
    assert after("label", "data", "--public-rows") == (2, [(False, False)])
    assert after("label", "data", "--public") == (0, [(True, False)])
    assert after("label", "data", "--public-rows") == (0, [(True, True)])
    assert after("label", "data", "--private-rows") == (0, [(True, False)])


@pytest.mark.parametrize(
    ("file", "public", "expected"), [(DEMO_FILE, True, True), (DEMO_FILE, False, False), ("mine.csv", True, False)]
)
def test_of_the_runs_of_format_1_only_the_demo_keeps_its_rows_public(tmp_path, file, public, expected):
    home = shutil.copytree(ROOT / "tests/fixtures/format-1/store", tmp_path / "store")
    about, manifest = (home / "runs/14e5c05f51eb" / name for name in ("about.json", "manifest.json"))
    about.write_text(about.read_text().replace("data.parquet", file))
    content = json.loads(manifest.read_text())
    content["crc32"]["about.json"] = zlib.crc32(about.read_bytes())
    manifest.write_text(json.dumps(content))
    (home / "labels/runs/14e5c05f51eb.json").write_text(json.dumps({"name": "demo", "public": public, "updated": ""}))
    assert Store(home).runs.find("demo").public_rows == expected
