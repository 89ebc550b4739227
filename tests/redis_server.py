"""A Redis with the JSON and search modules: `$SWEEPER_REDIS_URL`, an installed one, or that of `make redis`."""

import os
import shutil
import subprocess
import tempfile
import time
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import redis

from tests.servers import free_port

_OWN = Path(__file__).parents[1] / ".venv-redis"
LACKING = "there is no Redis with the JSON and search modules; set SWEEPER_REDIS_URL, or run `make redis`"


def _commands():
    yield from ([program] for name in ("redis-stack-server", "redis-server") if (program := shutil.which(name)))
    modules = [path for name in ("rejson.so", "redisearch.so") for path in _OWN.glob(f"modules/*/*/lib/{name}")]
    if modules:
        for path in modules:
            path.chmod(0o755)  # Redis loads only an executable file
        yield [_OWN / "bin/redis-server", *(part for path in modules for part in ("--loadmodule", path))]


def _has_modules(url, process):
    with closing(redis.Redis.from_url(url, retry=None)) as client:
        for _ in range(1200):
            with suppress(redis.ConnectionError):
                return {b"ReJSON", b"search"} <= {
                    module.get(b"name") or module["name"] for module in client.module_list()
                }
            if process.poll() is not None:
                break
            time.sleep(0.05)
    return False


@contextmanager
def own_server():
    """Gives the URL of one that it has started on loopback, or None."""
    for command in _commands():
        url = f"redis://127.0.0.1:{(port := free_port())}"
        with tempfile.TemporaryDirectory() as folder:
            options = [
                "--bind",
                "127.0.0.1",
                "--port",
                str(port),
                "--dir",
                folder,
                "--save",
                "",
                "--enable-debug-command",
                "local",
            ]
            with subprocess.Popen([*command, *options], stdout=subprocess.DEVNULL) as process:
                try:
                    if _has_modules(url, process):
                        yield url
                        return
                finally:
                    process.terminate()
    yield None


@contextmanager
def server():
    if url := os.environ.get("SWEEPER_REDIS_URL"):
        yield url
    else:
        with own_server() as url:
            yield url
