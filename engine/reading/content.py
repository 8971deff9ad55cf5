"""A file's bytes, unpacked if it is compressed or is an archive of one table."""

import bz2
import gzip
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO, Any

from coverlens.engine.core import limits
from coverlens.engine.core.errors import InputError
from coverlens.engine.core.text import listed, quoted
from coverlens.engine.reading.sheet import check_size

ZIP = b"PK\x03\x04"
COMPRESSIONS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9]1AY&SY": bz2.open,
    rb"\xfd7zXZ\x00": lzma.open,
}
WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}
DOCUMENT_PARTS = {
    "word/document.xml": "a Word document",
    "ppt/presentation.xml": "a PowerPoint presentation",
    "Index/Document.iwa": "an Apple Numbers or Pages document",
}
COMPANION = re.compile(r"(?:^|/)(?:\.[^/]*|__MACOSX/.*|(?:readme|licen[cs]e)[^/]*)$|/$|\.(?:md|pdf|names)$", re.I)
BLOCK_BYTES = 1 << 22
TELLING_SHARE = 1 / 64
"""Once this share of the limit is unpacked, the packing ratio so far is trusted to project the whole size."""
PROJECTION_MARGIN = 1.1


@dataclass(frozen=True)
class Content:
    path: Path
    decompress: Callable[[IO[bytes]], Any] | None = None
    member: zipfile.ZipInfo | None = None

    @property
    def name(self) -> str:
        return self.path.name

    @property
    def is_packed(self) -> bool:
        return bool(self.decompress or self.member)

    @property
    def suffix(self) -> str:
        """That of the table itself: .csv for sales.csv.gz."""
        if self.member:
            return PurePosixPath(self.member.filename).suffix.lower()
        suffixes = [suffix.lower() for suffix in self.path.suffixes if suffix.lower() not in (".gz", ".bz2", ".xz")]
        return suffixes[-1] if suffixes else ""

    def start(self, size: int) -> bytes:
        with self.open() as stream:
            return stream.read(size)

    def whole(self) -> bytes:
        if self.decompress:
            self.count_lines()
        else:
            check_size(self.name, unpacked_bytes=self.member.file_size if self.member else self.path.stat().st_size)
        return self.start(-1)

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        with self.path.open("rb") as file, self._unpacking(file) as stream:
            yield stream

    @contextmanager
    def _unpacking(self, file: IO[bytes]) -> Iterator[IO[bytes]]:
        try:
            if self.decompress:
                yield self.decompress(file)
            elif self.member:
                with zipfile.ZipFile(file) as archive, archive.open(self.member) as stream:
                    yield stream
            else:
                yield file
        except zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, OSError:
            raise _damaged(self.name) from None
        except RuntimeError:
            raise InputError(f"{self.name} has a password, or is packed in an unusual way. Unpack it first.") from None

    def count_lines(self) -> int:
        """A compressed stream does not state its size, so it is counted, and none of it is held."""
        limit, packed_size, size, lines = limits.MAX_UNPACKED_BYTES, self.path.stat().st_size, 0, 0
        with self.path.open("rb") as file, self._unpacking(file) as stream:
            while block := stream.read(BLOCK_BYTES):
                size, lines = size + len(block), lines + block.count(b"\n")
                projected = size * packed_size // file.tell()
                if size > limit or (size > limit * TELLING_SHARE and projected > limit * PROJECTION_MARGIN):
                    check_size(self.name, unpacked_bytes=projected, roughly="about ")
                check_size(self.name, rows=lines - 1, roughly="at least ")
        return lines


def content_of(path: Path) -> Content:
    start = Content(path).start(16)
    if start.startswith(ZIP):
        return Content(path, member=_table_in_zip(path))
    return Content(path, next((opener for mark, opener in COMPRESSIONS.items() if re.match(mark, start)), None))


def _table_in_zip(path: Path) -> zipfile.ZipInfo | None:
    """None for a workbook, which is a zip archive too."""
    try:
        with zipfile.ZipFile(path) as archive:
            members = {member.filename: member for member in archive.infolist()}
    except zipfile.BadZipFile, NotImplementedError, ValueError:
        raise _damaged(path.name) from None
    if not WORKBOOK_PARTS.isdisjoint(members):
        return None
    if document := next((what for part, what in DOCUMENT_PARTS.items() if part in members), None):
        raise InputError(f"{path.name} is {document}. Export its table as CSV or xlsx.")
    tables = [name for name in members if not COMPANION.search(name)]
    if not tables:
        raise InputError(f"{path.name} is an archive with no table in it.")
    if len(tables) > 1:
        raise InputError(
            f"{path.name} is an archive of several files: {listed([quoted(name) for name in tables])}. "
            "Unpack it, and choose the one that holds the table."
        )
    check_size(path.name, unpacked_bytes=members[tables[0]].file_size)
    return members[tables[0]]


def _damaged(file: str) -> InputError:
    return InputError(f"{file} is damaged or cut short. Save or copy it again.")
