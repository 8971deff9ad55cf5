"""The fold-spread explorer: how much of a cross-validated score is luck."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from coverlens.dashboard.access import Visitor
from coverlens.dashboard.figures import folds as figures
from coverlens.dashboard.figures.base import axis, chart, share_axis
from coverlens.dashboard.figures.pairs import dumbbells
from coverlens.dashboard.pages.job import background_status
from coverlens.dashboard.ui import blocks, controls, html
from coverlens.dashboard.ui import table as grid
from coverlens.dashboard.ui.blocks import Node, Page, simulated_label
from coverlens.dashboard.ui.controls import NAVIGATE, PICKER_RUNS, copy_link, run_label
from coverlens.engine.building.pipeline import WINE
from coverlens.engine.core.address import Address
from coverlens.engine.core.memo import memoized
from coverlens.engine.core.progress import silent
from coverlens.engine.core.text import amount, counted, percent
from coverlens.engine.jobs.queue import Jobs
from coverlens.engine.store.entry import Entry
from coverlens.engine.store.jobs import Job
from coverlens.engine.studies.queries import DEFAULT_K, Study, StudyView

MISTAKE_NAMES = {
    "selection-noise": "Selecting from noise",
    "selection": "Real columns + noise",
    "best-of-many": "Best of many",
}


@dataclass(frozen=True)
class Explorer:
    study: Study
    address: Address

    @cached_property
    def view(self) -> StudyView:
        address = self.address
        return self.study.view(address.integer("k"), address.integer("shuffle"), address.get("a"), address.get("b"))

    @property
    def metric(self) -> str:
        return "accuracy" if self.study.about["classification"] else "R²"

    def score(self, value: float) -> str:
        return percent(value) if self.study.about["classification"] else f"{value:.3f}"

    def gap(self, value: float) -> str:
        return f"{value * 100:.1f} points" if self.study.about["classification"] else f"{value:.3f}"

    def axis(self, title: str) -> dict[str, Any]:
        return share_axis(title) if self.study.about["classification"] else axis(title)


def open_explorer(visitor: Visitor, reference: str, address: Address) -> Explorer:
    entry = visitor.study(reference)
    return Explorer(Study(visitor.store.studies.open(entry.id), visitor.lacks_rows_of(entry)), address)


def page(visitor: Visitor, address: Address) -> Page:
    is_pending = address.path[1] == WINE and WINE not in visitor.store.studies
    entry = None if is_pending else visitor.study(address.path[1])
    explorer = _wine_preview(address) if is_pending else open_explorer(visitor, address.path[1], address)
    about, view = explorer.study.about, explorer.view
    scores = explorer.study.fold_scores(view)["score"].to_numpy()
    answer = (
        f"With {view.k} folds, the same model ({view.a}) scores anywhere from {explorer.score(scores.min())} to "
        f"{explorer.score(scores.max())}, depending only on which rows it is tested on."
    )
    described = (
        f"Predicting “{about['target']}” for {about['rows']:,} rows from {counted(len(about['features']), 'column')}."
    )
    job = Jobs(visitor.store).find(WINE) if is_pending else None
    body = [
        simulated_label() if about["simulated"] else None,
        _toolbar(visitor, explorer, entry),
        *map(blocks.notice, explorer.study.warnings(view)),
        _small_class_notice(explorer),
        _this_split(explorer),
        *(
            [_progress(visitor, address, job)]
            if is_pending
            else [_across_k(explorer), _gain(explorer), _mistakes(explorer)]
        ),
        blocks.section("The data", None, blocks.sentences([described, *about["notes"]])),
    ]
    return Page(answer, body, polling=bool(job and job.active))


def _wine_preview(address: Address) -> Explorer:
    view = Explorer(_wine_split(DEFAULT_K, 0), address).view
    return Explorer(_wine_split(view.k, view.shuffle), address)


@memoized
def _wine_split(k: int, shuffle: int) -> Study:
    """The one place where a request fits models: a few, on 178 rows, until the whole study is stored."""
    from coverlens.engine.building.study import build_wine_study

    return Study(build_wine_study(WINE, silent, (k, shuffle))[0])


def _progress(visitor: Visitor, address: Address, job: Job | None) -> Node:
    explanation = (
        "The other numbers of folds, the comparison of settings and the two classic mistakes are computed once."
    )
    status = background_status(job, address.bare("actions", "wine"), visitor.can_edit)
    return blocks.section("The rest of the study", explanation, *status)


def _toolbar(visitor: Visitor, explorer: Explorer, entry: Entry | None) -> Node:
    about, view, address = explorer.study.about, explorer.view, explorer.address
    reshuffle = address.changed(shuffle=(view.shuffle + 1) % about["repeats"])
    share = [blocks.link("Reshuffle", reshuffle, "button"), copy_link(address.at("folds", explorer.study.id))]
    share += (
        [controls.manage_menu(entry, "studies", address)] if entry and visitor.can_edit and entry.id != WINE else []
    )
    entries = [each for each in [*visitor.studies()[:PICKER_RUNS], *filter(None, [entry])] if not each.problem]
    names = {WINE: "Wine"} | {each.id: run_label(each) for each in entries if each.id != WINE}
    studies = {address.bare("folds", key).href: name for key, name in names.items()}
    picker = controls.select("Study", NAVIGATE, studies, address.bare("folds", explorer.study.id).href, style="wide")
    shuffle = html.Span(f"Shuffle {view.shuffle + 1} of {about['repeats']}", className="fixed", role="status")
    settings = controls.toolbar(
        controls.slider("Number of folds, k", "k", about["ks"], view.k),
        controls.select("Model", "a", about["candidates"], view.a, style="wide"),
    )
    return html.Div([controls.toolbar(picker, shuffle, html.Div(share, className="share")), settings])


def _small_class_notice(explorer: Explorer) -> Node:
    smallest, k = explorer.study.about["smallest_class"], explorer.view.k
    if not smallest or smallest["size"] >= k:
        return None
    named = f", “{smallest['label']}”," if smallest["label"] else ""
    return blocks.notice(
        f"The smallest class{named} has only {counted(smallest['size'], 'separate row')}, so "
        f"{k - smallest['size']} of the {k} folds are never tested on it. Their scores say nothing about that class."
    )


def _this_split(explorer: Explorer) -> Node:
    study, view = explorer.study, explorer.view
    folds = study.fold_scores(view)
    scores, sizes = folds["score"].to_numpy(), folds["rows"].to_numpy()
    mean, spread = scores.mean(), scores.std(ddof=1)
    mistake = "One wrong row" if study.about["classification"] else "One row missed by a standard deviation"
    tiles = blocks.tiles(
        [
            (f"Mean {explorer.metric}", explorer.score(mean), f"Over this shuffle's {view.k} folds."),
            ("Spread", explorer.gap(spread), "The standard deviation of the folds' scores."),
            ("Worst to best", explorer.gap(scores.max() - scores.min()), "The luckiest fold less the unluckiest."),
            (
                "Rows per fold",
                " to ".join(f"{n:,}" for n in sorted({sizes.min(), sizes.max()})),
                "What each score rests on.",
            ),
            ("Training share", percent((view.k - 1) / view.k), "Of the rows, seen by each fit."),
            ("One mistake", explorer.gap(1 / sizes.mean()), f"{mistake} moves a fold's score this far."),
        ]
    )
    y = explorer.axis(explorer.metric.capitalize())
    dots = figures.fold_dots(
        folds["fold"].to_list(), scores.tolist(), mean, (mean - spread, mean + spread), y, explorer.score
    )
    explanation = "The line is the mean, and the band one spread on either side."
    roles = "Each fit is tested on its coloured rows and trained on the rest."
    diagram = chart("split", figures.split_diagram(study.fold_of_row(view), view.k), roles)
    pictures = blocks.side_by_side(
        blocks.section("Each fold's score", explanation, chart("scores", dots, "The score of each fold")),
        blocks.section("Which rows train and which validate", roles, diagram),
    )
    return html.Div([pictures, html.Div(tiles, className="panel")])


def _across_k(explorer: Explorer) -> Node:
    view, address = explorer.view, explorer.address
    table = explorer.study.across_k(view.a)
    ks = table["k"].to_list()
    links = [address.changed(k=k).href for k in ks]
    noise = {"Worst-to-best gap": table["mean_gap"].to_list(), "Spread": table["mean_spread"].to_list()}
    plots = [
        (explorer.axis(f"Mean {explorer.metric}"), {"Mean": table["mean_score"].to_list()}, explorer.score),
        (explorer.axis("Between folds"), noise, explorer.gap),
        (axis("Seconds for all k fits", rangemode="tozero"), {"Seconds": table["seconds"].to_list()}, amount),
    ]
    charts = [
        chart(
            f"across-{number}", figures.across_k(ks, lines, view.k, y, write, links), f"{y['title']['text']} for each k"
        )
        for number, (y, lines, write) in enumerate(plots)
    ]
    first, last = table.row(0, named=True), table.row(-1, named=True)
    explanation = (
        f"Averaged over {explorer.study.about['repeats']} shuffles. At k = 2 each model "
        "learns from half the rows and the "
        f"mean is {explorer.score(first['mean_score'])}; at k = {last['k']} it is "
        f"{explorer.score(last['mean_score'])}. "
        f"But the folds shrink, and the gap between the worst and the best goes from {explorer.gap(first['mean_gap'])} "
        f"to {explorer.gap(last['mean_gap'])}."
    )
    files = grid.footer(lambda kind: address.at("api", "folds", f"{explorer.study.id}.{kind}"))
    return blocks.section("Choosing k", explanation, blocks.side_by_side(*charts), files)


def _gain(explorer: Explorer) -> Node:
    view, names = explorer.view, explorer.study.about["candidates"]
    gain = explorer.study.gain(view)
    ahead, behind = (view.b, view.a) if gain.mean > 0 else (view.a, view.b)
    lead = f"“{ahead}” is ahead of “{behind}” by {explorer.gap(abs(gain.mean))}"
    if not gain.differences.any():
        badge, verdict = blocks.badge("unclear", "No difference"), "The two settings score the same on every fold."
    elif gain.real:
        badge, verdict = blocks.badge("meets", "Real"), f"{lead}, which is more than luck explains."
    else:
        badge, verdict = blocks.badge("unclear", "Could be luck"), f"{lead}, which luck alone could explain."
    x = explorer.axis("Second setting less the first, on the same fold")
    drawing = figures.paired_differences(gain.differences, gain.mean, (gain.ci_low, gain.ci_high), x)
    test = (
        f"{len(gain.differences):,} paired folds. The solid line is the mean "
        "difference and the band its 95% error bar, "
        "by Nadeau and Bengio's test, which allows for folds sharing their training rows "
        f"(p = {amount(gain.p_value, 2)}). "
        "A band that covers the dashed line at zero could be luck."
    )
    pickers = controls.toolbar(
        controls.select("First setting", "a", names, view.a, style="wide"),
        controls.select("Second setting", "b", names, view.b, style="wide"),
    )
    statement = html.P([badge, " ", verdict], className="statement")
    return blocks.section(
        "Is this gain real?", None, pickers, statement, chart("gain", drawing, verdict), html.P(test, className="terms")
    )


def _mistakes(explorer: Explorer) -> Node:
    rows, setup = (
        {row["mistake"]: row for row in explorer.study.mistakes().to_dicts()},
        explorer.study.about["mistakes"],
    )
    if not rows:
        return blocks.section("Two classic mistakes", "This table has too few separate rows to show them.")

    def outcome(name: str) -> str:
        row = rows[name]
        noise = "" if row["excess"] > 2 * row["error"] else ", no clear inflation here"
        return f"claims {explorer.score(row['claimed'])} against an honest {explorer.score(row['honest'])}{noise}"

    lines = [
        f"Selecting features before the split. Keep the {setup['selected']} best of {setup['noise']:,} columns of pure "
        f"noise, judged on all rows, and cross-validation {outcome('selection-noise')}, where they are chosen inside "
        f"each fold. With the real columns mixed in, it {outcome('selection')}.",
        f"Reporting the best of many settings. The best of {setup['settings']} {outcome('best-of-many')} on a test "
        "set that took no part in the choice.",
    ]
    pair = {key.capitalize(): [row[key] for row in rows.values()] for key in ("claimed", "honest")}
    x = explorer.axis(explorer.metric.capitalize())
    drawing = dumbbells([MISTAKE_NAMES[name] for name in rows], pair, x, explorer.score)
    explanation = (
        f"Each was made on purpose with nearest-neighbour models on {setup['rows']:,} "
        "rows, and averaged over the shuffles."
    )
    return blocks.section(
        "Two classic mistakes",
        explanation,
        blocks.sentences(lines),
        chart("mistakes", drawing, "Claimed and honest scores"),
    )
