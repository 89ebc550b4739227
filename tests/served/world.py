"""A world whose agent is on a server. Its side is played through the SDK, as a user's application would."""

from collections.abc import Callable
from contextlib import ExitStack, closing, contextmanager
from typing import NamedTuple

import httpx
from langgraph_sdk.client import SyncLangGraphClient
from psycopg.conninfo import conninfo_to_dict

from sweeper.config.stores import open_source
from sweeper.demo.postgres import scratch_database
from sweeper.ledger import Ledger
from tests.served import graphs
from tests.served.servers import AEGRA, running, write_project
from tests.servers import eventually, free_port
from tests.world import World


class Server(NamedTuple):
    kind: str
    url: str
    ledger_dsn: str
    own_dsn: str | None  # Aegra's
    marks: list  # that its guards have made
    restart: Callable  # after a kill


def as_url(dsn):
    parts = conninfo_to_dict(dsn)
    return f"postgresql://{parts['user']}@/{parts['dbname']}?host={parts['host']}"


@contextmanager
def serving(kind, admin_dsn, folder):
    with ExitStack() as stack:
        dsn = stack.enter_context(scratch_database(admin_dsn))
        own = as_url(stack.enter_context(scratch_database(admin_dsn))) if kind == AEGRA else None
        ledger = stack.enter_context(closing(Ledger(dsn, "sweeper")))
        ledger.migrate()
        write_project(
            folder,
            {name: name for name in graphs.NAMES},
            "from tests.served.graphs import served\nglobals().update(served())",
        )
        process, port = stack.enter_context(ExitStack()), free_port()

        def start():
            process.close()
            return process.enter_context(
                running(kind, folder, {"LEDGER_URL": dsn, "DATABASE_URL": own or ""}, port=port)
            )

        url = start()
        last = set(graphs.OWN["chat"].nodes)
        eventually(lambda: any(set(mark.nodes) == last for mark in ledger.threads.status().guards))
        yield Server(kind, url, dsn, own, ledger.threads.status().guards, start)


class ServedWorld(World):
    """It starts with no threads and a new ledger, because the server outlives it."""

    def __init__(self, server, folder):
        super().__init__(server.ledger_dsn, folder)
        self.server, self.is_aegra = server, server.kind == AEGRA
        self.database = {"ledger_dsn": server.ledger_dsn} | ({"dsn": server.own_dsn} if self.is_aegra else {})
        client = httpx.Client(base_url=server.url, trust_env=False, timeout=90, headers={"connection": "close"})
        self.sdk = SyncLangGraphClient(self.enter_context(client))
        for thread in self.sdk.threads.search(limit=1000):
            self.sdk.threads.delete(thread["thread_id"])
        self.sql("DROP SCHEMA sweeper CASCADE")
        self.ledger.migrate()
        for mark in server.marks:
            self.ledger.decisions.note_guard(mark)

    def open_saver(self):
        return None

    def use(self, name, **_):
        self.graph = name

    def configure(self, *policies, graph=None, **sections):
        """`graph` is an id on the server, or a whole section. The file is written as it is given."""
        if isinstance(graph, str):
            self.graph, graph = graph, {"served": graph, "secret": graphs.SECRET}
        policies = [{"never_run": [], **rules, "steps": list(map(_unannounced, rules["steps"]))} for rules in policies]
        super().configure(*policies, graph=graph, bare=True, **{"server": {"url": self.server.url}, **sections})

    def source(self):
        return open_source(self.config)

    def context(self, **more):
        return {"config": {"configurable": {"folder": str(self.folder), **more}}}

    def pause(self, state=None, thread=None, graph=None, **configurable):
        thread = thread or self.sdk.threads.create()["thread_id"]
        given = {"log": []} if state is None else state
        self.sdk.runs.wait(thread, graph or self.graph, input=given, **self.context(**configurable))
        return thread

    def answer(self, thread, label=None, value="yes", graph=None, **options):
        command = {"resume": {self.ids(thread)[label]: value} if label else value}
        return self.sdk.runs.wait(thread, graph or self.graph, command=command, **self.context(), **options)

    def state(self, thread):
        return self.sdk.threads.get_state(thread)["values"]

    def status(self, thread):
        """Once its runs have ended."""
        eventually(lambda: not any(run["status"] in ("pending", "running") for run in self.sdk.runs.list(thread)))
        return self.sdk.threads.get(thread)["status"]


def _unannounced(step):
    return {"min_notice": "none", **step} if step["action"] in ("reject", "expire") else step
