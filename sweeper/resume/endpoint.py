"""Resuming over HTTP: the agent service's side. It runs the same protocol as a worker, in any web framework."""

import asyncio
from collections.abc import Mapping
from dataclasses import asdict
from datetime import timedelta
from functools import partial
from typing import Any

from sweeper import signing
from sweeper.errors import DatabaseError
from sweeper.model import Attention, Outcome, Result
from sweeper.resume.agent import Agent, require_postgres
from sweeper.resume.guard import EXECUTOR, shared_ledger
from sweeper.resume.message import STATUS, decode
from sweeper.resume.protocol import Protocol
from sweeper.resume.run import Options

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
) -> tuple[int, dict[str, Any]]:
    """Verify one of the daemon's requests and carry it out. Returns the status and the JSON to reply with.

    Args:
        graph: compiled with a Postgres saver; guarded or not.
        body: the request's raw bytes.
        headers: the request's headers.
        secret: the graph's `secret` in the daemon's configuration.
        ledger_dsn, schema: where the daemon's ledger is.
        context, configurable: for the run, since LangGraph restores neither.
        durability: "async" for a graph with a `checkpointer=False` subgraph.
    """
    require_postgres(graph)
    if len(body) > MAX_BODY:
        return 413, {"detail": f"the body is over {MAX_BODY} bytes"}
    if not signing.is_genuine(body, headers, secret.strip()):
        return 401, {"detail": "the signature is missing, wrong or more than five minutes old"}
    try:
        order = decode(body)
    except ValueError:
        return 400, {"detail": "not a request of type sweeper.resume or sweeper.close"}
    ledger = shared_ledger(ledger_dsn, schema)
    options = Options(context, configurable or {}, durability)
    try:
        # A decision in a ledger that the daemon does not read would never be finished or audited.
        if ledger.version():
            result = Protocol(ledger, Agent(graph), lambda _: options, LOCK_FOR).carry_out([order])
        else:
            result = Result(Outcome.REFUSED, Attention.STUCK, "the receiver's ledger_dsn and schema name no ledger")
    except DatabaseError as error:
        result = Result(Outcome.REFUSED, Attention.STUCK, str(error))
    return STATUS[result.outcome], asdict(result)


async def ahandle_resume(
    graph: Any, body: bytes, headers: Mapping[str, str], **options: Any
) -> tuple[int, dict[str, Any]]:
    """`handle_resume`, with the same options, for an async service. A dropped request does not stop the run."""
    call = partial(handle_resume, graph, body, headers, **options)
    return await asyncio.shield(asyncio.wrap_future(EXECUTOR.submit(call)))
