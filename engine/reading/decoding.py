"""A text file as the only kind of text that Polars reads: UTF-8 with no byte-order mark and one kind of line end."""

import io
from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice

import chardet

from coverlens.engine.core.errors import InputError
from coverlens.engine.core.flags import setting
from coverlens.engine.core.text import quoted
from coverlens.engine.reading.content import Content
from coverlens.engine.reading.notes import Notes
from coverlens.engine.reading.sheet import check_size
from coverlens.engine.reading.unsupported import SAVE_AS

MOST_LINES_IN_A_CELL = 1_000
PREVIEW_BYTES = 4_000_000
LONGEST_PREVIEW_LINE = 100_000
# Central European, Korean and Big5 are left out, because the ñ, m² and °C of Western files are taken for them.
ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1252", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "cp932", "gb18030"),
)


def read_text(content: Content, encoding: str | None, notes: Notes, lines: int | None) -> bytes:
    """With `lines`, only a start of the file that has at least so many."""
    text = _as_utf8(_first_lines(content, lines) if lines else content.whole(), content.name, encoding, notes)
    if b"\r" in text:
        text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    check_size(content.name, rows=text.count(b"\n", 0, -1))
    return text.replace(b"\0", b"") if b"\0" in text else text


def text_blocks(content: Content, encoding: str | None, notes: Notes, size: int) -> Iterator[tuple[bytes, bool]]:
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
            yield current, False
            current = following
        yield current + following, True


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
    except (LookupError, UnicodeError):
        raise InputError(
            f"{file} cannot be read in the encoding {quoted(encoding)}. Name another with {setting('encoding')}."
        ) from None


def _as_utf8(raw: bytes, file: str, named: str | None, notes: Notes) -> bytes:
    encoding = _encoding_of(raw, file, named, notes)
    with _decoding(file, encoding):
        text = raw.decode(encoding)
    return raw.removeprefix(BOM_UTF8) if encoding == "utf-8" else text.removeprefix("\ufeff").encode()
