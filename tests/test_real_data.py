"""Real public files, from the command line alone."""

import json

import pytest

from tests.support import LINEAR, ROOT, coverlens


def audit(store, *arguments):
    result = coverlens(store.home, *arguments, "--json")
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


@pytest.mark.parametrize(
    ("file", "target", "read", "used", "mean", "leaks"),
    [
        ("cars-raw.csv", "Price", 19_237, 19_237, 18_555.927, []),
        ("quikr-cars.csv", "Price", 892, 857, 404_688.534, []),
        ("winequality-white.csv", "quality", 4_898, 4_898, 5.877909, []),
        ("air-quality-uci.csv", "T", 9_357, 8_991, 18.317829, []),
        ("usda-poverty.xlsx", "MEDHHINC_2021", 3_195, 3_194, 59_110.970, ["CI90LBINC_2021", "CI90UBINC_2021"]),
        ("ames-train.csv", "SalePrice", 1_460, 1_460, 180_921.196, []),
        ("bike.csv", "count", 10_886, 10_886, 191.574132, ["casual", "registered"]),
        ("concrete.csv", "Concrete compressive strength(MPa, megapascals)", 1_030, 1_030, 35.817961, []),
        ("insurance.csv", "charges", 1_338, 1_338, 13_270.422, []),
    ],
)
def test_each_file_gives_its_right_values(store, real_data, file, target, read, used, mean, leaks):
    marker = ["--missing=-200"] if file.startswith("air") else []
    summary = audit(store, "run", real_data / file, "--target", target, *marker)
    data = summary["data"]
    assert (data["rows_read"], data["rows_used"], data["target_mean"]) == (read, used, pytest.approx(mean, rel=1e-7))
    assert bool(data["leaks"]) == bool(leaks) and all(name in " ".join(data["leaks"]) for name in leaks)
    assert summary["overall"]["verdict"] != "short"
    assert data["time"] == {"bike.csv": "datetime", "air-quality-uci.csv": "Date"}.get(file)
    assert not leaks or not set(leaks) <= set(data["features"])


def test_the_air_qualitys_missing_code_is_questioned(store, real_data):
    result = coverlens(store.home, "run", real_data / "air-quality-uci.csv", "--target", "T")
    assert result.returncode == 2 and "--missing=-200" in result.stderr


@pytest.mark.parametrize(
    ("lower", "upper", "level", "covered"), [("0.025", "0.975", 0.95, 1085), ("0.25", "0.75", 0.5, 391)]
)
def test_the_covid_forecasts_fall_short(store, real_data, lower, upper, level, covered):
    bounds = "--lower", f"value.{lower}", "--upper", f"value.{upper}", "--level", level
    summary = audit(store, "import", real_data / "preds-covid-hub.csv", "--actual", "truth", *bounds)
    assert (summary["verdict"], summary["overall"]["covered"], summary["overall"]["n"]) == ("short", covered, 1664)
    assert summary["data"]["time"] == "target_end_date" and summary["overall"]["unanswered"] == 3160 - 1664
    assert not {"pit_lower", "pit_upper", "ae", "wgt_pen_l", "wgt_pen_u"} & set(summary["data"]["audited"])


def test_the_cars_example_cleans_the_raw_listings_into_the_clean_ones(store, real_data):
    raw, clean = (
        audit(store, "run", ROOT / "examples/used-cars.toml", "--data", real_data / file, "--estimator", LINEAR)
        for file in ("cars-raw.csv", "cars-clean.parquet")
    )
    assert raw["data"]["rows_used"] == 19_161
    assert raw["overall"] == pytest.approx(clean["overall"])


def test_the_reference_recipe_gives_the_published_figures(store, real_data):
    summary = audit(store, "run", ROOT / "examples/used-cars-reference.toml", "--data", real_data / "cars-raw.csv")
    counts = {group["group"]: group["n"] for group in summary["groups"]}
    published = {
        "HYUNDAI": 759,
        "TOYOTA": 739,
        "MERCEDES-BENZ": 400,
        "CHEVROLET": 234,
        "2020": 6,
        "2019": 66,
        "2016": 295,
        "2007": 86,
    }
    published |= {
        "Petrol": 2025,
        "Diesel": 825,
        "Hybrid": 681,
        "LPG": 185,
        "CNG": 95,
        "Plug-in Hybrid": 21,
        "Hydrogen": 1,
    }
    assert {name: counts[name] for name in published} == published
    assert summary["overall"]["coverage"] == pytest.approx(0.913, abs=0.01)
    assert summary["overall"]["mean_width"] == pytest.approx(23_986, rel=0.08)
