"""A text file as the only kind of text that Polars reads: UTF-8 with no byte-order mark and one kind of line end."""

import io
from codecs import BOM_UTF8
from collections.abc import Callable, Generator, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from functools import partial
from itertools import islice
from typing import IO

import chardet

from coverlens.engine.core.errors import InputError
from coverlens.engine.core.flags import setting
from coverlens.engine.core.text import quoted
from coverlens.engine.reading.blocks import Text, count_of, whole_lines, whole_rows
from coverlens.engine.reading.content import Content
from coverlens.engine.reading.notes import Notes
from coverlens.engine.reading.sheet import check_size
from coverlens.engine.reading.unsupported import SAVE_AS

type Source = Callable[[], AbstractContextManager[IO[bytes]]]

SURVEYED_BYTES, PARSED_BYTES = 1 << 16, 1 << 22
MOST_LINES_IN_A_CELL = 1_000
PREVIEW_BYTES = 4_000_000
LONGEST_PREVIEW_LINE = 100_000
# Central European, Korean and Big5 are left out, because the ñ, m² and °C of Western files are taken for them.
ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1252", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "cp932", "gb18030"),
)


def read_text(content: Content, encoding: str | None, notes: Notes, lines: int | None) -> Text:
    """With `lines`, only a start of the file that has at least so many."""
    file = content.name
    source: Source = content.open
    if lines or content.is_packed:
        source = partial(io.BytesIO, _first_lines(content, lines) if lines else content.whole())
    else:
        check_size(file, unpacked_bytes=content.path.stat().st_size)
    telling, rows = _survey(source)
    if (skipped := _bytes_before_utf8(telling, file, encoding)) is None:
        with source() as stream:
            source, skipped = partial(io.BytesIO, _as_utf8(stream.read(), file, encoding, notes)), 0
        rows = _survey(source)[1]
    check_size(file, rows=rows)

    def blocks() -> Generator[bytes]:
        with source() as stream:
            stream.seek(skipped)
            yield from whole_rows(map(_with_plain_ends, whole_lines(stream, PARSED_BYTES)))

    with closing(blocks()) as first:
        return Text(next(first, b""), lambda: islice(blocks(), 1, None))


def _survey(source: Source) -> tuple[bytes | None, int]:
    """The blocks that tell the encoding, if all of it could be UTF-8, and the number of lines below the first."""
    telling: bytes | None = b""
    ends, block = 0, b""
    with source() as stream:
        for block in whole_lines(stream, SURVEYED_BYTES):
            ends += _line_ends(block)
            if telling is not None and (b"\0" in block or not _is_utf8(block)):
                telling = None
            elif telling is not None and (not telling or (not block.isascii() and telling.isascii())):
                telling += block
    return telling, ends - block.endswith((b"\n", b"\r"))


def _line_ends(block: bytes) -> int:
    return count_of(b"\n", block) + (count_of(b"\r", block) - block.count(b"\r\n") if b"\r" in block else 0)


def _is_utf8(block: bytes) -> bool:
    try:
        return block.isascii() or bool(block.decode())
    except UnicodeDecodeError:
        return False


def _bytes_before_utf8(telling: bytes | None, file: str, named: str | None) -> int | None:
    """The length of the byte-order mark, if taking that off is all that decoding would do."""
    with suppress(InputError):
        if telling and telling.endswith(text := _as_utf8(telling, file, named, Notes())):
            return len(telling) - len(text)
    return None


def _with_plain_ends(block: bytes) -> bytes:
    if b"\r" in block:
        block = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return block.replace(b"\0", b"") if b"\0" in block else block


def text_blocks(content: Content, encoding: str | None, notes: Notes, size: int) -> Iterator[tuple[Text, bool]]:
    """The text in blocks of whole rows, of which the last is marked and is never a mere remnant."""
    with content.open() as stream:
        starts = iter(lambda: b"".join(stream.readlines(size)), b"")
        telling = next((start for start in starts if not start.isascii() or b"\0" in start), b"")
    encoding = _encoding_of(
        telling[: len(telling) // 4 * 4] if b"\0" in telling else telling or b"ascii", content.name, encoding, notes
    )
    with content.open() as stream, _decoding(content.name, encoding):
        text = io.TextIOWrapper(stream, encoding)

        def block() -> bytes:
            lines = text.read(size) + text.readline()
            is_open = lines.count('"') % 2
            rest = []
            for line in islice(text, MOST_LINES_IN_A_CELL * is_open):
                rest.append(line)
                if line.count('"') % 2:
                    break
            return "".join([lines, *rest]).removeprefix("\ufeff").replace("\0", "").encode()

        current = block()
        while len(following := block()) >= size:
            yield Text(current), False
            current = following
        yield Text(current + following), True


def _first_lines(content: Content, count: int) -> bytes:
    with content.open() as stream:
        lines = iter(lambda: stream.readline(LONGEST_PREVIEW_LINE), b"")
        start = stream.read(PREVIEW_BYTES) + b"".join(islice(lines, count))
        # UTF-16 and UTF-32 must not be cut inside a character.
        return start + stream.read(-len(start) % 4 if b"\0" in start else 0)


def _likeliest_encoding(raw: bytes) -> str | None:
    """A table whose only sign is a £ or an € fits several equally, and is then Western."""
    guesses = chardet.detect_all(raw, ignore_threshold=True, include_encodings=ENCODINGS, max_bytes=len(raw))
    return max(guesses, key=lambda guess: (guess["confidence"], guess["encoding"] == "Windows-1252"))["encoding"]


def _encoding_of(raw: bytes, file: str, named: str | None, notes: Notes) -> str:
    encoding = named or _likeliest_encoding(raw)
    if encoding is None:
        raise InputError(f"{file} holds binary data, not a table. {SAVE_AS} If it is text, use {setting('encoding')}.")
    if not (named or raw.isascii() or encoding.lower().startswith("utf")):
        notes.say(f"{file} was read in the text encoding {encoding}; “encoding” chooses another.")
    return encoding


@contextmanager
def _decoding(file: str, encoding: str) -> Iterator[None]:
    try:
        yield
    except LookupError, UnicodeError:
        raise InputError(
            f"{file} cannot be read in the encoding {quoted(encoding)}. Name another with {setting('encoding')}."
        ) from None


def _as_utf8(raw: bytes, file: str, named: str | None, notes: Notes) -> bytes:
    encoding = _encoding_of(raw, file, named, notes)
    with _decoding(file, encoding):
        text = raw.decode(encoding)
    return raw.removeprefix(BOM_UTF8) if encoding == "utf-8" else text.removeprefix("\ufeff").encode()
