"""Names and labels that say that a column records how a forecast turned out."""

import re
from collections.abc import Collection, Iterable

from coverlens.engine.reading.usefulness import name_words


def _words(text: str) -> set[str]:
    return set(text.split())


HIT_WORDS = _words(
    "cover covers covered coverage cov uncovered hit hits miss misses missed in inside within out outside contained "
    "contains captured caught below above under over breach breached violation violated exceeded exceeds exceedance "
    "ok correct incorrect wrong success fail failed failure pass passed valid outlier inrange inbounds ininterval"
)
SCORE_WORDS = _words(
    "error err residual resid ae se ape mae mse rmse mape smape mase pit wis crps nll winkler pinball loss pen "
    "penalty overprediction underprediction bias zscore nonconformity conformity interval"
)
QUALIFIERS = _words(
    "is was not no the of by at flag status result side interval pi ci band range bound bounds level lo low lower hi "
    "high upper l u too y actual truth true target value pred prediction forecast model abs absolute sq squared rel "
    "relative pct percent percentage signed scaled norm normalized normalised wgt weighted log score quantile q p "
    "point median mean bin bucket"
)
YES_OR_NO = _words("0 1 true false t f yes no y n x")


def names_an_outcome(name: str, labels: Iterable[str], model_words: Collection[str]) -> bool:
    """Every word must fit, so “covered_parking” and “lag_error” do not."""

    def says(text: str, telling: set[str]) -> bool:
        words = set(letter_words(text))
        return bool(words & telling) and all(word in telling | QUALIFIERS or word in model_words for word in words)

    labels = list(labels)
    return says(name, HIT_WORDS | SCORE_WORDS) or (bool(labels) and all(says(label, HIT_WORDS) for label in labels))


def is_yes_or_no(labels: Iterable[str]) -> bool:
    return all(label.lower() in YES_OR_NO for label in labels)


def letter_words(text: str) -> list[str]:
    return re.findall(r"[^\W\d]+", " ".join(name_words(text)))
