"""Methods side by side on the same rows."""

from dataclasses import replace

import polars as pl

from coverlens.engine.audit import coverage
from coverlens.engine.audit.selection import Selection
from coverlens.engine.core.errors import InputError
from coverlens.engine.core.text import is_among
from coverlens.engine.sources.source import BoundsRule

FEWEST_ROWS_TO_BE_WORST = 30


def compare_methods(selection: Selection) -> pl.DataFrame:
    selection.source.require("methods", "Comparing methods")
    rules = [replace(selection.view.rule, method=method) for method in selection.source.methods]
    if selection.source.can("sets"):  # each score also with a threshold for each class
        target = selection.run.about.target
        others = [None if rule.calibrate == target else target for rule in rules]
        rules += [replace(rule, calibrate=other) for rule, other in zip(rules, others, strict=True)]
    return pl.DataFrame([_method_row(selection, rule) for rule in rules], infer_schema_length=None)


def _method_row(selection: Selection, rule: BoundsRule) -> dict:
    named = {"method": rule.method, "calibrate": rule.calibrate}
    try:
        under = selection.under(replace(selection.view, rule=rule))
    except InputError as too_few_rows:
        return named | {"problem": str(too_few_rows)}
    groups = coverage.audited_groups(under)
    # The worst group is the one with the most evidence against it; the lowest share would always be a lone row.
    worst = (
        groups.sort((pl.col("n") < FEWEST_ROWS_TO_BE_WORST) & (pl.col("verdict") != "short"), "p_value", "coverage")
        .head(1)
        .to_dicts()
    )
    return {
        **named,
        **coverage.overall(under).row(0, named=True),
        "short_groups": int((groups["verdict"] == "short").sum()),
        "worst_group": next((is_among(group["column"], [group["group"]]) for group in worst), None),
        "worst_group_coverage": next((group["coverage"] for group in worst), None),
        "problem": None,
    }
