"""The first minutes with the package: other versions, DSNs made for other tools, a terminal, and stopping early."""

import os
import pty
import signal
import subprocess
import sys
import tomllib

import psutil
import pytest

from sweeper.base.errors import ConfigError
from sweeper.graph import SUPPORTED
from sweeper.postgres import conninfo
from tests.servers import eventually
from tests.world import ROOT, policy, reject, remind


@pytest.fixture(params=["1.0.10", "1.4.0"])
def other_langgraph(request, tmp_path, monkeypatch):
    """For new processes, LangGraph has another version and lacks every module."""
    (info := tmp_path / "site" / f"langgraph-{request.param}.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text(f"Name: langgraph\nVersion: {request.param}\n")
    (info.parent / "langgraph.py").touch()
    monkeypatch.setenv("PYTHONPATH", str(info.parent), prepend=os.pathsep)
    return f"needs langgraph>=1.2.25,<1.4 to guard or resume a graph, and this environment has {request.param}"


@pytest.mark.slow
def test_beside_another_langgraph_the_error_names_the_range(world, other_langgraph):
    imported = subprocess.run([sys.executable, "-c", "from sweeper import guard"], capture_output=True, text=True)
    assert other_langgraph in imported.stderr.splitlines()[-1]
    world.configure(policy(reject()), graph="single")
    ran = world.process("run", "--once")
    assert (ran.code, other_langgraph in ran.err, "Traceback" in ran.err) == (2, True, False)
    world.configure(policy(remind()))
    assert world.process("run", "--once").code == 0  # notices and metrics need no LangGraph at all


def test_the_package_declares_the_same_ranges():
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    assert {f"{name}>={first},<{end}" for name, (first, end) in SUPPORTED.items()} <= set(declared)


@pytest.mark.parametrize(
    ("dsn", "said"),
    [
        ("postgresql://u:hunter2@h/d?ssl=require", '"ssl".*sslmode=require'),
        ("postgresql+asyncpg://u:hunter2@h/d?sslmode=require&pgbouncer=true", '"pgbouncer".*remove it'),
        ("postgres://h/d?password=hunter2&schema=agent", '"schema".*database.schema'),
        ("postgres://h/d?connection_limit=5", '"connection_limit".*remove it'),
        ("host=h pool_size=5 password=hunter2", '"pool_size"'),
        ("host=h password=a hunter2=b", "cannot be read"),
        ("postgresql://u:a/b?hunter2=c@h/d", "cannot be read"),
    ],
)
def test_an_unknown_parameter_of_a_dsn_is_named_unless_it_may_be_part_of_the_password(dsn, said):
    with pytest.raises(ConfigError, match=said) as raised:
        conninfo(dsn)
    assert "hunter2" not in str(raised.value)


def test_run_logs_readable_lines_to_a_terminal(world):
    world.configure(policy(remind("0s")))
    world.ask("x")
    ours, theirs = pty.openpty()
    with open(ours, "rb", buffering=0) as terminal, open(theirs, "wb"):
        subprocess.run([sys.executable, "-m", "sweeper", "run", "--once", "-c", world.path], stderr=theirs, check=True)
        text = terminal.read(65536).decode()
    assert ("remind" in text, '"event"' in text, "Traceback" in text) == (True, False, False)


@pytest.mark.slow
def test_a_demo_that_is_stopped_while_its_worker_starts_ends_quietly():
    def workers():
        return [
            child
            for child in psutil.Process(demo.pid).children()
            if "sweeper.runners.workers.process" in child.cmdline()
        ]

    command = [sys.executable, "-m", "sweeper", "demo", "--once", "--listen", "127.0.0.1:0"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as demo:
        (worker,) = eventually(workers, 120)
        demo.send_signal(signal.SIGTERM)
        assert (demo.communicate(timeout=60)[1], demo.returncode) == ("", 0)
    eventually(lambda: not worker.is_running() or worker.status() == "zombie")
