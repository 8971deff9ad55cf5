import pytest


@pytest.mark.parametrize(
    ("file", "target", "rows", "usable", "mean", "ignored"),
    [
        ("cars-raw.csv", "Price", 19_237, 19_237, 18_555.927, ["ID"]),
        ("cars-clean.parquet", "Price", 19_161, 19_161, 17_223.734, []),
        ("quikr-cars.csv", "Price", 892, 857, 404_688.534, []),
        ("winequality-white.csv", "quality", 4_898, 4_898, 5.877909, []),
        ("air-quality-uci.csv", "T", 9_357, 8_991, 18.317829, []),
        ("usda-poverty.xlsx", "MEDHHINC_2021", 3_195, 3_194, 59_110.970, ["FIPS_Code"]),
        ("ames-train.csv", "SalePrice", 1_460, 1_460, 180_921.196, ["Id"]),
        ("bike.csv", "count", 10_886, 10_886, 191.574132, []),
        ("concrete.csv", "Concrete compressive strength(MPa, megapascals)", 1_030, 1_030, 35.817961, []),
        ("insurance.csv", "charges", 1_338, 1_338, 13_270.422, []),
        ("auto-imports.csv", "Column 26", 201, 201, 13_207.129353, []),
        ("yacht.txt", "Column 7", 308, 308, 10.495357, []),
        ("concrete.xls", "Concrete compressive strength(MPa, megapascals)", 1_030, 1_030, 35.817836, []),
    ],
)
def test_right_values(read, real_data, file, target, rows, usable, mean, ignored):
    result = read(real_data / file, numbers=[target], missing=["-200"] if file.startswith("air") else [])
    outcome = result.table.columns[target]
    assert (result.rows_read, outcome.count()) == (rows, usable)
    assert outcome.mean() == pytest.approx(mean, rel=1e-7)
    assert [name for name, kind in result.table.kinds.items() if kind == "ignored"] == ignored


def test_car_columns(read, real_data):
    kinds = read(real_data / "cars-raw.csv").table.kinds
    assert {kinds[name] for name in ("Levy", "Engine volume", "Mileage")} == {"number"}
    assert {kinds[name] for name in ("Model", "Doors", "Leather interior")} == {"category"}
    assert read(real_data / "quikr-cars.csv").table.columns["year"].null_count() == 50


def test_na_is_a_gap_throughout_the_ames_houses(read, real_data, values):
    houses = values(read(real_data / "ames-train.csv"))
    assert [name for name, cells in houses.items() if "NA" in cells] == []


def test_finished_predictions(read, real_data):
    names = ["truth", "value.0.025", "value.0.975"]
    columns = read(real_data / "preds-covid-hub.csv", numbers=names).table.columns
    actual, lower, upper = (columns[name] for name in names)
    covered = (lower <= actual) & (actual <= upper)
    assert (covered.sum(), covered.count()) == (1_085, 1_664)
