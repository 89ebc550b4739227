"""Random sequences of every actor that can touch a question, on the real ledger and a real graph.

Each call is a thread of this process. It can raise in a node, be parked in one, or be killed before or after any of
its statements and writes; nothing that it does after a kill has any effect. Cutting a parked run's lock leaves it
alive, and it may wake later. The model knows nothing of the ledger's states. It remembers only what people were told,
and what the nodes were given, and checks this:

- A question gets one decision.
- A decision that was confirmed is carried out, unless an operator gave it up or its question changed. Then the audit
  says so.
- If the policy needs two approvers, a yes is that of two people who have not left, and the guard gives none.
- A node gets what the person chose, for the price that they saw. What follows starts once, unless a run was cut short.

`SWEEPER_MODEL_SEEDS=0-399 make test-exhaustive ARGS="-k promises"` runs more of it, with 25 sequences for each seed.
"""

import io
import itertools
import json
import os
import random
import re
import threading
from collections import Counter, defaultdict
from contextlib import redirect_stderr, redirect_stdout, suppress
from contextvars import ContextVar
from datetime import timedelta

import pytest
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.types import Command, interrupt

from sweeper import AlreadyDecided, GuardUnavailable
from sweeper.approvals.access import Visitor
from sweeper.approvals.answering import Submission, answer
from sweeper.approvals.question import Stage, read
from sweeper.base.errors import Busy, NotEntitled, NotOpen, SweeperError
from sweeper.cli import operating, releasing, removing
from sweeper.decisions.carrying_out import LocalRunner
from sweeper.engine import retention
from sweeper.engine.tracking import track
from sweeper.graph.handle import GraphHandle
from sweeper.graph.options import Options
from sweeper.people.directory import Directory
from sweeper.planning.attempt_rules import next_group, on_first_fit
from sweeper.policy.people import Person
from sweeper.postgres import Executor
from tests import agents
from tests.world import policy, reject

SEQUENCES, STEPS = 25, 12
FIRST, LAST = map(int, os.environ.get("SWEEPER_MODEL_SEEDS", "0-5").split("-"))
RUN = ContextVar("run", default=None)
MOMENTS = ["before the question", "after the answer", "in the next node"]
REFUSALS = (AlreadyDecided, GuardUnavailable, NotOpen, NotEntitled, Busy)
VISITORS = [
    Visitor("link", "lead"),
    Visitor("page", user="lead"),
    Visitor("api", "deputy"),
    Visitor("command", "on-call"),
]
PEOPLE = {"team": {"members": ["lead", "deputy"]}, "lead": {}, "deputy": {}}
CHOICES = {"approve": {"ask": {"word": "text"}, "answer": "{{ input.word }}"}, "reject": {"answer": "no"}}


class Killed(BaseException):
    pass


class Run(threading.Thread):
    """One call. Its mishap is ("raise", moment), ("park", moment), ("kill", number of steps) or None."""

    def __init__(self, model, who, call, mishap):
        super().__init__(daemon=True)
        self.model, self.who, self.call, self.mishap = model, who, call, mishap
        self.steps, self.is_killed, self.has_read = itertools.count(), False, {}
        self.is_still, self.wake, self.result = threading.Event(), threading.Event(), None
        self.start()
        assert self.is_still.wait(60)

    def run(self):
        RUN.set(self)
        try:
            self.result = self.call()
        except BaseException as error:
            self.result = error
        self.call = None
        self.is_still.set()

    def step(self):
        if self.mishap == ("kill", next(self.steps)):
            self.is_killed = True
        if self.is_killed:
            raise Killed

    def passes(self, moment):
        self.step()
        if self.mishap == ("raise", moment):
            raise ValueError
        if self.mishap == ("park", moment) and not self.wake.is_set():
            self.is_still.set()
            self.wake.wait(120)
            self.step()

    def finish(self):
        self.wake.set()
        self.join(60)


