"""Workers for engines that run inside a test, forked from a process that has imported LangGraph already.

A worker that starts from nothing takes three seconds to import it, which would double the time of the tests. Daemons
that the tests run as processes start their workers in the real way.
"""

import multiprocessing
import os
import runpy
import sys
from multiprocessing.reduction import DupFd

PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload([__name__, "tests.preloaded"])


class ForkedWorker:
    """As much of `subprocess.Popen` as `sweeper.runners.workers` uses."""

    def __init__(self, command, pass_fds, **_):
        module = command[command.index("-m") + 1]
        self._process = PROCESSES.Process(target=_run, args=(module, [*map(_Passed, (2, *pass_fds))], dict(os.environ)))
        self._process.start()
        self.pid, self.wait = self._process.pid, self._process.join
        while self.poll() is None and os.getpgid(self.pid) != self.pid:  # or killing its group would miss it
            self.wait(0.002)

    def poll(self):
        return self._process.exitcode


class _Passed:
    """A file descriptor that is sent along when the process starts."""

    def __init__(self, number):
        self._number = number

    def __reduce__(self):
        return _received, (DupFd(self._number),)


def _received(sent):
    return sent.detach()


def _run(module, descriptors, environment):
    os.setsid()
    errors, *passed = descriptors
    os.dup2(errors, 1), os.dup2(errors, 2)
    os.environ.clear()
    os.environ.update(environment)
    sys.argv[1:] = map(str, passed)
    runpy.run_module(module, run_name="__main__")
