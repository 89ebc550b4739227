"""The destination of each receiver in a configuration."""

import json
from urllib.parse import urlsplit

from sweeper.base import signing
from sweeper.base.errors import ConfigError, Unreachable, describe
from sweeper.base.logs import log
from sweeper.base.notice import RESOLVE
from sweeper.base.outbound import Outbound
from sweeper.notify.compose import LOG
from sweeper.notify.delivery import TIMEOUT, Delivery, Destination, Failure, http_failure
from sweeper.notify.messages import Message
from sweeper.policy.schema import Config, Receiver

# The hosts of the group webhooks of Slack, Teams, DingTalk, WeCom, Feishu, Lark, Google Chat and Discord.
_CHAT_HOSTS: tuple[str, ...] = (".slack.com", ".powerplatform.com", ".logic.azure.com", ".office.com", ".dingtalk.com")
_CHAT_HOSTS += (".weixin.qq.com", ".feishu.cn", ".larksuite.com", ".chat.googleapis.com", ".discord.com")


class Webhook(Destination):
    """A receiver with `webhook:`."""

    def __init__(self, http: Outbound, url: str, secret: str | None) -> None:
        self._http, self._url, self._secret = http, url, secret
        self.description = "a signed webhook" if secret else "an unsigned webhook"
        self.can_be_personal = not f".{urlsplit(url).hostname}".endswith(_CHAT_HOSTS)

    def check(self) -> None:
        self._http.client_for(self._url)

    def send(self, message: Message) -> Delivery:
        event = {"type": f"sweeper.{message.action}", "timestamp": message.at.isoformat(), "data": message.data}
        body = json.dumps(event, ensure_ascii=False).encode()
        headers = signing.headers(message.id, body, self._secret)
        try:
            reply = self._http.post(self._url, body, headers, TIMEOUT, read=False)
        except Unreachable as error:
            return Delivery.of(Failure(f"the receiver could not be reached: {error}"))
        failure = None if reply.is_success else http_failure(reply.status, reply.headers)
        return Delivery.of(failure, message.to and f"for {message.to}")


class _Log(Destination):
    """For a step that names no receiver."""

    def send(self, message: Message) -> Delivery:
        log.warning("notice", action=message.action, **message.data)
        return Delivery.of(None)


class _Missing(Destination):
    """For a notice whose receiver is not in this replica's configuration, which may have yet to be reloaded."""

    def send(self, message: Message) -> Delivery:
        return Delivery.of(Failure("the receiver is not in the configuration"))


MISSING = _Missing()


def open_destinations(config: Config, http: Outbound) -> dict[str, Destination]:
    """Raises `ConfigError` if a URL is unusable."""
    return {LOG: _Log(), **{name: _open(name, receiver, http) for name, receiver in config.receivers.items()}}


def _open(name: str, receiver: Receiver, http: Outbound) -> Destination:
    destination: Destination
    if receiver.webhook:
        secret = receiver.secret.get_secret_value() if receiver.secret else None
        destination = Webhook(http, receiver.webhook.get_secret_value(), secret)
    else:
        from sweeper.notify.services import Service  # Apprise is large, and many deployments use webhooks alone

        assert receiver.url
        try:
            destination = Service(receiver.url.get_secret_value())
        except ConfigError as error:
            raise ConfigError(f"receivers.{name}.url: {error}") from None
    destination.per_minute = receiver.per_minute or destination.per_minute
    if receiver.personal and not destination.can_be_personal:
        raise ConfigError(
            f"receivers.{name}.personal: everybody in this group or channel would get one person's link, and could "
            "decide as them; remove `personal`, and send links by mail, a Slack bot or a webhook of your own"
        )
    destination.is_personal = receiver.personal
    return destination


def attempt(destination: Destination, message: Message) -> Delivery:
    """Whatever goes wrong is a failure of this attempt, so that it is counted, shown and in the end given up."""
    if message.action == RESOLVE and not (destination.has_incidents or destination is MISSING):
        return Delivery.of(Failure("the receiver is no longer a pager; resolve its incident by hand", is_final=True))
    try:
        return destination.send(message)
    except Exception as error:
        return Delivery.of(Failure(f"sending raised {describe(error)}"))
