"""The tables of a run, for the keys of an address. “Figures” are the columns of docs/statistics.md, with a verdict."""

from collections.abc import Sequence

import polars as pl

from coverlens.engine.audit import coverage
from coverlens.engine.audit.chances import chances_by_group, is_foreseen, reliability, shown_groups
from coverlens.engine.audit.classes import confusion
from coverlens.engine.audit.deciles import by_decile
from coverlens.engine.audit.fan import fan
from coverlens.engine.audit.folds import fold_spread
from coverlens.engine.audit.methods import compare_methods
from coverlens.engine.audit.models import by_horizon, by_level, compare_models
from coverlens.engine.audit.over_time import by_period, require_clock, usual_unit
from coverlens.engine.audit.remedy import Remedy, remedy
from coverlens.engine.audit.rows import page_of_rows, without_bounds
from coverlens.engine.audit.selection import Selection
from coverlens.engine.audit.small_groups import IS_SMALL
from coverlens.engine.audit.summary import summarise
from coverlens.engine.audit.sweep import across_folds, with_folds
from coverlens.engine.audit.unanswered import unanswered_rows
from coverlens.engine.audit.weak_spots import weak_spots
from coverlens.engine.audit.widths import width_axes, width_by
from coverlens.engine.building.opening import listing
from coverlens.engine.core.address import PAGE_SIZE
from coverlens.engine.core.errors import InputError, NotApplicableError
from coverlens.engine.core.names import beside
from coverlens.engine.queries.context import RunContext
from coverlens.engine.queries.reviewing import reviews_of, reviews_table
from coverlens.engine.queries.trial import trial
from coverlens.engine.runs import columns
from coverlens.engine.runs.clock import PERIOD_UNITS
from coverlens.engine.store import Store
from coverlens.engine.store.entry import Entry
from coverlens.engine.store.record import Record

VERDICTS = ("short", "unclear", "meets")
MOST_COLUMNS = 24


def listing_table(store: Store, entries: Sequence[Entry]) -> pl.DataFrame:
    """`run`, its labels and its verdict."""
    found = (listing(store, entry) for entry in entries)
    return pl.DataFrame([row | {"names": "; ".join(row["names"])} for row in found], infer_schema_length=None)


def overview(context: RunContext) -> pl.DataFrame:
    """One row of figures."""
    return coverage.overall(context.selection)


def deciles(context: RunContext) -> pl.DataFrame:
    """`by`, `decile`, `range` and figures."""
    return by_decile(context.selection)


def subgroups(context: RunContext) -> pl.DataFrame:
    """`column`, `group` and figures, in their order or else known ones first. With `cross`, a row for each cell."""
    return arranged(context, all_subgroups(context))


def subgroup_column(context: RunContext) -> str:
    about = context.run.about
    if context.address.get("by") == coverage.ALL_AUDITED and about.audited:
        return coverage.ALL_AUDITED
    return context.column("by") or next(iter([*sorted(about.audited, key=about.target.__eq__), *about.columns]))


def all_subgroups(context: RunContext) -> pl.DataFrame:
    name, cross, selection = subgroup_column(context), context.column("cross"), context.selection
    if name == coverage.ALL_AUDITED:
        return coverage.audited_groups(selection, widths=True)
    return coverage.by_two_columns(selection, name, cross) if cross else coverage.by_columns(selection, [name])


def has_order(context: RunContext) -> bool:
    name = subgroup_column(context)
    return name != coverage.ALL_AUDITED and not context.column("cross") and columns.groups(context.run, name).ordered


def arranged(context: RunContext, groups: pl.DataFrame) -> pl.DataFrame:
    address = context.address
    if show := address.choice("show", (*VERDICTS, "small")):
        groups = groups.filter(IS_SMALL) if show == "small" else groups.filter(verdict=show)
    key = address.choice("sort", groups.columns)
    if key == "cross_group":  # numbers and dates sort by value, not as text
        across = coverage.grid_axes(context.selection, subgroup_column(context), str(context.column("cross")))[1][0]
        return groups.sort(pl.col(key).cast(pl.Enum(across.labels)), descending=address.descending, maintain_order=True)
    if key == "group" and (has_order(context) or "cross_group" in groups):
        return groups.reverse() if address.descending else groups
    groups = groups if has_order(context) else known_first(groups)
    return groups.sort(key, descending=address.descending, nulls_last=True, maintain_order=True) if key else groups


def known_first(groups: pl.DataFrame) -> pl.DataFrame:
    """The short groups, worst first; then those that meet, and the unclear ones, largest first."""
    is_short = pl.col("verdict").eq_missing("short")
    worst = pl.when(is_short).then("coverage").otherwise(1)
    return groups.sort(~is_short, worst, pl.col("verdict").ne_missing("meets"), -pl.col("n"), maintain_order=True)


def width_column(context: RunContext) -> str:
    return context.column("x") or width_axes(context.run)[0]


def widths(context: RunContext) -> pl.DataFrame:
    """`column`, `group`, `n`, `mean_width` and `median_width`."""
    context.source.require("widths", "The table of widths")
    return width_by(context.selection, width_column(context))


def size_column(context: RunContext) -> str:
    context.source.require("sets", "The table of set sizes")
    return context.column("x") or context.run.about.audited[0]


def sizes(context: RunContext) -> pl.DataFrame:
    """`column`, `group` and figures, among them `mean_size`, `empty_share` and `single_share`."""
    return coverage.by_columns(context.selection, [size_column(context)])


