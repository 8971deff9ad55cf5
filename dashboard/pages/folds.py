"""How much of this run's result is luck?"""

from typing import Any

from coverlens.dashboard.access import current_visitor
from coverlens.dashboard.figures import folds as figures
from coverlens.dashboard.figures.base import amount_axis, chart, share_axis
from coverlens.dashboard.pages.job import background_status
from coverlens.dashboard.ui import blocks, controls
from coverlens.dashboard.ui import table as grid
from coverlens.dashboard.ui.blocks import Node, Page
from coverlens.engine.audit.folds import FoldSpread, fold_spread
from coverlens.engine.core.text import amount, listed, percent
from coverlens.engine.jobs.queue import Jobs
from coverlens.engine.queries import tables
from coverlens.engine.queries.context import RunContext
from coverlens.engine.store.jobs import sweep_job_id

LUCK_RISK = 0.05
FOLD_COLUMNS = (
    grid.count_column("fold", "Fold"),
    grid.ROWS,
    grid.COVERAGE,
    grid.Column(
        "chance_low",
        "Range of luck",
        lambda row: f"{percent(row['chance_low'])} to {percent(row['chance_high'])}",
        hint="where 19 folds in 20 would fall through sampling alone",
    ),
)
PINBALL_COLUMNS = (
    grid.amount_column("pinball_lower", "Pinball, lower", "the bound's own error"),
    grid.amount_column("pinball_upper", "Pinball, upper"),
)
SPREAD_COLUMNS = (
    grid.percent_column("fold_spread", "Fold spread", "the standard deviation of the folds' coverage"),
    grid.percent_column("chance_spread", "By luck alone"),
)


def page(context: RunContext) -> Page:
    swept = context.run.id in context.store.sweeps
    selection = tables.at_chosen_k(context)
    spread, k = fold_spread(selection), selection.run.fits().fold_count
    folds = spread.table
    luck = folds["chance_low"].to_numpy().mean(), folds["chance_high"].to_numpy().mean()
    drawing = figures.fold_dots(
        folds["fold"].to_list(), folds["coverage"].to_list(), spread.mean, luck, share_axis("Coverage"), percent
    )
    has_bounds = context.source.can("widths")
    q_hat = (
        "the margin that the other folds' errors add to each bound"
        if has_bounds
        else "the highest score that a set admits"
    )
    shown = [*FOLD_COLUMNS, grid.mean_size(context.run.words), *PINBALL_COLUMNS * has_bounds]
    per_fold = blocks.section(
        f"Each of the {k} folds" if folds.height == k else f"The {folds.height} of {k} folds that have such rows",
        "Each fold's training rows are judged by models that never saw them, calibrated on the other folds. The line "
        "is their mean, and the band is where sampling alone would scatter them.",
        chart("folds", drawing, "Coverage of each fold"),
        grid.table("Folds", folds.to_dicts(), [*shown, grid.amount_column("q_hat", "q̂", q_hat)]),
        grid.footer(lambda kind: context.api(f"folds.{kind}")),
    )
    if swept:
        slider = controls.toolbar(
            controls.slider("Number of folds, k", "k", tables.sweep_record(context).document("folds"), k)
        )
        return Page(_answer(spread), [slider, per_fold, _across_k(context, k)])
    if context.printing or not context.source.can("refits"):
        return Page(_answer(spread), [per_fold])
    job = Jobs(context.store).find(sweep_job_id(context.run.id))
    start = context.address.bare("actions", "runs", context.run.id, "sweep")
    pending = blocks.section(
        "With other numbers of folds",
        f"Refitting with k from 2 to 20 shows how coverage, {context.run.words.size} and the folds' spread depend "
        "on k. It runs once, in "
        "the background, and is kept with the run.",
        *background_status(job, start, current_visitor().can_edit),
    )
    return Page(_answer(spread), [None, per_fold, pending], polling=bool(job and job.active))


def _answer(spread: FoldSpread) -> str:
    coverage = spread.table["coverage"]
    span = f"Coverage runs from {percent(min(coverage))} to {percent(max(coverage))} across the folds"
    sizes = f"{spread.spread * 100:.1f} points, where luck alone gives about {spread.chance_spread * 100:.1f}"
    if spread.p_value < LUCK_RISK:
        return f"{span}. That is more than luck: they spread by {sizes}."
    return f"{span}, which luck can explain: they spread by {sizes}."


def _across_k(context: RunContext, k: int) -> Node:
    sweep, words = tables.sweep(context), context.run.words
    shown = [grid.count_column("k", "k"), grid.percent_column("coverage", "Held-out coverage"), grid.ERROR_BAR]
    shown += [grid.mean_size(words), grid.score(words), *SPREAD_COLUMNS]
    ks = sweep["k"].to_list()
    lacking = [str(each) for each in tables.sweep_record(context).document("folds") if each not in ks]
    too_many = f" With k = {listed(lacking, 'or')}, a fold has too few rows to calibrate at this level." * bool(lacking)
    links = [context.address.changed(k=each).href for each in ks]
    spreads = {"Observed": sweep["fold_spread"].to_list(), "By luck alone": sweep["chance_spread"].to_list()}
    plots: list[tuple[Any, ...]] = [
        ("Held-out coverage", {"Coverage": sweep["coverage"].to_list()}, share_axis, percent),
        (f"Mean {words.size}", {words.size.capitalize(): sweep[words.mean_size].to_list()}, amount_axis, amount),
        ("Spread between folds", spreads, share_axis, percent),
    ]
    charts = [
        chart(title, figures.across_k(ks, lines, k, make_axis(title), write, links), f"{title} for each k")
        for title, lines, make_axis, write in plots
    ]
    return blocks.section(
        "With other numbers of folds",
        f"More folds give each model more rows, and so usually {words.smaller} {words.plural}, but "
        "make each fold's figure noisier." + too_many,
        blocks.side_by_side(*charts),
        grid.table("Across k", sweep.to_dicts(), shown),
        grid.footer(lambda kind: context.api(f"sweep.{kind}")),
    )
