"""Columns that give the target away, or that were computed from the outcome."""
