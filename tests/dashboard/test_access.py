import html
import re

import pytest

from coverlens.dashboard.pages.registry import RUN_PAGES, RUN_TABLES, SITE_PAGES
from coverlens.engine.core.address import Address
from coverlens.engine.jobs.queue import Jobs
from coverlens.engine.store.jobs import Job
from tests.support import PAGE_NAMES, callback_body, client_for, page_text

PASSWORDS = {"viewer_password": "look", "editor_password": "change"}
ROLES = ["unconfigured", "signed out", "viewer", "editor"]
OPEN_ENDPOINTS = re.compile(
    r"/healthz|sign_in\.\w+|_dash_assets\.static|api\.unknown|/(_dash-[\w/<>:-]+|_reload-hash|_favicon.ico|<path:path>)?"
)


def visit_as(store, role):
    client = client_for(store, personal=False, **({} if role == "unconfigured" else PASSWORDS))
    if role in ("viewer", "editor"):
        assert client.post("/sign-in", data={"password": PASSWORDS[f"{role}_password"]}).status_code == 303
    return client


@pytest.fixture
def private(copied):
    """A private run, study and job."""
    (copied.home / "studies/wine").rename(copied.home / "studies/mine")
    (copied.home / "jobs/old").mkdir(parents=True)
    (copied.home / "jobs/old/alive").touch()
    Jobs(copied).save(Job("old", "run", {"data": "secret.csv"}, 0, state="failed", error="secret"))
    return copied.runs.find("secret").id


@pytest.mark.parametrize("role", ROLES)
def test_every_route_as_each_role(copied, private, role, monkeypatch):
    monkeypatch.setattr(Jobs, "_start", lambda *_: None)
    client = visit_as(copied, role)
    elsewhere = {"sweep", "models", "levels", "horizons", "series", "time"}  # the same route, for other runs
    elsewhere |= {"classes", "confusion", "probabilities", "reliability", "sizes"}
    files = [f"{name}.{kind}" for name in set(RUN_TABLES) - elsewhere for kind in ("json", "csv")]
    files += ["summary.json", "report.html", "export.csv", "export.parquet", "bundle.zip"]
    reads = {
        "api.run_file": [f"/api/runs/{run}/{file}?calibrate=kind" for run in (private, "secret") for file in files],
        "api.comparison": [f"/api/compare.json?a=shops&b={private}", f"/api/compare.csv?a={private}&b=shops"],
        "api.fold_study": ["/api/folds/mine.json", "/api/folds/mine.csv"],
        "api.job_status": ["/api/jobs/old.json"],
    }
    upload = client.post("/actions/upload?name=a.csv", data=b"x,y\n1,2\n")
    writes = {
        "actions.upload": "/actions/upload?name=a.csv",
        "actions.start": f"/actions/start?target=y&upload={upload.json.get('upload')}",
        "actions.cancel": "/actions/jobs/old/cancel",
        "actions.sweep": "/actions/runs/shops/sweep",
        "actions.mend": "/actions/runs/shops/mend",
        "actions.add": f"/actions/runs/shops/add?upload={upload.json.get('upload')}",
        "actions.review": "/actions/runs/shops/review?reviewer=x&approve=true",
        "actions.wine": "/actions/wine",
        "actions.label": "/actions/runs/shops/label?name=shops",
        "actions.delete": "/actions/runs/shops/delete",
    }
    endpoints = {rule.endpoint for rule in client.application.url_map.iter_rules()}
    assert {name for name in endpoints if not OPEN_ENDPOINTS.fullmatch(name)} == {*reads, *writes, "api.all_runs"}
    sees_all = role in ("viewer", "editor")
    for url in (url for urls in reads.values() for url in urls):
        assert client.get(url).status_code in ((200,) if sees_all else (401, 403, 404)), url
    assert (private in client.get("/api/runs.json").text) == sees_all
    assert client.get("/api/runs/shops/overview.json").status_code == 200
    for url in writes.values():
        assert client.post(url).status_code in ((200,) if role == "editor" else (401, 403)), url
    assert ("shops" in {entry.name for entry in copied.runs.entries()}) == (role != "editor")


@pytest.mark.parametrize("role", ROLES)
def test_every_callback_as_each_role(copied, private, role):
    client, sees_all = visit_as(copied, role), role in ("viewer", "editor")
    on_server = [c["output"] for c in client.get("/_dash-dependencies").json if not c["clientside_function"]]
    assert on_server == [callback_body("/")["output"]]
    questions = {page.path[0]: page.question for page in SITE_PAGES} | {"jobs": "Auditing secret.csv"}
    guarded = {
        f"/runs/{private}/{page.name}": page.question.format("intervals")
        for page in RUN_PAGES
        if page.name in PAGE_NAMES
    }
    guarded |= {
        href: questions[re.split("[/?]", href)[1]]
        for href in (f"/compare?a=shops&b={private}", "/folds/mine", "/jobs/old")
    }
    for href, question in guarded.items():
        text = page_text(client, href)
        assert (question in text) == sees_all, href
        assert sees_all or not re.search(r"secret|\d%", text), href
    for href in ("/", "/runs", "/compare", "/runs/shops"):
        assert (private in client.post("/_dash-update-component", json=callback_body(href)).text) == sees_all
    assert ("Drop a file" in page_text(client, "/new")) == (role == "editor")


