import json
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scoringrules

import coverlens
from coverlens.engine.core.spec import ImportSpec
from coverlens.engine.reading.forecasts.files import read_forecasts
from tests import support
from tests.simulated_forecasts import MODELS, QUANTILES, hub, nixtla, truth_of, wide
from tests.support import BIN, ROOT, assert_rate, client_for, days, page_text, write

pytestmark = pytest.mark.usefixtures("home")
LONG = hub()


def expected(long):
    """Each model's figures, from the definitions."""
    miss = pl.col("observed") - pl.col("predicted")
    pinball = pl.max_horizontal(pl.col("quantile_level") * miss, (pl.col("quantile_level") - 1) * miss)
    scores = dict(long.group_by("model").agg(2 * pinball.mean()).iter_rows())
    held = wide(long).group_by("model").agg(pl.len(), pl.col("observed").is_between("q0.05", "q0.95").sum())
    return {model: (n, covered, pytest.approx(scores[model])) for model, n, covered in held.iter_rows()}


def found(audit):
    def covered(model):
        return next(each["covered"] for each in model["levels"] if each["level"] == 0.9)

    return {each["model"]: (each["n"], covered(each), each["wis"]) for each in audit.summary()["models"]}


def hubverse(long):
    own = {"model_id": "model", "reference_date": "forecast_date", "output_type": pl.lit("quantile")}
    own |= {"output_type_id": pl.col("quantile_level").cast(pl.String), "value": "predicted"}
    rows = long.select("location", "horizon", "target_end_date", target=pl.lit("wk inc flu hosp"), **own)
    others = rows[:40].with_columns(output_type=pl.lit("pmf"), output_type_id=pl.lit("large_increase"))
    return pl.concat([rows, others])


def old_hub(long):
    own = {"target": pl.format("{} wk ahead inc death", "horizon"), "type": pl.lit("quantile")}
    rows = long.select(
        "model", "location", "forecast_date", "target_end_date", **own, quantile="quantile_level", value="predicted"
    )
    return pl.concat(
        [rows, rows.filter(quantile=0.5).with_columns(type=pl.lit("point"), quantile=None)], how="vertical_relaxed"
    )


