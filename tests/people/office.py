"""A policy with people, the replica's pages on a real port, and the links that its notices hold."""

import json
import threading
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from html import unescape

import httpx

from sweeper.base.model import Key
from sweeper.people.links import personal_link
from sweeper.web import BacklogView, Server
from tests import agents
from tests.servers import free_port
from tests.world import policy, reject, remind

SECRET, TOKEN = "a-secret-for-tests-that-is-long-enough", "the-token-of-the-proxy-in-these-tests"
YES, NO = {"ok": True}, {"ok": False, "reason": ""}
CHOICES = {
    "approve": {"answer": YES},
    "reject": {"answer": {"ok": False, "reason": "{{ comment }}"}},
    "change": {
        "means": "approve",
        "ask": {"amount": "number", "why": "text"},
        "answer": {"amount": "{{ input.amount }}", "why": "{{ input.why }}"},
    },
}
STEPS = (
    remind("0s", notify="out", to="assignee"),
    {"after": "1d", "action": "escalate", "notify": "out", "to": ["assignee", "manager"]},
    reject("2d", notify="out", to="requester"),
)


def away(delegate=None):
    today = datetime.now(UTC).date()
    return [{"from": str(today - timedelta(1)), "until": str(today + timedelta(20)), "delegate": delegate}]


def staff(**changes):
    managers = {"lead": "director", "deputy": "director", "clerk": "lead", "director": None, "auditor": None}
    people = {name: {"email": f"{name}@example.com", "manager": manager} for name, manager in managers.items()}
    return {name: {**people.get(name, {}), **changes.get(name, {})} for name in {*people, *changes}}


class Office:
    def __init__(self, world, hook):
        self.world, self.hook, self.url = world, hook, f"http://127.0.0.1:{free_port()}"
        self.client = world.enter_context(httpx.Client(trust_env=False, timeout=60))
        self._is_serving = False

    def configure(self, *steps, people=None, receiver=None, http=None, graph="anything", rules=None, **sections):
        self.write_people(staff() if people is None else people)
        named = {"assignee": "{{ payload.approver }}", "requester": "{{ payload.by }}", "show": "payload.amount"}
        links = {"listen": self.url.removeprefix("http://"), "public_url": self.url, "link_secret": SECRET}
        self.world.configure(
            policy(*(steps or STEPS), **{**named, "choices": CHOICES, **(rules or {})}),
            graph=graph,
            http={**links, **(http or {})},
            receivers={"out": receiver or {"webhook": self.hook.url, "personal": True}},
            **{"people": {"file": "people.yaml"}, **sections},
        )
        return self

    def for_graph(self, name, *steps, guarded=False, **options):
        """Its questions all belong to the lead."""
        self.world.use(getattr(agents, name), guarded=guarded)
        choices = {"approve": {"answer": "yes"}, "reject": {"answer": "no"}}
        rules = {"assignee": "lead", "requester": "clerk", "choices": choices, "show": "payload.q"}
        rules |= {"identify_by": []} if name == "priced" else {}  # its payload holds a random id
        return self.configure(*steps, rules=rules, **{"graph": name, **options})

    def with_sign_in(self, *steps, **options):
        return self.configure(*steps, http={"token": TOKEN, "user_header": "X-Forwarded-Email"}, **options)

    def write_people(self, people):
        (self.world.folder / "people.yaml").write_text(json.dumps(people))

    def ask(self, approver="lead", by="clerk", thread=None, **payload):
        question = {"type": "payment", "amount": 1200, "iban": "never-shown", "approver": approver, "by": by}
        return self.world.ask({**question, **payload}, thread)

    def serve(self):
        """The pages alone. Nothing runs an answer until the test says so."""
        if not self._is_serving:
            context, self._is_serving = self.world.engine.context, True
            view = BacklogView(context.config, self.world.engine.backlog, lambda: True, context)
            self.world.enter_context(Server(view, context.metrics.registry))
        return self.client

    @contextmanager
    def working(self):
        """The replica carries answers out as they come."""
        engine, stop = self.world.engine, threading.Event()

        def work():
            while not stop.is_set():
                engine.context.wake.wait(min(engine.dispatch().seconds, 0.05))

        (thread := threading.Thread(target=work)).start()
        try:
            yield
        finally:
            stop.set()
            thread.join()

    @property
    def told(self):
        return [(kind, event["data"]["person"]) for kind, event in zip(self.hook.kinds, self.hook.events, strict=True)]

    def link(self, person="lead", thread=None):
        """From the last notice that this person got."""
        notices = [event["data"] for event in self.hook.events]
        return [n["answer_url"] for n in notices if n["person"] == person and thread in (None, n["thread_id"])][-1]

    def signed(self, thread, person, index=0):
        """A true link that no notice held, as if the person had had the right to one earlier."""
        key = Key(*self.world.waits(thread)[index].key)
        return personal_link(
            self.world.config.http, key, person, datetime.now(UTC) + self.world.offset, is_listed=False
        )

    def open(self, link, **options):
        return self.serve().get(link, **options)

    def post(self, link, choice="approve", headers=None, **fields):
        return self.serve().post(link, data={"choice": choice, **fields}, headers=headers)

    def submit(self, link, choice="approve", **options):
        """As a browser does: it opens the page, and sends its form."""
        field = said(self.open(link, **options)).partition('name="wait" value="')[2].partition('">')[0]
        return self.post(link, choice, wait=field, **options)

    def answers(self, thread):
        self.world.run()
        return self.world.state(thread).get("log", [])


def signed_in(user, **more):
    return {"authorization": f"Bearer {TOKEN}", "x-forwarded-email": user, "sec-fetch-site": "same-origin", **more}


def said(response):
    return unescape(response.text.partition("<body")[2].partition("<script>//")[0])


KEY = "the-key-of-the-app-in-these-tests"
FINANCE = {"finance": {"members": ["lead", "deputy", "auditor"], "manager": "director"}}


class Team:
    """An office whose waits belong to a group, with a key that may do everything."""

    def __init__(self, office):
        self.office, self.world = office, office.world

    def configure(self, *steps, people=None, rules=None, http=None, **sections):
        keys = {"keys": {"app": {"secret": KEY, "may": ["read", "decide", "operate"]}}, "token": TOKEN}
        rules = {"assignee": "finance", **(rules or {})}
        people = staff(**{**FINANCE, **(people or {})})
        self.office.configure(*steps, people=people, rules=rules, http=keys | (http or {}), **sections)
        return self

    def ask(self, **payload):
        thread = self.office.ask(**payload)
        self.world.run()
        return thread

    def get(self, path, key=KEY):
        return self.office.open(self.office.url + path, headers={"authorization": f"Bearer {key}"})

    def post(self, path, key=KEY, **body):
        return self.office.serve().post(self.office.url + path, json=body, headers={"authorization": f"Bearer {key}"})

    def wait(self, thread, index=0):
        return self.get(f"/api/thread?id={thread}").json()["waits"][index]

    def answer(self, thread, person, choice="approve", **more):
        more.setdefault("wait_id", next((wait.key.wait_id for wait in self.world.waits(thread)), None))
        return self.post("/api/answer", thread_id=thread, person=person, choice=choice, **more)

    def says(self, *arguments, **more):
        """The `status` of an answer that is accepted, and otherwise the HTTP status."""
        reply = self.answer(*arguments, **more)
        return reply.json()["status"] if reply.status_code == 200 else reply.status_code
