"""A timeout's answer never goes to the question after the one that waits, or to one that has changed."""

import itertools
from dataclasses import dataclass
from datetime import datetime
from uuid import uuid4

import pytest
from langgraph import types
from langgraph.types import interrupt

from tests import agents
from tests.agents import ask, chain, does, effect, parallel
from tests.direct import CALLS, start, time_out
from tests.world import policy, reject

DRAFTS = itertools.count()


def in_a_loop(skipped):
    return lambda _: [interrupt({"type": "pay", "q": label}) for label in "ab" if label != skipped] and {}


def one_after_another(skipped):
    def gate(state):
        if not skipped:
            interrupt({"q": "a"})
        types.interrupt({"q": "Mail a receipt?"})

    return gate


def through_two_functions(skipped):
    def approval():
        return skipped or ask("a")

    def receipt():
        return ask("receipt")

    return lambda _: approval() and receipt() and {}


def replaced(payload):
    return lambda skipped: lambda _: interrupt(payload if skipped else {"type": "pay", "q": "a"}) and {}


def untyped(skipped):
    return lambda _: interrupt({"mail": "a receipt"} if skipped else {"q": "a"}) and {}


def other_arguments(skipped):
    def gate(state):
        for label in "b" if skipped else "ab":
            interrupt({"type": "tool_approval", "tool_call_id": "1", "name": "pay", "args": {"invoice": label}})

    return gate


SKIPPING = [
    in_a_loop,
    one_after_another,
    through_two_functions,
    other_arguments,
    untyped,
    replaced({"type": "mail", "q": "a"}),
    replaced("Mail a receipt?"),
]


@pytest.mark.parametrize("gate", SKIPPING)
@pytest.mark.parametrize("answered", ["a", "beside it"])
@pytest.mark.slow_after_first
def test_the_question_after_a_skipped_one_is_not_taken_for_it(world, gate, answered):
    def graph(skipped):
        return parallel(gate=gate(skipped), other=lambda _: {"log": [ask("beside it")]})

    thread = start(world, graph(None))
    before = world.stored(thread)
    result = time_out(world, graph("a"), thread, answered)
    assert (result.cause, "another question" in result.detail) == ("not_taken", True)
    assert world.stored(thread) == before


def asking(payload):
    return chain(gate=lambda _: effect(str(interrupt({"q": "a", **payload()})["ok"])), after=does("after"))


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({"amount": 900}, {"amount": 9000}),
        ({"amounts": [100, 200]}, {"amounts": [200, 100]}),
        ({"due": "2030-01-01T09:00:00"}, {"due": "2030-06-01T09:00:00"}),
        ({}, {"note": "new"}),
    ],
)
@pytest.mark.slow_after_first
def test_any_change_makes_it_another_question(world, before, after):
    thread = start(world, asking(lambda: before))
    result = time_out(world, asking(lambda: after), thread)
    assert (result.cause, "`identify_by`" in result.detail, world.effects(thread)) == ("not_taken", True, [])


@dataclass
class Refund:
    amount: int


@dataclass
class Charge:
    amount: int


@pytest.mark.every_store
@pytest.mark.parametrize(("kind", "outcome"), [(Refund, "done"), (Charge, "failed")])
@pytest.mark.slow_after_first
def test_another_class_with_the_same_fields_is_another_question(world, kind, outcome):
    thread = start(world, asking(lambda: {"of": Refund(100)}))
    assert time_out(world, asking(lambda: {"of": kind(100)}), thread).outcome == outcome


def test_a_set_is_the_same_in_any_order(world):
    assert list({0, 8}) != list({8, 0})
    thread = start(world, asking(lambda: {"among": {0, 8}, "pair": (1, 2.5)}))
    assert time_out(world, asking(lambda: {"among": {8, 0}, "pair": (1, 2.5)}), thread).outcome == "done"


def varying():
    return {"draft": f"text {next(DRAFTS)}", "id": uuid4(), "at": datetime.now()}


@pytest.mark.parametrize(
    ("paths", "effects"),
    [
        ((), ["False", "after"]),
        (("payload.q",), ["False", "after"]),
        (("payload.q", "payload.draft"), []),
        (("payload.misspelt",), []),
    ],
)
@pytest.mark.parametrize("call", CALLS)
@pytest.mark.slow_after_first
def test_only_the_fields_of_identify_by_have_to_stay(world, paths, effects, call):
    thread = start(world, asking(varying))
    time_out(world, asking(varying), thread, call=call, identify_by={"gate": paths})
    assert world.effects(thread) == effects


def two_drafts():
    def node(label):
        return lambda _: effect(f"{label}={interrupt({'type': label, 'q': label, **varying()})['ok']}")

    return parallel(legal=node("legal"), finance=node("finance"))


@pytest.mark.parametrize(("of_finance", "left"), [({"identify_by": "type"}, {"finance"}), ({}, {"legal", "finance"})])
@pytest.mark.slow_after_first
def test_a_parallel_question_is_recognized_as_its_own_policy_says(world, of_finance, left):
    world.use(two_drafts())
    legal = policy(reject(), name="legal", match={"type": "legal"}, identify_by=[])
    world.configure(legal, policy(name="finance", **of_finance), graph={"import": f"{__name__}:two_drafts"})
    thread = world.pause()
    world.advance("2h")
    assert world.ids(thread).keys() == left


@pytest.mark.parametrize(("fault", "effects"), [("none", ["yes to 100"]), ("dearer", [])])
@pytest.mark.slow_after_first
def test_a_timeout_that_approves_needs_the_shown_fields_unchanged_too(world, fault, effects):
    world.use(agents.priced)
    rules = policy({"after": "1h", "action": "approve", "answer": "yes"}, identify_by=[], show="payload.q")
    world.configure(rules, graph="priced", safety={"allow_approve": True})
    thread = world.pause()
    with world.fault(fault):
        world.advance("2h")
    assert world.effects(thread) == effects
