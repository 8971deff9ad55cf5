"""The filter bar: a chip for each filter, the row count, and an editor for one column."""

from collections.abc import Sequence

import numpy as np

from coverlens.dashboard.ui import html
from coverlens.dashboard.ui.blocks import Node, link
from coverlens.dashboard.ui.controls import aria, select, text_box
from coverlens.engine.core.errors import CoverlensError
from coverlens.engine.core.filter import Filter
from coverlens.engine.core.text import counted, exact
from coverlens.engine.queries.context import RunContext
from coverlens.engine.runs import columns
from coverlens.engine.runs.filters import day_text
from coverlens.engine.runs.grouping import MAX_GROUPS


def filter_bar(context: RunContext) -> Node:
    address = context.address
    filters = address.filters
    try:
        selection, filters = context.selection, context.view.filters
        count = f"{selection.count:,} of " * bool(address.filters) + counted(selection.total, "row")
    except CoverlensError:  # the page says why
        count = "No rows shown"
    names = list(columns.groupable(context.run.about.columns))
    editing = address.get("edit") if address.get("edit") in names else None
    chips = [
        html.Span(
            [
                link(
                    condition.describe(), address.changed(edit=condition.column), title=condition.describe(in_full=True)
                ),
                link(
                    html.Span(f"Remove the filter on {condition.column}", className="unseen"),
                    address.filtered([Filter(written.column)]),
                    "remove",
                ),
            ],
            className="chip",
        )
        for written, condition in zip(address.filters, filters, strict=True)
    ]
    row = [
        select("Filter", "edit", names, editing, "Add a filter…", style="inline"),
        *chips,
        link("Clear all", address.unfiltered(), "quiet") if len(chips) > 1 else None,
        html.Span(count, className="row-count", role="status"),
    ]
    content = [html.Div(row, className="filter-row"), _editor(context, editing, filters) if editing else None]
    return html.Section(content, className="filter-bar", **aria(label="Filters"))


def _editor(context: RunContext, name: str, filters: Sequence[Filter]) -> Node:
    run, address = context.run, context.address
    chosen = [value for each in filters if each.column == name for value in each.values]
    scale = columns.scale_of(run, name)
    controls = []
    if scale != "category":
        values, text = columns.numbers(run, name), day_text if scale == "date" else exact
        has_ends = not (context.rows_withheld or np.isnan(values).all())
        ends = [text(end(values)) if has_ends else "" for end in (np.nanmin, np.nanmax)]
        controls += [
            text_box("From", f"min.{name}", address.get(f"min.{name}"), ends[0]),
            text_box("To", f"max.{name}", address.get(f"max.{name}"), ends[1]),
        ]
    rare = columns.rare_labels(run, name)
    options = list(
        dict.fromkeys([*(label for label in columns.groups(run, name).labels if label not in rare), *chosen])
    )
    controls.append(select(f"{name} is", f"in.{name}", options, chosen, "Any value", style="wide"))
    if len(columns.levels(run, name).labels) > MAX_GROUPS:
        controls.append(text_box("Or type a rarer value", f"in.{name}", None, adds=True))
    return html.Div([*controls, link("Done", address.changed(edit=None), "button")], className="filter-editor")
