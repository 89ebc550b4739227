"""Real LangGraph threads, one for each shape that a pause can take, with their true answers.

    python shapes.py DSN [--durability sync|async|exit]

prints a JSON line for each. It imports nothing of ours, so that it runs under any LangGraph from 0.6 on, and
it runs as a process of its own because some shapes fork a worker and kill it.

Each question carries a label. `pending` lists those that were asked on the live branch and that nobody has
answered, by construction. `blind` marks the shapes whose rows are the same as those of a thread that waits.
"""

import argparse
import asyncio
import concurrent.futures
import contextlib
import dataclasses
import datetime
import decimal
import fractions
import inspect
import json
import operator
import os
import signal
import sqlite3
import time
import warnings
import weakref
from collections.abc import Callable
from typing import Annotated

import psycopg
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.func import entrypoint, task
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.pregel._executor import BackgroundExecutor
from langgraph.types import Command, Send, interrupt
from psycopg.rows import dict_row
from pydantic import BaseModel
from typing_extensions import TypedDict

AES_KEY = b"0123456789abcdef"  # test data only
INPUT = {"log": []}
SQLITE, REDIS = "sqlite:///", "redis://"


class Skip(Exception):
    """The installed versions cannot build this shape."""


class State(TypedDict):
    log: Annotated[list, operator.add]


@dataclasses.dataclass
class Shape:
    name: str
    build: Callable
    pending: list
    blind: bool


SHAPES: dict[str, Shape] = {}


def shape(*pending, blind=False, name=None):
    def register(build):
        key = name or build.__name__
        SHAPES[key] = Shape(key, build, sorted(pending), blind)
        return build

    return register


WRITES = weakref.WeakSet()  # the futures of this process's background writes


def watch_writes():
    """Note LangGraph's background writes, and store what a caller gives before the run goes on.

    On a busy machine the next question could overtake it. tests/agent/test_late_writes.py is about that case.
    """
    real = BackgroundExecutor.submit

    def submit(self, function, *args, **options):
        future = real(self, function, *args, **options)
        if getattr(function, "__name__", "") in ("put_writes", "_checkpointer_put_after_previous"):
            WRITES.add(future)
            if "00000000-0000-0000-0000-000000000000" in args[2:3]:
                concurrent.futures.wait([future], 60)
        return future

    BackgroundExecutor.submit = submit


def connect(dsn):
    if dsn.startswith(SQLITE):
        return sqlite3.connect(dsn.removeprefix(SQLITE), check_same_thread=False)
    return psycopg.connect(dsn, autocommit=True, prepare_threshold=0, row_factory=dict_row)


class Thread:
    """One thread under construction."""

    def __init__(self, dsn, saver, thread_id, durability=None):
        self.dsn, self.saver, self.durability = dsn, saver, durability
        self.config = {"configurable": {"thread_id": thread_id}}
        self.graph = None
        self.ids = {}  # label -> interrupt id, as last returned to the caller
        self._ready = None

    def use(self, builder, **options):
        self.graph = builder.compile(checkpointer=self.saver, **options)

    def run(self, value=INPUT, config=None, **options):
        if self.durability:
            options.setdefault("durability", self.durability)
        stream = self.graph.stream(value, config or self.config, stream_mode="updates", **options)
        for update in stream:
            for item in update.get("__interrupt__", ()):
                self.ids[label_of(item.value)] = item.id

    def start(self, builder, **options):
        self.use(builder, **options)
        self.run()

    def resume(self, value="yes"):
        self.run(Command(resume=value))

    def answer(self, *labels, value="yes"):
        self.resume({self.ids[label]: value for label in labels})

    def history(self):
        return list(self.graph.get_state_history(self.config))

    def with_serde(self, serde):
        if self.dsn.startswith(REDIS):
            raise Skip("the Redis savers take no serializer")
        self.saver = type(self.saver)(self.saver.conn, serde=serde)

    def hang(self, _state=None):
        """Stand in for slow work. Only blocks inside `killed`."""
        if self._ready is not None:
            time.sleep(0.5)  # for parallel nodes to end
            concurrent.futures.wait(list(WRITES), 60)
            os.write(self._ready, b"x")
            time.sleep(60)
        return {"log": ["slow"]}

    def killed(self, action):
        """Run `action` in a child process and kill it once it reaches `hang`."""
        read, write = os.pipe()
        pid = os.fork()
        if pid == 0:
            try:
                if not self.dsn.startswith(REDIS):  # whose client connects again by itself after a fork
                    _parents, self.saver.conn = self.saver.conn, connect(self.dsn)
                self._ready = write
                action()
            finally:
                os._exit(1)
        os.close(write)
        try:
            if not os.read(read, 1):
                raise RuntimeError("the worker ended before it reached hang()")
        finally:
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)
            os.close(read)


