import os
import subprocess
import sys

import psutil
import pytest
import typer

from coverlens.dashboard.cli import app
from coverlens.engine.core.environment import Environment
from coverlens.engine.core.errors import InputError
from coverlens.engine.core.host import memory_limit_mb
from tests.support import BIN, ROOT, bring, environment, intervals, server, shops, write


def message(command, store, **variables):
    options = {"env": environment(store.home, **variables), "cwd": store.home.parent, "timeout": 120}
    result = subprocess.run(command, shell=isinstance(command, str), capture_output=True, text=True, **options)
    assert result.returncode in (1, 2)
    (line,) = result.stderr.strip().splitlines()
    return line


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("COVERLENS_MEMORY_MB", "2g"),
        ("COVERLENS_MEMORY_MB", "0"),
        ("COVERLENS_PROXIES", "yes"),
        ("COVERLENS_LOG_LEVEL", "LOUD"),
        ("COVERLENS_URL_PREFIX", "https://example.test/audits"),
        ("PORT", "70000"),
        ("WEB_CONCURRENCY", "auto"),
    ],
)
def test_a_bad_value_is_refused_by_its_variables_name(name, value, monkeypatch):
    monkeypatch.setenv(name, value)
    with pytest.raises(InputError, match=f"^“{name}” .*“{value}”"):
        Environment.read()


def test_every_command_and_gunicorn_say_so_in_one_line(store, tmp_path):
    data = str(write(shops(50), tmp_path))
    fitting = [data, "--target", "sales"]
    needs = {
        "run": fitting,
        "folds": fitting,
        "import": [data, "--actual", "sales", "--lower", "size", "--upper", "year", "--level", "0.9"],
        "compare": ["a", "b"],
        "export": ["a", "-o", "out.csv"],
        "report": ["a", "-o", "out.html"],
    }
    commands = [(ROOT / "Procfile").read_text().removeprefix("web:").strip() + " --bind 127.0.0.1:0"]
    for name, command in typer.main.get_command(app).commands.items():
        required = ["a" for parameter in command.params if parameter.required]
        commands.append([BIN / "coverlens", name, *needs.get(name, required)])
    for command in commands:
        line = message(command, store, COVERLENS_MEMORY_MB="2g")
        assert line.startswith("Error: “COVERLENS_MEMORY_MB” cannot be “2g”"), command


def test_the_master_loads_nothing_heavy():
    script = "import sys, dashboard.web.gunicorn_config, dashboard.web.worker; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert not {"polars", "numpy", "sklearn", "dash"} & set(loaded)


@pytest.mark.parametrize(
    ("groups", "files", "expected"),
    [
        ("0::/", {"memory.max": "536870912"}, 536),
        ("0::/a/b", {"a/memory.max": "300000000", "a/b/memory.max": "max"}, 300),
        ("4:memory:/docker/a\n3:cpu:/", {"memory/memory.limit_in_bytes": "536870912"}, 536),
        ("4:memory:/", {"memory/memory.limit_in_bytes": "9223372036854771712"}, None),
        (None, {}, None),
    ],
)
def test_the_hosts_memory_is_the_tightest_limit(tmp_path, groups, files, expected):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()} | {"proc/self/cgroup": groups}
    for name, text in files.items():
        if text:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text + "\n")
    machine = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 1_000_000
    assert memory_limit_mb(tmp_path) == (expected or machine)


def test_defaults_follow_the_hosts_memory_and_settings_win():
    hosts = [Environment(host_memory_mb=size) for size in (256, 536, 1073, 24_000)]
    assert [(host.workers, host.memo_bytes / 1e6) for host in hosts] == [(1, 32), (1, 32), (2, 95), (2, 2000)]
    chosen = Environment(host_memory_mb=536, web_concurrency=3, memory_mb=700)
    assert (chosen.workers, chosen.memo_bytes) == (3, 700_000_000)


def test_a_small_host_gets_one_worker_and_fits_one_fold_at_a_time(store):
    bring(store, intervals([True] * 40))  # so that no demo is built
    with server(store.home, COVERLENS_HOST_MEMORY_MB="536") as site:
        assert len(psutil.Process(site.pid).children()) == 1
        jobs = [
            process
            for process in psutil.process_iter(["cmdline"])
            if {"coverlens.engine.jobs.worker", str(store.home)} <= set(process.info["cmdline"] or ())
        ]
        assert {job.environ()["LOKY_MAX_CPU_COUNT"] for job in jobs} == {"1"}
