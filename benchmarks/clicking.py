"""What somebody who decides waits for. Each figure stands beside the same answer given through the guard."""

import asyncio
import statistics
import time
from contextlib import contextmanager
from datetime import UTC, datetime
from itertools import count
from urllib.parse import urlsplit

import httpx
import psycopg
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.types import Command

from benchmarks import acting, agent, data
from benchmarks.measuring import report, seconds
from benchmarks.processes import daemon
from sweeper import guard
from sweeper.base.model import Key
from sweeper.config.loading import load
from sweeper.people.links import personal_link
from tests.servers import eventually

TOKEN = "a token and a secret for the benchmark"
ROUNDS, EACH, BURST = 5, 20, 100


class Office:
    """A daemon with links, beside a guarded agent."""

    def __init__(self, graph, db, client, http):
        self.graph, self.db, self.client, self._http, self._numbers = graph, db, client, http, count()

    def ask(self, prefix="clicked"):
        thread = f"{prefix}-{next(self._numbers)}"
        return Key(thread, self.graph.invoke({"ask": True}, agent.config(thread))["__interrupt__"][0].id, 0)

    def known(self, number):
        """Questions that the daemon has seen, as it has those whose links it has sent."""
        keys = [self.ask() for _ in range(number)]
        eventually(lambda: self._count("waits", keys) == number)
        return keys

    def link(self, key):
        return urlsplit(personal_link(self._http, key, "lead", datetime.now(UTC), is_listed=False)).path

    def click(self, key):
        assert "has taken" in self.client.post(self.link(key), data={"choice": "approve"}).text

    def answer(self, key):
        self.graph.invoke(Command(resume={key.interrupt_id: "yes"}), agent.config(key.thread_id))

    def have_run(self, keys):
        return self._count("decisions", keys, "state = 'taken'") == len(keys)

    def _count(self, table, keys, condition="true"):
        query = f"SELECT count(*) FROM sweeper.{table} WHERE thread_id = ANY (%s) AND {condition}"
        return self.db.execute(query, [[key.thread_id for key in keys]]).fetchone()[0]


@contextmanager
def office(admin, folder, *policies):
    """With one worker, because the machine has no core for a second."""
    with (
        data.database(admin) as dsn,
        PostgresSaver.from_conn_string(dsn) as saver,
        psycopg.connect(dsn, autocommit=True) as db,
    ):
        clicked = {"name": "clicked", "match": {}, "assignee": "lead", "choices": {"approve": {"answer": "yes"}}}
        http = {"listen": "127.0.0.1:0", "token": TOKEN, "link_secret": TOKEN, "public_url": "http://127.0.0.1"}
        sections = {"graphs": acting.GRAPHS, "safety": acting.UNBRAKED, "resume": {"workers": 1}, "http": http}
        path = data.configuration(folder, dsn, policies=[*policies, clicked], **sections)
        with daemon(path) as (_, url), httpx.Client(base_url=url, trust_env=False, timeout=60) as client:
            yield Office(guard(agent.builder.compile(checkpointer=saver), dsn), db, client, load(path).config.http)


def _each(action, keys):
    """With a pause after each, in which the daemon records its ending."""
    times = []
    for key in keys:
        times.append(seconds(lambda key=key: action(key)))
        time.sleep(0.05)
    return times


async def _burst(office, keys):
    """Gives the time until the last has run, and the longest that the backlog page took meanwhile."""
    options = {
        "base_url": office.client.base_url,
        "limits": httpx.Limits(),
        "headers": {"authorization": f"Bearer {TOKEN}"},
    }
    links, pages = list(map(office.link, keys)), []
    async with httpx.AsyncClient(trust_env=False, timeout=60, **options) as client:
        started = time.perf_counter()
        clicks = asyncio.gather(*(client.post(link, data={"choice": "approve"}) for link in links))
        while not office.have_run(keys):
            await asyncio.sleep(0.25)
            asked = time.perf_counter()
            (await client.get("/")).raise_for_status()
            pages.append(time.perf_counter() - asked)
        replies = await clicks
        (last,) = office.db.execute("SELECT now() - max(moved_at) FROM sweeper.decisions").fetchone()
        took = time.perf_counter() - started - last.total_seconds()
    assert {reply.status_code for reply in replies} == {200}
    return took, max(pages)


def clicks(admin, folder):
    with office(admin, folder) as desk:
        _each(desk.click, desk.known(3))
        answers, singles, bursts = [], [], []
        for _ in range(ROUNDS):
            answers += _each(desk.answer, desk.known(EACH))
            singles += _each(desk.click, desk.known(EACH))
            bursts.append(asyncio.run(_burst(desk, desk.known(BURST))))
    answer, click = statistics.median(answers), statistics.median(singles)
    burst, page = map(statistics.median, zip(*bursts, strict=True))
    figure = f"{click * 1000:.0f} ms, {click / answer:.1f}x that answer through the guard ({answer * 1000:.1f} ms)"
    report("A click, until its page shows the outcome", figure, "10x at most", click <= 10 * answer)
    figure = f"{burst / BURST * 1000:.0f} ms each, {burst / BURST / answer:.1f}x that answer"
    report(f"{BURST} clicks at once, until the last has run", figure, "4x at most", burst / BURST <= 4 * answer)
    figure = f"{page * 1000:.0f} ms at worst, {page / burst:.2f} of the burst's time"
    report("... the backlog page meanwhile", figure, "0.25 at most", page <= burst / 4)
