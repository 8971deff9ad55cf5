"""What has been decided?"""

from coverlens.dashboard.ui import blocks, controls, html
from coverlens.dashboard.ui.blocks import Node, Page
from coverlens.dashboard.ui.table import footer
from coverlens.engine.audit.acceptance import Acceptance, can_fail
from coverlens.engine.audit.results import Finding
from coverlens.engine.audit.summary import summarise
from coverlens.engine.core.text import counted, level_text, percent
from coverlens.engine.queries.context import RunContext
from coverlens.engine.queries.judging import accepted_findings, standing_decision
from coverlens.engine.queries.reviewing import review_sentence, reviews_of
from coverlens.engine.store.reviews import Review

MOST_FINDINGS = 25


def page(context: RunContext) -> Page:
    context.require_insider("The review")
    reviews, summary = reviews_of(context.store, context.entry), summarise(context.selection, group_widths=False)
    accepted, decision = (
        accepted_findings(context.store, context.entry, summary),
        standing_decision(context.store, context.entry),
    )
    failing = [each for each in summary.findings if can_fail(each) and each.tone != "note"]
    excused = sum(each.id in accepted and accepted[each.id].holds for each in failing)
    answer, badge = "Nobody has approved or rejected this run.", None
    if decision:
        word = "Approved" if decision.kind == "approve" else "Rejected"
        answer = f"{word} by {decision.signature} on {decision.at:%Y-%m-%d}"
        answer += "." if decision.run == context.entry.id else ", before its latest batches were added."
        badge = blocks.badge("meets" if decision.kind == "approve" else "short", word)
    if failing:
        answer += f" Of {counted(len(failing), 'finding')} that would fail a check, "
        answer += f"{counted(excused, 'is', 'are') if excused else 'none is'} accepted."
    decide = [
        _button(context, "Approve", "reason", approve="true"),
        _button(context, "Reject", "reason", reject="true"),
    ]
    body = [
        blocks.actions(*decide),
        _findings(context, failing, accepted),
        _entries(context, reviews),
        _bundle(context),
    ]
    return Page(answer, body, badge)


def note_button(context: RunContext) -> Node:
    return _button(context, "Note", "note!")


def notes_on_view(context: RunContext) -> list[Node]:
    here = sorted(context.address.changed(edit=None).query), context.address.path[2:]
    notes = (
        [each for each in context.store.reviews.of_run(context.entry.id) if each.kind == "note"]
        if context.is_insider
        else []
    )
    views = [context.linked(each.link) for each in notes]
    return [
        blocks.notice(review_sentence(each))
        for each, at in zip(notes, views, strict=True)
        if (sorted(at.query), at.path[2:]) == here
    ]


def _button(context: RunContext, text: str, fields: str, subject: str = "", **keys: str) -> Node:
    """assets/review.js asks for the fields, of which those with a ! are required."""
    if not context.can_edit:
        return None
    page = context.address.path[2:] if "note" in fields else ()
    view = context.address.at("runs", context.entry.id, *page).changed(edit=None, upload=None)
    action = context.address.bare("actions", "runs", context.entry.id, "review").changed(dict(keys))
    marks = controls.data(review=action.href, view=view.href, fields=fields, subject=subject, user=context.user or "")
    return html.Button(text, className="button screen-only", **marks)


def _findings(context: RunContext, findings: list[Finding], accepted: dict[str, Acceptance]) -> Node:
    def item(finding: Finding) -> Node:
        state = accepted.get(finding.id)
        label = "Change the acceptance" if state and state.holds else "Accept"
        accept = _button(context, label, "reason! until!", finding.text, accept=finding.id)
        content = [
            blocks.link(finding.text, context.linked(finding.link)),
            acceptance_line(state),
            accept and blocks.actions(accept),
        ]
        return html.Li(html.Div(content), className=f"verdict {finding.tone}")

    explanation = (
        "An accepted finding stays on view. It no longer fails a check, here or in later runs of this name, until the "
        "acceptance ends or the finding gets clearly worse."
    )
    shown = findings if context.printing else findings[:MOST_FINDINGS]
    return (
        blocks.section("Findings", explanation, html.Ul([*map(item, shown)], className="findings")) if shown else None
    )


def acceptance_line(acceptance: Acceptance | None) -> Node:
    return acceptance and html.P(acceptance.text, className="terms")


def _entries(context: RunContext, reviews: list[Review]) -> Node:
    def item(review: Review) -> Node:
        figures = review.figures
        whose = "" if review.run == context.entry.id else f" in the earlier run {review.run}"
        held = f"{percent(figures['coverage'])} of {counted(figures['n'], 'row')} covered"
        stood = f"As it stood{whose}: {figures['verdict']}, with {held} for {level_text(figures['level'])} promised. "
        view = blocks.link("Open that view", context.linked(review.link), "screen-only")
        return [review_sentence(review), html.P([stood, view], className="terms")]

    explanation = "Newest first. Entries are only ever added." if reviews else "There are no entries yet."
    files = footer(lambda kind: context.api(f"review.{kind}")) if reviews else None
    return blocks.section("The record", explanation, blocks.sentences(map(item, reversed(reviews))), files)


def _bundle(context: RunContext) -> Node:
    download = blocks.download(
        "Download the bundle", context.address.bare("api", "runs", context.entry.id, "bundle.zip")
    )
    verify = blocks.link("Verify a bundle", context.address.bare("verify")) if context.can_edit else None
    explanation = "One zip file with every stored row and column, the report, the reviews, a spec and checksums."
    return (
        None
        if context.printing
        else blocks.section("For an outside auditor", explanation, blocks.actions(download, verify))
    )
