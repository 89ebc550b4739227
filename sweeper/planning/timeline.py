"""A wait's plan, from its row in the ledger. The engine, the page and the commands all go through here."""

from sweeper.base.causes import runnable
from sweeper.base.model import AGENT_NAME, FINAL_ACTIONS, Cause, State, Thread, Wait
from sweeper.base.plain import digest
from sweeper.ledger.records import Status, ThreadRow, WaitRow
from sweeper.policy.rules import Policy
from sweeper.policy.schedule import Due, History, Plan
from sweeper.policy.schema import Config
from sweeper.sources import rows

UNGUARDED = "no guard is known to wrap its graph, so a person and the sweeper could both answer"


def stamp_of(config: Config, status: Status) -> str:
    """Of all that a wait's row is worked out from, besides its thread. The guard goes by how it begins."""
    return config.stamp + (digest(status.guards) if status.guards else "")


def lacks_guard(config: Config, policy: Policy | None, status: Status, thread: Thread, wait: Wait) -> bool:
    """A guard counts if its graph has the node at which the thread waits, and the agent's name that the thread has."""
    outermost = next(iter(rows.steps(wait.place.namespace)), (wait.node,))[0]
    marks = (mark for mark in status.guards if thread.metadata.get(AGENT_NAME, mark.name) == mark.name)
    is_possible = not (thread.is_javascript or thread.lacks_guard)
    is_known = is_possible and any(outermost is None or outermost in mark.nodes for mark in marks)
    return not is_known and any(config.graphs[name].guard for name in config.graphs_of(policy))


def plan_of(config: Config, policy: Policy, status: Status, thread: ThreadRow, row: WaitRow) -> Plan:
    known = status.policies.get(policy.name)
    # A version that no daemon has run yet would start its grace now.
    changed_at = known.changed_at if known and known.version == config.timings[policy.name] else status.now
    history = History(
        since=row.since,
        governed_since=max(changed_at, row.assigned_at or changed_at),
        deadline=row.own_deadline,
        sent=row.sent,
        notified_at=row.notified_at,
        released_at=row.released_at,
        hold_until=thread.hold_until if thread.hold_is_for(row.key) else None,
        earlier_hold_until=None if thread.hold_is_for(row.key) else thread.hold_until,
        extended_to=row.extended_to,
    )
    return Plan(policy, history, config.time_of(policy), config.safety.grace)


def steps_to_come(config: Config, status: Status, thread: ThreadRow, row: WaitRow) -> list[Due]:
    policy = config.by_name.get(row.policy or "")
    if policy is None or row.cause in (Cause.UNREADABLE, Cause.DAMAGED):
        return []
    if not (row.state in (State.WAITING, State.PAUSED) or row.cause == Cause.DETACHED):
        return []
    steps = plan_of(config, policy, status, thread, row).schedule(status.now)
    return [due for due in steps if row.deadline or not due.step.is_final]


def stoppage(status: Status, row: WaitRow) -> dict[str, str] | None:
    """If the wait's next step is a final one that cannot run: a word for that, and why."""
    if row.next_action not in FINAL_ACTIONS:
        return None
    if status.stopped(row.policy or "") == "halted":
        return {"word": "halted", "why": str(status.policies[str(row.policy)].halted)}
    if status.stopped(row.policy or ""):
        return {"word": "paused", "why": f"{'every' if status.paused else 'its'} policy is paused"}
    if row.cause not in (None, Cause.UNADDRESSED) and (row.final_due is None or row.setback):
        return {"word": "blocked", "why": row.detail or str(row.attention)}
    return None


def unpausing(status: Status, policy: str) -> str:
    """The command that lifts what stops this policy, and nothing else."""
    row = status.policies.get(policy)
    return runnable("sweeper unpause POLICY", None, policy) if row and (row.halted or row.paused) else "sweeper unpause"


def obstacle(config: Config, status: Status, row: WaitRow) -> str | None:
    """What keeps the final step from running at its time, in words."""
    policy = config.by_name.get(row.policy or "")
    if stopped := status.stopped(row.policy or ""):
        return f"the policy is {stopped}, until `{unpausing(status, str(row.policy))}`"
    if row.cause not in (None, Cause.UNADDRESSED):
        return row.detail
    if policy and policy.min_notice is not None and row.notified_at is None:
        return "and no sooner than min_notice after a receiver has accepted a notice"
    return None
