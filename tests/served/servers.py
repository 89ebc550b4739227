"""The real `langgraph dev` and the real Aegra, from the environments of `make servers`, on loopback."""

import json
import os
import signal
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx

from tests.servers import eventually, free_port, lacking

ROOT = Path(__file__).parents[2]
AGENT_SERVER, AEGRA = "agent-server", "aegra"
QUIET = {
    "LANGGRAPH_CLI_NO_ANALYTICS": "1",
    "LANGGRAPH_NO_VERSION_CHECK": "true",
    "LANGSMITH_TRACING": "false",
    "OTEL_TARGETS": "",
    "NO_PROXY": "127.0.0.1",
    "PYTHONPATH": str(ROOT),  # the guard as it is now, and not as it was when the environment was made
}


def programs(kind):
    folder = ROOT / f".venv-{kind}"
    return folder / "bin" if (folder / ".done").exists() else lacking(f"there is no {kind}; run `make servers`")


def write_project(folder, graphs, source):
    """`graphs` gives each id the name that its graph has in `source`."""
    (folder / "agent.py").write_text(source)
    project = json.dumps({"dependencies": ["."], "graphs": {key: f"./agent.py:{name}" for key, name in graphs.items()}})
    for name in ("langgraph.json", "aegra.json"):
        (folder / name).write_text(project)


@contextmanager
def running(kind, folder, environment, reloads=False, port=None):
    """Gives its URL. Aegra needs DATABASE_URL in the environment."""
    address = ["--host", "127.0.0.1", "--port", str(port := port or free_port())]
    command = {
        AGENT_SERVER: [
            "langgraph",
            "dev",
            "--no-browser",
            *["--no-reload"] * (not reloads),
            "--n-jobs-per-worker",
            "20",
            *address,
        ],
        AEGRA: ["python", "-m", "uvicorn", "aegra_api.main:app", *address],
    }[kind]
    command[0], url = programs(kind) / command[0], f"http://127.0.0.1:{port}"
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("LANG", "OTEL"))}
    options = {"cwd": folder, "env": inherited | QUIET | environment, "start_new_session": True}
    with (log := folder / "server.log").open("a") as file:
        process = subprocess.Popen(command, stdout=file, stderr=file, **options)

    def is_ready():
        assert process.poll() is None, log.read_text()[-4000:]
        with suppress(httpx.TransportError):
            return httpx.post(f"{url}/assistants/search", json={}, trust_env=False).json()

    try:
        eventually(is_ready, 180)
        yield url
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()