def label_of(value):
    """The label of a payload, live or decoded to plain data."""
    if isinstance(value, list) and value:
        return label_of(value[0])
    if not isinstance(value, dict):
        return getattr(value, "q", str(value))
    if "action_requests" in value:
        return "+".join(request["args"]["q"] for request in value["action_requests"])
    return value.get("q") or label_of(value.get("action_request") or value["args"])


def ask(label):
    return interrupt({"type": "approval", "q": label})


def asks(*labels, then=None):
    """A node that asks each label in turn."""

    def node(state):
        answers = [[label, ask(label)] for label in labels]
        return then(state) if then else {"log": answers}

    return node


def work(_state):
    return {"log": ["work"]}


def boom(_state=None):
    raise ValueError("boom")


def late_boom(_state):
    time.sleep(0.2)
    boom()


def raises():
    return contextlib.suppress(ValueError)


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


def fan_out(node, *labels):
    builder = StateGraph(State).add_node("item", node)
    return builder.add_conditional_edges(START, lambda _: [Send("item", {"log": [label]}) for label in labels])


def ask_item(state):
    return {"log": [ask(state["log"][0])]}


# One node


@shape("a")
def single(t):
    t.start(chain(prep=work, gate=asks("a"), after=work))


@shape()
def finished(t):
    single(t)
    t.resume()


@shape()
def never_interrupted(t):
    t.start(chain(prep=work))


@shape("b")
def second_node(t):
    t.start(chain(one=asks("a"), two=asks("b")))
    t.resume()


@shape("q1")
def sequential_first(t):
    t.start(chain(form=asks("q1", "q2", "q3")))


@shape("q2")
def sequential_second(t):
    sequential_first(t)
    t.resume()


@shape("age")
def validation_loop(t):
    def node(_state):
        while not isinstance(ask("age"), int):
            pass
        return {"log": ["ok"]}

    t.start(chain(form=node))
    t.resume("x")
    t.resume("y")


# Parallel branches


@shape("a", "b")
def parallel_both(t):
    t.start(parallel(a=asks("a"), b=asks("b"), c=work))


@shape("b")
def parallel_partial(t):
    parallel_both(t)
    t.answer("a")


@shape("b")
def parallel_partial_no_output(t):
    t.start(parallel(a=asks("a", then=lambda _: None), b=asks("b")))
    t.answer("a")


@shape("x", "z")
def send_partial(t):
    t.start(fan_out(ask_item, "x", "y", "z"))
    t.answer("y")


@shape("a")
def parallel_sibling_running(t):
    t.use(parallel(a=asks("a"), slow=t.hang))
    t.killed(lambda: t.run(durability="async"))


@shape("a")
def parallel_sibling_raised(t):
    with raises():
        t.start(parallel(a=asks("a"), bad=late_boom))


# Subgraphs


@shape("a")
def subgraph(t):
    t.start(chain(sub=chain(prep=work, gate=asks("a")).compile()))


@shape()
def subgraph_finished(t):
    subgraph(t)
    t.resume()


@shape("b")
def subgraph_second_node(t):
    t.start(chain(sub=chain(one=asks("a"), two=asks("b")).compile()))
    t.resume()


@shape("q2")
def subgraph_sequential(t):
    t.start(chain(sub=chain(form=asks("q1", "q2")).compile()))
    t.answer("q1")


