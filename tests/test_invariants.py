"""What must hold of every kind of run, in every interface. A new kind of run adds one entry to `KINDS`."""

import html
import json
import re
import shutil
from urllib.parse import urlencode

import dash
import numpy as np
import polars as pl
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

import coverlens
from coverlens.dashboard.pages.registry import RUN_PAGES
from coverlens.engine.audit.results import plain
from coverlens.engine.audit.summary import own_summary
from coverlens.engine.sources import SOURCES, source_of
from coverlens.engine.sources.source import BoundsRule
from coverlens.engine.store import Store
from tests import support
from tests.simulated_classes import COLUMNS, SHY_OF_FISH, features, pets, stated
from tests.simulated_classes import finished as with_sets
from tests.simulated_forecasts import daily, hub
from tests.support import LINEAR, ROOT, client_for, days, forecasts, open_run, page_text, page_tree, shops

FORMAT_1_IMPORT = Store(ROOT / "tests/fixtures/format-1/store").runs.find("imported").id


def finished(seed, **more):
    """Short in a slice of two columns, of which only one is audited."""
    random = np.random.default_rng(seed)
    frame = shops(6000, seed).drop("sales")
    weak = ((frame["region"] == "south") & (frame["size"] > 7)).to_numpy()
    return forecasts(random, random.normal(size=6000) * np.where(weak, 3, 1), **frame.to_dict(), **more)


def imported(frame):
    return coverlens.audit(frame, actual="y", lower="lo", upper="hi", level=0.9, by=["region", "kind"]).id


def fitted(frame, **settings):
    return coverlens.fit(frame, "sales", by=["kind", "year"], **{"estimator": LINEAR} | settings).id


def points():
    frame = finished(3).with_columns(guess=(pl.col("lo") + pl.col("hi")) / 2).drop("lo", "hi")
    return coverlens.audit(frame, actual="y", predicted="guess", level=0.9, by=["region", "kind"]).id


