"""Delivery to chat, mail and pagers, through Apprise."""

import logging
import re
from typing import Any

from sweeper.notify.compose import Message
from sweeper.notify.delivery import TIMEOUT, Failure, http_failure

# Where `to` becomes the recipient, and what it must look like. It is passed as a parsed argument and never
# joined to the URL, so it cannot change the host or add a header. Anywhere else it is named in the text.
_RECIPIENTS = {
    "NotifyEmail": r"[\w.+'-]+@[\w-]+(\.[\w-]+)+",
    "NotifySlack": r"[@#][\w.-]+|[\w.+'-]+@[\w-]+(\.[\w-]+)+",
    "NotifyDingTalk": r"\+?\d{11,14}",
}
# These obey mentions such as <at user_id="all"> even in plain text, and have no way to escape them.
_LIVE_BRACKETS = {"NotifyFeishu", "NotifyLark", "NotifyWeComBot", "NotifyWorkflows", "NotifyGoogleChat"}
_KINDS = {"remind": "info", "digest": "info", "approve": "success", "escalate": "warning"}


def _service(url: str, to: str | None = None) -> tuple[Any, bool]:
    """The plugin for a URL, or None, and whether it is addressed to `to`."""
    import apprise  # large, and many deployments use webhooks alone
    from apprise.plugins import url_to_dict

    # Its lines quote URLs and messages, so they are kept for the result and go no further.
    logging.getLogger("apprise").propagate = False
    logging.getLogger("apprise").setLevel(logging.WARNING)
    service = apprise.Apprise.instantiate(url)
    pattern = _RECIPIENTS.get(type(service).__name__)
    if to and pattern and re.fullmatch(pattern, to, re.ASCII):
        arguments = url_to_dict(url)  # type: ignore[no-untyped-call]
        return apprise.Apprise.instantiate({**arguments, "targets": [to]}), True
    return service, False


def service_name(url: str) -> str | None:
    """None if Apprise cannot use the URL."""
    service, _ = _service(url)
    return None if service is None else str(service.service_name)


def send(url: str, message: Message) -> Failure | None:
    import apprise

    to = message.data["to"]
    service, addressed = _service(url, to)
    if service is None:
        return Failure("Apprise cannot use the receiver's URL", permanent=True)
    text = message.data["text"] if addressed or not to else f"For {to}\n{message.data['text']}"
    client = apprise.Apprise()
    client.add(service)
    result = client.notify(
        _inert(text, service),
        _inert(message.title, service),
        _KINDS.get(message.action, "failure"),
        body_format="text",  # or <!channel> would reach Slack live
        timeout=2 * TIMEOUT,
        log_level=logging.WARNING,
    )
    if result:
        return None
    # Apprise gives the HTTP status only in its log, and no Retry-After at all.
    said = " ".join(entry.message for entry in result.logs())
    if statuses := re.findall(r"error=([3-5]\d\d)\b", said):
        return http_failure(int(statuses[-1]))
    what = "could not be reached" if re.search("connection|socket|timed out", said, re.I) else "did not take it"
    return Failure(f"the receiver ({service.service_name}) {what}")


def _inert(text: str, service: Any) -> str:
    text = re.sub(r"(?<![\w.])@(?=(everyone|here|channel|all)\b)", "@\u200b", text)
    return text.replace("<", "＜") if type(service).__name__ in _LIVE_BRACKETS else text
