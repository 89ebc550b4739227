"""What the test servers run. Each graph is guarded under its own name, and some also stand bare as "bare_NAME"."""

import asyncio
import datetime
import decimal
import os
import time

from langgraph.func import task
from langgraph.graph import START, StateGraph
from langgraph.runtime import Runtime
from langgraph.types import Command, interrupt

from sweeper import guard
from tests import agents, chat_agents
from tests.agents import Context, State, ask, asks, chain, does

SECRET = "the-secret-of-the-served-graphs-in-tests"


def _regional(state, runtime: Runtime[Context]):
    """Without its context it skips its question, and the run would go on to pay."""
    return {"log": [ask("a"), runtime.context.region]} if runtime.context else {}


def _priced(state):
    payload = {"type": "approval", "q": "a", "amount": decimal.Decimal("12.50"), "due": datetime.date(2030, 1, 2)}
    return {"log": [interrupt(payload)]}


async def _never_ends(state):
    ask("a")
    await asyncio.to_thread(agents.effect, "began")
    await asyncio.sleep(600)


def _twice(state, runtime: Runtime[Context]):
    return {"log": [ask("q1"), ask("q2"), runtime.context.region]}


def _after_its_sibling(state):
    time.sleep(1)
    agents.effect("model")


@task
def _passing_on(label):
    return agents.question(label).result()


def _nested_tasks(state):
    return {"log": [future.result() for future in [_passing_on("a"), _passing_on("b")]]}


_inner = {"graph": chain(set=lambda _: {"amount": 5}, form=asks("q1", "q2")).compile()}
_KNOWN = (
    "single two_stages form siblings nested tasks changeable truthy truthy_later_inside routed gated_before anything"
)
OWN = {name: getattr(agents, name) for name in _KNOWN.split()} | {
    "hidden": chain(call=lambda state: _inner["graph"].invoke({}), pay=does("pay")),
    "regional": StateGraph(State, context_schema=Context).add_node("gate", _regional).add_edge(START, "gate"),
    "twice": StateGraph(State, context_schema=Context).add_node("gate", _twice).add_edge(START, "gate"),
    "nested_tasks": chain(gate=_nested_tasks),
    "fanning": chain(gate=asks("a"), model=_after_its_sibling)
    .add_node("sub", chain(look=does("look")).compile())
    .add_edge("gate", "sub"),
    "paying": chain(gate=asks("a"), pay=does("pay"), after=does("after")),
    "priced": chain(gate=_priced),
    "never_ends": chain(gate=_never_ends),
    "sending": agents.parallel(a=lambda _: Command(goto=[agents.Send("item", {})] * 2)).add_node("item", asks("a")),
    "chat": chat_agents.batched(None),
}
BARE = ("single", "form", "nested", "hidden", "gated_before", "routed", "changeable")


def _compiled(graph):
    return graph.compile() if isinstance(graph, StateGraph) else graph


def _guarded(graph, secret=SECRET):
    return guard(_compiled(graph), os.environ["LEDGER_URL"], secret=secret)


def made_for_each_run(config):
    return _guarded(agents.changeable)


def served():
    """By their ids on the server."""
    bare = {f"bare_{name}": _compiled(OWN[name]) for name in BARE}
    others = {"made_for_each_run": made_for_each_run, "other_secret": _guarded(agents.single, SECRET[::-1])}
    return {name: _guarded(graph) for name, graph in OWN.items()} | bare | others


NAMES = [*OWN, *(f"bare_{name}" for name in BARE), "made_for_each_run", "other_secret"]
