from datetime import datetime

import numpy as np
import polars as pl
import pytest

from coverlens.engine.audit import coverage
from coverlens.engine.core.errors import InputError
from coverlens.engine.core.filter import Filter
from coverlens.engine.runs.grouping import group_column
from tests.support import bring, intervals, open_run, select


def labelled(values, period=None):
    grouping = group_column(pl.Series(values), period)
    return [grouping.labels[code] for code in grouping.codes]


def test_whole_numbers_go_by_value_and_missing_is_a_group():
    assert labelled([2019, None, 999, 2019, 12_000]) == ["2019", "(missing)", "999", "2019", "12,000"]
    assert labelled(pl.Series([None, None], dtype=pl.Float64)) == ["(missing)"] * 2


def test_dates_go_by_month_or_year():
    days = [datetime(2020, 1, 31, 23), None, datetime(2019, 12, 1)]
    assert labelled(days) == ["2020-01", "(missing)", "2019-12"]
    assert labelled(days, "year") == ["2020", "(missing)", "2019"]


@pytest.mark.parametrize("seed", range(20))
def test_bins_are_ordered_distinct_and_never_split_equal_values(seed):
    random = np.random.default_rng(seed)
    values = np.where(random.random(500) < random.random(), 0.5, random.normal(size=500).round(1)) * 10.0 ** (seed - 10)
    grouping = group_column(pl.Series(values + 1000 * (seed % 2)))
    assert len(set(grouping.labels)) == len(grouping.labels) == len(set(grouping.codes))
    assert (np.diff(grouping.codes[np.argsort(values)].astype(int)) >= 0).all()
    assert len(set(zip(values, grouping.codes, strict=True))) == len(set(values))


def test_the_rarest_of_many_levels_fold_into_other_and_can_still_be_filtered(store):
    labels = [f"common {i % 200}" for i in range(1000)] + [f"rare {i}" for i in range(50)]
    run = bring(store, intervals(np.ones(1050, bool), shop=labels), by=["shop"])
    table = coverage.by_columns(select(run), ["shop"])
    assert (table.height, table["n"].sum(), table.filter(group="(other)")["n"].item()) == (201, 1050, 50)
    assert [select(run, filters=(Filter("shop", (value,)),)).count for value in ("(other)", "RARE  7")] == [50, 1]


@pytest.mark.parametrize("name", ["region", "kind", "year", "size"])
def test_filtering_by_a_groups_label_gives_that_group(shops_run, name):
    for group in coverage.by_columns(select(shops_run), [name]).to_dicts():
        assert select(shops_run, filters=(Filter(name, (group["group"],)),)).count == group["n"]


def test_date_filters_include_the_whole_of_their_last_period(stocked):
    run = open_run(stocked, "vendor")
    days = run.column("day")
    in_march = ((days.dt.year() == 2023) & (days.dt.month() == 3)).sum()
    for condition in (
        Filter("day", low="2023-03", high="2023-03"),
        Filter("day", low="2023-03-01", high="2023-03-31"),
        Filter("day (month)", ("2023-03",)),
    ):
        assert select(run, filters=(condition,)).count == in_march
    assert select(run, filters=(Filter("day", ("2024",)),)).count == (days.dt.year() == 2024).sum()


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        (Filter("regoin", ("east",)), "Did you mean “region”"),
        (Filter("region", ("east", "atlantis")), "has no value “atlantis”"),
        (Filter("year", ("1850",)), "has no value “1850”"),
        (Filter("region", low="3"), "holds labels"),
        (Filter("size", low="nan"), "write a number"),
    ],
)
def test_a_wrong_filter_is_never_ignored(shops_run, condition, message):
    with pytest.raises(InputError, match=message):
        select(shops_run, filters=(condition,))
