"""Would another method do better?"""

from coverlens.dashboard.figures.base import chart, target_legend
from coverlens.dashboard.figures.coverage import dot_plot
from coverlens.dashboard.pages import mend
from coverlens.dashboard.ui import blocks, controls
from coverlens.dashboard.ui import table as grid
from coverlens.dashboard.ui.blocks import Node, Page
from coverlens.engine.audit.remedy import Remedy, remedy
from coverlens.engine.audit.view import NO_CALIBRATION
from coverlens.engine.audit.wording import METHOD_NAMES, METHOD_PROMISES
from coverlens.engine.core.address import Address
from coverlens.engine.core.text import NO_VALUE, percent
from coverlens.engine.queries import tables
from coverlens.engine.queries.context import RunContext
from coverlens.engine.runs.columns import is_class

WORTH_SWITCHING = 0.01
BY_CLASS = (
    "Each keeps the level over all rows. By class, each true class gets a threshold of its own, and keeps it too."
)


def page(context: RunContext) -> Page:
    methods = tables.methods(context).to_dicts()
    usable = [row for row in methods if not row["problem"]]
    usable = [row | {"name": _name(context, row)} for row in usable]
    addresses = {row["name"]: _address(context, row) for row in usable}
    shown = [
        grid.Column("method", "Method", lambda row: blocks.link(row["name"], addresses[row["name"]]), False),
        grid.verdict_column(title="Overall"),
        grid.COVERAGE,
        grid.mean_size(context.run.words),
        grid.score(context.run.words),
        grid.count_column("short_groups", "Short groups"),
        grid.Column("worst_group", "Worst group", _worst_group, False, "the one with the most evidence against it"),
    ]
    labels, links = list(addresses), [address.href for address in addresses.values()]
    comparison = blocks.section(
        "The methods on the same rows",
        f"All come from the same predictions. {target_legend(context.view)}",
        chart("methods", dot_plot(usable, labels, context.view, links), "Coverage of each method"),
        grid.table("Methods", usable, shown),
        grid.footer(lambda kind: context.api(f"methods.{kind}")),
    )
    promises = blocks.facts(
        (METHOD_NAMES[row["method"]], row["problem"] or METHOD_PROMISES[row["method"]])
        for row in methods
        if row["calibrate"] == context.view.rule.calibrate
    )
    by_class = BY_CLASS if context.source.can("sets") else None
    body = [comparison, blocks.section("What each promises", by_class, promises)]
    if context.view.rule.calibrate is None:
        return Page(_answer(context, usable), [*body, _invitation(context)])
    result = remedy(context.selection)
    return Page(mend.answer(result), [_remedy(context, result), *body])


def _name(context: RunContext, row: grid.Row) -> str:
    return METHOD_NAMES[row["method"]] + " by class" * is_class(context.run, row["calibrate"])


def _address(context: RunContext, row: grid.Row) -> Address:
    address = context.address.changed(method=row["method"])
    if row["calibrate"] == context.view.rule.calibrate:
        return address
    return address.changed(calibrate=row["calibrate"] or NO_CALIBRATION)


def _worst_group(row: grid.Row) -> str:
    return f"{row['worst_group']} ({percent(row['worst_group_coverage'])})" if row["worst_group"] else NO_VALUE


def _answer(context: RunContext, methods: list[grid.Row]) -> str:
    rule, score = context.view.rule, context.run.words.score
    current = next(row for row in methods if (row["method"], row["calibrate"]) == (rule.method, rule.calibrate))
    name = current["name"]
    sound = [row for row in methods if row["verdict"] != "short" and row["method"] != "uncalibrated"]
    if not sound:
        return "No: every calibrated method falls short on these rows. Calibrating by a column, below, may mend it."
    best = min(sound, key=lambda row: (row["short_groups"], row["verdict"] != "meets", row[score]))
    gain = 1 - best[score] / current[score] if current[score] else 0
    mends = current["verdict"] == "short" or best["short_groups"] < current["short_groups"]
    if best is current or not (mends or gain >= WORTH_SWITCHING):
        return (
            f"Not by much: {name} covers {percent(current['coverage'])}, and no other "
            "calibrated method clearly beats it."
        )
    benefit = "fewer groups falling short" if mends else f"a score {percent(gain)} better"
    return (
        f"{best['name']} might: it covers {percent(best['coverage'])} against "
        f"{percent(current['coverage'])} for {name}, with {benefit}."
    )


def _picker(context: RunContext) -> Node:
    names = mend.mendable(context)
    chosen = context.view.rule.calibrate
    options = {NO_CALIBRATION: "Nothing"} | {name: name for name in [*names, *filter(None, [chosen])]}
    return controls.toolbar(controls.select("Calibrate by", "calibrate", options, chosen or NO_CALIBRATION))


def _invitation(context: RunContext) -> Node:
    explanation = (
        "Give each group of a column its own margin, with no refit. Groups that were short get more room, and "
        "those that were over-covered get less."
    )
    return None if context.printing else blocks.section("The remedy: calibrate by group", explanation, _picker(context))


def _remedy(context: RunContext, result: Remedy) -> Node:
    explanation = (
        "Each group gets its own margin from its own out-of-fold errors, with no refit. Groups too small for the "
        f"level share one. Every page now shows these {context.run.words.plural}."
    )
    if context.view.rule.method == "uncalibrated":
        explanation = "Choose another method to see what calibration does."
    export = context.address.carried_to("api", "runs", context.entry.id, "export.csv")
    return mend.groups_section(
        context,
        result,
        f"The remedy: calibrate by {context.view.rule.calibrate}",
        explanation,
        "remedy",
        _picker(context),
        None
        if context.rows_withheld
        else blocks.actions(blocks.download(f"Export these {context.run.words.plural}", export)),
    )
