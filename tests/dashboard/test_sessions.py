import errno
import os
import shutil
import stat
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Barrier

import pytest

from coverlens.dashboard.access import Role
from coverlens.dashboard.web.sessions import LIFETIME_SECONDS, Sessions
from coverlens.engine.core.environment import Environment
from coverlens.engine.store import Store
from tests.support import client_for

SETTINGS = {"viewer_password": "look", "editor_password": "change"}


@pytest.fixture(autouse=True)
def temporary(tmp_path, monkeypatch):
    (folder := tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


def sign_in(store, password="change"):
    client = client_for(store, personal=False, **SETTINGS)
    assert client.post("/sign-in", data={"password": password}).status_code == 303
    return client, client.get_cookie("coverlens").value


def opens(store, cookie, **changes):
    """Asks a newly started server. Only those who are signed in learn that a job does not exist."""
    client = client_for(store, personal=False, **SETTINGS | changes)
    client.set_cookie("coverlens", cookie)
    return {404: True, 401: False}[client.get("/api/jobs/absent.json").status_code]


def make_read_only(store, monkeypatch):
    # File modes do not bind root, so the refusal is made where the kernel would make it.
    def refusing(original):
        def guarded(path, *arguments, **options):
            if path.is_relative_to(store.home):
                raise OSError(errno.EROFS, os.strerror(errno.EROFS))
            return original(path, *arguments, **options)

        return guarded

    for name in ("mkdir", "touch", "unlink"):
        monkeypatch.setattr(Path, name, refusing(getattr(Path, name)))
    monkeypatch.setattr(os, "access", lambda path, _: not Path(path).is_relative_to(store.home))


@pytest.mark.parametrize("read_only", [False, True])
def test_signing_out_ends_every_copy_of_one_cookie_and_no_other(store, read_only, monkeypatch):
    if read_only:
        make_read_only(store, monkeypatch)
    (leaving, copy), (_, other) = sign_in(store), sign_in(store)
    assert opens(store, copy) and opens(store, other)
    assert leaving.post("/sign-out").status_code == 200
    assert not opens(store, copy) and opens(store, other)
    assert (store.home / "sign-in").exists() != read_only


def test_a_session_that_cannot_be_ended_does_not_count_and_does_not_bar_a_new_one(store, monkeypatch):
    client, cookie = sign_in(store)
    make_read_only(store, monkeypatch)
    assert not opens(store, cookie)
    assert "Read-only file system" in client.post("/sign-out").json["error"]
    client.post("/sign-in", data={"password": "look"})
    assert opens(store, client.get_cookie("coverlens").value)


def test_signing_in_again_ends_the_earlier_cookie(store):
    client, earlier = sign_in(store, "look")
    client.post("/sign-in", data={"password": "change"})
    assert not opens(store, earlier) and opens(store, client.get_cookie("coverlens").value)


def test_a_cookie_opens_no_other_site_with_the_same_passwords(store, tmp_path):
    (_, cookie), other = sign_in(store), Store(tmp_path / "other")
    sign_in(other)
    assert not opens(other, cookie)
    assert not opens(Store(shutil.copytree(store.home, tmp_path / "copy")), cookie)


def test_a_cookie_dies_with_a_password_the_secret_or_its_age(store):
    _, cookie = sign_in(store, "look")
    for change in ({"viewer_password": "new"}, {"viewer_password": None}, {"secret_key": "new"}):
        assert not opens(store, cookie, **change)
    assert opens(store, cookie)
    (file,) = (store.home / "sign-in").glob("session-*")
    os.utime(file, (0, file.stat().st_mtime - LIFETIME_SECONDS))
    assert not opens(store, cookie)
    sign_in(store)
    assert not file.exists()


def test_workers_that_start_at_once_agree_on_one_private_key(store):
    workers, together = [Sessions(store.home, Environment(**SETTINGS)) for _ in range(8)], Barrier(8)

    def start(sessions):
        together.wait(60)
        return sessions.start(Role.VIEWER)

    with ThreadPoolExecutor(8) as pool:
        tokens = list(pool.map(start, workers))
    assert {sessions.role(token) for sessions in workers for token in tokens} == {Role.VIEWER}
    folder = store.home / "sign-in"
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    assert [stat.S_IMODE(file.stat().st_mode) for file in folder.iterdir()] == [0o600] * 9


def test_a_folder_that_others_can_open_is_not_trusted(store, temporary):
    _, cookie = sign_in(store)
    (store.home / "sign-in").chmod(0o777)
    assert not opens(store, cookie)
    client, cookie = sign_in(store)
    assert opens(store, cookie)
    next(temporary.iterdir()).chmod(0o777)
    assert not opens(store, cookie)
    assert client.post("/sign-in", data={"password": "look"}).status_code == 503


@pytest.mark.parametrize(
    ("headers", "secure"),
    [
        ({"X-Forwarded-Proto": "https"}, True),
        ({"X-Forwarded-Proto": "https,http"}, True),
        ({"Forwarded": 'for=192.0.2.1;proto="https"'}, True),
        ({"Origin": "https://audits.test"}, True),
        ({"Origin": "http://audits.test"}, False),
        ({"X-Forwarded-Proto": "http"}, False),
        ({}, False),
    ],
)
def test_a_cookie_is_secure_over_https_with_no_setting(store, headers, secure):
    client = client_for(store, personal=False, **SETTINGS)
    answer = client.post("http://audits.test/sign-in", data={"password": "look"}, headers=headers)
    cookie = client.get_cookie("coverlens", "audits.test")
    assert (cookie.secure, cookie.http_only, cookie.same_site) == (secure, True, "Lax")
    assert ("Strict-Transport-Security" in answer.headers) == secure
