"""What sets hold: how large they are, and which classes stand in for which."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from coverlens.engine.audit.links import link
from coverlens.engine.audit.results import Finding
from coverlens.engine.audit.selection import Selection
from coverlens.engine.core.arrays import members
from coverlens.engine.core.memo import memoized
from coverlens.engine.core.text import listed_names
from coverlens.engine.intervals.ranks import rows_needed
from coverlens.engine.runs.columns import rare_labels
from coverlens.engine.runs.run import Run
from coverlens.engine.sources import source_of
from coverlens.engine.sources.set_outcomes import SetOutcomes


def confusion(selection: Selection) -> pl.DataFrame:
    """For each `class` with its `n` rows, and each `other` class: how many of their sets hold that (`held`, and as a
    `share`), and how many hold it `instead` of the true one. The most confused pair comes first.
    """
    selection.source.require("sets", "The table of classes")
    outcomes = selection.outcomes
    assert isinstance(outcomes, SetOutcomes)
    classes, actual, held = outcomes.sets.classes, selection.take(outcomes.actual), outcomes.sets.members
    decided = np.flatnonzero(actual % 1 == 0)
    counts = np.zeros((3, len(classes), len(classes)), dtype=np.int64)
    for code, own in enumerate(members(actual[decided].astype(np.uint16), len(classes))):
        sets = held.take(selection.positions(decided[own]), axis=1)
        counts[0, code], counts[1, code], counts[2, code] = len(own), sets.sum(axis=1), (sets > sets[code]).sum(axis=1)
    least, rare = max(1, selection.run.about.smallest_group), rare_labels(selection.run, selection.run.about.target)
    counts[2, counts[2] < least] = 0
    is_named = np.array([label not in rare for label in classes])
    true, other = np.nonzero((counts[1] >= least) & is_named & is_named[:, None] & ~np.eye(len(classes), dtype=bool))
    labels, (n, both, instead) = pl.Series(classes), counts[:, true, other]
    table = pl.DataFrame(
        {"class": labels[true], "other": labels[other], "n": n, "held": both, "share": both / n, "instead": instead}
    )
    return table.sort("instead", "held", descending=True, maintain_order=True)


@memoized
def class_counts(run: Run) -> dict[str, int]:
    """Among the rows that calibrate. A tie is of no class."""
    baseline, classes = source_of(run).baseline(), run.about.classes
    counts = np.bincount(baseline[baseline % 1 == 0].astype(np.intp), minlength=len(classes))
    return dict(zip(classes, counts.tolist(), strict=True))


def class_findings(selection: Selection) -> Iterator[Finding]:
    """Names the classes that the rows which calibrate lack, or have too few of."""
    run, source = selection.run, selection.source
    if not (source.can("sets") and source.can("levels")) or run.about.smallest_group:
        return
    counts, needed = class_counts(run), rows_needed(selection.view.rule.level)
    unseen = [label for label, count in counts.items() if not count] * bool(run.about.features)
    rare = [label for label, count in counts.items() if 0 < count < needed]
    for key, labels, text in (
        ("unseen", unseen, "No training row has {}, so no set can hold it."),
        ("rare", rare, f"Under {needed:,} rows have {{}}: too few to calibrate a class on its own."),
    ):
        if labels:
            names = f"the class{'es' * bool(labels[1:])} {listed_names(labels, 12)}"
            yield Finding(
                f"class: {key}", "class", "note", text.format(names), link(selection, "classes"), selection.count
            )
