import unicodedata
from datetime import date, datetime, time
from decimal import Decimal
from zoneinfo import ZoneInfo

import polars as pl
import pytest
import xlsxwriter

from coverlens.engine.core.errors import InputError

CSV = "city,size,price\nKöln,1.5,10\nZürich,2.25,20\nBesançon,3.5,30\nKöln,4.5,40\nMálaga,5.5,50\n"
EXPECTED = {
    "city": ["Köln", "Zürich", "Besançon", "Köln", "Málaga"],
    "size": [1.5, 2.25, 3.5, 4.5, 5.5],
    "price": [10, 20, 30, 40, 50],
}
EUROPEAN = CSV.replace(",", ";").replace(".", ",")
HEADER, BODY = CSV.split("\n", 1)
SAVED_AS = {
    "semicolons": EUROPEAN,
    "tabs": CSV.replace(",", "\t"),
    "bars": CSV.replace(",", "|"),
    "sep line": "sep=;\r\n" + EUROPEAN,
    "windows": CSV.replace("\n", "\r\n").encode("utf-8-sig"),
    "spaces": CSV.replace(",", " "),
    "aligned": "".join("".join(f"{cell:>10}" for cell in row.split(",")) + " \n" for row in CSV.splitlines()),
    "separate accents": unicodedata.normalize("NFD", CSV),
    "separators at the ends of rows": f"{HEADER}\n" + BODY.replace("\n", ",\n"),
    "padded with NUL": CSV.replace("Zürich", "Zürich\0"),
    "markdown": "".join(f"| {row.replace(',', ' | ')} |\n" for row in [HEADER, "---,---,---", *BODY.splitlines()]),
    "old mac": CSV.replace("\n", "\r"),
    "cp1252": EUROPEAN.encode("cp1252"),
    "utf-16": CSV.replace(",", "\t").encode("utf-16"),
    "spaces and quotes": "\n".join(", ".join(f'"{cell}"' for cell in row.split(",")) for row in CSV.splitlines()),
    "title": "Prices, 2024\n\n" + EUROPEAN,
    "export details": "Exported by,Ann\nRows,5\n\n" + CSV,
    "group names": "Place,Measures,Measures\n" + CSV,
    "units": f"{HEADER}\n,m²,EUR\n{BODY}",
    "empty rows and columns": "\n,,,,\n" + "".join(f",{row},\n\n" for row in CSV.splitlines()),
    "total and remark": CSV + "Total,17.25,150\n\nSource: a survey\n",
    "unlabelled total": CSV + ",17.25,150\n",
    "joined files": CSV.replace("Besan", f"{HEADER}\nBesan"),
}


