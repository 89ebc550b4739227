"""The demo's story: pause the example graphs, let two people answer in time, and watch the rest time out."""

import logging
import os
import secrets
import signal
import socket
import threading
import time
from contextlib import suppress
from datetime import UTC, datetime
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import httpx
import psycopg
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.types import Command
from pydantic import SecretStr
from rich.console import Console
from rich.text import Text

from sweeper import AlreadyDecided
from sweeper.agent.session import shared_ledger
from sweeper.agent.wrapper import guard
from sweeper.base import logs
from sweeper.base.errors import SweeperError
from sweeper.base.importing import resolve
from sweeper.base.model import Entry, Key
from sweeper.base.plain import one_line
from sweeper.config.loading import load
from sweeper.daemon import Daemon
from sweeper.demo.history import add_history
from sweeper.demo.postgres import scratch_database, server
from sweeper.people.links import personal_link
from sweeper.policy.schema import Config, Http
from sweeper.runners.workers.graphs import attach

PATIENCE = 90.0  # seconds
CAST: dict[str, tuple[str, dict[str, Any]]] = {
    "transfer-1": ("transfer", {"amount": 1200, "payee": "ACCT-0417"}),
    "transfer-2": ("transfer", {"amount": 8400, "payee": "ACCT-0923"}),
    "transfer-3": ("transfer", {"amount": 5600, "payee": "ACCT-0658"}),
    "purchase-1": ("purchase", {"po_id": "PO-1001", "amount": 23000}),
    "draft-1": ("review", {"topic": "a refund"}),
    "invoice-1": ("payables", {"messages": [("user", "INV-2044")]}),
}
DEEP_AGENT = "payables"
CLICKED, YOURS = "transfer-3", "transfer-4"  # one is approved by its link, and one is left for whoever watches
_STYLES = {"remind": "cyan", "escalate": "yellow", "reject": "red", "answer": "green"}


def _examples() -> Path:
    """The folder with graphs/ and policies/: inside the package in a wheel, and beside it in a checkout."""
    packaged = Path(__file__).parent / "examples"
    return packaged if packaged.exists() else Path(__file__).parents[2]


def _address() -> str:
    with suppress(OSError), socket.create_server(("127.0.0.1", 9464)):
        return "127.0.0.1:9464"
    return "127.0.0.1:0"


def _without_deep_agent(config: Config) -> Config:
    graphs = {name: graph for name, graph in config.graphs.items() if name != DEEP_AGENT}
    return config.with_sections(graphs=graphs, policies=[p for p in config.policies if DEEP_AGENT not in p.graph])


def tell(once: bool, listen: str | None) -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):  # a background job starts with SIGINT ignored
        signal.signal(number, signal.default_int_handler)
    logs.configure(logging.ERROR)
    console = Console(highlight=False, soft_wrap=True)
    console.print("Starting a throwaway Postgres and the daemon ...", style="dim")
    with (
        suppress(KeyboardInterrupt),
        server("fsync=off") as admin,
        scratch_database(admin) as dsn,
        PostgresSaver.from_conn_string(dsn) as saver,
    ):
        saver.setup()
        os.environ |= {"SWEEPER_DEMO_DSN": dsn, "SWEEPER_DEMO_LISTEN": listen or _address()}
        path = _examples() / "policies" / "demo.yaml"
        config = load(path).config
        secret = SecretStr(secrets.token_hex(32))
        config = config.with_sections(http=config.http.model_copy(update={"link_secret": [secret]}))
        if find_spec("deepagents") is None:
            console.print("Install deepagents to see a subagent's approval time out too.", style="dim")
            config = _without_deep_agent(config)
        shared_ledger(dsn, "sweeper").migrate()
        story = _Story(console, saver, dsn, config)
        if not once:
            story.add_backlog()
            add_history(dsn)
        daemon = Daemon(path, config)
        assert daemon.engine
        daemon.engine.context.listener = story.hear

        def play() -> None:
            story.play(http := config.http.model_copy(update={"public_url": daemon.url}))
            if once:
                daemon.stop()
            else:
                console.print(f"\nStill serving {daemon.url}, with a slower backlog to look at. Ctrl-C ends it.")
                console.print(f"{daemon.url}/report counts three months of made-up history.")
                story.offer_link(http)

        try:
            daemon.run(play)
        finally:
            shared_ledger(dsn, "sweeper").close()


