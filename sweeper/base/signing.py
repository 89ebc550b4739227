"""Standard Webhooks signatures, for notices and for resumes over HTTP."""

from collections.abc import Mapping
from datetime import UTC, datetime

from standardwebhooks import Webhook, WebhookVerificationError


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


def is_genuine(body: bytes, given: Mapping[str, str], secret: str) -> bool:
    """Whether the signature fits, and is no more than five minutes old."""
    try:
        _signer(secret).verify(body, dict(given), json_parse=False)
    except WebhookVerificationError:
        return False
    return True
