"""What we rely on of LangGraph's private parts, beyond what sweeper/graph/self_check.py proves in each process."""

import inspect

import pytest
from langgraph.checkpoint.base import WRITES_IDX_MAP
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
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


def test_a_factorys_runtime_and_a_nodes_context_are_made_as_langgraph_makes_them():
    context = internals.coerced(agents.Context, {"region": "eu"})
    assert internals.server_runtime(None, context).execution_runtime.context == agents.Context("eu")


def noting(loops):
    class Saver(InMemorySaver):
        def get_tuple(self, config):
            loops.append(internals.loading_loop())
            return super().get_tuple(config)

    return Saver()


@pytest.mark.parametrize("by_id", [True, False])
def test_an_answer_is_seen_to_be_handed_over_only_if_it_fits_the_schema(by_id):
    loops, handovers = [], []

    def gate(state):
        loops[-1].watch_handovers(*loops[-1].task_ids, handovers.append)
        interrupt("asked", response_schema=int)

    graph, config = agents.chain(gate=gate).compile(checkpointer=noting(loops)), {"configurable": {"thread_id": "t"}}
    (question,) = graph.invoke({}, config)["__interrupt__"]
    with pytest.raises(ValueError, match="valid integer"):
        graph.invoke(Command(resume={question.id: "many"} if by_id else "many"), config)
    assert handovers == []
    graph.invoke(Command(resume={question.id: 3} if by_id else 3), config)
    assert handovers == [0]
