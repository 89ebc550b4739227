"""Earlier releases, taken from git history and run in processes of their own."""

import os
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from tests.servers import free_port, lacking
from tests.world import ROOT, Daemon

RELEASES = {"1.0": "ece9e40", "1.1": "1114ab5"}


class Release:
    def __init__(self, folder):
        self.folder = folder
        # With the folder on the path, a daemon's workers import the release's code too.
        self.process = {"cwd": folder, "env": {**os.environ, "PYTHONPATH": str(folder)}}

    def command(self, script, *arguments):
        """For a script of this folder, which then imports the release's code and its tests' helpers."""
        return [sys.executable, "-P", Path(__file__).with_name(script), *map(str, arguments)]

    def daemon(self, world):
        return world.enter_context(Daemon(world.path, **self.process))

    def service(self, world):
        return Service(self, world)


class Service:
    def __init__(self, release, world):
        self._world, port = world, free_port()
        process = subprocess.Popen(release.command("old_service.py", port, world.dsn), **release.process)
        world.callback(process.wait)
        world.callback(process.kill)
        self.url = f"http://127.0.0.1:{port}"
        client = httpx.Client(base_url=self.url, transport=httpx.HTTPTransport(retries=8), timeout=60, trust_env=False)
        self._client = world.enter_context(client)
        assert self._client.get("/").json() == str(release.folder / "sweeper/__init__.py")

    def invoke(self, thread, resume=None, graph="two_stages"):
        """New input, unless there is an answer."""
        call = {"graph": graph, "config": self._world.on(thread, actor="old"), "resume": resume}
        return self._client.post("/invoke", json=call).json()


@pytest.fixture(scope="session", params=RELEASES)
def release(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    command = ["git", "archive", RELEASES[request.param], "sweeper", "tests", "graphs"]
    if (archive := subprocess.run(command, cwd=ROOT, capture_output=True)).returncode:
        lacking(f"release {request.param} is not in this copy's git history; run `git fetch --unshallow`")
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return Release(folder)
