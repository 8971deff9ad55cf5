"""Imports run one way."""

import ast

import pytest

from tests.support import ROOT

WEB_LIBRARIES = {"dash", "plotly", "flask", "flask_compress", "werkzeug", "gunicorn", "jinja2", "markupsafe"}
TEST_ONLY = {"pandas", "mapie", "fairlearn", "sliceline", "pickle", "tests", "benchmarks"}
# Each layer may import those before it.
ENGINE_LAYERS = [
    "reading",
    "intervals",
    "leaks",
    "models",
    "store",
    "audit",
    "comparing",
    "building",
    "studies",
    "jobs",
]
DASHBOARD_LAYERS = ["ui", "figures", "pages", "web", "cli"]


def imports(folder):
    for path in (ROOT / folder).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                yield from ((path, alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield from ((path, f"{node.module}.{alias.name}") for alias in node.names)


@pytest.mark.parametrize(
    ("folder", "banned"),
    [("engine", WEB_LIBRARIES | TEST_ONLY | {"dashboard", "typer"}), ("dashboard", TEST_ONLY | {"sklearn"})],
)
def test_no_banned_library(folder, banned):
    assert not [(path.name, name) for path, name in imports(folder) if name.split(".")[0] in banned]


@pytest.mark.parametrize(("package", "layers"), [("engine", ENGINE_LAYERS), ("dashboard", DASHBOARD_LAYERS)])
def test_no_layer_imports_a_later_one(package, layers):
    assert {path.parent.name for path in (ROOT / package).glob("*/__init__.py")} == set(layers)
    for position, layer in enumerate(layers):
        later = tuple(f"{package}.{name}." for name in layers[position + 1 :])
        assert not [(path.name, name) for path, name in imports(f"{package}/{layer}") if name.startswith(later)]
