"""What the text around a number means: a currency, a unit, or a multiplier such as the k of 5k."""

from collections import Counter
from dataclasses import dataclass, field

CURRENCY = (
    r"(?:US|[ACRS]|AU|CA|NZ|HK)?\$|[€£¥￥₹₽₩₺₪₫₱₦₾฿]|Rs\.?|Rp\.?|kr\.?|Fr\.|"
    r"USD|EUR|GBP|INR|JPY|CNY|CHF|CAD|AUD|BRL|SEK|NOK|DKK|PLN|ZAR|MXN|RUB|AED|PKR"
)
_SYNONYMS = {
    "$": "usd us$ dollar",
    "€": "eur euro",
    "£": "gbp",
    "₹": "inr rs rupee",
    "%": "percent pct",
    "km": "kms kilometer kilometre",
    "mi": "mile",
    "m": "meter metre",
    "ft": "feet foot",
    "in": "inch inches",
    "kg": "kgs kilo kilogram",
    "g": "gram",
    "lb": "lbs",
    "l": "liter litre",
    "s": "sec second",
    "min": "minute",
    "h": "hr hour",
    "day": "",
    "week": "wk",
    "month": "",
    "year": "yr",
    "m²": "m2 sqm",
    "ft²": "ft2 sqft",
    "hp": "bhp",
    "°c": "℃",
    "°f": "℉",
}
_SPELLINGS = {word: unit for unit, words in _SYNONYMS.items() for word in [unit, *words.split()]}
_MEASURES: list[dict[str, float]] = [
    {"mm": 0.001, "cm": 0.01, "m": 1, "km": 1000, "in": 0.0254, "ft": 0.3048, "mi": 1609.344},
    {"mg": 0.001, "g": 1, "kg": 1000, "oz": 28.349523125, "lb": 453.59237},
    {"ml": 1, "cc": 1, "l": 1000},
    {"ms": 0.001, "s": 1, "min": 60, "h": 3600, "day": 86_400, "week": 604_800, "month": 2_629_800, "year": 31_557_600},
    {"kb": 1, "mb": 1e3, "gb": 1e6, "tb": 1e9},
    {"m²": 1, "ft²": 0.09290304},
]
_MULTIPLIER_WORDS = {"thousand": 1e3, "lakh": 1e5, "lac": 1e5, "million": 1e6, "mn": 1e6, "mio": 1e6} | {
    "crore": 1e7,
    "cr": 1e7,
    "billion": 1e9,
    "bn": 1e9,
}
_MULTIPLIER_LETTERS = {"k": 1e3, "m": 1e6, "b": 1e9}

type Affix = tuple[str, str]
"""The text before a number and the text after it."""


@dataclass(frozen=True)
class UnitsOfMeasure:
    factors: dict[Affix, float] = field(default_factory=dict)
    """What to multiply by, for each affix that can be brought to the main unit."""
    main: str = ""
    converted: tuple[str, ...] = ()
    multipliers: tuple[str, ...] = ()
    clashing: tuple[str, ...] = ()
    """Units that cannot be brought to the main one."""


def reconcile(rows: dict[Affix, int]) -> UnitsOfMeasure:
    """How to bring a column to one unit, given how many rows carry each affix."""
    multipliers = _multipliers(list(rows))
    meanings = {affix: _meaning(affix, multipliers) for affix in rows}
    usage: Counter[str] = Counter()
    for affix, (unit, _) in sorted(meanings.items()):
        if unit:
            usage[unit] += rows[affix]
    main = max(usage, key=usage.__getitem__, default="")
    sizes = next((measure for measure in _MEASURES if main in measure), {main: 1})
    rates = {unit: size / sizes[main] for unit, size in sizes.items()} | {"": 1}
    return UnitsOfMeasure(
        {affix: multipliers.get(word, 1) * rates[unit] for affix, (unit, word) in meanings.items() if unit in rates},
        main,
        converted=tuple(unit for unit in usage if unit != main and unit in rates),
        multipliers=tuple(sorted({word for _, word in meanings.values() if word})),
        clashing=tuple(unit for unit, _ in usage.most_common() if unit not in rates),
    )


def is_measure(unit: str) -> bool:
    return unit in _SPELLINGS or any(unit in measure for measure in _MEASURES)


def _multipliers(affixes: list[Affix]) -> dict[str, float]:
    """A letter on every row is a unit (metres, kelvins). Beside a currency, a k or bare numbers, it multiplies."""
    endings = {after for _, after in affixes}
    letters = {after.split()[0].lower() for after in endings if after} & set(_MULTIPLIER_LETTERS)
    priced = any(before or (after[1:2] == " ") for before, after in affixes)
    beside_others = len({after.lower() for after in endings}) > 1 and ("k" in letters or "M" in endings)
    return _MULTIPLIER_WORDS | (_MULTIPLIER_LETTERS if priced or beside_others else {})


def _meaning(affix: Affix, multipliers: dict[str, float]) -> tuple[str, str]:
    """The unit in its standard spelling, and the multiplier."""
    before, after = affix
    words = after.lower().replace(".", " ").split()
    multiplier = (
        words.pop(0).removesuffix("s")
        if words and words[0].removesuffix("s") in multipliers and words[0] != "ms"
        else ""
    )
    parts = (_standard(before.lower().rstrip(".")), _standard("".join(words)))
    return " ".join(dict.fromkeys(filter(None, parts))), multiplier


def _standard(unit: str) -> str:
    singular = unit.removesuffix("s") if len(unit) > 2 else unit
    return _SPELLINGS.get(unit) or _SPELLINGS.get(singular) or singular
