"""The request and the reply of a resume over HTTP or through a server, as both sides know them."""

import json
from dataclasses import asdict
from datetime import UTC, datetime
from typing import Any

from sweeper.base.model import Cause, Order, Outcome, Result
from sweeper.base.plain import one_line
from sweeper.ledger.records import unpack_order

RESUME, CLOSE = "sweeper.resume", "sweeper.close"
# In a server's run: the signed orders among its configurable values, and their result in its `custom` stream.
ORDERS, RESULT = "__sweeper_orders__", "sweeper_result"
# The command of such a run. LangGraph raises for it before anything runs, so only a guard can act on it.
EMPTY_COMMAND: Any = {"goto": []}
STATUS = {
    Outcome.DONE: 200,
    Outcome.GONE: 409,
    Outcome.REFUSED: 422,
    Outcome.TRIPPED: 422,
    Outcome.FAILED: 500,
    Outcome.BUSY: 503,
}


def is_empty(resume: Any = None, goto: Any = None, update: Any = None) -> bool:
    """Of a command's parts. The guard runs no node for such a command, unless it comes with orders."""
    return resume is None and not (goto or update)


def encode(order: Order) -> bytes:
    """Closing has a type of its own, so that a route that knows only resumes cannot take it for one."""
    now = datetime.now(UTC).isoformat(timespec="seconds")
    data = {**asdict(order), "action": "reject" if order.means == "other" else order.means}
    return json.dumps({"type": CLOSE if order.close else RESUME, "timestamp": now, "data": data}).encode()


def decode(body: bytes) -> Order:
    """Raises ValueError."""
    try:
        message = json.loads(body)
        order = unpack_order(
            json.dumps({"means": message["data"].get("action", "reject"), "policy": "", **message["data"]})
        )
        if message["type"] == (CLOSE if order.close else RESUME) and order.close == (order.means == "expire"):
            return order
    except (KeyError, TypeError, AttributeError):
        pass
    raise ValueError


def told(result: Result) -> dict[str, Any]:
    """Without the traceback, which may quote a payload."""
    return {name: getattr(result, name) for name in ("outcome", "cause", "detail", "advice", "may_pass")}


def heard(said: Any) -> Result:
    """Raises `ValueError`, `KeyError` or `TypeError`. A route of the user's own gives only the cause's reason."""
    outcome, cause = Outcome(said["outcome"]), said.get("cause") or said.get("attention")
    detail, advice = (said.get(key) and one_line(said[key], 500) for key in ("detail", "advice"))
    return Result(outcome, cause and Cause(cause), detail, advice, may_pass=said.get("may_pass") is True)