def workbook(path, **sheets):
    with xlsxwriter.Workbook(path, {"default_date_format": "yyyy-mm-dd"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for position, row in enumerate(rows):
                sheet.write_row(position, 0, row)
    return path


@pytest.mark.parametrize("way", SAVED_AS)
def test_every_way_of_saving_gives_the_same_table(read, values, way):
    result = read(SAVED_AS[way])
    assert values(result) == EXPECTED
    assert (result.rows_read, result.file_rows) == (5, [5])


def test_rare_characters_do_not_hide_utf8(read, values):
    assert values(read("a,b\n抖辨绩辞,1\n钞弘复炒,2\n"))["a"] == ["抖辨绩辞", "钞弘复炒"]


def test_the_encoding_can_be_named(read, values):
    assert values(read("a,b\nЯ,1\nЮ,2\n".encode("koi8-r"), encoding="koi8-r"))["a"] == ["Я", "Ю"]
    with pytest.raises(InputError, match="encoding “klingon”"):
        read(CSV, encoding="klingon")


def test_quotes_inside_cells(read, values):
    assert values(read('a,b\nTV 5" wide,1\n"two\nlines, ""q""",2\n'))["a"] == ['TV 5" wide', 'two\nlines, "q"']


def test_any_column_name_works(read):
    names = ["^a.*$", "*", "<a href>", 'say "hi"', "מחיר", "{}", "x", "x (2)", "Column 9"]
    header = '^a.*$,*,<a href>,"say ""hi""",מחיר,{}, x ,x,'
    table = read(f"{header}\n{'1,' * 8}1\n{'2,' * 8}2\n", filter='"^a.*$" + "*" + "say ""hi""" > 3').table
    assert list(table.columns) == names
    assert table.height == 1


def test_years_are_column_names_but_data_is_not(read):
    assert list(read("land,2019,2020\na,5,7\nb,6,8\n").table.columns) == ["land", "2019", "2020"]
    assert list(read("0.05,0.5,0.95\n1,5,7\n2,6,8\n").table.columns) == ["0.05", "0.5", "0.95"]
    assert read("a,5.1,3.5\nb,4.9,3.0\na,4.7,3.2\n").rows_read == 3


def test_a_shifted_row_is_not_misread(read):
    result = read(CSV + "Paris, Texas,6.5,60\n")
    assert result.rows_read == 5
    assert "1 row with more cells" in result.table.notes[0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"\n \n", "no rows"),
        (b"a,b\n", "no rows"),
        (b"%PDF-1.7 text", "PDF"),
        (b'[{"a": 1}]', "JSON"),
        (bytes(range(256)) * 8, "not a table"),
        (b"PAR1\x15\x04 cut short", "damaged"),
        (b"PK\x03\x04 cut short", "damaged"),
        (b'a,b\n1,2\n"3,4\n5,6\n', "Line 3 .* quotation mark"),
        (b"a,b\n1,5,2,5\n3,5,4,5\n", "more cells"),
    ],
)
def test_what_is_not_a_table_is_refused_by_name(read, tmp_path, content, message):
    with pytest.raises(InputError, match=message) as refusal:
        read(content)
    assert "train.csv" in str(refusal.value) and str(tmp_path) not in str(refusal.value)


def test_folders_and_absent_files(read, tmp_path):
    for path, message in ((tmp_path, "folder"), (tmp_path / "no.csv", "no file")):
        with pytest.raises(InputError, match=message):
            read(path)


def test_parquet_types(read, values, tmp_path):
    path = tmp_path / "a[1]*.parquet"
    pl.DataFrame(
        {
            "*": [1.5, float("nan")],
            "flag": [True, False],
            "money": [Decimal("1.25"), Decimal("2.50")],
            "day": [date(2024, 1, 1), date(2024, 1, 2)],
            "zoned": [datetime(2024, 1, day, 12, tzinfo=ZoneInfo("Europe/Paris")) for day in (1, 2)],
            "clock": [time(6, 30), time(18)],
            "text": ["5 km", "6 km"],
            "list": [[1], [2]],
        }
    ).write_parquet(path)
    assert values(read(path)) == {
        "*": [1.5, None],
        "flag": ["true", "false"],
        "money": [1.25, 2.5],
        "day": [datetime(2024, 1, 1), datetime(2024, 1, 2)],
        "zoned": [datetime(2024, 1, 1, 11), datetime(2024, 1, 2, 11)],
        "clock": [6.5, 18],
        "text": [5, 6],
        "list": ['["1"]', '["2"]'],
    }
    assert read(path).table.kinds["list"] == "ignored"


def test_the_main_sheet_is_read_exactly(read, values, tmp_path):
    rows = [
        ["A title"],
        [],
        ["code", "tiny", "ratio", "day", "clock", "flag"],
        ["007", 1.5e-12, 1.234, date(2024, 1, 2), time(6, 30), True],
        ["008", 1 / 3, 2.345, date(2024, 3, 4), time(18), False],
    ]
    path = workbook(tmp_path / "book.xlsx", About=[["a"], [1], [2]], Data=rows, Blank=[])
    result = read(path, decimal=",")
    assert values(result) == {
        "code": ["007", "008"],
        "tiny": [1.5e-12, 1 / 3],
        "ratio": [1.234, 2.345],
        "day": [datetime(2024, 1, 2), datetime(2024, 3, 4)],
        "clock": [6.5, 18],
        "flag": ["true", "false"],
    }
    assert "“Data”" in result.table.notes[0]
    assert values(read(path, sheet="about")) == {"a": [1, 2]}
    with pytest.raises(InputError, match=r"no sheet “Other”\. It has “About”"):
        read(path, sheet="Other")
    with pytest.raises(InputError, match="no rows"):
        read(path, sheet="Blank")


