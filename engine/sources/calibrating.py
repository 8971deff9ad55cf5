"""The groups by which a bounds rule calibrates, for a run's own rows and for later ones."""

from dataclasses import replace

import numpy as np

from coverlens.engine.core.arrays import Rows
from coverlens.engine.intervals.calibration import Calibration
from coverlens.engine.reading.later import LaterRows
from coverlens.engine.runs.columns import groups, is_class, source_column
from coverlens.engine.runs.regions import later_groups
from coverlens.engine.runs.run import Run
from coverlens.engine.sources.source import BoundsRule


def calibration(run: Run, rule: BoundsRule, scored: Rows | None = None) -> Calibration:
    """`scored` are the root's rows that calibrate, if those are not its training rows."""
    plain = Calibration(rule.level, rule.method, run.about.floor)
    if rule.calibrate is None:
        return plain
    # Added rows must not move the groups of those before them.
    root = run.root if run.about.batches else run
    scored = root.training if scored is None else scored
    if is_class(run, rule.calibrate):
        return replace(plain, training_groups=root.actual()[scored].astype(np.intp), by_class=True)
    codes, name = groups(root, rule.calibrate).codes, source_column(run, rule.calibrate)
    held_out, added = codes[root.held_out], run.column(name)[root.about.rows_audited : run.about.rows_audited]
    if len(added):
        held_out = np.append(held_out, later_groups(root, rule.calibrate, {name: added}))
    return replace(plain, training_groups=codes[scored], held_out_groups=held_out)


def later_calibration(root: Run, rule: BoundsRule, new: LaterRows, scored: Rows | None = None) -> Calibration:
    how = calibration(root, rule, scored)
    if how.held_out_groups is None:
        return how
    return replace(how, held_out_groups=later_groups(root, str(rule.calibrate), new.table.columns))


def calibration_columns(run: Run, rule: BoundsRule) -> list[str]:
    """Those that a later row needs for it."""
    return [source_column(run, rule.calibrate)] if rule.calibrate and not is_class(run, rule.calibrate) else []
