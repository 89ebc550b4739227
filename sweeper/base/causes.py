"""The causes for which something is left for an operator. causes.toml has the words for each."""

import re
import shlex
import tomllib
from enum import StrEnum
from importlib.resources import files
from typing import NamedTuple


class Cause(StrEnum):
    """The keys of causes.toml."""

    UNREADABLE = "unreadable"
    OVERSIZED = "oversized"
    BAD_VALUE = "bad_value"
    COSTLY_TEMPLATE = "costly_template"
    COPIED = "copied"
    DAMAGED = "damaged"
    UNGUARDED = "unguarded"
    BAD_ANSWER = "bad_answer"
    WRONG_GRAPH = "wrong_graph"
    TASK_FAILED = "task_failed"
    DETACHED = "detached"
    MAX_CHAIN = "max_chain"
    NOT_NOTIFIED = "not_notified"
    HALTED = "halted"
    NOT_TAKEN = "not_taken"
    UNFINISHED = "unfinished"
    TRIPPED = "tripped"
    ANSWER_FAILED = "answer_failed"
    ANSWER_WITHDRAWN = "answer_withdrawn"
    DOUBLE_OUTCOME = "double_outcome"
    STUCK = "stuck"
    UNREACHABLE = "unreachable"
    NOT_SHOWN = "not_shown"
    AGENT_FAILED = "agent_failed"
    DEAD_INPUT = "dead_input"
    UNCLEAR_ANSWER = "unclear_answer"
    CLOCK_AHEAD = "clock_ahead"
    DAMAGED_DECISION = "damaged_decision"
    NOTICE_RETRYING = "notice_retrying"
    NOTICE_FAILED = "notice_failed"
    UNADDRESSED = "unaddressed"


class Words(NamedTuple):
    """One entry of causes.toml."""

    reason: str
    meaning: str
    advice: str
    command: str = "sweeper explain THREAD"
    more: str | None = None


_TABLE = tomllib.loads(files(__package__).joinpath("causes.toml").read_text("utf-8"))
WORDS = {name: Words(**{"reason": name, **entry}) for name, entry in _TABLE.items()}


def words_for(cause: str, advice: str | None = None) -> Words:
    """A damaged row may hold any cause. `advice` is for this one case, and takes the place of the usual advice."""
    words = WORDS.get(cause, WORDS[Cause.STUCK])
    return words._replace(advice=advice) if advice else words


def with_advice(cause: str | None, detail: str | None, advice: str | None = None) -> str:
    return f"{detail}. {words_for(cause, advice).advice}" if cause else str(detail)


def runnable(advice: str, thread_id: str | None, policy: str | None) -> str:
    """With THREAD and POLICY filled in, so that its commands are safe to paste into a shell."""
    values = {"THREAD": thread_id, "POLICY": policy}
    return re.sub(r"(?<= )(THREAD|POLICY)\b", lambda found: _argument(values[found[0]], found[0]), advice)


def _argument(value: str | None, placeholder: str) -> str:
    """A terminal obeys control characters even between quotes, and a leading dash would make an option."""
    is_plain = value and value.isprintable() and not value.startswith("-") and "`" not in value
    return shlex.quote(str(value)) if is_plain else placeholder
