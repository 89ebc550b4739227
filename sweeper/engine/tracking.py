"""Bring the ledger up to date with some threads: read it, read the tables, assess, write back.

A thread that retention has removed is put back first, if a run had loaded it just before.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial

from sweeper.base.causes import words_for
from sweeper.base.errors import BadData, DatabaseError, describe
from sweeper.base.logs import log
from sweeper.base.model import SWEEPER, AnswerEvidence, Key, Opaque, Thread
from sweeper.decisions import transitions
from sweeper.engine.context import Context, read_in_parts
from sweeper.engine.metrics import NO_POLICY
from sweeper.engine.pairing import report_restore
from sweeper.ledger.parsing import DAMAGED
from sweeper.ledger.records import RESTORED, Decision, Record, Status
from sweeper.ledger.trash import Copy
from sweeper.planning.assess import assess
from sweeper.planning.planner import Assessment
from sweeper.policy.governing import state_needed
from sweeper.policy.schema import Config
from sweeper.sources import Finished, removal_of

TRIES = 3


def track(context: Context, thread_ids: Sequence[str], *, claimed: bool = False) -> list[Assessment]:
    """The assessments that took effect. A thread that keeps changing under us is left due."""
    return list(each_tracked(context, thread_ids, claimed))


def track_many(context: Context, thread_ids: Sequence[str]) -> list[str]:
    """Gives only their ids, because a whole batch of assessments may hold too many large payloads."""
    return [assessment.thread.id for assessment in each_tracked(context, thread_ids, claimed=False)]


def each_tracked(context: Context, thread_ids: Sequence[str], claimed: bool) -> Iterator[Assessment]:
    """For a caller that drops each assessment in turn."""
    left = dict.fromkeys(thread_ids)
    try:
        for _ in range(TRIES):
            for assessment in _once(context, list(left), claimed) if left else ():
                del left[assessment.thread.id]
                yield assessment
    except Exception as error:  # one bad thread never stops a scan
        if isinstance(error, DatabaseError) and not isinstance(error, BadData):
            raise
        if len(left) == 1:
            log.error("cannot track a thread", thread_id=(only := next(iter(left))), error=describe(error))
            context.ledger.threads.flag_damaged(only, f"{DAMAGED} ({describe(error)})")
            context.troubles += 1
        else:
            yield from (assessment for one in left for assessment in each_tracked(context, [one], claimed))
        return
    if left:
        context.ledger.threads.touch(list(left))


def _once(context: Context, thread_ids: Sequence[str], claimed: bool) -> Iterator[Assessment]:
    config = context.config
    if config.retention:  # no policy may be chosen by the state of a thread that lacks its older rows
        restore_gone_on(context, thread_ids=thread_ids)
    # The ledger first: whoever learns more of a thread after this raises its revision, and our write fails.
    status, found = context.ledger.threads.read(thread_ids)
    records = dict(zip(thread_ids, found, strict=True))
    # The question of an answer that no scan has seen is read later, and nothing tells its size beforehand.
    apart = [name for name, r in records.items() if any(not (d.settled or r.row(d.key)) for d in r.decisions)]
    for threads in read_in_parts(config, context.source, thread_ids, apart):
        yield from _commit(context, config, status, [(thread, records[thread.id]) for thread in threads], claimed)


def _commit(
    context: Context, config: Config, status: Status, pairs: list[tuple[Thread, Record]], claimed: bool
) -> list[Assessment]:
    if any(record.waits and not thread.head for thread, record in pairs):
        context.pairing.run()  # the address may lead to another database by now, in which every thread looks deleted
    evidence = _evidence(context, pairs)
    if _recover_lost_timeouts(context, [record for _, record in pairs], evidence):
        return []
    unseen = unseen_questions(context, status, pairs)
    assessments = [assess(config, status, thread, record, evidence, claimed, unseen) for thread, record in pairs]
    digests = {name: r.digest.total_seconds() for name, r in config.receivers.items() if r.digest}
    won = context.ledger.threads.commit([a.change for a in assessments if a.is_news], digests)
    for assessment in assessments:
        if assessment.thread.id in won:
            _announce(context, assessment)
            _guard_unknown_endings(context, assessment, status.now)
    if context.has_pager and any(assessment.endings for assessment in assessments):
        context.ledger.receivers.queue_resolutions()
    if won:
        context.changed = True
        context.wake.set()
    return [a for a in assessments if a.thread.id in won or not a.is_news]


def _evidence(context: Context, pairs: list[tuple[Thread, Record]]) -> dict[Key, AnswerEvidence]:
    """Of the waits that have gone with no decision to say how."""
    gone = [
        (row.key, row.place)
        for thread, record in pairs
        for row in record.waits
        if thread.wait(row.key) is None and ((decision := record.decision(row.key)) is None or decision.settled)
    ]
    return context.source.evidence(gone)


def _recover_lost_timeouts(context: Context, records: list[Record], evidence: Mapping[Key, AnswerEvidence]) -> bool:
    """A timeout that the thread shows and the ledger does not is proof that the ledger has gone back in time."""
    marked = [(r, row) for r in records for row in r.waits if row.key in evidence and evidence[row.key].timeout]
    lost = [(r, row) for r, row in marked if not (r.decision(row.key) or r.last_dropped(row.key) or r.claim(row.key))]
    # A timeout may also have run since the records were read. Then its decision is there, and ours is not written.
    recovered = [r for r, row in lost if transitions.record_marked(context.ledger, row, evidence[row.key])]
    if any(record.thread.stamp != RESTORED for record in recovered):
        context.ledger.pairing.note_restore(context.config.approving)
        report_restore(context.ledger)
    return bool(lost)


def _guard_unknown_endings(context: Context, assessment: Assessment, now: datetime) -> None:
    """If a timeout did end such a wait, a late answer without an id would go to the thread's next question."""
    unknown = {(e.interrupt_id, e.ordinal) for e in assessment.change.audit if e.outcome == "unknown"}
    for row in assessment.record.waits:
        if row.deadline and row.key[1:] in unknown:
            transitions.record_possible(context.ledger, row, now)