@shape("a")
def subgraph_nested(t):
    t.start(chain(outer=chain(inner=chain(gate=asks("a")).compile()).compile()))


@shape("b")
def subgraph_parallel_partial(t):
    t.start(chain(sub=parallel(a=asks("a"), b=asks("b")).compile()))
    t.answer("a")


@shape("own")
def subgraph_then_own_question(t):
    sub = chain(gate=asks("a")).compile()
    t.start(chain(call=lambda s: {"log": [sub.invoke(s), ask("own")]}))
    t.answer("a")


@shape("a", "b")
def subgraphs_concurrent_in_node(t):
    from langchain_core.runnables import RunnableParallel

    both = RunnableParallel(a=chain(a=asks("a")).compile(), b=chain(b=asks("b")).compile())
    t.start(chain(call=lambda s: {"log": [both.invoke(s)]}))


@shape("a")
def subgraph_own_checkpointer(t):
    t.start(chain(sub=chain(gate=asks("a")).compile(checkpointer=True)))


@shape("a")
def subgraph_no_checkpointer(t):
    if t.durability == "sync":
        raise Skip("no sync mode here: langgraph 1.3.6 raises AttributeError")
    t.start(chain(sub=chain(gate=asks("a")).compile(checkpointer=False)))


@shape("a")
def subgraph_sibling_raised(t):
    with raises():
        t.start(chain(sub=parallel(a=asks("a"), bad=late_boom).compile()))


@shape("a")
def subgraph_own_checkpointer_nested(t):
    inner = chain(gate=asks("a")).compile(checkpointer=True)
    t.start(chain(outer=chain(inner=inner).compile()))


@shape()
def subgraph_own_checkpointer_nested_then_killed(t):
    inner = chain(gate=asks("a"), slow=t.hang).compile(checkpointer=True)
    t.start(chain(outer=chain(inner=inner).compile()))
    answer_then_kill(t, by_id=True)


@shape("a")
def subgraph_own_checkpointer_after_update(t):
    subgraph_own_checkpointer(t)
    t.graph.update_state(t.config, {"log": ["edit"]})
    t.run(None)


@shape("a2")  # the parent still carries its copy of a1
def subgraph_sequential_sibling_raised(t):
    def other(_state):
        ask("b")
        late_boom(_state)

    t.start(chain(sub=parallel(a=asks("a1", "a2"), b=other).compile()))
    with raises():
        t.answer("a1", "b")


def run_tools(t, function, *labels):
    calls = [{"name": function.name, "args": {"q": q}, "id": f"call_{q}"} for q in labels]
    t.use(StateGraph(MessagesState).add_node("tools", ToolNode([function])).add_edge(START, "tools"))
    t.run({"messages": [AIMessage("", tool_calls=calls)]})


@shape("a")  # "b" is raised too, but dropped: it is asked again after "a" is answered
def two_tools_in_one_node(t):
    @tool
    def confirm(q: str) -> str:
        """Ask a person."""
        time.sleep(0.1 if q == "b" else 0)
        return str(ask(q))

    run_tools(t, confirm, "a", "b")


# Functional API


@task
def ask_task(label):
    return ask(label)


def start_function(t, body):
    t.graph = entrypoint(checkpointer=t.saver)(body)
    t.run()


@shape("a")
def func_entrypoint(t):
    def flow(_):
        return ask("a")

    start_function(t, flow)


@shape("a")
def func_task(t):
    def flow(_):
        return [ask_task(q).result() for q in "ab"]

    start_function(t, flow)


@shape("b")
def func_second_task(t):
    func_task(t)
    t.answer("a")


@shape()
def func_finished(t):
    func_second_task(t)
    t.answer("b")


@shape("a", "b", "c")
def func_parallel(t):
    def flow(_):
        return [future.result() for future in [ask_task(q) for q in "abc"]]

    start_function(t, flow)