LAYOUTS = {
    "scoringutils": lambda: (LONG, False),
    "shuffled": lambda: (LONG.sample(fraction=1, shuffle=True, seed=1), False),
    "scoringutils 1": lambda: (
        LONG.rename({"observed": "true_value", "predicted": "prediction", "quantile_level": "quantile"}),
        False,
    ),
    "in percent": lambda: (LONG.with_columns(pl.col("quantile_level") * 100), False),
    "in capitals": lambda: (LONG.rename(str.upper), False),
    "hubverse": lambda: (hubverse(LONG), True),
    "hubverse without dates": lambda: (
        hubverse(LONG).drop("target_end_date").with_columns(pl.col("reference_date").dt.offset_by("-2d")),
        True,
    ),
    "old hub": lambda: (old_hub(LONG), True),
    "nixtla": lambda: (nixtla(LONG), False),
    "0.05": lambda: (wide(LONG, str), False),
    "q05": lambda: (wide(LONG, lambda q: "q" + str(q)[2:].ljust(2, "0")), False),
    "p5": lambda: (wide(LONG, lambda q: f"P{q * 100:g}"), False),
    "5%": lambda: (wide(LONG, lambda q: f"{q * 100:g}%"), False),
    "value.0.05": lambda: (wide(LONG, lambda q: f"value.{q}"), False),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("file", ["f.csv", "f.parquet"])
def test_every_layout_gives_the_same_figures_with_no_flags(layout, file, tmp_path):
    frame, needs_truth = LAYOUTS[layout]()
    truth = write(truth_of(LONG), tmp_path, "truth.csv") if needs_truth else None
    audit = coverlens.audit(write(frame, tmp_path, file), truth=truth)
    assert found(audit) == expected(LONG)
    data = audit.summary()["data"]
    assert audit.summary()["model"] == "good" and data["time"] and data["origin"]
    assert audit.groups(data["audited"][0])["group"].to_list() == ["1", "2", "3"]
    assert sorted(audit.groups(data["audited"][1])["group"]) == ["01", "02", "06", "12", "36", "US"]
    assert len(data["audited"]) == 2


def test_a_file_with_semicolons_and_decimal_commas_reads_alike(tmp_path):
    LONG.write_csv(tmp_path / "f.csv", separator=";", decimal_comma=True, date_format="%d.%m.%Y")
    assert found(coverlens.audit(tmp_path / "f.csv")) == expected(LONG)


def test_one_file_of_a_backtest_settles_the_decimals_that_derive_sees_in_another(tmp_path):
    paths = [tmp_path / "a.csv", tmp_path / "b.csv"]
    paths[0].write_text("weight;y;q0.05;q0.95\n1.500;2;1;3\n2.250;3;1;4\n")
    paths[1].write_text("weight;y;q0.05;q0.95\n1.5;2;1;3\n2.25;3;1;4\n")
    spec = ImportSpec.parse({"data": str(paths[0]), "actual": "y", "derive": {"double": "weight * 2"}})
    table = read_forecasts(paths, ["a", "b"], spec, []).read.table
    assert table.columns["double"].to_list() == [3, 4.5, 3, 4.5]


def test_other_layouts_are_described_by_settings():
    odd = LONG.rename(
        {"quantile_level": "tau", "predicted": "guess", "model": "team", "observed": "seen", "horizon": "lead"}
    )
    with pytest.raises(coverlens.InputError, match="in any layout that is known"):
        coverlens.audit(odd)
    settings = {"quantile": "tau", "value": "guess", "model_column": "team", "horizon": "lead"}
    with pytest.raises(coverlens.InputError, match="actual="):
        coverlens.audit(odd, **settings)
    assert found(coverlens.audit(odd, actual="seen", **settings)) == expected(LONG)


@pytest.mark.parametrize("nested", [True, False])
def test_a_folder_of_models(tmp_path, store, nested):
    for (model, date), rows in old_hub(LONG).partition_by("model", "forecast_date", as_dict=True).items():
        folder = tmp_path / "hub" / (f"model-output/{model}" if nested else "")
        folder.mkdir(parents=True, exist_ok=True)
        write(rows.drop("model"), folder, f"{date}-{model}.{'parquet' if model == 'vague' else 'csv'}")
        (folder / "README.md").write_text("Not a table.")
    truth = write(truth_of(LONG), tmp_path / "hub", "truth.csv")
    done = support.coverlens(store.home, "import", tmp_path / "hub", "--truth", truth)
    assert "Use good" in done.stdout, done.stderr
    assert found(coverlens.open("hub")) == expected(LONG)


def test_files_are_models_only_if_they_forecast_the_same_things(tmp_path):
    files = [write(LONG.filter(model=model).drop("model"), tmp_path, f"{model}.csv") for model in MODELS]
    assert found(coverlens.audit(files)) == expected(LONG)
    good = LONG.filter(model="good").drop("model")
    parts = [write(rows, tmp_path, f"part{at}.csv") for at, rows in enumerate(good.partition_by("location"))]
    assert found(coverlens.audit(parts)) == {"forecast": expected(LONG)["good"]}


def test_settings_may_name_columns_that_the_layout_takes_out():
    noisy = LONG.with_columns(noise=pl.int_range(pl.len()) / 7)
    with pytest.raises(coverlens.InputError, match="leave it out with drop="):
        coverlens.audit(noisy)
    audit = coverlens.audit(noisy, drop="noise", by=["model", "horizon"], filter="model <> 'vague'", time="none")
    assert found(audit) == expected(LONG.filter(pl.col("model") != "vague"))
    assert audit.summary()["data"]["audited"] == ["horizon"]
    assert coverlens.audit(LONG, drop="location").overall.n == 540


def test_a_forecast_whose_keys_are_spelt_in_two_ways_stays_one():
    odd = pl.col("quantile_level") == 0.05
    spelt = LONG.with_columns(location=pl.when(odd).then(pl.col("location").str.to_lowercase()).otherwise("location"))
    gaps = LONG.with_columns(observed=pl.when(~odd | (pl.col("horizon") > 1)).then("observed"))
    assert found(coverlens.audit(spelt)) == found(coverlens.audit(gaps)) == expected(LONG)
    early = coverlens.audit(LONG.filter(pl.col("forecast_date") < days([100])[0]))
    assert found(early.add(spelt)) == expected(LONG)
    assert "Quantiles are lacking in 1 row" in " ".join(coverlens.audit(LONG[1:]).summary()["data"]["notes"])


def test_series_that_nothing_tells_apart_are_not_taken_for_repeats():
    with pytest.raises(coverlens.InputError, match="same keys and different true values"):
        coverlens.audit(LONG.filter(pl.col("location").is_in(["01", "US"])).drop("location"))


def test_a_cars_model_is_not_a_forecaster():
    random = np.random.default_rng(0)
    cars = pl.DataFrame(
        {"model": random.choice(list("ABCDE"), 500), "y": random.normal(size=500), "q05": -1.6, "q95": 1.6}
    )
    audit = coverlens.audit(cars)
    assert audit.overall.n == 500 and audit.groups("model").height == 5


def test_the_score_and_its_parts_match_scoringrules():
    rows = wide(LONG.filter(model="narrow"))
    lower, upper = (rows.select(f"q{q}" for q in ends).to_numpy() for ends in (QUANTILES[:3], QUANTILES[:3:-1]))
    actual, alphas = rows["observed"].to_numpy(), 2 * np.array(QUANTILES[:3])
    theirs = scoringrules.crps_quantile(actual, rows.select(f"q{q}" for q in QUANTILES).to_numpy(), np.array(QUANTILES))
    ours = coverlens.audit(LONG).models().row(by_predicate=pl.col("model") == "narrow", named=True)
    assert ours["wis"] == pytest.approx(theirs.mean())
    assert ours["dispersion"] == pytest.approx(((upper - lower) @ alphas / 2).mean() / 3.5)
    too_high = (lower - actual[:, None]).clip(0).sum(axis=1) + (rows["q0.5"].to_numpy() - actual).clip(0) / 2
    assert ours["overprediction"] == pytest.approx(too_high.mean() / 3.5)
    assert coverlens.audit(LONG).at(model="narrow").overall.wis == pytest.approx(ours["wis"])


def test_models_are_compared_on_what_they_share():
    """One model skips the place where everybody does badly, which must not make it the best."""
    hard = LONG.with_columns(observed=pl.col("observed") + 30 * (pl.col("location") == "US"))
    uneven = hard.filter((pl.col("model") != "vague") | (pl.col("location") != "US"))
    rare = hub(models={"rare": (0, 1)}).filter(location="01", horizon=1)
    table = coverlens.audit(pl.concat([uneven, rare])).models()
    assert table["model"].to_list() == ["good", "narrow", "vague", "rare"]
    shared = expected(hard.filter(pl.col("location") != "US"))
    assert table["shared_wis"].to_list() == [shared["good"][2], shared["narrow"][2], shared["vague"][2], None]
    assert table["wis"][2] < table["wis"][0]


def test_a_lead_is_called_more_than_luck_only_when_it_is():
    def is_clear(seed, models):
        return coverlens.audit(hub(seed, 20, models)).models()["p_value"][1] <= 0.05

    assert_rate([is_clear(seed, {"a": (0.5, 1.1), "b": (0.5, 1.1)}) for seed in range(30)], at_most=0.05)
    assert_rate([is_clear(seed, {"a": (0, 1), "b": (1.5, 1.8)}) for seed in range(5)], at_least=0.9)


def test_rows_without_a_true_value_wait():
    truth = truth_of(LONG).filter(pl.col("date") < days([200])[0])
    audit, known = coverlens.audit(hubverse(LONG), truth=truth), LONG.filter(pl.col("target_end_date") < days([200])[0])
    assert found(audit) == expected(known)
    waiting = (LONG.height - known.height) // len(QUANTILES) // len(MODELS)
    assert audit.summary()["data"]["rows_waiting"] == audit.over_time()["waiting"].sum() == waiting > 0
    assert audit.where({"location": "US"}).over_time()["waiting"].sum() == waiting / 6
    whole = audit.add(truth_of(LONG))
    assert found(whole) == expected(LONG) and whole.summary()["data"]["rows_waiting"] == 0


def test_duplicates_other_types_and_decreasing_quantiles_are_counted_and_named():
    rows = hubverse(LONG)
    crossed = rows.with_columns(value=pl.when(pl.int_range(pl.len()) == 0).then(500).otherwise("value"))
    notes = " ".join(coverlens.audit(pl.concat([rows[7:10], crossed]), truth=truth_of(LONG)).summary()["data"]["notes"])
    assert "40 rows of other output types, such as “pmf”" in notes
    assert "3 rows whose forecast has that quantile again" in notes and "location “01”" in notes
    assert "Quantiles decrease in 1 row" in notes and "“good”" in notes
    again = coverlens.audit(pl.concat([nixtla(LONG)[:5].with_columns(y=0.0), nixtla(LONG)]))
    assert found(again) == expected(LONG) and "Merged 15 rows into later ones" in " ".join(
        again.summary()["data"]["notes"]
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda truth: pl.concat([truth, truth[:2].with_columns(value=0.0)]), "would multiply rows.*2 keys"),
        (lambda truth: truth.filter(location="US").drop("location"), "rows that differ in “location”"),
        (lambda truth: truth.with_columns(pl.col("date").dt.offset_by("1d")), "No row of .* matches"),
        (lambda truth: truth.rename({"value": "a"}).with_columns(b=pl.col("a") * 2), "Cannot tell which column"),
        (lambda truth: truth.with_columns(date=days(np.arange(truth.height)), location=pl.lit("US")), "for weeks"),
    ],
)
def test_a_join_that_could_be_wrong_is_refused(change, message):
    with pytest.raises(coverlens.InputError, match=message):
        coverlens.audit(hubverse(LONG), truth=change(truth_of(LONG)))


