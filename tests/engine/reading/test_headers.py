import random

import pytest

from coverlens.engine.core.errors import InputError
from coverlens.engine.reading import delimited

RANDOM = random.Random(1)
ROWS = [(round(RANDOM.gauss(50, 9), 2), round(RANDOM.gauss(5, 1), 2)) for _ in range(150)]
Y = [y for y, _ in ROWS]


def lines(header, row):
    return "\n".join([header, *(row.format(n=n, y=y, x=x) for n, (y, x) in enumerate(ROWS, start=1)), ""])


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ('"y" "x"', '"{n}" {y} {x}'),
        ('"y","x"', '"car {n}",{y},{x}'),
        ("y\tx", "gene{n}\t{y}\t{x}"),
        ("y,x", "{n},{y},{x}"),
        ('"y";"x";"note"', '"{n}7";{y};{x};'),
    ],
)
def test_row_names_shift_nothing(read, values, header, row):
    result = read(lines(header, row))
    assert values(result)["y"] == Y
    assert result.table.kinds["Column 1"] == "ignored"


def test_a_separator_at_the_end_of_each_row_is_not_a_row_name(read, values):
    assert values(read(lines("id,y,x", "{n},{y},{x},")))["y"] == Y
    assert values(read(lines('"km","y"', '"{n}7","{y}",')))["y"] == Y


@pytest.mark.parametrize(
    ("header", "row", "message"),
    [("y,x,note", "{n},{y},{x},", "can be a row name"), ("price,y", "{n}9,50,{y}", "more cells")],
)
def test_a_doubtful_extra_cell_is_not_guessed(read, header, row, message):
    with pytest.raises(InputError, match=message):
        read(lines(header, row))


@pytest.mark.parametrize("name", ["", "Unnamed: 0", "__index_level_0__", "index"])
def test_a_saved_index_is_ignored_whatever_its_order_and_span(read, name):
    rows = (f"{label},{y}" for label, y in zip(RANDOM.sample(range(10**6), len(Y)), Y, strict=True))
    assert read("\n".join([f"{name},y", *rows])).table.kinds[name or "Column 1"] == "ignored"


def test_an_index_may_repeat_but_a_headerless_column_is_no_index(read):
    assert read(",x,y\n0,5,1.5\n1,7,2.5\n0,6,3.5\n").table.kinds["Column 1"] == "ignored"
    assert read("17,1.5\n12,2.5\n19,3.5\n").table.kinds["Column 1"] == "number"


@pytest.mark.parametrize("first", ["?,a,2.5,7", "3,a,,7", ",c,2.5,7", "None,a,2.5,7", "1.5,c,2.5,3.5", "NA,a,NA,7"])
def test_a_headerless_file_keeps_its_first_row(read, first):
    assert read(f"{first}\n4,a,1.5,9\n6,b,3.5,2\n5,b,0.5,4\n").rows_read == 4


@pytest.mark.parametrize("header", [",2019,2020,2021", "id,5,50,95", ",0,1,2", "k,5%,50%,95%", "k,400,402,404"])
def test_numbers_can_be_names(read, header):
    assert list(read(f"{header}\n4,1.5,9,3\n6,3.5,2,8\n5,0.5,4,1\n").table.columns)[1:] == header.split(",")[1:]


@pytest.mark.parametrize(
    ("header", "names"),
    [
        ("k,y,y,x,x\n,mean,max,mean,max", ["k", "y mean", "y max", "x mean", "x max"]),
        (",y,y,x,x\n,mean,max,mean,max\nk,,,,", ["k", "y mean", "y max", "x mean", "x max"]),
        (",y,,x,\n,mean,max,mean,max\nk,,,,", ["k", "y mean", "y max", "x mean", "x max"]),
        (",y,y,x,x\n,0.05,0.95,0.05,0.95\nk,,,,", ["k", "y 0.05", "y 0.95", "x 0.05", "x 0.95"]),
        (",y,q,q,q\n,,lo,mid,hi", ["Column 1", "y", "q lo", "q mid", "q hi"]),
        ("Price,y,a,b,c\nTicker,Q,Q,Q,Q\nk,,,,", ["k", "y Q", "a Q", "b Q", "c Q"]),
        ("k,y,a,b,c\n,EUR,EUR,kg,kg", ["k", "y", "a", "b", "c"]),
    ],
)
def test_a_header_in_two_rows(read, values, header, names):
    table = values(read(lines(header, "r{n},{y},{x},{x},{y}")))
    assert list(table) == names
    assert table[names[1]] == Y


@pytest.mark.parametrize("place", [1, 10, 95, 140])
@pytest.mark.parametrize("surplus", [",1" * 1990, "," * 2100 + "x"], ids=["filled", "past the limit"])
def test_one_very_long_row_does_not_widen_the_table(read, values, monkeypatch, place, surplus):
    widths, parse = [], delimited._parse
    monkeypatch.setattr(delimited, "_parse", lambda *given: widths.append(given[2]) or parse(*given))
    rows = lines("y,x", "{y},{x}").splitlines()
    rows[place] += surplus
    result = read("\n".join(rows))
    assert values(result)["y"] == Y[: place - 1] + Y[place:]
    assert f"first at row {place + 1};" in result.table.notes[0]
    assert max(widths) <= 4
