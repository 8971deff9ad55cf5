"""One file's text as numbers: signs, digit grouping and decimal marks. UnitsOfMeasure are only split off here."""

import re
from collections import Counter
from dataclasses import dataclass, replace

import polars as pl

from coverlens.engine.reading.cells import filled, nulled, positions, sample, value_counts
from coverlens.engine.reading.conventions import Context, Votes, agreed, chosen
from coverlens.engine.reading.units import CURRENCY

# Written so that Python and Polars read them alike. Explicit ranges compile far faster than Unicode classes.
_WORD = r"""[^0-9 .,:;()<>=+*&|_"'−–-]"""
_NUMERAL = (
    rf"^(?P<open>\()?(?P<sign>[-+−–])? ?(?P<before>{CURRENCY})? ?(?P<inner>[-−–(])?"
    r"(?P<digits>[0-9](?:[0-9.,'’ ]*[0-9])?|[.,][0-9]+)(?P<power>[eE][-+]?[0-9]+)?(?:\.|[.,/]-)?"
    rf"(?P<shut>\))? ?(?P<after>{_WORD}+[23]?\.?(?: ?{_WORD}+\.?)?)?(?P<close>[)-])?$"
)
_LOOKS_NUMERIC = re.compile(rf"[-+−–( ]*(?:{CURRENCY})?[-−–( ]*[.,]?\d")
_LOOKALIKES = dict(
    zip("\u00a0\u202f\u2009０１２３４５６７８９．，－٠١٢٣٤٥٦٧٨٩٫", "   0123456789.,-0123456789.", strict=True)
)
_PLAIN_DECIMAL = r"^[-+]?[0-9]*[.,][0-9]+(?:[eE][-+]?[0-9]+)?$"
_DOUBTFUL = r"^[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}$"


def _pattern(decimal: str, group: str) -> str:
    groups = rf"[1-9][0-9]{{0,2}}(?:[{group}'’ ][0-9]{{3}})+|[1-9][0-9]?(?:[{group} ][0-9]{{2}})+[{group} ][0-9]{{3}}"
    return rf"^(?:[0-9]*|{groups})(?:[{decimal}][0-9]+)?$"


_FITS = {".": _pattern(".", ","), ",": _pattern(",", ".")}


@dataclass(frozen=True)
class Numerals:
    values: pl.Series
    affixes: pl.Series | None = None
    """For each row, the text before and after its number, joined by a line break. Null for a bare number."""
    grouped: bool = False


def may_be_numbers(text: pl.Series) -> bool:
    cells = sample(text).to_list()
    return sum(_LOOKS_NUMERIC.match(cell) is not None for cell in cells) >= 0.3 * len(cells)


def parse_numerals(name: str, text: pl.Series, context: Context) -> Numerals:
    if text.dtype != pl.String:
        return Numerals(text)
    examples = sample(text)
    if (whole := _plain_integers(text, examples)) is not None:
        return Numerals(whole)
    if (mark := _evident_mark(examples, context)) is None:
        cells = _split(value_counts(text))
        return _numerals(text, cells, _decimal_mark(name, cells, context))
    # A cast is many times faster than the pattern, so only the cells that it cannot read meet the pattern.
    plain = _plain_decimals(text, _note_mark(name, mark, context))
    if filled(plain) == filled(text):
        return Numerals(plain)
    rest = nulled(text, plain.is_not_null())
    others = _numerals(rest, _split(value_counts(rest)), mark)
    return replace(others, values=plain.zip_with(plain.is_not_null(), others.values))


def _numerals(text: pl.Series, cells: pl.DataFrame, mark: str) -> Numerals:
    digits = pl.col("digits")
    cleaned = (
        pl.when(pl.col(".") & (~pl.col(",") | (mark == ".")))
        .then(digits.str.replace_all("[,'’ ]", ""))
        .when(pl.col(","))
        .then(digits.str.replace_all("[.'’ ]", "").str.replace(",", ".", literal=True))
    )
    cells = cells.with_columns(cleaned=cleaned)
    size = (pl.col("cleaned") + pl.col("power").fill_null("")).cast(pl.Float64, strict=False)
    affix = pl.col("before").fill_null("") + "\n" + pl.col("after").fill_null("")
    results = cells.select(
        number=pl.coalesce(pl.when("negative").then(-size).otherwise(size), _infinity(pl.col("value"))),
        affix=pl.when(pl.col("cleaned").is_not_null() & (affix != "\n")).then(affix),
        grouped=pl.col("cleaned").str.len_chars() < digits.str.len_chars(),
    )
    rows = positions(text, cells["value"])
    affixes = results["affix"].gather(rows) if filled(results["affix"]) else None
    return Numerals(results["number"].gather(rows), affixes, results["grouped"].any())


def decimal_votes(text: pl.Series) -> Votes:
    cells = _split(value_counts(text))
    numeric = cells.filter(pl.col(".") | pl.col(","))
    return _votes(cells) if numeric["rows"].sum() > 0.6 * len(text) else Counter()


