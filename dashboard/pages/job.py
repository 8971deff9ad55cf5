"""A job's progress. Its id is in the URL, so a reload loses nothing."""

from dataclasses import replace
from pathlib import Path

from coverlens.dashboard.access import Visitor
from coverlens.dashboard.ui import blocks
from coverlens.dashboard.ui.blocks import Node, Page
from coverlens.dashboard.ui.controls import post_button
from coverlens.engine.building.pipeline import Made
from coverlens.engine.core.address import Address
from coverlens.engine.core.spec import Labels
from coverlens.engine.core.text import counted
from coverlens.engine.store.jobs import Job

JOB_PAGES = {"mend": "mend", "add": "time"}
"""Where a job on a run is started, and where its result is shown."""


def page(visitor: Visitor, address: Address) -> Page:
    job = visitor.job(address.path[1])
    question = f"Auditing {Path(job.settings['data']).name}" if "data" in job.settings else ""
    return replace(_state(visitor, job, address), question=question)


def _state(visitor: Visitor, job: Job, address: Address) -> Page:
    if job.existed or job.displaced or job.said:
        return _outcome_to_read(visitor, job, address)
    if job.state == "done":
        return Page("Done. Opening the result…", redirect=_result(job, address))
    if job.active:
        ahead = sum(other.active and other.submitted < job.submitted for other in visitor.audits())
        answer = (
            f"{counted(ahead, 'audit is', 'audits are')} ahead of this one." if ahead else "The audit is under way."
        )
        body = background_status(job, address, visitor.can_edit)
        explanation = "You can reload this page or come back later. It opens the result when the audit ends."
        return Page(answer, [blocks.section("Progress", explanation, *body)], polling=True)
    form = Address.parse("/new", job.form, address.prefix).changed(failed=job.id if job.error else None)
    form = address.bare("runs", job.settings["run"], JOB_PAGES[job.kind]) if job.kind in JOB_PAGES else form
    back = blocks.actions(blocks.link("Back to the settings", form, "button primary"))
    if job.state == "cancelled":
        return Page("The audit was cancelled, and nothing was stored.", [back])
    return Page(
        "The audit could not finish.",
        [blocks.notice(job.error), back],
        blocks.badge("short", "Failed"),
        redirect=form if visitor.can_edit and job.form else None,
    )


def _result(job: Job, address: Address) -> Address:
    page = [JOB_PAGES[job.kind]] if job.kind in JOB_PAGES else []
    return address.bare("folds" if job.kind in ("wine", "study") else "runs", str(job.result), *page)


def _outcome_to_read(visitor: Visitor, job: Job, address: Address) -> Page:
    """The result does not open by itself, since it is not simply a new private run."""
    shelf = visitor.store.studies if job.kind == "study" else visitor.store.runs
    remarks = Made(str(job.result), job.existed, job.displaced, said=job.said).remarks(Labels(), shelf)
    answer, *notices = remarks if job.existed or job.said else ["The audit is done.", *remarks]
    opening = blocks.actions(blocks.link(f"Open the {shelf.noun}", _result(job, address), "button primary"))
    return Page(answer, [*map(blocks.notice, notices), opening])


def background_status(job: Job | None, start: Address, can_edit: bool) -> list[Node]:
    """Progress while a job is active; otherwise why it stopped, and a way to start it."""
    if job and job.active:
        cancel = post_button("Cancel", start.bare("actions", "jobs", job.id, "cancel"))
        return [blocks.progress_bar(job), blocks.actions(cancel) if can_edit else None]
    failure = blocks.notice(job.error) if job and job.error else None
    if can_edit:
        return [failure, blocks.actions(post_button("Compute it", start, "button primary"))]
    return [failure or blocks.notice("This has not been computed yet. An editor can start it here.")]
