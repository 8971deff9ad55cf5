"""A name means one run, and making a run again changes nothing about it but its list of names."""

import json

import pytest

from coverlens.engine.core.errors import NotFoundError, StoreError
from coverlens.engine.core.spec import Labels
from tests.support import bring, coverlens, intervals, write

OLD, NEW = intervals([True] * 50), intervals([False] * 50)
IMPORT = "--actual", "y", "--lower", "lo", "--upper", "hi", "--level", "0.9"


def refusal(store, name, public_only=False):
    with pytest.raises(NotFoundError) as error:
        store.runs.find(name, public_only)
    return str(error.value)


@pytest.mark.parametrize(("first", "second"), [("--public", "--private"), ("--private", "--public")])
def test_making_a_run_again_adds_a_name_and_says_who_sees_it(store, tmp_path, first, second):
    making = "import", write(OLD, tmp_path), *IMPORT, "--json"
    made = json.loads(coverlens(store.home, *making, "--name", "one", first).stdout)
    again = coverlens(store.home, *making, "--name", "two", second)
    assert json.loads(again.stdout) == made | {"names": ["one", "two"]}
    for words in ("exists already", f"It is {first[2:]}", f"coverlens label {made['run']} {second}"):
        assert words in again.stderr
    assert store.runs.find("one").id == store.runs.find("two").id == made["run"]


def test_visitors_get_only_the_names_that_were_published(store):
    run = bring(store, OLD, name="secret")
    bring(store, OLD, name="launch", public=True)
    assert not store.runs.entries(public_only=True)
    store.runs.label(run.id, Labels(public=True), called="launch")
    bring(store, OLD, name="draft")
    bring(store, OLD, name="nightly", public=True)
    store.runs.label(run.id, Labels(name="final draft"), called="draft")
    assert store.runs.find(run.id).names == ("secret", "launch", "final draft", "nightly")
    for entry in (*store.runs.entries(True), store.runs.find(run.id, True), store.runs.find("nightly", True)):
        assert (entry.name, entry.names) == ("launch", ("launch", "nightly"))
        assert "secret" not in repr(entry) and "draft" not in repr(entry)
    for name in ("secret", "draft", "final draft"):
        assert refusal(store, name, True) == refusal(store, "absent", True).replace("absent", name)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda store, run: store.delete_run(run), "was deleted"),
        (lambda store, run: store.runs.label(run, Labels(name="other")), "was renamed “other”"),
        (lambda store, run: store.runs.label(run, Labels(public=False)), None),
    ],
)
def test_a_name_never_falls_back_and_visitors_learn_only_of_a_deletion(store, change, message):
    old, new = (bring(store, frame, name="nightly", public=True).id for frame in (OLD, NEW))
    change(store, new)
    fate = "The run “nightly” was deleted." if new not in store.runs else "“nightly” no longer leads to a public run."
    assert refusal(store, "nightly", True) == f"{fate} Others that had the name open by id: {old}."
    if message:
        assert message in refusal(store, "nightly") and old in refusal(store, "nightly")
    else:
        assert store.runs.find("nightly").id == new
    store.runs.label(old, Labels(name="nightly"))
    assert store.runs.find("nightly").id == store.runs.find("nightly", True).id == old


def test_changing_an_older_run_leaves_the_name_where_it_is(store):
    old, new = (bring(store, frame, name="nightly").id for frame in (OLD, NEW))
    bring(store, OLD, name="baseline")
    store.runs.label(old, Labels(public=True))
    store.runs.label(old, Labels(name="archived"))
    assert store.runs.find("nightly").id == new
    store.delete_run(old)
    assert store.runs.find("nightly").id == new


def test_a_private_run_that_takes_a_public_name_says_that_the_link_ends(store, tmp_path):
    old = bring(store, OLD, name="nightly", public=True).id
    result = coverlens(store.home, "import", write(NEW, tmp_path), *IMPORT, "--name", "nightly")
    assert f"meant the public run {old} until now" in result.stderr
    assert old in refusal(store, "nightly", True)


def test_damage_does_not_make_a_name_fall_back(store):
    new = [bring(store, frame, name="nightly", public=True).id for frame in (OLD, NEW)][1]
    (store.home / f"labels/runs/{new}.json").write_text("{")
    assert store.runs.find("nightly").id == new
    next((store.home / "labels/names/runs").iterdir()).write_text("{")
    with pytest.raises(StoreError, match="give the name again"):
        store.runs.find("nightly")
    store.runs.label(new, Labels(name="nightly"))
    assert store.runs.find("nightly").id == new


@pytest.mark.parametrize("command", [["delete"], ["label", "--public"]])
def test_a_reference_that_could_mean_two_things_changes_neither(copied, command):
    run, other = (copied.runs.find(name).id for name in ("secret", "vendor"))
    (copied.home / "studies/mine").symlink_to(copied.home / "studies/wine")

    def refused(reference):
        before = copied.runs.entries(), copied.studies.entries()
        result = coverlens(copied.home, *command, reference)
        assert result.returncode == 2 and (copied.runs.entries(), copied.studies.entries()) == before
        return result.stderr

    copied.studies.label("mine", Labels(name="secret"))
    assert f"the run {run} or the study mine" in refused("secret")
    copied.studies.label("mine", Labels(name="wine"))
    assert "the study wine or the study mine" in refused("wine")
    copied.runs.label(run, Labels(name=other))
    assert f"the run {other} or the run {run}" in refused(other)
    assert coverlens(copied.home, *command, run).returncode == 0


def test_deleting_by_a_second_name_does_not_take_the_first_by_surprise(store):
    run = bring(store, OLD, name="published", public=True)
    bring(store, OLD, name="draft")
    result = coverlens(store.home, "delete", "draft")
    assert result.returncode == 2 and f"coverlens delete {run.id}" in result.stderr
    assert run.id in store.runs
