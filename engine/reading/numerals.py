"""One file's text as numbers: signs, digit grouping and decimal marks. Units are only split off here."""

import re
from collections import Counter
from dataclasses import dataclass

import polars as pl

from engine.reading.cells import filled, sample, spread, tally
from engine.reading.conventions import Context, Votes, agreed, chosen
from engine.reading.units import CURRENCY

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
    if (plain := _plain(name, text, context)) is not None:
        return Numerals(plain)
    cells = _split(tally(text))
    mark = _decimal_mark(name, cells, context)
    point, digits = pl.col(".") & (~pl.col(",") | (mark == ".")), pl.col("digits")
    cleaned = (
        pl.when(point)
        .then(digits.str.replace_all("[,'’ ]", ""))
        .when(pl.col(","))
        .then(digits.str.replace_all("[.'’ ]", "").str.replace(",", ".", literal=True))
    )
    size = (cleaned + pl.col("power").fill_null("")).cast(pl.Float64, strict=False)
    affix = pl.col("before").fill_null("") + "\n" + pl.col("after").fill_null("")
    cells = cells.select(
        "value",
        number=pl.coalesce(pl.when("negative").then(-size).otherwise(size), _infinity(pl.col("value"))),
        affix=pl.when(size.is_not_null() & (affix != "\n")).then(affix),
        grouped=cleaned.str.len_chars() < digits.str.len_chars(),
    )
    affixes = spread(text, cells["value"], cells["affix"]) if filled(cells["affix"]) else None
    return Numerals(spread(text, cells["value"], cells["number"]), affixes, cells["grouped"].any())


def decimal_votes(text: pl.Series) -> Votes:
    cells = _split(tally(text))
    numeric = cells.filter(pl.col(".") | pl.col(","))
    return _votes(cells) if numeric["rows"].sum() > 0.6 * len(text) else Counter()


def _plain(name: str, text: pl.Series, context: Context) -> pl.Series | None:
    """The fast path, for a column whose every cell is a bare number with an evident decimal mark."""
    head = text.drop_nulls().head(50)
    if not head.cast(pl.Int64, strict=False).has_nulls():
        whole = text.cast(pl.Int64, strict=False)
        if whole.null_count() == text.null_count():
            return whole
    has_commas = head.str.contains(",", literal=True).any()
    if filled(_floats(head, has_commas)) < len(head):
        return None
    values = _floats(text, has_commas)
    if values.null_count() > text.null_count():
        return None
    mark = "," if has_commas else "."
    if context.reading.decimal not in (None, mark) or (has_commas and text.str.contains(".", literal=True).any()):
        return None
    cells = sample(text)
    if not (cells.str.contains(mark, literal=True) & ~cells.str.contains(_DOUBTFUL)).any():
        return None
    _note_mark(name, mark, context)
    return values.fill_nan(None)


def _floats(text: pl.Series, has_commas: bool) -> pl.Series:
    return (text.str.replace(",", ".", literal=True) if has_commas else text).cast(pl.Float64, strict=False)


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
        return _note_mark(name, agreed(votes) or ".", context)
    value, digits = doubtful["value"][0], doubtful["digits"][0]
    is_cell_value = context.sheet.origin == "workbook" and value.lstrip("-") == digits and "." in digits
    mark = chosen(votes, int(doubtful["rows"].sum()), None if is_cell_value else context.reading.decimal)
    if mark is None and is_cell_value:
        mark = "."
    if mark is None and not votes:
        mark = context.habit(decimal_votes) or _likely_mark(cells, digits, context)
    if mark is None:
        small, large = digits.replace(",", "."), re.sub("[.,]", "", digits)
        readings = f"about {float(small):.1f} or {large}"
        mark = context.undecided(name, value, readings, '--decimal "." or --decimal ","', guess=".")
    return _note_mark(name, mark, context)


def _likely_mark(cells: pl.DataFrame, doubtful: str, context: Context) -> str | None:
    # Where decimals are commas, programs separate cells with semicolons.
    if context.sheet.origin in ("comma-separated", "workbook") or cells["before"].is_in(["$", "£", "₹"]).any():
        return "."
    # Beside 950, 1,250 is a thousand and more: with three decimals, the first would be written 950,000.
    if cells["digits"].str.contains("^[1-9][0-9]{2}$").any() and not cells["digits"].str.contains("^[0-9]{4}").any():
        return "." if "," in doubtful else ","
    return None


def _note_mark(name: str, mark: str, context: Context) -> str:
    if mark == ",":
        context.notes.about(name, "Numbers were read with a decimal comma, so 1,5 is one and a half, in {}.")
    return mark
