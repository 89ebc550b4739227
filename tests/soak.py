"""`make soak`: guarded agents, people and replicas at work while things break. Seeded, bounded, on loopback.

    python -m tests.soak [--seconds 300] [--seed 1]

The seed fixes the choices and not the interleaving, so two runs differ in detail.
"""

import argparse
import json
import logging
import math
import random
import signal
import tempfile
import threading
import time
from collections import Counter, defaultdict
from contextlib import suppress
from functools import partial, wraps
from itertools import chain
from pathlib import Path

import psutil
import psycopg
from langgraph.errors import EmptyInputError
from langgraph.types import Command

from sweeper import AlreadyDecided, GuardUnavailable, guard
from sweeper.demo.postgres import ScratchServer
from sweeper.ledger.threads import LEASE
from tests import agents
from tests.servers import Proxy, Receiver, eventually
from tests.world import World, policy, reject, remind

QUESTIONS = {
    "two_stages": ["manager", "finance"],
    "form": ["q1", "q2", "q3"],
    "siblings": ["a", "b"],
    "nested": ["q1", "q2", "q3"],
}
APPROVERS = ("person", "rival")
REMIND, REJECT = 1, 3  # seconds
# A reminder is passed over if its wait ends first. These make it certain that one was due.
WARNED = "two_stages"  # no timeout until a reminder has been delivered
NAGGED = "single"  # never answered, and its policy only reminds
WINNERS = {"timeout": "timeouts", "person": "people's answers", "rival": "rivals' answers"}
FAULTS = (
    "kill_daemon",
    "kill_workers",
    "freeze",
    "restart_postgres",
    "cut_connections",
    "lose_writes",
    "fail_receiver",
    "freeze_proxy",
    "go_read_only",
    "poison_a_thread",
)


