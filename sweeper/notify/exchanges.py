"""See what a service really answers while Apprise talks to it, and judge by that whether it took the message.

Apprise reports only yes or no, and has no hook on its connections. So the library methods that it sends
through are wrapped. Outside `watching`, the wrappers only pass the call on.
"""

import json
import re
import smtplib
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from datetime import timedelta
from email.utils import parseaddr
from functools import wraps
from typing import Any
from urllib.parse import urlsplit

import requests

from sweeper.base.outbound import is_loopback
from sweeper.notify.delivery import LONGEST_REST, Delivery, Failure, http_failure
from sweeper.notify.limits import Limits

START_WITHIN = 10.0  # seconds. A mail that began later might outlast its attempt, and then be sent twice.
_UNEXPLAINED = Failure("the receiver could not be reached, or did not take it")
_UNSEEN = Failure("no request to the service was seen; only services that take HTTP or mail can be used", is_final=True)
_UNUSUAL = "the receiver answered {} with something other than its usual reply; is a proxy in the way?"


@dataclass
class Exchanges:
    """What was said while one message was being sent."""

    limits: Limits
    finished: Collection[str]  # mail addresses that are left out, since an earlier attempt has settled them
    http: list[requests.Response | Exception] = field(default_factory=list)
    mail: dict[str, int] = field(default_factory=dict)  # the server's code for each address; 250 if it took the mail
    mail_fault: str | None = None  # why the session broke off, where that is no recipient's fault
    began: float = field(default_factory=time.monotonic)


_WATCHED: ContextVar[Exchanges] = ContextVar("exchanges")


@contextmanager
def watching(limits: Limits, finished: Collection[str]) -> Iterator[Exchanges]:
    _wrap(requests.Session, "send", _send)
    _wrap(smtplib.SMTP, "connect", _session_step("could not be reached"))
    _wrap(smtplib.SMTP, "starttls", _session_step("could not start TLS"))
    _wrap(smtplib.SMTP, "login", _session_step("refused the user and password"))
    _wrap(smtplib.SMTP, "sendmail", _sendmail)
    token = _WATCHED.set(exchanges := Exchanges(limits, finished))
    try:
        yield exchanges
    finally:
        _WATCHED.reset(token)


def _wrap(owner: type, name: str, watcher: Callable[..., Any]) -> None:
    original = getattr(owner, name)

    @wraps(original)
    def method(self: Any, *args: Any, **kwargs: Any) -> Any:
        call = original.__get__(self)
        if (exchanges := _WATCHED.get(None)) is None:
            return call(*args, **kwargs)
        token = _WATCHED.set(None)  # type: ignore[arg-type]
        try:
            return watcher(exchanges, call, *args, **kwargs)
        finally:
            _WATCHED.reset(token)

    if not hasattr(original, "watcher"):
        method.watcher = watcher  # type: ignore[attr-defined]
        setattr(owner, name, method)


def _send(exchanges: Exchanges, send: Callable[..., Any], request: requests.PreparedRequest, **options: Any) -> Any:
    if is_loopback(urlsplit(request.url or "").hostname):
        options["proxies"] = {}
    if (amend := exchanges.limits.amend) and isinstance(request.body, str) and request.body.startswith("{"):
        request.body = json.dumps(amend(json.loads(request.body)))
        request.prepare_content_length(request.body)
    try:
        exchanges.http.append(response := send(request, **options))
    except Exception as error:
        exchanges.http.append(error)
        raise
    return response


