"""What changed between two runs?"""

import polars as pl
from dash import html

from dashboard.access import Visitor
from dashboard.address import Address
from dashboard.context import RunContext
from dashboard.figures.base import chart, share_axis, target_shapes
from dashboard.figures.pairs import dumbbells
from dashboard.pages.overview import setting_text
from dashboard.ui import blocks, controls
from dashboard.ui import table as grid
from dashboard.ui.blocks import Node, Page
from dashboard.ui.shell import PICKER_RUNS, copy_link, run_label, simulated_label
from engine.audit.comparison import Comparison, compare, differences
from engine.audit.filters import describe_all
from engine.audit.summary import require_rows
from engine.errors import InputError
from engine.text import amount, counted, level_text, percent

QUESTION = "What changed between two runs?"
FEWEST_DRAWN, MOST_DRAWN = 30, 10
TONES = {"better": "meets", "worse": "short", "no clear change": "unclear", "both on target": "note"}
COLUMNS = (
    grid.Column("group", "Group", lambda row: _label(row), False),
    grid.Column(
        "change",
        "Change",
        lambda row: row["change"].capitalize(),
        False,
        tone=lambda row: f"verdict {TONES[row['change']]}",
    ),
    grid.percent_column("coverage_a", "Coverage A"),
    grid.percent_column("coverage_b", "Coverage B"),
    grid.Column("difference", "Difference", lambda row: f"{row['difference'] * 100:+.1f}", hint="B less A, in points"),
    grid.count_column("n_a", "Rows A"),
    grid.count_column("n_b", "Rows B"),
    grid.amount_column("mean_width_a", "Width A"),
    grid.amount_column("mean_width_b", "Width B"),
)


def table(visitor: Visitor, address: Address) -> pl.DataFrame:
    return _changes_first(_compare(*_contexts(visitor, address)))


def page(visitor: Visitor, address: Address) -> Page:
    chosen = {key: visitor.run(reference) for key in "ab" if (reference := address.get(key))}
    options = {e.id: run_label(e) for e in [*visitor.runs()[:PICKER_RUNS], *chosen.values()] if not e.problem}
    pinned = address.changed({key: entry.id for key, entry in chosen.items()})
    pickers = controls.toolbar(
        *(
            controls.select(label, key, options, pinned.get(key), style="wide")
            for key, label in (("a", "Run A, before"), ("b", "Run B, after"))
        ),
        html.Div(copy_link(pinned), className="share"),
    )
    if len(chosen) < 2:
        return Page(QUESTION, "Choose two runs to see which groups got better or worse.", [pickers])
    a, b = _contexts(visitor, address)
    comparison = _compare(a, b)
    changes = _changes_first(comparison)
    rows = changes.slice(grid.page_start(address, changes.height), grid.PAGE_SIZE).to_dicts()
    how = (
        "Both runs hold out the same rows, so each row is compared with itself."
        if comparison.paired
        else "The runs hold out different rows, so they are compared as separate samples."
    )
    groups = blocks.section(
        f"Coverage at {level_text(a.view.rule.level)}",
        f"{how} A change must survive a correction for the number of groups, and is better or worse "
        "only if it starts or ends under the level.",
        _picture(changes, a),
        grid.table("Changes by group", rows, COLUMNS),
        grid.footer(lambda kind: pinned.at("api", f"compare.{kind}"), address, changes.height),
    )
    filtered = blocks.notice(f"Only rows where {describe_all(a.view.filters)}.") if a.view.filters else None
    simulated = simulated_label() if a.run.about.simulated or b.run.about.simulated else None
    return Page(QUESTION, _answer(comparison), [pickers, simulated, filtered, _settings(a, b), groups])


def _contexts(visitor: Visitor, address: Address) -> tuple[RunContext, RunContext]:
    """Both at one level: the link's, or else an imported run's, which has no other, or else A's."""
    if not (address.get("a") and address.get("b")):
        raise InputError("Name the two runs to compare: a=RUN&b=RUN.")
    entries = [visitor.run(str(address.get(key))) for key in "ab"]
    runs = [RunContext(visitor.store, entry, address).run for entry in entries]
    level = address.get("level") or next((run for run in runs if run.imported), runs[0]).about.level
    a, b = (RunContext(visitor.store, entry, address.changed(level=level, evidence=None)) for entry in entries)
    return a, b


def _compare(a: RunContext, b: RunContext) -> Comparison:
    require_rows(a.selection)
    require_rows(b.selection)
    return compare(a.selection, b.selection)


def _changes_first(comparison: Comparison) -> pl.DataFrame:
    order = pl.col("column") != "", ~pl.col("change").is_in(["better", "worse"]), "p_value"
    return comparison.table.sort(*order, maintain_order=True)


def _answer(comparison: Comparison) -> str:
    overall, groups = comparison.table.row(0, named=True), comparison.table.slice(1)
    better, worse = (groups.filter(change=change).height for change in ("better", "worse"))
    luck = ", which could be luck," if overall["change"] == "no clear change" else ""
    outcome = (
        f"{counted(better, 'group')} got clearly better and {worse:,} worse"
        if better or worse
        else "No group got clearly better or worse"
    )
    return (
        f"Coverage went from {percent(overall['coverage_a'])} to {percent(overall['coverage_b'])}{luck} and mean width "
        f"from {amount(overall['mean_width_a'])} to {amount(overall['mean_width_b'])}. {outcome}."
    )


def _picture(changes: pl.DataFrame, context: RunContext) -> Node:
    rows = (
        changes.filter(
            (pl.col("n_a") >= FEWEST_DRAWN) | (pl.col("change") != "no clear change") | (pl.col("column") == "")
        )
        .head(MOST_DRAWN)
        .to_dicts()
    )
    pair = {f"Run {key.upper()}": [row[f"coverage_{key}"] for row in rows] for key in "ab"}
    shapes = target_shapes("x", context.view)
    drawing = dumbbells([_label(row) for row in rows], pair, share_axis("Coverage"), percent, shapes=shapes)
    return chart("changes", drawing, "Coverage in each run, for the groups that changed most clearly")


def _label(row: grid.Row) -> str:
    return f"{row['column']}: {row['group']}" if row["column"] else row["group"]


def _settings(a: RunContext, b: RunContext) -> Node:
    rows = [{"what": key, "a": setting_text(x), "b": setting_text(y)} for key, x, y in differences(a.run, b.run)]
    if not rows:
        return blocks.section("Settings and data", "Nothing differs.")
    shown = [grid.text_column("what", "What"), grid.text_column("a", "Run A"), grid.text_column("b", "Run B")]
    return blocks.section("Settings and data", None, grid.table("Differences", rows, shown))
