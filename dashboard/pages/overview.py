"""Do these intervals, or sets, hold?"""

from collections.abc import Sequence

from coverlens.dashboard.figures import intervals
from coverlens.dashboard.figures.base import chart
from coverlens.dashboard.pages.glance import glance
from coverlens.dashboard.pages.mend import mend_button
from coverlens.dashboard.pages.probabilities import score_tiles
from coverlens.dashboard.pages.provenance import notes_section, provenance
from coverlens.dashboard.pages.review import acceptance_line
from coverlens.dashboard.pages.sizes import size_section
from coverlens.dashboard.ui import blocks, html
from coverlens.dashboard.ui.blocks import Node, Page
from coverlens.dashboard.ui.controls import aria
from coverlens.dashboard.ui.table import footer
from coverlens.engine.audit.acceptance import Acceptance
from coverlens.engine.audit.promise import interval_strip, promise_curve
from coverlens.engine.audit.results import Finding, Overall, Summary
from coverlens.engine.audit.summary import summarise
from coverlens.engine.audit.view import View
from coverlens.engine.core.filter import spelt_out
from coverlens.engine.core.text import amount, counted, level_text, percent
from coverlens.engine.core.words import Words
from coverlens.engine.queries.context import RunContext
from coverlens.engine.queries.judging import accepted_findings
from coverlens.engine.runs.columns import is_derived

MOST_FINDINGS = 12
MOST_INCLUDED = 8


def page(context: RunContext) -> Page:
    summary = summarise(context.selection, group_widths=False)
    overall = summary.overall
    body = [
        _split(context),
        _parent(context),
        _ways_on(context, summary),
        _gauge(overall, context.view, context.run.words),
        glance(context, summary),
        _findings(context, summary),
        blocks.section(
            "The figures",
            None,
            _set_tiles(overall) if context.source.can("sets") else _tiles(overall),
            footer(lambda kind: context.api(f"overview.{kind}")),
        ),
        _pictures(context),
        notes_section(context),
        None
        if context.printing
        else html.Details([html.Summary("Provenance"), provenance(context)], className="panel"),
    ]
    return Page(summary.headline, body, blocks.badge(summary.tone, summary.label))


def _split(context: RunContext) -> Node:
    about = context.run.about
    return html.P(about.split, className="explain split") if about.forward else None


def _parent(context: RunContext) -> Node:
    link = blocks.link("See before and after.", context.page("mend"), "screen-only")
    text = "This is a mended run, and no row is judged by a margin that was learned from it. "
    return html.P([text, link], className="explain split") if context.run.about.is_mended else None


def _ways_on(context: RunContext, summary: Summary) -> Node:
    """What else the run holds, that the figures here leave out."""
    about, parts = context.run.about, []
    if (models := context.source.models())[1:]:
        compare = blocks.link("Compare them.", context.page("models"), "screen-only")
        parts += [f"This is {about.model}, one of {len(models)} models. ", compare, " "]
    if about.rows_waiting:
        parts += [f"{counted(about.rows_waiting, 'row is', 'rows are')} waiting for a true value. "]
    if summary.monitor and (summary.monitor["alarm"] or about.rows_waiting or about.batches):
        parts += [blocks.link("See it over time.", context.page("time"), "screen-only")]
    return html.P(parts, className="explain split") if parts else None


def _gauge(overall: Overall, view: View, words: Words) -> Node:
    """Plain HTML, so that it shows before the charting library has loaded."""
    level, lowest = view.rule.level, view.lowest_acceptable
    left = max(0, min(overall.ci_low, lowest) - 0.6 * (1 - level))
    right = min(1, max(overall.ci_high, level) + 0.6 * (1 - level))

    def placed(style: str, start: float, end: float, label: str | None = None) -> Node:
        box = {"left": f"{(start - left) / (right - left):.2%}", "width": f"{(end - start) / (right - left):.2%}"}
        # So that it never runs off the edge.
        inward = {"transform": f"translateX({-(start - left) / (right - left):.0%})"}
        return html.Div(label and html.Span(label, style=inward), className=style, style=box)

    marks = [
        placed("tolerance", lowest, level),
        placed("target", level, level, f"Promised {level_text(level)}"),
        placed("bar", overall.ci_low, overall.ci_high),
        placed("dot", overall.coverage, overall.coverage, f"Observed {percent(overall.coverage)}"),
    ]
    caption = (
        f"{overall.covered:,} of {counted(overall.n, words.truth, words.truths)} fell inside their {words.noun}. "
        f"Allowing for chance, the real share is between {percent(overall.ci_low)} and {percent(overall.ci_high)}; "
        f"down to {level_text(lowest)} is tolerated."
    )
    if overall.n_effective < 0.995 * overall.n:
        caption += f" As some rows are copies or fail together, they weigh as {overall.n_effective:,.0f} separate ones."
    if overall.unbounded:
        caption += (
            f" That counts {counted(overall.unbounded, 'row')} with an infinite bound, which the verdict does not."
        )
    gauge = html.Div(marks, className=f"gauge {overall.verdict}", **aria(hidden="true"))
    return html.Section([gauge, html.P(caption, className="explain")], className="panel")


