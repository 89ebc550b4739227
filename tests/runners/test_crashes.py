import psutil
import pytest

from sweeper.base.model import Order
from tests import agents
from tests.quick_workers import PROCESSES
from tests.runners.children import crashes, race
from tests.servers import eventually
from tests.world import NO, policy, reject, remind

# graph: (the question that times out, what the order adds, the log afterwards, the questions afterwards)
SHAPES = {
    "single": ("a", {"update": {"log": ["!"]}}, ["!", "a=timeout", "after"], []),
    "two_stages": ("manager", {}, ["manager=timeout"], ["finance"]),
    "form": ("q1", {}, [], ["q2"]),
    "siblings": ("a", {}, ["a=timeout"], ["b"]),
    "nested": ("q1", {}, [], ["q2"]),
    "before_rename": ("a", {}, ["a=timeout", "pay"], []),
    "long_branch": ("a", {}, ["a=timeout", "step", "refund"], ["b"]),
    "undiscoverable": ("a", {}, ["a=timeout", "pay"], []),
    "tasks": ("q1", {}, None, ["q2"]),
    "gated": ("a", {"interrupt_before": ("pay",)}, ["a=timeout"], []),
    "gated_after": ("a", {}, ["a=timeout"], []),
    "gated_inside": ("a", {"interrupt_before": ("pay",)}, ["a=timeout"], []),
}


@pytest.mark.parametrize(
    ("world", "name"),
    [*(("postgres", name) for name in SHAPES), *(("sqlite", name) for name in ("single", "form", "nested"))],
    indirect=["world"],
)
@pytest.mark.slow
@pytest.mark.sampled(3)
def test_a_kill_at_any_stage_is_finished_and_stops_at_the_next_question(world, name):
    label, extra, log, questions = SHAPES[name]

    def order_for(thread):
        return Order(thread, world.ids(thread)[label], 0, "reject", "p", "g", NO, repeatable=("*",), **extra)

    for thread, (decision,) in crashes(world, name, order_for):
        assert decision.state == "taken", thread
        assert list(world.ids(thread)) == questions, thread
        assert log is None or world.state(thread)["log"] == log, thread
        assert ("pay" in world.effects(thread)) == ("pay" in (log or []))


@pytest.mark.every_store
@pytest.mark.slow_after_first
def test_a_kill_at_any_stage_of_a_close_never_runs_the_node(world):
    def order_for(thread):
        return Order(thread, world.ids(thread)["a"], 0, "expire", "p", "g", update={"log": ["!"]}, close=True)

    for thread, (decision,) in crashes(world, "single", order_for):
        world.graph.invoke(None, world.on(thread))
        assert (decision.state, world.state(thread)["log"], world.effects(thread)) == ("taken", ["!"], [])


@pytest.mark.every_store
@pytest.mark.exhaustive
def test_five_hundred_races_each_have_one_outcome(world):
    world.ledger.migrate()
    world.use(agents.two_stages)
    asked = [world.graph.invoke({"log": []}, world.on(f"t{n}"), durability="exit") for n in range(500)]
    orders = [Order(f"t{n}", state["__interrupt__"][0].id, 0, "reject", "p", "g", NO) for n, state in enumerate(asked)]
    barrier, results = PROCESSES.Barrier(2), PROCESSES.Queue()
    for side in ("person", "timeout"):
        PROCESSES.Process(
            target=race, args=(side, type(world), world.arguments, orders, barrier, results), daemon=True
        ).start()
    won = dict(results.get(timeout=300) for _ in range(2))
    for order, person, timeout in zip(orders, won["person"], won["timeout"], strict=True):
        assert person != timeout
        assert world.effects(order.thread_id) == ["manager=yes" if person else "manager=timeout"]
    for style in (slice(0, None, 2), slice(1, None, 2)):
        assert 10 < sum(won["person"][style]) < 240


