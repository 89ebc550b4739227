import signal
import subprocess
import time

import psutil
import pytest
from prometheus_client import generate_latest

from sweeper.daemon import Daemon
from sweeper.engine.metrics import ALWAYS_SHOWN
from sweeper.ledger.reports import MAX_TYPES
from tests import agents
from tests.people.office import SECRET, TOKEN, signed_in
from tests.servers import eventually, program
from tests.world import metric, policy, reject, remind

QUICK = {"http": {"listen": "127.0.0.1:0"}, "scan": {"every": "200ms"}}


@pytest.mark.slow
def test_sigterm_lets_a_run_finish_and_exits_0(world):
    world.use(agents.single)
    world.configure(policy(reject("0s")), graph="single", **QUICK)
    thread = world.pause()
    (world.folder / "hang-a=timeout").touch()
    daemon = world.daemon()
    eventually(lambda: world.effects(thread))
    workers = psutil.Process(daemon.process.pid).children()
    daemon.process.terminate()
    eventually(lambda: daemon.logged("stopping"))
    (world.folder / "hang-a=timeout").unlink()
    assert daemon.process.wait(60) == 0
    assert (world.effects(thread), world.story()) == (["a=timeout", "after"], ["reject done"])
    assert [worker.is_running() for worker in workers] == [False]
    assert len(daemon.lines) == len(daemon.text.splitlines())


@pytest.mark.slow
def test_a_step_on_a_known_wait_does_not_wait_for_a_scan(world):
    world.configure(policy(remind("4s")), http=QUICK["http"], scan={"every": "1h"})
    world.ask("x")
    world.daemon()
    eventually(lambda: world.ledger.version() and world.story() == ["remind sent"])
    assert world.audit()[0].waited_seconds >= 4


@pytest.mark.slow
def test_reload_on_a_symlink_swap_and_on_sighup(world):
    def swap(name, *policies):
        """As the kubelet updates a ConfigMap."""
        world.path = world.folder / name
        world.configure(*policies, **QUICK)
        (world.folder / "next").symlink_to(name)
        world.path = (world.folder / "next").replace(world.folder / "mounted.yaml")

    swap("1.yaml", policy(remind("0s"), name="old"))
    world.ask("x")
    daemon = world.daemon().ready()
    eventually(lambda: world.story() == ["remind sent"])
    swap("2.yaml", policy(remind("soon"), name="broken"))
    eventually(lambda: daemon.metric("sweeper_config_reload_success") == 0)
    assert daemon.metric("sweeper_waiting", policy="old") == 1
    assert "is not a duration" in daemon.text
    swap("3.yaml", policy(remind("0s"), name="new"))
    eventually(lambda: daemon.logged("reloaded") and daemon.metric("sweeper_waiting", policy="new") == 1)
    assert (daemon.metric("sweeper_config_reload_success"), daemon.metric("sweeper_waiting", policy="old")) == (1, 0)
    daemon.process.send_signal(signal.SIGHUP)
    eventually(lambda: len(daemon.logged("reloaded")) == 2)
    assert world.story() == ["remind sent"]


@pytest.mark.slow
def test_a_reload_ends_old_secrets_keeps_the_workers_and_names_what_needs_a_restart(office, world):
    def workers():
        return [child.pid for child in psutil.Process(daemon.process.pid).children()]

    def statuses():
        return daemon.get(link).status_code, daemon.get("/api/waits", headers=signed_in("lead")).status_code

    office.configure(http={"token": TOKEN}).ask()
    daemon = world.daemon().ready()
    eventually(lambda: office.told)
    link, before = office.link().removeprefix(office.url), workers()
    assert (statuses(), len(before)) == ((200, 200), 1)
    with (world.folder / "people.yaml").open("a") as people:
        people.write("\n# a comment")
    eventually(lambda: daemon.logged("reloaded"))
    office.configure(http={"token": TOKEN[::-1], "link_secret": SECRET[::-1], "listen": "127.0.0.1:1"})
    assert "need a restart: http.listen" in eventually(lambda: daemon.logged("reloaded in part"))[0]["detail"]
    assert (statuses(), workers(), daemon.metric("sweeper_config_reload_success")) == ((403, 401), before, 0)
    daemon.process.send_signal(signal.SIGHUP)
    eventually(lambda: workers() and before[0] not in workers())


