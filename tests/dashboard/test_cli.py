import json
import subprocess
import sys

import polars as pl
import pytest

from tests.support import LINEAR, coverlens, environment, shops, write

STATS = {
    "n",
    "covered",
    "coverage",
    "ci_low",
    "ci_high",
    "below",
    "above",
    "mean_width",
    "median_width",
    "interval_score",
    "verdict",
}


def test_from_a_file_to_a_failing_check_to_the_remedy_to_a_passing_one(store, tmp_path):
    frame = shops(4000)
    spec = tmp_path / "sales.toml"
    spec.write_text(f'data = "absent.csv"\ntarget = "SALES"\nby = ["region"]\nlevel = 0.5\nestimator = "{LINEAR}"')
    arguments = "run", spec, "--data", write(frame, tmp_path, "sales.csv"), "--level", "0.9", "--json"
    made = coverlens(store.home, *arguments)
    summary = json.loads(made.stdout)
    assert (made.returncode, summary["level"], summary["method"], summary["verdict"]) == (0, 0.9, "cv-plus", "short")
    assert summary["overall"].keys() >= STATS and summary["groups"][0].keys() >= STATS | {"column", "group"}
    assert summary["data"]["target_mean"] == pytest.approx(frame["sales"].mean())
    failing = coverlens(store.home, "check", "sales")
    assert failing.returncode == 1 and "region is north" in failing.stdout
    for flags in (["--calibrate", "region"], ["--tolerance", "0.6"], ["--filter", "in.region=east"]):
        assert coverlens(store.home, "check", "sales", *flags).returncode == 0
    other = json.loads(coverlens(store.home, "check", "sales", "--level", "0.8", "--method", "pooled", "--json").stdout)
    assert (other["level"], other["method"]) == (0.8, "pooled")
    coverlens(store.home, *arguments, "--calibrate", "region")
    assert coverlens(store.home, "check", "sales").returncode == 0
    assert coverlens(store.home, "check", summary["run"]).returncode == 1

    assert coverlens(store.home, "export", "sales", "-o", tmp_path / "rows.parquet").returncode == 0
    rows = pl.read_parquet(tmp_path / "rows.parquet")
    assert rows.columns == [*frame.columns, "actual", "lower", "upper"]
    assert rows.join(frame.with_row_index(), on=["size", "sales"], maintain_order="left")["index"].is_sorted()
    assert coverlens(store.home, "delete", "sales").returncode == 0
    assert [run["run"] for run in json.loads(coverlens(store.home, "list", "--json").stdout)] == [summary["run"]]


def test_the_same_run_again_and_help_load_nothing_heavy(store, tmp_path):
    arguments = ["run", str(write(shops(100), tmp_path)), "--target", "sales"]
    first = coverlens(store.home, *arguments)
    script = (
        "import atexit, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr)); "
        "import dashboard.cli as c; c.main()"
    )
    for words in (["--help"], arguments):
        again = subprocess.run(
            [sys.executable, "-c", script, *words],
            env=environment(store.home),
            capture_output=True,
            text=True,
            check=True,
        )
        assert not {"polars", "numpy", "sklearn", "scipy", "dash"} & set(again.stderr.split())
    assert again.stdout == first.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run absent.csv --target y", "Cannot read absent.csv"),
        ("run absent.csv", "“target” is required"),
        ("run absent.toml", "Cannot read the spec"),
        ("run absent.csv --target y --folds 1", "“folds” cannot be “1”"),
        ("import absent.csv --actual y --lower a --upper b --level 95", "such as 0.9 for 90%"),
        ("check nobody", "no run “nobody”"),
        ("check shops --level -5", "between 0 and 1"),
        ("check shops --filter min.year=3000", "No rows match"),
        ("export shops -o rows.csv --filter sales>100", "is not a filter"),
        ("check shops --filter shop=east", "is not a filter"),
        ("report shops -o report.pdf", "in .html"),
        ("export shops -o rows.txt", ".parquet or .csv"),
        ("report shops -o absent/report.html", "Cannot write"),
        ("sweep vendor", "imported ready-made"),
    ],
)
def test_bad_input_exits_2_with_one_message(stocked, tmp_path, arguments, message):
    result = coverlens(stocked.home, *arguments.split(), cwd=tmp_path)
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr and len(result.stderr.splitlines()) == 1


def test_kagglehub_fetches_one_file_and_keeps_out_of_the_json(store, tmp_path, monkeypatch):
    write(shops(100), tmp_path, "train.csv")
    (tmp_path / "kagglehub.py").write_text(
        "import logging, sys\n"
        "log = logging.getLogger('kagglehub')\n"
        "log.addHandler(logging.StreamHandler(sys.stdout))\n"
        "def dataset_download(handle, path=None):\n"
        "    log.warning(f'Downloading {path} of {handle}')\n"
        f"    return f'{tmp_path}/{{path}}'\n"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    result = coverlens(store.home, "run", "kaggle:a/b/train.csv", "--target", "sales", "--estimator", LINEAR, "--json")
    assert json.loads(result.stdout)["name"] == "train"
    assert "Downloading train.csv of a/b" in result.stderr
