"""Estimators that tests name by import path."""

import json
import os
import threading
import time
from pathlib import Path

import numpy as np
from sklearn.linear_model import LinearRegression


class Spy:
    """Writes down, one line a call, the matrices that it is shown."""

    def __init__(self, log, alpha=0.0):
        self.log, self.alpha = log, alpha

    def fit(self, values, target):
        self.seen, self.mean = values, np.mean(target)
        return self

    def predict(self, values):
        with Path(f"{self.log}/{os.getpid()}-{threading.get_ident()}.jsonl").open("a") as file:
            file.write(json.dumps({"trained": self.seen.tolist(), "asked": values.tolist()}) + "\n")
        return np.full(len(values), self.mean)


def spied(log):
    lines = (line for path in Path(log).glob("*.jsonl") for line in path.read_text().splitlines())
    return [{key: np.array(value) for key, value in json.loads(line).items()} for line in lines]


class Gated:
    """A linear model. The first `free` fits go through; the rest wait until a file named `open` exists."""

    def __init__(self, folder, free=2):
        self.folder, self.free = Path(folder), free

    def fit(self, values, target):
        for turn in range(1000):
            try:
                (self.folder / f"fit-{turn}").open("x").close()
                break
            except FileExistsError:
                continue
        deadline = time.monotonic() + 120
        while turn >= self.free and not (self.folder / "open").exists() and time.monotonic() < deadline:
            time.sleep(0.05)
        self.model = LinearRegression().fit(values, target)
        return self

    def predict(self, values):
        return self.model.predict(values)
