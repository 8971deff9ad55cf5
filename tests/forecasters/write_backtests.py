"""Writes what real forecasting libraries make of simulated series. They pin an older pandas, so this runs apart."""

import numpy as np
import pandas as pd
from mlforecast import MLForecast
from mlforecast.utils import PredictionIntervals
from prophet import Prophet
from prophet.diagnostics import cross_validation
from sklearn.linear_model import LinearRegression
from statsforecast import StatsForecast
from statsforecast.models import HistoricAverage, Naive

dates, random = pd.date_range("2023-01-01", periods=160), np.random.default_rng(0)
walks = {name: 100 + random.normal(size=len(dates)).cumsum() for name in ("01", "02", "US")}
series = pd.concat(pd.DataFrame({"unique_id": name, "ds": dates, "y": y}) for name, y in walks.items())
series = series.reset_index(drop=True)
series.to_csv("series.csv", index=False)

classic = StatsForecast([Naive(), HistoricAverage()], freq="D")
classic.cross_validation(df=series, h=5, n_windows=12, step_size=5, level=[80, 90]).to_csv("statsforecast.csv")
classic.forecast(df=series, h=5, level=[80, 90]).to_csv("statsforecast-next.csv", index=False)

learned = MLForecast(LinearRegression(), freq="D", lags=[1, 2])
intervals = PredictionIntervals(n_windows=5, h=5)
learned.cross_validation(series, 6, 5, prediction_intervals=intervals, level=[80, 90]).to_parquet("mlforecast.parquet")

one = series[series["unique_id"] == "US"][["ds", "y"]]
fitted = Prophet(uncertainty_samples=100).fit(one)
cross_validation(fitted, "10 days", "10 days", "100 days", disable_tqdm=True).to_csv("prophet.csv", index=False)
fitted.predict(one[["ds"]]).to_csv("prophet-predicted.csv", index=False)