class Soak:
    def __init__(self, postgres, world, receiver, seed):
        self.postgres, self.world, self.receiver, self.seed = postgres, world, receiver, seed
        self.proxy = world.enter_context(Proxy(world.dsn))  # between the daemons and the database
        self.random = random.Random(seed)
        self.over = threading.Event()
        self.threads, self.asked_after, self.background, self.memory = {}, {}, [], []
        self.lossy_until, self.lost = 0, Counter()
        world.saver.put, world.saver.put_writes = self.lossy(world.saver.put), self.lossy(world.saver.put_writes)
        self.graphs = {
            name: guard(getattr(agents, name).compile(checkpointer=world.saver), world.dsn)
            for name in (*QUESTIONS, NAGGED)
        }
        reminder = remind(f"{REMIND}s", notify="h")

        def governing(name):
            more = {"min_notice": "0s"} if name == WARNED else {}
            timeout = reject(f"{REJECT}s", notify="h", answer={"timeout": True, "q": "{{ payload.q }}"}, **more)
            return policy(reminder, timeout, name=name, match={"thread_id": f"{name}-*"}, graph=name)

        world.configure(
            *map(governing, QUESTIONS),
            policy(reminder, name=NAGGED, match={"thread_id": f"{NAGGED}-*"}),
            policy(reminder, name="poison", match={"thread_id": "poison-*"}, show=["payload.items"]),
            database={"dsn": self.proxy.dsn},
            graphs={name: {"import": f"tests.agents:{name}"} for name in QUESTIONS},
            receivers={"h": {"webhook": receiver.url}},
            http={"listen": "127.0.0.1:0"},
            scan={"every": "500ms"},
            resume={"timeout": "8s", "import_timeout": "2m", "max_attempts": 50},
            safety={"max_timeouts_per_minute": 10_000, "halt_after_failures": 1000},
        )
        self.daemons = [world.daemon().ready() for _ in range(3)]

    def run(self, seconds):
        people = [threading.Thread(target=self.person, args=(n,)) for n in range(3)]
        for person in people:
            person.start()
        end, faults = time.monotonic() + seconds, Counter()
        try:
            while time.monotonic() < end:
                for fault in self.random.sample(FAULTS, len(FAULTS)):
                    time.sleep(self.random.uniform(2, 5))
                    getattr(self, fault)()
                    faults[fault] += 1
        finally:
            self.over.set()
            for thread in chain(people, self.background):  # to which people add until they have ended
                thread.join()
        return faults

    # The agent's side

    def person(self, n):
        """Starts threads, and answers about half of their questions at about the time of the deadline.

        To half of those, a rival gives another answer at about the same moment.
        """
        chance = random.Random(f"{self.seed}-{n}")
        while not self.over.is_set():
            name = chance.choice(sorted(self.graphs))
            thread = f"{name}-{n}-{len(self.threads)}"
            started = time.time()
            state = self.run_graph(name, thread, {"log": []}, "exit")
            state = self.insist(name, thread, None) if state is None else state
            self.threads[thread], self.asked_after[thread] = name, started
            while name != NAGGED and state.get("__interrupt__") and chance.random() < 0.6:
                question = chance.choice(state["__interrupt__"])
                time.sleep(chance.choice([0.2, chance.gauss(REJECT, 0.1)]))
                own, other = (Command(resume={question.id: f"{who} {question.value['q']}"}) for who in APPROVERS)
                if chance.random() < 0.5:
                    self.later(chance.uniform(0, 0.1), partial(self.insist, name, thread, other))
                    time.sleep(chance.uniform(0, 0.1))
                state = self.insist(name, thread, own)
            time.sleep(0.3)

    def run_graph(self, name, thread, given, durability):
        """None if it failed. LangGraph does not raise for a write that a subgraph loses as it asks, so we look."""
        lost = self.lost[thread]
        with suppress(GuardUnavailable, psycopg.Error):
            state = self.graphs[name].invoke(given, self.world.on(thread, actor="person"), durability=durability)
            return None if self.lost[thread] > lost else state

    def insist(self, name, thread, answer):
        """As an agent must: give the answer again until it is taken, and then finish what the failures left."""
        for failures in range(200):
            try:
                state = self.run_graph(name, thread, answer, "sync")
            except (AlreadyDecided, EmptyInputError):
                return {}
            if state is not None:
                return self.insist(name, thread, None) if failures and answer else state
            time.sleep(0.3)
        raise AssertionError(f"a person could not answer {thread}")

    # Faults

    def later(self, seconds, action):
        (timer := threading.Timer(seconds, action)).start()
        self.background.append(timer)

    def kill_daemon(self):
        index = self.random.randrange(1, len(self.daemons))  # the first lives on, to show its memory
        self.daemons[index].process.kill()
        self.daemons[index] = self.world.daemon()

    def kill_workers(self):
        for worker in psutil.Process(self.random.choice(self.daemons).process.pid).children():
            signal_quietly(worker, signal.SIGKILL)

    def freeze(self):
        daemon = psutil.Process(self.random.choice(self.daemons).process.pid)
        frozen = [daemon, *daemon.children()]
        for process in frozen:
            signal_quietly(process, signal.SIGSTOP)
        self.later(LEASE.total_seconds() + 3, lambda: [signal_quietly(process, signal.SIGCONT) for process in frozen])

    def restart_postgres(self):
        self.memory.append(round(psutil.Process(self.daemons[0].process.pid).memory_info().rss / 2**20))
        self.postgres.stop()
        self.postgres.start()

    def cut_connections(self, which="datid > 0"):
        self.world.sql(
            f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE pid <> pg_backend_pid() AND {which}"
        )

    def freeze_proxy(self):
        self.proxy.freeze()
        self.later(20, self.proxy.drop_frozen)

    def go_read_only(self):
        """The daemons' connections stay read-only afterwards, as those to a demoted server do. The agent's are cut."""
        self.world.sql("ALTER DATABASE postgres SET default_transaction_read_only = on")
        self.cut_connections()
        time.sleep(3)
        with psycopg.connect(self.world.dsn, options="-c default_transaction_read_only=off") as admin:
            admin.execute("ALTER DATABASE postgres RESET default_transaction_read_only")
        self.cut_connections("datid > 0 AND application_name <> 'sweeper'")

    def poison_a_thread(self):
        """Its payload is nested too deeply to parse, its rows in the ledger are damaged, and then it is deleted."""
        thread, graph = f"poison-{time.monotonic_ns()}", agents.anything.compile(checkpointer=self.world.saver)
        self.asked_after[thread] = time.time()
        with suppress(psycopg.Error):
            graph.invoke({"payload": {"items": json.loads("[" * 210 + "]" * 210)}}, self.world.on(thread))
        time.sleep(2)
        self.world.tables.damage_wait(thread)
        time.sleep(1)
        for table in ("checkpoint_writes", "checkpoints"):
            self.world.sql(f"DELETE FROM {table} WHERE thread_id = %s", thread)

    def lose_writes(self):
        """A cut seldom falls in the middle of the agent's run, so this does what it would."""
        self.lossy_until = time.monotonic() + 3

    def lossy(self, write):
        chance = random.Random(self.seed)

        @wraps(write)  # LangGraph reads its signature
        def attempt(config, *args, **kwargs):
            try:
                if time.monotonic() < self.lossy_until and chance.random() < 0.2:
                    raise psycopg.OperationalError("the connection was cut")
                return write(config, *args, **kwargs)
            except psycopg.Error:
                self.lost[config["configurable"]["thread_id"]] += 1
                raise

        return attempt

    def fail_receiver(self):
        self.receiver.reply = lambda *_: 503
        self.later(3, lambda: setattr(self.receiver, "reply", lambda *_: 200))

    # The verdict

    def unfinished(self):
        return self.world.tables.unfinished(NAGGED)

    def verify(self):
        world = self.world
        with suppress(AssertionError):
            eventually(lambda: not (self.unfinished() or time.sleep(2) or self.unfinished()), 300)
        left = [(row, world.story(thread)) for thread, row in self.unfinished()]
        assert not left, f"never finished: {left}"
        assert world.attention() == {}
        ids, arrived = defaultdict(set), {}  # by question and action; when the first copy came
        for request in self.receiver.requests:
            event = json.loads(request.body)
            step = event["data"]["interrupt_id"], event["type"].removeprefix("sweeper.")
            ids[step].add(request.headers["webhook-id"])
            assert request.at >= self.asked_after[event["data"]["thread_id"]] + REMIND, f"an early notice: {event}"
            if request.status == 200:
                arrived.setdefault(step, request.at)
        assert all(len(given) == 1 for given in ids.values()), "one step was sent under two ids"
        counts = Counter()
        for thread, name in self.threads.items():
            state = self.graphs[name].get_state(world.on(thread))
            if name == NAGGED:
                assert world.effects(thread) == [], thread
                for question in state.interrupts:
                    assert (question.id, "remind") in arrived, f"a missed reminder on {thread}"
                    counts["reminders that had to arrive"] += 1
            elif state.values:
                counts += self.verify_thread(thread, name, state, arrived)
        return counts

    def verify_thread(self, thread, name, state, arrived):
        assert not state.next, thread
        answers = dict(item.split("=") for item in state.values["log"] if "=" in item)
        assert sorted(answers) == sorted(QUESTIONS[name]), thread
        effects = {effect for effect in self.world.effects(thread) if "=" in effect}
        assert effects <= {f"{label}={answer}" for label, answer in answers.items()}, f"two outcomes on {thread}"
        audit, recorded = self.world.audit(thread), {}
        counts = Counter(WINNERS[answer.split()[0]] for answer in answers.values())
        for entry in audit:
            if (entry.action, entry.outcome) == ("reject", "done"):
                assert entry.answer["q"] not in recorded, f"two decisions on {thread}"
                recorded[entry.answer["q"]] = "timeout"
                assert entry.waited_seconds >= REJECT and entry.at.timestamp() >= self.asked_after[thread] + REJECT
                assert (entry.interrupt_id, "reject") in arrived, f"a lost notice on {thread}"
                if name == WARNED:
                    warned_at = arrived.get((entry.interrupt_id, "remind"), math.inf)
                    assert warned_at < entry.at.timestamp(), f"a timeout with no warning on {thread}"
                    counts["reminders that had to arrive"] += 1
            elif (entry.action, entry.outcome) == ("remind", "sent"):
                assert (entry.interrupt_id, "remind") in arrived, f"a lost reminder on {thread}"
        withdrawn = Counter(entry.interrupt_id for entry in audit if entry.outcome == "withdrawn")
        for entry in audit:
            if (entry.action, entry.outcome) == ("answer", "answered") and entry.answer:
                withdrawn[entry.interrupt_id] -= 1
                if withdrawn[entry.interrupt_id] < 0:
                    assert recorded.setdefault(entry.answer.split()[1], entry.answer) == entry.answer, thread
        assert recorded == answers, f"the audit and the graph disagree on {thread}: {recorded} {answers}"
        return counts


def signal_quietly(process, number):
    with suppress(psutil.NoSuchProcess):
        process.send_signal(number)


def soak(seconds, seed):
    with (
        tempfile.TemporaryDirectory() as folder,
        ScratchServer("fsync=off") as postgres,
        Receiver() as receiver,
        World(postgres.dsn, Path(folder)) as world,
    ):
        world.saver.setup()
        trial = Soak(postgres, world, receiver, seed)
        faults = trial.run(seconds)
        return {"faults": dict(faults), "threads": len(trial.threads), **trial.verify(), "MiB": trial.memory}


if __name__ == "__main__":
    logging.getLogger("psycopg.pool").setLevel(logging.ERROR)  # it would report every fault
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seconds", type=int, default=300)
    parser.add_argument("--seed", type=int, default=1)
    print(json.dumps(soak(**vars(parser.parse_args()))))