def classes(context: RunContext) -> pl.DataFrame:
    """`group` and figures, for each true class. Known ones first."""
    context.source.require("sets", "The table of classes")
    return known_first(coverage.by_columns(context.selection, [context.run.about.target]))


def confused(context: RunContext) -> pl.DataFrame:
    return confusion(context.selection)


def probabilities(context: RunContext) -> pl.DataFrame:
    """Whether the chances come true: for all rows, and in the groups of `by` or else of every checked column."""
    selection, name = (
        context.selection,
        context.column("by") if context.address.get("by") != coverage.ALL_AUDITED else None,
    )
    if name and not is_foreseen(selection, name):
        raise InputError(f"“{name}” follows from the outcome, so even true probabilities look wrong in its groups.")
    table = shown_groups(selection, chances_by_group(selection, [name] if name else []))
    table = table.filter(pl.col("column").is_in(["", name])) if name else table
    is_off = pl.col("verdict").eq_missing("short")
    return table.sort(pl.col("column") != "", ~is_off, pl.when(is_off).then("p_value"), maintain_order=True)


def reliability_curve(context: RunContext) -> pl.DataFrame:
    return reliability(context.selection, context.address.get("class"))


def spots(context: RunContext) -> pl.DataFrame:
    """`description` and figures, for each confirmed weak spot."""
    return weak_spots(context.selection).table


def methods(context: RunContext) -> pl.DataFrame:
    """`method`, figures, its worst group, and the `problem` if it cannot be used."""
    return compare_methods(context.selection)


def calibrated_groups(context: RunContext) -> pl.DataFrame:
    """Each group's figures after calibration, with `_before` columns beside them."""
    return remedy(context.selection).groups


def mend(context: RunContext) -> pl.DataFrame:
    """Before and after, for each shortfall and then each group. If nothing is mended yet, the shortfalls alone."""
    if context.source.remedied(context.view.rule):
        return mend_table(remedy(context.selection))
    rows = [(each.id, each.where, each.n, each.figure) for each in summarise(context.selection, False).shortfalls()]
    return pl.DataFrame(
        rows, {"id": pl.String, "group": pl.String, "n": pl.Int64, "coverage": pl.Float64}, orient="row"
    )


def mend_table(result: Remedy) -> pl.DataFrame:
    return pl.concat([result.groups.head(0), result.places, result.groups], how="diagonal_relaxed")


def tried(context: RunContext) -> pl.DataFrame:
    """One row: the inputs, then `lower`, `upper` and the cautions."""
    made = trial(context)
    names = beside(made.inputs, made.result.columns)
    return pl.DataFrame({name: [text] for name, text in zip(names, made.inputs.values(), strict=True)}).hstack(
        made.result
    )


def reviews(context: RunContext) -> pl.DataFrame:
    context.require_insider("The review")
    return reviews_table(reviews_of(context.store, context.entry))


def period_unit(context: RunContext) -> str:
    require_clock(context.run)
    return context.address.choice("period", list(PERIOD_UNITS)) or usual_unit(context.selection)


def over_time(context: RunContext) -> pl.DataFrame:
    """`period`, its `first` and `last` day, figures and `waiting`."""
    return by_period(context.selection, period_unit(context))


def models(context: RunContext) -> pl.DataFrame:
    """`model`, its weighted interval score on its own and the shared forecasts, and its verdict. The best first."""
    return compare_models(context.selection)


def model_levels(context: RunContext) -> pl.DataFrame:
    return by_level(context.selection)


def model_horizons(context: RunContext) -> pl.DataFrame:
    return by_horizon(context.selection)


def series(context: RunContext) -> pl.DataFrame:
    return fan(context.selection, context.address.get("series"))


def folds(context: RunContext) -> pl.DataFrame:
    """`fold`, figures, `q_hat` and the range of luck."""
    return fold_spread(at_chosen_k(context)).table


def sweep(context: RunContext) -> pl.DataFrame:
    """`k`, held-out figures and the folds' spread."""
    return across_folds(context.selection.held_out_only(), sweep_record(context))


def sweep_record(context: RunContext) -> Record:
    if context.run.id not in context.store.sweeps:
        raise NotApplicableError("This run has not been refitted with other numbers of folds yet. See its Folds page.")
    return context.store.sweeps.open(context.run.id)


def at_chosen_k(context: RunContext) -> Selection:
    context.source.require("folds", "The fold spread")
    k = context.address.integer("k")
    if k is None or k == context.run.fits().fold_count:
        return context.selection
    return with_folds(context.selection, sweep_record(context), k)


def rows(context: RunContext) -> pl.DataFrame:
    """One page, or with `page=all` the whole, of the user's columns, `actual`, `lower`, `upper`, `width` and `miss`."""
    address, selection = context.address, context.selection
    count = row_count(context)
    start, size, most = (
        (0, count, None) if address.get("page") == "all" else (address.page_start(count), PAGE_SIZE, MOST_COLUMNS)
    )
    if address.get("show") == "unanswered":
        return without_bounds(selection, unanswered_rows(selection)[start : start + size], most)
    return page_of_rows(selection, address.get("sort"), address.descending, start, size, most)


def row_count(context: RunContext) -> int:
    is_unanswered = context.address.choice("show", ["unanswered"])
    return len(unanswered_rows(context.selection)) if is_unanswered else context.selection.count
