"""Intervals for rows that a run has not seen."""
