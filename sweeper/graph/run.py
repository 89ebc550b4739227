"""One attempt to carry out orders on a thread: check, run, and look for the outcome. It knows nothing of the ledger.

Workers, `handle_resume`, `doctor` and `Rehearsal` all get their verdicts here.
"""

import os
import traceback
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any, Literal
from uuid import UUID, uuid4

from langgraph.checkpoint.base import CheckpointTuple
from langgraph.types import Command

from sweeper.base import errors
from sweeper.base.forks import end_if_forked
from sweeper.base.model import ABANDONED_AFTER, Cause, Key, Order, Outcome, Place, Result, State, Thread
from sweeper.graph import internals
from sweeper.graph.closing import Closing
from sweeper.graph.edges import bound_to_run, forbidden_route
from sweeper.graph.edited_calls import misfit
from sweeper.graph.handle import GraphHandle
from sweeper.graph.inventory import Inventory, takes_the_store
from sweeper.graph.node_blocker import Host, NodeBlocker
from sweeper.graph.options import NO_STORE, RUN_ID, Options
from sweeper.graph.position import GraphPosition
from sweeper.graph.provisional import Proof
from sweeper.graph.saver_hooks import LoadHooks, WriteBuffer, with_buffer, with_hooks
from sweeper.graph.self_check import require_working_hooks
from sweeper.graph.writes import Writes, check_updates, state_updates
from sweeper.questions.answers import check_answer
from sweeper.questions.facts import shown_digest
from sweeper.sources.rows import TRIP_MARK, mark_of
from sweeper.sources.savers import is_outage

# What an exception's text holds -> the setting that cures it.
_CURES = {
    "async": "If some of the graph is only sync or only async, set its `call` to `invoke` or `ainvoke`.",
    "_put_checkpoint_fut": "If the graph runs one with checkpointer=False, set its `durability` to `async`.",
}
_NOT_BUILT = "If the factory needs a value that the thread lacks, give it under `configurable`, or list another graph."
_NOT_APPROVED = "This was not run, because nobody has approved it."
_AFTER_A_TRIP = {
    "ended": "The run was stopped before it, and has been closed so that no resume can start it",
    "standing": "The thread stands before it, so end its run with update_state(config, None, as_node=END)",
    "unchanged": "Nothing was stored, so the question is open",
}


