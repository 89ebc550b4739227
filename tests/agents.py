"""Graphs for the tests. Workers import them too, so side effects and faults go through files."""

import asyncio
import dataclasses
import operator
import os
import time
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from typing import Annotated, Any, TypedDict

from langgraph.config import get_config
from langgraph.func import entrypoint, task
from langgraph.graph import END, START, StateGraph
from langgraph.runtime import Runtime
from langgraph.store.base import BaseStore
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command, RetryPolicy, Send, interrupt
from pydantic import BaseModel


class State(TypedDict, total=False):
    log: Annotated[list, operator.add]
    payload: Any
    note: Any
    amount: Any


def _place():
    configurable = get_config()["configurable"]
    return Path(configurable["folder"]), configurable["thread_id"]


def effect(text):
    """Something irreversible. A file named after it makes it raise, hang, crash or wait."""
    folder, thread = _place()
    with (folder / "effects").open("a") as file:
        file.write(f"{thread}\t{text}\n")
    if (folder / f"raise-{text}").exists():
        raise ValueError("a secret that must not be logged")
    if (folder / f"crash-{text}").exists():
        os._exit(1)
    for _ in range(6000):
        if not (folder / f"hang-{text}").exists():
            break
        time.sleep(0.01)


def effects(folder, thread):
    lines = (folder / "effects").read_text().splitlines() if (folder / "effects").exists() else []
    return [line.split("\t")[1] for line in lines if line.split("\t")[0] == thread]


def word(answer):
    return "timeout" if isinstance(answer, dict) and answer.get("timeout") else str(answer)


def ask(label):
    return f"{label}={word(interrupt({'type': 'approval', 'q': label}))}"


def asks(*labels):
    def node(state):
        answers = [ask(label) for label in labels]
        effect(answers[-1])
        return {"log": answers}

    return node


def does(name):
    def node(state):
        effect(name)
        return {"log": [name]}

    return node


def chain(**nodes):
    builder, previous = StateGraph(State), START
    for name, node in nodes.items():
        builder.add_node(name, node).add_edge(previous, name)
        previous = name
    return builder


def parallel(**nodes):
    builder = StateGraph(State)
    for name, node in nodes.items():
        builder.add_node(name, node).add_edge(START, name)
    return builder


single = chain(gate=asks("a"), after=does("after"))
two_stages = chain(manager=asks("manager"), finance=asks("finance"), pay=does("pay"))
form = chain(form=asks("q1", "q2", "q3"))
siblings = parallel(a=asks("a"), b=asks("b"))
nested = chain(sub=chain(one=asks("q1"), two=asks("q2"), three=asks("q3")).compile())
nested_siblings = chain(
    sub=parallel(first=asks("q1"))
    .add_node("a", asks("q2"))
    .add_node("b", asks("q3"))
    .add_edge("first", "a")
    .add_edge("first", "b")
    .compile()
)
gated = chain(gate=asks("a"), pay=does("pay"))
gated_after = chain(gate=asks("a"), pay=does("pay")).compile(interrupt_after=["gate"])
gated_before = gated.compile(interrupt_before=["gate"])
gated_inside = chain(gate=asks("a"), sub=chain(prep=does("prep"), pay=does("pay")).compile())
beside_a_breakpoint = parallel(
    a=asks("a"), sub=chain(prep=does("prep"), pay=does("pay")).compile(interrupt_before=["pay"])
)
beside_a_breakpoint_after = parallel(
    a=asks("a"), sub=chain(prep=does("prep"), pay=does("pay")).compile(interrupt_after=["prep"])
)
before_rename = chain(sub=chain(gate=asks("a")).compile(), pay=does("pay"))
after_rename = chain(sub=chain(approval=asks("a")).compile(), pay=does("pay"))


def _sent_to(name):
    """A Send leaves no channel behind that names its node, so only the task ids can tell."""
    inner = StateGraph(State).add_node(name, asks("a")).add_conditional_edges(START, lambda _: [Send(name, {})])
    return chain(sub=inner.compile(), pay=does("pay"))