@pytest.mark.parametrize(("limit", "what"), [("MAX_ROWS", "5 rows"), ("MAX_COLUMNS", "3 columns")])
def test_limits_hold_for_every_format(read, tmp_path, monkeypatch, limit, what):
    pl.DataFrame(EXPECTED).write_parquet(tmp_path / "a.parquet")
    pl.DataFrame(EXPECTED).write_excel(tmp_path / "a.xlsx")
    monkeypatch.setattr(f"coverlens.engine.core.limits.{limit}", 2)
    for file in (CSV, tmp_path / "a.parquet", tmp_path / "a.xlsx"):
        with pytest.raises(InputError, match=f"{what}, and the limit is 2"):
            read(file)


def test_the_unpacked_size_is_limited(read, tmp_path, monkeypatch):
    frame = pl.DataFrame({"text": ["x" * 5000] * 100})
    frame.write_parquet(tmp_path / "a.parquet")
    frame.write_excel(tmp_path / "a.xlsx")
    monkeypatch.setattr("coverlens.engine.core.limits.MAX_UNPACKED_BYTES", 10_000)
    for name in ("a.parquet", "a.xlsx"):
        with pytest.raises(InputError, match="when unpacked"):
            read(tmp_path / name)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_preview_reads_only_the_start(read, values, monkeypatch, encoding):
    monkeypatch.setattr("coverlens.engine.reading.decoding.PREVIEW_BYTES", 101)
    content = (CSV + BODY * 100 + '"never closed').encode(encoding)
    assert values(read(content, sample_rows=5)) == EXPECTED


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        *((text, "cp1252") for text in ("£5 off", "Señor Müller", "°C", "20 °C off", "m²", "Köln", "€")),
        *[("大阪府です", "cp932"), ("Москва и Казань", "cp1251"), ("Αθήνα και Πάτρα", "cp1253")],
    ],
)
@pytest.mark.parametrize("rows", [1, 500])
def test_windows_encodings(read, values, text, encoding, rows):
    content = "a;b\n" + f"{text};1\nx;2\n" * rows
    assert values(read(content.encode(encoding)))["a"] == [text, "x"] * rows


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8"])
def test_a_letter_far_down_the_file_decides_the_encoding(read, encoding):
    content = ("a,b\n" + "x,1\n" * 100_000 + "°C,2\n").encode(encoding)
    assert read(content).table.columns["a"][-1] == "°C"


def test_marks_inside_cells_are_not_the_separator(read, values):
    assert values(read("a,tags\n5,x|y|z\n7,z|w|x\n")) == {"a": [5, 7], "tags": ["x|y|z", "z|w|x"]}
    assert values(read("a;b;c\n1,5;2;x\n2,5;3\n3,5;1;y\n"))["a"] == [1.5, 2.5, 3.5]


def test_only_true_summaries_are_skipped(read):
    assert read("grade,y\nGood,1\nBad,2\nAverage,3\n").rows_read == 3
    assert read("g,y\nA,1\nA,2\nSubtotal,3\nB,4\nSubtotal,4\nTotal,7\n").rows_read == 3


def test_a_stray_cell_in_a_far_corner_is_refused_unread(read, tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "a")
        sheet.write("XFD1048576", 1)
    with pytest.raises(InputError, match="when unpacked"):
        read(tmp_path / "a.xlsx")


def test_a_chart_sheet_is_passed_over(read, values, tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        chart = book.add_chart({"type": "line"})
        chart.add_series({"values": "=Data!$A$2:$A$3"})
        book.add_chartsheet().set_chart(chart)
        book.add_worksheet("Data").write_column(0, 0, ["a", 5, 7])
    assert values(read(tmp_path / "a.xlsx")) == {"a": [5, 7]}