def mortal(function):
    def wrapper(*args, **kwargs):
        (run := RUN.get()) and run.step()
        result = function(*args, **kwargs)
        run and run.step()
        return result

    wrapper.__wrapped__ = function
    return wrapper


def asks(role):
    def node(state):
        run, label = RUN.get(), f"{role} {state['amount']}"
        run.passes("before the question")
        given = agents.word(interrupt({"type": "approval", "q": label, "price": (price := run.model.price)}))
        run.step()
        run.model.reads(run, label, given, price)
        run.passes("after the answer")
        return {"note": [label, given]}

    return node


def acts(state):
    (run := RUN.get()).step()
    if "note" in state:  # an edit can skip the first question, if the run that asked it was killed
        run.model.acted_on[state["note"][0]].append(state["note"][1])
    run.passes("in the next node")


BUILDER = agents.chain(manager=asks("manager"), order=acts, finance=asks("finance"), pay=acts)
BUILDER.add_node("elsewhere", lambda state: None)


class Model:
    """One thread, and the runs on it that have not ended. A question's label names its role and its round of input."""

    def __init__(self, world, chance, thread):
        self.world, self.context, self.chance, self.thread = world, world.engine.context, chance, thread
        self.read, self.acted_on = defaultdict(set), defaultdict(list)  # by question, since it was last released
        self.agreed = defaultdict(set)  # question -> the words for which it may have had two approvals
        self.confirmed = {}  # question -> the answer, the price that was shown, and the wait's key
        self.needs, self.approved = (
            world.config.policies[0].needs,
            defaultdict(dict),
        )  # question -> person -> their word
        self.set_leavers(set())
        self.price, self.rounds, self.mishaps = 100, itertools.count(), 0
        self.holder, self.typing, self.cut_off = None, None, []  # parked runs
        self.has_forked = self.has_repriced = self.has_cut_jump = False
        self.known, self.orders, self.history, self.faults, self.seen = {}, [], [], [], Counter()
        self.new_input(mishap=None)

    def step(self):
        self.known |= {wait.payload["q"]: wait for wait in self.waits()}
        choices = [self.click, self.guarded_answer, self.work] * 4 + [self.time_out, self.release_decision] * 2
        choices += [self.click] * 8 + [self.leave] if self.needs else []
        choices += [self.carry_on, self.jump, self.release, self.forget, self.prune, self.reprice]
        choices += [] if self.typing else [self.new_input, self.edit] * 2
        choices += [self.cut_lock, self.crash] * 3 + [self.let_finish] * 2 if self.holder else []
        choices += [self.wake_one] * 2 if self.cut_off or self.typing else []
        self.chance.choice(choices)()
        self.check()

    def waits(self):
        thread = self.context.source.read([self.thread])[0]
        return [*thread.waits, *thread.detached]

    # The promises

    def reads(self, run, label, given, price):
        """A timeout whose run stores nothing gives way to a person, so it counts only once something follows."""
        run.has_read[label] = given
        if label in self.confirmed and not (given == "timeout" and run in self.cut_off):
            chosen, shown, _ = self.confirmed[label]
            if given != chosen or shown not in (None, price):
                self.faults.append(f"{label} read {given} for {price}, after {chosen} for {shown} was confirmed")
        if self.needs and given.startswith("yes") and given not in self.agreed[label]:
            self.faults.append(f"{label} read {given}, after the approvals {self.approved[label]}")
        self.read[label] |= {given} - {"timeout"}

    def check(self):
        for label in self.known:
            assert len(self.read[label] | set(self.acted_on[label])) <= 1, self.story(label)
            assert len(self.acted_on[label]) <= 1 + self.mishaps, self.story(label)
        assert not self.faults, self.story(self.faults)

    def owed(self):
        """The confirmed decisions that have not been acted on, and whose end the audit does not show."""
        if not (unacted := {label: key for label, (*_, key) in self.confirmed.items() if not self.acted_on[label]}):
            return []
        excuses = ["withdrawn"] * self.has_repriced + ["superseded"] * self.has_forked
        track(self.context, [self.thread])
        last = {
            (e.interrupt_id, e.ordinal): e.outcome
            for e in self.world.audit(self.thread)
            if e.via or e.outcome in excuses
        }
        for label in (label for label, key in unacted.items() if key and last.get(key[1:]) in excuses):
            assert not self.read[label] or self.has_forked, self.story(label)
            del self.confirmed[label]
        return [label for label, key in unacted.items() if key and label in self.confirmed]

    def story(self, what):
        return "\n".join(map(str, [what, dict(self.read), dict(self.acted_on), *self.history]))

    # The actors

    def start(self, who, what, call, mishap="any", may_park=True):
        if mishap == "any":
            kinds = ["raise", *["park"] * may_park]
            kills = [("kill", self.chance.randrange(limit)) for limit in (8, 16, 32, 48)]
            mishap = self.chance.choice([*[None] * 6, *((kind, at) for kind in kinds for at in MOMENTS), *kills])
        self.has_forked |= bool(self.cut_off)
        run = Run(self, who, call, mishap)
        self.history.append((who, what, mishap, "parked" if run.call else repr(run.result)[:150]))
        assert not isinstance(run.result, BaseException) or isinstance(run.result, (ValueError, Killed, *REFUSALS)), (
            self.story(run.result)
        )
        self.seen[f"{who}: {type(run.result).__name__}"] += 1
        self.mishaps += bool(run.call or run.is_killed or isinstance(run.result, ValueError) or mishap)
        run.succeeded = not (run.call or run.is_killed or isinstance(run.result, BaseException))
        if run.call and who == "input":
            self.typing = run
        elif run.call:
            assert self.holder is None, self.story("two runs have the lock")
            self.holder = run
        return run

    def pick(self):
        labels = list(self.known)
        return self.chance.choice([*labels, *labels[-1:] * 3])

    def click(self):
        label, visitor = self.pick(), self.chance.choice(VISITORS)
        word, key = (
            self.chance.choice(
                ["yes 1", "yes 1", "yes 1", "yes 2", "no"]
                if self.needs
                else ["no", f"yes {self.chance.randrange(100)}"]
            ),
            self.known[label].key,
        )
        (page,) = read(self.context, [key])
        reply = (
            Submission("reject", digest=page.digest)
            if word == "no"
            else Submission("approve", "", {"word": word}, None, page.digest)
        )
        mishap = self.chance.choice([None, None, None, ("kill", self.chance.randrange(40))])
        self.owed()
        person, approved = visitor.person or visitor.user, self.approved[label]
        others = {name for name, words in approved.items() if word in words} - self.leavers - {person}
        run = self.start(
            visitor.via, (label, person, word), lambda: answer(read(self.context, [key])[0], visitor, reply), mishap
        )
        if person not in self.leavers and (run.succeeded or run.is_killed):  # a killed one may have been committed
            approved[person] = {word} | (approved.get(person, set()) if run.is_killed else set())
            self.agreed[label] |= {word} if others else set()
        if run.succeeded and run.result.stage is Stage.COUNTED:
            self.seen["counted"] += 1
        elif run.succeeded and label in self.confirmed:  # the same person has said the same again
            assert self.confirmed[label][0] == word, self.story(label)
        elif run.succeeded:
            self.seen["decided"] += 1
            self.confirmed[label] = word, None if word == "no" else page.wait.payload["price"], key

    def guarded_answer(self):
        word, label = self.chance.choice(["yes", "no"]), self.pick()
        resume = self.chance.choice([word, *[{self.known[label].interrupt_id: word}] * 2])
        chunks, durability = self.chance.choice([1, 2, 3, 99, 99, 99]), self.chance.choice(["sync", "async", "exit"])

        def call():
            config = self.world.on(self.thread, actor=word)
            stream = self.world.graph.stream(
                Command(resume=resume), config, stream_mode="values", durability=durability
            )
            list(zip(range(chunks), stream, strict=False))
            stream.close()  # as a client does that disconnects

        self.owed()
        run = self.start("guard", (label, resume, chunks, durability), call)
        self.mishaps += chunks < 99
        if run.succeeded and chunks == 99:
            assert run.has_read or word in set().union(*self.read.values()) or self.seen["lifted"], self.story("unread")
            self.confirmed |= {label: (given, None, None) for label, given in run.has_read.items()}

    def resume(self, who, given):
        owed = self.owed()
        run = self.start(who, None, lambda: self.world.graph.invoke(given, self.world.on(self.thread)))
        assert not (owed and run.succeeded), self.story(f"{who} went round {owed}")
        return run

    def carry_on(self):
        if self.context.source.read([self.thread])[0].head:
            self.resume("carry on", None)

    def jump(self):
        """A kill can leave the jump without its node's output, or the reverse. An operator then has to look."""
        if self.waits():
            self.has_cut_jump |= self.resume("goto", Command(goto="elsewhere")).is_killed

    def new_input(self, mishap="any"):
        """Two runs with new input at once fork a thread, with or without the guard. So only one is ever parked."""
        durability, given = self.chance.choice(["sync", "exit"]), {"amount": next(self.rounds)}
        may_park = durability == "exit" and not self.holder and any(wait.state == "waiting" for wait in self.waits())
        self.replace("input", lambda on: self.world.graph.invoke(given, on, durability=durability), mishap, may_park)

    def edit(self):
        if self.context.source.read([self.thread])[0].head:
            self.replace("edit", lambda on: self.world.graph.update_state(on, {"payload": "edited"}), "any", False)

    def replace(self, who, call, mishap, may_park):
        owed = self.owed()
        run = self.start(who, None, lambda: call(self.world.on(self.thread)), mishap, may_park)
        assert not (owed and run.succeeded and not self.has_forked), self.story(f"{who} dropped {owed}")
        self.has_forked |= bool(self.holder) and not isinstance(run.result, REFUSALS)

    def work(self, mishap="any", of_people=True):
        """As a replica does, which may have assessed the thread some time before."""
        for assessment in track(self.context, [self.thread], claimed=True):
            self.orders += [[item] for item in next_group(assessment.ready)]
        if fitting := [group for group in self.orders if bool(group[0].person) == of_people]:
            group = fitting[-1] if mishap is None else self.chance.choice([*fitting, *fitting[-1:] * 5])
            runner = LocalRunner(
                self.world.ledger, GraphHandle(self.world.graph), lambda _: Options(), timedelta(hours=1)
            )
            self.owed()
            self.start("worker", group[0].row.key[1][:4], lambda: on_first_fit(group, runner.carry_out, None), mishap)

    def time_out(self):
        self.work(of_people=False)

    def leave(self):
        self.set_leavers(self.leavers | {self.chance.choice(["lead", "deputy"])})
        self.history.append(f"{self.leavers} left")

    def set_leavers(self, names):
        self.leavers = names
        people = {name: Person(**entry, left=name in names) for name, entry in PEOPLE.items()}
        self.context.directory = Directory(self.context.config.with_people(people))

    def reprice(self):
        self.price, self.has_repriced = self.price + 1, True
        self.history.append("repriced")

    def operate(self, command, *arguments):
        with suppress(SweeperError), redirect_stdout(out := io.StringIO()), redirect_stderr(io.StringIO()):
            command(*arguments)
            self.seen[command.__name__] += 1
        self.history.append((command.__name__, out.getvalue()[:150]))
        return out.getvalue()

    def release(self):
        if self.chance.random() < 0.5:
            self.operate(operating.hold, self.context.config, self.thread, "1h", "a dispute")
        self.operate(releasing.release, self.context.config, self.thread)

    def release_decision(self):
        """An operator is told to make sure that a person's run has ended, so none that lost its lock is alive."""
        if not self.cut_off:
            self.operate(releasing.release, self.context.config, self.thread, False, None, self.chance.random() < 0.3)
            said = self.operate(releasing.release, self.context.config, self.thread, True)
            assert not (said and self.holder), self.story("released under a run")
            for line in said.splitlines():
                self.seen["lifted"] += 1
                asked = [label for label, wait in self.known.items() if wait.interrupt_id in line]
                for label in asked or list(self.known)[-2:]:  # after an edit, the decision may be on the node's pause
                    self.read.pop(label, None), self.acted_on.pop(label, None), self.confirmed.pop(label, None)

    def forget(self):
        self.owed()
        self.operate(removing._forget, self.context, self.thread, False)

    def prune(self):
        pruning = retention.Pruning(self.context, self.context.config.retention, "operator", lambda _: None)
        self.history.append(("pruned", removed := pruning.run().threads))
        self.seen["pruned"] += removed

    def cut_lock(self):
        self.world.cut_lock()
        self.cut_off.append(self.holder)
        self.holder = self.history.append("cut")

    def crash(self):
        self.holder.is_killed = True
        self.holder = self.holder.finish()
        self.history.append("crashed")

    def let_finish(self):
        self.holder = self.holder.finish()
        self.history.append("finished")

    def wake_one(self):
        if self.typing:
            self.typing = self.typing.finish()
        else:
            self.cut_off[-1].finish()
            self.cut_off.pop()
        self.history.append("woke")

    def end(self):
        """Left alone, a replica carries out every decision that it owes."""
        while self.holder or self.typing or self.cut_off:
            self.let_finish() if self.holder else self.wake_one()
            self.check()
        for _ in range(3):
            if self.owed():
                self.work(mishap=None)
        self.check()
        # An answer that may have been read cannot be withdrawn, and must not be run again for another price.
        left = [label for label in self.owed() if not (self.has_repriced and (self.read[label] or self.mishaps))]
        is_refused = self.has_cut_jump and re.search("does not have the nodes|another branch", str(self.history[-1]))
        assert not left or self.has_forked or is_refused, self.story(f"{left} was never carried out")
        removing._forget(self.context, self.thread, True) if self.context.source.read([self.thread])[0].head else None


