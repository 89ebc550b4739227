"""Check the configuration against the graphs that it names, as soon as they are loaded."""

from collections.abc import Iterator, Mapping

from sweeper.errors import ConfigError
from sweeper.graph.inventory import Inventory
from sweeper.graph.loading import LoadedGraph
from sweeper.model import GraphNotes
from sweeper.policy.schema import Config


def check_config(config: Config, graphs: Mapping[str, LoadedGraph]) -> GraphNotes:
    """Raises `ConfigError` for a name that is certainly misspelt, because it would protect nothing."""
    faults, warnings = [], [warning for name, loaded in graphs.items() for warning in _warnings(config, name, loaded)]
    named = [(f"graphs.{name}.interrupt_before", g.spec.interrupt_before, [name]) for name, g in graphs.items()]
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
    return GraphNotes([name for name, loaded in graphs.items() if loaded.is_builder], warnings)


def _warnings(config: Config, name: str, loaded: LoadedGraph) -> Iterator[str]:
    spec = loaded.spec
    if loaded.sample_fault:
        yield (
            f"graphs.{name}: called without a thread, the factory raised {loaded.sample_fault}; that does no harm if "
            "it needs a thread's values, but the names under never_run could not be checked"
        )
    answers = any(
        (p.choices or (p.final and p.final.action != "expire")) and name in config.graphs_of(p) for p in config.policies
    )
    has_context = spec.context is not None or spec.context_from or spec.hook
    if answers and loaded.graph and loaded.graph.context_schema and not has_context:
        yield (
            f"graphs.{name} has a context_schema, but a timeout's run would have no context, because LangGraph does "
            "not store it; give the graph `context`, `context_from` or a `hook`"
        )
