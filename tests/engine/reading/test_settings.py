import polars as pl
import pytest

from coverlens.engine.core.errors import InputError

RAW = "Price,Engine volume,Mileage\n100,2.0 Turbo,5 km\n201,1.5,7 km\n9000,3,9 km\n"
SPEC = {
    "derive": {"Turbo": "\"Engine volume\" LIKE '%Turbo%'", "Mileage": "REPLACE(Mileage, ' km', '')"},
    "rename": {"engine volume": "Engine (L)", "Mileage": "Mileage (km)"},
    "filter": 'price < 1000 AND "Mileage (km)" > 1',
}
CLEAN = {"Price": [100, 201], "Engine (L)": [2.0, 1.5], "Mileage (km)": [5, 7], "Turbo": ["true", "false"]}


def test_one_spec_serves_the_raw_file_and_the_clean_one(read, values, tmp_path):
    pl.DataFrame(CLEAN).write_parquet(tmp_path / "clean.parquet")
    raw = read(RAW, **SPEC)
    assert values(raw) == values(read(tmp_path / "clean.parquet", **SPEC)) == CLEAN
    assert (raw.rows_read, raw.file_rows) == (3, [2])


def test_another_file_settles_the_decimals_that_derive_sees(read, values):
    both = read("a;b\n1.5;x\n2.25;y\n", "a;b\n1.500;x\n2.250;y\n", derive={"c": "a * 2"})
    assert values(both)["c"] == [3, 4.5, 3, 4.5]


def test_derive_sees_plain_numbers_as_numbers(read, values):
    assert values(read(RAW, derive={"half": "Price / 2"}))["half"] == [50, 100.5, 4500]
    assert values(read("a;b\n1,5;x\n-200;y\n", derive={"a": "a * 2"}, missing=["-200"]))["a"] == [3, None]


def test_a_text_formula_serves_a_file_of_plain_numbers(read, values):
    result = read(RAW, "Price,Engine volume,Mileage\n300,2.0,4 km\n", **SPEC)
    assert values(result)["Turbo"] == ["true", "false", "false"]
    assert result.file_rows == [2, 1]


def test_a_filter_compares_dates(read):
    assert read("day,x\n2024-01-01,1\n2024-03-01,2\n", filter="day >= DATE '2024-02-01'").file_rows == [1]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"derive": {"x": "Prize * 2"}}, "derived column “x”.*Did you mean “Price”"),
        ({"derive": {"x": "Price +"}}, "not a valid SQL"),
        ({"rename": {"Prize": "Cost"}}, "Cannot rename “Prize”"),
        ({"rename": {"Price": "Mileage"}}, "two columns named"),
        ({"filter": "Price"}, "true or false"),
        ({"filter": "Price < 0"}, "keeps none of the 3 rows"),
        ({"types": {"Prize": "number"}}, "no column “Prize”"),
    ],
)
def test_a_faulty_setting_is_explained(read, settings, message):
    with pytest.raises(InputError, match=message):
        read(RAW, **settings)


def test_files_are_stacked_and_understood_alike(read, values):
    result = read(
        "Size,Fuel type,Only first,Trip\n1.5,Petrol,a,1 km\n2.5,Petrol,b,2 km\n",
        "trip; fuel  TYPE ;size;Only second\n500 m;petrol;3,5;x\n3 km;LPG;4,5;y\n",
    )
    assert values(result) == {
        "Size": [1.5, 2.5, 3.5, 4.5],
        "Fuel type": ["Petrol", "Petrol", "Petrol", "LPG"],
        "Only first": ["a", "b", None, None],
        "Trip": [1, 2, 0.5, 3],
    }
    assert result.table.kinds["Only first"] == "ignored"
    assert all(name in " ".join(result.table.notes) for name in ("Only first", "Only second"))


def test_formats_can_be_mixed(read, values, tmp_path):
    first = pl.DataFrame({"n": [1, 2], "ok": [True, False], "day": ["2024-01-01", "2024-01-02"], "none": [None, None]})
    first.with_columns(pl.col("day").str.to_date()).write_parquet(tmp_path / "a.parquet")
    result = read(tmp_path / "a.parquet", "n,ok,day,none\n$3.5,Yes,31/01/2024,4\n")
    assert result.table.kinds == {"n": "number", "ok": "category", "day": "date", "none": "number"}
    assert values(result)["n"] == [1, 2, 3.5]
    assert len(set(values(result)["ok"])) == 2


def test_the_second_file_needs_the_target(read):
    with pytest.raises(InputError, match=r"test\.csv has no column “y”"):
        read("x,y\n1,2\n3,4\n", "x\n5\n", numbers=["y"])
