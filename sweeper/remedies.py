"""What an operator can do about each attention reason. docs/runbook.md has the longer explanations."""

import shlex
from typing import NamedTuple

from sweeper.model import Attention

_EXPLAIN, _RELEASE = "sweeper explain {thread}", "sweeper release {thread}"
_REMEDIES: dict[str, tuple[str, str]] = {
    Attention.UNREADABLE: ("Give the sweeper the agent's key or serializer, or upgrade it.", "sweeper doctor"),
    Attention.OVERSIZED: ("Raise scan.max_bytes, or answer it in the agent.", _EXPLAIN),
    Attention.BAD_VALUE: ("Answer it by hand, or put a policy for it first.", _EXPLAIN),
    Attention.BAD_ANSWER: ("Correct the final step's answer, and check it.", "sweeper doctor"),
    Attention.WRONG_GRAPH: ("List the graph that asked, or add `otherwise: close`.", "sweeper doctor"),
    Attention.NOT_TAKEN: ("Check what the node did instead, fix the cause, and release the thread.", _RELEASE),
    Attention.TASK_FAILED: ("Fix the cause, and call invoke(None) through the guard.", _EXPLAIN),
    Attention.STUCK: ("Find the cause, and look it up under `stuck` in the runbook.", _EXPLAIN),
    Attention.DETACHED: ("Call invoke(None) through the guard, which asks the question again.", _EXPLAIN),
    Attention.MAX_CHAIN: ("Answer it, or release the thread to let it time out too.", _RELEASE),
    Attention.COPIED: ("Call invoke(None) through the guard.", _EXPLAIN),
    Attention.DAMAGED: ("Release the thread, which makes its row anew.", _RELEASE),
    Attention.NOT_NOTIFIED: ("Fix the receiver, and send it a test notice.", "sweeper doctor --send RECEIVER"),
    Attention.ANSWER_FAILED: ("Check what the node did with the answer, and fix the cause.", _EXPLAIN),
    Attention.UNADDRESSED: (
        "Correct the people file, or give the wait to somebody else.",
        "sweeper reassign {thread} --to ID --reason TEXT",
    ),
    Attention.HALTED: ("Fix what made its final steps fail, and start them again.", "sweeper unpause {policy}"),
    Attention.TRIPPED: ("Correct the answer. Then end the thread in the agent, and release it.", _RELEASE),
    Attention.DOUBLE_OUTCOME: ("Check the side effects by hand, release the thread, and add the guard.", _RELEASE),
    Attention.NOTICE_RETRYING: ("Fix the receiver, and send it a test notice.", "sweeper doctor --send RECEIVER"),
    Attention.NOTICE_FAILED: ("Fix the receiver, and see which notice was lost.", "sweeper audit --thread {thread}"),
}


class Remedy(NamedTuple):
    """A sentence, and a command that is safe to paste into a shell."""

    text: str
    command: str


def remedy(reason: str, thread_id: str | None, policy: str | None) -> Remedy:
    """A damaged row may hold any reason."""
    text, command = _REMEDIES.get(reason, ("See the manual's runbook.", _EXPLAIN))
    return Remedy(text, command.format(thread=_argument(thread_id, "THREAD"), policy=_argument(policy, "POLICY")))


def _argument(value: str | None, placeholder: str) -> str:
    """A terminal obeys control characters even between quotes, and a leading dash would make an option."""
    return shlex.quote(value) if value and value.isprintable() and not value.startswith("-") else placeholder