@shape()
def func_answered_then_killed(t):
    def flow(_):
        return [ask_task("a").result(), t.hang()]

    start_function(t, flow)
    t.killed(lambda: t.run(Command(resume={t.ids["a"]: "yes"}), durability="async"))


# Static breakpoints, and what they look like


@shape()
def static_before(t):
    t.start(chain(prep=work, gate=work), interrupt_before=["gate"])


@shape()
def static_after(t):
    t.start(chain(prep=work, gate=work), interrupt_after=["prep"])


@shape()
def static_per_call(t):
    t.use(chain(prep=work, gate=work))
    t.run(interrupt_before=["gate"])


@shape()
def static_in_subgraph(t):
    t.start(chain(sub=chain(prep=work, gate=work).compile(interrupt_before=["gate"])))


@shape()
def static_released_then_killed(t):
    t.start(chain(prep=work, gate=t.hang), interrupt_before=["gate"])
    t.killed(lambda: t.run(None))


@shape()
def killed_without_interrupt(t):
    t.use(chain(prep=work, gate=t.hang))
    t.killed(lambda: t.run(durability="async"))


# Answered, but the step did not end. A running worker leaves the same rows as a killed one.


def answer_then_kill(t, by_id, durability="async"):
    value = {t.ids["a"]: "yes"} if by_id else "yes"
    t.killed(lambda: t.run(Command(resume=value), durability=durability))


@shape()
def resumed_bare_then_killed(t):
    t.start(chain(gate=asks("a", then=t.hang)))
    answer_then_kill(t, by_id=False)


@shape()
def resumed_bare_twice_then_killed(t):
    t.start(chain(gate=asks("q1", "a", then=t.hang)))
    t.resume()
    answer_then_kill(t, by_id=False)


@shape(blind=True)
def resumed_by_id_then_killed(t):
    t.start(chain(gate=asks("a", then=t.hang)))
    answer_then_kill(t, by_id=True)


@shape()
def resumed_then_killed_in_next_node(t):
    t.start(chain(gate=asks("a"), slow=t.hang))
    answer_then_kill(t, by_id=True)


@shape(blind=True)
def resumed_exit_mode_then_killed_in_next_node(t):
    t.start(chain(gate=asks("a"), slow=t.hang))
    answer_then_kill(t, by_id=False, durability="exit")


@shape()
def subgraph_resumed_then_killed_in_next_node(t):
    t.start(chain(sub=chain(gate=asks("a"), slow=t.hang).compile()))
    answer_then_kill(t, by_id=True)


@shape()
def resumed_then_raised(t):
    t.start(chain(gate=asks("a", then=boom)))
    with raises():
        t.resume()


@shape()
def resumed_by_id_then_raised(t):
    t.start(chain(gate=asks("a", then=boom)))
    with raises():
        t.answer("a")


@shape()
def subgraph_resumed_then_raised(t):
    t.start(chain(sub=chain(gate=asks("a", then=boom)).compile()))
    with raises():
        t.answer("a")


@shape()
def resumed_then_error_handler(t):
    if "error_handler" not in inspect.signature(StateGraph.add_node).parameters:
        raise Skip("no error_handler")
    builder = StateGraph(State).add_node("gate", asks("a", then=boom), error_handler=work)
    t.start(builder.add_edge(START, "gate"))
    t.answer("a")


def fails_on(*attempts):
    calls = []

    def check():
        calls.append(None)
        if len(calls) in attempts:
            boom()

    return check


@shape("a")
def raised_then_retried_then_asked(t):
    flaky = fails_on(1)
    with raises():
        t.start(chain(gate=lambda _: {"log": [flaky(), ask("a")]}))
    t.run(None)


@shape("a")  # the answer never reached interrupt(), and is lost
def replay_raised_before_the_question(t):
    flaky = fails_on(2)
    t.start(chain(gate=lambda _: {"log": [flaky(), ask("a")]}))
    with raises():
        t.answer("a")


# Other calls on a waiting thread


@shape()
def update_state_while_waiting(t):
    single(t)
    t.graph.update_state(t.config, {"log": ["edit"]})


@shape("a")
def update_state_then_invoke_none(t):
    update_state_while_waiting(t)
    t.run(None)


