import numpy as np
import polars as pl
import pytest

from coverlens.engine.audit.group_means import group_means
from coverlens.engine.audit.selection import Partition


@pytest.mark.parametrize("count", [1, 50, 5_000])
def test_they_are_those_of_a_group_by_however_the_partitions_are_crossed(count):
    random = np.random.default_rng(count)
    sizes = 3, 1, 20, 200, 2, 7
    codes = [random.integers(size, size=count, dtype=np.uint8) for size in sizes]
    partitions = [
        Partition(own if size > 1 else None, np.bincount(own, minlength=size), np.ones(size))
        for own, size in zip(codes, sizes, strict=True)
    ]
    figures = random.normal(size=(2, count))
    for own, means in zip(codes, group_means(list(figures), partitions), strict=True):
        expected = pl.DataFrame({"code": own, "a": figures[0], "b": figures[1]}).group_by("code").mean()
        assert pytest.approx(expected.drop("code").to_numpy()) == means[:, expected["code"]].T
