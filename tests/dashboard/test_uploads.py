from coverlens.engine.jobs.queue import Jobs
from tests.support import bring, client_for, intervals, page_text, page_tree, wait_for


def upload(client, content, name="data.csv"):
    return client.post("/actions/upload", query_string={"name": name}, data=content)


def test_finished_intervals_go_from_upload_to_a_run(store):
    client = client_for(store)
    form = "/new?upload=" + upload(client, intervals([True] * 45 + [False] * 5).write_csv()).json["upload"]
    assert "has 3 columns" in page_text(client, form)
    start = form.replace("/new", "/actions/start") + "&mode=import&actual=y&lower=lo"
    assert "Upper bound" in client.post(start).json["error"]
    assert "which level" in client.post(f"{start}&upper=hi").json["error"]
    job = client.post(f"{start}&upper=hi&level=0.8").json["job"]
    run = wait_for(lambda: client.get(f"/api/jobs/{job}.json").json["result"])
    assert client.get(f"/api/runs/{run}/overview.json").json["rows"][0]["covered"] == 45
    assert not store.runs.find(run).public


def test_an_upload_that_matches_a_public_run_says_so_and_shows_visitors_nothing(store):
    client, visitor = client_for(store), client_for(store, personal=False)
    frame = intervals([True] * 45 + [False] * 5)
    run = bring(store, frame, name="published", public=True)
    upload_id = upload(client, (store.home.parent / "data.parquet").read_bytes(), "confidential.parquet").json["upload"]
    query = f"upload={upload_id}&mode=import&actual=y&lower=lo&upper=hi&level=0.9&name=confidential+draft"
    job = client.post(f"/actions/start?{query}").json["job"]
    assert wait_for(lambda: client.get(f"/api/jobs/{job}.json").json["result"]) == run.id
    text = page_text(client, f"/jobs/{job}")
    assert "exists already, as “published”" in text and "anyone can see it" in text
    assert "confidential draft" in page_text(client, "/runs")
    assert client.get("/api/runs/confidential draft/summary.json").json["run"] == run.id

    assert visitor.get("/api/runs/confidential draft/summary.json").status_code == 404
    for reference in ("published", run.id):
        for url in (f"/api/runs/{reference}/{file}" for file in ("summary.json", "report.html", "overview.csv")):
            response = visitor.get(url)
            assert response.status_code == 200 and "confidential" not in f"{response.headers}{response.text}"
    assert not [kind for kind in ("json", "csv") if "confidential" in visitor.get(f"/api/runs.{kind}").text]
    for href in ("/", "/runs", "/compare", "/runs/published"):
        assert "confidential" not in str(page_tree(visitor, href))


def test_the_form_passes_on_no_import_path_sql_or_server_path(store, monkeypatch):
    monkeypatch.setattr(Jobs, "_start", lambda *_: None)
    client = client_for(store)
    upload_id = upload(client, b"x,y\n1,2\n", "../../spec.toml").json["upload"]
    extras = "estimator=os.system&filter=1&derive=1&data=other.csv&test=other.csv&scheduler=x&public=true"
    settings = Jobs(store).get(client.post(f"/actions/start?upload={upload_id}&target=y&{extras}").json["job"]).settings
    assert not {"estimator", "filter", "derive", "test", "scheduler", "public"} & settings.keys()
    assert settings["data"] == str(store.home / "uploads" / upload_id / "_.._spec.toml")
    assert client.post("/actions/start?upload=../labels&target=y").status_code == 404


def test_a_refused_upload_says_why_and_leaves_nothing(store, monkeypatch):
    client = client_for(store)
    assert "cannot be read as it is" in page_text(
        client, "/new?upload=" + upload(client, b"%PDF-1.7\n\0\1\2", "a.pdf").json["upload"]
    )
    monkeypatch.setattr("coverlens.engine.store.uploads.MAX_UPLOAD_BYTES", 100)
    assert "larger than the upload limit" in upload(client, bytes(101)).json["error"]
    assert len(list((store.home / "uploads").iterdir())) == 1
