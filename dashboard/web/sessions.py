"""Who is signed in. A cookie is a random token, and counts only while an empty file, named after it, exists.

So signing out ends one cookie for every worker, and losing the files signs people out rather than back in.
"""

import hashlib
import hmac
import os
import secrets
import stat
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from coverlens.dashboard.access import Role
from coverlens.engine.core.environment import Environment
from coverlens.engine.store.files import writing

LIFETIME_SECONDS = 14 * 86_400


class Sessions:
    def __init__(self, home: Path, settings: Environment) -> None:
        offered = {Role.EDITOR: settings.editor_password, Role.VIEWER: settings.viewer_password}
        self.passwords = {role: password for role, password in offered.items() if password}
        self._home, self._secret_key = home.resolve(), settings.secret_key
        store_name = hashlib.sha256(bytes(self._home)).hexdigest()[:16]
        self._folders = home / "sign-in", Path(tempfile.gettempdir(), f"coverlens-{os.geteuid()}-{store_name}")
        """The second serves a store that cannot be written."""

    def start(self, role: Role) -> str:
        token, (usual, spare) = secrets.token_urlsafe(32), self._folders
        with writing(self._home):
            try:
                self._record(usual, token, role)
            except OSError:
                self._record(spare, token, role)
        return token

    def role(self, token: str) -> Role:
        """A session that could not be ended, because its folder has become read-only, does not count."""
        return next((role for role, file in self._files(token) if os.access(file.parent, os.W_OK)), Role.PUBLIC)

    def end(self, token: str) -> None:
        with writing(self._home):
            for _, file in self._files(token):
                file.unlink(missing_ok=True)

    def _record(self, folder: Path, token: str, role: Role) -> None:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        _require_private(folder)
        if not (folder / "key").exists():
            with tempfile.NamedTemporaryFile(dir=folder, buffering=0) as draft, suppress(FileExistsError):
                draft.write(secrets.token_bytes(32))
                os.link(draft.name, folder / "key")  # whole, and only the first of several workers succeeds
        for old in folder.glob("session-*"):
            if not _is_current(old):
                old.unlink(missing_ok=True)
        self._file(folder, token, role).touch(0o600)

    def _files(self, token: str) -> list[tuple[Role, Path]]:
        files = []
        for folder in self._folders if token else ():
            with suppress(OSError):
                _require_private(folder)
                files += [(role, self._file(folder, token, role)) for role in self.passwords]
        return [(role, file) for role, file in files if _is_current(file)]

    def _file(self, folder: Path, token: str, role: Role) -> Path:
        """Another name in a copy of the store, or once a password changes."""
        facts = repr((token, role.name, list(self.passwords.values()), self._secret_key, str(self._home)))
        return folder / f"session-{hmac.digest((folder / 'key').read_bytes(), facts.encode(), 'sha256').hex()}"


def _require_private(folder: Path) -> None:
    """Where others can write, they could start a session."""
    facts = folder.lstat()
    if not stat.S_ISDIR(facts.st_mode) or facts.st_uid != os.geteuid() or facts.st_mode & 0o077:
        raise PermissionError(f"{folder.name} is not a private folder of the server's user")


def _is_current(file: Path) -> bool:
    try:
        return file.stat().st_mtime > time.time() - LIFETIME_SECONDS
    except OSError:
        return False
