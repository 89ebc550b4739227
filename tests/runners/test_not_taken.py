"""What the daemon does after a node skipped its question, or raised on the answer."""

import json

import pytest
from langgraph.types import Command

from sweeper import handle_resume
from tests import agents
from tests.servers import eventually
from tests.world import policy, reject, remind

SECRET = "secret"


def graph_section(world, hook, over_http):
    def reply(body, headers):
        status, content = handle_resume(world.graph, body, headers, secret=SECRET, ledger_dsn=world.dsn)
        return status, {}, json.dumps(content).encode()

    hook.reply = reply
    return {"url": hook.url, "secret": SECRET} if over_http else "changeable"


@pytest.mark.parametrize("over_http", [False, True])
@pytest.mark.slow_after_first
def test_a_node_that_did_not_take_the_answer_runs_again_only_after_release(world, hook, over_http):
    world.use(agents.changeable)
    section = graph_section(world, hook, over_http)
    world.configure(policy(remind("2h"), reject("3h")), graph=section)
    thread = world.pause()
    (world.folder / "skip").touch()
    world.advance("3h")
    world.cli("hold", thread, "--for", "1h", "--reason", "looking")
    world.configure(policy(remind("2h"), reject("3h", answer=False)), graph=section)
    world.restart()
    world.advance("1d")
    assert (world.effects(thread), world.attention()) == (["skipped"], {"not_taken": 1})
    assert world.story(thread) == ["reject failed", "remind sent", "hold done"]
    (world.folder / "skip").unlink()
    world.cli("release", thread)
    world.run()
    assert (world.story(thread)[-1], world.effects(thread)[1], world.attention()) == ("reject done", "a=False", {})


@pytest.mark.slow
def test_a_node_is_not_run_again_when_the_result_that_it_skipped_was_lost(world):
    world.use(agents.changeable)
    world.configure(policy(reject("0s")), graph="changeable")
    thread = world.pause()
    (world.folder / "skip").touch()
    world.engine.scan(force=True)
    world.engine.context.ledger.finals.conclude = lambda *_: {}
    world.engine.dispatch()
    eventually(lambda: world.effects(thread))
    world.restart()
    world.advance("1m")
    assert (world.effects(thread), world.story(thread)) == (["skipped"], ["reject failed"])


def test_one_skipped_question_does_not_halt_a_policy_but_several_do_even_if_they_are_closed(world):
    world.use(agents.changeable)
    world.configure(policy(reject("0s", otherwise="close")), graph="changeable", safety={"halt_after_failures": 2})
    first, second = world.pause(thread="first"), "second"
    (world.folder / "skip").touch()
    world.run()
    assert (world.story(first), world.attention()) == (["reject failed", "expire done"], {})
    (world.folder / "skip").unlink()
    world.pause(thread=second)
    (world.folder / "skip").touch()
    world.run()
    assert world.attention()["halted"] == 1


@pytest.mark.parametrize("over_http", [False, True])
@pytest.mark.slow_after_first
def test_after_a_node_raised_a_persons_answer_is_taken_and_is_not_called_ours(world, hook, over_http):
    world.use(agents.changeable)
    world.configure(policy(reject(answer="no")), graph=graph_section(world, hook, over_http))
    thread = world.pause()
    (world.folder / "raise-a=no").touch()
    world.advance("1h")
    world.advance("1m")
    (world.folder / "raise-a=no").unlink()
    world.graph.invoke(Command(resume="no"), world.on(thread))
    world.advance("1m")
    assert world.story(thread) == ["reject failed", "reject failed", "answer answered"]


def test_a_run_that_is_killed_after_it_skipped_the_question_has_stored_nothing(world):
    world.use(agents.changeable)
    world.configure(policy(reject()), graph="changeable")
    thread = world.pause()
    before = world.stored(thread)
    (world.folder / "skip").touch(), (world.folder / "crash-skipped").touch()
    world.advance("1h")
    (world.folder / "crash-skipped").unlink()
    world.advance("1m")
    assert (world.stored(thread), world.attention(), "pay" in world.effects(thread)) == (
        before,
        {"not_taken": 1},
        False,
    )


@pytest.mark.parametrize("wanted", [False, True])
@pytest.mark.slow_after_first
def test_a_traceback_is_logged_on_request_and_never_audited(world, logged, wanted):
    world.use(agents.single)
    world.configure(policy(reject()), graph="single", resume={"tracebacks": wanted})
    world.pause()
    (world.folder / "raise-a=timeout").touch()
    world.advance("1h")
    assert ("ValueError: a secret" in str(logged()), "secret" in str(world.audit())) == (wanted, False)


beside_a_changeable = agents.parallel(gate=agents._asks_unless_told, b=agents.asks("b"))


def test_a_later_timeout_of_a_parallel_question_does_not_run_the_skipping_node_again(world):
    world.use(beside_a_changeable)
    steps = {"a": reject("1h"), "b": reject("2h")}
    policies = [policy(step, name=label, match={"payload.q": label}) for label, step in steps.items()]
    world.configure(*policies, graph={"import": f"{__name__}:beside_a_changeable"})
    thread = world.pause()
    (world.folder / "skip").touch()
    world.advance("1h")
    world.advance("1h")
    assert (world.effects(thread), world.story()) == (["skipped"], ["reject failed", "reject refused"])
