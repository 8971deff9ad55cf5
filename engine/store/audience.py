"""What a run is called and who sees it, in words, for the command line and the job page alike."""

from collections.abc import Iterable
from typing import Any

from coverlens.engine.core.limits import SMALLEST_GROUP
from coverlens.engine.core.text import counted, listed_names
from coverlens.engine.store.entry import Entry
from coverlens.engine.store.labels import public_columns
from coverlens.engine.store.shelf import Shelf


def quoted_names(names: Iterable[str]) -> str:
    return ", ".join(f"“{name}”" for name in names)


def who_sees(shelf: Shelf, entry: Entry) -> str:
    if not entry.public:
        return "It is private: on a hosted site, only those who sign in can see it."
    shown = entry.label.public_names
    hidden = [name for name in entry.names if name not in shown]
    sentence = f"It is public: anyone can see it, as {quoted_names(shown or [entry.id])}."
    if hidden:
        sentence += f" Only those who sign in see it called {quoted_names(hidden)}."
    if shelf.noun != "run" or entry.problem:
        return sentence
    return f"{sentence} {_exposure(shelf.open(entry.id).document('about'), entry.public_rows)}"


def _exposure(about: dict[str, Any], with_rows: bool) -> str:
    """Names every column, so that nothing is published unawares."""
    columns, public = about["columns"], public_columns(about)
    ignored, used = [name for name in columns if name not in public], listed_names(public, len(columns))
    if not with_rows:
        return (
            f"They see figures for groups of at least {SMALLEST_GROUP} rows, by {used}. "
            "They get no rows and no other column."
        )
    names = listed_names(ignored, len(columns))
    unused = f" They also get what the audit ignores, such as identifiers and free text: {names}."
    rows = counted(about["rows_used"], "row")
    return f"They can read and download its {rows}, with {used}.{unused * bool(ignored)}"


def exists_already(noun: str, entry: Entry) -> str:
    more = f" It is also called {quoted_names(entry.names[1:])}." if entry.names[1:] else ""
    return f"This {noun} exists already, as “{entry.name}” ({entry.id}), so nothing new was made.{more}"


def link_ended(noun: str, displaced: str) -> str:
    return (
        f"Its name meant the public {noun} {displaced} until now. That one is still public by its id, "
        "but links by the name now need a sign-in."
    )
