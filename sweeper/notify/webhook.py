"""Delivery by a POST, signed as Standard Webhooks."""

import json
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime

import httpx

from sweeper import signing
from sweeper.notify.compose import Message
from sweeper.notify.delivery import TIMEOUT, Failure, http_failure

LONGEST_PAUSE = 6 * 3600  # seconds of Retry-After that are honoured


def post(client: httpx.Client, url: str, secret: str | None, message: Message) -> Failure | None:
    event = {"type": f"sweeper.{message.action}", "timestamp": message.at.isoformat(), "data": message.data}
    body = json.dumps(event, ensure_ascii=False).encode()
    headers = signing.headers(message.id, body, secret)
    try:
        with client.stream("POST", url, content=body, headers=headers, timeout=TIMEOUT) as response:
            if response.is_success:
                return None
            return http_failure(response.status_code, _retry_after(response.headers.get("retry-after", "")))
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        return Failure(f"the receiver did not answer: {type(error).__name__}")


def _retry_after(value: str) -> timedelta | None:
    """It is a number of seconds or an HTTP date."""
    try:
        seconds = int(value) if value.isdigit() else (parsedate_to_datetime(value) - datetime.now(UTC)).total_seconds()
    except (ValueError, TypeError):
        return None
    return timedelta(seconds=min(max(seconds, 0), LONGEST_PAUSE))
