"""Every stated limit on input. docs/data.md lists them."""

MAX_UPLOAD_BYTES = 1_000_000_000
MAX_UNPACKED_BYTES = 8_000_000_000
MAX_ROWS = 20_000_000
MAX_COLUMNS = 2_000
MAX_MAGNITUDE = 1e100
MAX_FOLDS = 50
MAX_CLASSES = 1_000
MAX_CLASS_CELLS = 200_000_000
"""Rows × classes."""
MAX_BROWSER_PREDICTIONS = 200_000
MAX_WAITING_JOBS = 20
SMALLEST_GROUP = 10
"""The fewest rows that a figure may describe, for visitors who do not get the rows."""
