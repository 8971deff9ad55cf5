"""All runs and studies that this visitor may see."""

from dataclasses import replace

from dash import html

from coverlens.dashboard.access import Visitor
from coverlens.dashboard.ui import blocks
from coverlens.dashboard.ui import table as grid
from coverlens.dashboard.ui.blocks import Node, Page
from coverlens.dashboard.ui.controls import post_button
from coverlens.engine.audit.wording import METHOD_NAMES
from coverlens.engine.building.opening import listing
from coverlens.engine.core.address import PAGE_SIZE, Address
from coverlens.engine.core.text import NO_VALUE, counted, level_text
from coverlens.engine.store.audience import quoted_names


def page(visitor: Visitor, address: Address) -> Page:
    entries = [listing(visitor.store, entry) for entry in visitor.runs()]
    start = address.page_start(len(entries))
    rows = entries[start : start + PAGE_SIZE]
    new = blocks.actions(blocks.link("New audit", address.bare("new"), "button primary")) if visitor.can_edit else None
    if not entries:
        return Page("There is no run to show yet.", [new, _studies(visitor, address)])
    shown = [
        grid.Column("name", "Name", lambda row: _names(address, row), False),
        replace(grid.verdict_column("tone"), cell=lambda row: row["label"] or NO_VALUE),
        grid.percent_column("coverage", "Coverage"),
        grid.Column("level", "Level", lambda row: level_text(row["level"]) if row["level"] else NO_VALUE),
        grid.ROWS,
        grid.text_column("target", "Target"),
        grid.Column("method", "Method", lambda row: METHOD_NAMES.get(row["method"], NO_VALUE), False),
        grid.Column("created", "Made", lambda row: (row["created"] or NO_VALUE)[:10], False),
        grid.Column("public", "Labels", _labels, False),
        grid.text_column("run", "Id"),
    ]
    if visitor.can_edit:
        shown.append(grid.Column("delete", "Remove", lambda row: _delete_button(address, row), False))
    runs = blocks.section(
        "Runs",
        "Newest first. A name opens the run that was last given it, and an id always opens the same one.",
        *(blocks.notice(row["problem"]) for row in rows if row["problem"]),
        grid.table("Runs", rows, shown),
        grid.footer(lambda kind: address.bare("api", f"runs.{kind}"), address, len(entries)),
        new,
    )
    short = sum(entry["verdict"] == "short" for entry in entries)
    answer = (
        f"{counted(len(entries), 'run')}, of which {short or 'none'} "
        f"{'fall' if short > 1 else 'falls'} short somewhere."
    )
    return Page(answer, [runs, _jobs(visitor, address), _studies(visitor, address)])


def _names(address: Address, row: grid.Row) -> Node:
    link = blocks.link(row["name"], address.bare("runs", row["run"]))
    return html.Span([link, html.Br(), html.Small(f"also {', '.join(row['names'][1:])}")]) if row["names"][1:] else link


def _labels(row: grid.Row) -> str:
    public = "Public rows" if row["public_rows"] else "Public"
    marks = {"Unreadable": row["problem"], public: row["public"], "Simulated": row["simulated"]}
    return ", ".join(label for label, applies in marks.items() if applies) or NO_VALUE


def _delete_button(address: Address, row: grid.Row) -> Node:
    question = f"Delete {quoted_names(row['names'])} ({row['run']}) for good? Links to it will stop working."
    return post_button("Delete", address.bare("actions", "runs", row["run"], "delete"), "plain", question)


def _jobs(visitor: Visitor, address: Address) -> Node:
    links = [
        blocks.link(f"{job.settings['name']}: {job.stage}", address.bare("jobs", job.id))
        for job in visitor.audits_under_way()
    ]
    return blocks.section("Under way", None, blocks.sentences(links)) if links else None


def _studies(visitor: Visitor, address: Address) -> Node:
    links = [
        entry.problem
        or blocks.link(
            f"{entry.name}: {entry.facts['target']}, {entry.facts['rows']:,} rows", address.bare("folds", entry.id)
        )
        for entry in visitor.studies()[:100]
    ]
    return (
        blocks.section("Fold studies", "How much of a cross-validated score is luck.", blocks.sentences(links))
        if links
        else None
    )
