"""The daemon's request to a guard for a thread's checkpoints, as both sides know it.

It travels in a call for the thread's history, which any other graph answers as usual. It is signed, because the
checkpoints hold more than the API shows to whoever may read the thread.
"""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from sweeper.base import signing
from sweeper.sources.server.checkpoints import Needed, Saved

VIEW = "sweeper_view"  # in the call's `checkpoint_map`, and in the metadata of the reply
_TYPE = "sweeper.view"


def request(thread_id: str, needed: Needed, secret: str) -> dict[str, Any]:
    """The `checkpoint` of that call."""
    body = json.dumps({"type": _TYPE, "thread_id": thread_id, "needed": needed}).encode()
    return {"checkpoint_map": {VIEW: signing.wrapped(body, secret)}}


def requested(configurable: Mapping[str, Any], secret: str) -> Needed | None:
    """None for any other call, and for one that is not signed with this secret."""
    body = signing.unwrapped((configurable.get("checkpoint_map") or {}).get(VIEW), secret)
    message = json.loads(body) if body else {}
    is_ours = (message.get("type"), message.get("thread_id")) == (_TYPE, str(configurable.get("thread_id")))
    return Needed(*message["needed"]) if is_ours else None


def reply(checkpoints: Sequence[Saved]) -> dict[str, Any]:
    """The metadata. It is one text, so that the server passes it on unchanged."""
    return {VIEW: json.dumps(checkpoints)}


def replied(history: Sequence[Mapping[str, Any]]) -> list[Saved] | None:
    """None if no guard has answered."""
    text = history[0]["metadata"].get(VIEW) if history else None
    return None if text is None else [Saved(*saved) for saved in json.loads(text)]
