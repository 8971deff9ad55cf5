"""Who is asking, and what they may see and do.

`guard` runs before every request. Pages, callbacks, the API and downloads then reach runs, studies and jobs only
through the `Visitor` that it made.
"""

from dataclasses import dataclass
from enum import IntEnum
from typing import Any
from urllib.parse import urlsplit

from flask import g, request

from coverlens.engine.core.address import Address
from coverlens.engine.core.environment import Environment, is_loopback
from coverlens.engine.core.errors import CoverlensError, DeletedError, NotFoundError, StoreError
from coverlens.engine.jobs.queue import Jobs
from coverlens.engine.queries.context import RunContext
from coverlens.engine.store import Store
from coverlens.engine.store.entry import Entry
from coverlens.engine.store.jobs import Job
from coverlens.engine.store.shelf import Shelf

EDITOR_BLUEPRINT = "actions"


class Role(IntEnum):
    PUBLIC = 0
    VIEWER = 1
    EDITOR = 2


class ForbiddenError(CoverlensError):
    """Not for this visitor, and signing in is not on offer."""


class SignInRequiredError(CoverlensError):
    """Perhaps, after signing in."""


@dataclass(frozen=True)
class Visitor:
    store: Store
    role: Role
    can_sign_in: bool = False
    signed_in: bool = False
    user: str | None = None
    """Their name, under single sign-on."""

    @property
    def can_edit(self) -> bool:
        return self.role == Role.EDITOR

    def require_editor(self) -> None:
        if self.can_edit:
            return
        if self.can_sign_in:
            raise SignInRequiredError(
                "Only editors can do this, and you are not signed in as one. Sign in with the editor password."
            )
        raise ForbiddenError("Only editors can do this, and this site is read-only for you.")

    def runs(self) -> list[Entry]:
        return self.store.runs.entries(public_only=self.role == Role.PUBLIC)

    def studies(self) -> list[Entry]:
        return self.store.studies.entries(public_only=self.role == Role.PUBLIC)

    def newest_run(self) -> Entry | None:
        """The newest that can be read."""
        for entry in self.runs():
            try:
                self.store.runs.open(entry.id)
            except StoreError:
                continue
            return entry
        return None

    def run(self, reference: str) -> Entry:
        return self._find(self.store.runs, reference)

    def context(self, entry: Entry, address: Address) -> RunContext:
        """The one way to a run's content, so that nothing can forget what is withheld."""
        who: dict[str, Any] = {"is_insider": self.role > Role.PUBLIC, "can_edit": self.can_edit, "user": self.user}
        return RunContext(self.store, entry, address, rows_withheld=self.lacks_rows_of(entry), **who)

    def lacks_rows_of(self, entry: Entry) -> bool:
        return self.role == Role.PUBLIC and not entry.public_rows

    def study(self, reference: str) -> Entry:
        return self._find(self.store.studies, reference)

    def job(self, job_id: str) -> Job:
        if self.role == Role.PUBLIC:
            self.require_editor()
        return Jobs(self.store).get(job_id)

    def audits(self) -> list[Job]:
        """Those that were started in the browser in the last day, oldest first."""
        return [job for job in Jobs(self.store).all() if not job.in_background] if self.role > Role.PUBLIC else []

    def _find(self, shelf: Shelf, reference: str) -> Entry:
        """A private record and an absent one get the same answer."""
        try:
            return shelf.find(reference, public_only=self.role == Role.PUBLIC)
        except NotFoundError as error:
            if renamed := shelf.renamed(reference, public_only=self.role == Role.PUBLIC):
                return renamed
            if self.role == Role.PUBLIC and self.can_sign_in and not isinstance(error, DeletedError):
                raise SignInRequiredError(
                    f"There is no public {shelf.noun} “{reference}”. It may be private, deleted or mistyped."
                ) from None
            raise


def current_visitor() -> Visitor:
    return g.visitor


def guard(store: Store, settings: Environment, personal: bool, session_role: Role) -> None:
    if personal and not _is_local():
        raise ForbiddenError(
            "This is a personal Coverlens: it answers only at localhost, and never through a proxy. "
            "See docs/deployment.md to host it."
        )
    if request.method not in ("GET", "HEAD", "OPTIONS") and _is_cross_site():
        raise ForbiddenError("Another site may not send requests to Coverlens.")
    g.visitor = Visitor(store, Role.EDITOR) if personal else _hosted_visitor(store, settings, session_role)
    if request.blueprint == EDITOR_BLUEPRINT:
        g.visitor.require_editor()


def _is_local() -> bool:
    """A site can point its own name at 127.0.0.1, and a proxy or a tunnel connects from there."""
    proxied = any(
        word in name.lower() for name, _ in request.headers for word in ("forwarded", "-ip", "x-original-", "x-envoy-")
    )
    # With no settings, nginx adds no header and replaces Host, but it speaks HTTP/1.0, as no browser does.
    if proxied or "Via" in request.headers or request.environ["SERVER_PROTOCOL"] == "HTTP/1.0":
        return False
    sites = f"//{request.host}", request.origin or "//localhost"
    try:
        return all(is_loopback(urlsplit(site).hostname or "") for site in sites)
    except ValueError:
        return False


def _is_cross_site() -> bool:
    if site := request.headers.get("Sec-Fetch-Site"):
        return site not in ("same-origin", "none")
    origin = request.headers.get("Origin")
    return origin is not None and origin.partition("://")[2] != request.host


def _hosted_visitor(store: Store, settings: Environment, role: Role) -> Visitor:
    if settings.user_header and (user := request.headers.get(settings.user_header, "").strip()):
        editors = {name.strip().casefold() for name in settings.editors.split(",")}
        return Visitor(store, Role.EDITOR if user.casefold() in editors else Role.VIEWER, user=user)
    passwords = {Role.VIEWER: settings.viewer_password, Role.EDITOR: settings.editor_password}
    more_to_gain = any(password for higher, password in passwords.items() if higher > role)
    return Visitor(store, role, can_sign_in=more_to_gain, signed_in=role > Role.PUBLIC)
