"""The one rule by which a name that the user writes finds its column, and a value its label."""

import difflib
from collections.abc import Collection, Iterable

from coverlens.engine.core.errors import InputError

NONE = "none"


def label_key(label: str) -> str:
    """Equal for labels that differ only in letter case or stray spaces."""
    return " ".join(label.split()).casefold()


def column_key(name: str) -> str:
    """Equal for names that differ only in letter case or spaces."""
    return "".join(name.split()).casefold()


def find_column(name: str, names: Collection[str]) -> str | None:
    """The column of exactly this name, or else the only one with its key."""
    if name in names:
        return name
    key = column_key(name)
    matches = [each for each in names if column_key(each) == key]
    return matches[0] if len(matches) == 1 else None


def resolve_column(name: str, names: Iterable[str]) -> str:
    """As `find_column`, with an error that suggests what was meant."""
    known = list(names)
    if found := find_column(name, known):
        return found
    close = [each for each in known if column_key(each) == column_key(name)] or difflib.get_close_matches(name, known)
    if close:
        raise InputError(f"There is no column “{name}”. Did you mean {' or '.join(f'“{c}”' for c in close)}?")
    more = f" and {len(known) - 12:,} more" if len(known) > 12 else ""
    raise InputError(f"There is no column “{name}”. The columns are {', '.join(known[:12])}{more}.")


def beside(names: Collection[str], added: Collection[str]) -> list[str]:
    """The user's columns by the names that they get beside ours."""
    ours, shown = set(added), []
    for name in names:
        label = name
        while label in ours or (label != name and label in names):
            label += " (input)"
        shown.append(label)
    return shown
