"""The code that an estimator runs, found without importing it."""

import ast
import importlib.util
import sys
from collections.abc import Iterable, Iterator
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from engine.models.estimators import search_working_directory


def code_behind(estimators: Iterable[str | None]) -> tuple[list[Path], dict[str, str]]:
    """The source files of the named packages and of the user's modules that they import, and libraries' versions."""
    search_working_directory()
    named = sorted({path.replace(":", ".").split(".")[0] for path in estimators if path} - {"sklearn", ""})
    packages, sources, versions = list(named), [], {}
    for package in packages:  # which grows as imports are found
        files = _files(package)
        is_installed = any({"site-packages", "dist-packages"} & set(file.parts) for file in files)
        if is_installed:
            versions[package] = _version(package)
        else:
            imported = {name for file in files for name in _imports(file)}
            packages += sorted(imported - {*packages, *sys.stdlib_module_names, "sklearn"})
        if package in named or not is_installed:
            sources += files
    return sources, versions


def _files(package: str) -> list[Path]:
    try:
        found = importlib.util.find_spec(package)
    except ValueError:  # __main__
        return []
    if found is None:
        return []
    files = sorted(file for folder in found.submodule_search_locations or [] for file in Path(folder).rglob("*.py"))
    return list(dict.fromkeys([*files, Path(str(found.origin))] if found.has_location else files))


def _imports(file: Path) -> Iterator[str]:
    try:
        tree = ast.parse(file.read_bytes())
    except (OSError, SyntaxError, ValueError):  # compiled, or broken, which importing it will say
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield node.module.partition(".")[0]


def _version(package: str) -> str:
    try:
        return version(package)
    except PackageNotFoundError:
        return ""
