"""Simulated classifiers, whose true probabilities are known."""

import numpy as np
import polars as pl
from scipy.special import softmax

PETS = np.array(["bird", "cat", "dog", "fish"])


def pets(count, seed=0, sharpness=1.5):
    """Four classes that are equally common and equally hard, with their true probabilities and idle groups."""
    random = np.random.default_rng(seed)
    signals = random.normal(size=(count, len(PETS)))
    chances = softmax(sharpness * signals, axis=1)
    truth = (chances.cumsum(axis=1) < random.random((count, 1))).sum(axis=1).clip(max=len(PETS) - 1)
    return pl.DataFrame(
        {
            "pet": PETS[truth],
            "town": random.choice(["ash", "elm", "oak", "yew"], count),
            "age": random.integers(1, 9, count),
        }
        | {f"x{at}": signal for at, signal in enumerate(signals.T)}
        | {f"p_{pet}": chance for pet, chance in zip(PETS, chances.T, strict=True)}
    )


def features(frame):
    return frame.drop(f"p_{pet}" for pet in PETS)


def stated(frame, weights=1.0, power=1.0):
    """Without the signals, and with probabilities that are tilted by class, or sharpened row by row."""
    names = [f"p_{pet}" for pet in PETS]
    chances = frame.select(names).to_numpy() ** np.reshape(power, (-1, 1)) * weights
    chances /= chances.sum(axis=1, keepdims=True)
    return frame.drop(f"x{at}" for at in range(len(PETS))).with_columns(**dict(zip(names, chances.T, strict=True)))


COLUMNS = {str(pet): f"p_{pet}" for pet in PETS}
SHY_OF_FISH = np.array([1, 1, 1, 0.25])
"""Weights under which the fish are covered at about 70%."""


def finished(frame, least=0.1):
    """With the set of the classes whose probability is at least this, in place of the probabilities."""
    members = frame.select(COLUMNS.values()).to_numpy() >= least
    return features(frame).with_columns(guess=pl.Series(["|".join(PETS[row]) for row in members]))
