"""What changed between two runs?"""

import polars as pl

from coverlens.dashboard.access import Visitor
from coverlens.dashboard.figures.base import chart, share_axis, target_shapes
from coverlens.dashboard.figures.pairs import dumbbells
from coverlens.dashboard.pages.provenance import setting_text
from coverlens.dashboard.ui import blocks, controls, html
from coverlens.dashboard.ui import table as grid
from coverlens.dashboard.ui.blocks import Node, Page, simulated_label
from coverlens.dashboard.ui.controls import PICKER_RUNS, copy_link, run_label
from coverlens.engine.comparing.comparison import ONLY_IN, Comparison, compare, differences
from coverlens.engine.comparing.telling import headline, notes
from coverlens.engine.core.address import PAGE_SIZE, Address
from coverlens.engine.core.errors import InputError
from coverlens.engine.core.text import NO_VALUE, percent
from coverlens.engine.queries.context import compared
from coverlens.engine.runs.run import Run

FEWEST_DRAWN, MOST_DRAWN = 30, 10
TONES = {"better": "meets", "worse": "short", "no clear change": "unclear", "same": "unclear"}
VERDICT_LABELS = {"better": "Better", "worse": "Worse", "same": "No clear change"}
COLUMNS = (
    grid.Column("group", "Group", lambda row: _label(row), False),
    grid.Column("change", "Change", lambda row: _change(row), False, tone=lambda row: f"verdict {_tone(row)}"),
    grid.percent_column("coverage_a", "Coverage A"),
    grid.percent_column("coverage_b", "Coverage B"),
    grid.Column(
        "score_change",
        "Score",
        lambda row: NO_VALUE if row["score_change"] is None else f"{row['score_change']:+,.1%}",
        hint="the change in size plus the penalty for misses; lower is better",
    ),
    grid.count_column("n_a", "Rows A"),
    grid.count_column("n_b", "Rows B"),
)


def comparison_at(visitor: Visitor, address: Address) -> Comparison:
    if not (address.get("a") and address.get("b")):
        raise InputError("Name the two runs to compare: a=RUN&b=RUN.")
    a, b = compared(*(visitor.context(visitor.run(str(address.get(key))), address) for key in "ab"))
    return compare(a.selection, b.selection)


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
        return Page("Choose two runs to see which groups got better or worse.", [pickers])
    comparison = comparison_at(visitor, address)
    changes, (a, b) = comparison.table, (side.run for side in comparison.sides)
    rows = changes.slice(address.page_start(changes.height), PAGE_SIZE).to_dicts()
    sizes = [
        grid.amount_column(f"{a.words.mean_size}_{key}", f"{a.words.size.capitalize()} {key.upper()}") for key in "ab"
    ]
    groups = blocks.section(
        "Group by group",
        "A change must survive a correction for the number of groups. A clearly higher score is worse, and so is "
        "coverage that falls under the tolerance.",
        blocks.sentences(notes(comparison)),
        _picture(comparison),
        grid.table("Changes by group", rows, [*COLUMNS, *sizes]),
        grid.footer(lambda kind: pinned.at("api", f"compare.{kind}"), address, changes.height),
    )
    simulated = simulated_label() if a.about.simulated or b.about.simulated else None
    badge = blocks.badge(TONES[comparison.verdict], VERDICT_LABELS[comparison.verdict])
    return Page(headline(comparison), [pickers, simulated, groups, _settings(a, b)], badge)


def _change(row: grid.Row) -> str:
    lone = row["verdict_a"] or row["verdict_b"] if row["change"] in ONLY_IN else None
    return row["change"][0].upper() + row["change"][1:] + ", and short" * (lone == "short")


def _tone(row: grid.Row) -> str:
    return "short" if row["change"] == ONLY_IN[1] and row["verdict_b"] == "short" else TONES.get(row["change"], "note")


def _picture(comparison: Comparison) -> Node:
    sizeable = pl.max_horizontal("n_a", "n_b") >= FEWEST_DRAWN
    drawn = comparison.table.filter(sizeable | pl.col("change").is_in(["better", "worse"]) | (pl.col("column") == ""))
    rows = drawn.head(MOST_DRAWN).to_dicts()
    pair = {f"Run {key.upper()}": [row[f"coverage_{key}"] for row in rows] for key in "ab"}
    a, b = (side.view for side in comparison.sides)
    shapes = target_shapes("x", b) if a.rule.level == b.rule.level else []
    drawing = dumbbells([_label(row) for row in rows], pair, share_axis("Coverage"), percent, shapes=shapes)
    return chart("changes", drawing, "Coverage in each run, for the groups that changed most clearly")


def _label(row: grid.Row) -> str:
    return f"{row['column']}: {row['group']}" if row["column"] else row["group"]


def _settings(a: Run, b: Run) -> Node:
    rows = [{"what": key, "a": setting_text(x), "b": setting_text(y)} for key, x, y in differences(a, b)]
    if not rows:
        return blocks.section("Settings and data", "Nothing differs.")
    shown = [grid.text_column("what", "What"), grid.text_column("a", "Run A"), grid.text_column("b", "Run B")]
    return blocks.section("Settings and data", None, grid.table("Differences", rows, shown))