@shape()
def update_state_as_waiting_node(t):
    single(t)
    t.graph.update_state(t.config, {"log": ["edit"]}, as_node="gate")


@shape()
def update_state_over_subgraph(t):
    subgraph(t)
    t.graph.update_state(t.config, {"log": ["edit"]})


@shape()
def update_state_inside_subgraph(t):
    subgraph(t)
    inner = t.graph.get_state(t.config, subgraphs=True).tasks[0].state.config
    t.graph.update_state(inner, {"log": ["edit"]})


@shape("a")
def command_update_while_waiting(t):
    single(t)
    t.run(Command(update={"log": ["edit"]}))


@shape("a")
def new_input_asks_again(t):
    single(t)
    t.run()


@shape("a")
def invoke_none_while_waiting(t):
    single(t)
    t.run(None)


@shape("q3")  # the stored bare answer to q1 is handed to q2 as well
def invoke_none_after_bare_resume(t):
    t.durability = "async"  # exit mode does not store the bare answer
    sequential_second(t)
    t.run(None)


@shape()  # q2 is refused by id, and q3 silently receives the stored answer to q1
def bare_answer_leaks_into_next_question(t):
    t.durability = "async"
    sequential_second(t)
    t.answer("q2", value="no")


@shape("a")
def resume_with_unknown_id(t):
    single(t)
    t.resume({"0" * 32: "yes"})


def before(t, node):
    if t.durability == "exit":
        raise Skip("no intermediate checkpoints")
    return next(s for s in t.history() if s.next == (node,)).config


@shape("a")
def replay_from_before_the_question(t):
    finished(t)
    t.run(None, before(t, "prep"))


@shape("a")
def replay_at_the_question(t):
    t.start(chain(gate=asks("a"), after=work))
    t.answer("a")
    t.ids.clear()
    t.run(None, before(t, "gate"))
    if not t.ids:
        raise Skip("this version reuses the stored answer instead of asking again")


@shape("a")
def fork_while_waiting(t):
    single(t)
    t.run(None, t.graph.update_state(before(t, "prep"), {"log": ["fork"]}))


@shape("a")
def replay_inside_subgraph(t):
    subgraph(t)
    t.history()
    t.run(None, t.graph.get_state(t.config, subgraphs=True).tasks[0].state.config)


@shape("b")
def pruned_to_latest(t):
    subgraph_second_node(t)
    try:
        t.saver.prune([t.config["configurable"]["thread_id"]])
    except (AttributeError, NotImplementedError):
        raise Skip("no prune") from None


@shape("a")
def async_saver(t):
    if t.dsn.startswith(SQLITE):
        from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver as Saver
    elif t.dsn.startswith(REDIS):
        from langgraph.checkpoint.redis.aio import AsyncRedisSaver as Saver
    else:
        from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver as Saver

    builder = chain(gate=asks("q1", "a"))

    async def main():
        async with Saver.from_conn_string(t.dsn.removeprefix(SQLITE)) as saver:
            graph = builder.compile(checkpointer=saver)
            await graph.ainvoke(INPUT, t.config)
            await graph.ainvoke(Command(resume="yes"), t.config)

    asyncio.run(main())
    t.use(builder)


# Payloads and serializers


class Ticket(BaseModel):
    type: str
    q: str


@dataclasses.dataclass
class Order:
    type: str
    q: str


def start_with(t, payload, **options):
    t.start(chain(gate=lambda _: {"log": [str(interrupt(payload, **options))]}))


PAYLOADS = {
    "str": "a",
    "list": ["a", "b"],
    "none": None,
    "pydantic": Ticket(type="approval", q="a"),
    "dataclass": Order(type="approval", q="a"),
    "rich": {"q": "a", 1: decimal.Decimal("1.5"), "due": datetime.datetime(2030, 1, 1), "s": {1}},
    "agent_inbox": [
        {
            "action_request": {"action": "send_email", "args": {"q": "a"}},
            "config": {"allow_ignore": True, "allow_respond": True, "allow_edit": False, "allow_accept": True},
            "description": "Send it?",
        }
    ],
}
for _kind, _payload in PAYLOADS.items():
    shape(label_of(_payload), name=f"payload_{_kind}")(lambda t, p=_payload: start_with(t, p))