@pytest.mark.slow
def test_metrics_on_every_replica_through_a_failing_scan(world):
    world.use(agents.single)
    world.configure(policy(remind("1h"), reject("9h"), match={"type": ["approval", "unseen"]}), graph="single", **QUICK)
    old, new = world.pause(), world.pause()
    world.backdate(old, "2h")
    first, second = world.daemon(), world.daemon()
    for daemon in (first.ready(), second.ready()):
        assert [daemon.metric("sweeper_waiting", type=kind, policy="p") for kind in ("approval", "unseen")] == [2, 0]
        assert (daemon.metric("sweeper_overdue"), daemon.metric("sweeper_waiting_by_age", age="1h-4h")) == (1, 1)
        assert daemon.metric("sweeper_oldest_wait_seconds") >= 7200
        assert (
            daemon.metric("sweeper_actions_total", action="reject", outcome="done")
            == daemon.metric("sweeper_attention")
            == 0
        )
    checked = subprocess.run(
        [program("promtool"), "check", "metrics"], input=first.get("/metrics").text, text=True, capture_output=True
    )
    assert (checked.returncode, checked.stdout + checked.stderr) == (0, "")

    world.sql("ALTER TABLE checkpoint_writes RENAME TO elsewhere")
    eventually(lambda: first.get("/readyz").status_code == 503)
    assert (first.metric("sweeper_waiting"), first.get("/healthz").status_code) == (2, 200)
    assert first.metric("sweeper_last_scan_success_timestamp_seconds") < time.time() - 5
    assert "figures are stale" in first.get("/").text
    world.sql("ALTER TABLE elsewhere RENAME TO checkpoint_writes")
    world.answer(old), world.answer(new)
    eventually(
        lambda: first.metric("sweeper_waiting", type="approval") == second.metric("sweeper_oldest_wait_seconds") == 0
    )

    def ended(outcome):
        return sum(d.metric("sweeper_wait_duration_seconds_count", outcome=outcome) for d in (first, second))

    eventually(lambda: ended("answered") == ended("answered_late") == 1)  # a scan may first see them in flight


def test_labels_from_payloads_are_capped_and_a_scrape_needs_no_database(world):
    world.configure(policy(match={"type": "zz-known"}))
    for kind in ["zz-known", "x" * 65, *(f'type "{n}"\n' for n in range(MAX_TYPES + 9))]:
        world.ask({"type": kind})
    world.run()
    metrics = world.engine.context.metrics
    metrics.show(world.engine.backlog())
    world.sql("DROP SCHEMA sweeper CASCADE")
    text = generate_latest(metrics.registry).decode()
    assert text.count("\nsweeper_waiting{") == MAX_TYPES + 1
    assert [metric(text, "sweeper_waiting", **labels) for labels in ({}, {"type": "other"}, {"type": "zz-known"})] == [
        61,
        11,
        1,
    ]


def test_liveness_fails_when_a_loop_is_wedged(world):
    world.configure(policy())
    daemon = Daemon(world.path, world.config)
    world.callback(daemon.engine.close)
    assert daemon.view.is_alive()
    daemon._beats["scan"] -= 600
    assert daemon.view.is_alive()  # a long scan that makes progress
    daemon.engine.context.progress_at -= 600
    assert not daemon.view.is_alive()


@pytest.mark.slow
def test_a_dry_run_serves_the_backlog_tells_each_step_once_and_writes_nothing(world):
    policies = policy(remind("0s"), name="r", match={"payload": "y"}), policy(reject("0s"))
    world.configure(*policies, graph="anything", **QUICK)
    thread, _ = world.ask("x"), world.ask("y")
    daemon = world.daemon("--dry-run").ready()
    eventually(lambda: daemon.logged("would reject"))
    scanned = daemon.metric("sweeper_last_scan_success_timestamp_seconds")
    eventually(lambda: daemon.metric("sweeper_last_scan_success_timestamp_seconds") > scanned)
    assert (len(daemon.logged("would remind")), len(daemon.logged("would reject"))) == (1, 1)
    assert (daemon.metric("sweeper_waiting"), daemon.get("/api/waits").json()["total"]) == (2, 2)
    assert daemon.get("/thread", params={"id": thread}).status_code == 200
    assert (world.ledger.version(), len(world.waits(thread))) == (0, 1)


def test_only_policies_in_use_have_all_their_series_but_every_alert_has_its_own(world, hook):
    steps = remind(notify="hook"), {"after": "2h", "action": "expire"}
    policies = [
        policy(*steps, name=name, match={"type": name}) for name in (*map(str, range(ALWAYS_SHOWN)), "used", "unused")
    ]
    world.configure(*policies, receivers={"hook": {"webhook": hook.url}})
    world.ask({"type": "used"})
    world.run()
    (metrics := world.engine.context.metrics).show(world.engine.backlog())
    text = generate_latest(metrics.registry).decode()
    unused = {line.partition("{")[0] for line in text.splitlines() if 'policy="unused"' in line}
    assert (unused, text.count('policy="unused"')) == (
        {"sweeper_waiting", "sweeper_overdue", "sweeper_actions_total"},
        3,
    )
    assert metric(text, "sweeper_actions_total", policy="unused", outcome="retried") == 0
    assert metric(text, "sweeper_actions_total", policy="used", action="expire", outcome="done") == 0
