"""The request and the reply of a resume over HTTP, as both sides know them."""

import json
from dataclasses import asdict
from datetime import UTC, datetime

from sweeper.base.model import Order, Outcome
from sweeper.ledger.records import unpack_order

RESUME, CLOSE = "sweeper.resume", "sweeper.close"
STATUS = {
    Outcome.DONE: 200,
    Outcome.GONE: 409,
    Outcome.REFUSED: 422,
    Outcome.TRIPPED: 422,
    Outcome.FAILED: 500,
    Outcome.BUSY: 503,
}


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
