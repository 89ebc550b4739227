"""The guard: one line in the agent service, after which a wait gets a person's decision or a timeout's, never both."""

from functools import cache
from typing import Any, Literal, TypeVar, cast

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.pregel import Pregel

from sweeper.agent.guarded import Guarded
from sweeper.agent.served import Served
from sweeper.agent.session import GuardSession, shared_ledger
from sweeper.base.signing import SHORTEST_SECRET, TOO_SHORT
from sweeper.graph import internals
from sweeper.graph.handle import plain_class
from sweeper.graph.self_check import require_working_hooks
from sweeper.sources.savers import support_of

G = TypeVar("G")


def guard(
    graph: G,
    ledger_dsn: str,
    *,
    schema: str = "sweeper",
    wait: float | None = None,
    on_input: Literal["supersede", "refuse"] = "supersede",
    secret: str | None = None,
) -> G:
    """The same graph, which now raises `AlreadyDecided` for an answer that comes too late.

    Args:
        graph: compiled with a Postgres, SQLite or Redis saver, sync or async. One on a memory saver, as in your
            tests, is returned as it is, since no sweeper can reach it.
        ledger_dsn: the daemon's `database.ledger_dsn` or, if it has none, its `database.dsn`. For an
            embedded ledger, `sweeper doctor` prints it.
        schema: the daemon's `database.ledger_schema`.
        wait: seconds to queue behind another run or a person's decision, or for one of this process's 64 locks,
            before raising `GuardUnavailable`. With 0 the guard tries once. The default is 75. With a `secret`
            it is 10, because Agent Server cannot start a decision's run while this one waits for it.
        on_input: what new input does to an open question that nobody has decided. "supersede" drops the question,
            as LangGraph does. "refuse" raises `StillWaiting`, and leaves the thread as it is.
        secret: for a graph that Agent Server or Aegra runs, and gives its saver. It is the graph's `secret` in the
            daemon's configuration.
    """
    if on_input not in ("supersede", "refuse"):
        raise ValueError(f'on_input must be "supersede" or "refuse", not {on_input!r}')
    if secret is not None:
        if len(secret := secret.strip()) < SHORTEST_SECRET:
            raise ValueError(f"whoever guesses the secret can decide as anybody; {TOO_SHORT}")
        if not isinstance(graph, Pregel):
            raise TypeError("expected a compiled graph; write guard(builder.compile(), ...)")
    elif isinstance(getattr(graph, "checkpointer", None), InMemorySaver):
        return graph
    else:
        support_of(getattr(graph, "checkpointer", None))
    require_working_hooks()
    wait = (10 if secret else 75) if wait is None else wait
    compiled, session = cast(Any, graph), _session(ledger_dsn, schema, wait, on_input == "refuse")
    guarded = internals.clone(compiled, _guarded_class(plain_class(compiled), session, secret))
    session.adopt(guarded, has_saver=not secret)
    return cast(G, guarded)


@cache
def _session(dsn: str, schema: str, wait: float, refuses_input: bool) -> GuardSession:
    return GuardSession(shared_ledger(dsn, schema), wait, refuses_input)


@cache
def _guarded_class(base: type, session: GuardSession, secret: str | None) -> type:
    """The session belongs to the class, so it survives `with_config` and every other copy."""
    own = {"unguarded_class": base, "session": session, "_secret": secret}
    return type(base.__name__, (Served if secret else Guarded, base), own)
