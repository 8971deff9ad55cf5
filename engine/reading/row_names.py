"""R's `write.table` starts each row with its name, and gives that column no cell in the header."""

import re

from coverlens.engine.core.errors import InputError
from coverlens.engine.core.text import quoted
from coverlens.engine.reading.rows import Row
from coverlens.engine.reading.usefulness import may_count_rows

SEARCHED_BYTES = 1_000_000


def has_row_names(file: str, names: Row, body: list[list[str]], text: bytes, separator: str) -> bool:
    """One cell too many may also be a separator at the end of each row, or one inside a value."""
    rows = [row for row in body if len(row) == len(names) + 1]
    firsts = [row[0].strip() for row in rows]
    if not rows or len(rows) < 0.9 * len(body) or not all(firsts) or len(set(firsts)) < len(firsts):
        return False
    are_numbers = all(first.isdecimal() for first in firsts)
    count_rows = any(firsts == [str(start + step) for step in range(len(firsts))] for start in (0, 1))
    line = re.search(b'(?m)^"%s".*' % re.escape(rows[0][0].encode()), text[:SEARCHED_BYTES])
    if any(row[-1].strip() for row in rows):
        return bool(line) or count_rows or separator not in ", "
    quotes_only_text = line is not None and line[0].count(b'"') < 2 * len(names)
    if may_count_rows(names[0] or "") or not (quotes_only_text or count_rows):
        return False
    if quotes_only_text and are_numbers:
        return True
    raise InputError(
        f"The rows of {file} have one cell more than its header, and end in an empty one. So {quoted(firsts[0])} can "
        f"be a row name, or the first value of {quoted(names[0])}. Add a separator to the header: at its start if the "
        "rows have names, and otherwise at its end."
    )
