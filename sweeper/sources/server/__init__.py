"""Threads in Agent Server, whose database is not ours to read.

The daemon asks the server's API, and the guard reads through the saver that the server gives the graph. Both get a
list of checkpoints (`checkpoints.py`). The API shows less than a saver does: it has no answers, and nothing of a graph
that a tool calls. So for a guarded graph the daemon asks the guard for that list (`view.py`), and both then name every
wait alike. For any other graph it makes do with what the API shows (`states.py`).
"""

from sweeper.sources import Store

STORE = Store(
    name="Agent Server",
    package=__name__,
    savers=(f"{__name__}.savers.ServerSaver",),
)
DATABASE = "server"  # in the `Identity` of such a store
