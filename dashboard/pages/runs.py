"""All runs and studies that this visitor may see, and the audits that are not runs yet."""

from collections import Counter
from dataclasses import replace

from coverlens.dashboard.access import Visitor
from coverlens.dashboard.ui import blocks, controls, html
from coverlens.dashboard.ui import table as grid
from coverlens.dashboard.ui.blocks import Node, Page
from coverlens.engine.audit.wording import METHOD_NAMES
from coverlens.engine.building.opening import listing
from coverlens.engine.core.address import PAGE_SIZE, Address
from coverlens.engine.core.names import label_key
from coverlens.engine.core.text import NO_VALUE, counted, level_text, percent
from coverlens.engine.store.jobs import Job

SORTABLE = "name", "tone", "coverage", "n", "target", "created"
MOST_FAILURES = 5
MOST_STUDIES = 100


def page(visitor: Visitor, address: Address) -> Page:
    everything, jobs = visitor.runs(), visitor.audits()
    new = blocks.link("New audit", address.bare("new"), "button primary") if visitor.can_edit else None
    around = [_under_way(jobs, address), _failed(jobs, address)], _studies(visitor, address)
    is_polling = any(job.active for job in jobs)
    if not everything:
        return Page("There is no run to show yet.", [*around[0], blocks.actions(new), around[1]], polling=is_polling)
    listings = [listing(visitor.store, entry) | {"entry": entry} for entry in everything]
    rows = _arranged(listings, address)
    shown = rows[address.page_start(len(rows)) :][:PAGE_SIZE]
    name = address.get("name")
    runs = blocks.section(
        f"Versions of “{name}”" if name else "Runs",
        "A name opens the run that was last given it, and an id always opens the same one.",
        controls.toolbar(
            controls.text_box("Search", "q", address.get("q"), "Name, target or id"),
            blocks.link("Show all", address.changed(q=None, name=None), "button") if name or address.get("q") else None,
            html.Div(new, className="share"),
        ),
        *(blocks.notice(row["problem"]) for row in shown if row["problem"]),
        grid.table("Runs", shown, _columns(visitor, address), address) if shown else blocks.notice("No run matches."),
        grid.footer(lambda kind: address.bare("api", f"runs.{kind}"), address, len(rows)),
    )
    short = sum(row["verdict"] == "short" for row in listings)
    falling = f"{short or 'none'} {'fall' if short > 1 else 'falls'}"
    answer = f"{counted(len(listings), 'run')}, of which {falling} short somewhere."
    return Page(answer, [*around[0], runs, around[1]], polling=is_polling)


def _arranged(listings: list[grid.Row], address: Address) -> list[grid.Row]:
    """The newest run of each name stands for its earlier versions, unless they are asked for or searched."""
    name, words = address.get("name"), label_key(address.get("q") or "").split()
    rows = [row for row in listings if name in (None, *row["names"])]
    rows = [
        row
        for row in rows
        if all(word in label_key(f"{' '.join(row['names'])} {row['target']} {row['run']}") for word in words)
    ]
    if not (name or words):
        versions = Counter(row["name"] for row in rows)
        newest = {row["name"]: row for row in reversed(rows)}
        rows = [row | {"earlier": versions[row["name"]] - 1} for row in rows if newest[row["name"]] is row]
    if key := address.choice("sort", SORTABLE):
        known = [row for row in rows if row[key] is not None]
        known.sort(
            key=lambda row: label_key(row[key]) if isinstance(row[key], str) else row[key], reverse=address.descending
        )
        rows = known + [row for row in rows if row[key] is None]
    return rows


def _columns(visitor: Visitor, address: Address) -> list[grid.Column]:
    def names(row: grid.Row) -> Node:
        details: list[Node] = [" · ".join(_marks(row))]
        if earlier := row.get("earlier"):
            details += [" · ", blocks.link(counted(earlier, "earlier version"), address.changed(name=row["name"]))]
        manage = (
            html.Div(controls.manage_buttons(row["entry"], "runs", address), className="manage")
            if visitor.can_edit
            else None
        )
        return html.Div(
            [blocks.link(row["name"], address.bare("runs", row["run"])), html.Small(details), manage], className="names"
        )

    def coverage(row: grid.Row) -> str:
        return f"{percent(row['coverage'])} for {level_text(row['level'])}" if row["level"] else NO_VALUE

    return [
        grid.Column("name", "Name", names, False),
        replace(grid.verdict_column("tone"), cell=lambda row: row["label"] or NO_VALUE),
        grid.Column("coverage", "Coverage", coverage),
        grid.ROWS,
        grid.Column(
            "target",
            "Target",
            lambda row: html.Div([row["target"], html.Small(METHOD_NAMES.get(row["method"]))], className="names"),
            False,
        ),
        grid.Column("created", "Made (UTC)", lambda row: (row["created"] or NO_VALUE)[:16].replace("T", " "), False),
    ]


def _marks(row: grid.Row) -> list[str]:
    audience = "Public rows" if row["public_rows"] else "Public" if row["public"] else "Private"
    also = [f"also {', '.join(row['names'][1:])}"] if row["names"][1:] else []
    return [
        row["run"],
        audience,
        *["Simulated"] * bool(row["simulated"]),
        *["Unreadable"] * bool(row["problem"]),
        *also,
    ]


def _under_way(jobs: list[Job], address: Address) -> Node:
    bars = [
        html.Div(
            [blocks.link(job.settings["name"], address.bare("jobs", job.id)), blocks.progress_bar(job)], className="job"
        )
        for job in jobs
        if job.active
    ]
    return blocks.section("Under way", None, *bars) if bars else None


def _failed(jobs: list[Job], address: Address) -> Node:
    """An audit that has been tried again is no longer a failure."""
    latest = {job.settings.get("data") or job.settings.get("run"): job for job in jobs}
    lines = [
        [blocks.link(job.settings.get("name", job.id), address.bare("jobs", job.id)), f": {job.error}"]
        for job in reversed(latest.values())
        if job.state == "failed"
    ]
    return blocks.section("Failed in the last day", None, blocks.sentences(lines[:MOST_FAILURES])) if lines else None


def _studies(visitor: Visitor, address: Address) -> Node:
    links = [
        entry.problem
        or blocks.link(
            f"{entry.name}: {entry.facts['target']}, {entry.facts['rows']:,} rows", address.bare("folds", entry.id)
        )
        for entry in visitor.studies()[:MOST_STUDIES]
    ]
    explanation = "How much of a cross-validated score is luck."
    return blocks.section("Fold studies", explanation, blocks.sentences(links)) if links else None
