"""Timeouts, reminders and backlog metrics for LangGraph threads that wait for a person.

The names here and `sweeper.testing` are the whole Python API. Everything else is internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from sweeper.base.errors import AlreadyDecided, GuardUnavailable, NeedsApprovers, StillWaiting, UnknownQuestion

if TYPE_CHECKING:
    from sweeper.agent.resume_route import ahandle_resume, handle_resume
    from sweeper.agent.wrapper import guard

__version__ = "2.0.0"
__all__ = [
    "AlreadyDecided",
    "GuardUnavailable",
    "NeedsApprovers",
    "StillWaiting",
    "UnknownQuestion",
    "ahandle_resume",
    "guard",
    "handle_resume",
]

# These load LangGraph, which takes a second or more and which the command line does not need.
_LAZY = {"guard": "agent.wrapper", **dict.fromkeys(["handle_resume", "ahandle_resume"], "agent.resume_route")}


def _load(name: str) -> object:
    if name not in _LAZY:
        raise AttributeError(f"module 'sweeper' has no attribute {name!r}")
    import_module("sweeper.graph")  # which checks the version of LangGraph
    return getattr(import_module(f"sweeper.{_LAZY[name]}"), name)


if not TYPE_CHECKING:  # or a type checker would accept any name
    __getattr__ = _load
