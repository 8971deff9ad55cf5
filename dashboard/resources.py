"""Where the styles, scripts and templates are. The wheel keeps the checkout's layout."""

from pathlib import Path

import jinja2

ASSETS = Path(__file__).parent.parent / "assets"
templates = jinja2.Environment(loader=jinja2.PackageLoader("coverlens.dashboard"), autoescape=True)


def page_without_app(prefix: str, heading: str, **content: object) -> str:
    """The sign-in form, or a message in place of a download."""
    styles = [f"{prefix}/assets/{path.name}" for path in sorted(ASSETS.glob("*.css"))]
    return templates.get_template("sign_in.html").render(prefix=prefix, heading=heading, styles=styles, **content)
