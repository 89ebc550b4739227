"""What the work and a click feel of clients that search and leave."""

import asyncio
import multiprocessing
import statistics
import time
from contextlib import contextmanager, nullcontext, suppress
from datetime import UTC, datetime, timedelta
from urllib.parse import quote, urlsplit

import httpx
import psycopg
from langgraph.checkpoint.postgres import PostgresSaver

from benchmarks import acting, agent, data
from benchmarks.measuring import report, seconds
from benchmarks.processes import daemon
from benchmarks.record import CLOSINGS
from sweeper import guard
from sweeper.base.model import Key
from sweeper.config.loading import load
from sweeper.people.links import personal_link
from tests.servers import eventually

TOKEN = "a token and a secret for the benchmark"
CLIENTS, PATIENCE, ROUNDS, EACH = 50, 0.5, 4, 20


def _search_and_leave(url):
    request = f"GET /?q={quote('供应链管理')} HTTP/1.1\r\nhost: x\r\nauthorization: Bearer {TOKEN}\r\n\r\n".encode()

    async def client(number):
        await asyncio.sleep(number * PATIENCE / CLIENTS)
        for _ in range(240):  # so that it stops by itself
            reader, writer = await asyncio.open_connection("127.0.0.1", urlsplit(url).port)
            writer.write(request)
            with suppress(TimeoutError):
                await asyncio.wait_for(reader.read(), PATIENCE)
            writer.close()

    async def main():
        await asyncio.gather(*map(client, range(CLIENTS)))

    asyncio.run(main())


@contextmanager
def crowd(url):
    (process := multiprocessing.get_context("fork").Process(target=_search_and_leave, args=(url,))).start()
    try:
        time.sleep(2)
        yield
        assert process.is_alive()
    finally:
        process.kill()


def searches(admin, folder):
    """Rounds with and without the crowd take turns. The lateness of a timeout is counted to the end of its run."""
    with (
        data.database(admin) as dsn,
        PostgresSaver.from_conn_string(dsn) as saver,
        psycopg.connect(dsn, autocommit=True) as db,
    ):
        choices = {"approve": {"answer": "yes"}}
        timed = {"name": "timed", "match": {"thread_id": "timed-*"}, "steps": [{**acting.REJECT, "after": "2s"}]}
        clicked = {"name": "clicked", "match": {}, "assignee": "lead", "choices": choices}
        http = {"listen": "127.0.0.1:0", "token": TOKEN, "link_secret": TOKEN, "public_url": "http://127.0.0.1"}
        sections = {"graphs": acting.GRAPHS, "safety": acting.UNBRAKED, "resume": {"workers": 1}, "http": http}
        path = data.configuration(folder, dsn, policies=[timed, clicked], **sections)
        with daemon(path) as (_, url), httpx.Client(trust_env=False, timeout=60) as client:
            db.execute(CLOSINGS.replace("1000000) i", "200000) i"))
            db.execute("ANALYZE")
            graph, signing = guard(agent.builder.compile(checkpointer=saver), dsn), load(path).config.http

            def ask(thread):
                return Key(thread, graph.invoke({"ask": True}, agent.config(thread))["__interrupt__"][0].id, 0)

            def click(key):
                link = personal_link(signing, key, "lead", datetime.now(UTC), is_listed=False)
                assert "has taken" in client.post(url + urlsplit(link).path, data={"choice": "approve"}).text

            def lateness(prefix):
                for number in range(EACH):
                    ask(f"{prefix}-{number}")
                    time.sleep(0.2)
                ended = "SELECT d.moved_at - c.since FROM sweeper.decisions d JOIN sweeper.endings c USING (thread_id)"
                rows = eventually(
                    lambda: (r := db.execute(f"{ended} WHERE thread_id ^@ %s", [prefix]).fetchall())[EACH - 1 :] and r
                )
                return [(span - timedelta(seconds=2)).total_seconds() for (span,) in rows]

            clicks, lates = ([], []), ([], [])
            for number in range(2 * ROUNDS):
                keys = [ask(f"clicked-{number}-{n}") for n in range(EACH)]
                with crowd(url) if (is_crowded := number % 2) else nullcontext():
                    lates[is_crowded].extend(lateness(f"timed-{number}"))
                    clicks[is_crowded].extend(seconds(lambda key=key: click(key)) for key in keys)
    for what, times in (("A click", clicks), ("The lateness of a timeout", lates)):
        idle, crowded = map(statistics.median, times)
        figure = f"{crowded * 1000:.0f} ms, {crowded / idle:.2f}x an idle daemon's ({idle * 1000:.0f} ms)"
        report(f"{what} while {CLIENTS} clients search and leave", figure, "at most 1.5x", crowded <= 1.5 * idle)
