"""HTML elements as the JSON that Dash sends.

Its own classes check each property on every request, which costs a third of a page's time.
`html.Div(children, className=…)` is written as with `dash.html`, to whose properties a test holds the pages.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

type Element = dict[str, Any]


def element(namespace: str, kind: str, children: Any = None, /, **properties: Any) -> Element:
    return {"namespace": namespace, "type": kind, "props": {"children": children, **properties}}


def __getattr__(tag: str) -> Callable[..., Element]:
    if not tag[0].isupper():
        raise AttributeError(tag)
    return globals().setdefault(tag, partial(element, "dash_html_components", tag))
