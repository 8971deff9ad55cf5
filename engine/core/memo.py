"""One bounded in-memory cache for the arrays that queries share. Records never change, so nothing goes stale."""

import dataclasses
import threading
from collections.abc import Callable
from typing import Any

import cachetools
from cachetools.keys import hashkey

from coverlens.engine.core.environment import Environment

BUDGET = Environment.read().memo_bytes
MOST_ENTRIES = 600


def _bytes(value: Any) -> int:
    if hasattr(value, "estimated_size"):
        return int(value.estimated_size())
    if dataclasses.is_dataclass(value):
        return _bytes(vars(value))
    if isinstance(value, tuple | dict):
        return sum(map(_bytes, value.values() if isinstance(value, dict) else value))
    return getattr(value, "nbytes", 64)


_memory: cachetools.LRUCache[Any, Any] = cachetools.LRUCache(BUDGET, lambda v: max(_bytes(v), BUDGET // MOST_ENTRIES))
_turn = threading.Condition()


def memoized[**Arguments, Result](function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Threads that ask for the same thing at once share one computation."""

    def key(*arguments: Any, **keywords: Any) -> Any:
        return hashkey(function, *arguments, **keywords)

    return cachetools.cached(_memory, key=key, condition=_turn)(function)
