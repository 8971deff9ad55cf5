"""Writing a review, and the reviews that bear on a run."""

from datetime import UTC, date, datetime
from typing import Any

import polars as pl

from coverlens.engine.audit.acceptance import acceptable
from coverlens.engine.audit.results import Summary, plain
from coverlens.engine.core.address import Address
from coverlens.engine.core.errors import InputError
from coverlens.engine.core.spec import ReviewSpec
from coverlens.engine.queries.judging import inherited, summary_of
from coverlens.engine.store import Store
from coverlens.engine.store.entry import Entry
from coverlens.engine.store.reviews import Review

KEPT_KEYS = "model", "level", "method", "calibrate", "tolerance", "filters", "verdict", "headline"
KEPT_FIGURES = "n", "covered", "coverage", "ci_low", "ci_high", "mean_width", "interval_score", "mean_size", "set_score"
VERBS = {"approve": "Approved", "reject": "Rejected", "accept": "Accepted a finding", "note": "Noted"}


def add_review(store: Store, entry: Entry, view: Address, spec: ReviewSpec, signed_on: bool = False) -> Review:
    """`view` is the address of the page that it is about."""
    summary = summary_of(store, entry, view)
    document = summary.to_json()
    review = Review(
        kind=spec.kinds[0],
        reviewer=spec.reviewer,
        signed_on=signed_on,
        at=datetime.now(UTC),
        text=" ".join(filter(None, [spec.note, spec.reason])),
        run=entry.id,
        names=list(entry.names),
        run_created=entry.facts["created"],
        link=Address(("runs", entry.id, *view.path[2:]), view.query).href,
        figures={key: document[key] for key in KEPT_KEYS} | {key: document["overall"][key] for key in KEPT_FIGURES},
        finding=_finding(summary, spec.accept) if spec.accept else None,
        until=_day(spec.until) if spec.until else None,
    )
    store.reviews.add(review)
    return review


def _finding(summary: Summary, wanted: str) -> dict[str, Any]:
    findings = acceptable(summary)
    found = [each for each in findings if each.id == wanted]
    found = found or [each for each in findings if wanted.casefold() in each.id.casefold()]
    if len(found) != 1:
        choices = "; ".join(f"“{each.id}”" for each in (found or findings)[:20])
        problem = f"“{wanted}” fits several findings" if found else f"No finding that can fail a check is “{wanted}”"
        raise InputError(f"{problem}. Give one of: {choices}." if choices else f"{problem}, and this view has none.")
    return plain(found[0])


def _day(text: str) -> date:
    try:
        return date.fromisoformat(text.partition(" ")[0].replace("/", "-"))
    except ValueError:
        raise InputError(f"“{text}” is not a date with its year first. Write it as 2030-03-31.") from None


def reviews_of(store: Store, entry: Entry) -> list[Review]:
    """Its own, and the acceptances that it inherits. Oldest first."""
    earlier = [each for each in inherited(store, entry) if each.run != entry.id]
    return sorted([*earlier, *store.reviews.of_run(entry.id)], key=lambda review: review.at)


def review_sentence(review: Review) -> str:
    what = f"Accepted “{review.finding['id']}” until {review.until}" if review.finding else VERBS[review.kind]
    return f"{what}, by {review.signature} on {review.at:%Y-%m-%d at %H:%M} UTC. {review.text}".strip()


def reviews_table(reviews: list[Review]) -> pl.DataFrame:
    """One row for each entry, with the figures as they stood."""
    keys = "at", "kind", "reviewer", "signed_on", "text", "until", "run", "link"
    rows = [
        each.model_dump(mode="json", include=set(keys))
        | {"finding": each.finding and each.finding["id"]}
        | {key: each.figures.get(key) for key in ("level", "verdict", *KEPT_FIGURES)}
        for each in reviews
    ]
    return pl.DataFrame(rows, [*keys, "finding", "level", "verdict", *KEPT_FIGURES], infer_schema_length=None)
