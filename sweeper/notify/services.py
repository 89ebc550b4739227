"""Delivery to chat, mail and pagers, through Apprise."""

import hashlib
import json
import logging
import re
from dataclasses import replace
from importlib.util import find_spec
from typing import Any
from urllib.request import getproxies, proxy_bypass

import apprise
from apprise.conversion import convert_between
from apprise.plugins import url_to_dict

from sweeper.base.errors import ConfigError, Unreachable
from sweeper.base.logs import log
from sweeper.base.notice import RESOLVE
from sweeper.base.outbound import is_loopback
from sweeper.language import speaking, tr
from sweeper.notify.delivery import TIMEOUT, Delivery, Destination
from sweeper.notify.exchanges import http_verdict, mail_verdict, watching
from sweeper.notify.limits import BY_PLUGIN, SLACK_BOT, Limits
from sweeper.notify.messages import LINK, Message, main_link, shorten
from sweeper.policy.people import Person

logging.getLogger("apprise").propagate = False  # its lines quote URLs and messages

_KINDS = {"escalate": "warning", "approve": "success", "reject": "warning", "expire": "warning"}
# For what the URL leaves unsaid. Apprise would follow a redirect to a login page, and give up after four seconds.
_DEFAULTS = {"redirect": False, "rto": TIMEOUT, "cto": TIMEOUT}


