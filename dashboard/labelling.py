"""What a run is called and who sees it, in words, for the command line and the job page alike."""

from collections.abc import Iterable

from engine.store.shelf import Entry


def quoted_names(names: Iterable[str]) -> str:
    return ", ".join(f"“{name}”" for name in names)


def audience(entry: Entry) -> str:
    if not entry.public:
        return "It is private: on a hosted site, only those who sign in can see it."
    shown = entry.label.public_names
    hidden = [name for name in entry.names if name not in shown]
    sentence = f"It is public: anyone can see it, as {quoted_names(shown or [entry.id])}."
    return f"{sentence} Only those who sign in see it called {quoted_names(hidden)}." if hidden else sentence


def exists_already(noun: str, entry: Entry) -> str:
    more = f" It is also called {quoted_names(entry.names[1:])}." if entry.names[1:] else ""
    return f"This {noun} exists already, as “{entry.name}” ({entry.id}), so nothing new was made.{more}"


def link_ended(noun: str, displaced: str) -> str:
    return (
        f"Its name meant the public {noun} {displaced} until now. That one is still public by its id, "
        "but links by the name now need a sign-in."
    )