def _findings(context: RunContext, summary: Summary) -> Node:
    findings = summary.findings
    accepted = accepted_findings(context.store, context.entry, summary) if context.is_insider else {}
    shown = findings if context.printing else findings[:MOST_FINDINGS]
    items = [_finding(context, finding, accepted) for finding in shown]
    if len(findings) > len(shown):
        more = f"{len(findings) - len(shown):,} more are on the Subgroups page and in the report."
        items.append(html.Li(blocks.link(more, context.page("subgroups")), className="verdict note"))
    if not any(finding.tone == "short" for finding in findings):
        parts = "class, group" if context.source.can("sets") else "group, decile"
        text = f"No single {parts} or searched slice is shown to fall short."
        items.append(html.Li(blocks.link(text, context.page("weak-spots")), className="verdict note"))
    return blocks.section("Findings", None, html.Ul(items, className="findings"), _remedy(context, findings))


def _finding(context: RunContext, finding: Finding, accepted: dict[str, Acceptance]) -> Node:
    content = [blocks.link(finding.text, context.linked(finding.link)), acceptance_line(accepted.get(finding.id))]
    if in_full := spelt_out(finding.conditions):
        content.append(html.Details([html.Summary("In full"), f"{in_full}."], open=context.printing))
    if included := finding.includes:
        shown = included if context.printing else included[:MOST_INCLUDED]
        items = html.Ul([_finding(context, each, accepted) for each in shown], className="findings")
        content.append(items if context.printing else html.Details([html.Summary(finding.included), items]))
    return html.Li(html.Div(content), className=f"verdict {finding.tone}")


def _remedy(context: RunContext, findings: Sequence[Finding]) -> Node:
    if not any(finding.tone == "short" for finding in findings):
        return None
    if context.can_edit:
        has_fallen = any(finding.kind == "drift" and finding.brief for finding in findings) and not context.view.filters
        choose = blocks.link("Choose what to mend", context.page("mend"))
        return blocks.actions(
            mend_button(context, "Mend by tracking the misses" if has_fallen else "Mend all that falls short"), choose
        )
    # Others can make no run, but can see one column calibrated.
    conditions = [finding.conditions for finding in findings if finding.tone == "short"]
    names = [own[0].column for own in conditions if len(own) == 1 and not is_derived(context.run, own[0].column)]
    names = [name for name in names if name != context.run.about.time]
    if not context.source.can("calibration") or not names or (column := names[0]) == context.view.rule.calibrate:
        return None
    target = context.page("methods").changed(calibrate=column)
    return blocks.actions(blocks.link(f"Try the remedy: calibrate by {column}", target, "button"))


def _tiles(overall: Overall) -> Node:
    def misses(side: str, bound: str) -> tuple[str, str, str]:
        return (
            f"Missed {side}",
            percent(getattr(overall, side) / overall.n),
            f"{counted(getattr(overall, side), 'true value')} {bound}.",
        )

    pinball = f"{amount(overall.pinball_lower)} · {amount(overall.pinball_upper)}"
    return blocks.tiles(
        [
            ("Coverage", percent(overall.coverage), "The share of true values inside their interval."),
            misses("below", "under the lower bound"),
            misses("above", "over the upper bound"),
            ("Mean width", amount(overall.mean_width), f"Half are narrower than {amount(overall.median_width)}."),
            ("Interval score", amount(overall.interval_score), "Width plus a penalty for misses. Lower is better."),
            ("Pinball loss", pinball, "Each bound's own error, lower then upper. Lower is better."),
        ]
    )


def _set_tiles(overall: Overall) -> Node:
    figures = [
        ("Coverage", percent(overall.coverage), "The share of sets that hold the true class."),
        ("Mean size", amount(overall.mean_size), "Classes in a set. Fewer is better, at the same coverage."),
        ("One class", percent(overall.single_share), "Sets that give a plain answer."),
        ("Empty", percent(overall.empty_share), "Sets with no class, which are misses."),
    ]
    return blocks.tiles(figures + ([] if overall.brier is None else score_tiles(vars(overall))))


def _pictures(context: RunContext) -> Node:
    strip = size_section(context) if context.source.can("sets") else None if context.rows_withheld else _strip(context)
    curve = _promise(context) if context.source.can("levels") else None
    return (
        html.Div([strip, curve], className="side-by-side lead")
        if None not in (strip, curve)
        else html.Div([strip, curve])
    )


def _strip(context: RunContext) -> Node:
    sample = interval_strip(context.selection)
    explanation = "Each bar is one interval and each dot its true value, sampled to have the usual share of misses."
    drawing = chart("strip", intervals.strip(sample, context.run.about.target), explanation)
    return blocks.section(f"{counted(sample.height, 'of the intervals', 'of the intervals')}", explanation, drawing)


def _promise(context: RunContext) -> Node:
    curve = promise_curve(context.selection)
    explanation = "The same model asked for other levels. On or above the dashed line is a promise kept."
    if curve["n"].n_unique() > 1:
        explanation += f" Other levels use a sample of {counted(min(curve['n']), 'row')}."
    drawing = chart("promise", intervals.promise(curve), explanation)
    return blocks.section("Promised against observed", explanation, drawing)
