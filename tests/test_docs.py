"""The manual names every setting, and its commands and code run."""

import json
import re
import shlex

import numpy as np
import polars as pl
import pytest
import typer
from sklearn.linear_model import LinearRegression

from coverlens.dashboard.cli import app
from coverlens.dashboard.pages.registry import RUN_TABLES
from coverlens.engine.building.demo import simulate_market
from coverlens.engine.building.demo_forecasts import simulate_backtest
from coverlens.engine.core import limits
from coverlens.engine.core.environment import Environment, variable
from coverlens.engine.core.spec import ImportSpec, RunSpec, StudySpec
from coverlens.engine.queries.context import PAGE_KEYS
from tests.simulated_classes import finished, pets, stated
from tests.simulated_forecasts import hub, truth_of
from tests.support import ROOT, coverlens, days

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# These need a server, a cluster or the real listings, and have tests of their own.
TESTED_ELSEWHERE = ("coverlens serve", "--scheduler", "train.csv")


def doc(name):
    return (ROOT / "docs" / name).read_text()


def blocks(text, language):
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def commands(text):
    lines = "".join(blocks(text, "(?:sh|yaml)")).splitlines()
    found = (line.removeprefix("- run: ") for line in lines if not any(word in line for word in TESTED_ELSEWHERE))
    return [shlex.split(line, comments=True)[1:] for line in found if line.startswith("coverlens ")]


def test_every_command_flag_key_and_variable_is_documented():
    reference = doc("reference.md")
    keys = {*RunSpec.model_fields, *ImportSpec.model_fields, *StudySpec.model_fields}
    assert not [key for key in keys | PAGE_KEYS if f"`{key}`" not in reference]
    assert not [name for name in RUN_TABLES if f"{name}`" not in reference]
    assert (ROOT / "Procfile").read_text().removeprefix("web: ") in doc("deployment.md")
    for name, command in typer.main.get_command(app).commands.items():
        assert f"| `{name}" in reference
        flags = [parameter.opts[0] for parameter in command.params if parameter.opts[0].startswith("--")]
        assert not [flag for flag in flags if flag[2:].replace("-", "_") not in keys and f"`{flag}`" not in reference]
    source = "".join(path.read_text() for folder in ("engine", "dashboard") for path in (ROOT / folder).rglob("*.py"))
    variables = {
        *re.findall(r"COVERLENS_[A-Z_]+", source),
        *map(variable, Environment.model_fields),
    }
    assert not [name for name in variables - {"COVERLENS_SERVER_PID"} if f"`{name}`" not in doc("deployment.md")]
    assert f"| {limits.MAX_ROWS:,} |" in doc("data.md") and f"| {limits.MAX_COLUMNS:,} |" in doc("data.md")


def test_links_between_pages_lead_somewhere():
    for page in PAGES:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]+)#?([^)]*)\)", page.read_text()):
            assert (page.parent / target).exists(), (page.name, target)
            if anchor:
                headings = re.findall(r"^#+ (.+)", (page.parent / target).read_text(), re.MULTILINE)
                assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page.read_text())], ids=lambda page: page.name)
def test_the_commands_run(page, store, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text, cars = page.read_text(), simulate_market(1_500)
    cars.write_csv("listings.csv")
    cars[:24].write_csv("small.csv")
    simulate_market(50, 1).write_csv("today.csv")
    if page.name == "own-model.md":
        (tmp_path / "boosted.toml").write_text(blocks(text, "toml")[0])
        (tmp_path / "policy.toml").write_text(blocks(text, "toml")[1])
        inputs, price = cars.select("Production year", "Power (kW)"), cars["Price"].to_numpy()
        names = {"X_train": inputs[:1000], "X_test": inputs[1000:], "y_train": price[:1000], "y_test": price[1000:]}
        exec(blocks(text, "python")[0], names | {"estimator": LinearRegression()})
    if page.name == "forecasts.md":
        simulate_backtest().rename({"sales": "y"}).write_csv("backtest.csv")
        (tmp_path / "hub").mkdir()
        hub().drop("observed").write_csv("hub/all.csv")
        truth_of(hub()).write_csv("truth.csv")
        listed = cars.with_columns(Listing=pl.format("L{}", pl.int_range(1_500)), Date=days(np.arange(1_500) // 15))
        listed[:-15].write_csv("history.csv")
        listed[-15:].drop("Price").write_csv("today.csv")
        listed[-15:].select("Listing", "Price").write_csv("sold.csv")
    if page.name == "classifiers.md":
        finished(stated(pets(300))).write_csv("guesses.csv")
        pets(300).select(won=(pl.col("pet") == "cat").cast(int), p_win="p_cat").write_csv("games.csv")
        monkeypatch.setenv("COVERLENS_HOME", str(store.home))
        exec(blocks(text, "python")[0], {"listings": cars.to_pandas()})
    for words in commands(text):
        result = coverlens(store.home, *words)
        assert result.returncode in ((0, 1) if words[0] == "check" else (0,)), (words, result.stderr)
    if page.name == "own-model.md":
        covered = pl.read_csv("predictions.csv").select(pl.col("y").is_between("low", "high").sum()).item()
        assert json.loads(coverlens(store.home, "check", "my-model", "--json").stdout)["overall"]["covered"] == covered


def test_the_worked_example_gives_what_the_page_says():
    names = {}
    exec(blocks(doc("statistics.md"), "python")[0], names)
    assert "{ci_low:.1%} to {ci_high:.1%}, and p = {p_value:.1e}".format(**names) in doc("statistics.md")
