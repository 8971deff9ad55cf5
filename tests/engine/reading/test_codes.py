import pytest

STATES = [f"{number:02}" for number in range(1, 31)]


@pytest.mark.parametrize(
    ("cells", "is_label"),
    [
        (["NA", "EU", "APAC"], True),
        (["NA", "Europe", "Asia"], True),
        (["NA", "ZA", "BW", "DE"], True),
        (["NA", "M", "F"], False),
        (["NA", "YES", "NO"], False),
        (["NA", "TA", "Gd", "Ex"], False),
        (["NA", "10", "20"], False),
    ],
)
def test_the_column_shows_whether_na_is_a_label(column, cells, is_label):
    assert column(cells * 5)[1][0] == ("NA" if is_label else None)


def test_a_file_that_writes_na_for_gaps_keeps_only_its_regions(read, values):
    table = values(read("state,region,x\nNA,NA,NA\nNY,EU,2\nCA,APAC,3\n"))
    assert [cells[0] for cells in table.values()] == [None, "NA", None]


def test_a_declared_marker_wins(column):
    assert column(["NA", "EU", "APAC"] * 2, missing=["NA"])[1][0] is None


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("value", ["US", *STATES] * 4),
        ("value", ["US", *STATES[:4]] * 4),
        ("value", ["US", *STATES[9:]] * 4),
        ("location", ["US", *map(str, range(1, 57))] * 2),
        ("value", ["2A", *STATES] * 4),
    ],
)
def test_letters_among_digit_codes_are_labels(column, name, cells):
    assert column(cells, name=name)[:2] == ("category", cells)


def test_a_marker_among_amounts_is_still_a_gap(column):
    kind, cells, _ = column(["NR", *(str(20 + n * n % 61) for n in range(80))], name="state population")
    assert (kind, cells[0]) == ("number", None)
