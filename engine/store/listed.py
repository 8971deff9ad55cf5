"""The few facts in a manifest that listings show. Every page reads those of every record, so each is checked."""

import math
from typing import Any

TEXT, FLAG, COUNT, SHARE = (str,), (bool,), (int,), (float,)
COMMON = {"created": TEXT, "target": TEXT, "simulated": FLAG}
KEYS: dict[str, dict[str, tuple[type, ...]]] = {
    "run": COMMON | {"level": SHARE, "method": TEXT, "verdict": TEXT, "overall_verdict": TEXT, "label": TEXT}
    | {"tone": TEXT, "n": COUNT, "coverage": (float, type(None))},
    "study": COMMON | {"rows": COUNT, "classification": FLAG},
}  # fmt: skip
SINCE_FORMAT = {"label": 2, "tone": 2}


def listed_verdict(summary: dict[str, Any]) -> dict[str, Any]:
    """What a listing shows of a run's summary."""
    overall = summary["overall"]
    figures = {"n": overall["n"], "coverage": overall["coverage"], "overall_verdict": overall["verdict"]}
    return {key: summary[key] for key in ("level", "method", "verdict", "label", "tone")} | figures


def checked_facts(facts: Any, noun: str, version: int) -> dict[str, Any]:
    """Raises ValueError, KeyError or TypeError unless it has each key of its format, with a value that can be shown."""
    for key, types in KEYS.get(noun, {}).items():
        if version >= SINCE_FORMAT.get(key, 1) and not (type(facts[key]) in types and _can_be_shown(facts[key])):
            raise ValueError(key)
    return dict(facts)


def _can_be_shown(value: Any) -> bool:
    return math.isfinite(value) if isinstance(value, float) else not isinstance(value, int) or 0 <= value < 2**63