def test_truth_is_joined_whatever_its_names_and_spellings():
    truth = truth_of(LONG).rename({"date": "Week ending", "location": "LOCATION", "value": "count"})
    truth = pl.concat([truth, truth[:3]]).with_columns(pl.col("LOCATION").str.strip_chars_start("0").str.to_lowercase())
    assert found(coverlens.audit(hubverse(LONG), truth=truth)) == expected(LONG)
    plain = wide(LONG.filter(model="good"), lambda q: {0.05: "lo", 0.95: "hi"}.get(q, f"other {q}")).drop("observed")
    audit = coverlens.audit(plain, lower="lo", upper="hi", level=0.9, truth=truth)
    assert (audit.overall.n, audit.overall.covered) == expected(LONG)["good"][:2]


def test_check_takes_every_model_unless_one_is_named(store):
    audit = coverlens.audit(LONG, name="hub")
    assert {rule.model for rule in audit.check().rules if not rule.passed} >= {"narrow"}
    assert not [rule for rule in audit.check().rules if rule.model == "good" and not rule.passed]
    assert support.coverlens(store.home, "check", "hub").returncode == 1
    one = support.coverlens(store.home, "check", "hub", "--model", "GOOD", "--level", "0.5", "--json")
    assert (one.returncode, json.loads(one.stdout)["level"]) == (0, 0.5)
    for flags, message in (
        (["--model", "best"], "Choose good, narrow or vague"),
        (["--level", "0.8"], "Choose 50%, 90% or 95%"),
    ):
        refused = support.coverlens(store.home, "check", "hub", *flags)
        assert refused.returncode == 2 and message in refused.stderr


