"""`check` and `compare` on the command line."""

import json

import numpy as np
import polars as pl
import pytest

from coverlens.engine.store import Store
from tests.support import bring, client_for, coverlens, forecasts, page_text


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    store, random = Store(tmp_path_factory.mktemp("gate") / "store"), np.random.default_rng(0)
    good = forecasts(random, random.normal(0, 0.9, 9000), zone=random.choice(["a", "b", "c"], 9000))
    frames = {
        "good": good,
        "small": good.filter(pl.col("y").is_between("lo", "hi")).head(12),
        "wider": good.with_columns(pl.col("lo") - 0.6, pl.col("hi") + 0.6),
        "useless": good.with_columns(pl.col("lo") - 99, pl.col("hi") + 99),
        "narrow": good.with_columns(pl.col("lo") + 0.6, pl.col("hi") - 0.6),
        "silent": good.with_columns(lo=pl.when(pl.col("zone") != "c").then("lo")),
        "fewer": good.filter(pl.col("zone") != "c").rename({"zone": "Zone"}),
    }
    for name, frame in frames.items():
        bring(store, frame, name=name)
    return store


@pytest.mark.parametrize(
    ("arguments", "failed"),
    [
        ("good --against wider --require zone", []),
        ("small", []),
        ("small --require zone", ["require zone"]),
        ("narrow", ["not-short"]),
        ("silent --require zone", ["answered", "require zone"]),
        ("useless", ["better-than-no-model"]),
        ("wider --against good", ["against"]),
        ("fewer --require zone", []),
        ("fewer --require zone --against good", ["require zone"]),
    ],
)
def test_check_fails_exactly_the_rules_that_are_broken(runs, arguments, failed):
    result = coverlens(runs.home, "check", *arguments.split(), "--json")
    summary = json.loads(result.stdout)
    assert [rule["rule"] for rule in summary["rules"] if not rule["passed"]] == failed
    assert (result.returncode, summary["passed"]) == (int(bool(failed)), not failed)


def test_a_small_audit_passes_and_says_that_it_is_unclear(runs):
    result = coverlens(runs.home, "check", "small")
    assert result.returncode == 0 and "pass  not-short" in result.stdout and "unclear" in result.stdout


@pytest.mark.parametrize(
    ("run", "policy", "code"),
    [
        ("wider", 'against = "good"', 1),
        ("wider", 'against = "good"\nmax_score_increase = 0.5', 0),
        ("silent", "max_unanswered = 0.4", 0),
        ("small", "allow_unclear = false", 1),
        ("good", "min_skill = 0.95", 1),
        ("narrow", "tolerance = 0.3", 0),
        ("good", "max_unanswred = 0.4", 2),
        ("good", 'require = ["colour"]', 2),
    ],
)
def test_a_policy_holds_the_rules_and_their_thresholds(runs, tmp_path, run, policy, code):
    (tmp_path / "policy.toml").write_text(policy)
    assert coverlens(runs.home, "check", run, "--policy", tmp_path / "policy.toml").returncode == code


def test_the_command_the_api_and_the_page_give_one_comparison(runs):
    printed = json.loads(coverlens(runs.home, "compare", "good", "fewer", "--json").stdout)
    client = client_for(runs)
    served = client.get("/api/compare.json?a=good&b=fewer").json
    assert printed == {key: served[key] for key in printed}
    assert printed["headline"] in page_text(client, "/compare?a=good&b=fewer")
    assert [(group["group"], group["n_b"]) for group in printed["groups"] if group["change"] == "only in A"] == [
        ("c", None)
    ]
    assert "B is worse than A" in coverlens(runs.home, "compare", "good", "useless").stdout
