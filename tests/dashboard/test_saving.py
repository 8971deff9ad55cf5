"""Outputs are written whole, and never over the run's source."""

import subprocess

import pytest

from tests.support import coverlens, environment, intervals, write

IMPORT = "--actual", "y", "--lower", "lo", "--upper", "hi", "--level", "0.9"


@pytest.fixture(params=["listings.csv", "listings.parquet"])
def source(request, store, tmp_path):
    path = write(intervals([True] * 2000), tmp_path, request.param)
    assert coverlens(store.home, "import", path, *IMPORT).returncode == 0
    return path


def test_the_source_is_not_overwritten_by_any_path_or_after_an_edit(store, source, tmp_path):
    def refused(command, output):
        before = output.read_bytes()
        result = coverlens(store.home, command, "listings", "-o", output)
        return result.returncode == 2 and "Choose another" in result.stderr and output.read_bytes() == before

    (link := tmp_path / "link.html").symlink_to(source)
    assert refused("export", source) and refused("report", link)
    assert refused("export", source.rename(tmp_path / f"moved{source.suffix}"))
    assert refused("export", write(intervals([True] * 2001), tmp_path, source.name))
    assert refused("export", next(store.home.glob("runs/*/rows.parquet")))


def test_an_earlier_export_is_replaced_and_keeps_its_permissions(store, source, tmp_path):
    (output := tmp_path / "out" / source.name).parent.mkdir()
    assert coverlens(store.home, "export", "listings", "-o", output, "--filter", "max.y=100").returncode == 0
    output.chmod(0o600)
    before = output.stat().st_size
    assert coverlens(store.home, "export", "listings", "-o", output).returncode == 0
    assert output.stat().st_size > before and output.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("command", "name"), [("report", "report.html"), ("export", "rows.csv"), ("export", "rows.parquet")]
)
def test_a_full_disk_leaves_the_earlier_file_and_no_part_of_the_new(stocked, tmp_path, command, name):
    (tmp_path / name).write_text("earlier")
    line = f"ulimit -f 8; exec coverlens {command} vendor -o {name}"
    options = {"env": environment(stocked.home), "cwd": tmp_path, "capture_output": True, "text": True}
    result = subprocess.run(line, shell=True, check=False, **options)
    assert result.returncode == 2 and f"Cannot write {name}" in result.stderr
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {name: "earlier"}
