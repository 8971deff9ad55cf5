"""Whether probabilities come true: on a reliability curve, and in each group. docs/classifiers.md has the test."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from scipy.special import gammainc, ndtri

from coverlens.engine.audit import verdicts
from coverlens.engine.audit.classes import class_counts
from coverlens.engine.audit.coverage import checked_columns
from coverlens.engine.audit.deciles import Deciles, cut_deciles
from coverlens.engine.audit.disclosure import large_groups
from coverlens.engine.audit.group_means import group_means
from coverlens.engine.audit.links import link
from coverlens.engine.audit.results import Finding
from coverlens.engine.audit.selection import Partition, Selection
from coverlens.engine.core.arrays import Floats
from coverlens.engine.core.errors import InputError
from coverlens.engine.core.filter import OUTCOME, Filter
from coverlens.engine.core.names import find_column
from coverlens.engine.core.text import counted, is_among, listed, percent
from coverlens.engine.runs.columns import follows_outcome, groups, is_class, is_derived, rare_labels
from coverlens.engine.runs.grouping import quantile_bins, range_labels
from coverlens.engine.sources.set_outcomes import SetOutcomes

LIKELIEST = "(likeliest class)"
CONFIDENCE = "(confidence)"
SCORES = ("brier", "log_loss")
MOST_CLASSES_TESTED = 10
# A gap fails from 2 points, or a half of the rarer side's chance. It passes if it is surely within 5 points.
LEAST_GAP, LEAST_SHARE, LARGEST_GAP = 0.02, 0.5, 0.05


@dataclass(frozen=True)
class Claim:
    """Something that each selected row was given a chance of."""

    name: str
    stated: Floats
    happened: Floats

    @cached_property
    def error(self) -> Floats:
        return self.happened - self.stated


def claim_names(selection: Selection) -> list[str]:
    """Those that can be drawn, the usual one first."""
    selection.source.require("chances", "Judging probabilities")
    about = selection.run.about
    classes = [each for each in about.classes if each not in rare_labels(selection.run, about.target)]
    if len(about.classes) > 2 or len(classes) < 2:
        return [LIKELIEST, *classes]
    given = [label for label, _ in about.settings.get("probability") or ()]
    return [*(classes if given == classes[:1] else classes[::-1]), LIKELIEST]


def reliability(selection: Selection, wanted: str | None) -> pl.DataFrame:
    """For each tenth of the rows by stated chance: `class`, `range`, `n`, `stated`, `observed` and its error bar."""
    names = claim_names(selection)
    if (name := find_column(wanted or names[0], names)) is None:
        raise InputError(f"There is no class “{wanted}”. Choose {listed(names, 'or', 12)}.")
    claim, least = _claim(selection, name), selection.run.about.smallest_group
    codes, starts, ends = quantile_bins(claim.stated)
    partition = selection.partition(codes, len(starts))
    stated, observed = next(group_means([claim.stated, claim.happened], [partition]))
    low, high = verdicts.error_bars(observed, selection.effective_sizes(claim.error, partition))
    figures = {"n": partition.n, "stated": stated, "observed": observed, "ci_low": low, "ci_high": high}
    return large_groups(
        pl.DataFrame({"class": name, "range": range_labels(starts, ends, bool(least))} | figures), least
    )


def chances_by_group(selection: Selection, more: Sequence[str] = ()) -> pl.DataFrame:
    """All rows first, then the groups of the checked columns, of any `more` and of confidence, judged as one family.

    `column`, `group`, `n`, `verdict`, the `class` with most evidence against it, its `stated` and `observed` share with
    an error bar, `brier`, `log_loss`, p-values and a `link`.
    """
    selection.source.require("chances", "Judging probabilities")
    run, claims = selection.run, list(_tested_claims(selection))
    cuts: Deciles = {"": (selection.by(None), ["All rows"], [()])}
    for name in (name for name in dict.fromkeys([*checked_columns(run), *more]) if is_foreseen(selection, name)):
        labels = list(groups(run, name).labels)
        cuts[name] = selection.by(name), labels, [(Filter(name, (label,)),) for label in labels]
    # By confidence too, since gaps that cancel over all rows show there.
    cuts[CONFIDENCE] = cut_deciles(selection, ["confidence"])["confidence"]
    figures = [selection.measures[key].to_numpy() for key in SCORES]
    figures += [each for claim in claims for each in (claim.stated, claim.happened, claim.stated * (1 - claim.stated))]
    means = group_means(figures, [partition for partition, *_ in cuts.values()])
    whole, *family = (_tests(selection, claims, own, name, *cuts[name]) for name, own in zip(cuts, means, strict=True))
    table = pl.concat([_judged(whole, verdicts.CHANCES_RISK), _judged(pl.concat(family), verdicts.GROUP_CHANCES_RISK)])
    if all(is_foreseen(selection, each.column) for each in selection.view.filters):
        return table
    return table.with_columns(pl.when(False).then(pl.col("verdict", "p_value", "p_adjusted")).name.keep())


def shown_groups(selection: Selection, table: pl.DataFrame) -> pl.DataFrame:
    return large_groups(table, selection.run.about.smallest_group, within="column")


def is_foreseen(selection: Selection, name: str) -> bool:
    """Among rows that are picked by how they turned out, even true probabilities look wrong."""
    run = selection.run
    return name != OUTCOME if is_derived(run, name) else not (follows_outcome(run, name) or is_class(run, name))


def chance_findings(selection: Selection, table: pl.DataFrame) -> list[Finding]:
    """If the chances are off overall, the groups would only repeat that."""
    off = shown_groups(selection, table).filter(verdict="short").sort("p_value", maintain_order=True)
    off = off.filter(column="") if "" in off["column"] else off
    return [_finding(selection, row, off.height) for row in off.to_dicts()]


def place_text(row: dict) -> str:
    name = "the confidence" if row["column"] == CONFIDENCE else row["column"]
    return name and is_among(name, [row["group"]])


def claim_text(name: str) -> str:
    return "the likeliest class" if name == LIKELIEST else f"“{name}”"


def gap_text(row: dict) -> str:
    stated, observed = percent(row["stated"]), percent(row["observed"])
    return f"{claim_text(row['class'])} is given {stated} on average, and is true in {observed}"


def _finding(selection: Selection, row: dict, count: int) -> Finding:
    where = place_text(row)
    is_promised = selection.source.states_chances
    text = f"{f'Where {where}, t' if where else 'T'}he stated chances do not come true: {gap_text(row)}"
    text += f" of {counted(row['n'], 'row')}." + " The sets do not rest on that." * (not is_promised)
    places = f" in {counted(count, 'group')}" if count > 1 else f" where {where}" if where else ""
    return Finding(
        f"chances: {where}".removesuffix(": "),
        "chances",
        "warning" if is_promised else "note",
        text,
        row["link"] or link(selection, "probabilities"),
        row["n"],
        f"The stated chances do not come true{places}." if is_promised else None,
        where=where,
        figure=1 - abs(row["observed"] - row["stated"]),
        weight=row["n_effective"],
    )


def _claim(selection: Selection, name: str) -> Claim:
    outcomes = selection.outcomes
    assert isinstance(outcomes, SetOutcomes) and outcomes.sets.chances is not None
    if name == LIKELIEST:
        stated, codes = (selection.measures[key].to_numpy() for key in ("confidence", "likeliest"))
    else:
        codes = np.array(outcomes.sets.classes.index(name))
        stated = selection.take(outcomes.sets.chances[codes])
    return Claim(name, stated, (1 - abs(selection.take(outcomes.actual) - codes)).clip(0))


def _tested_claims(selection: Selection) -> Iterator[Claim]:
    """The likeliest class shows overconfidence, and each class a bias. Of two classes, one mirrors the other."""
    names, classes = claim_names(selection), selection.run.about.classes
    counts = class_counts(selection.run)
    own = [name for name in names if name != LIKELIEST]
    own = own[:1] if len(classes) == 2 else sorted(own, key=lambda name: -counts[name])[:MOST_CLASSES_TESTED]
    return (_claim(selection, name) for name in (LIKELIEST, *own))


def _tests(
    selection: Selection,
    claims: Sequence[Claim],
    means: Floats,
    name: str,
    partition: Partition,
    labels: Sequence[str],
    filters: Sequence[tuple[Filter, ...]],
) -> pl.DataFrame:
    """`means` are each group's scores, then three of each claim."""
    present, n = np.flatnonzero(partition.n).tolist(), partition.n.clip(1)
    parts = []
    for claim, (stated, observed, variance) in zip(claims, np.split(means[len(SCORES) :], len(claims)), strict=True):
        size = selection.effective_sizes(claim.error, partition).clip(1e-9)
        gap = abs(observed - stated)
        # A Poisson tail with the sum's own variance, which unlike a normal one is not surprised by one rare event.
        chance = 2 * len(claims) * gammainc((variance + gap) * size + 1e-12, variance * size)
        reach = -ndtri(verdicts.ERROR_BAR_TAIL) * np.sqrt(np.maximum(variance, gap * (1 - gap)) / size) + 1 / size
        is_material = gap > np.minimum(LEAST_GAP, LEAST_SHARE * np.minimum(stated, 1 - stated))
        parts.append([np.where(is_material, chance.clip(max=1), 1), -gap, stated, observed, reach, size, gap + reach])
    figures = np.array(parts)[:, :, present]
    worst = np.lexsort([figures[:, 1], figures[:, 0]], axis=0)[0]
    p_value, _, stated, observed, reach, size, _ = figures[worst, :, np.arange(len(present))].T
    is_open = name != CONFIDENCE or not selection.run.about.smallest_group  # a decile's ends are rows' own values
    return pl.DataFrame(
        {
            "column": name,
            "group": [labels[code] for code in present],
            "n": n[present],
            "class": [claims[at].name for at in worst],
            "stated": stated,
            "observed": observed,
            "ci_low": (observed - reach).clip(0),
            "ci_high": (observed + reach).clip(max=1),
            **dict(zip(SCORES, means[:, present], strict=False)),
            "n_effective": size,
            "largest_gap": figures[:, -1].max(axis=0).clip(max=1),
            "p_value": p_value,
            "link": pl.Series(
                [link(selection, "probabilities", filters[code]) if is_open else None for code in present],
                dtype=pl.String,
            ),
        }
    )


def _judged(table: pl.DataFrame, risk: float) -> pl.DataFrame:
    adjusted = verdicts.benjamini_hochberg(table["p_value"].to_numpy())
    is_close = table["largest_gap"].to_numpy() <= LARGEST_GAP
    verdict = np.where(adjusted <= risk, "short", np.where(is_close, "meets", "unclear"))
    return table.with_columns(p_adjusted=adjusted, verdict=pl.Series(verdict.tolist(), dtype=pl.String))
