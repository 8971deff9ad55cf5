"""One file's text as dates and times."""

import re
from collections import Counter
from typing import get_args

import polars as pl

from coverlens.engine.core.spec import DateOrder
from coverlens.engine.reading.cells import filled, positions, sample, value_counts
from coverlens.engine.reading.conventions import Context, Votes, chosen
from coverlens.engine.reading.date_numbers import dates_from_numbers
from coverlens.engine.reading.numerals import decimal_votes

_MONTH_NAMES = (
    "january jan januar janvier janv enero ene",
    "february feb februar février févr febrero",
    "march mar märz mär mrz mars marzo",
    "april apr avril avr abril abr",
    "may mai mayo",
    "june jun juni juin junio",
    "july jul juli juillet juil julio",
    "august aug août agosto ago",
    "september sep sept septembre septiembre",
    "october oct oktober okt octobre octubre",
    "november nov novembre noviembre",
    "december dec dezember dez décembre déc diciembre dic",
)
_MONTHS = {word: number for number, words in enumerate(_MONTH_NAMES, start=1) for word in words.split()}
_ZONE_HOURS = {"z": 0, "utc": 0, "gmt": 0, "cet": 1, "cest": 2, "est": -5, "edt": -4, "pst": -8, "pdt": -7}
_CLOCK = (
    r"(?P<hour>[0-9]{1,2})[:.](?P<minute>[0-9]{2})(?:[:.](?P<second>[0-9]{2}(?:[.,][0-9]+)?))? ?(?P<half>[ap]\.?m\.?)?"
)
_PART = r"[0-9]{1,4}|[a-zäéû]{3,10}"
_DATE = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    rf"(?P<a>{_PART})(?:st|nd|rd|th)?(?P<gap>[-/., 年]{{1,2}})(?P<b>{_PART})(?:st|nd|rd|th)?"
    rf"(?:[-/., 月]{{1,2}}(?P<c>[0-9]{{1,4}})日?)?(?:(?:t|,? +| at ){_CLOCK})?"
    rf" ?(?P<zone>{'|'.join(_ZONE_HOURS)})?(?:(?P<east>[-+])(?P<zone_hour>[0-9]{{2}}):?(?P<zone_minute>[0-9]{{2}})?)?$"
)
_LOOKS_DATED = re.compile(
    r"\d[-/.年]\d\d?[-/.月]|^\d{4}[-/]\d\d$|^\d\d?/\d{4}$|[^\W\d]{3}.*\d{4}|\d[- ][^\W\d]{3,}[- ]\d|^\d+\. \d+\. \d"
)
_LOOKS_TIMED = re.compile(r"\d\d?(?::\d\d|\.\d\d\.\d\d)[\d:.]* ?(?:[ap]\.?m\.?)?", re.IGNORECASE)
_ISO_FORMATS = ("%Y-%m-%d", "%Y-%m-%d %H:%M:%S%.f", "%Y-%m-%dT%H:%M:%S%.f")


def may_be_dates(text: pl.Series) -> bool:
    cells = sample(text).to_list()
    return sum(len(cell) < 50 and _LOOKS_DATED.search(cell) is not None for cell in cells) > 0.6 * len(cells)


def may_be_times(text: pl.Series) -> bool:
    cells = sample(text).to_list()
    return sum(_LOOKS_TIMED.fullmatch(cell) is not None for cell in cells) > 0.6 * len(cells)


def parse_dates(name: str, text: pl.Series, context: Context) -> pl.Series:
    if text.dtype != pl.String:
        return text if text.dtype == pl.Datetime else dates_from_numbers(text)
    if (dates := _iso(text)) is not None:
        return dates
    cells = _split(value_counts(text))
    day_first = _date_order(name, cells, context) == "day-first"
    swapped = pl.col("open") & (not day_first)
    month, day = (pl.when(swapped).then(one).otherwise(other) for one, other in (("day", "month"), ("month", "day")))
    date = pl.format("{}-{}-{}", "year", month, day).str.to_datetime("%Y-%m-%d", time_unit="us", strict=False)
    seconds = pl.when(pl.col("hour").is_null()).then(0).otherwise(_seconds()) - pl.col("offset").fill_null(0)
    dates = cells.select(date + pl.duration(microseconds=(seconds * 1e6).round().cast(pl.Int64))).to_series()
    if filled(cells["offset"]):
        context.notes.about(name, "Times with a time zone were converted to UTC in {}.")
    return dates.gather(positions(text, cells["value"]))


def parse_times(text: pl.Series) -> pl.Series:
    """Times of day as hours since midnight."""
    distinct = text.drop_nulls().unique()
    parts = distinct.str.to_lowercase().str.extract_groups(f"^{_CLOCK}$").struct.unnest()
    return parts.select(_seconds() / 3600).to_series().gather(positions(text, distinct))


def order_votes(text: pl.Series) -> Votes:
    return _votes(_split(value_counts(text))) if may_be_dates(text) else Counter()