class _Story:
    """Plays the demo's agents and approvers, and says what happens."""

    def __init__(self, console: Console, saver: PostgresSaver, dsn: str, config: Config) -> None:
        self._console, self._dsn = console, dsn
        found = {name: resolve(str(graph.source), config.folder) for name, graph in config.graphs.items()}
        self._graphs: dict[str, Any] = {name: guard(attach(graph, saver), dsn) for name, graph in found.items()}
        self._cast = {thread: part for thread, part in CAST.items() if part[0] in found}
        self._started = time.monotonic()
        self._rejected, self._reminded = threading.Semaphore(0), threading.Event()
        self._asked: dict[str, str] = {}

    def add_backlog(self) -> None:
        """Requests under a policy of days, backdated, so that the page and the dashboard have ages to show."""
        with psycopg.connect(self._dsn, autocommit=True) as connection:
            for n, hours in enumerate((0.1, 0.4, 0.7, 2, 3, 5, 9, 14, 20, 27, 41, 60, 80, 130)):
                name, thread = ("purchase", f"purchase-{100 + n}") if n % 3 else ("transfer", f"transfer-{100 + n}")
                state = {"amount": 100_000 + 7_350 * n, "payee": f"ACCT-{2000 + 37 * n}", "po_id": f"PO-{2000 + n}"}
                self._graphs[name].invoke(state, _config(thread))
                connection.execute(
                    "UPDATE checkpoints SET checkpoint = checkpoint || jsonb_build_object('ts', now() - %s * "
                    "interval '1 hour') WHERE thread_id = %s",
                    (hours, thread),
                )

    def play(self, http: Http) -> None:
        url = http.public_url
        self._console.print(f"\nThe backlog page: {url}    Metrics: {url}/metrics", style="bold")
        self._console.print("The policy: remind after 2s, escalate after 4s, reject after 6s.\n")
        controls = shared_ledger(self._dsn, "sweeper").controls
        controls.command("pause", "demo")  # or on a busy machine a timeout could beat the two who are to be in time
        self._started = time.monotonic()
        for thread, (name, state) in self._cast.items():
            (question,) = self._graphs[name].invoke(state, _config(thread))["__interrupt__"]
            self._asked[thread] = question.id
            asked = question.value.get("type", "tool_approval, inside a deep agent's subagent")
            self._say(thread, "ask", f"interrupt() asks for {asked}")
        time.sleep(1)
        self._approve("transfer-1")
        self._say("transfer-1", "answer", "a person approves in time")
        self._reminded.wait(PATIENCE)
        self._say(CLICKED, "answer", "its approver presses Approve on the page of their personal link")
        httpx.post(self._link(http, CLICKED), data={"choice": "approve"}, timeout=PATIENCE, trust_env=False)
        controls.command("unpause", "demo")
        for _ in range(len(self._cast) - 2):
            if not self._rejected.acquire(timeout=PATIENCE):
                raise SweeperError("the demo's requests were not rejected in time; the log above says why")
        try:
            self._approve("transfer-2")
        except AlreadyDecided as late:
            self._say("transfer-2", "answer", f"a late yes raises AlreadyDecided: {late.actor} was first")
        self._console.print("\nWhat each graph made of it:", style="bold")
        for thread, (name, _) in self._cast.items():
            state = self._graphs[name].get_state(_config(thread)).values
            ending = state["messages"][-1].content if name == DEEP_AGENT else state["summary"]
            self._console.print(Text(f"  {thread:<12}{state.get('outcome', 'rejected'):<11}{ending}"))

    def offer_link(self, http: Http) -> None:
        state = {"amount": 250_000, "payee": "ACCT-0771"}
        (question,) = self._graphs["transfer"].invoke(state, _config(YOURS))["__interrupt__"]
        self._asked[YOURS] = question.id
        self._console.print(f"\nYour turn: {YOURS} waits for you. Open your personal link to decide it:", style="bold")
        self._console.print(Text(self._link(http, YOURS)))

    def _link(self, http: Http, thread: str) -> str:
        """The one that a reminder to the assignee would hold."""
        return personal_link(http, Key(thread, self._asked[thread], 0), "approver", datetime.now(UTC))

    def hear(self, entry: Entry) -> None:
        if (entry.thread_id, entry.action, entry.outcome) == (YOURS, "answer", "done"):
            summary = self._graphs["transfer"].get_state(_config(YOURS)).values["summary"]
            self._say(YOURS, "answer", f"the graph took your answer: {summary}")
        if entry.thread_id in CAST:
            answer = f" with {one_line(entry.answer, 70)}" if entry.answer else ""
            self._say(entry.thread_id, entry.action, f"{entry.outcome} after {entry.waited_seconds:.1f}s{answer}")
            if (entry.action, entry.outcome) == ("reject", "done"):
                self._rejected.release()
            if (entry.thread_id, entry.action) == (CLICKED, "remind"):
                self._reminded.set()

    def _approve(self, thread: str) -> None:
        answer: Command[Any] = Command(resume={self._asked[thread]: {"type": "transfer_approval", "ok": True}})
        self._graphs["transfer"].invoke(answer, {**_config(thread), "metadata": {"actor": "approver"}})

    def _say(self, thread: str, action: str, text: str) -> None:
        clock = (f"{time.monotonic() - self._started:5.1f}s  ", "dim")
        self._console.print(Text.assemble(clock, f"{thread:<12}", (f"{action:<10}", _STYLES.get(action, "")), text))


def _config(thread: str) -> dict[str, Any]:
    return {"configurable": {"thread_id": thread}}
