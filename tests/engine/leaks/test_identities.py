import numpy as np
import polars as pl
import pytest

from coverlens.engine.core.table import Table
from coverlens.engine.leaks.identities import break_identities
from coverlens.engine.leaks.resemblance import find_leaks


@pytest.fixture(params=[150, 3000])
def count(request):
    return request.param


@pytest.fixture
def random(count):
    return np.random.default_rng(count)


def table_of(**columns):
    series = {name: pl.Series(values, nan_to_null=True) for name, values in columns.items()}
    return Table(series, {name: "number" if each.dtype.is_numeric() else "category" for name, each in series.items()})


def broken(y, kept=(), **features):
    other = {"other": np.random.default_rng(1).integers(1, 6, len(y))}
    return break_identities(table_of(y=y, **features, **other), "y", [*features, *other], kept)


@pytest.mark.parametrize("name", ["per_m2", "b"])
@pytest.mark.parametrize("decimals", [None, 2, 0, -1])
def test_a_ratio_is_left_out_and_its_denominator_is_still_a_group(random, count, name, decimals):
    area = random.integers(40, 160, count)
    price = (area * random.lognormal(8, 0.3, count)).round(-2)
    rate = price / area if decimals is None else (price / area).round(decimals)
    (identity,) = broken(price, area=area, **{name: rate})
    assert (identity.columns, identity.left_out, identity.outcome_columns) == (("area", name), (name,), (name,))
    assert identity.evidence == f"“y” is “area” × “{name}”"


def test_every_part_of_a_total_is_left_out_unless_it_is_kept(random, count):
    a, b = random.poisson(3, count), random.poisson(40, count)
    (identity,) = broken(a + b, a=a, b=b)
    assert (identity.left_out, identity.evidence) == (("a", "b"), "“y” is “a” + “b”")
    assert broken(a + b, ["b"], a=a, b=b)[0].left_out == ("a",)
    (kept,) = broken(a + b, ["a", "b"], a=a, b=b)
    assert (kept.left_out, kept.outcome_columns) == ((), ("a", "b"))


def test_parts_that_were_each_rounded(random, count):
    parts = {f"part{number}": random.uniform(0, 500, count) for number in range(12)}
    (identity,) = broken(sum(parts.values()).round(1), **{name: part.round(1) for name, part in parts.items()})
    assert identity.left_out == tuple(parts)


def test_a_change_is_left_out_and_the_earlier_value_stays(random, count):
    before, step = random.uniform(100, 900, count).round(2), random.normal(0, 5, count).round(2)
    assert broken(before + step, a=before, b=step)[0].left_out == ("b",)


@pytest.mark.parametrize(
    "convert",
    [
        lambda y: y,
        lambda y: (y * 0.9144).round(1),
        lambda y: y * 1.8 + 32,
        lambda y: np.log(y).round(3),
        np.log10,
        np.log1p,
        np.sqrt,
        lambda y: (y / 7).astype(np.float32).astype(float),
        lambda y: np.array([float(f"{value:.4g}") for value in y / 3]),
        lambda y: np.where(np.arange(len(y)) % 3, y / 1000, np.nan),
        lambda y: np.where(np.arange(len(y)) % 100 == 50, y + 77, y),
    ],
)
def test_the_target_in_another_form(random, count, convert):
    y = random.lognormal(5, 1, count).round(2)
    assert [identity.left_out for identity in broken(y, x=convert(y), z=y + random.normal(0, 9, count))] == [("x",)]


def test_every_identity_is_broken_among_many_columns(random, count):
    y, cost = random.uniform(10, 20, count).round(2), random.uniform(0, 900, count).round(2)
    idle = {f"x{number}": random.normal(size=count) for number in range(200)}
    identities = broken(y, **idle, cost=cost, margin=y - cost, cents=y * 100, ln=np.log(y))
    assert {identity.left_out for identity in identities} == {("margin",), ("cents",), ("ln",)}


@pytest.mark.parametrize("noise", [1e-5, 0.01, 0.3, 3])
@pytest.mark.parametrize("decimals", [0, 15])
def test_a_nearly_noiseless_law_is_honest(random, count, noise, decimals):
    a, b, c = random.uniform(1, 100, (3, count)).round(decimals)
    error = random.normal(0, noise, count)
    for y in (5 * a + error, 5 * a - 7 * b + 2 * c + error, a * b + error, a * a * b * np.exp(error / 1e4)):
        assert not broken(y, a=a, b=b, c=c)


def test_a_target_that_is_nearly_always_one_value_is_not_reproduced(random, count):
    x = random.uniform(0.1, 3, count)
    for rest in (0, 1):
        assert not broken(np.where(random.random(count) < 0.015, x * random.uniform(1, 9, count), rest), x=x)


def test_one_feature_always_remains(random, count):
    a, b = random.uniform(0, 9, (2, count))
    table = table_of(y=a + b, a=a, b=b, twice=2 * (a + b))
    assert break_identities(table, "y", ["twice"], [])[0].left_out == ()
    assert len(break_identities(table, "y", ["a", "b"], [])[0].left_out) == 1


def test_leaks_name_products_and_strong_predictors(random, count):
    a, b = random.uniform(1, 9, (2, count))
    table = table_of(y=a * b, a=a, b=b, near=a * b + random.normal(0, 0.2, count))
    assert set(find_leaks(table, "y", ["a", "b", "near"])) == {("near",), ("a", "b")}


def test_a_label_under_another_name(random, count):
    code = np.sort(random.integers(0, 3, count))
    features = {"code": code, "word": np.array(["x", "z", "y"])[code], "score": code + random.random(count)}
    features |= {"finer": (2 * code + random.integers(0, 2, count)).astype(str), "good": random.normal(code, 0.5)}
    features |= {"idle": random.integers(0, 2, count)}
    table = table_of(y=np.array(["a", "b", "c"])[code], **features)
    assert [each.left_out for each in break_identities(table, "y", list(features), [])] == [("code",), ("word",)]
    assert set(find_leaks(table, "y", list(features))) == {("code",), ("word",), ("score",), ("finer",)}