@pytest.mark.slow
def test_after_kill_9_no_worker_lives_on_and_another_process_finishes(world, hook):
    world.use(agents.gated)
    sections = {"http": {"listen": "127.0.0.1:0"}, "receivers": {"h": {"webhook": hook.url}}}
    world.configure(policy(reject("0s", notify="h")), graph="gated", **sections)
    thread = world.pause()
    (world.folder / "hang-pay").touch()
    daemon = world.daemon()
    eventually(lambda: "pay" in world.effects(thread))
    workers = psutil.Process(daemon.process.pid).children(recursive=True)
    daemon.process.kill()
    eventually(lambda: workers and not any(w.is_running() and w.status() != "zombie" for w in workers))
    (world.folder / "hang-pay").unlink()
    assert world.cli("list", "--json", "--dsn", world.dsn).json[0]["state"] == "stuck"
    world.move_clock("16s")  # the dead daemon's lease
    assert world.process("run", "--once").code == 0
    assert world.state(thread)["log"] == ["a=timeout", "pay"]
    assert (world.story(), hook.kinds) == (["reject done", "notify sent"], ["reject"])


@pytest.mark.slow
def test_a_hanging_node_is_killed_while_the_rest_goes_on(world, hook):
    world.use(agents.single)
    world.configure(
        policy(remind("0s", notify="h"), name="other", match={"thread_id": "other"}),
        policy(reject("0s")),
        graph="single",
        http={"listen": "127.0.0.1:0"},
        scan={"every": "200ms"},
        resume={"timeout": "8s"},
        receivers={"h": {"webhook": hook.url}},
    )
    thread = world.pause()
    (world.folder / "hang-after").touch()
    daemon = world.daemon()
    eventually(lambda: "after" in world.effects(thread))
    world.pause(thread="other")
    eventually(lambda: hook.kinds == ["remind"] and daemon.metric("sweeper_waiting", policy="other") == 1)
    eventually(lambda: "reject failed" in world.story(thread))
    assert "resume.timeout" in world.audit(thread)[0].detail
    (world.folder / "hang-after").unlink()
    eventually(lambda: world.story(thread)[-1] == "reject done")
    assert world.effects(thread).count("a=timeout") == 1


@pytest.mark.parametrize("fault", ["crash", "raise"])
@pytest.mark.slow_after_first
def test_retries_are_capped_and_release_starts_them_again(world, fault, logged):
    world.use(agents.form)
    world.configure(policy(reject("0s")), graph="form", resume={"max_attempts": 2})
    thread = world.pause()
    world.answer(thread, "q1"), world.answer(thread, "q2")
    (world.folder / f"{fault}-q3=timeout").touch()
    for _ in range(3):
        world.advance("5m")
    assert (world.effects(thread), world.attention()) == (["q3=timeout"] * 2, {"stuck": 1})
    assert "gave up" in world.audit()[-1].detail
    assert "a secret" not in str(logged()) + str(world.audit())
    (world.folder / f"{fault}-q3=timeout").unlink()
    world.cli("release", thread)
    world.run()
    assert (world.state(thread)["log"], world.attention()) == (["q1=yes", "q2=yes", "q3=timeout"], {})


def test_once_a_run_that_keeps_crashing_is_given_up_a_person_can_answer(world):
    world.use(agents.single, guarded=True)
    world.configure(policy(reject("0s")), graph="single", resume={"max_attempts": 1})
    thread = world.pause()
    (world.folder / "crash-a=timeout").touch()
    world.advance("5m")
    world.answer(thread, "a")
    assert world.state(thread)["log"] == ["a=yes", "after"]


def test_recovery_leaves_a_thread_that_a_person_took_over_without_the_guard(world):
    world.use(agents.two_stages)
    world.configure(policy(reject("0s"), match={"payload.q": "manager"}), graph="two_stages")
    thread = world.pause()
    (world.folder / "crash-manager=timeout").touch()
    world.run()
    world.answer(thread, "manager")
    world.advance("1m")
    assert world.story(thread) == ["reject failed", "reject superseded", "answer answered"]
    assert list(world.ids(thread)) == ["finance"]


@pytest.mark.slow
def test_a_timeout_whose_daemon_died_in_the_asking_node_is_listed_with_its_cause(world):
    world.use(agents.single)
    world.configure(policy(reject("0s")), graph="single", http={"listen": "127.0.0.1:0"})
    thread = world.pause()
    with world.fault("hang-a=timeout"):
        daemon = world.daemon()
        eventually(lambda: world.effects(thread))
        daemon.process.kill()
        (listed,) = world.cli("list", "--json").json
    assert (listed["state"], listed["node"], listed["detail"]) == ("stuck", "gate", "its timeout's run is unfinished")
