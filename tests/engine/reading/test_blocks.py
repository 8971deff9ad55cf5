"""A large file is read in blocks, with short cuts for plain ones. Neither may change what is understood."""

import io
import sys

import numpy as np
import polars as pl
import pytest

from coverlens.engine.core import limits
from coverlens.engine.core.errors import InputError
from coverlens.engine.reading import cells, decoding, delimited
from coverlens.engine.reading.blocks import whole_lines, whole_rows

ODD_CELLS = (
    *(" 7", "7 ", "\t7", "7\u00a0", "\u3000red", "007", "1,5", "5 km", "NA", "-999", "", " ", "RED", "Coupé", "x^2"),
    *('""', '" red "', '"two\nlines"', '"\nred"', '"a ""b"" c"', '5" nail', '"open', "\ufeffred", "r\0ed", "£5"),
)
ODD_ROWS = ("", "", "{0}{0}", "colour{0}size{0}price", "red", "red{0}1{0}2{0}3", "Subtotal{0}{0}9", "red{0}1{0}2{0}")


def messy_file(seed: int) -> bytes:
    """Plain rows, and a few odd ones that mostly come late."""
    random = np.random.default_rng(seed)

    def pick(options):
        return options[random.integers(len(options))]

    separator = pick(",,;\t|")
    rows = [[pick(["red", "dark blue"]), str(random.integers(50)), f"{random.normal(90, 9):.2f}"] for _ in range(160)]
    for _ in range(random.integers(4)):
        rows[random.integers(pick([0, 110]), 160)][random.integers(3)] = pick(ODD_CELLS)
    lines = [separator.join(row) for row in [["colour", "size", "price"], *rows]]
    for _ in range(random.integers(4)):
        lines.insert(random.integers(110, 163), pick(ODD_ROWS).format(separator))
    text = pick(["", "", "Stock\n\n", f"sep={separator}\n"]) + "\n".join(lines) + pick(["", "\n", "\n\n", "\nTotal"])
    encoding = pick(["utf-8", "utf-8", "utf-8", "utf-8-sig", "cp1252", "utf-16"])
    return text.replace("\n", pick(["\n", "\n", "\r\n", "\r"])).encode(encoding, errors="ignore")


def outcome(read, content):
    try:
        result = read(content)
    except InputError as error:
        return str(error)
    return result.table.notes, result.learned, {name: each.to_list() for name, each in result.table.columns.items()}


def in_small_blocks(monkeypatch, size):
    """The first still holds the rows from which the layout is told."""

    def lines(stream, _):
        yield b"".join(stream.readline() for _ in range(105))
        yield from whole_lines(stream, size)

    monkeypatch.setattr(decoding, "whole_lines", lines)


@pytest.mark.parametrize("seed", range(80))
def test_blocks_and_short_cuts_agree_with_decoding_and_stripping_the_whole(read, monkeypatch, seed):
    with monkeypatch.context() as general:
        general.setattr(decoding, "_bytes_before_utf8", lambda *_: None)
        general.setattr(delimited, "_may_be_padded", lambda *_: True)
        expected = outcome(read, messy_file(seed))
    in_small_blocks(monkeypatch, [1, 40, 200][seed % 3])
    assert outcome(read, messy_file(seed)) == expected


@pytest.mark.parametrize("size", [1, 5, 12, 30])
def test_no_block_ends_inside_quotation_marks(size):
    text = b'a,b\n"1\n\n2",3\n4,"5""\n"\n"6","\n7\n8\n"\n9,0\n' * 5
    blocks = list(whole_rows(whole_lines(io.BytesIO(text), size)))
    assert b"".join(blocks) == text
    assert len(blocks) > 1
    assert all(block.count(b'"') % 2 == 0 and block.endswith(b"\n") for block in blocks)


def test_every_white_space_that_polars_strips_is_seen_in_a_block():
    letters = pl.Series([chr(code) for code in range(sys.maxunicode) if not 0xD800 <= code < 0xE000])
    for space in set(letters.filter(letters.str.strip_chars() == "")) - {"\n"}:
        for block in ("{}1,2\n", "1{},2\n", "1,{}2\n", "1,2{}\n", "1,2\n{}3,4", "1,2{}"):
            assert delimited._may_be_padded(block.format(space).encode(), ",")
    assert not delimited._may_be_padded("dark blue,Coupé\n".encode(), ",")


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_rows_are_counted_across_blocks(read, monkeypatch, end, encoding):
    in_small_blocks(monkeypatch, 30)
    monkeypatch.setattr(limits, "MAX_ROWS", 299)
    with pytest.raises(InputError, match="has 300 rows"):
        read(end.join(["a,b", *["1,2"] * 300, ""]).encode(encoding))


def test_rows_hash_alike_in_every_slice(monkeypatch):
    monkeypatch.setattr(cells, "HASHED_CELLS", 14)
    random = np.random.default_rng(0)
    frame = pl.DataFrame({"0": random.integers(5, size=200), "1": random.choice(["a", "b"], 200)})
    assert cells.row_hashes(frame.get_columns()).to_list() == frame.hash_rows().to_list()