@pytest.mark.parametrize("seed", range(FIRST, LAST + 1))
@pytest.mark.slow
@pytest.mark.sampled(3)
def test_the_promises_about_decisions_hold(world, monkeypatch, seed):
    for owner, name in ((Executor, "__call__"), (PostgresSaver, "put"), (PostgresSaver, "put_writes")):
        monkeypatch.setattr(owner, name, mortal(getattr(owner, name)))
    monkeypatch.setattr("sweeper.approvals.question.PATIENCE", timedelta())
    monkeypatch.setattr(retention, "LINGER", 0)
    rules = policy(reject("0s"), assignee="team", show="payload.price", choices=CHOICES)
    rules |= {"needs": 2} if (is_counted := seed % 3 == 2) else {}
    (world.folder / "people.yaml").write_text(json.dumps(PEOPLE))
    limits = {"safety": {"max_chain": 99}, "resume": {"max_attempts": 99}}
    unused = {"url": "http://127.0.0.1:1/", "secret": "unused"}  # the model runs each order itself
    world.configure(
        rules, graph=unused, people={"file": "people.yaml"}, retention={"threads": "finished", "after": "1ms"}, **limits
    )
    world.graph = world.guard(BUILDER.compile(checkpointer=world.saver), wait=0)
    chance, seen = random.Random(seed), Counter()
    for number in range(SEQUENCES):
        model = Model(world, chance, f"t{number}")
        for _ in range(STEPS):
            model.step()
        model.end()
        seen += model.seen
    own = {"guard: NeedsApprovers", "counted"} if is_counted else {"guard: NoneType"}
    assert {"guard: AlreadyDecided", "worker: Result", "input: dict", "decided", *own} <= seen.keys()
    assert any("Killed" in kind for kind in seen)
