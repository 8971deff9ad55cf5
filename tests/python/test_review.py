import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest

import coverlens
from tests import support
from tests.support import client_for, intervals, page_text

ENDS = {"actual": "y", "lower": "lo", "upper": "hi", "level": 0.9}
ACCEPT = {"accept": "north", "reason": "Few customers <b>", "until": "2999-01-01"}


def nightly(north, others=0.95, name="nightly", **more):
    """Its groups cover exactly these shares, with misses on both sides."""
    region, place = np.repeat(["north", "south", "east"], [400, 2000, 2000]), np.arange(4400)
    covered = place * 37 % 100 < 100 * np.select([region == "north", region == "south"], [north, others], 0.95)
    order = np.random.default_rng(0).permutation(4400)
    frame = intervals(covered[order], region=region[order])
    below = pl.when((pl.col("y") > pl.col("hi")) & (pl.int_range(4400) % 2 == 0)).then(pl.col("lo") - 2.5)
    return coverlens.audit(frame.with_columns(y=below.otherwise("y")), **ENDS, by="region", name=name, **more)


def test_an_acceptance_lasts_until_it_ends_or_the_finding_gets_clearly_worse(home):
    first = nightly(0.7)
    assert not first.check()
    first.review("Reviewer", **ACCEPT)
    assert first.check(require="region") and first.verdict == "short" and "Few customers" in first.check().rules[0].text
    assert nightly(0.68).check()
    assert not nightly(0.69, name="unrelated").check()
    assert "clearly worse" in (worse := nightly(0.55).check()).rules[0].text and not worse
    assert not nightly(0.7, others=0.8).check()
    first.review("Reviewer", **ACCEPT | {"until": "2020-01-01"})
    assert "ended on 2020-01-01" in first.check().rules[0].text and not first.check()
    assert first.reviews().height == 2


def test_an_acceptance_under_a_filter_excuses_nothing_else(home):
    audit = nightly(0.7)
    north = audit.where({"region": "north"})
    north.review("Reviewer", **ACCEPT | {"accept": "overall"})
    assert north.check() and not audit.check()


def test_a_weak_spot_is_known_again_by_its_rows(home):
    def run(seed):
        random = np.random.default_rng(seed)
        age = random.uniform(0, 100, 40_000).round(2)
        frame = intervals(random.random(40_000) < np.where(age > 96.5, 0.5, 0.93), age=age, half=age // 1 % 2)
        return coverlens.audit(frame, **ENDS, by="half", name="spots")

    first = run(0)
    first.review("Reviewer", **ACCEPT | {"accept": first.findings[0]})
    later = run(1)
    assert later.findings[0].kind == "weak-spot" and later.findings[0].id != first.findings[0].id and later.check()


def test_a_rejection_fails_the_check_until_an_approval(home):
    audit = nightly(0.95)
    audit.review("One", reject=True, reason="Wrong data")
    assert "Rejected by One (typed name). Wrong data" in audit.check().rules[-1].text and not audit.check()
    audit.review("Two", approve=True)
    assert audit.check()


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({}, "Give one of"),
        ({"approve": True, "reject": True}, "Give one of"),
        ({"accept": "north", "reason": "x"}, "a reason and an end"),
        (ACCEPT | {"accept": "west"}, "Give one of: “group: region is north”"),
        (ACCEPT | {"until": "01/02/2999"}, "year first"),
    ],
)
def test_a_bad_entry_is_refused_and_nothing_is_written(home, entry, message):
    with pytest.raises(coverlens.InputError, match=message):
        nightly(0.7).review("Reviewer", **entry)
    assert not (home / "reviews").exists()


def test_entries_written_at_once_all_survive(home):
    audit = nightly(0.7)
    with ThreadPoolExecutor(4) as pool:
        list(
            pool.map(lambda n: support.coverlens(home, "review", "nightly", "--as", f"R{n}", "--note", "hm"), range(8))
        )
    assert sorted(audit.reviews()["reviewer"]) == [f"R{n}" for n in range(8)]
    listed = json.loads(support.coverlens(home, "review", "nightly", "--json").stdout)
    assert {entry["figures"]["covered"] for entry in listed} == {audit.overall.covered}


def test_only_editors_write_and_visitors_see_nothing(home, store):
    audit = nightly(0.7, public=True, public_rows=True)
    site = client_for(store, personal=False, user_header="X-User", editors="ed@example.org")
    action = f"/actions/runs/{audit.id}/review"
    form = ACCEPT | {"reviewer": "Forged", "view": f"/runs/{audit.id}"}
    editor, viewer = ({"headers": {"X-User": name}} for name in ("Ed@example.org", "other@example.org"))
    assert [site.post(action, data=form, **who).status_code for who in ({}, viewer, editor)] == [403, 403, 200]
    site.post(action, data={"note": "Look here", "view": f"/runs/{audit.id}/subgroups?by=region"}, **editor)
    assert audit.reviews().select("reviewer", "signed_on").rows() == [("Ed@example.org", True)] * 2
    for who, sees in (({}, False), (viewer, True)):
        for page, text in (
            ("", "Few customers <b>"),
            ("/review", "Few customers <b>"),
            ("/subgroups?by=region", "Look here"),
        ):
            assert (text in page_text(site, f"/runs/{audit.id}{page}", **who)) == sees
        assert ("Few customers &lt;b&gt;" in site.get(f"/api/runs/{audit.id}/report.html", **who).text) == sees
        for file in ("review.json", "bundle.zip"):
            assert site.get(f"/api/runs/{audit.id}/{file}", **who).status_code == (200 if sees else 403)
    assert "Look here" not in page_text(site, f"/runs/{audit.id}/deciles", **viewer)


def test_entries_go_with_their_run_but_an_acceptance_stays_with_the_name(home, store):
    first = nightly(0.7)
    first.review("Reviewer", **ACCEPT)
    first.review("Reviewer", note="About this one")
    later = nightly(0.69)
    store.delete_run(first.id)
    assert later.check() and later.reviews()["kind"].to_list() == ["accept"]
    store.delete_run(later.id)
    assert not list((home / "reviews").iterdir())
