"""The report: the pages' own content, written out as one self-contained HTML file."""

import base64
import hashlib
import re
from dataclasses import replace
from importlib.resources import files
from typing import Any

from dash import dcc, html
from markupsafe import Markup, escape

from dashboard.context import RunContext
from dashboard.formats import to_json
from dashboard.pages import deciles, methods, overview, subgroups, weak_spots, widths
from dashboard.resources import ASSETS, templates
from dashboard.ui import blocks
from dashboard.ui.blocks import Node, Page
from dashboard.ui.cautions import cautions
from dashboard.ui.shell import simulated_label
from dashboard.wording import METHOD_NAMES, METHOD_PROMISES
from engine.audit import verdicts
from engine.audit.filters import describe_all
from engine.text import counted, level_text


def report_html(context: RunContext) -> str:
    context = replace(context, printing=True)
    view, selection = context.view, context.selection
    pages = [overview.page(context), weak_spots.page(context)]
    for name in context.run.about.audited:
        by_column = subgroups.page(replace(context, address=context.address.changed(by=name)))
        pages.append(replace(by_column, question=f"{by_column.question} By {name}"))
    pages += [deciles.page(context), widths.page(context), *([] if context.run.imported else [methods.page(context)])]
    pages.append(Page("How was this audit made?", None, [_method(context), overview.provenance(context)]))
    scope = [
        ("Level", level_text(view.rule.level)),
        (
            "Method",
            METHOD_NAMES[view.rule.method or "imported"]
            + (f", calibrated by {view.rule.calibrate}" if view.rule.calibrate else ""),
        ),
        ("Tolerance", f"Down to {level_text(view.lowest_acceptable)}"),
        ("Filters", describe_all(view.filters) or "None"),
        ("Rows", f"{selection.count:,} of {counted(selection.total, 'row')}"),
    ]
    content = [
        simulated_label() if context.run.about.simulated else None,
        blocks.facts(scope),
        cautions(context),
        *(html.Article([blocks.opening(page, html.H2), *page.body]) for page in pages),
    ]
    scripts = [
        (files("plotly") / "package_data/plotly.min.js").read_text("utf-8"),
        (ASSETS / "report-charts.js").read_text("utf-8"),
    ]
    return templates.get_template("report.html").render(
        name=context.entry.name,
        target=context.run.about.target,
        styles=Markup("\n".join(path.read_text("utf-8") for path in sorted(ASSETS.glob("*.css")))),
        content=_to_html(content),
        scripts=[Markup(script) for script in scripts],
        script_hashes=[base64.b64encode(hashlib.sha256(script.encode()).digest()).decode() for script in scripts],
    )


def _method(context: RunContext) -> Node:
    view = context.view
    lowest, method = level_text(view.lowest_acceptable), view.rule.method or "imported"
    return blocks.sentences(
        [
            f"{METHOD_NAMES[method]}: {METHOD_PROMISES[method]}",
            "Error bars are 95% Clopper–Pearson intervals on an effective number of rows. Copies count once, and rows "
            "of one entity or one run of dates count for less, as far as they are seen to fail together.",
            f"Short: coverage is under {lowest}, and an exact one-sided test rejects the level: at "
            f"{level_text(verdicts.OVERALL_RISK)} overall and, after a Benjamini–Hochberg correction, at "
            f"{level_text(verdicts.GROUPS_RISK)} among groups, {level_text(verdicts.DECILES_RISK)} among deciles and "
            f"{level_text(verdicts.WEAK_SPOTS_RISK)} among weak spots.",
            f"Meets: not short, and the error bar's lower end is at least {lowest}. "
            "Anything else is unclear. Rows with an infinite bound do not count towards a verdict.",
        ]
    )


def _to_html(node: Any) -> Markup:
    """Dash components as static HTML: controls are left out, links become text, and charts carry their figure."""
    if isinstance(node, list | tuple):
        return Markup().join(map(_to_html, node))
    if node is None or isinstance(node, str | int | float):
        return escape("" if node is None else node)
    if "screen-only" in (getattr(node, "className", None) or ""):
        return Markup()
    if isinstance(node, dcc.Link):
        return _to_html(node.children)
    properties = node.to_plotly_json()["props"]
    if isinstance(node, dcc.Graph):
        drawing = to_json(properties["figure"] | {"config": properties["config"]}).decode()
        return Markup('<div data-figure="{}" style="{}"></div>').format(drawing, _style(properties["style"]))
    children, tag = properties.pop("children", None), type(node).__name__.lower()
    attributes = Markup().join(
        Markup(' {}="{}"').format(
            "class" if key == "className" else key.lower(), _style(value) if key == "style" else value
        )
        for key, value in properties.items()
    )
    return Markup("<br>") if tag == "br" else Markup("<{0}{1}>{2}</{0}>").format(tag, attributes, _to_html(children))


def _style(rules: dict[str, str]) -> str:
    return ";".join(re.sub("([A-Z])", r"-\1", name).lower() + f":{value}" for name, value in rules.items())
