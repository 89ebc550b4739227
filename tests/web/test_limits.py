"""No page or client can stop the work."""

import socket
from contextlib import suppress

import httpx
import psycopg
import pytest

from sweeper.web import limits
from tests.people.office import TOKEN
from tests.servers import eventually

OPERATOR = {"authorization": f"Bearer {TOKEN}"}


def searches(world):
    """Those that the database is working on."""
    waiting = "datname = current_database() AND wait_event_type = 'Lock' AND query LIKE '%FROM endings%'"
    return world.sql(f"SELECT count(*) FROM pg_stat_activity WHERE {waiting}")[0][0]


def ask_for(office, stack, path):
    client = stack.enter_context(socket.create_connection(("127.0.0.1", httpx.URL(office.url).port), 30))
    client.sendall(f"GET {path} HTTP/1.1\r\nhost: x\r\nauthorization: Bearer {TOKEN}\r\n\r\n".encode() if path else b"")
    return client


def test_searches_take_one_connection_of_their_own_and_end_when_their_clients_leave(office, world):
    office.configure(http={"token": TOKEN}).ask()
    world.run()
    office.serve()
    with psycopg.connect(world.dsn) as slow:
        world.tables.lock_ended_waits(slow)
        clients = [ask_for(office, world, "/api/waits?q=supplier") for _ in range(20)]
        eventually(lambda: searches(world))
        assert office.open(f"{office.url}/api/waits", headers=OPERATOR).json()["total"] == 1
        assert (office.submit(office.link()).status_code, searches(world)) == (200, 1)
        for client in reversed(clients):
            client.close()
        eventually(lambda: not searches(world), 10)  # which is less than their time limit
    context = world.engine.context
    assert context.for_pages.ledger.schema.database is not context.ledger.schema.database


def test_readers_who_stay_connected_leave_room_for_a_decision(office, world, monkeypatch):
    monkeypatch.setattr(limits, "MOST_CONNECTIONS", 24)
    office.configure(http={"token": TOKEN}).ask()
    world.run()
    office.serve()
    with psycopg.connect(world.dsn) as slow:
        world.tables.lock_ended_waits(slow)
        for _ in range(4):
            ask_for(office, world, "/api/waits?q=supplier")
        eventually(lambda: searches(world))
        for _ in range(30):
            assert b" 503 " in ask_for(office, world, "/api/waits?q=supplier").recv(20)
        assert office.submit(office.link()).status_code == 200


def is_closed(client):
    with suppress(BlockingIOError):
        try:
            client.setblocking(False)
            return client.recv(1) == b""
        except ConnectionResetError:
            return True
    return False


def test_idle_connections_make_room_for_new_ones(office, world, monkeypatch):
    monkeypatch.setattr(limits, "MOST_CONNECTIONS", 10)
    monkeypatch.setattr(limits, "IDLE_SECONDS", 600)
    office.configure().serve()
    idle = [ask_for(office, world, None) for _ in range(30)]
    assert office.open(f"{office.url}/metrics").status_code == 200
    eventually(lambda: sum(map(is_closed, idle)) == 21)


@pytest.mark.parametrize("sent", [b"", b"GET /metrics HTTP/1.1\r\nhost"])
@pytest.mark.slow_after_first
def test_a_connection_whose_request_does_not_come_is_closed(office, world, monkeypatch, sent):
    monkeypatch.setattr(limits, "IDLE_SECONDS", 0.2)
    office.configure().serve()
    (client := ask_for(office, world, None)).sendall(sent)
    eventually(lambda: is_closed(client), 10)
