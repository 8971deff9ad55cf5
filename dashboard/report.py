"""The report: the pages' own content, written out as one self-contained HTML file."""

import base64
import hashlib
import re
from collections.abc import Iterator
from dataclasses import replace
from importlib.resources import files
from pathlib import Path
from typing import Any

from markupsafe import Markup, escape

from coverlens.dashboard.pages.provenance import provenance
from coverlens.dashboard.pages.registry import RUN_PAGES, RunPage
from coverlens.dashboard.resources import ASSETS, templates
from coverlens.dashboard.ui import blocks, html
from coverlens.dashboard.ui.blocks import Node, Page, simulated_label
from coverlens.dashboard.ui.cautions import cautions
from coverlens.engine.audit import verdicts
from coverlens.engine.audit.wording import METHOD_NAMES, METHOD_PROMISES
from coverlens.engine.core.errors import InputError
from coverlens.engine.core.filter import describe_all
from coverlens.engine.core.text import counted, level_text
from coverlens.engine.queries.context import RunContext
from coverlens.engine.queries.formats import to_json
from coverlens.engine.queries.saving import save
from coverlens.engine.queries.tables import subgroup_column
from coverlens.engine.runs.columns import is_class


def save_report(context: RunContext, output: Path) -> None:
    if output.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"A report is an HTML file, which a browser can print to PDF. End {output.name} in .html.")
    save(output, [report_html(context).encode()], context.store, context.run.about.files)


def report_html(context: RunContext) -> str:
    context = replace(context, printing=True)
    view, selection = context.view, context.selection
    pages = [page for declared in RUN_PAGES for page in _printed(declared, context)]
    pages.append(Page(None, [_method(context), provenance(context)], question="How was this audit made?"))
    scope = [
        *([("Model", context.run.about.model)] if context.run.about.model else []),
        ("Level", level_text(view.rule.level)),
        (
            "Method",
            METHOD_NAMES[view.rule.method] + (f", calibrated by {view.rule.calibrate}" if view.rule.calibrate else ""),
        ),
        ("Tolerance", f"Down to {level_text(view.lowest_acceptable)}"),
        ("Filters", describe_all(view.filters, in_full=True) or "None"),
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
        answers=context.run.words.plural,
        styles=Markup("\n".join(path.read_text("utf-8") for path in sorted(ASSETS.glob("*.css")))),
        content=_to_html(content),
        scripts=[Markup(script) for script in scripts],
        script_hashes=[base64.b64encode(hashlib.sha256(script.encode()).digest()).decode() for script in scripts],
    )


def _printed(declared: RunPage, context: RunContext) -> Iterator[Page]:
    if declared.name == "subgroups":
        asked = {key: context.address.get(key) for key in ("by", "cross")}
        views = [asked] * any(asked.values()) + [
            {"by": name, "cross": None} for name in context.run.about.audited if not is_class(context.run, name)
        ]
        printed = set()
        for view in views:
            own = replace(context, address=context.address.changed(dict(view)))
            if (subject := " and ".join(filter(None, [subgroup_column(own), own.column("cross")]))) not in printed:
                printed.add(subject)
                yield replace(page := declared.show(own), question=f"{page.question} By {subject}")
    elif declared.in_report(context) and declared.applies(context):
        yield declared.show(context)


def _method(context: RunContext) -> Node:
    view = context.view
    lowest, method = level_text(view.lowest_acceptable), view.rule.method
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
    node = node if isinstance(node, dict) else node.to_plotly_json()
    properties, tag = dict(node["props"]), node["type"].lower()
    children = properties.pop("children", None)
    if "screen-only" in (properties.get("className") or ""):
        return Markup()
    if tag == "link":
        return _to_html(children)
    if tag == "graph":
        drawing = to_json(properties["figure"] | {"config": properties["config"]}).decode()
        return Markup('<div data-figure="{}" style="{}"></div>').format(drawing, _style(properties["style"]))
    attributes = Markup().join(
        Markup(' {}="{}"').format(
            "class" if key == "className" else key.lower(), _style(value) if key == "style" else value
        )
        for key, value in properties.items()
        if value is not False
    )
    return Markup("<br>") if tag == "br" else Markup("<{0}{1}>{2}</{0}>").format(tag, attributes, _to_html(children))


def _style(rules: dict[str, str]) -> str:
    return ";".join(re.sub("([A-Z])", r"-\1", name).lower() + f":{value}" for name, value in rules.items())
