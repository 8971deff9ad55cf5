"""Formats that are refused, each by its name."""

import re

from coverlens.engine.core.errors import InputError

SAVE_AS = "Save the table as CSV, Parquet or xlsx."
SIGNATURES = {
    "a PDF document": rb"%PDF-",
    "a picture": rb"\x89PNG|\xff\xd8\xff|GIF8[79]a",
    "an SQLite database": rb"SQLite format 3",
    "a DuckDB database": rb"(?s).{8}DUCK.\x00",
    "an SPSS file": rb"\$FL[23]@",
    "a Stata file": rb"<stata_dta>",
    "a SAS file": rb"\x00{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}",
    "an R data file": rb"RD[XA][23]\n|X\n\x00\x00\x00",
    "a MATLAB file": rb"MATLAB \d\.\d MAT-file",
    "a NumPy array": rb"\x93NUMPY",
    "a Python pickle": rb"\x80(?:[\x04\x05]\x95|[\x02\x03]c)",
    "an HDF5 or NetCDF file": rb"\x89HDF|CDF[\x01\x02]",
    "an ORC file": rb"ORC[\x00-\x08\x11]|ORC\n[\x00-\x08]",
    "an Avro file": rb"Obj\x01",
    "a Feather file of version 1": rb"FEA1\x00",
    "an Arrow stream": rb"\xff{4}",
    "a tar archive": rb"(?s).{257}ustar[ \x00]",
    "a 7-Zip archive": rb"7z\xbc\xaf",
    "a RAR archive": rb"Rar!\x1a",
    "a Zstandard archive": rb"\x28\xb5\x2f\xfd",
    "an archive inside an archive": rb"\x1f\x8b|BZh[1-9]1AY&SY|\xfd7zXZ",
    "an ARFF file": rb"(?i)(?:\s|%[^\n]*\n)*@relation\s",
    "a rich text document": rb"\{\\rtf",
    "a web page": rb"(?i)\s*<(?:!doctype html|html|table)\b",
    "an XML document": rb"\s*<\?xml",
    "a JSON document (not JSON Lines)": rb'\s*(?:\[\s*[\[{]|\{[ \t\r]*\n\s*")',
    "a Git LFS pointer to a file that was not fetched": rb"version https://git-lfs",
}
SUFFIXES = {".dta": "a Stata file", ".por": "an SPSS file", ".dbf": "a dBase file", ".accdb": "an Access database"}
"""For formats with no plain signature."""


def refuse_unsupported(file: str, start: bytes, suffix: str = "") -> None:
    what = next((what for what, mark in SIGNATURES.items() if re.match(mark, start)), SUFFIXES.get(suffix))
    if what:
        raise InputError(f"{file} is {what}, which cannot be read as a table. {SAVE_AS}")
