"""The API: what each key opens, and that its description is true."""

import pytest
from jsonschema import Draft202012Validator
from openapi_spec_validator import validate

from tests.approvals.test_access import paths
from tests.people.office import KEY, TOKEN
from tests.world import reject, remind

ONLY = {
    right: {"secret": f"a-key-that-may-only-{right}".ljust(32, "."), "may": right}
    for right in ("read", "decide", "operate")
}


def test_a_key_opens_what_it_may_and_nothing_outside_the_api(team, office):
    thread = team.configure(reject("1d"), http={"keys": ONLY}).ask()
    wait_id = team.world.waits(thread)[0].key.wait_id

    def statuses(key):
        replies = [team.get(path, key) for path in ("/", "/mine", "/api/waits", "/api/openapi.json")]
        replies += [team.post("/api/extend", key, thread_id=thread, by="1h", reason="r")]
        replies += [team.post("/api/answer", key, thread_id=thread, wait_id=wait_id, person="lead", choice="approve")]
        assert all("error" in reply.json() for reply in replies[2:] if reply.status_code != 200)
        return [reply.status_code for reply in replies]

    assert statuses("wrong") == [401, 404, 401, 401, 401, 401]
    assert statuses(TOKEN) == [200, 404, 200, 200, 401, 401]
    assert statuses(ONLY["read"]["secret"]) == [401, 404, 200, 200, 403, 403]
    assert statuses(ONLY["operate"]["secret"]) == [401, 404, 403, 200, 200, 403]
    assert statuses(ONLY["decide"]["secret"]) == [401, 404, 403, 200, 403, 200]
    as_password = office.serve().post(f"{office.url}/api/answer", json={}, auth=("app", ONLY["decide"]["secret"]))
    assert as_password.status_code == 401


def test_an_answer_is_safe_to_repeat_and_another_is_not_a_repeat(team, office, world):
    thread = team.configure(rules={"needs": 2}).ask()
    given = {"wait_id": team.wait(thread)["wait_id"], "input": {"amount": 900, "why": "less"}}
    assert [team.says(thread, name, "change", **given) for name in ("lead", "deputy", "deputy")] == [
        "counted",
        "under_way",
        "under_way",
    ]
    assert office.answers(thread) == [{"amount": 900, "why": "less"}]
    office.ask(thread=thread), world.run()  # the thread's next question
    assert [team.says(thread, name, "change", **given) for name in ("lead", "deputy", "auditor")] == [
        "taken",
        "taken",
        409,
    ]
    assert team.says(thread, "deputy", "change", **given | {"input": {"amount": 1, "why": "less"}}) == 409
    assert (team.says(thread, "deputy", wait_id=given["wait_id"]), team.wait(thread)["approvals"]) == (409, [])


def test_a_validation_error_names_its_field(team, world):
    thread = team.configure(reject("1d")).ask()
    good = {"thread_id": thread, "wait_id": team.wait(thread)["wait_id"], "person": "lead", "choice": "change"}
    good |= {"input": {"amount": 1, "why": "less"}}
    for field, change in (
        ("wait_id", {"wait_id": None}),
        ("wait_id", {"wait_id": "nonsense"}),
        ("thread_id", {"thread_id": "a\0b"}),
        ("person", {"person": ""}),
        ("choice", {"choice": "pay"}),
        ("inputs", {"inputs": {}}),
        ("input.amount", {"input": {"amount": "1,200", "why": "less"}}),
        ("input.amount", {"input": {"amount": True, "why": "less"}}),
        ("input.why", {"input": {"amount": 1, "why": 7}}),
        ("input.why", {"input": {"amount": 1}}),
        ("input.payee", {"input": {"amount": 1, "why": "less", "payee": "x"}}),
        ("comment", {"comment": "x" * 2001}),
    ):
        reply = team.post("/api/answer", **good | change)
        assert (reply.status_code, reply.json()["field"]) == (400, field), change
    assert team.post("/api/extend", thread_id=thread, by="5", reason="r").json()["field"] == "by"
    assert team.post("/api/reassign", thread_id=thread, to="clerk", reason="r").json()["field"] == "to"
    broken = team.office.serve().post(
        f"{team.office.url}/api/answer", content="{", headers={"authorization": f"Bearer {KEY}"}
    )
    assert (broken.status_code, team.get("/api/nothing").json(), world.decisions(thread)) == (
        400,
        {"error": "Not Found"},
        (),
    )


def test_only_a_key_that_may_decide_gets_more_of_a_question_than_the_pages_show(team, world):
    keys = {"app": {"secret": KEY, "may": ["read", "decide"]}, "read": ONLY["read"]}
    team.configure(remind(), rules={"choices": "langchain", "assignee": "lead", "requester": None}, http={"keys": keys})
    call = {"name": "pay", "args": {"iban": "DE-77"}, "description": "A new payee"}
    thread = world.ask(
        {
            "action_requests": [call],
            "review_configs": [{"action_name": "pay", "allowed_decisions": ["approve", "edit"]}],
        }
    )
    world.run()
    assert [
        "DE-77" in team.get(f"/api/thread?id={thread}", key).text for key in (KEY, ONLY["read"]["secret"], TOKEN)
    ] == [True, False, False]
    assert team.wait(thread)["choices"][1]["inputs"] == [
        {"is_list": False, "options": []}
        | {"name": "iban", "kind": "text", "min": None, "max": None, "required": False, "current": "DE-77"}
    ]


def closed(schema):
    """With no room for a field that it does not describe."""
    if isinstance(schema, dict):
        return {key: closed(value) for key, value in schema.items()} | (
            {"additionalProperties": False} if "properties" in schema else {}
        )
    return schema


@pytest.mark.slow
def test_the_description_has_every_route_and_every_field(team, office, world, hook):
    ask = {"amount": {"kind": "number", "max": 5}}
    team.configure(
        remind("0s", notify="out"),
        reject("1d"),
        rules={"needs": 2, "choices": {"approve": {"answer": 1}, "edit": {"ask": ask, "answer": 2}}},
    )
    description = team.get("/api/openapi.json").json()
    validate(description)
    assert set(description["paths"]) == {path for path in paths(office) if path.startswith("/api/")}
    hook.reply = lambda *_: 503
    ended, thread = team.ask(), team.ask()
    team.answer(ended, "lead"), team.answer(ended, "deputy"), world.tables.halt("p"), world.run()
    world.cli("hold", thread, "--for", "1h", "--reason", "r")
    replies = [team.answer(thread, name) for name in ("lead", "clerk", "")]
    replies += [
        team.post("/api/extend", thread_id=thread, by="1h", reason="r"),
        team.post("/api/reassign", thread_id=thread, to="finance", reason="r"),
    ]
    for path, methods in description["paths"].items():
        if "get" in methods:
            replies += [team.get(f"{path}?id={name}&q=t") for name in (ended, thread)]
    for reply in replies:
        responses = description["paths"][reply.url.path][reply.request.method.lower()]["responses"]
        schema = responses.get(str(reply.status_code), responses["default"])["content"]["application/json"]["schema"]
        Draft202012Validator(closed({**schema, "components": description["components"]})).validate(reply.json())
    assert {reply.status_code for reply in replies} == {200, 400, 403}
