import math
import random

import pytest

from coverlens.engine.core.errors import InputError


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["186,005 km", "0 km", "45,000 kms", "12"], [186005, 0, 45000, 12]),
        (["$1,200.50", "-$3", "$-4", "(5.25)", "($6)", "$ (7)"], [1200.5, -3, -4, -5.25, -6, -7]),
        (["4,25,000", "80,000", "Rs. 1,00,00,000/-"], [425000, 80000, 10_000_000]),
        (["1 234,5 €", "12\u202f000,25 €", "7,- €"], [1234.5, 12000.25, 7]),
        (["1'234.5", "1’000’000"], [1234.5, 1_000_000]),
        (["1.234,5", "2.500", "3"], [1234.5, 2500, 3]),
        (["1,5", "2,25", "1,5E-03", "2.500", "2,500"], [1.5, 2.25, 0.0015, 2500, 2.5]),
        (["−3.5", "+2", "4-", ".5", "1e3", "１２"], [-3.5, 2, -4, 0.5, 1000, 12]),
        (["12%", "7.5 %", "0.5"], [12, 7.5, 50]),
        (["2.0 Turbo", "3.5", "1.3"], [2, 3.5, 1.3]),
        (["5k", "1.2M", "900", "1.1K"], [5000, 1_200_000, 900, 1100]),
        (["$5M", "$1.5M"], [5e6, 1.5e6]),
        (["4.5 Lakh", "1.2 Crore"], [450_000, 12_000_000]),
        (["5 m", "7 m", "9"], [5, 7, 9]),
        (["273 K", "300 K"], [273, 300]),
        (["10 km", "20 km", "100 miles", "500 m"], [10, 20, 160.9344, 0.5]),
        (["950", "1,250", "12,000"], [950, 1250, 12000]),
        (["950", "1.250", "12.000"], [950, 1250, 12000]),
        (["0.125", "1.234"], [0.125, 1.234]),
        (["1", "NA", "#DIV/0!", "None", "None", "None", "2"], [1, None, None, None, None, None, 2]),
        (["1.5", "inf", "2.5"], [1.5, None, 2.5]),
        (["18.00.00", "06:30", "1:15 PM", "12:00 am"], [18, 6.5, 13.25, 0]),
    ],
)
def test_numbers_as_people_write_them(column, cells, expected):
    assert column(cells)[:2] == ("number", expected)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("group", "mark"), [("", "."), ("", ","), (",", "."), (".", ","), (" ", ","), ("'", ".")])
def test_any_spelling_gives_the_same_numbers(column, seed, group, mark):
    generator = random.Random(seed)
    decimals = generator.choice([0, 1, 2, 3, 4])
    frame = generator.choice(["{}", "{} kg", "€{}", "{} EUR", " {} "])
    numbers = [round(generator.uniform(-1, 1) * 10 ** generator.randint(0, 8), decimals) for _ in range(60)]
    spelling = str.maketrans({",": group, ".": mark})
    cells = [frame.format(f"{number:,.{decimals}f}".translate(spelling)) for number in numbers]
    assert column(cells)[:2] == ("number", numbers)


def test_junk_is_missing_and_counted(column):
    kind, values, notes = column([*map(str, range(1900, 2020)), "150k", "2 bs", "sale"])
    assert (kind, values[-4:]) == ("number", [2019, None, None, None])
    assert "3 cells" in notes


def test_an_odd_cell_far_down_is_not_missed(column):
    assert column(["1.5", "2.25"] * 3000 + ["1,200.5", "oops"])[1][-2:] == [1200.5, None]
    assert column(["1", "2"] * 3000 + ["2.5"])[1][-2:] == [2, 2.5]


def test_currencies_are_never_added_up(column):
    cells = ["$5", "€6", "$7", "€8"]
    kind, _, notes = column(cells)
    assert kind == "ignored" and "cannot be converted" in notes
    with pytest.raises(InputError, match=r"mixes “\$” and “€”"):
        column(cells, numbers=["value"])


@pytest.mark.parametrize("cells", [["1.234", "2.500"], ["1,234", "2,500"]])
def test_an_ambiguous_column_says_how_to_settle_it(column, cells):
    with pytest.raises(InputError, match=r"“value” of train.csv, “1[.,]234”.*--decimal"):
        column(cells)
    mark = cells[0][1]
    assert column(cells, decimal=mark)[1] == [1.234, 2.5]
    assert column(cells, decimal=",.".replace(mark, ""))[1] == [1234, 2500]
    assert column(cells, drop=["VALUE"])[:2] == ("ignored", cells)


def test_the_rest_of_the_file_settles_a_column(read, values):
    assert values(read("a;b\n1.234;0,5\n2.500;1,5\n"))["a"] == [1234, 2500]
    assert values(read("a;b\n1.234;0.5\n2.500;1.5\n"))["a"] == [1.234, 2.5]
    assert values(read('a,b\n1.234,"1,234"\n2.500,"2,500"\n')) == {"a": [1.234, 2.5], "b": [1234, 2500]}


def test_a_column_that_contradicts_its_file_is_not_guessed(read):
    with pytest.raises(InputError, match="--decimal"):
        read("a,b\n950,x\n1.250,y\n12.000,x\n")


def test_declared_markers_match_as_text_or_as_numbers(column):
    assert column(["-200", "-200,0", "1,5", "Later", "2"], missing=["-200", "later"])[1] == [None, None, 1.5, None, 2]


def test_a_target_is_always_numbers(column):
    assert column(["5", "5", "5"], numbers=["value"])[:2] == ("number", [5, 5, 5])
    assert column(["007", "008"], name="id", numbers=["ID "])[:2] == ("number", [7, 8])
    assert column(["-inf", "Inf", "−∞", "1", "ask"], numbers=["value"])[1] == [-math.inf, math.inf, -math.inf, 1, None]
    assert column(["NA", ""], numbers=["value"])[:2] == ("number", [None, None])
    with pytest.raises(InputError, match="mostly does not: 2 of its 3 values are something else, such as “cheap”"):
        column(["cheap", "cheap", "1"], numbers=["value"])
