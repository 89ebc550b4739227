"""What each service takes, and how it says no, by its own documentation. docs/notices.md has the same figures.

Apprise knows how to write a request. It counts characters where some services count bytes, it takes an HTTP 200 for
a yes, and it paces nothing from one message to the next.
"""

import json
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from datetime import timedelta
from typing import Any

from sweeper.notify.delivery import REST, Failure

_ADDRESS = r"[\w.+'-]+@[\w-]+(\.[\w-]+)+"
# Apprise's Slack plugin reads these correctly. It would take o'brien@example.com for brien@example.com.
_PLAIN_ADDRESS = r"[\w-]+(\.[\w-]+)*(\+[\w-]+)?@([^\W_]+(-+[^\W_]+)*\.)+[a-zA-Z]{2,}"
# These services use 4xx for a wrong key or a wrong message, which no retry would cure.
_CLIENT_ERRORS = frozenset(range(400, 500)) - {407, 408, 409, 425, 429}
_TOO_FAST = Failure("it is being sent too much", rest=REST)
_BUSY = Failure("it is busy")


def _utf8_bytes(text: str) -> int:
    return len(text.encode())


def _json_bytes(text: str) -> int:
    """As Apprise posts it, with six bytes for each character outside ASCII."""
    return len(json.dumps(text))


def _unfolded(post: dict[str, Any]) -> dict[str, Any]:
    """Slack folds an attachment after five lines, which hides the link. It must not fetch a personal link either."""
    match post:
        case {"attachments": [{"title": str(title), "text": str(text)}], **rest}:
            post = rest | {"text": f"{title}\n{text}".strip()}
    return post | {"unfurl_links": False, "unfurl_media": False}


def _for_good(reasons: Mapping[str, str]) -> dict[str, Failure]:
    return {code: Failure(why, is_final=True) for codes, why in reasons.items() for code in codes.split()}


@dataclass(frozen=True)
class Limits:
    """The defaults are for a service of which we know only what Apprise does."""

    per_minute: int | None = None
    size: int | None = None  # of the title and the text together; by default Apprise's figure
    measure: Callable[[str], int] = len
    final_statuses: Collection[int] = (410,)
    code_field: str | None = None  # where the JSON of a reply has its error code, even with HTTP 200
    codes: Mapping[str, Failure] = field(default_factory=dict)  # any other code is tried again
    # What `to` must look like to become the recipient. It is passed to Apprise as an argument and never joined to
    # the URL, so it cannot change the host or add a header.
    recipient: str | None = None
    amend: Callable[[dict[str, Any]], dict[str, Any]] | None = None  # the JSON that Apprise is about to post
    obeys_brackets: bool = False  # it acts on <at user_id="all"> even in plain text, and has no way to escape that

    @property
    def sends_no_markup(self) -> bool:
        """None of the services that we know answers with a web page, so one must come from a proxy."""
        return self != Limits()

    def can_address(self, to: str | None) -> bool:
        return bool(to and self.recipient and re.fullmatch(self.recipient, to, re.ASCII))


_FEISHU = Limits(
    per_minute=100,
    size=19_000,  # the whole request may have 20 KB
    measure=lambda text: _utf8_bytes(json.dumps(text, ensure_ascii=False)),
    final_statuses=_CLIENT_ERRORS,
    code_field="code",
    codes={
        "11232": _TOO_FAST,
        "9499": Failure("it is being sent too much, or the request is malformed", rest=REST),
        **_for_good({"19001": "the token is wrong"}),
        **_for_good({"19021 19022 19024": "the bot's signature, address or keyword check failed"}),
    },
    obeys_brackets=True,
)
SLACK_BOT = Limits(
    per_minute=60,
    final_statuses=_CLIENT_ERRORS,
    code_field="error",
    codes={
        **dict.fromkeys(["ratelimited", "rate_limited"], _TOO_FAST),
        **_for_good({"users_not_found channel_not_found is_archived not_in_channel": "it cannot post there"}),
        **_for_good(
            {"invalid_auth token_revoked token_expired account_inactive missing_scope": "the token does not allow it"}
        ),
    },
    amend=_unfolded,
    recipient=rf"[@#][\w-]{{1,32}}|{_PLAIN_ADDRESS}",  # Apprise sends nothing to a name that has a dot
)
# By the name of Apprise's plugin.
BY_PLUGIN = {
    "NotifyEmail": Limits(size=10_000_000, recipient=_ADDRESS),
    "NotifySlack": Limits(per_minute=60, final_statuses=_CLIENT_ERRORS, amend=_unfolded),
    "NotifyDiscord": Limits(
        final_statuses=_CLIENT_ERRORS, amend=lambda post: post | {"allowed_mentions": {"parse": []}}
    ),
    "NotifyTelegram": Limits(final_statuses=_CLIENT_ERRORS),
    "NotifyWorkflows": Limits(
        per_minute=5,  # the flow accepts four a second, but may post only 25 in five minutes
        size=26_000,  # the whole card may have 28 KB
        measure=_json_bytes,
        final_statuses=_CLIENT_ERRORS,
        obeys_brackets=True,
    ),
    "NotifyPagerDuty": Limits(per_minute=120, size=1024, final_statuses=_CLIENT_ERRORS),
    "NotifyDingTalk": Limits(
        per_minute=20,
        size=19_000,  # the whole request may have 20,000 bytes
        measure=_json_bytes,
        final_statuses=_CLIENT_ERRORS,
        code_field="errcode",
        codes={
            "-1": _BUSY,
            **dict.fromkeys(["130101", "410100"], replace(_TOO_FAST, rest=timedelta(minutes=10))),
            **_for_good({"300001 300005 400013 400101 400102 400106": "the token is wrong, or its bot is gone"}),
            **_for_good({"310000": "the bot's signature, address or keyword check failed"}),
            **_for_good({"400105 430101 430102 430104 460101": "it does not allow this text or link"}),
        },
        recipient=r"\+?\d{11,14}",
    ),
    "NotifyWeComBot": Limits(
        per_minute=20,
        size=2048,
        measure=_utf8_bytes,
        final_statuses=_CLIENT_ERRORS,
        code_field="errcode",
        codes={
            "-1": _BUSY,
            **dict.fromkeys(["45009", "45033"], _TOO_FAST),
            **_for_good({"93000 93004": "the key is wrong, or its bot is gone", "40058": "the request is malformed"}),
        },
        obeys_brackets=True,
    ),
    "NotifyFeishu": _FEISHU,
    "NotifyLark": _FEISHU,
    "NotifyGoogleChat": Limits(per_minute=60, obeys_brackets=True),
}
