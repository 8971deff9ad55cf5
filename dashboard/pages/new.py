"""Start an audit from a file. The form is the URL."""

from pathlib import Path
from typing import Any

import polars as pl

from coverlens.dashboard.access import Visitor
from coverlens.dashboard.pages.new_settings import (
    CLASS_OF,
    LAYOUT_KEYS,
    LISTS,
    MODES,
    PREVIEW_ROWS,
    TASKS,
    Mode,
    label_of,
    mode_of,
    preview,
    reading_keys,
    upload_path,
)
from coverlens.dashboard.pages.rows import cell_text
from coverlens.dashboard.ui import blocks, controls, html
from coverlens.dashboard.ui import table as grid
from coverlens.dashboard.ui.blocks import Node, Page
from coverlens.engine.building.units import recognise
from coverlens.engine.core.address import Address
from coverlens.engine.core.errors import InputError, NotFoundError
from coverlens.engine.core.limits import MAX_COLUMNS, MAX_ROWS, MAX_UPLOAD_BYTES
from coverlens.engine.core.names import NONE
from coverlens.engine.core.spec import Reading
from coverlens.engine.core.table import Table
from coverlens.engine.core.text import counted, level_text
from coverlens.engine.reading.classes import as_classes, in_order
from coverlens.engine.sources.source import USUAL_LEVELS

EXAMPLES = 4
MOST_CLASSES = 50
KIND_WORDS = {"number": "Number", "category": "Category", "date": "Date", "ignored": "Left out"}


def page(visitor: Visitor, address: Address) -> Page:
    visitor.require_editor()
    if not address.get("upload"):
        answer = "Bring a table to predict from, the intervals, sets or probabilities of your own model, or a backtest."
        return Page(answer, [_drop_zone(address)])
    failure = next((job.error for job in visitor.audits() if job.id == address.get("failed")), None)
    try:
        path = upload_path(visitor, address)
        table = preview(path, Reading.parse(reading_keys(address)).model_dump_json())
    except NotFoundError as gone:
        reason = blocks.notice(f"The audit could not finish. {failure}") if failure else None
        return Page(f"{gone} Your settings are kept.", [reason, _drop_zone(address, keeps_settings=True)])
    except InputError as error:
        body = [blocks.notice(str(error)), _reading_options(address, opened=True), _drop_zone(address)]
        return Page(f"{path.name} cannot be read as it is.", body, blocks.badge("short", "Refused"))
    body = [_form(visitor, address, table, path, opened=bool(failure)), _columns(table)]
    if failure:
        answer = f"The audit of {path.name} could not finish. Change the settings, and start again."
        return Page(answer, [blocks.notice(failure), *body], blocks.badge("short", "Failed"))
    return Page(
        f"{path.name} has {counted(len(table.columns), 'column')}. Choose {mode_of(address, table).wanted}, and start.",
        body,
    )


def _takes_a_file(address: Address, keeps_settings: bool = False) -> dict[str, Any]:
    kept = [
        key
        for key, _ in address.query
        if key in ("mode", "level") or (keeps_settings and key not in ("failed", "name"))
    ]
    return controls.takes_a_file(address.without([key for key, _ in address.query if key not in kept]))


def _drop_zone(address: Address, keeps_settings: bool = False) -> Node:
    limits = (
        "CSV or other text, Excel, Parquet, Feather or JSON Lines, zipped or not. "
        f"Up to {MAX_UPLOAD_BYTES / 1e9:g} GB, {MAX_ROWS:,} rows and {MAX_COLUMNS:,} columns."
    )
    return html.Button(
        [html.Strong("Drop a file here, or click to choose one"), html.Span(limits)],
        className="drop-zone",
        **_takes_a_file(address, keeps_settings),
    )


def _form(visitor: Visitor, address: Address, table: Table, path: Path, opened: bool) -> Node:
    mode, names = mode_of(address, table), list(table.columns)
    numbers_first = sorted(names, key=lambda name: table.kinds[name] != "number")
    modes = [(each.title, address.changed(mode=key), each is mode) for key, each in MODES.items()]
    required = [
        controls.select(
            label_of(key),
            key,
            numbers_first,
            address.all(key) if key == "probability" else address.get(key),
            style="wide",
        )
        for key in mode.required
    ]
    lists = [
        controls.select(label_of(key), key, names, address.all(key), hint, style="wide")
        for key, hint in LISTS.items()
        if mode.takes(key)
    ]
    return blocks.section(
        "Settings",
        None,
        controls.toolbar(controls.switch("The file is", modes)),
        controls.toolbar(
            *required,
            _level_control(address, mode),
            controls.select(label_of("task"), "task", TASKS, address.get("task") or "") if mode.takes("task") else None,
            controls.text_box(label_of("name"), "name", address.get("name"), path.stem),
        ),
        _classes_of_columns(address, table) if "probability" in mode.required else None,
        _truth(visitor, address) if mode.takes("truth") else None,
        controls.toolbar(*lists),
        _unit_controls(address, table, mode),
        None if mode.required else _layout(address, names, opened),
        _reading_options(address, opened),
        blocks.actions(
            controls.post_button(
                "Start the study" if mode.job == "study" else "Start the audit",
                address.bare("actions", "start"),
                "button primary",
                form="true",
            ),
            html.Button("Choose another file", className="plain quiet", **_takes_a_file(address)),
        ),
    )


