"""Where a run came from: its files, settings and versions, and what was done to the data."""

import re
from typing import Any

from coverlens.dashboard.ui import blocks, html
from coverlens.dashboard.ui.blocks import Node
from coverlens.engine.audit.selection import Selection
from coverlens.engine.audit.unanswered import count_unanswered
from coverlens.engine.audit.view import make_view
from coverlens.engine.core.text import amount, counted
from coverlens.engine.queries.context import RunContext

MOST_NOTES = 4
MOST_FILES = 5
# Decisions that changed which rows or values count, as opposed to how they were spelt.
TELLING_NOTE = re.compile(
    r"Read \d|Learned the|Set aside|Added |Joined |Merged \d|Quantiles |"
    r"Left |The filter|Cells that could not|A number that recurs|.* repeats? another row"
)


def provenance(context: RunContext) -> Node:
    about = context.run.about
    files = about.files if context.printing else about.files[:MOST_FILES]
    settings = {
        key: value for key, value in about.settings.items() if value not in (None, [], {}) and value is not False
    }
    return blocks.facts(
        [
            ("Run", f"{context.entry.name} · {context.run.id}"),
            ("Made", about.created.replace("T", " ").replace("+00:00", " UTC")),
            *(("Data", [file["name"], html.Br(), html.Code(f"SHA-256 {file['sha256']}")]) for file in files),
            *(
                [("More data", f"{len(about.files) - len(files):,} other files")]
                if len(files) < len(about.files)
                else []
            ),
            *([("Made from", about.parent)] if about.parent else []),
            ("Settings", "; ".join(f"{key}: {setting_text(value)}" for key, value in settings.items())),
            *([("Estimator", about.estimator_object)] if about.estimator_object else []),
            ("Versions", ", ".join(f"{name} {number}" for name, number in about.versions.items())),
        ]
    )


def setting_text(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key} = {setting_text(each)}" for key, each in value.items()) or "none"
    if isinstance(value, list):
        return ", ".join(map(setting_text, value)) or "none"
    return "none" if value is None else amount(value, 6) if type(value) in (int, float) else str(value)


def notes_section(context: RunContext) -> Node:
    notes = _data_notes(context)
    telling = notes if context.printing else [note for note in notes if TELLING_NOTE.match(note)][:MOST_NOTES]
    rest = [note for note in notes if note not in telling]
    folded = html.Details([html.Summary(counted(len(rest), "more note")), blocks.sentences(rest)], className="more")
    return blocks.section("What was done to the data", None, blocks.sentences(telling), folded if rest else None)


def _data_notes(context: RunContext) -> list[str]:
    about = context.run.about
    kept = about.rows_waiting + about.rows_used - count_unanswered(Selection(context.run, make_view(context.run)))
    used = "all" if kept == about.rows_read else f"{kept:,}"
    notes = [f"Read {counted(about.rows_read, 'row')}, and used {used} of them.", *about.notes]
    return notes if about.floor is None else [*notes, f"Lower bounds stop at {amount(about.floor)}."]