def test_a_private_run_looks_like_an_absent_one_also_by_a_name_that_was_public(copied, private):
    client = visit_as(copied, "unconfigured")
    answers = [client.get(f"/api/runs/{run}/overview.json") for run in (private, "0" * 12)]
    assert answers[0].text.replace(private, "0" * 12) == answers[1].text
    copied.runs.add_name(private, "shops", public=False)
    answer = client.get("/api/runs/shops/overview.json")
    assert answer.status_code == 404 and private not in answer.text


def returns_to(response):
    return html.unescape(re.search(r'(?:name="next" type="hidden" value="|content="0; url=)([^"]*)', response.text)[1])


@pytest.mark.parametrize("href", ["/runs/secret/subgroups?by=kind&in.region=north+%26+south", "/runs/a%2Fb", "/new"])
def test_a_shared_link_comes_back_after_signing_in(copied, href):
    client = visit_as(copied, "signed out")
    assert returns_to(client.get(href)) == href
    assert returns_to(client.get(Address.parse(*href.partition("?")[::2]).via_sign_in().href)) == href
    for password, status in (("wrong", 401), ("look", 200)):
        answer = client.post("/sign-in", data={"password": password, "next": href})
        assert (answer.status_code, returns_to(answer)) == (status, href)
    assert "password" not in client.get(href).text
    client.post("/sign-out")
    assert "password" in client.get(href).text


def test_signing_in_never_leads_to_another_site(store):
    client = visit_as(store, "signed out")
    for outside in ("//elsewhere.test", "https://elsewhere.test", "/\\elsewhere.test", "/\t/elsewhere.test"):
        assert returns_to(client.post("/sign-in", data={"password": "look", "next": outside})) == "/"


def test_failed_sign_ins_are_limited_across_servers(store):
    clients = [visit_as(store, "signed out") for _ in range(2)]
    statuses = [clients[turn % 2].post("/sign-in", data={"password": "guess"}).status_code for turn in range(7)]
    assert statuses == [401] * 5 + [429] * 2
    assert clients[0].post("/sign-in", data={"password": "look"}).status_code == 429


def test_a_proxys_header_is_trusted_only_when_named(stocked):
    url, viewer = "/api/runs/secret/overview.json", {"X-User": "first@example.test"}
    assert visit_as(stocked, "unconfigured").get(url, headers=viewer).status_code == 404
    client = client_for(stocked, personal=False, user_header="X-User", editors="Second@example.test")
    assert [client.get(url, headers=headers).status_code for headers in ({}, viewer)] == [404, 200]
    assert "Drop a file" not in page_text(client, "/new", headers=viewer)
    assert "Drop a file" in page_text(client, "/new", headers={"X-User": "second@example.test"})


def test_a_personal_server_refuses_foreign_hosts_and_cross_site_writes(client):
    hosts = {
        "localhost:8050": 200,
        "127.0.0.1": 200,
        "[::1]:1": 200,
        "example.test": 403,
        "localhost.example.test": 403,
    }
    assert {host: client.get("/api/runs.json", headers={"Host": host}).status_code for host in hosts} == hosts
    for headers in (
        {"Origin": "http://example.test"},
        {"Origin": "null"},
        {"Origin": "http://localhost:9"},
        {"Sec-Fetch-Site": "same-site"},
    ):
        assert client.post("/actions/runs/absent/delete", headers=headers).status_code == 403
    assert client.post("/actions/runs/absent/delete", headers={"Origin": "http://localhost"}).status_code == 404


def test_a_personal_server_refuses_what_came_through_a_proxy(client):
    for headers in (
        {"X-Forwarded-For": "192.0.2.1"},
        {"X-Forwarded-Proto": "https"},
        {"Forwarded": "for=192.0.2.1"},
        {"X-Real-IP": "192.0.2.1"},
        {"CF-Connecting-IP": "192.0.2.1"},
        {"Via": "1.1 proxy"},
        {"Origin": "https://example.test", "Sec-Fetch-Site": "same-origin"},
    ):
        answer = client.get("/api/runs.json", headers=headers)
        assert answer.status_code == 403 and "never through a proxy" in answer.text


def test_security_headers_and_no_debug_mode(client):
    for url in ("/", "/api/runs.json", "/api/nothing", "/healthz"):
        headers = client.get(url).headers
        scripts = re.search(r"script-src ([^;]+)", headers["Content-Security-Policy"])[1]
        assert "unsafe" not in scripts and "*" not in scripts
        assert (headers["X-Content-Type-Options"], headers["X-Frame-Options"]) == ("nosniff", "DENY")
    assert not client.application.debug and '"ui":false' in client.get("/").text