def _classes_of_columns(address: Address, table: Table) -> Node:
    actual = table.columns.get(address.get("actual") or "")
    if actual is None or not 0 < len(labels := in_order(as_classes(actual).drop_nulls().unique())) <= MOST_CLASSES:
        return None
    options = {"": "Work it out"} | dict(zip(labels, labels, strict=True))
    return controls.toolbar(
        *(
            controls.select(f"{name} is the chance of", CLASS_OF + name, options, address.get(CLASS_OF + name) or "")
            for name in address.all("probability")[:MOST_CLASSES]
        )
    )


def _truth(visitor: Visitor, address: Address) -> Node:
    without = address.changed(truth=None, failed=None)
    choose = html.Button(
        "Take the true values from another file", className="button", **controls.takes_a_file(without, "truth")
    )
    try:
        name = upload_path(visitor, address, "truth").name
    except NotFoundError as gone:
        return blocks.actions(choose, html.Span(str(gone)) if address.get("truth") else None)
    remove = blocks.link(html.Span("Remove the file of true values", className="unseen"), without, "remove")
    return blocks.actions(html.Span([html.Span(f"True values from {name}"), remove], className="chip"))


def _layout(address: Address, names: list[str], opened: bool) -> Node:
    options = [
        controls.select(label_of(key), key, names, address.get(key), "Work it out", True, "wide") for key in LAYOUT_KEYS
    ]
    days = controls.text_box(label_of("horizon_days"), "horizon_days", address.get("horizon_days"), "such as 7")
    in_use = any(address.get(key) for key in (*LAYOUT_KEYS, "horizon_days"))
    return html.Details(
        [html.Summary("How it is laid out"), controls.toolbar(*options, days)], open=opened or in_use, className="more"
    )


def _level_control(address: Address, mode: Mode) -> Node:
    if not mode.required:
        return controls.text_box("Level", "level", address.get("level"), "For Prophet")
    if mode.states_level:
        return controls.text_box("Level that they promise", "level", address.get("level"), "such as 95%")
    chosen, levels = address.get("level") or "0.9", {str(each): level_text(each) for each in USUAL_LEVELS}
    control = controls.select(
        "Level", "level", {chosen: chosen} | levels if chosen not in levels else levels, chosen, style="narrow"
    )
    return control if mode.takes("level") else None


def _unit_controls(address: Address, table: Table, mode: Mode) -> Node:
    """Each shows what would be recognised if it is left alone."""
    outcomes = [name for key in mode.required if (name := address.get(key))]
    found = recognise(table, outcomes, None, None if mode.takes("origin") else NONE, None)
    ordered = [name for name, column in table.columns.items() if column.dtype != pl.String and name not in outcomes]
    ordered.sort(key=lambda name: table.kinds[name] != "date")

    def control(key: str, names: list[str], recognised: str | None) -> Node:
        hint = f"Work it out ({recognised or 'none so far'})" if mode.takes("time") else "Nothing"
        options = {"": hint} | ({NONE: "None"} if mode.takes("time") else {}) | {name: name for name in names}
        return (
            controls.select(label_of(key), key, options, address.get(key) or "", hint, style="wide")
            if mode.takes(key)
            else None
        )

    return controls.toolbar(
        control("time", ordered, found.time),
        control("origin", ordered, found.origin),
        control("group", list(table.columns), found.entity),
    )


def _columns(table: Table) -> Node:
    rows = [
        {
            "name": name,
            "kind": KIND_WORDS[table.kinds[name]],
            "missing": column.null_count() / max(1, len(column)),
            "examples": " · ".join(map(cell_text, column.drop_nulls().unique(maintain_order=True).head(EXAMPLES))),
        }
        for name, column in list(table.columns.items())[:100]
    ]
    shown = [grid.text_column("name", "Column"), grid.text_column("kind", "Read as")]
    shown += [grid.percent_column("missing", "Missing"), grid.text_column("examples", "First values")]
    scope = (
        f"From the first {table.height:,} rows." if table.height >= PREVIEW_ROWS else f"From all {table.height:,} rows."
    )
    more = f" The first {len(rows)} columns are listed." if len(table.columns) > len(rows) else ""
    return blocks.section(
        "The columns, as understood", scope + more, grid.table("Columns", rows, shown), blocks.sentences(table.notes)
    )


def _reading_options(address: Address, opened: bool) -> Node:
    decimals = {".": "Point, as in 1.5", ",": "Comma, as in 1,5"}
    orders = {"day-first": "Day first", "month-first": "Month first"}
    options = controls.toolbar(
        controls.select(label_of("decimal"), "decimal", decimals, address.get("decimal"), "Work it out", True),
        controls.select(label_of("date_order"), "date_order", orders, address.get("date_order"), "Work it out", True),
        controls.text_box(label_of("missing"), "missing", address.get("missing"), "such as -200; n.d."),
        controls.text_box(label_of("not_missing"), "not_missing", address.get("not_missing"), "such as -200"),
        controls.text_box(label_of("sheet"), "sheet", address.get("sheet")),
        controls.text_box(label_of("encoding"), "encoding", address.get("encoding")),
    )
    in_use = any(reading_keys(address).values())
    return html.Details([html.Summary("How to read the file"), options], open=opened or in_use, className="more")
