"""How the examples read an answer."""

from typing import Any, Literal

Outcome = Literal["approved", "declined", "timed_out"]


def verdict(answer: Any, **expected: Any) -> Outcome:
    """Only an explicit `ok: true` approves, and only if the answer carries the expected fields.

    An answer that does not fit is a no and not an exception, because LangGraph would keep it and raise for ever.
    """
    if not isinstance(answer, dict) or any(answer.get(key) != value for key, value in expected.items()):
        return "declined"
    if answer.get("timeout"):
        return "timed_out"
    return "approved" if answer.get("ok") is True else "declined"
