"""A small pool of long-lived worker processes. The daemon itself never imports or runs a graph."""

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from multiprocessing import Pipe
from typing import cast

from sweeper.base.errors import ConfigError, Refused
from sweeper.base.logs import is_quiet, log
from sweeper.base.model import Cause, GraphNotes, Order, Outcome, Result
from sweeper.policy.durations import spell
from sweeper.policy.schema import Config
from sweeper.runners import Runner

GROW_AFTER = 0.5  # seconds for which orders must have queued without a break, before another worker starts
STOP_SECONDS = 10.0


class Worker(Runner):
    """The `Runner` that hands orders to one worker process, and kills it if a step takes too long."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._channel, theirs = Pipe()
        lifeline, self._lifeline = os.pipe()
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "sweeper.runners.workers.process", str(theirs.fileno()), str(lifeline)],
            pass_fds=(theirs.fileno(), lifeline),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL if is_quiet() else 2,  # what a node prints is no result of ours
            start_new_session=True,
        )
        theirs.close()
        os.close(lifeline)
        self._mutex = threading.Lock()
        self._killed = self.has_outgrown = False

    def load(self) -> GraphNotes:
        """Wait for the graphs. Raises `ConfigError`."""
        limit = self._config.resume.import_timeout
        names = ", ".join(str(graph.source) for graph in self._config.graphs.values() if graph.source)
        reply: str | GraphNotes = (
            f"importing {names} did not finish in {spell(limit)}; a module that connects or serves when it "
            "is imported needs a factory, and a slow one a longer resume.import_timeout"
        )
        try:
            self._channel.send((self._config, is_quiet()))
            if self._channel.poll(limit.total_seconds()):
                reply = self._channel.recv()
        except (EOFError, OSError):
            reply = f"importing {names} ended the worker process"
        except BaseException:  # the daemon has been told to stop
            self.kill()
            raise
        if isinstance(reply, str):
            self.kill()
            raise ConfigError(reply)
        return reply

    @property
    def alive(self) -> bool:
        return not self._killed and self._process.poll() is None

    def carry_out(self, orders: Sequence[Order]) -> Result:
        return self._ask(orders, only_check=False)

    def check(self, orders: Sequence[Order]) -> Result:
        return self._ask(orders, only_check=True)

    def _ask(self, orders: Sequence[Order], only_check: bool) -> Result:
        limit = self._config.step_limit(orders[0].graph)
        try:
            self._channel.send((list(orders), only_check))
            while self._channel.poll(limit.total_seconds()):
                if reply := self._channel.recv():  # None says that the run has made progress
                    result, self.has_outgrown = cast(tuple[Result, bool], reply)
                    return result
            detail = f"the run was killed after {spell(limit)} in one step (resume.timeout)"
        except (EOFError, OSError):
            detail = "the worker process died during the run"
        self.kill()
        return Result(Outcome.FAILED, Cause.STUCK, detail)

    def end_run_early(self) -> None:
        """At the end of its step."""
        with self._mutex:
            if self.alive:
                os.kill(self._process.pid, signal.SIGTERM)

    def stop(self) -> None:
        """Let it leave its context managers, and send its traces, first."""
        with suppress(OSError):
            self._channel.send(None)
            self._channel.poll(STOP_SECONDS)
        self.kill()

    def kill(self) -> None:
        with self._mutex:
            if not self._killed:
                self._killed = True
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(self._process.pid, signal.SIGKILL)
                self._process.wait()
                os.close(self._lifeline)


class Pool(Runner):
    """One worker starts at once, which proves that the graphs load. The rest start when they are needed."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._changed = threading.Condition()
        self._idle: list[Worker] = []
        self._starting: set[Worker] = set()
        self._busy: set[Worker] = set()
        self._waiting = 0
        self._queue_since = 0.0
        self._error: ConfigError | None = None
        self._closed = False
        if any(graph.source for graph in config.graphs.values()):
            first = Worker(config)
            self.notes = first.load()
            self._idle.append(first)

    @contextmanager
    def reserve(self) -> Iterator[Worker | None]:
        """None if the pool is closed first. Raises `Refused` if the graphs no longer load."""
        if (worker := self._take()) is None:
            yield None
            return
        try:
            yield worker
        finally:
            with self._changed:
                self._busy.discard(worker)
                keep = worker.alive and not (self._closed or worker.has_outgrown)
                if keep:
                    self._idle.append(worker)
                elif not (self._closed or self._idle or self._starting):
                    self._start()
                self._changed.notify()
            if worker.has_outgrown:
                log.warning("replacing a worker", detail="it has grown past resume.max_growth_mib; a graph may leak")
            if not keep:
                worker.stop()

    def carry_out(self, orders: Sequence[Order]) -> Result:
        with self.reserve() as worker:
            return worker.carry_out(orders) if worker else Result(Outcome.BUSY)

    def check(self, orders: Sequence[Order]) -> Result:
        with self.reserve() as worker:
            return worker.check(orders) if worker else Result(Outcome.BUSY)

    def _take(self) -> Worker | None:
        with self._changed:
            self._error = None
            self._queue_since = self._queue_since if self._waiting else time.monotonic()
            self._waiting += 1
            try:
                while not (self._closed or (self._error and not self._idle)):
                    if self._idle:
                        if (worker := self._idle.pop()).alive:
                            self._busy.add(worker)
                            return worker
                        worker.kill()
                    elif len(self._starting) < self._wanted():
                        self._start()
                    else:
                        self._changed.wait(GROW_AFTER)
            finally:
                self._waiting -= 1
            if self._closed:
                return None
            raise Refused(Cause.WRONG_GRAPH, str(self._error))

    def _wanted(self) -> int:
        """How many should be starting. Importing takes seconds of CPU from the runs, so the pool grows gradually."""
        if self._busy and time.monotonic() < self._queue_since + GROW_AFTER:
            return 0
        return min(self._waiting, self._config.resume.workers - len(self._busy), max(1, len(self._busy) // 2))

    def _start(self) -> None:
        worker = Worker(self._config)
        self._starting.add(worker)
        threading.Thread(target=self._load, args=(worker,), daemon=True).start()

    def _load(self, worker: Worker) -> None:
        error = None
        try:
            worker.load()
        except ConfigError as failure:
            error = failure
        with self._changed:
            self._starting.discard(worker)
            self._error = error
            self._idle += [] if error or self._closed else [worker]
            self._changed.notify_all()

    def close(self) -> None:
        """Workers that are busy end when their runs' steps do."""
        with self._changed:
            self._closed = True
            for worker in self._busy:
                worker.end_run_early()
            idle, starting, self._idle = self._idle, list(self._starting), []
            self._changed.notify_all()
        for worker in starting:
            worker.kill()
        for worker in idle:
            worker.stop()
