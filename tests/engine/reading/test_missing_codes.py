import numpy as np
import pytest

from coverlens.engine.core.errors import InputError

RANDOM = np.random.default_rng(0)
TEMPERATURES = RANDOM.normal(15, 8, 500).round(1).tolist()
PRICES = RANDOM.lognormal(10, 0.6, 500).round().tolist()
RATINGS = [1, 2, 3, 4, 5] * 40


@pytest.mark.parametrize(
    ("values", "code"),
    [
        *((TEMPERATURES, code) for code in (-200, -999, -99.9, 999.9, 9999, 32767, 1e20)),
        *((PRICES, code) for code in (-200, -999, 9_999_999, 99_999_999)),
        *((RATINGS, code) for code in (99, -99, 888)),
    ],
)
@pytest.mark.parametrize("count", [2, 40, 5000])
def test_a_code_in_an_outcome_is_questioned_and_either_answer_settles_it(column, values, code, count):
    cells = values + [code] * count
    with pytest.raises(InputError, match=f"“value” is .* in {count:,} rows.*--missing[ =].*--not-missing[ =]") as error:
        column(cells, numbers=["value"])
    assert f"--missing={code}." in str(error.value).replace("--missing ", "--missing=")
    assert column(cells, numbers=["value"], missing=[code])[1].count(None) == count
    _, kept, notes = column(cells, numbers=["value"], not_missing=[code])
    assert kept.count(code) == count and "recurs" not in notes


def test_several_codes_are_named_at_once(column):
    with pytest.raises(InputError, match="--missing=-999 --missing=-998 --missing 9999"):
        column(TEMPERATURES + [-999, -998, 9999] * 3, numbers=["value"])


def test_other_columns_and_previews_get_a_note(column):
    cells = [-999] * 3 + TEMPERATURES
    assert "“value” (“-999” in 3 rows)" in column(cells)[2]
    assert "“value” (“-999” in 3 rows)" in column(cells, numbers=["value"], sample_rows=100)[2]
    assert "recurs" not in column(cells, drop=["value"])[2]
    assert "recurs" not in column(cells, numbers=["value"], filter="value > -999")[2]


@pytest.mark.parametrize(
    "cells",
    [
        [0] * 900 + [price + 1e6 for price in PRICES],
        [min(price, 50_000) for price in PRICES],
        [min(price, 49_999) for price in PRICES],
        [min(price / 50, 999) for price in PRICES],
        [max(value, -1) for value in TEMPERATURES],
        TEMPERATURES + ["inf", "-inf"] * 20,
        [9999] * 50,
        [*TEMPERATURES, -999],
        [-1, 0, 1] * 50,
        [99, 199, 299, 499, 999] * 50,
    ],
)
def test_zeros_caps_and_lone_outliers_are_values(column, cells):
    assert "recurs" not in column(cells, numbers=["value"])[2]


def test_every_air_quality_measurement_is_questioned(read, real_data):
    path = real_data / "air-quality-uci.csv"
    for name in list(read(path).table.columns)[2:]:
        with pytest.raises(InputError, match="--missing=-200"):
            read(path, numbers=[name])
