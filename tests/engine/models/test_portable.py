"""One id means one set of numbers, whatever the processor."""

import json
import platform
import subprocess
import sys

import numpy as np
import pytest

from coverlens.engine.core.identity import digest
from coverlens.engine.core.spec import Candidate, Estimator
from coverlens.engine.fitting.features import Features
from coverlens.engine.fitting.models import portable
from coverlens.engine.fitting.models.default import DefaultModel
from coverlens.engine.fitting.models.searchable import QuantileModel, Recipe
from coverlens.engine.studies.mistakes import make_mistakes
from coverlens.engine.studies.scoring import Dataset, score_split
from tests.support import ROOT, environment


def fingerprints():
    """Of fits to a table full of ties, which is itself made without exp or BLAS."""
    random = np.random.default_rng(0)
    values = np.column_stack([random.integers(0, 3, (400, 8)), random.integers(0, 40, 400)]).astype(float)
    categorical = np.arange(9) < 7
    growing = (1 + values[:, 0]) * (1 + values[:, 7]) * (9 + values[:, 8]) * random.uniform(1, 2, 400)
    found = {}
    for name, target in {"growing": growing, "yes or no": (growing > 150) * 1.0}.items():
        found[name] = DefaultModel(categorical, 0.1, 0).fit(values, target).predict(values + (np.arange(9) == 8))
    dated = np.column_stack([np.arange(500), np.resize(values, (500, 9))])
    forward = DefaultModel(np.append(False, categorical), 0.1, 0, time=0)
    found["forward"] = forward.fit(dated[:400], growing * (1 + dated[:400, 0] / 99), moments=np.arange(400)).predict(
        dated
    )
    boosting = QuantileModel(Recipe(Estimator(), None, "once", {}, 0.1, 0), categorical, 0.95, {"max_iter": 20})
    found["boosting"] = boosting.fit(values, growing).predict(values)
    data = Dataset(Features(values[:, :8], categorical[:8]), growing, None, classification=False)
    neighbours = Candidate(name="neighbours", estimator="sklearn.neighbors.KNeighborsRegressor", scale=True)
    found["study"] = [row[:-1] for row in score_split(data, [neighbours], 3, 0)]
    found["mistakes"] = make_mistakes(data, 0)
    return {name: digest(result) for name, result in found.items()}


@pytest.mark.thorough
def test_the_oldest_instructions_give_the_same_bits_as_the_newest(tmp_path):
    """Only what this processor has is switched off, so on an old one both sides are alike."""
    oldest = {"NPY_DISABLE_CPU_FEATURES": " ".join(np.show_config("dicts")["SIMD Extensions"].get("found", []))}
    if platform.machine() == "x86_64":
        oldest |= {"OPENBLAS_CORETYPE": "Nehalem", "GLIBC_TUNABLES": "glibc.cpu.hwcaps=-AVX2,-FMA"}
    command = [sys.executable, "-m", "tests.engine.models.test_portable"]
    new, old = (
        subprocess.check_output(command, cwd=ROOT, env=environment(tmp_path, OMP_NUM_THREADS="1", **switches))
        for switches in ({}, oldest)
    )
    assert json.loads(new) == json.loads(old)


def test_exp_and_log_equal_numpys():
    powers = np.linspace(-700, 700, 20_001)
    np.testing.assert_allclose(portable.exp(powers), np.exp(powers), rtol=1e-12)
    np.testing.assert_allclose(portable.log(np.exp(powers)), powers, rtol=1e-14, atol=1e-15)
    assert (portable.exp(np.zeros(1)), portable.log(np.ones(1))) == (1, 0)


if __name__ == "__main__":
    print(json.dumps(fingerprints()))
