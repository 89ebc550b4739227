from dataclasses import replace
from datetime import UTC, datetime, timedelta

from hypothesis import given
from hypothesis import strategies as st

from sweeper.policy.rules import Policy
from sweeper.policy.schedule import History, Plan

START = datetime(2030, 1, 1, tzinfo=UTC)
MINUTE = timedelta(minutes=1)


@st.composite
def policies(draw):
    steps = []
    for after in sorted(draw(st.sets(st.integers(0, 100), min_size=1, max_size=3))):
        step = {"after": f"{after}m", "action": draw(st.sampled_from(["remind", "escalate"]))}
        if every := draw(st.sampled_from([None, 7, 30])):
            step |= {"every": f"{every}m", "times": draw(st.sampled_from([None, 1, 3]))}
        steps.append(step)
    return Policy.model_validate(
        {
            "name": "p",
            "match": {},
            "steps": [*steps, {"after": "200m", "action": "expire", "close": False, "min_notice": "none"}],
        }
    )


def look(plan, minute):
    due, sent = plan.due_notice(START + minute * MINUTE)
    return due, replace(plan, history=replace(plan.history, sent=sent))


@given(policies())
def test_looking_every_minute_sends_the_schedule(policy):
    plan = Plan(policy, History(START, START))
    expected = {
        due.at: due.step for due in plan.schedule(START) if not due.step.is_final
    }  # a tie goes to the later step
    sent = {}
    for minute in range(201):
        upcoming = plan.next_notice()
        due, plan = look(plan, minute)
        assert (due is not None) == (upcoming is not None and upcoming.at <= START + minute * MINUTE)
        sent |= {due.at: due.step} if due else {}
    assert sent == expected


@given(policies(), policies(), st.lists(st.integers(0, 400), min_size=1, max_size=8))
def test_nothing_is_early_or_sent_twice_whatever_the_downtime_or_the_edit(policy, edited, minutes):
    plan = Plan(policy, History(START, START))
    for minute in sorted(minutes):
        due, plan = look(plan, minute)
        assert due is None or START + due.step.after <= due.at <= START + minute * MINUTE
        assert look(plan, minute)[0] is None
        again, _ = look(replace(plan, policy=edited), minute)
        assert not (due and again and again.step.action == due.step.action)


moments = st.integers(-500, 500).map(lambda minutes: START + minutes * MINUTE)


@given(policies(), moments, st.none() | moments, st.none() | moments, st.integers(0, 400))
def test_a_final_step_is_never_before_its_time_its_grace_or_a_hold(policy, changed, own, hold, grace):
    due = Plan(policy, History(START, changed, own, hold_until=hold), grace=grace * MINUTE).final().at
    bounds = [own or START + 200 * MINUTE, hold, changed + min(grace, 200) * MINUTE if grace else None]
    assert due == max(filter(None, bounds))
