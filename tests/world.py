"""A database, an agent's saver, a configuration and a clock that the test moves."""

import copy
import io
import itertools
import json
import os
import sqlite3
import subprocess
import sys
from contextlib import (
    ExitStack,
    asynccontextmanager,
    closing,
    contextmanager,
    redirect_stderr,
    redirect_stdout,
    suppress,
)
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple
from unittest import mock
from urllib.parse import urlencode

import httpx
import psycopg
import redis
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
from langgraph.checkpoint.redis import RedisSaver
from langgraph.checkpoint.redis.aio import AsyncRedisSaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.types import Command
from prometheus_client.parser import text_string_to_metric_families
from psycopg.conninfo import conninfo_to_dict
from psycopg.rows import dict_row
from psycopg_pool import ConnectionPool

from sweeper import cli, guard
from sweeper.agent.session import shared_ledger
from sweeper.config.loading import load
from sweeper.engine.engine import Engine
from sweeper.engine.metrics import Metrics
from sweeper.ledger import Ledger
from sweeper.policy.durations import parse_duration
from sweeper.sources import Location
from sweeper.sources.postgres.source import PostgresSource
from sweeper.sources.redis.savers import mended
from sweeper.sources.redis.source import RedisSource
from sweeper.sources.sqlite.source import SqliteSource
from tests import agents
from tests.ledger.tables import Tables
from tests.servers import eventually, free_port

ROOT = Path(__file__).parents[1]
NO = {"ok": False, "timeout": True}


def policy(*steps, name="p", match=None, **more):
    return {"name": name, "match": match or {"type": "*"}, "steps": list(steps), **more}


def remind(after="1h", **more):
    return {"after": after, "action": "remind", **more}


def reject(after="1h", **more):
    return {"after": after, "action": "reject", **({} if "preset" in more else {"answer": NO}), **more}


class Ran(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out)


def command(*arguments):
    """Run the command line in this process."""
    out, err = io.StringIO(), io.StringIO()
    with (
        redirect_stdout(out),
        redirect_stderr(err),
        mock.patch.object(sys, "argv", ["sweeper", *map(str, arguments)]),
        mock.patch.dict(os.environ),
    ):
        try:
            cli.main()
        except SystemExit as exit:
            return Ran(exit.code or 0, out.getvalue(), err.getvalue())
    raise AssertionError("the command line always exits")


def open_saver(stack, dsn, **options):
    settings = {"autocommit": True, "row_factory": dict_row, "prepare_threshold": None}
    pool = ConnectionPool(dsn, min_size=1, kwargs=settings, check=ConnectionPool.check_connection, open=True)
    return PostgresSaver(stack.enter_context(pool), **options)


def declared(settings):
    """With the lines that give up each protection, where the test has not set them. test_defaults.py tests those."""
    settings = copy.deepcopy(settings)
    for graph in settings.get("graphs", {}).values():
        own = {} if "url" in graph else {"interrupt_before": [], "context": {}}
        graph |= {"guard": False, "repeatable": True, **own, **graph}
    for rules in settings["policies"]:
        rules.setdefault("never_run", [])
        for step in rules.get("steps", [])[-1:]:
            if step["action"] in ("reject", "approve", "expire"):
                step.setdefault("min_notice", "none")
            if step["action"] == "expire":
                step.setdefault("close", False)
    return settings