def _session_step(fault: str) -> Callable[..., Any]:
    def watcher(exchanges: Exchanges, step: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        try:
            return step(*args, **kwargs)
        except Exception as error:
            exchanges.mail_fault = f"the mail server {fault} ({getattr(error, 'smtp_code', type(error).__name__)})"
            raise

    return watcher


def _sendmail(
    exchanges: Exchanges, sendmail: Callable[..., Any], sender: str, recipients: list[str], mail: str
) -> dict[str, Any]:
    """Apprise writes one mail for each `to`, and puts every `cc` on each. Here an address gets one copy."""
    addresses = dict.fromkeys(parseaddr(recipient)[1] for recipient in recipients)
    wanted = [address for address in addresses if address not in (*exchanges.finished, *exchanges.mail)]
    if exchanges.mail and time.monotonic() > exchanges.began + START_WITHIN:
        exchanges.mail_fault = "the mail server is slow, so the other recipients come next"
        raise smtplib.SMTPException
    try:
        refused = sendmail(sender, wanted, mail) if wanted else {}
    except smtplib.SMTPSenderRefused as error:
        exchanges.mail_fault = f"the mail server refused the sender ({error.smtp_code}); check `from`, and the user"
        raise
    except smtplib.SMTPRecipientsRefused as error:
        refused = dict.fromkeys(wanted, (421,)) | error.recipients  # after a 421, the rest were not asked
    except smtplib.SMTPResponseException as error:
        refused = dict.fromkeys(wanted, (error.smtp_code,))
    exchanges.mail |= {address: refused.get(address, (250,))[0] for address in wanted}
    return {}


def mail_verdict(exchanges: Exchanges, is_complete: bool, addressees: Collection[str]) -> Delivery:
    """`is_complete` is False if the session broke off. A 5xx is for good, and a 4xx asks for a later try."""
    taken = [address for address, code in exchanges.mail.items() if code == 250]
    dead = [address for address, code in exchanges.mail.items() if code >= 500]
    put_off = [address for address in exchanges.mail if address not in (*taken, *dead)]

    def refusal(addresses: list[str]) -> str:
        return "the mail server refused " + ", ".join(f"{name} ({exchanges.mail[name]})" for name in addresses)

    failure, given_up = None, refusal(dead) if dead else None
    if exchanges.mail_fault or put_off:
        failure = Failure(exchanges.mail_fault or refusal(put_off))
    elif not is_complete:
        failure = _UNEXPLAINED
    elif given_up:
        failure, given_up = Failure(given_up, is_final=True), None
    misses_addressee = not any(address in taken for address in addressees)
    return Delivery(bool(taken), failure, ", ".join(taken), frozenset([*taken, *dead]), misses_addressee, given_up)


def http_verdict(exchanges: Exchanges, is_complete: bool) -> Failure | None:
    """A plugin may get over a refusal, as when it signs in again. So if it is content, only the last reply counts."""
    if is_complete and not (exchanges.http or exchanges.finished):
        return _UNSEEN
    replies = exchanges.http[-1:] if is_complete else exchanges.http
    failures = [failure for reply in replies if (failure := _refusal(reply, exchanges.limits))]
    # Of several recipients' failures, one that may pass keeps the message queued.
    failures.sort(key=lambda failure: (failure.is_final, failure.rest is None))
    return failures[0] if failures else None if is_complete else _UNEXPLAINED


def _refusal(reply: requests.Response | Exception, limits: Limits) -> Failure | None:
    if isinstance(reply, Exception):  # its text holds the URL
        return Failure(f"the receiver could not be reached: {type(reply).__name__}")
    by_status = (
        None if reply.status_code < 300 else http_failure(reply.status_code, reply.headers, limits.final_statuses)
    )
    with suppress(ValueError, LookupError, TypeError, OverflowError):  # Telegram says in its JSON how long to wait
        if by_status and reply.status_code == 429:
            return replace(
                by_status, rest=min(timedelta(seconds=reply.json()["parameters"]["retry_after"]), LONGEST_REST)
            )
    if by_status and (by_status.rest or reply.is_redirect):
        return by_status
    if limits.sends_no_markup and reply.content.lstrip().startswith(b"<"):
        return Failure(_UNUSUAL.format(reply.status_code))
    if limits.code_field is None:
        return by_status
    with suppress(ValueError, AttributeError, LookupError):
        said = reply.json()
        code = "0" if said.get("ok") is True else str(said[limits.code_field])  # Slack's yes has no code
        if code == "0":
            return by_status
        if known := limits.codes.get(code):
            return replace(known, detail=f"the receiver answered with error {code}: {known.detail}")
        shown = code if re.fullmatch(r"-?\d{1,9}|[a-z_]{1,40}", code) else "that is unknown"
        return Failure(f"the receiver answered with error {shown}")
    return by_status or Failure(_UNUSUAL.format(reply.status_code))