sent_before_rename, sent_after_rename = _sent_to("gate"), _sent_to("approval")
own_checkpointer = chain(sub=chain(gate=asks("a")).compile(checkpointer=True), after=does("after"))
no_checkpointer = chain(sub=chain(gate=asks("a")).compile(checkpointer=False))
stateless_helper = chain(gate=asks("a"), sub=chain(work=does("work")).compile(checkpointer=False))
anything = chain(gate=lambda state: {"log": [interrupt(state["payload"])]})
fragile = chain(gate=asks("a"), work=lambda state: {"note": 1 / state["amount"]})
endless = chain(gate=asks("a")).add_edge("gate", "gate")


def _asks_unless_told(state):
    """A file named "skip" stands for the deploy or the missing context that makes it skip its question."""
    return does("skipped")(state) if (_place()[0] / "skip").exists() else asks("a")(state)


changeable = chain(gate=_asks_unless_told, pay=does("pay"))

_hidden = {"graph": chain(gate=asks("a")).compile()}
undiscoverable = chain(call=lambda state: _hidden["graph"].invoke(state), pay=does("pay"))
_renamed = {"graph": chain(approval=asks("a")).compile()}
undiscoverable_renamed = chain(call=lambda state: _renamed["graph"].invoke(state), pay=does("pay"))


class Other(TypedDict):
    other: str


other_schema = StateGraph(Other).add_node("gate", lambda _: {"other": ask("a")}).add_edge(START, "gate")

fifty = StateGraph(State).add_node("item", lambda s: {"log": [word(interrupt({"type": "approval", "q": s["note"]}))]})
fifty.add_conditional_edges(START, lambda _: [Send("item", {"note": n}) for n in range(50)])


def _truthy(pay):
    """`if interrupt(...):`, as in LangGraph's own guide."""
    builder = StateGraph(State).add_node("gate", lambda _: {"note": bool(interrupt({"type": "approval", "q": "a"}))})
    builder.add_edge(START, "gate").add_conditional_edges(
        "gate", lambda s: "next" if s["note"] else END, {"next": pay[0], END: END}
    )
    return builder.add_node(*pay, retry_policy=RetryPolicy(initial_interval=0.01))


truthy = _truthy(("pay", does("pay")))
truthy_nested = _truthy(("sub", chain(inner=chain(pay=does("pay")).compile()).compile()))
truthy_with_sibling = _truthy(("pay", does("pay"))).add_node("b", asks("b")).add_edge(START, "b")
_payer = chain(pay=does("pay")).compile()
truthy_within_the_node = chain(gate=lambda _: ask("a") and _payer.invoke({}))


def _pays_later(first):
    """Its gate reads any dict as a yes, and a later node routes on that."""
    builder = chain(gate=first, prepare=does("prepare")).add_node("pay", does("pay"))
    return builder.add_conditional_edges("prepare", lambda state: "pay" if state["note"] else END)


truthy_later = _pays_later(lambda _: {"note": bool(ask("a"))})
truthy_later_inside = chain(sub=truthy_later.compile())
truthy_later_with_sibling = parallel(sub=truthy_later.compile(), b=asks("b"))
truthy_outside_with_sibling = parallel(sub=chain(gate=asks("a"), prepare=does("prepare")).compile(), b=asks("b"))
truthy_outside_with_sibling.add_node("pay", does("pay")).add_conditional_edges("sub", lambda _: "pay")
truthy_before_a_breakpoint = truthy_later.compile(interrupt_before=["pay"])
truthy_inside_before_a_breakpoint = chain(sub=truthy_before_a_breakpoint)
preparing_to_pay = _pays_later(lambda state: {**asks("a")(state), "note": True})


def _beside_a_question(route, **nodes):
    """A truthy gate whose yes takes `route`, while the question "b" keeps the step open."""
    builder = parallel(
        gate=lambda _: Command(goto=route if interrupt({"type": "approval", "q": "a"}) else END), b=asks("b")
    )
    for name, node in nodes.items():
        builder.add_node(name, node)
    return builder


truthy_send = _beside_a_question(Send("pay", {}), pay=does("pay"))
truthy_two_hops = _beside_a_question("prep", prep=does("prep"), pay=does("pay")).add_edge("prep", "pay")
truthy_into_subgraph = _beside_a_question("sub", sub=chain(prep=does("prep"), pay=does("pay")).compile())


truthy_joined = _beside_a_question("prep", prep=does("prep"), pay=does("pay")).add_edge(["prep", "b"], "pay")


def _pays_on_yes(label):
    return lambda _: Command(goto="pay" if ask(label).endswith("yes") else END)


