"""What the sweeper makes of a server that refuses, stalls or is not one, and paging while threads come and go."""

import json
import time
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sweeper.base.errors import NotReady
from sweeper.sources import ServerAccess
from sweeper.sources.server import discovery
from sweeper.sources.server.client import Api
from tests.servers import Receiver, eventually
from tests.world import command, policy, remind

JSON, KEY = {"content-type": "application/json"}, "lsv2-a-key-that-must-not-show"
EMPTY = 200, JSON, b"[]"


class StandIn(Receiver):
    """Like Agent Server, it gives `/info` to anybody."""

    def look_up(self, path):
        return 200, JSON, json.dumps({"flags": {}, "langgraph_py_version": "1.3.6"}).encode()

    @property
    def base(self):
        return f"http://127.0.0.1:{self.port}"


@pytest.fixture
def stand_in(monkeypatch):
    monkeypatch.setenv("LANGGRAPH_API_KEY", KEY)
    monkeypatch.setattr("sweeper.sources.server.client._not_before", {})
    with StandIn(lambda *_: EMPTY) as made:
        yield made


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        ((401, JSON, KEY.encode()), "answered 401; give a key"),
        ((503, {}, b""), "answered 503"),
        ((500, {}, b""), "answered 500"),
        ((200, {"content-type": "text/html"}, b"Sign in"), "did not answer as Agent Server does"),
        ((429, {"retry-after": "3600"}, b""), "takes no requests for another 3600 s"),
    ],
)
def test_a_refusal_is_never_an_empty_list(stand_in, reply, said):
    stand_in.reply = lambda *_: reply
    ran = command("list", "--server", stand_in.base, "--json")
    assert (ran.code, ran.out, said in ran.err, KEY in ran.err) == (1, "", True, False), ran.err
    assert len(stand_in.requests) == 1


def test_a_scan_that_breaks_halfway_lists_nothing(stand_in):
    stand_in.reply = lambda body, _: (502, {}, b"") if b"error" in body else EMPTY
    ran = command("list", "--server", stand_in.base)
    assert (ran.code, ran.out) == (1, "")


def test_the_key_follows_no_redirect(stand_in, hook):
    stand_in.reply = lambda *_: (307, {"location": hook.url}, b"")
    ran = command("list", "--server", stand_in.base)
    assert (ran.code, "No redirect is followed" in ran.err, hook.requests) == (1, True, [])
    assert stand_in.requests[0].headers["x-api-key"] == KEY


def test_a_key_that_is_set_for_tracing_is_not_sent(stand_in, monkeypatch):
    monkeypatch.delenv("LANGGRAPH_API_KEY")
    monkeypatch.setenv("LANGSMITH_API_KEY", KEY)
    assert command("list", "--server", stand_in.base).out == "Nothing is waiting.\n"
    assert not any(KEY in str(request.headers) for request in stand_in.requests)


@pytest.mark.parametrize("is_date", [False, True])
@pytest.mark.slow
def test_it_waits_for_as_long_as_a_429_asks(stand_in, is_date):
    until = (datetime.now(UTC) + timedelta(seconds=2)).replace(microsecond=0)
    header = format_datetime(until, usegmt=True) if is_date else "2"
    stand_in.reply = lambda *_: EMPTY if stand_in.requests else (429, {"retry-after": header}, b"")
    assert Api(ServerAccess(stand_in.base, {}, {})).sdk.threads.search() == []
    assert [request.at >= until.timestamp() for request in stand_in.requests[1:]] == [True]


def test_a_long_pause_holds_for_every_client_of_the_process(stand_in):
    stand_in.reply = lambda *_: (429, {"retry-after": "600"}, b"")
    for _ in range(2):
        with pytest.raises(NotReady, match="429"):
            Api(ServerAccess(stand_in.base, {}, {})).sdk.threads.search()
    assert len(stand_in.requests) == 1


def test_a_server_that_stalls_is_an_error(stand_in):
    stand_in.reply = lambda *_: time.sleep(1) or EMPTY
    with pytest.raises(NotReady, match="did not answer"):
        Api(ServerAccess(stand_in.base, {}, {}), 0.1).sdk.threads.search()


@pytest.mark.slow
def test_a_daemon_whose_key_is_refused_is_not_ready_and_logs_no_key(world, stand_in):
    world.database = {"ledger_dsn": world.dsn}
    server = {"url": stand_in.base, "headers": {"Authorization": f"Bearer {KEY}"}}
    world.configure(policy(remind()), server=server, http={"listen": "127.0.0.1:0"})
    stand_in.reply = lambda *_: (401, {}, b"")
    daemon = world.daemon()
    eventually(lambda: "answered 401" in daemon.text)
    assert (daemon.get("/readyz").status_code, daemon.metric("sweeper_waiting"), KEY in daemon.text) == (
        503,
        None,
        False,
    )
    assert stand_in.requests[0].headers["authorization"] == f"Bearer {KEY}"


@given(
    st.integers(0, 300), st.lists(st.tuples(st.sets(st.integers(0, 299)), st.sets(st.integers(0, 299))), max_size=12)
)
def test_paging_loses_no_thread_that_stays(count, changes):
    """Between two pages, any threads may be deleted, and others made anywhere in the order."""
    threads, changes = {float(number) for number in range(count)}, iter(changes)
    stayed = set(threads)

    def fetch(offset, limit):
        page = [{"thread_id": name} for name in sorted(threads)[offset : offset + limit]]
        deleted, made = next(changes, (set(), set()))
        stayed.difference_update(deleted)
        threads.difference_update(deleted)
        threads.update(number + 0.5 for number in made)
        return page

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(discovery, "PAGE", 40)
        found = {row["thread_id"] for page in discovery.pages(fetch, 10) for row in page}
    assert stayed <= found