def test_an_acceptance_is_for_one_model():
    audit = coverlens.audit(hub(models={"a": (0, 0.6), "b": (0, 0.6)}))
    for finding in audit.at(model="a").findings:
        if finding.tone == "short":
            audit.at(model="a").review("A reviewer", accept=finding, reason="Known", until="2999-01-01")
    assert {rule.model for rule in audit.check().rules if rule.rule == "not-short" and not rule.passed} == {"b"}


def test_a_model_is_mended_and_predicts_in_its_tools_layout():
    mended = coverlens.audit(nixtla(LONG)).at(model="narrow").mend()
    assert mended.overall.coverage > 0.8 > coverlens.audit(nixtla(LONG)).at(model="narrow").overall.coverage
    future = nixtla(LONG).tail(3).drop("y", "cutoff")
    predicted = mended.predict(future)
    assert predicted.select(future.columns).equals(future) and (predicted["upper"] > future["narrow-hi-90"]).all()
    long = coverlens.audit(LONG).at(model="vague").predict(LONG.drop("observed").to_pandas())
    assert sorted(long["lower"]) == sorted(LONG.filter(model="vague", quantile_level=0.05)["predicted"])


def test_the_models_page_and_its_series(store):
    audit, client = coverlens.audit(LONG, name="hub", public=True), client_for(store)
    assert "Use good: it scores" in page_text(client, "/runs/hub/models?model=narrow&level=0.5&series=US")
    fan = client.get("/api/runs/hub/series.json?model=narrow&series=US&in.horizon=2").json["rows"]
    own = wide(LONG.filter(model="narrow", location="US", horizon=2))
    assert [(row["actual"], row["lower"], row["upper_0.5"]) for row in fan] == own.select(
        "observed", "q0.05", "q0.75"
    ).rows()
    horizons = client.get("/api/runs/hub/horizons.json?in.location=US").json["rows"]
    wanted = expected(LONG.filter(location="US", horizon=3))
    assert {row["model"]: row["covered"] for row in horizons if row["horizon"] == "3"} == {
        k: v[1] for k, v in wanted.items()
    }
    assert found(audit.where({"horizon": slice(2, None)})) == expected(LONG.filter(pl.col("horizon") >= 2))
    visitor = client_for(store, personal=False)
    assert "One series" not in page_text(visitor, "/runs/hub/models") and "Use good" in page_text(
        visitor, "/runs/hub/models"
    )
    assert visitor.get("/api/runs/hub/series.json").status_code == 403


