"""Prediction intervals and sets from stored fold predictions, at any level and by any method, with no refit."""
