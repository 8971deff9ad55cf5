"""The site keeps working around damage, and says what the damage is."""

import errno
import json
import os
import shutil
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import psutil
import pytest

from coverlens.engine.core.errors import StoreError
from coverlens.engine.jobs.queue import Jobs
from coverlens.engine.store.record import FORMAT
from tests.support import ROOT, callback_body, client_for, coverlens, fetch, fit, page_text, server, shops, wait_for

VIEW = "/api/runs/shops/subgroups.json?level=0.85&in.kind=mall"


def flip_a_byte(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


def from_the_future(path):
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format": FORMAT + 1}))


@pytest.mark.parametrize(
    ("file", "damage", "message"),
    [
        ("manifest.json", lambda path: path.write_text("{"), "manifest.json is corrupt"),
        ("manifest.json", from_the_future, f"format {FORMAT + 1}, from a newer Coverlens"),
        ("about.json", flip_a_byte, "about.json is corrupt"),
        ("bounds.parquet", flip_a_byte, "bounds.parquet is corrupt"),
        ("outcomes.parquet", Path.unlink, "outcomes.parquet cannot be read"),
    ],
)
def test_one_bad_run_among_good_ones(copied, file, damage, message):
    run_id = copied.runs.find("shops").id
    damage(copied.home / "runs" / run_id / file)
    client = client_for(copied)
    assert message in page_text(client, f"/runs/{run_id}")
    response = client.get(f"/api/runs/{run_id}/overview.json")
    assert response.status_code == 503 and message in response.text
    assert "Do these intervals hold?" in page_text(client, "/")
    assert "vendor" in page_text(client, "/runs")
    checked = coverlens(copied.home, "check", run_id)
    assert checked.returncode == 2 and message in checked.stderr
    assert client.post(f"/actions/runs/{run_id}/delete").status_code == 200
    assert run_id not in copied.runs


def test_a_read_only_store_can_be_browsed_and_refuses_writes_clearly(copied, client, monkeypatch):
    # File modes do not bind root, so the refusal is made where the kernel would make it.
    def refuse(original):
        def guarded(path, *arguments, **options):
            writes = original is not opening or set(str(arguments[0] if arguments else options.get("mode", "r"))) & set(
                "wxa"
            )
            if writes and path.is_relative_to(copied.home):
                raise OSError(errno.EROFS, os.strerror(errno.EROFS))
            return original(path, *arguments, **options)

        return guarded

    opening, expected = Path.open, client.get(VIEW).json
    for name in ("mkdir", "open", "rename"):
        monkeypatch.setattr(Path, name, refuse(getattr(Path, name)))
    read_only = client_for(copied)
    assert read_only.get(VIEW).json == expected
    assert "weak spot" in page_text(read_only, "/runs/shops/weak-spots?level=0.77")
    for url in ("/actions/upload?name=a.csv", "/actions/runs/secret/sweep", "/actions/runs/secret/delete"):
        assert "Read-only file system" in read_only.post(url, data=b"a").json["error"]
    with pytest.raises(StoreError, match="Read-only file system"):
        fit(copied, shops(50))


@pytest.mark.thorough
def test_two_servers_share_a_store_and_survive_a_killed_worker_and_a_deleted_cache(copied, client):
    expected = client.get(VIEW).json
    with server(copied.home) as first, server(copied.home) as second:

        def view(turn):
            if turn == 40:
                psutil.Process(first.pid).children()[0].send_signal(signal.SIGKILL)
                shutil.rmtree(copied.home / "cache", ignore_errors=True)
            url = (first, second)[turn % 2].url
            try:
                fetch(f"{url}/_dash-update-component", callback_body(f"/runs/shops?level=0.{700 + turn}"))
                return json.loads(fetch(url + VIEW))
            except ConnectionError:  # only a request inside the killed worker may be lost
                return None
            except OSError as error:
                assert isinstance(getattr(error, "reason", None), ConnectionError)
                return None

        with ThreadPoolExecutor(4) as pool:
            answers = list(pool.map(view, range(120)))
        assert answers.count(None) <= 4 and all(answer in (None, expected) for answer in answers)
        wait_for(lambda: len(psutil.Process(first.pid).children()) == 2)
        coverlens(copied.home, "label", "secret", "--public")
        assert fetch(f"{first.url}/api/runs/secret/overview.json") == fetch(
            f"{second.url}/api/runs/secret/overview.json"
        )


@pytest.mark.thorough
def test_several_servers_on_an_empty_store_make_each_demo_once_and_stop_cleanly(store):
    with ExitStack() as stack, ThreadPoolExecutor(2) as pool:
        servers = list(pool.map(lambda _: stack.enter_context(server(store.home)), range(2)))
        summaries = [json.loads(fetch(f"{each.url}/api/runs/demo/summary.json")) for each in servers]
        assert summaries[0] == summaries[1] and summaries[0]["data"]["simulated"]
        assert summaries[0]["overall"]["verdict"] == "meets"
        assert any("Accident" in spot["description"] for spot in summaries[0]["weak_spots"])
        assert [entry.name for entry in store.runs.entries()] == ["demo", "demo-forecasts"]
        assert json.loads(fetch(f"{servers[0].url}/api/runs/demo-forecasts/summary.json"))["monitor"]["alarm"]
        assert "sweep" in [job.kind for job in Jobs(store).active()]
    assert [each.returncode for each in servers] == [0, 0]
    wait_for(lambda: not Jobs(store).active(), 20)


def test_the_procfiles_exact_command_is_hosted_and_read_only(copied):
    with server(copied.home, (ROOT / "Procfile").read_text().removeprefix("web:")) as running:
        assert [run["name"] for run in json.loads(fetch(f"{running.url}/api/runs.json"))["rows"]] == ["shops"]
        with pytest.raises(OSError, match="403"):
            fetch(f"{running.url}/actions/runs/shops/delete", {"any": "body"})


def test_a_busy_port_is_explained(store):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        result = coverlens(store.home, "--port", busy.getsockname()[1])
    assert result.returncode == 2 and "Try another --port" in result.stderr
