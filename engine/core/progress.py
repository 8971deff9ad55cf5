"""How long work says where it is: to a progress bar, a job's status file, or nobody."""

from collections.abc import Callable

type Progress = Callable[[str, int, int], None]
"""Called with the stage, the steps done and the steps in all."""


def silent(stage: str, done: int, total: int) -> None:
    """Reports to nobody."""
