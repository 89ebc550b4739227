"""Standard Webhooks signatures, for notices and for resumes over HTTP."""

import json
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime

from standardwebhooks import Webhook, WebhookVerificationError

SHORTEST_SECRET = 32  # characters, of one that lets its holder decide
TOO_SHORT = f"it needs at least {SHORTEST_SECRET} characters, so make one with `openssl rand -hex 32`"


def _signer(secret: str) -> Webhook:
    """`whsec_` marks a base64 key, as the standard has it. Any other secret is used as its own bytes."""
    return Webhook(secret if secret.startswith("whsec_") else secret.encode())


def headers(message_id: str, body: bytes, secret: str | None) -> dict[str, str]:
    """The headers of one attempt. Receivers compare the timestamp with their own clocks, so it is ours."""
    now = datetime.now(UTC)
    result = {
        "content-type": "application/json",
        "webhook-id": message_id,
        "webhook-timestamp": str(int(now.timestamp())),
    }
    if secret:
        result["webhook-signature"] = _signer(secret).sign(message_id, now, body)
    return result


def wrapped(body: bytes, secret: str) -> str:
    """A signed message as one text, for a channel that has no headers."""
    return json.dumps([body.decode(), headers("msg", body, secret)])


def unwrapped(text: object, secret: str) -> bytes | None:
    """The body, if the text is such a message and `is_genuine`."""
    with suppress(ValueError, TypeError, AttributeError):
        body, given = json.loads(str(text))
        return bytes(body.encode()) if is_genuine(body.encode(), given, secret) else None
    return None


def is_genuine(body: bytes, given: Mapping[str, str], secret: str) -> bool:
    """Whether the signature fits, and is no more than five minutes old."""
    try:
        _signer(secret).verify(body, dict(given), json_parse=False)
    except WebhookVerificationError:
        return False
    return True
