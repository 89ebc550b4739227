"""Proxies, redirects and replies that never end. Every address that is really dialled is on loopback."""

import socket
import threading
from contextlib import suppress
from unittest import mock

import pytest

from sweeper import handle_resume
from sweeper.engine.tracking import track
from sweeper.runners.route import RouteRunner
from tests import agents
from tests.servers import Receiver, free_port
from tests.world import policy, reject, remind

SECRET = "a-long-enough-secret"
ELSEWHERE = [{"webhook": "http://receiver.invalid/hook"}, {"url": "json://receiver.invalid/hook"}]


@pytest.fixture(autouse=True)
def set_proxy(monkeypatch):
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
    return monkeypatch.setenv


@pytest.fixture
def dribble():
    """A server that sends the given start of a reply, and then a byte at a time for as long as the test lasts."""
    ended = threading.Event()

    def serve(listener, start):
        with suppress(OSError), listener, listener.accept()[0] as connection:
            connection.sendall(start)
            while not ended.wait(0.05):
                connection.sendall(b"x")

    def listen(start):
        listener = socket.create_server(("127.0.0.1", 0))
        threading.Thread(target=serve, args=(listener, start), daemon=True).start()
        return f"http://127.0.0.1:{listener.getsockname()[1]}/"

    yield listen
    ended.set()


@pytest.mark.parametrize(("name", "scheme"), [("HTTP_PROXY", "http"), ("ALL_PROXY", "socks5")])
@pytest.mark.slow_after_first
def test_loopback_is_direct(world, hook, set_proxy, name, scheme):
    with Receiver() as proxy, Receiver(lambda *_: 503) as agent:
        set_proxy(name, f"{scheme}://127.0.0.1:{proxy.port}")
        receivers = {"a": {"webhook": hook.url}, "b": {"url": hook.url.replace("http", "json")}}
        world.use(agents.single)
        steps = remind("0s", notify=list(receivers)), reject()
        world.configure(policy(*steps), graph={"url": agent.url, "secret": SECRET}, receivers=receivers)
        world.pause()
        world.advance("1h")
        assert (proxy.requests, len(hook.requests), len(agent.requests)) == ([], 2, 1)
        assert world.cli("doctor").code == 0


@pytest.mark.parametrize("receiver", ELSEWHERE)
@pytest.mark.slow_after_first
def test_other_hosts_are_reached_through_the_proxy(world, hook, set_proxy, receiver):
    set_proxy("HTTP_PROXY", f"http://127.0.0.1:{hook.port}")
    world.configure(policy(remind("0s", notify="h")), receivers={"h": receiver})
    world.ask({})
    world.run()
    assert ([request.path for request in hook.requests], world.story()) == ([ELSEWHERE[0]["webhook"]], ["remind sent"])


@pytest.mark.parametrize("receiver", ELSEWHERE)
@pytest.mark.slow_after_first
def test_a_proxy_that_cannot_be_used_is_a_counted_failure_which_doctor_sees(world, set_proxy, receiver, logged):
    set_proxy("ALL_PROXY", f"socks5://user:hunter2@127.0.0.1:{free_port()}")
    graph = {"url": "http://agent.invalid/resume", "secret": SECRET}
    world.configure(policy(remind("0s", notify="h")), receivers={"h": receiver}, graph=graph)
    world.ask({})
    assert world.engine.run_once() is False
    world.advance("73h")
    assert (world.story(), world.attention()) == (["remind failed"], {"notice_failed": 1})
    doctor = world.cli("doctor")
    assert {line.split()[1] for line in doctor.out.splitlines() if "SOCKS" in line} == {"graphs", "receivers"}
    assert (doctor.code, "hunter2" in str([doctor, logged(), world.audit()])) == (1, False)


def test_a_429_that_names_no_time_rests_the_receiver(world, hook, turns):
    hook.reply = lambda *_: 429
    world.configure(policy(remind("0s", notify="h")), receivers={"h": {"webhook": hook.url}})
    world.ask({})
    turns(3, "15s")
    assert len(hook.requests) == 1


def test_a_url_cannot_make_a_failure_count_as_sent(world, monkeypatch):
    """As with a service that Apprise reaches by neither HTTP nor SMTP, only its own report shows the failure."""
    monkeypatch.setattr("apprise.plugins.custom_json.NotifyJSON.send", lambda *_, **__: False)
    world.configure(policy(), receivers={"h": {"url": "json://127.0.0.1/?optional=yes"}})
    assert world.cli("doctor", "--send", "h").code == 1


def test_whatever_sending_raises_is_a_counted_failure(world, hook, monkeypatch):
    monkeypatch.setattr("sweeper.notify.destinations.signing.headers", lambda *_: 1 / 0)
    world.configure(policy(remind("0s", notify="h")), receivers={"h": {"webhook": hook.url}})
    world.ask({})
    world.advance("73h")
    assert (world.story(), "ZeroDivisionError" in world.audit()[0].detail) == (["remind failed"], True)


@pytest.mark.parametrize("key", ["webhook", "url"])
@pytest.mark.parametrize("status", [302, 307])
@pytest.mark.slow_after_first
def test_a_redirect_is_a_failure(world, hook, key, status):
    with Receiver() as login:
        hook.reply = lambda *_: (status, {"location": login.url}, b"")
        url = hook.url if key == "webhook" else hook.url.replace("http", "json")
        world.configure(policy(remind("0s", notify="h")), receivers={"h": {key: url}})
        world.ask({})
        world.run()
        assert (world.story(), login.requests) == ([], [])
        assert "it redirects" in world.ledger.reports.retries()[0].detail


@pytest.mark.parametrize(
    ("start", "story"), [(b"HTTP/1.1 200 OK\r\n\r\n", "reject failed"), (b"HTTP/1.1 200 OK\r\nx: ", "reject refused")]
)
@pytest.mark.slow_after_first
def test_a_resume_whose_reply_never_ends_is_left_at_the_deadline(world, dribble, start, story):
    world.use(agents.single)
    world.configure(policy(reject("0s")), graph={"url": dribble(start), "secret": SECRET}, resume={"timeout": "4s"})
    world.pause()
    world.run()
    assert world.story() == [story]


def test_the_questions_of_a_thread_share_one_deadline(world, hook, monkeypatch):
    clock = mock.Mock(**{"monotonic.return_value": 0})
    monkeypatch.setattr("sweeper.runners.route.time", clock)

    def reply(body, headers):
        clock.monotonic.return_value += 31
        return handle_resume(world.graph, body, headers, secret=SECRET, ledger_dsn=world.dsn)[0]

    hook.reply = reply
    world.use(agents.fifty)
    world.configure(policy(reject("0s")), graph={"url": hook.url, "secret": SECRET, "timeout": "60s"})
    thread, context = world.pause(), world.engine.context
    world.engine.scan(force=True)
    orders = [ready.order for ready in track(context, [thread], claimed=True)[0].ready]
    RouteRunner(context.config, context.ledger, context.source, context.http).carry_out(orders)
    assert (len(orders), len(hook.requests)) == (50, 1)


def test_a_webhook_that_has_said_yes_need_not_finish_its_reply(world, dribble):
    world.configure(policy(remind("0s", notify="h")), receivers={"h": {"webhook": dribble(b"HTTP/1.1 200 OK\r\n\r\n")}})
    world.ask({})
    world.run()
    assert world.story() == ["remind sent"]