class Service(Destination):
    """A receiver with `url:`. Making one raises `ConfigError` if Apprise cannot use the URL."""

    def __init__(self, url: str) -> None:
        self._arguments: dict[str, Any] = url_to_dict(url) or {}  # type: ignore[no-untyped-call]
        self._usual: Any = self._plugin() if self._arguments else None
        if self._usual is None:
            raise ConfigError(
                "Apprise cannot use this URL; check its scheme and tokens, or use `webhook:` for a plain HTTP endpoint"
            )
        self._kind = kind = type(self._usual).__name__
        if kind in ("NotifyOpsgenie", "NotifyJira"):  # a reminder would only be a note on an alert that does not exist
            self._arguments["action"] = self._arguments.get("action") or "new"
        is_bot = kind == "NotifySlack" and self._usual.mode == "bot"
        self._limits = SLACK_BOT if is_bot else BY_PLUGIN.get(kind, Limits())
        self._writes_to_people = is_bot or kind == "NotifyEmail"
        self.can_be_personal = self._writes_to_people or kind in ("NotifyJSON", "NotifyForm", "NotifyXML")
        self._is_markdown = self._usual.resolve_format("text") == "markdown"
        self.description, self.per_minute = str(self._usual.service_name), self._limits.per_minute
        self.has_incidents = kind == "NotifyPagerDuty" and not {"dedup", "action"} & self._arguments.keys()

    def _plugin(self, **arguments: Any) -> Any:
        """With `optional`, Apprise would report every failure as a success."""
        return apprise.Apprise.instantiate({**_DEFAULTS, **self._arguments, **arguments, "optional": False})

    def check(self) -> None:
        is_socks = any(proxy.startswith("socks") for proxy in getproxies().values())
        is_direct = self._kind == "NotifyEmail" or is_loopback(host := self._usual.host) or proxy_bypass(host or "")
        if is_socks and not (is_direct or find_spec("socks")):
            raise Unreachable('the environment names a SOCKS proxy; install "requests[socks]", or unset it')

    def address_of(self, person_id: str, person: Person) -> str:
        """Where nobody can be addressed, it is the name by which the text calls them."""
        slack = person.slack and (person.slack if re.search("[@#]", person.slack) else f"@{person.slack}")
        known = (slack if self._limits is SLACK_BOT else None, person.email, person.phone, person_id)
        return next((to for to in known if to and self._limits.can_address(to)), person.name or person_id)

    def lacks_address(self, to: str) -> bool:
        return self._writes_to_people and not self._limits.can_address(to)

    def is_private(self, to: str) -> bool:
        """`personal: true` cannot make private what is known to go to others."""
        if not self._writes_to_people:
            return self.is_personal
        has_copies = self._kind == "NotifyEmail" and bool(self._usual.cc or self._usual.bcc)
        return self._limits.can_address(to) and not (has_copies or to.startswith("#"))

    def fits(self, message: Message) -> bool:
        return self._has_room(message.title, self._text(message))

    def _has_room(self, title: str, text: str) -> bool:
        size = self._limits.size or self._usual.body_maxlen
        if "overflow" in self._arguments or size <= 0:  # the URL says what to do with a long text
            return True
        written = self._written(f"{title}\r\n{text}")
        written = written if self._is_markdown else _converted(written, self._usual.resolve_format("text"))
        return bool(self._limits.measure(written) <= size)

    def _text(self, message: Message) -> str:
        """Somebody who cannot be addressed is named."""
        is_named = message.to and not self._limits.can_address(message.to)
        with speaking(message.data.get("language")):
            heading = [tr("For {whom}", whom=message.to)] if is_named else []
            return "\n".join([*heading, message.data["text"]])

    def _written(self, text: str) -> str:
        """With mentions made inert and, for Markdown, all but the links escaped. A backslash would break a link."""
        text = re.sub(r"(?<![\w.])@(?=(everyone|here|channel|all)\b)", "@\u200b", text)
        text = text.replace("<", "＜") if self._limits.obeys_brackets else text
        text = (
            text.replace("](", "]\u200b(") if self._kind == "NotifyDiscord" else text
        )  # it would hide a link's address
        if not self._is_markdown:
            return text
        parts = enumerate(LINK.split(text))
        return "".join(part if n % 2 else _converted(part, "markdown") for n, part in parts)

    def send(self, message: Message) -> Delivery:
        plugin, reached = self._plugin(**self._addressing(message), **self._incident(message)), set[str]()
        is_mail, is_addressed = self._kind == "NotifyEmail", self._limits.can_address(message.to)
        if is_mail and is_addressed:
            plugin.targets = [(False, message.to)]  # Apprise would cut an address short at an apostrophe
        if not is_mail and plugin.overflow_mode != "split":  # Apprise asks these before and after each recipient
            plugin.is_delivered = lambda key, per_message=False: _digest(key) in message.finished
            plugin.mark_delivered = lambda key, per_message=False: reached.add(_digest(key))
        with watching(self._limits, message.finished) as exchanges:
            is_complete = self._notify(plugin, message)
        if is_mail:
            delivery = mail_verdict(exchanges, is_complete, [address for _, address in plugin.targets])
        elif (failure := http_verdict(exchanges, is_complete)) and reached and not is_complete:
            delivery = Delivery(True, failure, "some of its recipients", frozenset(reached))
        else:
            delivery = Delivery.of(failure, message.to if is_addressed else None)
        if message.action == RESOLVE:
            return replace(delivery, recipients="resolving its incident")
        if message.to and not is_addressed:
            if self._limits.recipient:
                why = "`to` is not one recipient that the service can address, so its usual recipients get the notice"
                log.warning("unaddressed", thread_id=message.notices[0].thread_id, detail=why)
            return replace(delivery, recipients=f"{delivery.recipients or 'its usual recipients'}, naming {message.to}")
        return delivery

    def _notify(self, plugin: Any, message: Message) -> bool:
        title = shorten(message.title, lambda part: self._has_room(part, part))
        text = shorten(self._text(message), lambda part: self._has_room(title, part))
        is_title_plain = self._is_markdown and plugin.title_maxlen > 0  # escapes would be shown there
        client = apprise.Apprise()
        client.add(plugin)
        result = client.notify(
            self._written(text),
            title.replace("<", "＜") if is_title_plain else self._written(title),
            "info" if self.has_incidents and message.action != "escalate" else _KINDS.get(message.action, "info"),
            body_format="markdown" if self._is_markdown else "text",  # with neither, <!channel> would be live
            timeout=1.5 * TIMEOUT,
        )
        return bool(result)

    def _addressing(self, message: Message) -> dict[str, Any]:
        # Slack's oldest kind of incoming webhook can post to another channel. The other kinds ignore the request.
        may_move = self._kind == "NotifySlack" and re.fullmatch(r"#[\w-]{1,32}", message.to or "", re.ASCII)
        to = str(message.to).removeprefix("+86") if self._kind == "NotifyDingTalk" else message.to  # as it knows them
        return {"targets": [to]} if may_move or self._limits.can_address(message.to) else {}

    def _incident(self, message: Message) -> dict[str, Any]:
        """Every event about one wait has the same key, so PagerDuty keeps one incident for them."""
        if not self.has_incidents:
            return {}
        key = "sweeper-" + hashlib.sha256(json.dumps(message.notices[0].key).encode()).hexdigest()[:32]
        link = self._arguments.get("click") or main_link(message.data["text"])
        return {"dedup": key, "action": "resolve" if message.action == RESOLVE else "trigger", "click": link}


def _converted(text: str, markup: str) -> str:
    return str(convert_between("text", markup, text))  # type: ignore[no-untyped-call]


def _digest(recipient: object) -> str:
    """Some services name a recipient by a secret token, which must not reach the ledger."""
    return hashlib.sha256(repr(recipient).encode()).hexdigest()[:16]
