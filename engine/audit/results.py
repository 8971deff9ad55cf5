"""What an audit found, as every interface gets it. docs/reference.md describes each key of the JSON."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import orjson

from coverlens.engine.core.filter import Filter
from coverlens.engine.core.text import listed
from coverlens.engine.core.words import INTERVALS, SETS, Words

type FindingKind = Literal[
    "overall", "group", "weak-spot", "decile", "drift", "unanswered", "unbounded", "crossed", "leak", "too-wide",
    "one-sided", "unjudged", "chances", "class",
]  # fmt: skip
type Tone = Literal["short", "warning", "unclear", "note"]
type Verdict = Literal["meets", "short", "unclear"]
type Figures = dict[str, Any]
"""One line of a table."""


@dataclass(frozen=True)
class Finding:
    """One sentence about a view, and the link that opens it."""

    id: str
    """The same for the same finding in another run."""
    kind: FindingKind
    tone: Tone
    text: str
    link: str
    n: int
    brief: str | None = None
    """What the headline says of it, if it matters that much."""
    conditions: Sequence[Filter] = ()
    includes: list[Finding] = field(default_factory=list)
    """Those that are short only because they hold some of this one's rows, or that lie inside it."""
    where: str = ""
    figure: float | None = None
    """What an acceptance holds it to, higher being better: its coverage, the share of rows answered, or the skill."""
    weight: float | None = None
    """If the figure is a share, how many independent rows it rests on."""

    @classmethod
    def from_json(cls, keys: dict[str, Any]) -> Finding:
        own = cls(**keys)
        return replace(
            own,
            conditions=[*map(Filter.from_dict, keys["conditions"])],
            includes=[*map(cls.from_json, keys["includes"])],
        )

    @property
    def included(self) -> str | None:
        """Names what is shown under it."""
        places = [str(each.brief) for each in self.includes]
        opening = "That includes" if self.kind == "overall" else "These rows also account for"
        return f"{opening} the shortfall where {listed(places, most=4)}." if places else None

    def with_included(self) -> list[Finding]:
        return [self, *(each for part in self.includes for each in part.with_included())]

    @property
    def is_place(self) -> bool:
        """Whether it is a shortfall whose rows can be named."""
        return self.tone == "short" and bool(self.conditions or self.id == "overall")

    def causes(self) -> list[Finding]:
        """Itself and any weak spot under it. The groups under it are short only through these."""
        return [each for each in self.with_included() if each.is_place and (each is self or each.kind == "weak-spot")]

    def __str__(self) -> str:
        return " ".join(filter(None, [self.text, self.included]))


@dataclass(frozen=True, kw_only=True)
class Overall:
    """The figures of all rows on view. docs/statistics.md defines each. Those of another kind of answer are None."""

    n: int
    covered: int
    coverage: float
    ci_low: float
    ci_high: float
    below: int | None = None
    above: int | None = None
    verdict: Verdict
    n_effective: float
    unbounded: int
    p_value: float
    p_adjusted: float
    bounded_coverage: float
    rows_to_settle: int | None
    mean_width: float | None = None
    median_width: float | None = None
    interval_score: float | None = None
    pinball_lower: float | None = None
    pinball_upper: float | None = None
    mean_lower: float | None = None
    mean_upper: float | None = None
    unanswered: int
    repaired: int = 0
    crossed: int = 0
    skill: float | None
    no_skill_p_value: float
    wis: float | None = None
    empty: int | None = None
    wrong: int | None = None
    mean_size: float | None = None
    median_size: float | None = None
    set_score: float | None = None
    empty_share: float | None = None
    single_share: float | None = None
    brier: float | None = None
    log_loss: float | None = None


@dataclass(frozen=True)
class Summary:
    run: str
    model: str | None
    level: float
    method: str
    calibrate: str | None
    tolerance: float
    filters: Sequence[Filter]
    verdict: Verdict
    label: str
    tone: str
    headline: str
    findings: Sequence[Finding]
    data: dict[str, Any]
    overall: Overall
    groups: list[dict[str, Any]]
    deciles: list[dict[str, Any]]
    weak_spots: list[dict[str, Any]]
    models: list[dict[str, Any]]
    monitor: dict[str, Any] | None
    chances: list[dict[str, Any]] = field(default_factory=list)
    """Whether the probabilities come true: for all rows, and then for each group."""

    @property
    def words(self) -> Words:
        return INTERVALS if self.overall.empty is None else SETS

    @classmethod
    def from_json(cls, keys: dict[str, Any]) -> Summary:
        findings, overall = [*map(Finding.from_json, keys["findings"])], Overall(**keys["overall"])
        return replace(
            cls(**keys), findings=findings, filters=[*map(Filter.from_dict, keys["filters"])], overall=overall
        )

    def shortfalls(self) -> list[Finding]:
        """With those that are shown under another."""
        return [each for finding in self.findings if finding.tone == "short" for each in finding.with_included()]

    def to_json(self) -> dict[str, Any]:
        return plain(self)


def plain(result: object) -> dict[str, Any]:
    return orjson.loads(orjson.dumps(result, option=orjson.OPT_SERIALIZE_NUMPY))
