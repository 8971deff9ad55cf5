"""What a reader must know about the rows of a view, on whichever page or report shows them."""

from coverlens.dashboard.ui import blocks, html
from coverlens.dashboard.ui.blocks import Node
from coverlens.engine.audit import coverage, headline
from coverlens.engine.queries.context import RunContext


def verdict_cautions(context: RunContext) -> list[Node]:
    """For the pages whose opening sentence, unlike the Overview's, does not carry them."""
    is_short = bool(context.view.filters) and coverage.overall_verdict(context.selection) == "short"
    return [blocks.notice(sentence) for sentence in headline.cautions(context.selection, is_short)]


def cautions(context: RunContext) -> list[Node]:
    notices = []
    if least := context.run.about.smallest_group:
        text = (
            f"This run's rows are not public. Groups of fewer than {least} rows count in the totals, but are not shown."
        )
        notices.append(html.P(text, className="terms"))
    if context.selection.outcomes.unbounded is not None and context.selection.tally()["unbounded"].any():
        notices.append(blocks.notice("Infinite bounds count towards coverage, but verdicts rest on the other rows."))
    if context.view.confirming:
        everything = blocks.link("Use all rows", context.address.changed(evidence=None), "screen-only")
        notices.append(blocks.notice("Only the half of the rows that the weak-spot search never saw. ", everything))
    if context.view.out_of_fold:
        notices.append(
            blocks.notice(
                "Out-of-fold rows are included, except in weak spots. Each training row is judged by the models that "
                "did not see it, and says less about new rows than a held-out one does. ",
                blocks.link("Use held-out rows only", context.address.changed(evidence=None), "screen-only"),
            )
        )
    return notices