class World(ExitStack):
    def __init__(self, dsn, folder):
        super().__init__()
        self.dsn, self.folder, self.path = dsn, folder, folder / "sweeper.yaml"
        self.arguments = (dsn, folder)  # with which another process opens the same world
        self.saver, self.database = self.open_saver(), {"dsn": dsn}
        self.ledger = self.enter_context(closing(Ledger(dsn, "sweeper")))
        self.callback(lambda: shared_ledger(dsn, "sweeper").close())
        self.offset, self.tables = timedelta(), Tables(self.sql)
        self.graph = self._engine = None
        self._ids = itertools.count(1)

    # The agent's side

    def open_saver(self, **options):
        return open_saver(self, self.dsn, **options)

    def async_saver(self):
        return AsyncPostgresSaver.from_conn_string(self.dsn)

    def threads(self):
        return {thread for (thread,) in self.sql("SELECT thread_id FROM checkpoints")}

    def use(self, builder, *, guarded=False, **options):
        self.graph = builder.compile(checkpointer=self.saver, **options)
        self.graph = self.guard(self.graph) if guarded else self.graph
        return self.graph

    def guard(self, graph, **options):
        self.ledger.migrate()
        return guard(graph, self.dsn, **options)

    def on(self, thread, **metadata):
        """The run's config. The folder is a stored value, so timeouts' runs get it back."""
        return {"configurable": {"thread_id": thread, "folder": str(self.folder)}, "metadata": metadata}

    def pause(self, state=None, thread=None, **metadata):
        thread = thread or f"t{next(self._ids)}"
        self.graph.invoke({"log": []} if state is None else state, self.on(thread, **metadata))
        return thread

    def ask(self, payload, thread=None, **state):
        """A thread that waits with this payload."""
        self.use(agents.anything)
        return self.pause({"payload": payload, **state}, thread)

    def waits(self, thread):
        with closing(self.source()) as source:
            return source.read([thread])[0].waits

    def ids(self, thread):
        """The open questions' ids, by label."""
        return {wait.payload["q"]: wait.interrupt_id for wait in self.waits(thread) if wait.state == "waiting"}

    def answer(self, thread, label=None, value="yes", **metadata):
        resume = {self.ids(thread)[label]: value} if label else value
        return self.graph.invoke(Command(resume=resume), self.on(thread, **metadata))

    def state(self, thread):
        return self.graph.get_state(self.on(thread)).values

    def effects(self, thread):
        return agents.effects(self.folder, thread)

    @contextmanager
    def fault(self, name):
        """Such as "raise-pay", "hang-pay" or "crash-pay". See `agents.effect`."""
        (path := self.folder / name).touch()
        try:
            yield path
        finally:
            path.unlink(missing_ok=True)

    def cut_lock(self):
        """End the connection of the one run that holds a thread's lock."""
        holder = "datname = current_database() AND state = 'idle in transaction'"
        assert self.sql(f"SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE {holder}") == [(True,)]

    def sql(self, statement, *params):
        with psycopg.connect(self.dsn, autocommit=True) as connection:
            cursor = connection.execute(statement, params or None)
            return cursor.fetchall() if cursor.description else None

    def stored(self, thread):
        """Every row of the thread in LangGraph's tables."""
        tables = ("checkpoints", "checkpoint_writes", "checkpoint_blobs")
        return [self.sql(f"SELECT t::text FROM {table} t WHERE thread_id = %s ORDER BY 1", thread) for table in tables]

    def backdate(self, thread, span):
        self.sql(
            "UPDATE checkpoints SET checkpoint = checkpoint || jsonb_build_object('ts', now() - %s) "
            "WHERE thread_id = %s",
            timedelta(seconds=parse_duration(span).total_seconds()),
            thread,
        )

    # The sweeper's side

    def source(self):
        return PostgresSource(self.dsn)

    def configure(self, *policies, graph=None, bare=False, **sections):
        """`graph` is a name in tests/agents.py, or a whole section. A running engine is reloaded.

        Unless the file is `bare`, it gets the lines of `declared`.
        """
        self._is_bare = bare
        if isinstance(graph, str):
            graph = {"import": f"{ROOT}/tests/agents.py:{graph}"}
        self.settings = {
            "graphs": {"g": graph} if graph else {},
            **sections,
            "database": {**self.database, **sections.get("database", {})},
            "safety": {"grace": "0s", **sections.get("safety", {})},
            "resume": {"workers": 1, "import_timeout": "2m", **sections.get("resume", {})},
            "policies": list(policies),
        }
        self.write_configuration()

    def write_configuration(self):
        self.path.write_text(json.dumps(self.settings if self._is_bare else declared(self.settings), indent=1))
        if self._engine:
            self._engine.reconfigure(self.config)
            self._engine.prepare()

    @property
    def config(self):
        return load(self.path).config

    def replica(self):
        config = self.config
        engine = self.enter_context(closing(Engine(config, Metrics(config))))
        engine.prepare()
        return engine

    @property
    def engine(self):
        self._engine = self._engine or self.replica()
        return self._engine

    def restart(self):
        self.engine.close()
        self._engine = None

    def run(self):
        """A scan, and all that is due."""
        self.engine.scan(force=True)
        self.engine.drain()
        self.engine.check_forks()

    def move_clock(self, span):
        self.ledger.migrate()
        self.offset += parse_duration(span)
        self.ledger.schema(
            "CREATE OR REPLACE FUNCTION ledger_now() RETURNS timestamptz LANGUAGE sql STABLE AS "
            f"$$SELECT statement_timestamp() + interval '{self.offset.total_seconds()} seconds'$$"
        )

    def advance(self, span):
        """A daemon has seen what there is; then time passes, and it runs again."""
        self.run()
        self.move_clock(span)
        self.run()

    def audit(self, thread=None):
        return list(self.ledger.reports.audit(thread_id=thread))

    def story(self, thread=None):
        return [f"{entry.action} {entry.outcome}" for entry in self.audit(thread) if entry.action != "policy"]

    def attention(self):
        return self.ledger.reports.backlog([]).attention()

    def decisions(self, thread):
        return self.ledger.threads.record(thread).decisions

    def rows(self, thread):
        return self.ledger.threads.read([thread])[1][0].waits

    def cli(self, *arguments):
        return command(*arguments, "-c", self.path)

    def process(self, *arguments):
        done = subprocess.run(
            [sys.executable, "-m", "sweeper", *arguments, "-c", self.path], capture_output=True, text=True, timeout=120
        )
        return Ran(done.returncode, done.stdout, done.stderr)

    def daemon(self, *arguments):
        return self.enter_context(Daemon(self.path, *arguments))