class Run:
    """Its checks raise `Refused`, or `Busy` if the time is not right."""

    def __init__(self, handle: GraphHandle, orders: Sequence[Order], options: Callable[[Thread], Options]) -> None:
        require_working_hooks()
        self._handle, self._orders, self._run_id = handle, orders, UUID(orders[0].run_id or uuid4().hex)
        self._options: Callable[[Thread], Options] = lambda thread: replace(options(thread), run_id=self._run_id)
        self._pid = os.getpid()
        self._structure = internals.Structure.of(handle.graph)
        self._closes = orders[0].close
        self._never_run = {node for order in orders for node in order.never_run}
        self._before = {node for order in orders for node in order.interrupt_before}
        self._after = {node for order in orders for node in order.interrupt_after}
        self._position = self._look()
        self.thread = self._position.thread
        self.has_stored = False  # or may have
        self.cannot_be_read = False  # no node has read the answers, and none would in another run
        self.met_a_change = False  # that is so only because a question has changed
        self._checkpointed: dict[str, str] = {}  # namespace -> the last checkpoint that it has stored there
        self._tripped: str | None = None
        self.thread_after = self.thread  # as the tables show it when `carry_out` has ended
        self.host = Host()
        self.was_stopped = False  # at the end of a step, because the host asked for that
        self._failed: list[str] = []

    def _look(self) -> GraphPosition:
        return GraphPosition(self._handle, self._orders[0].thread_id, self._before, self._after)

    def check(self) -> None:
        """All that can be known without running any node."""
        if self._closes:
            if self._orders[0].must_fit:
                self._position.check_fit()
            self._closing(again=False)
            return
        thread, position = self.thread, self._position
        if any(wait.state is State.STUCK for wait in thread.waits):
            raise errors.Refused(
                Cause.TASK_FAILED, "another answer on this thread failed, and a resume would repeat it"
            )
        asked = [(order, wait) for order in self._orders if (wait := thread.wait(order.key))]
        for order, wait in asked:
            if wait.state is State.PAUSED:
                raise errors.Refused(Cause.BAD_ANSWER, "a breakpoint is never resumed")
            check_answer(order.means, order.answer, wait)
        check_updates(self._structure, position.check_fit(), self._updates(self._orders, again=False))
        position.check_answerable([wait for _, wait in asked])
        unfinished = thread.started - thread.routes.keys()
        if barred := {node for place, node in position.tasks.items() if place in unfinished} & self._never_run:
            detail = f'never_run names "{min(barred)}", which any resume runs again'
            raise errors.Refused(Cause.BAD_ANSWER, detail, "Name what follows the question instead.")
        # A parallel branch may have routed to a `never_run` node already. Answering the last question would start that
        # node, and we would report a person's approval as a fault of the policy.
        ends_step = self._never_run and len(asked) == len(thread.questions)
        if ends_step and (chosen := bound_to_run(self._handle.graph, thread, thread.routes) & self._never_run):
            detail = f'a parallel branch has routed to "{min(chosen)}", which never_run forbids this run to start'
            raise errors.Refused(Cause.BAD_ANSWER, detail)

    def foresee(self) -> Result:
        """The verdict ahead of the deadline: `check`, the context, and the hidden graphs that can be found."""
        self.check()
        if self._closes:
            return Result(Outcome.DONE)
        self._options(self.thread).context_for(graph := self._handle.graph)
        asking = sorted({str(wait.node) for wait in self.thread.questions} & graph.nodes.keys())
        for name in (name for name in asking if graph.store is None and takes_the_store(graph.nodes[name])):
            raise errors.Refused(Cause.BAD_VALUE, f'"{name}" takes a store, and the graph has none here', NO_STORE)
        if self._position.hidden:
            inventory = Inventory.of(self._handle.graph)
            if inventory.is_complete and (inner := inventory.graphs[1:]):
                self._position.check_hidden(inner)
        return Result(Outcome.DONE)

    def check_clock(self) -> None:
        """LangGraph takes the greatest id for the newest checkpoint, and ids come from the writer's clock."""
        if max(self.thread.heads.values(), default="") >= internals.new_checkpoint_id():
            detail = "the thread's newest checkpoint is ahead of this machine's clock, so ours would be lost"
            raise errors.Busy(detail, Cause.CLOCK_AHEAD)

    def check_is_quiet(self, now: datetime) -> None:
        """A task that has written nothing may be running in the agent right now."""
        thread, position = self.thread, self._position
        recent = not self._closes and thread.active_at is not None and now < thread.active_at + ABANDONED_AFTER
        if recent and any(wait.place.namespace in position.hidden for wait in thread.pauses):
            # Only the graph that loads can tell a breakpoint from a running node, so go down to it and no further.
            self._invoke(position, self._options(thread), None, Proof(position, {}, _keys(thread), only_looks=True))
        if any(wait.state is State.IN_FLIGHT for wait in thread.waits) or (recent and position.unstarted):
            raise errors.Busy("another branch of the thread may still be running")

    def check_repeats(self, begun: Collection[Key], order: Order) -> None:
        """Refuse to start again what has begun. `begun` are the questions whose nodes have been handed an answer."""
        position = self._position
        asking = (node for wait in self.thread.asking if wait.key in begun for node in position.nodes_around(wait))
        for node, error in {**dict.fromkeys(asking), **position.unfinished()}.items():
            if not (self._closes or order.may_repeat(node) or node in self._never_run):  # which cannot start
                how = f"has raised {error}" if error else "may have begun, and has not finished"
                raise errors.Refused(Cause.UNFINISHED, f'"{node}" {how}, so it is not started again')

    @property
    def newest_checkpoint(self) -> str | None:
        """Of those that it has stored, in the root or in a subgraph that has not finished."""
        live = {"", *self.thread_after.heads}
        return max((stored for namespace, stored in self._checkpointed.items() if namespace in live), default=None)

    def is_half_done(self) -> bool:
        """Whether a run on this thread may have stopped anywhere but at its end, a question or a breakpoint."""
        position = self._position
        position.check_fit()
        unapplied = position.tasks and not (position.held or self.thread.questions)
        return bool(position.unstarted or position.cut_short or position.hidden or unapplied)

    def carry_out(self, places: Mapping[Key, Place], orders: Sequence[Order], *, again: bool = False) -> Result:
        """Give `orders` their answers, or with none carry on from wherever the last run stopped.

        `places` says where each of this run's questions was asked, including those that have their answers already.
        """
        failure: BaseException | None = None
        try:
            if self._closes:
                closing = self._closing(again)
                self.has_stored, self._checkpointed = True, {"": ""}
                closing.store()
            else:
                self._resume(orders, again)
        except (Exception, SystemExit) as error:
            failure = error
        end_if_forked(self._pid, failure)
        after = self.thread_after = self._handle.reader.read([self.thread.id], None if self._never_run else ())[0]
        answered = [(order, places[order.key]) for order in self._orders]
        if node := self._tripped or forbidden_route(self._handle.graph, after, answered):
            is_open = all((wait := after.wait(key)) and wait.is_open for key in places)
            return tripped(node, "unchanged") if is_open and not self.has_stored else self.end_tripped(node)
        if failure:
            may_pass = self.has_stored and any(map(self._orders[0].may_repeat, self._failed))
            return replace(result_of(failure, self.has_stored), may_pass=may_pass)
        asked = {(place, key.ordinal) for key, place in places.items()}
        if any((wait.place, wait.ordinal) in asked for wait in after.waits):
            return Result(Outcome.FAILED, Cause.STUCK, "the graph ran, but the question is still open")
        if any(after.heads.get(name) == self.thread.heads.get(name, "") for name in self._checkpointed):
            detail = "the run's checkpoints did not become the thread's newest"
            return Result(Outcome.FAILED, Cause.STUCK, detail, "Check the clocks of both machines.")
        return Result(Outcome.DONE)

    def end_tripped(self, node: str) -> Result:
        """The answer is stored, and any resume would start that node. So the run is closed, if it can be."""
        order = replace(self._orders[0], update=None, tool_replies={"messages": _NOT_APPROVED})
        config = self._config(Options())
        config["metadata"][TRIP_MARK] = node
        try:
            self.host.before_write()
            Closing(self._handle, position := self._look(), [order], config, again=True).store()
        except Exception:  # the trip has to be recorded all the same
            return tripped(node, "standing")
        thread = position.thread
        dropped = {str(wait.node) for wait in thread.waits}.union(*thread.routes.values()) - self._never_run
        return tripped(node, "ended", dropped)

    def _config(self, options: Options) -> dict[str, Any]:
        config = options.config(self.thread)
        return config | {"metadata": config["metadata"] | mark_of(self._orders) | {RUN_ID: str(self._run_id)}}

    def _closing(self, again: bool) -> Closing:
        is_open = [order for order in self._orders if not again or self.thread.wait_or_detached(order.key)]
        return Closing(self._handle, self._position, is_open, self._config(Options(run_id=self._run_id)), again)

    def _resume(self, orders: Sequence[Order], again: bool) -> None:
        position, options = self._position, self._options(self.thread)
        # An answer that an earlier attempt stored with an error is replayed, and has to be read like a new one.
        asking = {wait.key for wait in self.thread.asking}
        answered = {order.key: order.shown for order in self._orders if order.key in asking}
        # A question from a graph without checkpoints could be skipped with no way for us to stop that graph.
        kept = {w.key for w in self.thread.asking if not answered or not position.has_own_id(w)} - answered.keys()
        proof = Proof(position, answered, kept, identify_by=self._orders[0].identify_by, confirm=self.host.confirm)
        answers = {order.interrupt_id: order.answer for order in orders}
        command: Command[Any] = Command(resume=answers, update=self._updates(orders, again) or None)
        for order in orders:
            wait = self.thread.wait(order.key)
            if wait and order.shown_digest not in (None, shown_digest(wait, order.shown)):
                self.cannot_be_read = True
                raise errors.Refused(Cause.BAD_VALUE, "the question has been asked again, with other values than shown")
            if wait and order.person and (argument := misfit(self._handle.graph, wait, order.answer)):
                self.cannot_be_read = True
                raise errors.Refused(
                    Cause.BAD_ANSWER, f"the tool does not take the value that was given for {argument}"
                )
        try:
            self._invoke(position, options, command if orders else None, proof)
        except Exception as error:
            is_passed_over = isinstance(error, errors.NotTaken) and not proof.has_handed_over
            self.met_a_change = isinstance(error, errors.Changed)
            self.cannot_be_read = is_passed_over or internals.is_invalid_answer(error)
            raise
        if proof.deferred and not self._tripped:
            position = self._look()
            position.check_fit()
            self._invoke(position, replace(options, run_id=uuid4()), None, Proof(position, {}, _keys(position.thread)))

    def _invoke(self, position: GraphPosition, options: Options, given: Command[Any] | None, proof: Proof) -> None:
        """Raises the reason why the run does not count, if there is one."""
        end_if_forked(self._pid)  # by a hook
        blocker = NodeBlocker(position, proof, self._never_run, self._before, self.host)
        buffer = WriteBuffer(lambda: proof.is_complete, self.host.before_write)
        seen: set[str] = set()

        def on_load(namespace: str, saved: CheckpointTuple | None) -> None:
            loop = internals.loading_loop()
            if loop is None or loop.thread_id != self.thread.id:
                return
            # The last look before nodes run: what is loaded must be what was checked.
            if namespace not in seen and namespace in position.loaded and not position.is_unchanged(namespace, saved):
                blocker.fail(errors.Moved())
            seen.add(namespace)
            blocker.on_load(namespace, loop)

        graph = self._handle.through(with_hooks(with_buffer(self._handle.saver, buffer), LoadHooks(on_load=on_load)))
        raised: BaseException | None = None
        context = options.context_for(graph)
        try:
            self._handle.call(
                graph,
                "invoke",
                given,
                {**self._config(options), "callbacks": [blocker, *options.passed_on.get("callbacks", ())]},
                context=context,
                durability=options.durability,
                interrupt_before=_breakpoints(graph.interrupt_before_nodes, self._before & graph.nodes.keys()),
                interrupt_after=_breakpoints(graph.interrupt_after_nodes, self._after & graph.nodes.keys()),
            )
        except (Exception, SystemExit) as error:
            raised = error
        self._tripped, self._failed = blocker.tripped, blocker.failed
        self.has_stored |= buffer.has_stored
        self._checkpointed |= buffer.checkpointed if buffer.has_stored else {}
        if fault := proof.verdict(raised or buffer.failure):
            raise fault
        if proof.deferred and not self._tripped and self.host.is_stopping():
            self.was_stopped = True
            raise errors.Busy("the run was stopped at the end of a step, and goes on from there")

    def _updates(self, orders: Sequence[Order], again: bool) -> Writes:
        return state_updates(self._structure, orders, self._position.caller_writes(), again)


