"""Cuts rows into contiguous runs of dates."""

import numpy as np

from coverlens.engine.core.arrays import Ints


def cut_periods(moments: Ints, most: int) -> Ints:
    """Each row's period, counted from 0 in order of time. They hold about equally many rows, and never part a date."""
    _, date, sizes = np.unique(moments, return_inverse=True, return_counts=True)
    period = np.arange(len(sizes)) if len(sizes) <= most else (np.cumsum(sizes) - sizes) * most // len(moments)
    return np.unique(period, return_inverse=True)[1][date]
