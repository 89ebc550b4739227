"""What became of an order whose run has died.

Whoever holds a thread's lock and finds a `RUNNING` decision comes here: the next attempt, a guarded answer, or
guarded new input. All three first record what the tables prove. They differ only in what they do with the rest.
"""

from collections.abc import Callable, Sequence

from sweeper.base.model import AnswerEvidence, Order, Result, State, Thread
from sweeper.decisions import transitions
from sweeper.decisions.sealing import unsealed_order
from sweeper.graph.edges import forbidden_route
from sweeper.graph.handle import GraphHandle
from sweeper.graph.run import tripped
from sweeper.ledger import Ledger
from sweeper.ledger.records import Decision
from sweeper.sources.rows import TRIP_MARK


class Recovery:
    """Making one writes to the ledger: it supersedes or trips the decisions of which the tables prove that much.

    The others are left in `running`, because that is still their state, although no run is under way.
    """

    def __init__(
        self,
        ledger: Ledger,
        handle: GraphHandle,
        thread: Thread,
        dead: Sequence[Decision],
        end_tripped: Callable[[str], Result] = lambda node: tripped(node, "standing"),
    ) -> None:
        """Only a runner can close a thread. The guard bars runs on one that it finds before a forbidden node."""
        self._ledger, self._thread = ledger, thread
        self._evidence = handle.reader.evidence([(decision.key, decision.place) for decision in dead])
        given = ((d, unsealed_order(d.order, handle.decoder.unseal)) for d in dead if not d.order.close)
        lost = [decision for decision, order in given if _went_to_another(order, thread, self._evidence[order.key])]
        transitions.supersede(ledger, lost, "somebody answered without the guard")
        self.running = [decision for decision in dead if decision not in lost]
        self.tripped: Result | None = None
        closed_before = thread.metadata.get(TRIP_MARK) if thread.was_edited else None
        resumed = [(decision.order, decision.place) for decision in self.running if not decision.order.close]
        if resumed and closed_before:
            self.tripped = tripped(str(closed_before), "ended")
        elif node := forbidden_route(handle.graph, thread, resumed):
            self.tripped = end_tripped(node)
        if self.tripped:
            transitions.trip(ledger, self.running, None if closed_before else thread.head, self.tripped)
            self.running = []

    def needs_another_run(self, is_half_done: Callable[[], bool]) -> bool:
        """For the next attempt. Only the graph can tell whether a run stopped halfway, so that is asked last."""
        thread, is_asked = self._thread, any(self._thread.wait(decision.key) for decision in self.running)
        if self.running[0].order.close:
            return is_asked or bool(thread.was_edited and thread.pauses)
        answered_since = any(wait.state in (State.STUCK, State.IN_FLIGHT) for wait in thread.waits)
        taken_over = answered_since or any(evidence.restarted for evidence in self._evidence.values())
        return (is_half_done() and not taken_over) or is_asked

    def before_an_answer(self) -> None:
        """A run that died after it had reached the next question has nothing left to do."""
        if self._thread.questions and not self._thread.pauses:
            over = [d for d in self.running if not (d.order.close or self._thread.wait(d.key))]
            transitions.finish(self._ledger, over)

    def before_new_input(self) -> None:
        """New input takes the place of whatever a timeout's dead run had left to do."""
        transitions.supersede(self._ledger, [d for d in self.running if self._thread.wait(d.key)])
        transitions.finish(self._ledger, [d for d in self.running if not self._thread.wait(d.key)])


def _went_to_another(order: Order, thread: Thread, evidence: AnswerEvidence) -> bool:
    if evidence.stored:
        return evidence.stored != (order.answer,)
    return thread.wait(order.key) is None and not (evidence.answered and thread.head)
