"""What an `Audit` gives, and what importing the package does."""

import json
import subprocess
import sys

import numpy as np
import polars as pl
import pytest

import coverlens
from tests import support
from tests.support import AWKWARD, LINEAR, callback_body, environment, fetch, intervals, shops


@pytest.fixture
def audit(home):
    return coverlens.fit(shops(2500), "sales", estimator=LINEAR, by=["region", "kind"], name="shops")


def test_filters_narrow_one_another(audit):
    rows = audit.rows()
    view = audit.where({"KIND": ["mall", None], "year": slice(2012, None)}).where(
        {"year": slice(None, 2015), "kind": "Mall"}
    )
    assert view.rows().equals(rows.filter(pl.col("kind") == "mall", pl.col("year").is_between(2012, 2015)))
    assert audit.where({"year": 2013}).overall.n == (rows["year"] == 2013).sum() and audit.overall.n == 500
    for conditions, message in [
        ({"kind": "online"}, "No rows match"),
        ({"kind": "barge"}, "no value"),
        ({"kind": []}, "empty"),
    ]:
        with pytest.raises(coverlens.InputError, match=message):
            view.where(conditions)


def test_views_checks_and_comparisons_are_the_command_lines(audit, home):
    def printed(*words):
        return json.loads(support.coverlens(home, *words, "--json").stdout)

    other = coverlens.fit(shops(2500), "sales", estimator=LINEAR, features="year")
    assert coverlens.open("shops") == audit and other.compare(audit) == printed("compare", "shops", other.id)
    mended = audit.at(0.8, calibrate="region").check(against=other, require="region", max_unanswered=0)
    flags = "--level", 0.8, "--calibrate", "region", "--against", other.id, "--require", "region"
    assert mended.to_json().items() <= printed("check", "shops", *flags).items()
    assert not audit.check() and audit.check(allow_short=True)
    assert [rule.rule for rule in other.check(against="shops", allow_short=True).rules if not rule.passed] == [
        "against"
    ]
    with pytest.raises(coverlens.NotFoundError):
        coverlens.open("nobody")


def test_a_plot_draws_the_groups_figures(audit):
    figure = audit.plot("subgroups", by="region")
    drawn = [x for trace in figure.data for x in trace.x if x is not None]
    assert sorted(drawn) == pytest.approx(sorted(audit.groups("region")["coverage"]), abs=1e-4)
    assert all(audit.plot(page).data for page in ("overview", "deciles", "widths", "methods", "folds"))
    for arguments, message in [
        ({"page": "pie"}, "no page “pie”"),
        ({"page": "rows"}, "0 charts"),
        ({"colour": 1}, "not a key"),
    ]:
        with pytest.raises(coverlens.InputError, match=message):
            audit.plot(**arguments)


def test_the_report_is_the_command_lines(audit, home, tmp_path):
    support.coverlens(home, "report", "shops", "-o", tmp_path / "theirs.html")
    assert audit.report(tmp_path / "ours.html").read_text() == (tmp_path / "theirs.html").read_text()


def test_it_shows_itself_briefly_and_users_text_stays_text(home):
    random = np.random.default_rng(0)
    labels = [*AWKWARD, *(f"{'long ' * 40}{n}" for n in range(150))]
    shop = random.choice(labels, 20_000)
    frame = intervals(~np.isin(shop, labels[:100]), shop=shop)
    audit = coverlens.audit(frame, actual="y", lower="lo", upper="hi", level=0.9, by="shop", name=AWKWARD[0])
    shown = audit._repr_html_()
    assert len(shown) < 50_000 and "<svg" in shown and "<a " not in shown and "<script" not in shown


def test_the_dashboard_serves_in_the_background_and_stops(audit):
    link = audit.where({"region": "north"}).serve(browser=False)
    site, _, path = link.partition("/runs")
    try:
        assert path == f"/{audit.id}?in.region=north" and audit.serve(browser=False).startswith(site)
        assert b"region is north" in fetch(f"{site}/_dash-update-component", callback_body(f"/runs{path}"))
        with pytest.raises(coverlens.InputError, match="Cannot listen"):
            audit.serve(int(site.rpartition(":")[2]), browser=False)
    finally:
        link.stop()
    with pytest.raises(OSError):
        fetch(f"{site}/healthz")


def test_importing_loads_nothing_and_auditing_changes_no_global_state(tmp_path):
    script = """
import gc, logging, os, random, signal, sys
import numpy as np, polars as pl, scipy.special
def state():
    return (list(sys.path), dict(os.environ), gc.get_threshold(), logging.root.handlers[:], logging.root.level,
            np.geterr(), random.getstate(), np.random.get_state()[1].tobytes(), pl.Config.state(), os.getcwd(),
            signal.getsignal(signal.SIGINT), sys.excepthook)
before, loaded = state(), set(sys.modules)
import coverlens
assert set(sys.modules) - loaded == {"coverlens"} and not os.listdir()
y = np.random.default_rng(0).normal(size=200)
coverlens.audit(actual=y, lower=y * 0 - 2, upper=y * 0 + 2, level=0.9)._repr_html_()
assert state() == before and not {"pandas", "pyarrow", "sklearn", "dash"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=environment(tmp_path / "store"), check=True)
