"""What a reader must know about the rows of a view, on whichever page or report shows them."""

from dashboard.context import RunContext
from dashboard.ui import blocks
from dashboard.ui.blocks import Node
from engine.audit.columns import follows_outcome


def cautions(context: RunContext) -> list[Node]:
    notices = []
    if biased := [f.column for f in context.view.filters if follows_outcome(context.run, f.column)]:
        notices.append(
            blocks.notice(
                f"The filter on {biased[0]} picks rows by how they turned out. Even perfect intervals cover such "
                "rows unevenly, so a shortfall here is not in itself a fault."
            )
        )
    if context.view.out_of_fold:
        notices.append(
            blocks.notice(
                "Out-of-fold rows are included, except in weak spots. Each training row is judged by the models that "
                "did not see it. Their intervals are a little tighter than the held-out ones, so coverage can read "
                "lower. ",
                blocks.link("Use held-out rows only", context.address.changed(evidence=None), "screen-only"),
            )
        )
    return notices