@pytest.mark.parametrize(
    ("dates", "expected_horizons"),
    [
        (pd.date_range("2020-01-31", periods=40, freq="ME"), [1, 2, 3]),
        (pd.date_range("2020-01-01", periods=40, freq="QS"), [1, 2, 3]),
        (pd.bdate_range("2020-01-01", periods=40), [1, 2, 3]),
        (pd.date_range("2020-01-01", periods=40, freq="15min"), [1, 2, 3]),
        (pd.Index(range(40)), [1, 2, 3]),
    ],
)
def test_horizons_count_the_series_own_steps(dates, expected_horizons):
    origin, ahead = (axis.ravel() for axis in np.mgrid[:37, 1:4])
    frame = pd.DataFrame(
        {"unique_id": "a", "ds": dates[origin + ahead], "cutoff": dates[origin], "y": np.sin(origin + ahead)}
    )
    audit = coverlens.audit(frame.assign(**{"M-lo-90": -ahead * 1.5, "M-hi-90": ahead * 1.5}))
    assert audit.rows()["horizon"].tolist() == expected_horizons * 37


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    folder = tmp_path_factory.mktemp("forecasters")
    libraries = [word for name in ("statsforecast", "mlforecast", "prophet", "pyarrow") for word in ("--with", name)]
    command = [BIN / "uv", "run", "--no-project", "--isolated", "--python", sys.executable, *libraries, "python"]
    done = subprocess.run(
        [*command, ROOT / "tests/forecasters/write_backtests.py"], cwd=folder, capture_output=True, text=True
    )
    if "Traceback" not in done.stderr and done.returncode:
        pytest.skip(f"The forecasting libraries do not install here: {done.stderr[-200:]}")
    assert not done.returncode, done.stderr
    return folder


