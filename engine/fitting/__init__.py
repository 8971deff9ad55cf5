"""Splitters, models, tuning and parallel fits."""
