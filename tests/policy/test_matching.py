from datetime import UTC, datetime
from decimal import Decimal

import pytest

from sweeper.base.errors import Refused
from sweeper.base.model import Opaque, Place, State, Wait
from sweeper.policy.matching import matches
from sweeper.policy.templates import RenderError, render
from sweeper.questions.answers import check_answer
from sweeper.questions.facts import BadValue, Facts

BATCH = {
    "action_requests": [{"name": "read", "args": {}}, {"name": "pay", "args": {}}],
    "review_configs": [{"action_name": name, "allowed_decisions": ["approve", "reject"]} for name in ("read", "pay")],
}


def facts(payload, type_field="type", **more):
    wait = Wait("t-1", "id", 0, State.WAITING, Place("", "c", "task"), datetime.now(UTC), True, "gate", payload, **more)
    return Facts(wait, {"tenant": "acme"}, type_field)


def verdict(conditions, payload, **options):
    try:
        return matches(conditions, facts(payload), **options)
    except BadValue:
        return None


@pytest.mark.parametrize(
    ("condition", "yes", "no", "doubtful"),
    [
        (
            {"gte": 50000},
            [50000, 5e4, "50000", " 50000.50 ", Decimal("50000.000"), "5e4"],
            [49999.99, "1", Decimal("50.000"), "0.125"],
            ["50,000", "50.000", "$50000", "５００００", "", None, True, [50000], {}, float("nan"), Opaque()],
        ),
        ({"gt": 1, "lte": 2}, [2], [1, 3], []),
        ({"lt": 0.1}, ["0.09"], [0.1, "0.1"], []),
        (7, [7.0, "7", [1, 7]], [8, None, []], ["seven", True]),
        (True, [True, "true"], [False, "False"], [1, "yes"]),
        ("high", ["high", ["low", "high"]], ["HIGH", 5, None], [{"level": "high"}]),
        ("cafe\u0301", ["caf\u00e9", "cafe\u0301"], ["cafe"], []),
        ("eu-*", ["eu-west"], ["us-eu-"], []),
        ("a[1]", ["a[1]", "a1"], ["a"], []),
        (["a", "b*"], ["a", "bc"], ["c"], []),
        ({"not": ["a", "b"]}, ["c", None], ["a", ["c", "b"]], [{}]),
        ({"not": {"gte": 5}}, [4], [5], ["five"]),
        ({"exists": True}, [0, "", False], [None], []),
    ],
)
def test_conditions(condition, yes, no, doubtful):
    for expected, values in ((True, yes), (False, no), (None, doubtful)):
        assert [verdict({"payload.x": condition}, {"x": value}) for value in values] == [expected] * len(values)


def test_a_missing_field_is_a_no_and_a_sure_no_outweighs_a_doubt():
    assert [verdict({"payload.x": c}, {}) for c in ({"gte": 1}, "*", {"exists": False}, {"not": 1})] == [
        False,
        False,
        True,
        True,
    ]
    assert verdict({"payload.x": {"gte": 1}, "type": "other"}, {"x": "?"}) is False


def test_every_key_on_every_kind_of_payload():
    assert verdict(
        {"type": "untyped", "payload": "Approve*", "node": "gate", "thread_id": "t-*", "metadata.tenant": "acme"},
        "Approve?",
    )
    assert verdict({"payload.0.items.-1": 3, "payload.0.1": "int key"}, [{"items": [2, 3], 1: "int key"}])
    assert verdict({"type": "tool_approval", "tool": "pay", "tool_calls.0.name": "read"}, BATCH)
    assert facts({"type": 5, "meta": {"kind": "k"}}, "meta.kind").type == "k"


def test_approving_one_tool_does_not_approve_its_batch():
    assert [verdict({"tool": tools}, BATCH, every=True) for tools in ("read", ["read", "pay"], {"not": "pay"})] == [
        False,
        True,
        False,
    ]


def test_a_reject_step_cannot_approve_a_tool_call():
    with pytest.raises(Refused, match="cannot answer"):
        check_answer("reject", {"decisions": [{"type": "reject"}, {"type": "approve"}]}, facts(BATCH).wait)


def test_a_stored_schema_cannot_make_us_fetch_a_url(hook):
    hook.look_up = lambda path: (200, {}, b"{}")  # a schema that any answer would fit
    with pytest.raises(Refused, match="cannot be read"):
        check_answer("reject", False, facts("x", response_schema={"$ref": hook.url}).wait)


def test_a_whole_expression_keeps_its_type():
    names = facts({"n": 5, "text": "123", "items": [1], "sum": Decimal("1.50")}).names
    template = [
        "{{ payload.n }}",
        "{{ payload.text }}",
        "{{ payload.items }}",
        "#{{ payload.n }}",
        "{{ payload.sum }}",
        "{{ payload.x | default(false) }}",
    ]
    assert render(template, names) == [5, "123", [1], "#5", "1.50", False]


@pytest.mark.parametrize(
    "template",
    [
        "{{ payload.x }}",
        "a {{ payload.x }}",
        "{{ [payload.x] }}",
        "{{ payload.keys }}",
        "{{ type.__class__ }}",
        "{{ payload.n + 1 }}",
    ],
)
def test_a_template_that_cannot_be_filled_raises_and_quotes_no_value(template):
    with pytest.raises(RenderError) as raised:
        render(template, facts({"n": "hunter2"}).names)
    assert "hunter2" not in str(raised.value)
