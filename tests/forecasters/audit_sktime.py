"""Audits what sktime gives. It pins an older scikit-learn, so test_packaging.py runs this in its own environment."""

import numpy as np
import pandas as pd
from sktime.forecasting.model_evaluation import evaluate
from sktime.forecasting.naive import NaiveForecaster
from sktime.performance_metrics.forecasting.probabilistic import EmpiricalCoverage
from sktime.split import ExpandingWindowSplitter

import coverlens

months = pd.period_range("2010-01", periods=120, freq="M")
sales = pd.Series(np.random.default_rng(0).normal(size=120).cumsum(), months, name="sales")
forecaster = NaiveForecaster().fit(sales[:80], fh=range(1, 41))
intervals = forecaster.predict_interval(coverage=[0.5, 0.9])
covered = sales[80:].between(*intervals["sales"][0.9].to_numpy().T).sum()
intervals.to_csv("intervals.csv")
sales.to_csv("sales.csv")
for audit in (
    coverlens.audit(intervals, truth=sales),
    coverlens.audit(intervals, actual=sales[80:]),
    coverlens.audit(forecaster.predict_quantiles(alpha=[0.05, 0.95]), truth=sales),
    coverlens.audit("intervals.csv", truth="sales.csv"),
):
    assert (audit.overall.n, audit.overall.covered, audit.level) == (40, covered, 0.9)
windows = ExpandingWindowSplitter(fh=[1, 2, 3], initial_window=60, step_length=3)
results = evaluate(NaiveForecaster(), windows, sales, scoring=EmpiricalCoverage(), return_data=True)
audit = coverlens.audit(results)
assert np.isclose(audit.overall.coverage, results["test_EmpiricalCoverage"].mean())
assert audit.groups("horizon")["n"].tolist() == [20] * 3
print(audit.overall.n)
