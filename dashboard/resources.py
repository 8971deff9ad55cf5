"""Where the styles, scripts and templates are. The wheel keeps the checkout's layout."""

from pathlib import Path

import jinja2

ASSETS = Path(__file__).parent.parent / "assets"
templates = jinja2.Environment(loader=jinja2.PackageLoader("coverlens.dashboard"), autoescape=True)