def flawed():
    row = pl.int_range(pl.len())
    lower = pl.when(row % 9 == 0).then(None).when(row % 40 == 1).then(pl.col("hi") + 1).otherwise("lo")
    return finished(2, day=days(np.arange(6000) // 20)).with_columns(
        lo=lower, hi=pl.when(row % 25 == 2).then(np.inf).otherwise("hi")
    )


def uneven_backtest():
    """With forecasts that lack a bound, and others that wait."""
    rows = hub(weeks=90).with_columns(observed=pl.when(pl.col("target_end_date") < days([600])[0]).then("observed"))
    return rows.filter(pl.int_range(pl.len()) % 101 > 0)


def fallen():
    first = coverlens.audit(daily(0, 0, 40), actual="y", lower="lo", upper="hi", level=0.9, name="watched")
    return first.add(daily(0, 40, 10, north=3)).id


def batch_for_format_1():
    old = coverlens.open(FORMAT_1_IMPORT)
    rows = old.rows().drop("actual", "lower", "upper")[:50]
    return old.add(rows.with_columns(pl.col("day").dt.offset_by("10y"))).id


def classified(frame, **settings):
    settings = {"estimator": "sklearn.linear_model.LogisticRegression", "by": ["town", "age"]} | settings
    return coverlens.fit(features(frame), "pet", **settings)


def shy(count=4000, seed=0):
    """Short for one class, and in one town."""
    frame = pets(count, seed)
    return stated(frame, SHY_OF_FISH, np.where(frame["town"] == "oak", 2.5, 1))


def chances(frame, **settings):
    return coverlens.audit(frame, actual="pet", probability=COLUMNS, **settings)


def dated_chances():
    """With rows that wait, and rows that lack a probability."""
    row = pl.int_range(pl.len())
    return shy().with_columns(
        day=days(np.arange(4000) // 20), pet=pl.when(row < 3900).then("pet"), p_cat=pl.when(row % 50 > 0).then("p_cat")
    )


def sets(**settings):
    return coverlens.audit(with_sets(shy()), actual="pet", set="guess", level=0.9, **settings)


def with_a_new_class(frame):
    return frame.with_columns(pet=pl.when(pl.int_range(pl.len()) % 30 == 0).then(pl.lit("newt")).otherwise("pet"))


KINDS = {
    "fitted": lambda: fitted(shops(6000)),
    "calibrated, with copies": lambda: fitted(pl.concat([shops(3000), shops(3000)[:900]]), calibrate="kind"),
    "split forward": lambda: fitted(shops(4000).with_columns(day=days(np.arange(4000) // 8)), estimator=None),
    "an estimator object": lambda: fitted(
        shops(4000), estimator=make_pipeline(make_column_transformer(("passthrough", ["size"])), Ridge())
    ),
    "imported": lambda: imported(finished(1)),
    "imported, dated and flawed": lambda: imported(flawed()),
    "mended": lambda: coverlens.open(fitted(shops(6000))).mend(name="a").id,
    "mended by one column": lambda: coverlens.open(fitted(shops(6000))).mend(by="size", name="b").id,
    "a mended import, dated and flawed": lambda: coverlens.open(imported(flawed())).mend(name="c").id,
    "a backtest": lambda: coverlens.audit(uneven_backtest(), model="narrow").id,
    "a backtest with a batch": lambda: (
        coverlens.audit(uneven_backtest(), name="f").add(hub(weeks=30).with_columns(model=pl.col("model") + " 2")).id
    ),
    "a mended model of a backtest": lambda: coverlens.audit(hub(weeks=90), model="narrow").mend(name="g").id,
    "fitted, with a batch": lambda: (
        coverlens.open(fitted(pl.concat([shops(3000), shops(3000)[:900]]), name="h")).add(shops(900, 1)).id
    ),
    "imported, with a fall": fallen,
    "tracked, with a batch": lambda: coverlens.open(fallen()).mend(name="i").add(daily(0, 50, 2, north=3)).id,
    "a batch added to format 1": batch_for_format_1,
    "point predictions": points,
    "mended point predictions": lambda: coverlens.open(points()).mend(name="d").id,
    "mended from format 1": lambda: coverlens.open(FORMAT_1_IMPORT).mend(by="shop", name="e").id,
    "classified": lambda: classified(pets(2000), estimator=None).id,
    "classified forward, by class": lambda: (
        classified(pets(4000).with_columns(day=days(np.arange(4000) // 8)), calibrate="pet", method="aps").id
    ),
    "classified, mended, with a batch": lambda: (
        classified(pets(5000)).mend(by=["pet", "town"], name="j").add(with_a_new_class(features(pets(600, 1)))).id
    ),
    "probabilities": lambda: chances(shy()).id,
    "probabilities, dated, with a batch": lambda: (
        chances(dated_chances(), name="k").add(with_a_new_class(shy(600, 1)).with_columns(day=days([201] * 600))).id
    ),
    "mended probabilities": lambda: chances(shy()).mend(name="l").id,
    "tracked probabilities": lambda: chances(dated_chances()).mend(track=True, name="m").id,
    "finished sets": lambda: sets().id,
    "mended sets, with a batch": lambda: sets().mend(name="n").add(with_a_new_class(with_sets(shy(600, 1)))).id,
    "fitted in format 1": lambda: "fitted",
    "imported in format 1": lambda: FORMAT_1_IMPORT,
}
PLAIN = ["fitted", "imported", "mended", "a backtest", "classified", "probabilities", "fitted in format 1"]


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    home = shutil.copytree(ROOT / "tests/fixtures/format-1/store", tmp_path_factory.mktemp("kinds") / "store")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("COVERLENS_HOME", str(home))
        store, runs = Store(home), {kind: make() for kind, make in KINDS.items()}
        yield store, client_for(store), {kind: open_run(store, run) for kind, run in runs.items()}


def view_of(shared, kind, narrow):
    """The run, and one view of it in Python and as a query."""
    run, query = shared[2][kind], ""
    audit = coverlens.open(run.id)
    if narrow:
        rows, name = audit.rows(), run.about.searched[-1]
        if run.about.columns[name] == "number":
            key, wanted = f"min.{name}", rows[name].quantile(0.3, "nearest")
        else:
            key, wanted = f"in.{name}", rows[name].drop_nulls().mode().min()
        audit = audit.where({name: slice(wanted, None) if key.startswith("min") else wanted})
        query = urlencode({key: wanted})
    return run, audit, query


def test_every_source_is_among_the_kinds(shared):
    assert {run.about.source for run in shared[2].values()} == set(SOURCES)


@pytest.mark.parametrize("narrow", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_counts_add_up_and_match_the_rows(shared, kind, narrow):
    run, audit, _ = view_of(shared, kind, narrow)
    rows, overall = audit.rows(), audit.overall
    first, second = run.words.sides
    if run.about.classes:
        covered = rows["set"].str.split("|").list.contains(rows["actual"]).sum()
        assert overall.empty == (rows["set"] == "").sum()
    else:
        covered = rows["actual"].is_between(rows["lower"], rows["upper"]).sum()
    assert (overall.n, overall.covered) == (rows.height, covered)
    assert overall.covered + vars(overall)[first] + vars(overall)[second] == overall.n
    tables = [audit.groups(name) for name in run.about.audited] + audit.deciles().partition_by("by")
    assert len(tables) > 3
    tables += [audit.over_time().filter(pl.col("n") > 0)] if run.about.time else []
    for table in tables:
        assert table.select("n", "covered", first).sum().row(0) == (overall.n, covered, vars(overall)[first])
        assert (
            table["coverage"].is_between(table["ci_low"], table["ci_high"]) & (table["n_effective"] <= table["n"])
        ).all()


def every_finding(findings):
    return [each for finding in findings for each in finding.with_included()]


def assert_links_open_their_rows(client, run, audit):
    """Gives the kinds of finding that were followed."""
    findings = every_finding(audit.findings)
    for finding in findings:
        path, _, query = finding.link.partition("?")
        opened = client.get(f"/api/runs/{run.id}/summary.json?{query}").json["overall"]
        if finding.kind == "unjudged":
            table = client.get(f"/api{path}.json?{query}&page=all").json["rows"]
            assert len(table) == finding.n and {row["verdict"] for row in table} == {"unclear"}, finding
        elif finding.kind == "unanswered":
            assert len(client.get(f"/api{path}.json?{query}&page=all").json["rows"]) == finding.n, finding
        else:
            assert opened["n"] == finding.n, finding
    for decile in audit.deciles().drop_nulls("link").to_dicts()[::7]:
        opened = client.get(f"/api/runs/{run.id}/summary.json?{decile['link'].partition('?')[2]}").json["overall"]
        assert (opened["n"], opened["covered"]) == (decile["n"], decile["covered"])
    return {finding.kind for finding in findings}


@pytest.mark.parametrize("kind", KINDS)
def test_a_findings_link_opens_its_count(shared, kind):
    client, (run, audit, _) = shared[1], view_of(shared, kind, narrow=False)
    assert_links_open_their_rows(client, run, audit)
    for finding in every_finding(audit.findings):
        assert "See all runs" not in page_text(client, finding.link)


def random_filters(random, run, rows):
    """Of the kinds that a link must narrow: ranges and lists, on audited and searched columns alike."""
    for name in random.permutation(run.about.searched)[: random.integers(3)].tolist():
        if run.about.columns[name] == "number":
            low, high = (rows[name].quantile(random.uniform(*span), "nearest") for span in ((0, 0.5), (0.7, 1)))
            yield name, slice(low, high)
        elif run.about.columns[name] == "category":
            values = rows[name].drop_nulls().unique().sort().to_list()
            yield name, random.choice(values, max(1, len(values) - 1), replace=False).tolist()


def test_findings_open_their_rows_under_any_filter_and_level(shared):
    (_, client, runs), random, kinds = shared, np.random.default_rng(0), set()
    for run in runs.values():
        for _ in range(2):
            is_fitted = source_of(run).can("folds")
            view = {"level": random.choice([0.5, 0.8, 0.95]), "evidence": random.choice(["all", None])}
            audit = coverlens.open(run.id).at(**view if is_fitted else {})
            audit = audit.where(dict(random_filters(random, run, audit.rows())))
            kinds |= assert_links_open_their_rows(client, run, audit)
    assert kinds >= {
        "group",
        "weak-spot",
        "decile",
        "unanswered",
        "unbounded",
        "crossed",
        "unjudged",
        "drift",
        "chances",
    }


@pytest.mark.parametrize(("kind", "narrow"), [*((kind, True) for kind in KINDS), *((kind, False) for kind in PLAIN)])
def test_page_api_command_line_python_and_report_agree(shared, kind, narrow):
    (store, client, _), (run, audit, query) = shared, view_of(shared, kind, narrow)
    summary = audit.summary()
    printed = json.loads(support.coverlens(store.home, "check", run.id, "--filter", query, "--json").stdout)
    assert printed == summary | {"passed": audit.check().passed, "rules": printed["rules"]}
    served = client.get(f"/api/runs/{run.id}/summary.json?{query}").json
    assert served == {key: summary[key] for key in served} and len(served) > 10
    name = run.about.audited[0]
    table = client.get(f"/api/runs/{run.id}/subgroups.json?{query}&{urlencode({'by': name})}").json["rows"]
    assert table == audit.groups(name).to_dicts()
    page = page_text(client, f"/runs/{run.id}?{query}")
    report = html.unescape(client.get(f"/api/runs/{run.id}/report.html?{query}").text.split("<script")[0])
    for sentence in (audit.headline, *(finding.text for finding in audit.findings[:8])):
        assert sentence in page and sentence in report and sentence in html.unescape(audit._repr_html_())


def test_the_menu_has_exactly_the_pages_that_open(shared):
    _, client, runs = shared
    for run in runs.values():
        menu = json.dumps(page_tree(client, f"/runs/{run.id}")[0])
        for page in RUN_PAGES[1:]:
            opens = page.question in page_text(client, f"/runs/{run.id}/{page.name}")
            assert (f"/{run.id}/{page.name}" in menu) == opens
            assert client.get(f"/api/runs/{run.id}/{page.name}.json").status_code == (200 if opens else 400)


def test_predicting_the_held_out_rows_gives_the_stored_bounds(shared, tmp_path):
    """From a CSV file, so that the run's schema must read them again."""
    for kind, run in shared[2].items():
        if not source_of(run).can("predictions"):
            assert kind in ("fitted in format 1", "point predictions")
            continue
        audit = coverlens.open(run.id)
        rows = audit.rows()
        answers = list(run.words.columns)
        predicted = audit.predict(support.write(rows.drop("actual", *answers, run.about.target), tmp_path, "new.csv"))
        if run.about.classes:
            # An audited probability is calibrated on some of the other rows, and a new one on all.
            least = 0.85 if run.root.about.source == "probabilities" else 1
            assert (predicted["set"] == rows["set"]).mean() >= least, kind
        else:
            assert predicted[answers].to_numpy() == pytest.approx(rows[answers].to_numpy(), abs=1e-9), kind


def test_every_element_has_only_properties_that_dash_knows(shared):
    _, client, runs = shared
    paths = [f"/runs/{runs[kind].id}/{page.name}" for kind in ("a backtest", "classified") for page in RUN_PAGES]
    for path in [*paths, "/runs", "/new", "/compare", "/verify"]:
        for node in (each for each in support.walk(page_tree(client, path)) if isinstance(each, dict)):
            getattr(dash.html if "html" in node["namespace"] else dash.dcc, node["type"])(**node["props"])


def test_no_page_of_sets_speaks_of_intervals(shared):
    _, client, runs = shared
    for run in (each for each in runs.values() if each.about.classes):
        for page in RUN_PAGES:
            said = page_text(client, f"/runs/{run.id}/{page.name}").lower()
            assert page.needs in ("widths", "models") or not re.findall(".{0,40}(?:interval|width).{0,20}", said), (
                page.name
            )


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.thorough
def test_a_bundle_verifies_and_its_spec_makes_the_run_again(shared, tmp_path, kind):
    run = shared[2][kind]
    fingerprint = coverlens.open(run.id).bundle(tmp_path / "evidence.zip")
    result = coverlens.verify(tmp_path / "evidence.zip")
    assert (result.problems, result.fingerprint) == ([], fingerprint)
    shutil.unpack_archive(tmp_path / "evidence.zip", tmp_path)
    command = (tmp_path / "spec.toml").read_text().splitlines()[0].split()[2:]
    again = json.loads(support.coverlens(tmp_path / "elsewhere", *command, "--json", cwd=tmp_path).stdout)["overall"]
    made_again = run.root if run.about.features else run.base
    expected = plain(own_summary(made_again, BoundsRule.own(made_again)).overall)
    keys = (
        ("n",) if kind == "fitted in format 1" else ("n", "covered", run.words.mean_size)
    )  # its model has changed since
    keys = ("n", "brier") if kind == "probabilities, dated, with a batch" else keys  # all rows now calibrate
    assert [again[key] for key in keys] == pytest.approx([expected[key] for key in keys])