@pytest.mark.parametrize("file", ["statsforecast.csv", "mlforecast.parquet"])
@pytest.mark.thorough
def test_what_nixtlas_libraries_write(written, file):
    frame, audit = (
        (pl.read_csv if "csv" in file else pl.read_parquet)(
            written / file, **{"infer_schema_length": None} if "csv" in file else {}
        ),
        coverlens.audit(written / file),
    )
    for model in audit.summary()["models"]:
        ends = [[f"{model['model']}-{end}-{level}" for end in ("lo", "hi")] for level in (80, 90)]
        assert [each["covered"] for each in model["levels"]] == [
            frame["y"].is_between(frame[a], frame[b]).sum() for a, b in ends
        ]
    assert set(audit.summary()["data"]["columns"]) == {"unique_id", "ds", "cutoff", "y", "horizon", "q0.05", "q0.95"}


def test_tomorrows_forecasts_wait_for_their_sales(written):
    audit = coverlens.audit(written / "statsforecast.csv").add(written / "statsforecast-next.csv")
    assert audit.summary()["data"]["rows_waiting"] == 15
    sales = pl.read_csv(written / "statsforecast-next.csv").select("unique_id", "ds", y="Naive")
    rows = audit.add(sales).rows().tail(15)
    assert rows["horizon"].to_list() == [1, 2, 3, 4, 5] * 3 and rows["actual"].to_list() == sales["y"].to_list()


def test_what_prophet_writes(written):
    with pytest.raises(coverlens.InputError, match="does not record its level"):
        coverlens.audit(written / "prophet.csv")
    frame = pl.read_csv(written / "prophet.csv")
    covered = frame["y"].is_between(frame["yhat_lower"], frame["yhat_upper"]).sum()
    assert coverlens.audit(written / "prophet.csv", level=0.8).overall.covered == covered
    truth = pl.read_csv(written / "series.csv", infer_schema_length=None).filter(unique_id="US")
    audit = coverlens.audit(written / "prophet-predicted.csv", level=0.8, truth=truth)
    assert set(audit.summary()["data"]["columns"]) == {"ds", "y", "q0.1", "q0.9"} and audit.overall.n == 160


PUBLISHED = {
    ("EuroCOVIDhub-ensemble", "Cases"): (17_900, 10_000, 4_240, 3_660, 0.391, 0.805),
    ("EuroCOVIDhub-baseline", "Cases"): (28_500, 14_100, 10_300, 4_100, 0.328, 0.820),
    ("epiforecasts-EpiNow2", "Cases"): (20_800, 11_900, 3_260, 5_660, 0.469, 0.789),
    ("EuroCOVIDhub-ensemble", "Deaths"): (41.4, 7.14, 4.1, 30.2, 0.875, 1.000),
    ("EuroCOVIDhub-baseline", "Deaths"): (159, 65.9, 2.1, 91.4, 0.664, 1.000),
    ("UMass-MechBayes", "Deaths"): (52.7, 8.98, 16.8, 26.9, 0.461, 0.875),
    ("epiforecasts-EpiNow2", "Deaths"): (66.6, 18.9, 15.9, 31.9, 0.420, 0.908),
}
"""The table in the README of epiforecasts/scoringutils."""


def test_scoringutils_published_table(real_data):
    audit, table = coverlens.audit(real_data / "scoringutils-quantiles.csv"), {}
    for kind in ("Cases", "Deaths"):
        for model in audit.where({"target_type": kind}).summary()["models"]:
            held = [each["covered"] / each["n"] for each in model["levels"] if each["level"] in (0.5, 0.9)]
            figures = [model[key] for key in ("wis", "overprediction", "underprediction", "dispersion")] + held
            table[model["model"], kind] = tuple(float(f"{figure:.3g}") for figure in figures)
    assert table == PUBLISHED


def test_real_backtests(real_data):
    models = coverlens.audit(real_data / "neuralforecast-cv.csv").summary()["models"]
    covered = {model["model"]: [each["covered"] for each in model["levels"]] for model in models}
    assert covered == {"AutoNHITS": [257, 269], "AutoTFT": [242, 246], "AutoDeepAR": [757, 779]}
    assert coverlens.open("neuralforecast-cv").at(0.8, model="AutoTFT").overall.crossed == 370
    flu = coverlens.audit(real_data / "flusight-forecasts.csv", truth=real_data / "flusight-truth.csv")
    assert (flu.overall.n, flu.overall.covered, flu.at(0.5).overall.covered) == (104, 68, 29)
