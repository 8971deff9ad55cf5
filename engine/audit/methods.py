"""Methods side by side on the same rows."""

import polars as pl

from coverlens.engine.audit import coverage
from coverlens.engine.audit.selection import Selection
from coverlens.engine.core.errors import InputError
from coverlens.engine.core.text import is_among

FEWEST_ROWS_TO_BE_WORST = 30


def compare_methods(selection: Selection) -> pl.DataFrame:
    selection.source.require("methods", "Comparing methods")
    return pl.DataFrame(
        [_method_row(selection, method) for method in selection.source.methods], infer_schema_length=None
    )


def _method_row(selection: Selection, method: str) -> dict:
    try:
        under = selection.under(selection.view.with_rule(method=method))
    except InputError as too_few_rows:
        return {"method": method, "problem": str(too_few_rows)}
    groups = coverage.audited_groups(under)
    # The worst group is the one with the most evidence against it; the lowest share would always be a lone row.
    worst = (
        groups.sort((pl.col("n") < FEWEST_ROWS_TO_BE_WORST) & (pl.col("verdict") != "short"), "p_value", "coverage")
        .head(1)
        .to_dicts()
    )
    return {
        "method": method,
        **coverage.overall(under).row(0, named=True),
        "short_groups": int((groups["verdict"] == "short").sum()),
        "worst_group": next((is_among(group["column"], [group["group"]]) for group in worst), None),
        "worst_group_coverage": next((group["coverage"] for group in worst), None),
        "problem": None,
    }
