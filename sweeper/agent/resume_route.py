"""Resuming over HTTP: the agent service's side. It uses the same `LocalRunner` as a worker, in any web framework."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Mapping
from datetime import timedelta
from functools import partial
from typing import Any

from sweeper.agent.session import executor, explaining_format, shared_ledger
from sweeper.base import signing
from sweeper.base.causes import words_for
from sweeper.base.errors import DatabaseError, Refused
from sweeper.base.model import Cause, Order
from sweeper.decisions.carrying_out import LocalRunner
from sweeper.decisions.resume_message import STATUS, decode, told
from sweeper.graph.handle import GraphHandle
from sweeper.graph.inventory import Inventory
from sweeper.graph.loop_thread import as_coroutine
from sweeper.graph.options import NO_CONTEXT, Options, OptionSource, stored_state
from sweeper.graph.run import result_of
from sweeper.ledger import Ledger
from sweeper.sources.savers import require_tables, support_of

log = logging.getLogger("sweeper.resume")

MAX_BODY = 4 << 20
LOCK_FOR = timedelta(minutes=15)


def handle_resume(
    graph: Any,
    body: bytes,
    headers: Mapping[str, str],
    *,
    secret: str,
    ledger_dsn: str,
    schema: str = "sweeper",
    context: Any = None,
    configurable: Mapping[str, Any] | None = None,
    durability: str = "sync",
    recursion_limit: int | None = None,
    hook: Callable[..., Any] | None = None,
    tracebacks: bool = False,
) -> tuple[int, dict[str, Any]]:
    """Verify one of the daemon's requests and carry it out. Returns the status and the JSON to reply with.

    Args:
        graph: compiled with a Postgres or SQLite saver; guarded or not.
        body: the request's raw bytes.
        headers: the request's headers.
        secret: the graph's `secret` in the daemon's configuration.
        ledger_dsn, schema: where the daemon's ledger is.
        context, configurable: for the run, since LangGraph restores neither. A graph with a `context_schema`
            needs `context` or `hook`; `context={}` says that its nodes need none.
        recursion_limit: the one that your service passes to its runs.
        durability: "async" for a graph with a `checkpointer=False` subgraph.
        hook: `hook(thread_id, metadata)` gives the `context` and the config of one run. It may also take `state`.
        tracebacks: log what the graph raises, in full. It may quote payloads and secrets, so it is never sent back.
    """
    support_of(getattr(graph, "checkpointer", None))
    if len(body) > MAX_BODY:
        return 413, {"detail": f"the body is over {MAX_BODY} bytes"}
    if not signing.is_genuine(body, headers, secret.strip()):
        return 401, {"detail": "the signature is missing, wrong or more than five minutes old"}
    try:
        order = decode(body)
    except ValueError:
        return 400, {"detail": "not a request of type sweeper.resume or sweeper.close"}
    handle = GraphHandle(graph)
    fixed = Options(context, configurable or {}, durability, {"recursion_limit": recursion_limit})
    source = OptionSource(fixed, hook, partial(_wait_for, handle))
    options = source.once(order.context, partial(stored_state, handle.saver, handle.graph, order.thread_id))
    try:
        ledger = shared_ledger(ledger_dsn, schema)
        check_setup(ledger, handle, order)
        if graph.context_schema and context is None and not (hook or order.context or order.close):
            raise Refused(Cause.WRONG_GRAPH, f"handle_resume: {NO_CONTEXT}")
        result = LocalRunner(ledger, handle, options, LOCK_FOR).carry_out([order])
    except (DatabaseError, Refused) as error:
        result = result_of(error)
    if tracebacks and result.traceback:
        log.error("a timeout's run on thread %r raised:\n%s", order.thread_id, result.traceback)
    return STATUS[result.outcome], told(result) | {"attention": result.cause and words_for(result.cause).reason}


def check_setup(ledger: Ledger, handle: GraphHandle, order: Order) -> None:
    """What the daemon and a worker check once, when they start."""
    with explaining_format(ledger):  # a decision in a ledger that the daemon does not read would protect nothing
        require_tables(handle.saver, handle.wait_for, ledger.decisions.look(order.thread_id)[1].sources)
    inventory = Inventory.of(handle.graph) if order.never_run else Inventory()
    if inventory.is_complete and (fault := inventory.lacks(order.never_run)):
        raise Refused(Cause.WRONG_GRAPH, f"never_run: {fault}")


def _wait_for(handle: GraphHandle, awaitable: Awaitable[Any]) -> Any:
    return (handle.wait_for if handle.is_async else asyncio.run)(as_coroutine(awaitable))


async def ahandle_resume(
    graph: Any, body: bytes, headers: Mapping[str, str], **options: Any
) -> tuple[int, dict[str, Any]]:
    """`handle_resume`, with the same options, for an async service. A dropped request does not stop the run."""
    call = partial(handle_resume, graph, body, headers, **options)
    return await asyncio.shield(asyncio.wrap_future(executor("resume").submit(call)))
