"""One run of a graph on a timeout's behalf: checked, fenced, by id. It knows nothing of the ledger."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from langgraph.channels import LastValue
from langgraph.checkpoint.base import CheckpointTuple
from langgraph.graph import END
from langgraph.types import Command

from sweeper.checkpoints.rows import NULL_TASK, RESUME
from sweeper.errors import Refused
from sweeper.model import Attention, Order, Thread
from sweeper.resume.agent import Agent
from sweeper.resume.fence import Fence
from sweeper.resume.nodes import bound_to_run, unknown_nodes
from sweeper.resume.survey import Survey, Surveyor
from sweeper.resume.view import Lens, view

# Metadata that is LangGraph's own, or that belongs to the run that wrote it.
_NOT_PASSED_BACK = {"source", "step", "run_id", "actor"}


class Moved(Exception):
    """Somebody else has written to the thread since it was read."""


@dataclass(frozen=True)
class Options:
    """What LangGraph does not restore on a resume."""

    context: Any = None
    configurable: Mapping[str, Any] = field(default_factory=dict)
    durability: str = "sync"


def stored_values(thread: Thread) -> dict[str, Any]:
    """The configurable values and metadata that the agent ran the thread with. Only scalars are stored."""
    return {
        name: value
        for name, value in thread.metadata.items()
        if name not in _NOT_PASSED_BACK and isinstance(value, str | int | float)
    }


class Run:
    """Its methods raise `Refused` or `Moved` when a check fails."""

    def __init__(self, agent: Agent, orders: Sequence[Order], options: Callable[[Thread], Options]) -> None:
        self._agent, self._orders, self._options = agent, orders, options
        self._never_run = {node for order in orders for node in order.never_run}
        self._before = {node for order in orders for node in order.interrupt_before}
        self._after = {node for order in orders for node in order.interrupt_after}
        self._lens = Lens(verify=self._verify)
        self.tripped: str | None = None
        self._surveyor = Surveyor(agent, orders[0].thread_id, self._before, self._after)
        self.thread = self._surveyor.thread

    @cached_property
    def survey(self) -> Survey:
        if (survey := self._surveyor.survey(self._orders[0].close)) is None:
            raise Moved
        return survey

    @property
    def has_begun(self) -> bool:
        """If not, no node can have run."""
        return "" in self._lens.loaded

    def check(self) -> None:
        """What else must hold before the orders are decided."""
        if fault := unknown_nodes(self._agent.graph, self._never_run):
            raise Refused(Attention.WRONG_GRAPH, f"never_run: {fault}")
        self._updates(self._orders, again=False)
        waits = [wait for order in self._orders if (wait := self.thread.wait(order.key))]
        for wait in waits:
            if not self._orders[0].close:
                self.survey.check_addressable(wait)
            elif wait.place.namespace in self.survey.loaded and wait.node not in self.survey.tasks.values():
                raise Refused(Attention.WRONG_GRAPH, f'the graph does not stand at a node named "{wait.node}"')
        unfinished = self.thread.started - self.thread.routes.keys()
        if barred := {node for place, node in self.survey.tasks.items() if place in unfinished} & self._never_run:
            raise Refused(Attention.BAD_ANSWER, f'never_run names "{min(barred)}", which any resume runs again')
        # Ending the step would start it, and a trip would then take a person's approval for our mistake.
        ends_step = self._never_run and len(waits) == len(self.thread.questions)
        if ends_step and (chosen := bound_to_run(self._agent.graph, self.thread, self.thread.routes) & self._never_run):
            detail = f'a parallel branch has routed to "{min(chosen)}", which never_run forbids this run to start'
            raise Refused(Attention.BAD_ANSWER, detail)

    def is_half_done(self) -> bool:
        """Whether a run on this thread has stopped anywhere but at its end, a question or a breakpoint."""
        survey = self.survey
        unapplied = survey.tasks and not (survey.held or self.thread.questions)
        return bool(survey.unstarted or survey.cut_short or unapplied)

    def resume(self, orders: Sequence[Order], *, again: bool = False) -> None:
        """Answer by id. With no orders, carry on from wherever the last run stopped."""
        options = self._options(self.thread)
        answers = {order.interrupt_id: order.answer for order in orders}
        command: Command[Any] = Command(resume=answers, update=self._updates(orders, again) or None)
        fence = Fence(self._never_run, self._before, self.survey.held, self.survey.begun)
        graph = self._agent.through(view(self._agent.saver, self._lens))
        try:
            self._agent.call(
                graph,
                "invoke",
                command if orders else None,
                {**self._config(options.configurable), "callbacks": [fence] if fence.bars_anything else None},
                context=options.context,
                durability=options.durability,
                interrupt_before=_gates(graph.interrupt_before_nodes, self._before & graph.nodes.keys()),
                interrupt_after=_gates(graph.interrupt_after_nodes, self._after & graph.nodes.keys()),
            )
        finally:
            self.tripped = fence.tripped

    def close(self, *, again: bool = False) -> None:
        """End the run without running anything.

        `update_state(values)` would evaluate some node's edges, on a state that they never expected. So the
        update is stored as a `Command`'s is, and clearing the tasks applies it, in one new checkpoint.
        """
        agent, config = self._agent, self._config({})
        root = self.survey.loaded[""]
        assert root is not None
        agent.call(view(agent.saver, self._lens), "get_tuple", config)
        if updates := self._updates([o for o in self._orders if self.thread.wait(o.key)], again):
            agent.call(agent.saver, "put_writes", root.config, [*self.survey.caller_writes(), *updates], NULL_TASK)
        # Clearing applies the writes of finished siblings too, which may make further nodes due.
        for _ in range(5):
            agent.call(agent.graph, "update_state", config, None, as_node=END)
            if not agent.call(agent.graph, "get_state", config).tasks:
                return
        raise RuntimeError("the thread still has a node to run")

    def _config(self, configurable: Mapping[str, Any]) -> dict[str, Any]:
        stored = stored_values(self.thread)
        values = {**stored, **configurable, "thread_id": self.thread.id}
        return {"configurable": values, "metadata": {k: v for k, v in stored.items() if values[k] == v}}

    def _verify(self, namespace: str, loaded: CheckpointTuple | None) -> None:
        """The last look before nodes run: what is loaded must be what was checked."""
        if self.survey.loaded.get(namespace) and _mark(loaded) != _mark(self.survey.loaded[namespace]):
            raise Moved

    def _updates(self, orders: Sequence[Order], again: bool) -> list[tuple[str, Any]]:
        """Two values in one step for a channel with no reducer would make the thread unloadable."""
        stored = self.survey.caller_writes()
        updates: list[tuple[str, Any]] = []
        for name, value in (item for order in orders for item in (order.update or {}).items()):
            channel = self._agent.graph.channels.get(name)
            if channel is None:
                raise Refused(Attention.BAD_ANSWER, f'update: the graph\'s state has no "{name}"')
            earlier = [given for key, given in (*stored, *updates) if key == name]
            if isinstance(channel, LastValue) and earlier:
                if earlier != [value]:
                    raise Refused(Attention.BAD_ANSWER, f'update: "{name}" already has another value in this step')
            elif not (again and any(key == name for key, _ in stored)):
                updates.append((name, value))
        return updates


def _gates(own: Any, added: set[str]) -> list[str] | None:
    """A call's breakpoints replace the graph's own."""
    return [*own, *added] if added and own != "*" else None


def _mark(loaded: CheckpointTuple | None) -> object:
    """Enough of a checkpoint to tell whether anybody has written to it."""
    if loaded is None:
        return None
    return loaded.checkpoint["id"], sorted(
        (task, name, repr(value) if (task, name) == (NULL_TASK, RESUME) else len(value) if name == RESUME else 0)
        for task, name, value in loaded.pending_writes or ()
    )
