"""Start an audit from a file. The form is the URL, and only the keys named here ever reach a spec."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl
from dash import html

from coverlens.dashboard.access import Visitor
from coverlens.dashboard.pages.rows import cell_text
from coverlens.dashboard.ui import blocks, controls
from coverlens.dashboard.ui import table as grid
from coverlens.dashboard.ui.blocks import Node, Page
from coverlens.engine.building.units import recognise
from coverlens.engine.core.address import Address
from coverlens.engine.core.errors import InputError, NotFoundError
from coverlens.engine.core.flags import FLAGS
from coverlens.engine.core.limits import MAX_COLUMNS, MAX_ROWS, MAX_UPLOAD_BYTES
from coverlens.engine.core.memo import memoized
from coverlens.engine.core.names import NONE
from coverlens.engine.core.spec import DataSpec, ImportSpec, Reading, RunSpec, StudySpec
from coverlens.engine.core.table import Table
from coverlens.engine.core.text import counted, level_text
from coverlens.engine.reading import read_table
from coverlens.engine.reading.classes import as_classes, in_order
from coverlens.engine.reading.forecasts.names import is_backtest
from coverlens.engine.sources.source import USUAL_LEVELS
from coverlens.engine.store.jobs import JobKind
from coverlens.engine.store.uploads import Uploads

PREVIEW_ROWS = 5_000
EXAMPLES = 4
KIND_WORDS = {"number": "Number", "category": "Category", "date": "Date", "ignored": "Left out"}


@dataclass(frozen=True)
class Mode:
    job: JobKind
    spec: type[DataSpec]
    title: str
    wanted: str
    required: tuple[str, ...]

    def takes(self, key: str) -> bool:
        return key in self.spec.model_fields

    @property
    def states_level(self) -> bool:
        """Whether the file's answers were made for a level, which only their owner knows."""
        return self.job == "import" and bool(self.required) and "probability" not in self.required


MODES = {
    "fit": Mode("run", RunSpec, "A table to predict from", "the column to predict", ("target",)),
    "import": Mode(
        "import", ImportSpec, "Finished intervals", "the actual value and its two bounds", ("actual", "lower", "upper")
    ),
    "backtest": Mode("import", ImportSpec, "A backtest", "its true values if they are in another file", ()),
    "points": Mode(
        "import", ImportSpec, "Point predictions", "the actual value and its prediction", ("actual", "predicted")
    ),
    "sets": Mode("import", ImportSpec, "Sets of classes", "the true class and its set", ("actual", "set")),
    "probabilities": Mode(
        "import", ImportSpec, "Probabilities", "the true class and its probabilities", ("actual", "probability")
    ),
    "study": Mode("study", StudySpec, "For a fold study", "the column to predict", ("target",)),
}
CLASS_OF, MOST_CLASSES = "class.", 50
TASKS = {"": "Work it out", "regression": "Intervals", "classification": "Sets of classes"}
LAYOUT_KEYS = "actual", "quantile", "value", "model_column", "horizon"
LISTS = {"by": "Choose for me", "drop": "Nothing", "features": "All usable columns"}


def job_request(visitor: Visitor, address: Address) -> tuple[JobKind, dict[str, Any]]:
    path = _upload(visitor, address)
    mode = _mode(address, _preview(path, Reading.parse(_reading(address)).model_dump_json()))
    for key in mode.required:
        if not (address.get(key) or (key == "actual" and address.get("truth"))):
            raise InputError(f"Choose a column for “{_label(key)}” first.")
    if mode.states_level and not address.get("level"):
        raise InputError("Say which level they are to promise, such as 95%.")
    chosen: dict[str, Any] = {key: address.get(key) for key in (*mode.required, "group", "time", "origin", "task")}
    chosen |= {key: address.all(key) for key in LISTS} | {"level": address.number("level")}
    if "probability" in mode.required:
        chosen["probability"] = [[address.get(CLASS_OF + name) or "", name] for name in address.all("probability")]
    if not mode.required:
        chosen |= {key: address.get(key) for key in (*LAYOUT_KEYS, "horizon_days")}
    if mode.takes("truth") and address.get("truth"):
        chosen["truth"] = str(_upload(visitor, address, "truth"))
    settings = _reading(address) | {"data": str(path), "name": address.get("name") or path.stem}
    settings |= {key: value for key, value in chosen.items() if mode.takes(key) and value is not None}
    mode.spec.parse(settings)
    return mode.job, settings


