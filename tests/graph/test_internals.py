"""If one of these fails, LangGraph has changed something private that sweeper/graph/internals.py lists."""

import inspect

import pytest
from langgraph.checkpoint.base import WRITES_IDX_MAP
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
from langgraph.config import get_config
from langgraph.pregel import Pregel
from langgraph.types import Command, interrupt

from sweeper.graph import internals
from sweeper.sources import rows
from sweeper.sources.postgres.inspection import NEWEST_MIGRATION
from tests import agents


@pytest.mark.parametrize("saver", [PostgresSaver, AsyncPostgresSaver])
def test_the_savers_have_the_methods_that_we_call_and_override(saver):
    assert list(inspect.signature(saver._cursor).parameters) == ["self", "pipeline"]
    assert len(inspect.signature(getattr(saver, internals.LOAD_BLOBS)).parameters) == 2


def test_the_tables_are_as_we_read_them():
    assert len(PostgresSaver.MIGRATIONS) - 1 == NEWEST_MIGRATION
    assert WRITES_IDX_MAP.items() >= {rows.ERROR: -1, rows.INTERRUPT: -3, rows.RESUME: -4}.items()


def test_interrupt_ids_are_derived_as_we_derive_them():
    graph, config = agents.form.compile(checkpointer=InMemorySaver()), {"configurable": {"thread_id": "t"}}
    graph.invoke({}, config)
    (task,) = graph.get_state(config).tasks
    assert internals.interrupt_ids(internals.task_path("", "form", task.id), 0) == {task.interrupts[0].id}


def test_a_run_inside_a_node_can_be_told_from_one_outside():
    graph = agents.chain(look=lambda _: {"note": internals.is_nested(get_config())}).compile()
    assert graph.invoke({})["note"] is True
    assert not internals.is_nested(internals.effective_config(graph, {"configurable": {"thread_id": "t"}}))


def test_a_factorys_runtime_and_a_nodes_context_are_made_as_langgraph_makes_them():
    context = internals.coerced(agents.Context, {"region": "eu"})
    assert internals.server_runtime(None, context).execution_runtime.context == agents.Context("eu")


def noting(loops):
    class Saver(InMemorySaver):
        def get_tuple(self, config):
            loops.append(internals.loading_loop())
            return super().get_tuple(config)

    return Saver()


def test_a_saver_can_see_the_loading_graph_and_a_task_can_be_seen_to_read_its_answer():
    loops, reads = [], []

    def gate(state):
        (task_id,) = loops[-1].tasks
        internals.watch_answers(loops[-1], task_id, lambda *read: reads.append(read))
        interrupt("asked")

    graph, config = agents.chain(gate=gate).compile(checkpointer=noting(loops)), {"configurable": {"thread_id": "t"}}
    (question,) = graph.invoke({}, config)["__interrupt__"]
    graph.invoke(Command(resume={question.id: "yes"}), config)
    assert (reads, "gate" in internals.Structure.of(loops[-1]).nodes) == ([(0, question.value)], True)


@pytest.mark.parametrize("by_id", [True, False])
def test_an_answer_is_seen_to_be_handed_over_only_if_it_fits_the_schema(by_id):
    loops, handovers = [], []

    def gate(state):
        internals.watch_handovers(loops[-1], *loops[-1].tasks, handovers.append)
        interrupt("asked", response_schema=int)

    graph, config = agents.chain(gate=gate).compile(checkpointer=noting(loops)), {"configurable": {"thread_id": "t"}}
    (question,) = graph.invoke({}, config)["__interrupt__"]
    with pytest.raises(ValueError, match="valid integer"):
        graph.invoke(Command(resume={question.id: "many"} if by_id else "many"), config)
    assert handovers == []
    graph.invoke(Command(resume={question.id: 3} if by_id else 3), config)
    assert handovers == [0]


@pytest.mark.parametrize(
    ("method", "ends_in"),
    [
        ("invoke", "stream"),
        ("ainvoke", "astream"),
        ("update_state", "bulk_update_state"),
        ("aupdate_state", "abulk_update_state"),
    ],
)
def test_every_run_ends_in_a_method_that_the_guard_overrides(method, ends_in):
    assert f"self.{ends_in}(" in inspect.getsource(getattr(Pregel, method))
