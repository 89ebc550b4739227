"""Personal links. A link says who somebody is and which wait is meant. Whether they may decide is checked on use."""

import hashlib
import json
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple
from urllib.parse import urlencode

from itsdangerous import BadData, Signer, base64_decode, base64_encode

from sweeper.base.errors import NotEntitled
from sweeper.base.model import Key
from sweeper.language import tr
from sweeper.policy.schema import Http

LIFETIME = timedelta(days=7)


class Link(NamedTuple):
    """What a valid link says."""

    key: Key
    person: str
    expires_at: datetime
    was_listed: bool  # `people` had an entry for the person when the link was made


def _signer(http: Http) -> Signer:
    """The library signs with its last key."""
    keys = [secret.get_secret_value() for secret in reversed(http.link_secret)]
    return Signer(keys, salt="sweeper personal link", key_derivation="hmac", digest_method=hashlib.sha256)


def personal_link(http: Http, key: Key, person: str, now: datetime, is_listed: bool | None = None) -> str:
    content = json.dumps([*key, person, int((now + LIFETIME).timestamp()), is_listed], separators=(",", ":"))
    return f"{http.public_url}/answer/{_signer(http).sign(base64_encode(content)).decode()}"


def thread_link(http: Http, thread_id: str) -> str:
    return f"{http.public_url}/thread?{urlencode({'id': thread_id})}"


def read_link(http: Http, token: str) -> Link:
    """Raises `NotEntitled`."""
    signature = token.rpartition(".")[2].encode(errors="replace")
    try:
        # Base64 has several spellings of the same bytes, and only ours is a link.
        if http.link_secret and token.isascii() and base64_encode(base64_decode(signature)) == signature:
            content: list[Any] = [*json.loads(base64_decode(_signer(http).unsign(token))), None]
            *key, person, expires, was_listed = content[:6]
            # If the link does not say, an id that is no address can only have come from an entry.
            was_listed = "@" not in person if was_listed is None else was_listed
            return Link(Key(*key), person, datetime.fromtimestamp(expires, UTC), was_listed)
    except BadData:
        pass
    raise NotEntitled(tr("this link is not valid; check that all of it was copied, or use the one in a newer reminder"))