def page(visitor: Visitor, address: Address) -> Page:
    visitor.require_editor()
    if not address.get("upload"):
        answer = "Bring a table to predict from, the intervals, sets or probabilities of your own model, or a backtest."
        return Page(answer, [_drop_zone(address)])
    failure = next((job.error for job in visitor.audits() if job.id == address.get("failed")), None)
    try:
        path = _upload(visitor, address)
        table = _preview(path, Reading.parse(_reading(address)).model_dump_json())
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
        f"{path.name} has {counted(len(table.columns), 'column')}. Choose {_mode(address, table).wanted}, and start.",
        body,
    )


def _label(key: str) -> str:
    return str(FLAGS[key].label)


def _mode(address: Address, table: Table) -> Mode:
    """Unless one is chosen, a file in a forecasting tool's layout is a backtest."""
    is_recognised = not address.get("target") and is_backtest(list(table.columns))
    return MODES[address.choice("mode", list(MODES)) or ("backtest" if is_recognised else "fit")]


def _upload(visitor: Visitor, address: Address, key: str = "upload") -> Path:
    return Uploads(visitor.store.home).path(address.get(key) or "")


def _reading(address: Address) -> dict[str, Any]:
    markers = {
        key: [marker.strip() for marker in (address.get(key) or "").split(";") if marker.strip()]
        for key in ("missing", "not_missing")
    }
    return {key: address.get(key) for key in ("sheet", "encoding", "decimal", "date_order")} | markers


@memoized
def _preview(path: Path, reading: str) -> Table:
    return read_table([path], Reading.model_validate_json(reading), sample_rows=PREVIEW_ROWS).table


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
    mode, names = _mode(address, table), list(table.columns)
    numbers_first = sorted(names, key=lambda name: table.kinds[name] != "number")
    modes = [(each.title, address.changed(mode=key), each is mode) for key, each in MODES.items()]
    required = [
        controls.select(
            _label(key),
            key,
            numbers_first,
            address.all(key) if key == "probability" else address.get(key),
            style="wide",
        )
        for key in mode.required
    ]
    lists = [
        controls.select(_label(key), key, names, address.all(key), hint, style="wide")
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
            controls.select(_label("task"), "task", TASKS, address.get("task") or "") if mode.takes("task") else None,
            controls.text_box(_label("name"), "name", address.get("name"), path.stem),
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
        name = _upload(visitor, address, "truth").name
    except NotFoundError as gone:
        return blocks.actions(choose, html.Span(str(gone)) if address.get("truth") else None)
    remove = blocks.link(html.Span("Remove the file of true values", className="unseen"), without, "remove")
    return blocks.actions(html.Span([html.Span(f"True values from {name}"), remove], className="chip"))


def _layout(address: Address, names: list[str], opened: bool) -> Node:
    options = [
        controls.select(_label(key), key, names, address.get(key), "Work it out", True, "wide") for key in LAYOUT_KEYS
    ]
    days = controls.text_box(_label("horizon_days"), "horizon_days", address.get("horizon_days"), "such as 7")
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
            controls.select(_label(key), key, options, address.get(key) or "", hint, style="wide")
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
        controls.select(_label("decimal"), "decimal", decimals, address.get("decimal"), "Work it out", True),
        controls.select(_label("date_order"), "date_order", orders, address.get("date_order"), "Work it out", True),
        controls.text_box(_label("missing"), "missing", address.get("missing"), "such as -200; n.d."),
        controls.text_box(_label("not_missing"), "not_missing", address.get("not_missing"), "such as -200"),
        controls.text_box(_label("sheet"), "sheet", address.get("sheet")),
        controls.text_box(_label("encoding"), "encoding", address.get("encoding")),
    )
    in_use = any(_reading(address).values())
    return html.Details([html.Summary("How to read the file"), options], open=opened or in_use, className="more")
