"""The code that an estimator runs, found without importing it."""

import ast
import importlib.util
import sys
from collections.abc import Iterable, Iterator
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from coverlens.engine.core.identity import REVISION, digest, file_hash, versions
from coverlens.engine.fitting.models.estimators import search_working_directory


def model_identity(estimators: Iterable[str | None]) -> str:
    """Changes with the libraries, and when the user edits or upgrades an estimator or what it imports."""
    sources, libraries = _code_behind(estimators)
    return digest(REVISION, versions(), libraries, [file_hash(source) for source in sources])


def _code_behind(estimators: Iterable[str | None]) -> tuple[list[Path], dict[str, str]]:
    """The source files of the named packages and of the user's modules that they import, and libraries' versions."""
    named = sorted({path.replace(":", ".").split(".")[0] for path in estimators if path} - {"sklearn", ""})
    if named:
        search_working_directory()
    packages, sources, libraries = list(named), [], {}
    for package in packages:  # which grows as imports are found
        files = _files(package)
        if installed := any(map(is_installed, files)):
            libraries[package] = _version(package)
        else:
            imported = {name for file in files for name in _imports(file)}
            packages += sorted(imported - {*packages, *sys.stdlib_module_names, "sklearn"})
        if package in named or not installed:
            sources += files
    return sources, libraries


def is_installed(file: Path) -> bool:
    return bool({"site-packages", "dist-packages"} & set(file.parts))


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
    except OSError, SyntaxError, ValueError:  # compiled, or broken, which importing it will say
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