def _plain_integers(text: pl.Series, examples: pl.Series) -> pl.Series | None:
    """The fast path for whole numbers among cells that hold no number at all."""
    if filled(examples.cast(pl.Int64, strict=False)) < len(examples) / 2:
        return None
    whole = text.cast(pl.Int64, strict=False)
    if filled(whole) < filled(text) and text.filter(whole.is_null()).str.contains(r"\d|∞|(?i)inf").any():
        return None
    return whole


def _evident_mark(examples: pl.Series, context: Context) -> str | None:
    """The decimal mark, if a sample of the column shows it beyond doubt."""
    telling = examples.filter(examples.str.contains(_PLAIN_DECIMAL) & ~examples.str.contains(_DOUBTFUL))
    commas = telling.str.contains(",", literal=True).sum()
    mark = "," if commas else "."
    is_evident = len(telling) > len(examples) / 4 and commas in (0, len(telling))
    return mark if is_evident and context.column.decimal in (None, mark) else None


def _plain_decimals(text: pl.Series, mark: str) -> pl.Series:
    if mark == ",":
        text = nulled(text, text.str.contains(".", literal=True)).str.replace(",", ".", literal=True)
    return text.cast(pl.Float64, strict=False).fill_nan(None)


def _infinity(text: pl.Expr) -> pl.Expr:
    spelled = text.str.replace_many(["∞", "−"], ["inf", "-"]).cast(pl.Float64, strict=False)
    return pl.when(spelled.is_infinite()).then(spelled)


def _split(cells: pl.DataFrame) -> pl.DataFrame:
    """The parts of each value, and in the columns "." and "," whether it makes sense with that decimal mark."""
    parts = cells.with_columns(parts=pl.col("value").str.replace_many(_LOOKALIKES).str.extract_groups(_NUMERAL))
    signs = pl.concat_str("open", "sign", "inner", "shut", "close", ignore_nulls=True)
    valid = signs.is_in(["", "+", "-", "−", "–", "()"])
    return parts.unnest("parts").select(
        "value",
        "rows",
        "before",
        "digits",
        "power",
        "after",
        *(
            (valid & pl.col("digits").str.contains(pattern)).fill_null(False).alias(mark)
            for mark, pattern in _FITS.items()
        ),
        negative=~signs.is_in(["", "+"]),
    )


def _votes(cells: pl.DataFrame) -> Votes:
    telling = cells.filter(pl.col(".") != pl.col(","))
    return +Counter({mark: int(telling.filter(pl.col(mark))["rows"].sum()) for mark in _FITS})


def _decimal_mark(name: str, cells: pl.DataFrame, context: Context) -> str:
    """The mark by which to read cells such as 1.234. Every other cell shows its own."""
    votes = _votes(cells)
    doubtful = cells.filter(pl.col("digits").str.contains(_DOUBTFUL)).sort("value")
    if doubtful.is_empty():
        return _note_mark(name, mark, context) if (mark := agreed(votes)) else "."
    # A workbook's true numbers arrive with a point and no trailing zero, whatever the user's language.
    if context.sheet.saved_as == "workbook" and doubtful["value"].str.contains(r"^-?[0-9]+\.[0-9]+[1-9]$").all():
        return _note_mark(name, agreed(votes) or ".", context)
    value, digits = doubtful["value"][0], doubtful["digits"][0]
    mark = chosen(votes, int(doubtful["rows"].sum()), context.column.decimal)
    if mark is None and not votes:
        mark = _likely_mark(cells, doubtful["digits"], context)
    if mark is None:
        readings = f"about {float(digits.replace(',', '.')):.1f} or {re.sub('[.,]', '', digits)}"
        mark = context.undecided(name, value, readings, "decimal", (".", ","))
    return _note_mark(name, mark, context)


def _likely_mark(cells: pl.DataFrame, doubtful: pl.Series, context: Context) -> str | None:
    """For a column in which no cell shows the mark: what the file suggests, unless the column speaks against it."""
    suggested = context.file_convention(decimal_votes)
    # Where decimals are commas, programs separate cells with semicolons.
    if context.sheet.saved_as != "delimited" or cells["before"].is_in(["$", "£", "₹"]).any():
        suggested = suggested or "."
    # Beside 950, 1,250 is a thousand and more: with three decimals, the first would be written 950,000.
    bare = cells["digits"].filter(cells["digits"].str.contains("^[1-9][0-9]*$")).str.len_bytes()
    hundreds = (bare == 3).sum()
    is_padded = len(bare) > 0 and doubtful.str.ends_with("0").any()
    if not (hundreds or is_padded) or (bare > 3).any():
        return suggested
    if_grouped = "." if "," in doubtful[0] else ","
    if suggested in (None, if_grouped):
        return if_grouped
    return None if hundreds >= 3 or (hundreds and is_padded) else suggested


def _note_mark(name: str, mark: str, context: Context) -> str:
    context.decided.setdefault("decimal", mark)
    if mark == ",":
        context.notes.about(name, "Numbers were read with a decimal comma, so 1,5 is one and a half, in {}.")
    return mark
