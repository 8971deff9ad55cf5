import bz2
import gzip
import io
import json
import lzma
import pickle
import tarfile
import zipfile
from pathlib import Path

import polars as pl
import pytest

from coverlens.engine.core.errors import InputError

EXPECTED = {"city": ["Köln", "Oslo", "Köln"], "size": [1.5, 2.25, 3.5], "price": [10, 20, 35]}
FRAME = pl.DataFrame(EXPECTED)
CSV, LINES = FRAME.write_csv().encode(), FRAME.write_ndjson()


def saved(write, **options):
    write(buffer := io.BytesIO(), **options)
    return buffer.getvalue()


def zipped(members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def tarred():
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo("a.csv"))
    return buffer.getvalue()


FORMATS = {
    "gzip": gzip.compress(CSV),
    "bzip2": bz2.compress(CSV),
    "xz": lzma.compress(CSV),
    "zip": zipped({"data/": "", "data/a.csv": CSV, "__MACOSX/data/._a.csv": "x", "README.txt": "x"}),
    "zipped workbook": zipped({"a.xlsx": saved(FRAME.write_excel)}),
    "gzipped Parquet": gzip.compress(saved(FRAME.write_parquet)),
    "Feather": saved(FRAME.write_ipc, compression="lz4"),
    "xls": Path(__file__).with_name("homes.xls").read_bytes(),
    "JSON Lines": LINES.encode(),
    "JSON Lines from PowerShell": LINES.replace("\n", "\r\n").encode("utf-16"),
    "JSON Lines with remarks": f"// exported\n{LINES}\n  \n".encode(),
    "gzipped JSON Lines": gzip.compress(LINES.encode()),
}


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_gives_the_same_table_and_preview(read, values, name):
    assert values(read(FORMATS[name])) == EXPECTED
    assert values(read(FORMATS[name], sample_rows=2))["price"] == [10, 20]


def test_json_lines_may_have_gaps_and_late_keys(read, values):
    rows = [{"x": 1.5, "t": "a NaN"}] * 200 + [{"x": float("nan"), "late": 2}, {"x": "n/a", "late": 3}, {"x": 2}]
    table = values(read("\n".join(map(json.dumps, rows))))
    assert (table["x"][-4:], table["late"][-4:]) == ([1.5, None, None, 2], [None, 2, 3, None])
    assert table["t"][0] == "a NaN"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"% Homes\n\n@RELATION homes\n@attribute x numeric\n@data\n1\n", "an ARFF file"),
        (b"$FL2@(#) SPSS DATA FILE", "an SPSS file"),
        (b"<stata_dta><header>", "a Stata file"),
        (gzip.compress(b"X\n\0\0\0\3"), "an R data file"),
        (pickle.dumps(EXPECTED), "a Python pickle"),
        (tarred(), "a tar archive"),
        (zipped({"a.csv": CSV, "b.csv": CSV}), "several files: “a.csv” and “b.csv”"),
        (zipped({"README.md": "x"}), "no table"),
        (zipped({"word/document.xml": "x", "other.xml": "x"}), "a Word document"),
        (zipped({"a.csv.gz": gzip.compress(CSV)}), "an archive inside an archive"),
        (gzip.compress(CSV)[:-12], "damaged or cut short"),
        (b"ARROW1\0\0 cut short", "a damaged Feather file"),
        (b"\xd0\xcf\x11\xe0 cut short", "damaged"),
        ("<html><table>".encode("utf-16"), "a web page"),
        (json.dumps(EXPECTED).encode(), "one JSON document"),
        (json.dumps(EXPECTED, indent=2).encode(), "a JSON document"),
        (f'{LINES}{{"city": "Os'.encode(), "Line 4 .* not one whole JSON object"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_files_are_refused_by_name(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


@pytest.mark.parametrize("name", ["PAR1", "ORC", "BZh9", "x^2", "{id}", "[m]"])
def test_a_column_name_is_not_a_signature(read, name):
    assert list(read(f"{name},b\n5,2\n3,4\n").table.columns) == [name, "b"]


@pytest.mark.parametrize("pack", [gzip.compress, bz2.compress, lzma.compress, lambda text: zipped({"a.csv": text})])
def test_the_unpacked_size_is_limited(read, monkeypatch, pack):
    monkeypatch.setattr("coverlens.engine.core.limits.MAX_UNPACKED_BYTES", 10_000)
    with pytest.raises(InputError, match="when unpacked, and the limit is 10,000"):
        read(pack(CSV * 1000))


def test_a_file_far_over_the_limit_is_refused_from_its_start(read, monkeypatch):
    monkeypatch.setattr("coverlens.engine.core.limits.MAX_UNPACKED_BYTES", 200_000_000)
    block = gzip.compress(b"x" * 5_000_000)
    with pytest.raises(InputError, match="when unpacked"):
        read(block * 30 + b"damage that is never reached" + block * 2000)
