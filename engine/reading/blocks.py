"""Text in blocks of whole rows, so that a large file need never be held beside its cells."""

import io
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import IO

import numpy as np


@dataclass(frozen=True)
class Text:
    """It can be gone through more than once."""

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
    """Blocks of whole lines, cut again so that none ends inside quotation marks."""
    held: list[bytes] = []
    is_open = False
    for block in blocks:
        is_open ^= b'"' in block and bool(count_of(b'"', block) % 2)
        end = _last_row_end(block) if is_open else len(block)
        if end:
            yield b"".join([*held, block[:end]])
            held.clear()
        if end < len(block):
            held.append(block[end:])
    if held:
        yield b"".join(held)


def _last_row_end(block: bytes) -> int:
    """In a block that ends inside quotation marks. 0 if no row ends in it."""
    codes = np.frombuffer(block, np.uint8)
    ends, quotes = np.flatnonzero(codes == ord("\n")), np.flatnonzero(codes == ord('"'))
    closed = ends[(len(quotes) - np.searchsorted(quotes, ends)) % 2 == 1]
    return int(closed[-1]) + 1 if len(closed) else 0


def count_of(byte: bytes, block: bytes) -> int:
    """Several times faster than `bytes.count`."""
    return int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord(byte)))