def _announce(context: Context, assessment: Assessment) -> None:
    context.report(assessment.change.audit)
    for ending in assessment.endings:
        context.metrics.ended.labels(policy := ending.policy or NO_POLICY, ending.verdict).inc()
        if ending.seconds is not None:
            context.metrics.durations.labels(policy, ending.outcome).observe(ending.seconds)
        if ending.lateness is not None:
            context.metrics.lateness.observe(ending.lateness)
    for key, subject in assessment.subjects.items():
        for template in subject.passed_over:
            log.warning("template", thread_id=key.thread_id, policy=subject.policy.name, detail=str(template))
    before = {row.key: row.cause for row in assessment.record.waits}
    for row in assessment.change.waits:
        if row.cause and row.cause != before.get(row.key):
            about = {"thread_id": row.thread_id, "policy": row.policy, "detail": row.detail}
            log.warning("attention", reason=row.attention, **about, advice=words_for(row.cause, row.advice).advice)


def unseen_questions(context: Context, status: Status, pairs: Sequence[tuple[Thread, Record]]) -> dict[Key, Thread]:
    """Those answered through the guard before any scan. Each is a thread with that one wait, unless it is lost."""
    unseen = [(d, thread, r) for thread, r in pairs for d in r.decisions if _is_unseen(d, thread, r, status)]
    found = context.source.past([(decision.key, decision.place) for decision, _, _ in unseen])
    threads = [_as_answered(d, found.get(d.key), thread, record) for d, thread, record in unseen]
    threads = context.source.with_state(threads, partial(state_needed, context.config))
    return {decision.key: thread for (decision, _, _), thread in zip(unseen, threads, strict=True)}


def _is_unseen(decision: Decision, thread: Thread, record: Record, status: Status) -> bool:
    if decision.settled or not decision.is_guarded or decision.decided_at < (status.endings_since or status.now):
        return False
    return thread.wait_or_detached(decision.key) is None and all(row.key != decision.key for row in record.waits)


def _as_answered(decision: Decision, past: Thread | None, thread: Thread, record: Record) -> Thread:
    """The tables hold only the last question of a task. An earlier one is known if the guard has kept it."""
    ordinals = [other.ordinal for other in record.decisions if other.place == decision.place]
    ordinals += [wait.ordinal for wait in thread.waits if wait.place == decision.place]
    if past is None:
        return Thread(thread.id)
    (wait,) = past.waits
    if decision.question:
        wait = replace(wait, payload=json.loads(decision.question))
    elif isinstance(wait.payload, Opaque) or max(ordinals) > decision.ordinal:
        return Thread(thread.id)
    return replace(past, waits=(wait,), metadata={**thread.metadata, **past.metadata})


def restore_gone_on(context: Context, thread_ids: Sequence[str] | None = None, within: timedelta | None = None) -> None:
    """Look at these threads, or at those that were removed within a span, or at all. Expired copies are dropped."""
    for page in context.ledger.trash.pages(thread_ids, within):
        gone_on = set(removal_of(context.source).gone_on([Finished(*copy[:2]) for copy in page]))
        context.ledger.trash.drop([copy for copy in page if copy.has_expired and copy[:2] not in gone_on])
        for copy in (copy for copy in page if copy[:2] in gone_on):
            try:
                put_back(context, copy, SWEEPER, "a run went on from it")
            except Exception as error:  # one bad thread never stops a scan
                if thread_ids is not None and isinstance(error, DatabaseError):
                    raise
                log.error("cannot restore a thread", thread_id=copy.thread_id, error=describe(error))
                context.troubles += 1


def put_back(context: Context, copy: Copy, actor: str, why: str | None = None) -> None:
    """A crash leaves the copy in the trash, and restoring it again does no harm."""
    if (content := context.ledger.trash.content(copy)) is not None:
        removal_of(context.source).put_back(content)
        context.ledger.trash.drop([copy])
        context.ledger.controls.note("restore", actor, detail=why, thread_id=copy.thread_id)
        log.info("restored", thread_id=copy.thread_id, detail=why)
