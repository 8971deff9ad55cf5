"""Behind a real nginx with TLS, configured by the manual's own blocks."""

import os
import re
import shutil
import socket
import subprocess
from contextlib import contextmanager

import pytest
import requests
from playwright.sync_api import expect

from tests.support import ROOT, free_port, intervals, server, wait_for

pytestmark = pytest.mark.thorough

SITE, SINGLE_SIGN_ON = re.findall(r"```nginx\n(.*?)```", (ROOT / "docs/deployment.md").read_text(), re.DOTALL)
PROXIED = {"COVERLENS_URL_PREFIX": "/audits", "COVERLENS_PROXIES": "1"}
PASSWORDS = {"COVERLENS_VIEWER_PASSWORD": "look", "COVERLENS_EDITOR_PASSWORD": "change"}
PRIVATE = "/audits/api/runs/secret/overview.json"
# It believes a cookie called “who”.
SIGN_ON_SERVICE = """server {
    listen 127.0.0.1:4180;
    if ($cookie_who = "") { return 401; }
    add_header X-Auth-Request-Email $cookie_who always;
    return 202;
}"""


@pytest.fixture
def nginx(tmp_path):
    program = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")
    if not (program and shutil.which("openssl")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("NO NGINX: put nginx and openssl on PATH")
    (folder := tmp_path / "nginx").mkdir()
    certificate = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    files = "-keyout coverlens.key -out coverlens.crt"
    subprocess.run(["openssl", *certificate.split(), *files.split()], cwd=folder, check=True, capture_output=True)

    @contextmanager
    def in_front_of(site, servers=SITE):
        """Yields a visitor who trusts the certificate. Only addresses and paths differ from the manual's."""
        port = free_port()
        for documented, here in {
            "listen 443": f"listen 127.0.0.1:{port}",
            "http://127.0.0.1:8050": site.url,
            "127.0.0.1:4180": f"127.0.0.1:{free_port()}",
            "/etc/ssl": str(folder),
        }.items():
            servers = servers.replace(documented, here)
        paths = "".join(f"{use}_temp_path {use};" for use in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
        (folder / "nginx.conf").write_text(
            f"daemon off; master_process off; pid pid; events {{}} http {{ access_log off; {paths} {servers} }}"
        )
        process = subprocess.Popen([program, "-p", folder, "-c", "nginx.conf", "-e", "stderr"])

        def is_up():
            assert process.poll() is None, "nginx stopped"
            with socket.socket() as probe:
                return not probe.connect_ex(("127.0.0.1", port))

        try:
            wait_for(is_up)
            with requests.Session() as visitor:
                visitor.trust_env, visitor.verify = False, str(folder / "coverlens.crt")
                visitor.site = f"https://127.0.0.1:{port}"
                yield visitor
        finally:
            process.terminate()
            process.wait(30)

    return in_front_of


def long_link(site, path):
    link = f"{site}/audits/{path}?in.region=north"
    while len(link) < 8000:
        link += f"&in.region=r%C3%A9gion+{len(link)}"
    return link


def test_a_long_link_survives_sign_in_and_a_copied_cookie_dies_at_sign_out(nginx, copied, visit):
    with server(copied.home, **PROXIED, **PASSWORDS) as site, nginx(site) as other:
        link = long_link(other.site, "runs/secret/subgroups")
        page = visit(link, ignore_https_errors=True)
        page.get_by_label("Password").fill("change")
        page.keyboard.press("Enter")
        expect(page.get_by_role("button", name="Sign out")).to_be_visible()
        assert page.url == link
        (cookie,) = page.context.cookies()
        assert (cookie["secure"], cookie["httpOnly"], cookie["path"]) == (True, True, "/audits")
        other.headers["Cookie"] = f"coverlens={cookie['value']}"
        assert {other.get(other.site + PRIVATE).status_code for _ in range(10)} == {200}
        page.get_by_role("button", name="Sign out").click()
        expect(page.get_by_role("link", name="Sign in").first).to_be_visible()
        assert {other.get(other.site + PRIVATE).status_code for _ in range(10)} == {401}

        page.goto(link := long_link(other.site, "runs/shops"))
        page.get_by_role("link", name="Sign in").first.click()
        page.get_by_label("Password").fill("change")
        page.keyboard.press("Enter")
        expect(page.get_by_role("button", name="Sign out")).to_be_visible()
        assert page.url == link


def test_an_upload_becomes_a_run_that_can_be_exported(nginx, copied):
    content = intervals([True] * 90_000 + [False] * 10_000).write_csv()
    assert len(content) > 2**21  # nginx's own limit is 1 MB
    with server(copied.home, **PROXIED, **PASSWORDS) as site, nginx(site) as editor:
        audits = f"{editor.site}/audits"
        assert editor.post(f"{audits}/actions/upload?name=a.csv", data="x,y").status_code == 401
        assert editor.post(f"{audits}/sign-in", data={"password": "change"}).url == f"{audits}/"
        editor.headers["Origin"] = editor.site
        upload = editor.post(f"{audits}/actions/upload?name=a.csv", data=content).json()["upload"]
        form = f"upload={upload}&mode=import&actual=y&lower=lo&upper=hi&level=0.9"
        job = editor.post(f"{audits}/actions/start?{form}").json()["job"]
        run = wait_for(lambda: editor.get(f"{audits}/api/jobs/{job}.json").json()["result"])
        assert editor.get(f"{audits}/api/runs/{run}/overview.json").json()["rows"][0]["covered"] == 90_000
        assert editor.get(f"{audits}/api/runs/{run}/export.csv").text.count("\n") == 100_001


def test_single_sign_on_decides_the_role_whatever_the_visitor_claims(nginx, copied):
    servers = SITE.replace("location /audits/ {", "location /audits/ {" + SINGLE_SIGN_ON) + SIGN_ON_SERVICE
    named = {"COVERLENS_USER_HEADER": "X-User", "COVERLENS_EDITORS": "editor@example.test"}
    with server(copied.home, **PROXIED, **named) as site, nginx(site, servers) as visitor:
        visitor.headers.update({"X-User": "editor@example.test", "X_User": "editor@example.test"})
        for who, statuses in {
            "": (401, 401),
            "viewer@example.test": (200, 403),
            "editor@example.test": (200, 200),
        }.items():
            visitor.headers["Cookie"] = f"who={who}"
            upload = visitor.post(f"{visitor.site}/audits/actions/upload?name=a.csv", data="x,y")
            assert (visitor.get(visitor.site + PRIVATE).status_code, upload.status_code) == statuses


def test_a_personal_server_refuses_nginx_with_or_without_its_headers(nginx, copied):
    with server(copied.home, "coverlens serve", WEB_CONCURRENCY="1") as site:
        for servers in (SITE, re.sub(r"proxy_set_header .*", "", SITE)):
            with nginx(site, servers.replace("/audits/", "/")) as visitor:
                answer = visitor.get(f"{visitor.site}/api/runs.json")
                assert answer.status_code == 403 and "never through a proxy" in answer.text
