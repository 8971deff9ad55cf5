"""Controls. Each names its query key in its id, and assets/url-state.js writes its value into the URL."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any
from urllib.parse import quote

from dash import dcc

from coverlens.dashboard.ui import html
from coverlens.dashboard.ui.blocks import Node, link
from coverlens.engine.core.address import Address
from coverlens.engine.core.limits import MAX_UPLOAD_BYTES
from coverlens.engine.store.audience import quoted_names
from coverlens.engine.store.entry import Entry
from coverlens.engine.store.uploads import TOO_LARGE

PICKER_RUNS = 30
NAVIGATE = "@"
"""In place of a key: the control's value is a path to go to. If it ends in "?", the present query goes along.

Dash indexes every substring of a value, so a long query inside one would crash the tab.
"""


def _id(key: str, label: str) -> dict[str, Any]:
    """The label tells apart two controls of one key. Dash splits ids at dots, so none is left in."""
    key, label = (quote(text, safe="").replace(".", "%2E") for text in (key, label))
    return {"key": key, "label": label}


def _labelled(label: str, control: Node, style: str = "") -> Node:
    return html.Label([html.Span(label, className="label"), control], className=f"control screen-only {style}")


def select(
    label: str,
    key: str,
    options: Mapping[str, str] | Sequence[str],
    value: str | Sequence[str] | None,
    placeholder: str = "Choose…",
    clearable: bool = False,
    style: str = "",
) -> Node:
    """A list as the value makes it take several."""
    choices = [{"value": v, "label": text} for v, text in options.items()] if isinstance(options, Mapping) else options
    several = isinstance(value, list | tuple)
    dropdown = dcc.Dropdown(
        choices,
        value,
        id=_id(key, label),
        multi=several,
        clearable=clearable or several,
        searchable=len(options) > 8,
        placeholder=placeholder,
        maxHeight=320,
    )
    return _labelled(label, dropdown, style)


def text_box(label: str, key: str, value: str | None, placeholder: str = "", adds: bool = False) -> Node:
    """With `adds`, what is typed joins the key's values instead of replacing them."""
    box = dcc.Input(value or "", id=_id(key, label) | {"adds": adds}, debounce=True, placeholder=placeholder)
    return _labelled(label, box)


def slider(label: str, key: str, stops: Sequence[int], value: int) -> Node:
    marks: Any = {stop: str(stop) for stop in stops}
    control = dcc.Slider(stops[0], stops[-1], 1, marks, value, id=_id(key, label), allow_direct_input=False)
    heading = html.Span(f"{label}: {value}", className="label")
    steps = data(key=key, stops=" ".join(map(str, stops)), at=str(value))
    return html.Div([heading, control], className="control slider screen-only", **steps)


def switch(label: str, options: Iterable[tuple[str, Address, bool]]) -> Node:
    """A row of links, one of them current."""
    choices = [link(text, address, "current" if current else "") for text, address, current in options]
    return html.Div(
        [html.Span(label, className="label"), html.Div(choices, className="switch")], className="control screen-only"
    )


def post_button(text: str, address: Address, style: str = "button", **options: str) -> Node:
    """assets/actions.js sends the request and shows any refusal. With `ask` and `answer`, it first asks for a name."""
    return html.Button(text, className=style, **data(post=address.href, **options))


def manage_buttons(entry: Entry, shelf: str, address: Address) -> list[Node]:
    """For an editor. The server asks for confirmation where it is due."""
    label, delete = (address.bare("actions", shelf, entry.id, verb) for verb in ("label", "delete"))
    rows = "Withhold rows" if entry.public_rows else "Publish rows"
    names = quoted_names(entry.names or [entry.id])
    return [
        post_button("Rename", label, "plain", ask=f"A new name for “{entry.name}”:", answer=entry.name),
        post_button("Unpublish" if entry.public else "Publish", label.changed(public=str(not entry.public)), "plain"),
        *[post_button(rows, label.changed(public_rows=str(not entry.public_rows)), "plain")]
        * (entry.public and shelf == "runs"),
        post_button(
            "Delete", delete, "plain", confirm=f"Delete {names} ({entry.id}) for good? Its links will stop working."
        ),
    ]


def manage_menu(entry: Entry, shelf: str, address: Address) -> Node:
    summary = html.Summary("Manage", className="button")
    state = html.Small(f"It is {'public' if entry.public else 'private'}.")
    return html.Details([summary, html.Div([state, *manage_buttons(entry, shelf, address)])], className="menu")


def takes_a_file(back: Address, key: str = "upload") -> dict[str, Any]:
    """Marks the button that a file is chosen with. A file that is dropped anywhere on the page goes the same way."""
    return data(
        upload=back.bare("actions", "upload").href,
        back=back.href,
        limit=str(MAX_UPLOAD_BYTES),
        refusal=TOO_LARGE,
        key=key,
    )


def run_label(entry: Entry) -> str:
    return f"{entry.name} · {entry.id}"


def copy_link(address: Address) -> Node:
    return html.Button("Copy link", className="button", **data(copy=address.href))


def toolbar(*controls: Node) -> Node:
    return html.Div(list(controls), className="toolbar screen-only")


def aria(**attributes: str) -> dict[str, Any]:
    return {f"aria-{name}": value for name, value in attributes.items()}


def data(**attributes: str) -> dict[str, Any]:
    return {f"data-{name}": value for name, value in attributes.items()}
