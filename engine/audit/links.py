"""The link of a finding."""

from collections.abc import Sequence

from coverlens.engine.audit.selection import Selection
from coverlens.engine.audit.view import NO_CALIBRATION, default_tolerance
from coverlens.engine.core.address import Address
from coverlens.engine.core.filter import OUTCOME, Filter
from coverlens.engine.runs.filters import narrowed
from coverlens.engine.sources.source import BoundsRule


def link(selection: Selection, page: str = "", conditions: Sequence[Filter] = (), **more: str | None) -> str:
    """The address of one of the run's pages, under the view's settings and with its filters narrowed."""
    run, view = selection.run, selection.view
    if page == "rows" and run.about.smallest_group:
        page, conditions, more = "", (), {}
    own = vars(BoundsRule.own(run))
    keys = selection.source.chosen() | {
        key: value or NO_CALIBRATION for key, value in vars(view.rule).items() if value != own[key]
    }
    keys["tolerance"] = None if view.tolerance == default_tolerance(view.rule.level) else view.tolerance
    address = Address(("runs", run.id, *filter(None, [page]))).changed(
        keys, evidence=["all"] * view.out_of_fold + ["confirming"] * view.confirming
    )
    return address.filtered(narrowed(run, view.filters, conditions)).changed(dict(more)).href


def spot_link(selection: Selection, conditions: Sequence[Filter]) -> str:
    return link(selection, "", conditions, evidence=None if selection.source.confirming() is None else "confirming")


def outcome_link(selection: Selection, mark: str, page: str = "rows") -> str:
    return link(selection, page, [Filter(OUTCOME, (mark,))])
