import random

import pytest

ROWS = 60
MILEAGES = random.Random(0).sample(range(300_000), ROWS)


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("ID", MILEAGES, "ignored"),
        ("customerId", MILEAGES, "ignored"),
        ("Order no", MILEAGES, "ignored"),
        ("n", range(1, ROWS + 1), "ignored"),
        ("Unnamed: 0", range(0, 2 * ROWS, 2), "ignored"),
        ("plate", [f"AB-{number}" for number in MILEAGES], "ignored"),
        ("review", [f"The car ran well for all of {n % 40} long years" for n in range(ROWS)], "ignored"),
        ("constant", ["a", "A"] * 5, "ignored"),
        ("empty", ["", "NA"] * 5, "ignored"),
        ("mileage", MILEAGES, "number"),
        ("mileage", sorted(MILEAGES), "number"),
        ("paid", MILEAGES, "number"),
        ("year", range(1960, 1960 + ROWS), "number"),
        ("day", range(1, ROWS + 1), "number"),
        ("weight", [number / 7 for number in MILEAGES], "number"),
        ("store_id", [1, 2, 3] * 5, "category"),
        ("county", ["01001", "12003", "45005"] * 5, "category"),
        ("doors", ["04-May", "02-Mar", ">5"] * 5, "category"),
        ("rooms", ["1", "2", "3", "4"] * 10 + ["5+"] * 3, "category"),
        ("style", ["1Story", "2Story", "1.5Fin"] * 5, "category"),
        ("drive", ["4x4", "4x2"] * 5, "category"),
        ("ages", ["18-25", "26-35"] * 5, "category"),
        ("version", ["1.2.10", "1.3.11", "2.10.12"] * 5, "category"),
        ("smoker", ["yes", "no"] * 5, "category"),
        ("sold", ["TRUE", "FALSE"] * 5, "category"),
        ("ticked", ["x", ""] * 5, "category"),
    ],
)
def test_what_a_column_is(column, name, cells, kind):
    assert column(cells, name=name)[0] == kind


def test_an_identifier_keeps_its_leading_zeros(column):
    cells = [f"{number:06}" for number in range(ROWS)]
    assert column(cells, name="ID")[:2] == ("ignored", cells)


def test_a_kept_column_is_never_ignored(column):
    assert column([f"p{n}" for n in range(ROWS)], keep=["value"])[0] == "category"
    assert column(["a", "a"], keep=["value"], types={"value": "ignored"})[0] == "category"
    assert column(["", ""], keep=["value"])[:2] == ("category", [None, None])


def test_na_is_missing_and_none_is_a_level(column):
    assert column(["NA", "None", "Stone"])[1] == [None, "None", "Stone"]


def test_labels_take_their_commonest_spelling(column):
    _, values, notes = column(["New York", "new york ", "New York", "NEW  YORK", "Oslo"])
    assert values == ["New York"] * 4 + ["Oslo"]
    assert "merged" in notes


def test_types_overrule_the_guess(column):
    assert column(["1", "2"], types={"Value": "category"})[:2] == ("category", ["1", "2"])
    assert column(["01", "02"], types={"value": "number"})[:2] == ("number", [1, 2])
    assert column(["1.234", "2.345"], types={"value": "ignored"})[0] == "ignored"


def test_like_decisions_share_a_note(read):
    rows = [[f"c{n}" for n in range(30)], ["1 kg"] * 30, ["2 kg"] * 30]
    (note,) = read("\n".join(map(",".join, rows))).table.notes
    assert note.endswith("“c7” (“kg”) and 22 more.")
