"""What the process that forks the tests' workers imports once for all of them."""

import gc
import importlib
from contextlib import suppress

for name in ("sweeper.runners.workers.jobs", "tests.runners.children", "tests.chat_agents", "deepagents"):
    with suppress(ImportError):  # the oldest LangGraph that we test with has no LangChain beside it
        importlib.import_module(name)
gc.freeze()  # or each child's first collection would copy all of this memory
