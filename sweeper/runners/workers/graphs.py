"""Turn what the configuration names into a graph on our saver, with what its runs need."""

import inspect
import typing
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from langgraph.graph import StateGraph
from langgraph.pregel import Pregel
from langgraph.store.base import BaseStore

from sweeper.base.errors import ConfigError, NotBuilt, Refused, describe
from sweeper.base.importing import resolve
from sweeper.base.model import ALL_NODES, Cause, Order, Thread
from sweeper.graph import internals
from sweeper.graph.handle import plain_class
from sweeper.graph.internals import Graph
from sweeper.graph.inventory import Inventory
from sweeper.graph.loop_thread import LoopThread, asked_for
from sweeper.graph.options import NO_CONTEXT, NO_STORE, Options, OptionSource, stored_state
from sweeper.policy import schema
from sweeper.policy.schema import Config
from sweeper.sources import Reader
from sweeper.sources.savers import is_sync_only

_NO_BREAKPOINTS = (
    "this is a builder, so a run would go through any breakpoint that the agent compiles it with; add those to the "
    "graph as `interrupt_before: [NODE]` or `interrupt_after: [NODE]`, or `interrupt_before: []` if there are none"
)


class Prepared(NamedTuple):
    """A graph as one thread needs it."""

    graph: Graph
    is_async: bool
    options: Callable[[Thread], Options]


class LoadedGraph:
    """One entry of `graphs:`. `given` takes the place of what it would import. Raises `ConfigError`.

    A factory that takes `config` or `runtime` is called for each thread. It is also called once at the start, with
    no thread, to get a sample of its graph. It may well need a thread's values, so that call is allowed to fail.
    """

    def __init__(
        self, name: str, spec: schema.Graph, folder: Path, saver: Any, loop_thread: LoopThread, given: Any = None
    ) -> None:
        self.spec, self._saver, self._loop_thread = spec, saver, loop_thread
        self.is_per_thread = self.is_builder = self._has_sync_saver = False
        self.graph: Graph | None = None  # the graph of every thread, or the sample
        self.sample_fault: str | None = None
        self._is_imported = given is None
        self.guarded_on: Any = None  # the ledger of its guard, if it has one
        try:
            self._source = resolve(str(spec.source), folder) if given is None else given
            self._store = self._open_store(folder)
            hook = resolve(spec.hook, folder) if spec.hook else None
            fixed = Options(spec.context, spec.configurable, spec.durability, {"recursion_limit": spec.recursion_limit})
            self.options = OptionSource(fixed, hook, loop_thread.wait_for)
            self._build_first()
        except ConfigError as error:
            raise ConfigError(f"graphs.{name}: {error}") from None
        except Exception as error:
            fault = f"{type(error).__name__}: {error}"
            raise ConfigError(f"graphs.{name}: building {spec.source} raised {fault}") from None

    def _open_store(self, folder: Path) -> BaseStore | None:
        if not self.spec.store:
            return None
        store: BaseStore | None = self._loop_thread.obtain(
            resolve(self.spec.store, folder), BaseStore, self._loop_thread.lifetime
        )
        if store is None:
            raise ConfigError(f"{self.spec.store} is not a store, nor a factory of one")
        return store

    def _build_first(self) -> None:
        config = {"configurable": dict(self.spec.configurable)}
        asked = asked_for(self._source) if callable(self._source) else {}
        self.is_per_thread = not {"config", "runtime"}.isdisjoint(asked.values())
        if not self.is_per_thread:
            self.graph = self.build(config, self.spec.context, self._loop_thread.lifetime)
            return
        offered = [name for name, wanted in asked.items() if wanted in ("checkpointer", "store", "config", "runtime")]
        inspect.signature(self._source).bind(**dict.fromkeys(offered))  # no thread could supply another argument
        try:
            with ExitStack() as scope:
                self.graph = self.build(config, self.spec.context, scope)
        except ConfigError:
            raise
        except Exception as error:
            self.sample_fault = describe(error)

    def build(self, config: Mapping[str, Any], context: Any, scope: ExitStack) -> Graph:
        """Call the factory, if the source is one. What it opens is closed with `scope`."""
        saver, store = self._saver, self._store
        runtime = internals.server_runtime(store, internals.coerced(_context_class(self._source), context))
        offered = {"checkpointer": saver, "store": store, "config": config, "runtime": runtime}
        found = self._loop_thread.obtain(self._source, StateGraph | Pregel, scope, **offered)
        if found is None:
            raise ConfigError(f"{self.spec.source} is not a builder, a compiled graph, or a factory of either")
        self.is_builder = isinstance(found, StateGraph)
        self.guarded_on = getattr(getattr(found, "session", None), "ledger", None)
        own = getattr(found, "checkpointer", None)
        self._has_sync_saver = own is not saver and is_sync_only(own)
        return attach(found, saver, store)

    @contextmanager
    def prepare(self, order: Order, reader: Reader, saver: Any) -> Iterator[Prepared]:
        """For one attempt. The `reader` and the sync `saver` are used only if the thread's values are needed."""
        options = self.options.once(order.context, partial(stored_state, saver, self.graph, order.thread_id))
        if self.graph and not self.is_per_thread:
            yield self._declared(self.graph, options)
            return
        scope = ExitStack()
        try:
            yield self._prepare_own(order, reader.read([order.thread_id], metadata=True)[0], options, scope)
        finally:
            with suppress(Exception):  # the run's outcome stands, however the factory's clean-up goes
                scope.close()

    def _prepare_own(
        self, order: Order, thread: Thread, options: Callable[[Thread], Options], scope: ExitStack
    ) -> Prepared:
        try:
            graph = self.build(options(thread).config(thread), options(thread).context, scope)
        except Exception as error:
            if order.must_fit or not (order.close and self.graph):
                raise NotBuilt(f"building the graph for this thread raised {describe(error)}") from error
            graph = self.graph  # closing needs only the state's reducers, which the sample has too
        return self._declared(graph, options)

    def _declared(self, graph: Graph, options: Callable[[Thread], Options]) -> Prepared:
        for fault in self.undeclared(graph):
            raise Refused(Cause.WRONG_GRAPH, fault)
        return Prepared(graph, self.is_async, options)

    def undeclared(self, graph: Graph) -> Iterator[str]:
        spec = self.spec
        has_breakpoints = not {"interrupt_before", "interrupt_after"}.isdisjoint(spec.model_fields_set)
        if self.is_builder and self._is_imported and not has_breakpoints:
            yield _NO_BREAKPOINTS
        if graph.context_schema and spec.context is None and not (spec.context_from or spec.hook or not spec.source):
            yield NO_CONTEXT

    @property
    def is_async(self) -> bool:
        """An agent with a sync saver can only call `invoke`. Any other graph gets `ainvoke`, which runs all nodes."""
        return self.spec.call == "ainvoke" if self.spec.call else not self._has_sync_saver


