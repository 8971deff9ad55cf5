"""Text in blocks of whole rows, so that a large file need never be held beside its cells."""

import io
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import IO

import numpy as np


@dataclass(frozen=True)
class Text:
    """It can be gone through more than once. The `start` is long enough to tell the layout from."""

    start: bytes
    rest: Callable[[], Iterable[bytes]] = tuple

    def __iter__(self) -> Iterator[bytes]:
        yield self.start
        yield from self.rest()


def whole_lines(stream: IO[bytes], size: int) -> Iterator[bytes]:
    """Each block's end is found first, because fresh memory for a second copy costs more than the reading."""
    start, end = stream.tell(), stream.seek(0, io.SEEK_END)
    while start < end:
        length = stream.seek(start + size) - start + len(stream.readline())
        stream.seek(start)
        yield stream.read(length)
        start += length


def whole_rows(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """Blocks of whole lines, joined so that none ends inside quotation marks."""
    held, quotes = [], 0
    for block in blocks:
        held.append(block)
        quotes += count_of(b'"', block) if b'"' in block else 0
        if quotes % 2 == 0:
            yield b"".join(held)
            held.clear()
    if held:
        yield b"".join(held)


def count_of(byte: bytes, block: bytes) -> int:
    """Several times faster than `bytes.count`."""
    return int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord(byte)))
