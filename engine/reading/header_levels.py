"""Column names in several rows, as pandas saves levels and as spreadsheets merge cells."""

from itertools import pairwise, zip_longest

from coverlens.engine.reading.rows import Row


def spans_columns(upper: Row, lower: Row) -> bool:
    """Whether upper names stand over several columns, and the lower names cannot do without them."""
    names = [name for name in lower if name]
    repeats = len(set(names)) < len(names)
    unnamed = [position for position, (over, name) in enumerate(zip(upper, lower, strict=True)) if over and not name]
    if any(left and left == right for left, right in pairwise(upper)):
        return repeats or bool(unnamed) or not (upper[0] or lower[0])
    is_merged = any(lower[at] and lower[at - 1] and upper[at - 1] and not upper[at] for at in range(1, len(upper)))
    return is_merged and (repeats or any(position > 0 for position in unnamed))


def are_three_levels(head: list[Row]) -> bool:
    """Whether the first three rows stand over the same columns, beside an index that begins below them."""
    filled = {tuple(map(bool, row)) for row in head[:3]}
    return len(head) > 4 and len(filled) == 1 and not head[0][0] and bool(head[0][-1] and head[3][0] and head[4][0])


def names_the_index(row: Row, figures: list[int]) -> bool:
    """Below two levels, pandas puts the names of the index on a row of their own."""
    count = sum(cell is not None for cell in row)
    return count > 0 and all(row[:count]) and figures[-1] >= count


def join_levels(upper: Row, lower: Row, index: Row) -> Row:
    names: list[str | None] = []
    group = None
    for over, under, index_name in zip_longest(upper, lower, index):
        group = over or (group if under else None)
        names.append(index_name or " ".join(filter(None, (group, under))) or None)
    return tuple(names)
