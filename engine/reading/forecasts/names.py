"""What forecasting tools call their columns."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from coverlens.engine.core.errors import InputError
from coverlens.engine.core.flags import setting
from coverlens.engine.core.names import resolve_column
from coverlens.engine.core.quantiles import DIGITS, MEDIAN, MODEL, ends_of, levels_among
from coverlens.engine.core.spec import Layout

QUANTILE = "quantile_level", "quantile", "output_type_id", "quantiles"
VALUE = "predicted", "prediction", "value", "forecast"
OUTPUT_TYPE = "output_type", "type"
MODELS = MODEL, "model", "model_id", "model_name"
ACTUAL = "y", "observed", "true_value", "truth", "actual", "actuals", "observation", "y_true", "oracle_value"
TIME = "target_end_date", "target_date", "ds"
ORIGIN = "cutoff", "forecast_date", "reference_date", "origin_date"
SERIES = "unique_id", "location"
TARGETS = "target_variable", "target_type", "target", "variable"
HORIZON = "horizon"
PROPHET = "yhat_lower", "yhat_upper"

_NUMBER = r"\d+(?:[.,]\d+)?"
_END = r"lo|hi|lower|upper"
_BOUND = re.compile(rf"(?:(?P<of>.*?)[-_. ])??(?P<end>{_END})[-_. ]?(?P<level>{_NUMBER})%?", re.IGNORECASE)
_SKTIME_BOUND = re.compile(r"(?P<of>.*) (?P<level>0[.,]\d+) (?P<end>lower|upper)")
_QUANTILE = re.compile(
    rf"(?:(?P<of>.*?)[-_. ])??(?:(?:q|ql|p|quantile|percentile)[-_. ]?(?P<marked>{_NUMBER})%?"
    rf"|(?P<share>0[.,]\d+)|(?P<percent>{_NUMBER}) ?%)",
    re.IGNORECASE,
)


@dataclass
class Family:
    """The columns that one model, or one variable, has in a wide table."""

    quantiles: dict[float, str] = field(default_factory=dict)
    points: list[str] = field(default_factory=list)
    is_model: bool = False
    """Whether the names are those of a tool whose prefix is always a model."""
    is_variable: bool = False


def known(wanted: Sequence[str], names: Iterable[str]) -> str | None:
    """The first of the usual names that a column has, in any letter case and with spaces for underscores."""
    spelt = {re.sub("[ _]", "", name).casefold(): name for name in names}
    return next((spelt[key] for each in wanted if (key := each.replace("_", "")) in spelt), None)


def long_columns(names: Sequence[str], layout: Layout) -> tuple[str, str] | None:
    """Those of the quantile's level and its value, if each quantile has a row."""
    if layout.quantile and layout.value:
        return resolve_column(layout.quantile, names), resolve_column(layout.value, names)
    quantile, value = known(QUANTILE, names), known(VALUE, names)
    return (quantile, value) if quantile and value else None


def is_prophet(names: Sequence[str]) -> bool:
    return all(known([name], names) for name in PROPHET)


def is_backtest(names: Sequence[str]) -> bool:
    return bool(long_columns(names, Layout()) or is_prophet(names) or families(names, None))


def families(names: Sequence[str], level: float | None) -> dict[str, Family]:
    """By their common prefix. `level` is that of Prophet's bounds."""
    found: dict[str, Family] = {}
    for name in names:
        if parsed := _parsed(name):
            prefix, quantile = parsed
            family = found.setdefault(prefix, Family())
            family.quantiles.setdefault(round(quantile, DIGITS), name)
            family.is_model |= bool(re.search(r"-(lo|hi)-\d", name))
            family.is_variable |= bool(re.search(r" 0[.,]\d+( lower| upper)?$", name))
    for prefix, family in found.items():
        stems = [prefix + mark for mark in "-_. "] if prefix else [""]
        if median := known([f"{stem}median".casefold() for stem in stems], names):
            family.quantiles.setdefault(MEDIAN, median)
        points = [prefix, *(stem + word for stem in stems for word in ("point", "mean", "median"))]
        family.points = [name for name in names if prefix and name in points]
    found = {prefix: family for prefix, family in found.items() if levels_among(family.quantiles)}
    return found or ({"Prophet": _prophet(names, level)} if is_prophet(names) else {})


def _parsed(name: str) -> tuple[str, float] | None:
    if bound := _SKTIME_BOUND.fullmatch(name) or _BOUND.fullmatch(name):
        level = float(bound["level"].replace(",", "."))
        level = level if level < 1 else level / 100
        is_upper = bound["end"].lower() in ("hi", "upper")
        # The 7 of “lower_7” is a horizon, unless it is written as forecasting libraries write levels.
        is_level = 0.5 <= level < 1 or (0 < level < 1 and (bound.re is _SKTIME_BOUND or "-" in name))
        return (bound["of"] or "", ends_of(level)[is_upper]) if is_level else None
    if not (found := _QUANTILE.fullmatch(name)):
        return None
    digits = (found["marked"] or found["share"] or found["percent"]).replace(",", ".")
    if digits.startswith("0.") and not name.endswith("%"):
        quantile = float(digits)
    else:  # 05 and 2.5 are percentages, and 025 is decimals
        quantile = float(f"0.{digits}") if digits.isdigit() and len(digits) > 2 else float(digits) / 100
    return (found["of"] or "", quantile) if 0 < quantile < 1 else None


def _prophet(names: Sequence[str], level: float | None) -> Family:
    if level is None:
        raise InputError(
            f"This is Prophet's output, which does not record its level. Give its interval_width: "
            f"{setting('level', 0.8)} unless you changed it."
        )
    bounds = [str(known([name], names)) for name in PROPHET]
    parts = [name.removesuffix("_lower") for name in bounds[:1] + [name for name in names if name.endswith("_lower")]]
    components = [name for name in names if re.sub("_(lower|upper)$", "", name) in parts]
    return Family(dict(zip(ends_of(level), bounds, strict=True)), components, is_model=True)
