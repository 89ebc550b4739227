"""Local stand-ins for chat, pager and mail services. Each answers, and refuses, as its documentation says it does."""

import json
from datetime import timedelta
from urllib.parse import parse_qs, urlsplit

from aiosmtpd.controller import Controller

from tests.servers import Receiver, free_port


def as_json(status, headers=None, /, **content):
    return status, {"content-type": "application/json", **(headers or {})}, json.dumps(content).encode()


class Chat(Receiver):
    """`texts` are the messages that it has accepted. Its rate is counted by `clock`."""

    address = ""
    rate = (1000, 1)  # so many messages in so many seconds
    most_bytes = 1_000_000

    def __init__(self, clock):
        super().__init__(self._reply)
        self._clock, self._times = clock, []
        self.taken, self.refusals, self.is_revoked = [], [], False

    @property
    def texts(self):
        return [self.text(message) for message in self.taken]

    def size(self, body):
        return len(body)

    def _reply(self, body, headers):
        now, (count, seconds) = self._clock(), self.rate
        problems = {
            "revoked": self.is_revoked,
            "too_fast": sum(at > now - timedelta(seconds=seconds) for at in self._times) >= count,
            "too_large": self.size(body) > self.most_bytes,
        }
        if problem := next((name for name, holds in problems.items() if holds), None):
            self.refusals.append(problem)
            return getattr(self, problem)
        self._times.append(now)
        self.taken.append(json.loads(body))
        return self.accepted


class DingTalk(Chat):
    address, rate, most_bytes = "dingtalk://12345678", (20, 60), 20_000
    accepted = as_json(200, errcode=0, errmsg="ok")
    revoked = as_json(200, errcode=400102, errmsg="the bot has been stopped")
    too_fast = as_json(200, errcode=410100, errmsg="send too fast")
    too_large = as_json(200, errcode=460101, errmsg="message too long")

    def text(self, message):
        return message[message["msgtype"]].get("content") or message["markdown"]["text"]


class WeCom(Chat):
    address, rate, most_bytes = "wecombot://abc123", (20, 60), 2048
    accepted = as_json(200, errcode=0, errmsg="ok")
    revoked = as_json(200, errcode=93000, errmsg="invalid webhook url")
    too_fast = as_json(200, errcode=45009, errmsg="api freq out of limit")
    too_large = as_json(200, errcode=40058, errmsg="text.content exceed max length 2048")

    def text(self, message):
        return message["text"]["content"]

    def size(self, body):
        return len(self.text(json.loads(body)).encode())


class Feishu(Chat):
    address, rate, most_bytes = "feishu://abc123", (100, 60), 20 * 1024
    accepted = as_json(200, code=0, msg="success", data={})
    revoked = as_json(200, code=19021, msg="sign match fail")
    too_fast = as_json(200, code=11232, msg="frequency limited")
    too_large = as_json(400, code=9499, msg="Bad Request")

    def text(self, message):
        return message["content"]["text"]


class Slack(Chat):
    address, rate = "slack://T1JJ3T3L2/A1BRTD4JD/TIiajkdnlazkcOXrIdevi7FQ", (1, 1)
    accepted = 200, {}, b"ok"
    revoked = 404, {}, b"no_service"
    too_fast = 429, {"Retry-After": "30"}, b"rate_limited"

    def text(self, message):
        return message["text"].partition("\n")[2]


class SlackBot(Slack):
    address = "slack://xoxb-1234-1234-abc124/#approvals"
    accepted = as_json(200, ok=True, channel="C1", ts="1.1")
    revoked = as_json(200, ok=False, error="token_revoked")
    too_fast = as_json(429, {"Retry-After": "30"}, ok=False, error="ratelimited")

    def look_up(self, path):
        if parse_qs(urlsplit(path).query).get("email") == ["lead@example.com"]:
            return as_json(200, ok=True, user={"id": "U1LEAD"})
        return as_json(200, ok=False, error="users_not_found")


class Discord(Chat):
    address, accepted, revoked = (
        "discord://123456789012/abc12abc12abc12abc12",
        as_json(200, id="1"),
        as_json(404, code=10015),
    )


class Telegram(Chat):
    address, accepted = "tgram://123456789:abc12_abc12/-100123", as_json(200, ok=True)
    revoked = as_json(403, ok=False, description="Forbidden: bot was blocked by the user")
    too_fast = as_json(429, ok=False, parameters={"retry_after": 900})


class Opsgenie(Chat):
    address, accepted = "opsgenie://apikey/#team", as_json(202, requestId="1")


class Teams(Chat):
    address = (
        "https://default0a1b.2c.environment.api.powerplatform.com:443/powerautomate/automations/direct/workflows/"
        "abc123/triggers/manual/paths/invoke?api-version=1&sp=%2Ftriggers%2Fmanual%2Frun&sv=1.0&sig=Signature_1"
    )
    rate, most_bytes = (25, 300), 28 * 1024
    accepted = 202, {}, b""
    revoked = as_json(400, error={"code": "WorkflowTriggerIsNotEnabled"})
    too_fast = 429, {}, b""
    too_large = 413, {}, b""

    def text(self, message):
        return message["attachments"][0]["content"]["body"][-1]["text"]


class PagerDuty(Chat):
    address, rate, most_bytes = "pagerduty://integration@apikey", (120, 60), 1024
    accepted = as_json(202, status="success", message="Event processed")
    revoked = 400, {}, b"Invalid routing key"
    too_fast = 429, {}, b""
    too_large = as_json(400, status="invalid event", errors=["Length of 'summary' is incorrect"])

    def text(self, message):
        return "" if message["event_action"] == "resolve" else message["payload"]["summary"]

    def size(self, body):
        return len(self.text(json.loads(body)))

    @property
    def incidents(self):
        """The actions on each. A trigger opens an incident unless its key has one that is open."""
        incidents, open_ones = [], {}
        for event in self.taken:
            key, action = event.get("dedup_key") or object(), event["event_action"]
            if action == "trigger" and key not in open_ones:
                incidents.append(open_ones.setdefault(key, []))
            if key in open_ones:
                (open_ones.pop(key) if action == "resolve" else open_ones[key]).append(action)
        return incidents


class MailServer:
    """`refusals` has the reply for each address that it does not take."""

    def __init__(self):
        self.inbox, self.refusals = [], {}
        self._controller = Controller(self, hostname="127.0.0.1", port=free_port(), ready_timeout=60)

    def address(self, recipients="to=team@example.com"):
        return f"mailto://127.0.0.1:{self._controller.port}?from=sweeper@example.com&{recipients}&mode=insecure"

    @property
    def copies(self):
        return sorted(address for envelope in self.inbox for address in envelope.rcpt_tos)

    async def handle_MAIL(self, server, session, envelope, address, options):
        envelope.mail_from = address
        return self.refusals.get(address, "250 OK")

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address not in self.refusals:
            envelope.rcpt_tos.append(address)
        return self.refusals.get(address, "250 OK")

    async def handle_DATA(self, server, session, envelope):
        self.inbox.append(envelope)
        return "250 OK"

    def __enter__(self):
        self._controller.start()
        return self

    def __exit__(self, *_):
        self._controller.stop()
