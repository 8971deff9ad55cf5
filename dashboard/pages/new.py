"""Start an audit from a file. The form is the URL, and only the keys named here ever reach a spec."""

from pathlib import Path
from typing import Any

import polars as pl
from dash import html

from coverlens.dashboard.access import Visitor
from coverlens.dashboard.pages.rows import cell_text
from coverlens.dashboard.ui import blocks, controls
from coverlens.dashboard.ui import table as grid
from coverlens.dashboard.ui.blocks import Node, Page
from coverlens.dashboard.ui.controls import USUAL_LEVELS
from coverlens.engine.building.units import recognise
from coverlens.engine.core.address import Address
from coverlens.engine.core.errors import InputError
from coverlens.engine.core.flags import FLAGS
from coverlens.engine.core.limits import MAX_COLUMNS, MAX_ROWS, MAX_UPLOAD_BYTES
from coverlens.engine.core.memo import memoized
from coverlens.engine.core.names import NONE
from coverlens.engine.core.spec import ImportSpec, Reading, RunSpec
from coverlens.engine.core.table import Table
from coverlens.engine.core.text import counted, level_text
from coverlens.engine.reading import read_table
from coverlens.engine.store.jobs import JobKind
from coverlens.engine.store.uploads import TOO_LARGE, Uploads

PREVIEW_ROWS = 5_000
EXAMPLES = 4
BOUND_KEYS = "actual", "lower", "upper"
KIND_WORDS = {"number": "Number", "category": "Category", "date": "Date", "ignored": "Left out"}


def job_request(visitor: Visitor, address: Address) -> tuple[JobKind, dict[str, Any]]:
    path = _upload(visitor, address)
    settings = _reading(address) | {
        "data": str(path),
        "name": address.get("name") or path.stem,
        "level": address.number("level") if address.get("level") else 0.9,
        "by": address.all("by"),
        "drop": address.all("drop"),
        "group": address.get("group"),
        "time": address.get("time"),
    }
    if importing := _is_import(address):
        settings["origin"] = address.get("origin")
    for key in BOUND_KEYS if importing else ["target"]:
        if not address.get(key):
            raise InputError(f"Choose a column for “{_label(key)}” first.")
        settings[key] = address.get(key)
    if importing and not address.get("level"):
        raise InputError("Say which level these intervals promise, such as 0.95 for 95%.")
    (ImportSpec if importing else RunSpec).parse(settings)
    return "import" if importing else "run", settings


def page(visitor: Visitor, address: Address) -> Page:
    visitor.require_editor()
    if not address.get("upload"):
        answer = "Bring a table to predict from, or intervals that your own model has already made."
        return Page(answer, [_drop_zone(address)])
    path = _upload(visitor, address)
    try:
        table = _preview(path, Reading.parse(_reading(address)).model_dump_json())
    except InputError as error:
        body = [blocks.notice(str(error)), _reading_options(address, opened=True), _drop_zone(address)]
        return Page(f"{path.name} cannot be read as it is.", body, blocks.badge("short", "Refused"))
    wanted = "the actual value and its two bounds" if _is_import(address) else "the column to predict"
    answer = f"{path.name} has {counted(len(table.columns), 'column')}. Choose {wanted}, and start."
    return Page(answer, [_form(address, table, path), _columns(table), _reading_options(address, opened=False)])


def _label(key: str) -> str:
    return str(FLAGS[key].label)


def _is_import(address: Address) -> bool:
    return address.choice("mode", ("fit", "import")) == "import"


def _upload(visitor: Visitor, address: Address) -> Path:
    return Uploads(visitor.store.home).path(address.get("upload") or "")


def _reading(address: Address) -> dict[str, Any]:
    markers = {
        key: [marker.strip() for marker in (address.get(key) or "").split(";") if marker.strip()]
        for key in ("missing", "not_missing")
    }
    return {key: address.get(key) for key in ("sheet", "encoding", "decimal", "date_order")} | markers


