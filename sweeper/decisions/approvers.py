"""The guard knows no people. So it takes no answer to a wait whose policy has `needs` or `distinct`. No I/O.

Only the daemon can match a wait with a policy. While any policy has those keys, the guard first waits for that.
"""

from collections.abc import Iterable

from sweeper.base.errors import NeedsApprovers
from sweeper.base.model import Cause, Thread, Wait
from sweeper.ledger.decisions import Overview
from sweeper.ledger.records import Record

# With any of these, the daemon could not tell which policy a wait has.
_UNMATCHED = (Cause.BAD_VALUE, Cause.UNREADABLE, Cause.OVERSIZED, Cause.DAMAGED)
NOT_MATCHED = "some policy needs approvers, and no daemon has yet said whether this thread's does; is one running?"


def undecided_questions(thread: Thread, record: Record) -> list[Wait]:
    return [wait for wait in (*thread.questions, *thread.detached) if wait.is_open and not record.decision(wait.key)]


def awaits_matching(overview: Overview, thread: Thread, record: Record) -> bool:
    """A match counts only if it was made under today's policies, of the thread as it is now.

    The daemon may add more of its own to the stamp and to the fingerprint.
    """
    known = record.thread
    is_current = known.stamp.startswith(overview.stamp) and known.fingerprint.startswith(thread.fingerprint)
    return bool(overview.approver_policies and undecided_questions(thread, record) and not is_current)


def require_no_approvers(overview: Overview, record: Record, waits: Iterable[Wait]) -> None:
    """For the waits that a call would answer or go round."""
    for wait in waits if overview.approver_policies else ():
        row = record.row(wait.key)
        if row and row.policy in overview.approver_policies:
            why = f'its policy "{row.policy}" has `needs` or `distinct`; call POST /api/answer instead'
        elif row is None or (row.policy is None and row.cause in _UNMATCHED):
            why = "it may need approvers, and the daemon cannot tell; `sweeper explain` says why"
        else:
            continue
        raise NeedsApprovers(f"wait {wait.key.wait_id} of thread {wait.thread_id!r} was left as it is, because {why}")
