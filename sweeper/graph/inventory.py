"""What a graph can run, found without running it: its nodes, `@task`s and tools, and the graphs that those call.

LangGraph knows only the subgraphs that are nodes, or that a node names directly. The rest is found by following what
the code refers to: closures, globals, containers and attributes. Code that builds or imports things as it runs can
reach more than is found, and the inventory says so.
"""

import dis
import re
import site
import sys
from collections import deque
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from inspect import signature
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from langchain_core.runnables import Runnable
from langchain_core.tools import BaseTool
from langgraph.graph import START, StateGraph
from langgraph.pregel import Pregel

from sweeper.graph.internals import Graph, TaskFunction

MOST_OBJECTS = 100_000
# Code that uses one of these names makes graphs, or gives a model other tools, while it runs.
_BUILDS = {"compile", "create_agent", "create_deep_agent", "create_react_agent", "entrypoint", "override", "get_tools"}
_FRAMEWORKS = {"langgraph", "langchain", "langchain_core", "deepagents"}
_INSTALLED = (*site.getsitepackages(), site.getusersitepackages())


@dataclass
class Inventory:
    """The graphs, nodes and tools that can be found from one graph without running it."""

    graphs: list[Graph] = field(default_factory=list)
    names: set[str] = field(default_factory=set)  # of nodes, `@task`s and tools
    tools: list[BaseTool] = field(default_factory=list)
    store_users: set[str] = field(default_factory=set)  # the functions that ask for the graph's store
    is_complete: bool = True
    _packages: set[str] = field(default_factory=set)  # those that define nodes or tools, wherever they are installed

    @classmethod
    def of(cls, *graphs: Graph) -> "Inventory":
        inventory, queue = cls(), deque[Any](graphs)
        seen: dict[int, Any] = {}  # holding each object keeps its id from being used again
        while queue and len(seen) < MOST_OBJECTS:
            if id(item := queue.popleft()) not in seen and not isinstance(item, str | bytes | int | float | None):
                seen[id(item)] = item
                with suppress(Exception):  # the user's objects may raise on any attribute
                    queue += inventory._visit(item)
        inventory.is_complete &= not queue
        return inventory

    def lacks(self, names: Collection[str]) -> str | None:
        """The fault, if any of the names was not found."""
        if unknown := sorted(set(names) - self.names):
            return f'the graph has no node or tool named "{unknown[0]}"; it has: {", ".join(sorted(self.names))}'
        return None

    def _visit(self, item: Any) -> Iterable[Any]:
        """Note what the object is, and give the objects that it refers to."""
        if isinstance(item, Runnable):
            functions = (getattr(item, name, None) for name in ("func", "afunc", "coroutine"))
            self._packages |= {_package(function) for function in functions if isinstance(function, FunctionType)}
        match item:
            case Pregel():
                self.graphs.append(item)
                self.names |= item.nodes.keys() - {START}
                return [node.bound for node in item.nodes.values()]
            case StateGraph():  # a builder that a node compiles
                self.names |= item.nodes.keys()
                return [node.runnable for node in item.nodes.values()]
            case BaseTool():
                self.names.add(item.name)
                self.tools.append(item)
            case TaskFunction():
                self.names.add(item.func.__name__)
                return [item.func]
            case FunctionType():
                return self._function(item)
            case MethodType():
                return [item.__func__, item.__self__]
            case partial():
                return [item.func, item.args, item.keywords]
            case dict() | list() | tuple() | set() | frozenset():
                return list(item.values() if isinstance(item, Mapping) else item)[:MOST_OBJECTS]
            case ModuleType():
                return []
        return self._attributes(item)

    def _function(self, function: FunctionType) -> Iterator[Any]:
        for cell in function.__closure__ or ():
            with suppress(ValueError):  # an empty cell
                yield cell.cell_contents
        yield from (function.__defaults__, function.__kwdefaults__, getattr(function, "__wrapped__", None))
        if not self._is_own(function):
            return
        codes = list(_with_inner(function.__code__))
        used = {name for code in codes for name in code.co_names}
        parameters = _parameters(function)
        if "store" in parameters or "get_store" in used or ("runtime" in parameters and "store" in used):
            self.store_users.add(function.__name__)
        steps = [step for code in codes for step in dis.get_instructions(code)]
        imports = any(step.opname == "IMPORT_NAME" for step in steps)
        loaded = {step.argval for step in steps if step.opname == "LOAD_GLOBAL"}
        self.is_complete &= not (imports or used & _BUILDS)
        for value in (function.__globals__[name] for name in loaded & function.__globals__.keys()):
            yield [vars(value).get(name) for name in used] if isinstance(value, ModuleType) else value

    def _attributes(self, item: Any) -> list[Any]:
        """Of the user's own objects and classes, of runnables and of middleware. A client hides no node."""
        kind = item if isinstance(item, type) else type(item)
        own = [base for base in kind.__mro__ if self._is_own(base)]
        holds_parts = isinstance(item, Runnable) or hasattr(kind, "wrap_tool_call")
        members = [getattr(value, "__func__", value) for base in own for value in vars(base).values()]
        attributes = getattr(item, "__dict__", {})
        return [*members, *(attributes.values() if own or holds_parts else [attributes.get("__wrapped__")])]

    def _is_own(self, definition: FunctionType | type) -> bool:
        """Whether a function or a class is the user's code, and not a library's."""
        if (package := _package(definition)) in _FRAMEWORKS or package in sys.stdlib_module_names:
            return False
        path = getattr(sys.modules.get(definition.__module__), "__file__", None) or ""
        return package in self._packages or not path.startswith(_INSTALLED)


def takes_the_store(node: Any) -> bool:
    """Whether LangGraph passes its store to this node's own function, which cannot do without."""
    functions = (getattr(node.bound, name, None) for name in ("func", "afunc"))
    asked = (
        signature(function).parameters.get("store") for function in functions if isinstance(function, FunctionType)
    )
    return any(parameter and not re.search("None|Optional", str(parameter)) for parameter in asked)


def _parameters(function: FunctionType) -> tuple[str, ...]:
    code = function.__code__
    return code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]


def _package(definition: FunctionType | type) -> str:
    return str(definition.__module__).partition(".")[0]


def _with_inner(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _with_inner(constant)