class SqliteWorld(World):
    """The agent is on a SQLite file. `dsn` and `sql` are still the ledger's."""

    def __init__(self, dsn, folder):
        self.file = folder / "agent.db"
        super().__init__(dsn, folder)
        self.database = {"dsn": f"sqlite:///{self.file}", "ledger_dsn": dsn}

    def open_saver(self, **options):
        connection = self.enter_context(closing(sqlite3.connect(self.file, timeout=30, check_same_thread=False)))
        connection.execute("PRAGMA synchronous = OFF")
        saver = SqliteSaver(connection, **options)
        saver.setup()
        return saver

    def async_saver(self):
        return AsyncSqliteSaver.from_conn_string(str(self.file))

    def threads(self):
        return {thread for (thread,) in self.in_file("SELECT thread_id FROM checkpoints")}

    def source(self):
        return SqliteSource(self.file)

    def in_file(self, statement, *params):
        with self.saver.cursor() as cursor:
            return cursor.execute(statement, params).fetchall()

    def stored(self, thread):
        tables = ("checkpoints", "writes")
        rows = (self.in_file(f"SELECT * FROM {t} WHERE thread_id = ? ORDER BY 2, 3, 4, 5, 6", thread) for t in tables)
        return [*rows, []]  # it has no table of blobs

    def backdate(self, thread, span):
        serde, ts = self.saver.serde, (datetime.now(UTC) - parse_duration(span)).isoformat()
        for rowid, *stored in self.in_file(
            "SELECT rowid, type, checkpoint FROM checkpoints WHERE thread_id = ?", thread
        ):
            _, data = serde.dumps_typed(serde.loads_typed(stored) | {"ts": ts})
            self.in_file("UPDATE checkpoints SET checkpoint = ? WHERE rowid = ?", data, rowid)


class RedisWorld(World):
    """The agent is on Redis, under prefixes of its own. `saver` is mended, so that nodes find the test's folder."""

    def __init__(self, dsn, folder, url):
        self.url, self.prefix = url, conninfo_to_dict(dsn)["dbname"]
        self.prefixes = {"checkpoint_prefix": self.prefix, "checkpoint_write_prefix": f"{self.prefix}_write"}
        self.redis = redis.Redis.from_url(url, decode_responses=True)
        super().__init__(dsn, folder)
        self.database = {"dsn": f"{url}{'&' if '?' in url else '?'}{urlencode(self.prefixes)}", "ledger_dsn": dsn}
        self.arguments += (url,)
        self.callback(self.redis.close)

    def clear(self):
        for index in self.prefixes.values():
            with suppress(redis.ResponseError):
                self.redis.execute_command("FT.DROPINDEX", index)
        for key in self.redis.keys(f"{self.prefix}*"):
            self.redis.delete(key)

    def plain_saver(self, kind=RedisSaver, **options):
        saver = kind(redis_client=self.redis, **self.prefixes, **options)
        saver.setup()
        return saver

    def open_saver(self, **options):
        return mended(self.plain_saver(**options))

    @asynccontextmanager
    async def async_saver(self, kind=AsyncRedisSaver):
        async with kind.from_conn_string(self.url, **self.prefixes) as saver:
            yield mended(saver)

    def _documents(self, prefix, thread="*"):
        return {key: self.redis.json().get(key) for key in sorted(self.redis.keys(f"{prefix}:{thread}:*"))}

    def threads(self):
        return {document["thread_id"] for document in self._documents(self.prefix).values()}

    def source(self):
        return RedisSource(Location(self.database["dsn"], None, None, None))

    def stored(self, thread):
        return [*(list(self._documents(prefix, thread).items()) for prefix in self.prefixes.values()), []]

    def backdate(self, thread, span):
        for key in self._documents(self.prefix, thread):
            self.redis.json().set(key, "$.checkpoint.ts", (datetime.now(UTC) - parse_duration(span)).isoformat())


class Daemon:
    """`sweeper run` as a process. Its configuration should listen on port 0."""

    def __init__(self, path, *arguments, **options):
        self._log = path.with_name(f"daemon-{free_port()}.log")
        with self._log.open("w") as log:
            command = [sys.executable, "-m", "sweeper", "run", "-c", path, *arguments]
            self.process = subprocess.Popen(command, stderr=log, **options)

    @property
    def lines(self):
        return [json.loads(line) for line in self._log.read_text().splitlines(keepends=True) if line.endswith("}\n")]

    @property
    def text(self):
        return self._log.read_text()

    def logged(self, event):
        return [line for line in self.lines if line["event"] == event]

    @property
    def url(self):
        return eventually(lambda: self.logged("started"))[0]["url"].replace("0.0.0.0", "127.0.0.1")

    def get(self, path, **options):
        return httpx.get(self.url + path, trust_env=False, timeout=60, **options)

    def ready(self):
        eventually(lambda: self.get("/readyz").status_code == 200)
        return self

    def metric(self, name, **labels):
        return metric(self.get("/metrics").text, name, **labels)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.terminate()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(20)
        self.process.kill()
        self.process.wait()


def metric(text, name, **labels):
    """The sum of the matching samples, or None if there is none."""
    values = [
        sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
        if sample.name == name and labels.items() <= sample.labels.items()
    ]
    return sum(values) if values else None