@shape("a")
def encrypted(t):
    try:
        t.with_serde(EncryptedSerializer.from_pycryptodome_aes(key=AES_KEY))
    except ImportError:
        raise Skip("no pycryptodome") from None
    single(t)


@shape("a")
def pickled(t):
    t.with_serde(JsonPlusSerializer(pickle_fallback=True))
    start_with(t, {"type": "approval", "q": "a", "share": fractions.Fraction(1, 3)})


class Decision(BaseModel):
    approved: bool


@shape("a")
def response_schema(t):
    if "response_schema" not in inspect.signature(interrupt).parameters:
        raise Skip("no response_schema")
    start_with(t, {"type": "approval", "q": "a"}, response_schema=Decision)


@shape("a")  # an answer that fails validation is not consumed
def response_schema_invalid_answer(t):
    response_schema(t)
    with raises():
        t.answer("a", value={"ok": False})


@shape("a")
def response_schema_invalid_bare_answer(t):
    response_schema(t)
    with raises():
        t.resume({"ok": False})


# langchain's HumanInTheLoopMiddleware


class ScriptedModel(GenericFakeChatModel):
    def bind_tools(self, tools, **_):
        return self


@tool
def pay(q: str) -> str:
    """Pay an invoice."""
    return f"paid {q}"


def start_agent(t, allowed=("approve", "reject"), **options):
    try:
        from langchain.agents import create_agent
        from langchain.agents.middleware import HumanInTheLoopMiddleware
    except ImportError:
        raise Skip("no langchain") from None
    if not set(options) <= set(inspect.signature(HumanInTheLoopMiddleware).parameters):
        raise Skip("older middleware")
    calls = [{"name": "pay", "args": {"q": q}, "id": f"call_{q}"} for q in "ab"]
    model = ScriptedModel(messages=iter([AIMessage("", tool_calls=calls), AIMessage("done")]))
    review = HumanInTheLoopMiddleware({"pay": {"allowed_decisions": list(allowed)}}, **options)
    t.graph = create_agent(model, [pay], middleware=[review], checkpointer=t.saver, name="payer")
    t.run({"messages": [("user", "pay both")]})


@shape("a+b")
def middleware_batched(t):
    start_agent(t)


@shape()
def middleware_rejected(t):
    start_agent(t)
    t.answer("a+b", value={"decisions": [{"type": "reject", "message": "timed out"}] * 2})


@shape()
def middleware_wrong_answer(t):
    start_agent(t)
    with contextlib.suppress(KeyError):
        t.answer("a+b", value={"type": "approval", "ok": False, "timeout": True})


@shape("a", "b")
def middleware_per_call(t):
    start_agent(t, interrupt_mode="per_call")


def new_thread(dsn, saver, name, durability=None):
    saver.delete_thread(name)
    return Thread(dsn, saver, name, durability)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("dsn")
    parser.add_argument("--durability", choices=["sync", "async", "exit"])
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    watch_writes()
    if args.dsn.startswith(SQLITE):
        from langgraph.checkpoint.sqlite import SqliteSaver

        saver = SqliteSaver(connect(args.dsn))
    elif args.dsn.startswith(REDIS):
        from langgraph.checkpoint.redis import RedisSaver

        saver = RedisSaver(args.dsn)
    else:
        saver = PostgresSaver(connect(args.dsn))
    saver.setup()
    for item in SHAPES.values():
        line = {"pending": item.pending, "blind": item.blind}
        try:
            item.build(new_thread(args.dsn, saver, item.name, args.durability))
        except Skip as reason:
            new_thread(args.dsn, saver, item.name)  # remove what was half built
            line = {"skipped": str(reason)}
        print(json.dumps({"thread_id": item.name, **line}), flush=True)


if __name__ == "__main__":
    main()
