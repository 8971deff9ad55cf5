"""Backtests as their tools write them. Every layout ends here, as a row for each forecast of each model."""
