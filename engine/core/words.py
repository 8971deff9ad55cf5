"""What a run's answers and their figures are called. Queries and pages ask for these words, and so serve both kinds."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Words:
    noun: str
    size: str
    truth: str
    truths: str
    sides: tuple[str, str]
    """The keys of the two ways to miss."""
    columns: tuple[str, ...]
    """Those in which an answer is written out."""
    score_hint: str
    large: str
    smaller: str
    no_model: str
    """What skill is measured against, given the target."""

    @property
    def plural(self) -> str:
        return f"{self.noun}s"

    @property
    def one(self) -> str:
        return f"{'an' if self.noun[0] in 'aeiou' else 'a'} {self.noun}"

    @property
    def mean_size(self) -> str:
        """A figure's key, as is `score`."""
        return f"mean_{self.size}"

    @property
    def score(self) -> str:
        return f"{self.noun}_score"


INTERVALS = Words(
    "interval",
    "width",
    "true value",
    "true values",
    ("below", "above"),
    ("lower", "upper"),
    "width plus a penalty for each miss",
    "wide",
    "narrower",
    "one fixed interval between the quantiles of “{}”",
)
SETS = Words(
    "set",
    "size",
    "true class",
    "true classes",
    ("empty", "wrong"),
    ("set",),
    "size plus 2 for each miss",
    "large",
    "smaller",
    "one fixed set of the commonest classes of “{}”",
)
