"""One series of a backtest: its true values, and the model's intervals around them."""

import numpy as np
import polars as pl

from coverlens.engine.audit.disclosure import require_rows_shown
from coverlens.engine.audit.models import backtest_of, picked_in
from coverlens.engine.audit.over_time import require_clock
from coverlens.engine.audit.selection import Selection
from coverlens.engine.core.arrays import Ints
from coverlens.engine.core.errors import InputError
from coverlens.engine.core.memo import memoized
from coverlens.engine.core.names import find_column
from coverlens.engine.core.text import MISSING, listed
from coverlens.engine.reading.cells import as_text
from coverlens.engine.runs.grouping import group_column
from coverlens.engine.runs.run import Run
from coverlens.engine.sources.outcomes import COVERED

OTHER_BANDS = 0.5, 0.8


def series_names(selection: Selection) -> list[str]:
    """Those with rows on view. A backtest of one series has one with no name."""
    labels, codes = _series(selection.run)
    return [labels[code] for code in np.flatnonzero(np.bincount(selection.take(codes)))]


def fan(selection: Selection, series: str | None) -> pl.DataFrame:
    """For each of its dates, the last forecast on view: `time`, `actual`, `covered`, `lower`, `upper`, and
    `lower_LEVEL` and `upper_LEVEL` for narrower bands.
    """
    run, backtest = selection.run, backtest_of(selection)
    require_rows_shown(run)
    require_clock(run)
    (labels, codes), names = _series(run), series_names(selection)
    if (name := find_column(series or names[0], names)) is None:
        raise InputError(f"No series on view is “{series}”. Choose {listed(names, 'or')}.")
    rows = selection.positions(np.flatnonzero(selection.take(codes) == labels.index(name)))
    clocks = {
        key: run.column(each).gather(rows)
        for key, each in (("time", run.about.time), ("made", run.about.origin))
        if each in run.about.columns
    }
    chosen = pl.DataFrame(clocks | {"row": rows}).drop_nulls("time").sort(*clocks, maintain_order=True)
    chosen = chosen.unique("time", keep="last", maintain_order=True)
    rows, level = chosen["row"].to_numpy(), selection.view.rule.level
    columns = {key: selection.outcomes.column(key, rows) for key in ("actual", "lower", "upper")}
    for band in (each for each in OTHER_BANDS if each < level and each in selection.source.levels()):
        bounds = backtest.bounds(band, picked_in(selection).rows()[0][rows])
        columns |= {f"{end}_{band}": pl.Series(getattr(bounds, end), nan_to_null=True) for end in ("lower", "upper")}
    return chosen.drop("row").with_columns(**columns, covered=selection.outcomes.side[rows] == COVERED)


@memoized
def _series(run: Run) -> tuple[list[str], Ints]:
    parts = [as_text(run.column(name)).fill_null(MISSING) for name in run.about.series if name in run.about.columns]
    if not parts:
        return [""], np.zeros(len(run.actual()), dtype=np.uint8)
    grouping = group_column(pl.select(pl.concat_str(parts, separator=" · ")).to_series())
    return list(grouping.labels), grouping.codes
