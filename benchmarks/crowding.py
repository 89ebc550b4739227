"""What the work and a click feel of clients that search and leave."""

import asyncio
import multiprocessing
import statistics
import time
from contextlib import contextmanager, nullcontext, suppress
from datetime import timedelta
from urllib.parse import quote, urlsplit

from benchmarks import acting
from benchmarks.clicking import TOKEN, office
from benchmarks.measuring import report, seconds
from benchmarks.record import CLOSINGS
from tests.servers import eventually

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
    timed = {"name": "timed", "match": {"thread_id": "timed-*"}, "steps": [{**acting.REJECT, "after": "2s"}]}
    with office(admin, folder, timed) as desk:
        desk.db.execute(CLOSINGS.replace("1000000) i", "200000) i"))
        desk.db.execute("ANALYZE")

        def lateness(prefix):
            for _ in range(EACH):
                desk.ask(prefix)
                time.sleep(0.2)
            ended = "SELECT d.moved_at - c.since FROM sweeper.decisions d JOIN sweeper.endings c USING (thread_id)"
            rows = eventually(
                lambda: (r := desk.db.execute(f"{ended} WHERE thread_id ^@ %s", [prefix]).fetchall())[EACH - 1 :] and r
            )
            return [(span - timedelta(seconds=2)).total_seconds() for (span,) in rows]

        clicks, lates = ([], []), ([], [])
        for number in range(2 * ROUNDS):
            keys = desk.known(EACH)
            with crowd(str(desk.client.base_url)) if (is_crowded := number % 2) else nullcontext():
                lates[is_crowded].extend(lateness(f"timed-{number}"))
                clicks[is_crowded].extend(seconds(lambda key=key: desk.click(key)) for key in keys)
    for what, times in (("A click", clicks), ("The lateness of a timeout", lates)):
        idle, crowded = map(statistics.median, times)
        figure = f"{crowded * 1000:.0f} ms, {crowded / idle:.2f}x an idle daemon's ({idle * 1000:.0f} ms)"
        report(f"{what} while {CLIENTS} clients search and leave", figure, "at most 1.5x", crowded <= 1.5 * idle)