either_pays = parallel(a=_pays_on_yes("a"), b=_pays_on_yes("b")).add_node("pay", does("pay"))
routed = chain(gate=lambda _: {"note": ask("a").endswith("yes")}).add_node("pay", does("pay"))
routed.add_conditional_edges("gate", lambda state: "pay" if state["note"] else END)
routed_inside = chain(sub=routed.compile())
long_branch = parallel(sub=chain(gate=asks("a"), step=does("step"), refund=does("refund")).compile(), b=asks("b"))
_hidden["paused"] = chain(prep=does("prep"), pay=does("pay")).compile(interrupt_before=["pay"])
beside_a_hidden_breakpoint = parallel(a=asks("a"), call=lambda _: _hidden["paused"].invoke({}))


@task
def question(label):
    answer = ask(label)
    effect(answer)
    return answer


@task
def pay():
    effect("pay")


@entrypoint()
def tasks(_):
    return {"log": [question(label).result() for label in ("q1", "q2", "q3")]}


@task
def look_up():
    return "a result that a run would store"


@entrypoint()
def truthy_tasks(_):
    if interrupt({"type": "approval", "q": "a"}):
        look_up().result()
        pay().result()
    return {}


class Verdict(BaseModel):
    approved: bool


with_schema = chain(gate=lambda _: {"note": interrupt({"type": "approval"}, response_schema=Verdict).approved})


class Dozens(BaseModel):
    """It has a rule that its JSON Schema does not show."""

    amount: int

    def model_post_init(self, _):
        if self.amount % 12:
            raise ValueError


with_validator = chain(gate=lambda _: {"note": interrupt({"type": "approval"}, response_schema=Dozens).amount})


@dataclasses.dataclass
class Invoice:
    total: int


class Customer(BaseModel):
    name: str


# Ways to hand over a graph


async def _later(state):
    await asyncio.sleep(0)
    return does("after")(state)


with_async_node = chain(gate=asks("a"), after=_later)
compiled = single.compile()


def factory(checkpointer):
    return single.compile(checkpointer=checkpointer)


async def async_factory(checkpointer):
    await checkpointer.setup()
    return with_async_node.compile(checkpointer=checkpointer)


@contextmanager
def managed(checkpointer):
    yield factory(checkpointer)


@asynccontextmanager
async def async_managed(config):
    yield with_async_node.compile()


@dataclasses.dataclass
class Context:
    region: str
    tenant: str = "none"


def _needy(state, runtime: Runtime[Context]):
    ask("a")
    configurable = get_config()["configurable"]
    greeting = runtime.store.get(("texts",), "greeting").value["text"]
    context = runtime.context
    return {"log": [context.region, context.tenant, greeting, configurable["limits"], configurable["user"]]}


needy = StateGraph(State, context_schema=Context).add_node("gate", _needy).add_edge(START, "gate")


def _stores(state, store: BaseStore):
    store.put(("answers",), "last", {"answer": ask("a")})


def _asks_as_copilotkit_does(state):
    value = {"action": "delete_file", "args": {"path": "a.txt"}}
    return {
        "log": [interrupt({"__copilotkit_interrupt_value__": value, "__copilotkit_messages__": [os.urandom(8).hex()]})]
    }


storing, copilotkit = chain(gate=_stores), chain(gate=_asks_as_copilotkit_does)


def store():
    made = InMemoryStore()
    made.put(("texts",), "greeting", {"text": "hello"})
    return made


async def per_thread(thread_id, metadata):
    return {"context": Context("hook", metadata["tenant"])}


def pickling_serde():
    from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

    return JsonPlusSerializer(pickle_fallback=True)


def _asks_for_a_price(state):
    """A file named "dearer" stands for a record in another system, which has changed since the question was asked."""
    amount = 9000 if (_place()[0] / "dearer").exists() else 100
    effect(f"{word(interrupt({'type': 'approval', 'q': amount, 'id': os.urandom(8).hex()}))} to {amount}")


priced = chain(gate=_asks_for_a_price)


async def with_a_store_on_its_savers_connection(checkpointer):
    from langgraph.store.postgres.aio import AsyncPostgresStore

    await checkpointer.adelete_thread("a scratch thread")
    await (store := AsyncPostgresStore(checkpointer.conn)).setup()
    return single.compile(checkpointer=checkpointer, store=store)
