"""Audits prediction intervals: overall, by decile and by subgroup. docs/python.md is the guide.

audit = coverlens.audit(frame, actual="y", lower="lo", upper="hi", level=0.9)
audit = coverlens.fit(frame, target="Price")
audit = coverlens.open("listings")
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from coverlens.engine.audit.results import Finding, Overall
    from coverlens.engine.core.errors import CoverlensError, InputError, NotApplicableError, NotFoundError, StoreError
    from coverlens.engine.queries.judging import Check
    from coverlens.making import audit, fit, open, verify
    from coverlens.results import Audit

__all__ = [
    "Audit", "Check", "CoverlensError", "Finding", "InputError", "NotApplicableError", "NotFoundError", "Overall",
    "StoreError", "audit", "fit", "open", "verify",
]  # fmt: skip
_HOMES = "engine.core.errors", "engine.audit.results", "engine.queries.judging", "results", "making"

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """Nothing is loaded until it is used, since the command line and the server import this package too."""
        for home in _HOMES if name in __all__ else ():
            if found := getattr(import_module(f"coverlens.{home}"), name, None):
                return found
        raise AttributeError(f"module 'coverlens' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return list(__all__)