def _keys(thread: Thread) -> Collection[Key]:
    return {wait.key for wait in thread.questions}


def _breakpoints(own: Any, added: set[str]) -> list[str] | None:
    """A call's breakpoints replace the graph's own."""
    return [*own, *added] if added and own != "*" else None


def tripped(name: str, thread: Literal["ended", "standing", "unchanged"], dropped: Collection[str] = ()) -> Result:
    """If the thread is unchanged, its question is open, and the attempt counts as one that has failed."""
    detail = f'the answer led to "{name}", which never_run forbids, so the graph may have read it as a yes'
    detail += f". {_AFTER_A_TRIP[thread]}"
    if dropped:
        detail += f". That has also dropped: {', '.join(sorted(dropped))}"
    return Result(Outcome.FAILED if thread == "unchanged" else Outcome.TRIPPED, Cause.TRIPPED, detail)


def result_of(error: BaseException, has_stored: bool = False) -> Result:
    """Once an answer is stored its run has to be finished, so whatever stops it then is a failure to try again."""
    text = _traceback(error)
    match error:
        case errors.Busy():
            return Result(Outcome.BUSY, error.cause, str(error))
        case errors.DatabaseError():
            return Result(Outcome.REFUSED, Cause.UNREACHABLE, str(error))
        case errors.UnsupportedVersion():
            return Result(Outcome.REFUSED, Cause.STUCK, str(error))
        case _ if is_outage(error):
            return Result(
                Outcome.REFUSED, Cause.UNREACHABLE, f"a database went away: {errors.describe(error)}", None, text
            )
        case errors.Refused() | errors.NotTaken() if has_stored:
            return Result(Outcome.FAILED, Cause.STUCK, f"the answer was taken, but then {error}", None, text)
        case errors.Refused():
            return replace(Result.refused(error), traceback=text)
        case errors.NotBuilt():
            return Result(Outcome.FAILED, Cause.WRONG_GRAPH, str(error), _NOT_BUILT, text)
        case errors.NotTaken():
            return Result(Outcome.FAILED, Cause.NOT_TAKEN, str(error))
    said = str(error).lower() if isinstance(error, RuntimeError | AttributeError) else ""
    cure = next((cure for sign, cure in _CURES.items() if sign in said), None)
    return Result(Outcome.FAILED, Cause.STUCK, f"the run raised {errors.describe(error)}", cure, text)


def _traceback(error: BaseException) -> str | None:
    """Of the user's exception. One of our own says all that there is to say, unless the user's caused it."""
    cause = error.__cause__ or error.__context__ if isinstance(error, errors.Refused | errors.NotBuilt) else error
    return "".join(traceback.format_exception(cause)) if cause else None