def attach(found: Any, saver: Any, store: BaseStore | None = None) -> Graph:
    """A builder compiled, or a compiled graph without its guard and its own checkpointer."""
    graph = found.compile(checkpointer=saver) if isinstance(found, StateGraph) else found
    attached: Graph = internals.clone(graph, plain_class(graph), checkpointer=saver, store=store or graph.store)
    return attached


def _context_class(factory: Any) -> Any:
    """The T of a parameter that is annotated `ServerRuntime[T]`."""
    with suppress(Exception):  # a hint may name something that is imported only for type checkers
        hints = typing.get_type_hints(factory)
        name = next(name for name, wanted in asked_for(factory).items() if wanted == "runtime")
        return next(kind for kind in typing.get_args(hints[name]) if isinstance(kind, type))
    return None


def check_config(config: Config, graphs: Mapping[str, LoadedGraph]) -> list[str]:
    """Gives warnings. Raises `ConfigError` for all that is undeclared, and for names that would protect nothing."""
    run = {name for policy in config.policies if policy.final or policy.choices for name in config.graphs_of(policy)}
    used = ((name, g) for name, g in graphs.items() if name in run)
    faults = [f"graphs.{name}: {fault}" for name, g in used if g.graph for fault in g.undeclared(g.graph)]
    warnings = [
        f"graphs.{name}: called without a thread, the factory raised {loaded.sample_fault}; that does no harm if it "
        "needs a thread's values, but the names under never_run could not be checked"
        for name, loaded in graphs.items()
        if loaded.sample_fault
    ]
    for name, loaded in graphs.items():
        if (
            name in run
            and loaded.graph
            and not loaded.graph.store
            and (users := Inventory.of(loaded.graph).store_users)
        ):
            warnings.append(f"graphs.{name} has no store, which {', '.join(sorted(users)[:5])} may need. {NO_STORE}")
    named: list[tuple[str, Collection[str], list[str]]]
    named = [(f"graphs.{name}.interrupt_before", g.spec.interrupt_before, [name]) for name, g in graphs.items()]
    named += [(f"graphs.{name}.repeatable", {*config.repeatable(name)} - {ALL_NODES}, [name]) for name in graphs]
    named += [(f"policy {p.name}: never_run", p.forbidden_names, config.graphs_of(p)) for p in config.policies]
    for where, names, owners in named:
        if not (names and (samples := [graph for name in owners if name in graphs and (graph := graphs[name].graph)])):
            continue
        inventory = Inventory.of(*samples)
        if fault := inventory.lacks(names):
            if inventory.is_complete and all(name in graphs and not graphs[name].is_per_thread for name in owners):
                faults.append(f"{where}: {fault}")
            else:
                warnings.append(f"{where}: {fault}. Parts of the graph are made as it runs, so check the spelling")
    for name, loaded in graphs.items():
        nodes = loaded.graph.nodes.keys() if loaded.graph and not loaded.is_per_thread else None
        if nodes is not None and (stray := sorted(set(loaded.spec.interrupt_after) - nodes)):
            faults.append(f'graphs.{name}.interrupt_after: the graph has no top-level node named "{stray[0]}"')
    if faults:
        raise ConfigError("\n".join(faults))
    return warnings
