import hashlib
import io
import json
import zipfile

import polars as pl
import pytest

import coverlens
from tests import support
from tests.support import LINEAR, shops


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bundle")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("COVERLENS_HOME", str(folder / "store"))
        audit = coverlens.fit(shops().with_columns(secret=pl.lit("hush")), "sales", estimator=LINEAR, drop="secret")
        audit.review("Reviewer", approve=True, reason="Good enough")
        audit.bundle(folder / "evidence.zip")
    with zipfile.ZipFile(folder / "evidence.zip") as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def zipped(files, folder, with_new_sums=False):
    if with_new_sums:
        lines = [
            f"{hashlib.sha256(content).hexdigest()}  {name}\n"
            for name, content in files.items()
            if name != "SHA256SUMS"
        ]
        files = files | {"SHA256SUMS": "".join(lines)}
    with zipfile.ZipFile(folder / "sent.zip", "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return folder / "sent.zip"


def rows_with(**changes):
    def alter(content):
        pl.read_parquet(io.BytesIO(content)).with_columns(**changes).write_parquet(altered := io.BytesIO())
        return altered.getvalue()

    return alter


def test_it_verifies_where_there_is_no_store(files, tmp_path):
    result = support.coverlens(tmp_path / "nowhere", "verify", zipped(files, tmp_path), "--json")
    assert result.returncode == 0 and json.loads(result.stdout)["figures"] > 300 and not (tmp_path / "nowhere").exists()
    assert "secret" not in pl.read_parquet(io.BytesIO(files["table.parquet"]))


@pytest.mark.parametrize(
    ("name", "alter", "named"),
    [
        ("rows.parquet", rows_with(upper=pl.col("upper") + 9), "overall.covered"),
        ("rows.parquet", rows_with(region=pl.lit("east")), "differ in “region”"),
        ("rows.parquet", rows_with(actual=(pl.col("lower") + pl.col("upper")) / 2), "differ in “actual”"),
        ("summary.json", lambda text: text.replace(b'"verdict": "short"', b'"verdict": "meets"', 1), "for verdict"),
        ("report.html", lambda text: text.replace(b"fall short", b"are fine"), "report.html does not have"),
        ("reviews.json", lambda text: text.replace(b"Good enough", b"Splendid"), "reviews.json and report.html"),
        ("record/about.json", lambda text: b"[]", "cannot be worked out"),
    ],
)
def test_it_names_what_was_altered_even_under_new_checksums(files, tmp_path, name, alter, named):
    altered = files | {name: alter(files[name])}
    assert f"{name} was altered" in coverlens.verify(zipped(altered, tmp_path)).problems[0]
    resealed = coverlens.verify(zipped(altered, tmp_path, with_new_sums=True))
    assert not resealed and named in " ".join(resealed.problems)
    assert resealed.fingerprint != hashlib.sha256(files["SHA256SUMS"]).hexdigest()


def test_missing_added_and_foreign_files(files, tmp_path):
    changed = {name: content for name, content in files.items() if name != "spec.toml"} | {"extra.txt": b""}
    result = support.coverlens(tmp_path, "verify", zipped(changed, tmp_path))
    assert result.returncode == 1 and "spec.toml is missing" in result.stdout and "extra.txt was added" in result.stdout
    assert support.coverlens(tmp_path, "verify", zipped({"a.txt": b""}, tmp_path)).returncode == 2
