"""The HTTP side: metrics, health, and the read-only backlog page with its JSON."""

from sweeper.web.board import Board
from sweeper.web.server import Server

__all__ = ["Board", "Server"]
