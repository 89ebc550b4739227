"""What a scan of Agent Server costs, in requests and in the bytes of the replies' bodies."""

import asyncio
from collections import Counter
from contextlib import closing

from langgraph_sdk import get_client

from benchmarks.measuring import report
from sweeper.sources import BATCH, ServerAccess
from sweeper.sources.server.source import ServerSource
from tests.served.servers import AGENT_SERVER, running, write_project

WAITING = 0.4
AGENT = """
from langgraph.graph import START, StateGraph
from langgraph.types import interrupt

builder = StateGraph(dict).add_node("ask", lambda state: {"answer": interrupt({"type": "approval", "amount": 100})})
graph = builder.add_edge(START, "ask").compile()
"""


async def _add(url, count):
    """Real runs ask the questions. The other threads have never run."""
    async with get_client(url=url, api_key=None, headers={"connection": "close"}) as client:

        async def one(asks):
            thread = (await client.threads.create())["thread_id"]
            if asks:
                await client.runs.wait(thread, "agent", input={"n": 1})

        for _ in range(count // 50):
            await asyncio.gather(*(one(number < 50 * WAITING) for number in range(50)))


def _cost(source, action):
    cost = Counter()

    def count(response):
        cost.update(requests=1, bytes=len(response.read()))

    source._api._client.event_hooks["response"] = [count]
    return action(), cost["requests"], f"{cost['requests']:,} requests, {cost['bytes'] / 1000:,.0f} kB"


def _search(source):
    search = source.search(source.now(), ())
    found = [thread for batch in search.batches for thread in batch]
    search.done()
    return found


def server_scan(admin, folder):
    (project := folder / "server").mkdir()
    write_project(project, {"agent": "graph"}, AGENT)
    with running(AGENT_SERVER, project, {}) as url:
        for total, more in ((500, 500), (5000, 4500)):
            asyncio.run(_add(url, more))
            with closing(ServerSource(ServerAccess(url, {}, {}))) as source:
                _measure(source, total)


def _measure(source, total):
    found, _, listing = _cost(source, lambda: _search(source))
    batches = [found[start : start + BATCH] for start in range(0, len(found), BATCH)]
    threads, _, reading = _cost(source, lambda: [thread for batch in batches for thread in source.read(batch)])
    assert sum(len(thread.waits) for thread in threads) == total * WAITING
    known = [(thread.id, thread.head, thread.fingerprint) for thread in threads]
    changed, requests, usual = _cost(source, lambda: _search(source) + source.changed(known))
    assert not changed
    report(f"Full search of Agent Server, {total:,} threads of which {total * WAITING:,.0f} wait", listing)
    report("... and reading each wait, once", reading)
    report("... a usual scan with no change", usual, "2 requests", requests <= 2)
