"""Commands that take a run further: new rows, reviews, and evidence for others."""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument

from coverlens.dashboard.cli import options as o
from coverlens.dashboard.cli.output import print_json, print_list, print_paragraph, printable, progress_bar
from coverlens.dashboard.cli.using import context_of
from coverlens.engine.audit.acceptance import acceptable
from coverlens.engine.core.address import Address
from coverlens.engine.core.errors import InputError
from coverlens.engine.core.spec import ReviewSpec, Trust, ViewSpec, given
from coverlens.engine.core.text import counted
from coverlens.engine.queries.judging import summary_of
from coverlens.engine.store import Store


@o.flags_of(Trust)
@o.flags_of(ViewSpec, "model", "level", "method", "calibrate")
def predict(
    run: Annotated[str, Argument(metavar="RUN|MARGINS.json", help="A run's id or name, or a mend's exported margins.")],
    new: Annotated[Path, Argument(metavar="NEW", help="A table of new rows. It needs no target.")],
    output: o.Output,
    **flags: Any,
) -> None:
    """Write new rows with their intervals or sets, as .parquet or .csv."""
    from coverlens.engine.queries.predicting import predictor_in, predictor_of, save_predictions

    store, trusted = Store(), flags.pop("trust") or ()
    if (is_file := run.lower().endswith(".json") and not store.runs.named(run)) and given(flags):
        raise InputError("Margins hold at their own level and method, so they take no others.")
    predictor = predictor_in(Path(run), store, trusted) if is_file else predictor_of(context_of(run, flags), trusted)
    with progress_bar() as progress:
        predicted = save_predictions(predictor, new, output, store, progress)
    print(f"Wrote {counted(predicted.counts['rows'], 'row')} to {output}", flush=True)
    for remark in predicted.remarks():
        print(printable(remark), file=sys.stderr)


@o.flags_of(ViewSpec)
@o.flags_of(ReviewSpec)
def review(run: o.RunName, as_json: o.Json = False, **flags: Any) -> None:
    """Approve or reject a run, accept a finding, or leave a note. With none of those, list the entries."""
    from coverlens.engine.queries.reviewing import add_review, review_sentence, reviews_of

    store, keys = Store(), given({key: flags.pop(key) for key in ReviewSpec.flags()})
    entry, view = store.runs.find(run), Address.of_view(**flags)
    added = add_review(store, entry, view, ReviewSpec.parse(keys)) if keys else None
    reviews = [added] if added else reviews_of(store, entry)
    if as_json:
        entries = [each.model_dump(mode="json") for each in reviews]
        print_json(entries[0] if added else entries)
    elif added:
        print_paragraph(review_sentence(added) + " That date has passed." * bool(added.until and not added.is_in_force))
    else:
        print(printable(f"Run {entry.id} “{entry.name}” has {counted(len(reviews), 'entry', 'entries')}."))
        print_list("Entries", [*map(review_sentence, reviews)])
        print_list("Findings that can be accepted", [each.id for each in acceptable(summary_of(store, entry, view))])


def bundle(run: o.RunName, output: o.Output) -> None:
    """Write what an outside auditor needs, as one .zip: every stored row, the report, the reviews and a spec."""
    from coverlens.dashboard.bundle import save_bundle

    fingerprint = save_bundle(context_of(run, {}), output)
    print(f"Wrote {output}, with every stored row and column.\nFingerprint, to send apart from it: {fingerprint}")


def verify(file: Annotated[Path, Argument(metavar="BUNDLE.zip")], as_json: o.Json = False) -> None:
    """Work out a bundle's figures again from its rows, and exit 1 if anything was altered."""
    from coverlens.engine.bundles import verifying

    result = verifying.verify(file)
    if as_json:
        print_json({"passed": result.passed} | asdict(result))
    else:
        print_paragraph(f"{result.sentence} {result.headline}" if result.passed else result.sentence)
        print(f"Fingerprint: {result.fingerprint}")
        print_list("Problems", result.problems)
    raise typer.Exit(0 if result.passed else 1)
