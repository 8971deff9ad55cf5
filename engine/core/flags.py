"""What a setting is called on the command line, in Python and on the New audit page."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Literal

type Interface = Literal["command line", "python", "form"]


@dataclass(frozen=True)
class Flag:
    """Annotates a spec key that the command line takes too."""

    help: str
    metavar: str | None = None
    label: str | None = None
    """That of its control on the New audit page."""
    name: str | None = None
    """If it is not the key's own."""


FLAGS: dict[str, Flag] = {}
_interface: ContextVar[Interface] = ContextVar("interface", default="command line")


@contextmanager
def worded_for(interface: Interface) -> Iterator[None]:
    token = _interface.set(interface)
    try:
        yield
    finally:
        _interface.reset(token)


def flag_name(key: str) -> str:
    return FLAGS[key].name or f"--{key.replace('_', '-')}"


def setting(key: str, *values: object) -> str:
    """For an error's mend, as its reader would write it: --level 0.9, level=0.9, or 0.9 in “Level”."""
    texts = [str(value) for value in values]
    if _interface.get() == "python":
        literals = [text if re.fullmatch(r"-?\d[\d.e+-]*", text) else f'"{text}"' for text in texts]
        return f"{key}=[{', '.join(literals)}]" if literals[1:] else f"{key}={''.join(literals) or '…'}"
    if _interface.get() == "form" or key not in FLAGS:
        return f"{'; '.join(texts)}{' in ' * bool(texts)}“{(key in FLAGS and FLAGS[key].label) or key}”"
    flag = flag_name(key).partition("/")[0]
    return " ".join(f"{flag}{'=' if text.startswith('-') else ' '}{text}" for text in texts) or flag
