"""The user's code may fork. A child that comes back into our code shares its parent's sockets and its decision."""

import os
import sys
import traceback
from contextlib import suppress


def end_if_forked(pid: int, error: BaseException | None = None) -> None:
    """End this process at once unless it is `pid`. `error` is what the user's code raised, and sets the exit code."""
    if os.getpid() == pid:
        return
    with suppress(OSError, ValueError):
        sys.stdout.flush()
    code = error.code if isinstance(error, SystemExit) else error
    os._exit(code if isinstance(code, int) else int(code is not None))


def end_children_of_pool_threads() -> None:
    """Under `ainvoke`, a sync node runs in a thread pool. Its child would return there, and wait for work for ever."""
    pid = os.getpid()

    def in_child() -> None:
        for frame, _ in traceback.walk_stack(sys._getframe()):
            if frame.f_globals.get("__name__") == "concurrent.futures.thread" and frame.f_code.co_name == "run":
                frame.f_locals["self"].future.add_done_callback(lambda done: end_if_forked(pid, done.exception()))

    os.register_at_fork(after_in_child=in_child)
