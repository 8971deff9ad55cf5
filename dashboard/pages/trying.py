"""What would it say of one row?"""

from coverlens.dashboard.ui import blocks, controls, html
from coverlens.dashboard.ui import table as grid
from coverlens.dashboard.ui.blocks import Node, Page
from coverlens.engine.core.errors import CoverlensError, NotApplicableError
from coverlens.engine.core.limits import MAX_BROWSER_PREDICTIONS
from coverlens.engine.core.text import MISSING, amount, is_among, level_text, listed
from coverlens.engine.predicting.cautions import familiar
from coverlens.engine.queries.context import INPUT_PREFIX, RunContext
from coverlens.engine.queries.predicting import check_upload
from coverlens.engine.queries.trial import Trial, chance_columns, trial
from coverlens.engine.runs import columns

MOST_INPUTS = 40
MOST_CHOICES = 200
MOST_CLASSES = 10


def page(context: RunContext) -> Page:
    context.source.require("predictions", "Trying a row")
    try:
        made = trial(context)
    except NotApplicableError as refusal:
        return Page(str(refusal), has_figures=False)
    row, level = made.result.row(0, named=True), level_text(context.view.rule.level)
    answer = (_span if made.classes is None else _set)(made, level, context.run.about.target)
    badge = blocks.badge("short", "The audit is short here") if row["audit_short"] else None
    caution = blocks.notice(row["caution"]) if row["caution"] else None
    return Page(answer, [caution, _form(context, made), _chances(made), _covered(context, made), _many(context)], badge)


def _span(made: Trial, level: str, target: str) -> str:
    lower, upper = made.result.select("lower", "upper").row(0)
    if lower is None:
        return "A row that lacks a bound has no interval."
    return f"For a row like this, the {level} interval for {target} runs from {amount(lower)} to {amount(upper)}."


def _set(made: Trial, level: str, target: str) -> str:
    if made.classes is None or made.result["set"].item() is None:
        return "A row that lacks a probability has no set."
    labels = made.classes.filter("in_set")["class"].to_list()
    content = f"holds {'only ' * (len(labels) == 1)}{listed(labels, most=12)}" if labels else "is empty"
    return f"For a row like this, the {level} set for {target} {content}."


def _chances(made: Trial) -> Node:
    if made.classes is None or made.classes["chance"].fill_nan(None).has_nulls():
        return None
    rows = made.classes.sort("chance", descending=True, maintain_order=True).head(MOST_CLASSES).to_dicts()
    inside = grid.Column("in_set", "In the set", lambda row: "Yes" if row["in_set"] else "No", False)
    shown = [grid.text_column("class", "Class"), grid.percent_column("chance", "Probability"), inside]
    return blocks.section("The likeliest classes", None, grid.table("Classes", rows, shown))


def _form(context: RunContext, made: Trial) -> Node:
    shown = list(made.inputs.items())[:MOST_INPUTS]
    rest = len(made.inputs) - len(shown)
    explanation = f"It starts as a typical row, and the link keeps what you change. Write {MISSING} for no value."
    explanation += f" The other {rest:,} columns stay typical unless the link sets them." * bool(rest)
    explanation += " The probabilities are scaled to add up to 1." * bool(chance_columns(context.run)[1:])
    inputs = controls.toolbar(*(_input(context, name, text) for name, text in shown))
    return blocks.section("Describe it", explanation, inputs)


def _input(context: RunContext, name: str, text: str) -> Node:
    run, key = context.run, INPUT_PREFIX + name
    if columns.scale_of(run, name) != "category" or len(labels := familiar(run, name)[name]) > MOST_CHOICES:
        return controls.text_box(name, key, text)
    return controls.select(name, key, list(dict.fromkeys([*labels.sort(), MISSING, text])), text)


def _covered(context: RunContext, made: Trial) -> Node:
    rows = [row | {"group": is_among(row["column"], [row["group"]])} for row in made.groups]
    shown = [grid.text_column("group", "Where"), grid.verdict_column(), grid.COVERAGE, grid.ROWS, grid.ERROR_BAR]
    return blocks.section(
        "How well such rows were covered",
        "The audited groups that it falls in. The promise is about many rows, and never about one."
        if rows
        else "No audited group has rows like it.",
        grid.table("Its groups", rows, [*shown, grid.mean_size(context.run.words)]) if rows else None,
        grid.footer(lambda kind: context.api(f"try.{kind}")),
    )


def _many(context: RunContext) -> Node:
    if not context.can_edit:
        return None
    explanation = (
        f"Up to {MAX_BROWSER_PREDICTIONS:,} rows come back as they came, each with its {context.run.words.noun} and "
        "cautions."
    )
    choose = html.Button("Choose a file", className="button", **controls.takes_a_file(context.page("try")))
    if not context.address.get("upload"):
        return blocks.section("A whole file", explanation, blocks.actions(choose))
    try:
        name = check_upload(context).name
    except CoverlensError as error:
        return blocks.section("A whole file", explanation, blocks.notice(str(error)), blocks.actions(choose))
    download = html.A(
        f"Download {name} with its {context.run.words.plural}",
        href=context.api("predictions.csv").href,
        className="button primary",
    )
    return blocks.section("A whole file", explanation, blocks.actions(download, choose))