@memoized
def _preview(path: Path, reading: str) -> Table:
    return read_table([path], Reading.model_validate_json(reading), sample_rows=PREVIEW_ROWS).table


def _drop_zone(address: Address) -> Node:
    limits = (
        "CSV or other text, Excel, Parquet, Feather or JSON Lines, zipped or not. "
        f"Up to {MAX_UPLOAD_BYTES / 1e9:g} GB, {MAX_ROWS:,} rows and {MAX_COLUMNS:,} columns."
    )
    return html.Button(
        [html.Strong("Drop a file here, or click to choose one"), html.Span(limits)],
        className="drop-zone",
        **controls.data(upload=address.bare("actions", "upload").href, limit=str(MAX_UPLOAD_BYTES), refusal=TOO_LARGE),
    )


def _form(address: Address, table: Table, path: Path) -> Node:
    importing, names = _is_import(address), list(table.columns)
    numbers_first = sorted(names, key=lambda name: table.kinds[name] != "number")
    modes = [
        ("A table to predict from", address.changed(mode=None, level=None), not importing),
        ("Finished intervals", address.changed(mode="import", level=None), importing),
    ]
    roles = BOUND_KEYS if importing else ["target"]
    levels = {str(each): level_text(each) for each in USUAL_LEVELS}
    level = controls.select("Level", "level", levels, address.get("level") or "0.9", style="narrow")
    if importing:
        level = controls.text_box("Level that they promise", "level", address.get("level"), "such as 0.95")
    return blocks.section(
        "Settings",
        None,
        controls.toolbar(controls.switch("The file is", modes)),
        controls.toolbar(
            *(controls.select(_label(key), key, numbers_first, address.get(key), style="wide") for key in roles),
            level,
        ),
        controls.toolbar(
            controls.select(_label("by"), "by", names, address.all("by"), "Choose for me", style="wide"),
            controls.select(_label("drop"), "drop", names, address.all("drop"), "Nothing", style="wide"),
            controls.text_box(_label("name"), "name", address.get("name"), path.stem),
        ),
        _unit_controls(address, table),
        blocks.actions(
            controls.post_button("Start the audit", address.bare("actions", "start"), "button primary"),
            blocks.link("Choose another file", address.bare("new"), "quiet"),
        ),
    )


def _unit_controls(address: Address, table: Table) -> Node:
    """Each shows what would be recognised if it is left alone."""
    importing = _is_import(address)
    outcomes = [name for key in (*BOUND_KEYS, "target") if (name := address.get(key))]
    found = recognise(table, outcomes, None, None if importing else NONE, None)
    ordered = [name for name, column in table.columns.items() if column.dtype != pl.String and name not in outcomes]
    ordered.sort(key=lambda name: table.kinds[name] != "date")

    def control(key: str, names: list[str], recognised: str | None) -> Node:
        hint = f"Work it out ({recognised or 'none so far'})"
        options = {"": hint, NONE: "None"} | {name: name for name in names}
        return controls.select(_label(key), key, options, address.get(key) or "", hint, style="wide")

    return controls.toolbar(
        control("time", ordered, found.time),
        control("origin", ordered, found.origin) if importing else None,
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
        controls.select(_label("decimal"), "decimal", decimals, address.get("decimal"), "Work it out", True),
        controls.select(_label("date_order"), "date_order", orders, address.get("date_order"), "Work it out", True),
        controls.text_box(_label("missing"), "missing", address.get("missing"), "such as -200; n.d."),
        controls.text_box(_label("not_missing"), "not_missing", address.get("not_missing"), "such as -200"),
        controls.text_box(_label("sheet"), "sheet", address.get("sheet")),
        controls.text_box(_label("encoding"), "encoding", address.get("encoding")),
    )
    in_use = any(_reading(address).values())
    return html.Details([html.Summary("How to read the file"), options], open=opened or in_use, className="panel")