def _iso(text: pl.Series) -> pl.Series | None:
    """The fast path, for a column written throughout as programs write dates."""
    head = text.drop_nulls().head(20)
    if not head.str.contains("^[0-9]{4}-").all():
        return None
    for spelling in _ISO_FORMATS:
        if not head.str.to_datetime(spelling, strict=False).has_nulls():
            dates = text.str.to_datetime(spelling, time_unit="us", strict=False, cache=False)
            if dates.null_count() == text.null_count() and (dates.dt.year() >= 1000).all():
                return dates
    return None


def _whole(part: str) -> pl.Expr:
    return pl.col(part).cast(pl.Int64, strict=False)


def _seconds() -> pl.Expr:
    half = pl.col("half").str.head(1)
    hour = pl.when(half.is_null()).then(_whole("hour")).otherwise(_whole("hour") % 12 + 12 * (half == "p"))
    second = pl.col("second").str.replace(",", ".", literal=True).cast(pl.Float64).fill_null(0)
    seconds = hour * 3600 + _whole("minute") * 60 + second
    return pl.when((_whole("minute") < 60) & (second < 61) & (seconds <= 86_400)).then(seconds)


def _split(cells: pl.DataFrame) -> pl.DataFrame:
    """Each value's parts. Where `open` is true, `day` and `month` are a day-first reading that may be swapped."""
    parts = cells.with_columns(parts=pl.col("value").str.to_lowercase().str.extract_groups(_DATE)).unnest("parts")
    a, b, c = _whole("a"), _whole("b"), _whole("c")
    name_a, name_b = (pl.col(part).replace_strict(_MONTHS, default=None, return_dtype=pl.Int64) for part in "ab")
    size_a, size_b, size_c = (pl.col(part).str.len_bytes() for part in "abc")
    year_first, no_day = a.is_not_null() & (size_a == 4), c.is_null()
    is_version = (pl.col("gap") == ".") & (size_c == 2) & ((size_a == 1) | (size_b == 1))
    year = (
        pl.when(no_day & (pl.col("gap") == ".") | is_version.fill_null(False))
        .then(None)
        .when(year_first)
        .then(a)
        .when(no_day)
        .then(b)
        .when(size_c == 2)
        .then(c + pl.when(c < 50).then(2000).otherwise(1900))
        .otherwise(c)
    )
    month = pl.coalesce(name_a, name_b, pl.when(no_day & ~year_first).then(a).otherwise(b))
    day = pl.when(no_day).then(1).when(year_first).then(c).when(name_a.is_not_null()).then(b).otherwise(a)
    shift = (_whole("zone_hour") * 3600 + _whole("zone_minute").fill_null(0) * 60) * pl.when(
        pl.col("east") == "-"
    ).then(-1).otherwise(1)
    named_shift = pl.col("zone").replace_strict(_ZONE_HOURS, default=None, return_dtype=pl.Int64) * 3600
    return parts.select(
        "value",
        "rows",
        "gap",
        "hour",
        "minute",
        "second",
        "half",
        year=pl.when(year.is_between(1000, 9999) & (pl.col("east").is_null() | pl.col("hour").is_not_null())).then(
            year
        ),
        month=month,
        day=day,
        open=~year_first & ~no_day & a.is_not_null() & b.is_not_null(),
        offset=pl.coalesce(shift, named_shift),
    ).filter(pl.col("year").is_not_null())


def _votes(cells: pl.DataFrame) -> Votes:
    def rows(day: str, month: str) -> int:
        return int(cells.filter("open", pl.col(day).is_between(13, 31), pl.col(month) <= 12)["rows"].sum())

    return +Counter({"day-first": rows("day", "month"), "month-first": rows("month", "day")})


def _date_order(name: str, cells: pl.DataFrame, context: Context) -> str:
    votes = _votes(cells)
    day, month = pl.col("day"), pl.col("month")
    doubtful = cells.filter("open", day.is_between(1, 12), month.is_between(1, 12), day != month).sort("value")
    if doubtful.is_empty() and not votes:
        return "day-first"
    # A 13th month is impossible, so a single such cell outweighs any number of doubtful ones.
    order = chosen(votes, 0, context.column.date_order)
    if order is None and not votes:
        order = context.file_convention(order_votes)
        # Nobody who writes dates with points, or numbers with a decimal comma, puts the month first.
        if order is None and (
            doubtful["gap"].str.starts_with(".").all() or context.file_convention(decimal_votes) == ","
        ):
            order = "day-first"
    if order is None:
        value = (cells if doubtful.is_empty() else doubtful)["value"][0]
        order = context.undecided(
            name, value, "read with the day or the month first", "date_order", get_args(DateOrder)
        )
    context.notes.about(name, f"Dates were read with the {order.removesuffix('-first')} first in {{}}.")
    context.decided.setdefault("date_order", order)
    return order
