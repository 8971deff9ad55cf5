"""Categories: one spelling for each label."""

import polars as pl

from coverlens.engine.core.text import quoted
from coverlens.engine.reading.cells import value_counts
from coverlens.engine.reading.notes import Notes

_YES_AND_NO = {"true": "yes", "false": "no"}


def merge_spellings(
    name: str, text: pl.Series, distinct: pl.Series, notes: Notes, known: list[str]
) -> tuple[pl.Series, list[str]]:
    """Labels that differ only in case or spaces take their known spelling, or else their commonest. Gives those too."""
    if ((composed := distinct.str.normalize("NFC")) != distinct).any():  # macOS stores accents as separate characters
        return merge_spellings(name, text.replace(distinct, composed), composed.unique(), notes, known)
    labels = pl.concat([pl.Series(known, dtype=pl.String), distinct]).unique().to_frame("value")
    key = pl.col("value").str.normalize("NFKC").str.to_lowercase().str.replace_all(r"\s+", " ")
    labels = labels.with_columns(key=key)
    if labels["key"].is_in([*_YES_AND_NO, *_YES_AND_NO.values()]).all():
        labels = labels.with_columns(pl.col("key").replace(_YES_AND_NO))
    variants = labels.filter(pl.col("key").is_duplicated())
    if variants.is_empty():
        return text, labels["value"].sort().to_list()
    rows = pl.when(pl.col("value").is_in(known)).then(len(text) + 1).otherwise("rows")
    variants = variants.join(value_counts(text), on="value", how="left").sort(rows, "value", descending=[True, False])
    changes = variants.with_columns(usual=pl.col("value").first().over("key")).filter(
        pl.col("value") != pl.col("usual")
    )
    spellings = labels.join(changes, on="value", how="anti")["value"].sort().to_list()
    detail = f"{quoted(changes['value'][0])} with {quoted(changes['usual'][0])}"
    if changes.height > 1:
        detail += f" and {changes.height - 1:,} more"
    notes.about(name, "Spellings of one label that differ in letter case or spaces were merged in {}.", detail)
    return text.replace(changes["value"], changes["usual"]), spellings
