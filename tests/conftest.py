import gc
import json
import os
import uuid
from collections import Counter
from contextlib import ExitStack, redirect_stderr
from datetime import timedelta
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest
import requests
from hypothesis import settings
from langgraph.checkpoint.postgres import PostgresSaver
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from sweeper.base import logs
from sweeper.demo.postgres import scratch_database, server
from sweeper.planning import attempt_rules
from sweeper.sources.stores import STORES
from sweeper.web import deciding
from tests import redis_server
from tests.backups import dump, restore
from tests.people.office import Office, Team
from tests.quick_workers import ForkedWorker
from tests.servers import Receiver, lacking
from tests.sources.shapes import watch_writes
from tests.world import RedisWorld, SqliteWorld, World

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=150)
settings.load_profile("seeded")
watch_writes()
for name in ("LANGGRAPH_AES_KEY", "SWEEPER_CONFIG", "LANGSMITH_TRACING", "LANGCHAIN_TRACING_V2"):
    os.environ.pop(name, None)


@pytest.fixture(autouse=True)
def logged(tmp_path):
    """Gives the lines that this process has logged."""
    path = tmp_path / "log"
    with path.open("w") as file, redirect_stderr(file):
        logs.configure()
        yield lambda: [json.loads(line) for line in path.read_text().splitlines() if line.startswith("{")]


@pytest.fixture(autouse=True)
def quick_workers(monkeypatch):
    monkeypatch.setattr("sweeper.runners.workers.subprocess", SimpleNamespace(Popen=ForkedWorker, DEVNULL=None))


@pytest.fixture(autouse=True)
def no_early_retries(monkeypatch):
    """A test moves the clock to get a retry. A stall of two seconds must not bring one unasked."""
    real = attempt_rules.backoff
    monkeypatch.setattr(attempt_rules, "backoff", lambda *given: max(real(*given), timedelta(seconds=30)))


@pytest.fixture(scope="session")
def admin_dsn():
    with server("fsync=off", "shared_buffers=16MB") as dsn:
        yield dsn


@pytest.fixture(scope="session")
def template(admin_dsn):
    with scratch_database(admin_dsn) as dsn:
        with PostgresSaver.from_conn_string(dsn) as saver:
            saver.setup()
        yield conninfo_to_dict(dsn)["dbname"]


@pytest.fixture
def empty_dsn(admin_dsn):
    with scratch_database(admin_dsn) as dsn:
        yield dsn


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Applies the two marks that sort the cases of one test into the tiers that the Makefile names."""
    counts = Counter()
    for item in items:
        number, sampled = counts[item.function], item.get_closest_marker("sampled")
        counts[item.function] += 1
        if sampled and number % sampled.args[0]:
            item.add_marker("exhaustive")
        elif number and item.get_closest_marker("slow_after_first"):
            item.add_marker("slow")


def pytest_collection_finish():
    gc.freeze()  # the collector need not go through every library again and again


def pytest_generate_tests(metafunc):
    """A test that is marked `every_store` runs on each. SWEEPER_TEST_STORE=sqlite moves the others to that one.

    The mark may name keys of the configuration that the store has to have. Agent Server has tests/served instead,
    since its threads cannot be made in this process.
    """
    if mark := metafunc.definition.get_closest_marker("every_store"):
        stores = [store.name.lower() for store in STORES if store.example and set(mark.args) <= set(store.keys)]
        metafunc.parametrize("world", stores, indirect=True)


@pytest.fixture(scope="session")
def redis_url():
    with redis_server.server() as url:
        yield url or lacking(redis_server.LACKING)


@pytest.fixture
def world(request, admin_dsn, template, tmp_path):
    store = getattr(request, "param", os.environ.get("SWEEPER_TEST_STORE") or "postgres")
    kind = {"postgres": World, "sqlite": SqliteWorld, "redis": RedisWorld}[store]
    more = [request.getfixturevalue("redis_url")] if kind is RedisWorld else []
    with (
        scratch_database(admin_dsn, template if kind is World else "template1") as dsn,
        kind(dsn, tmp_path, *more) as made,
    ):
        yield made
        if kind is RedisWorld:
            made.clear()


@pytest.fixture
def another(admin_dsn, template, tmp_path):
    """Makes more worlds. Each has LangGraph's empty tables or, given a world and pg_dump's options, a copy of that."""
    with ExitStack() as stack:

        def make(original=None, *options):
            dsn = stack.enter_context(scratch_database(admin_dsn, "template1" if original else template))
            if original:
                restore(dsn, dump(original.dsn, *options))
            return stack.enter_context(World(dsn, tmp_path))

        yield make


@pytest.fixture
def role(world):
    """The name and the DSN of a role that has no grants yet."""
    name = f"role_{uuid.uuid4().hex[:8]}"
    world.sql(f"CREATE ROLE {name} LOGIN PASSWORD 'test'")
    yield name, make_conninfo(world.dsn, user=name, password="test")
    world.sql(f"DROP OWNED BY {name} CASCADE; DROP ROLE {name}")


@pytest.fixture
def hook():
    with Receiver() as receiver:
        yield receiver


@pytest.fixture
def office(world, hook, monkeypatch):
    monkeypatch.setattr(deciding, "OUTCOME_SECONDS", 0)
    return Office(world, hook)


@pytest.fixture
def team(office):
    return Team(office)


@pytest.fixture
def serve(world, monkeypatch):
    """Starts a service's stand-in, and turns Apprise's requests to it, whatever host they have in mind."""
    real = requests.Session.request

    def start(kind):
        world.ledger.migrate()
        service = world.enter_context(kind(world.ledger.now))

        def request(self, method, url, **options):
            service.asked_for = url
            return real(self, method, f"http://127.0.0.1:{service.port}{urlsplit(url).path}", **options)

        monkeypatch.setattr(requests.Session, "request", request)
        return service

    return start


@pytest.fixture
def turns(world):
    """Lets replicas send, as daemons would, while the clock moves on in steps. It never waits for a turn."""

    def run(count, step="4s", engines=()):
        engines = engines or [world.engine]
        engines[0].scan(force=True)
        for _ in range(count):
            while not all([engine.dispatch().is_idle for engine in engines]):  # noqa: C419
                engines[0].context.wake.wait(0.01)
            world.move_clock(step)

    return run


@pytest.fixture(autouse=True)
def no_marks_in_the_background(monkeypatch):
    """Their threads would outlive the test's database. A guarded call marks the ledger all the same."""
    monkeypatch.setattr("sweeper.graph.marking.is_wanted", False)
