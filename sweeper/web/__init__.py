"""The HTTP side: metrics, health, the backlog page with its JSON, and the pages on which people decide."""

import socket
import threading
from typing import Any

import uvicorn
from prometheus_client import CollectorRegistry

from sweeper.base.errors import SweeperError
from sweeper.web.backlog_view import BacklogView
from sweeper.web.limits import BoundedProtocol, most_connections
from sweeper.web.routes import application


class Server:
    """Serves the routes for the length of a `with` block, from a thread of its own, so the daemon keeps the signals."""

    def __init__(self, view: BacklogView, registry: CollectorRegistry) -> None:
        host, port = view.config.http.address
        try:
            self._socket = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
        except OSError as error:
            raise SweeperError(f"cannot listen on {host}:{port}: {error.strerror}; change http.listen") from None
        self.url = f"http://{f'[{host}]' if ':' in host else host}:{self._socket.getsockname()[1]}"
        quiet: dict[str, Any] = {"log_config": None, "access_log": False, "server_header": False, "lifespan": "off"}
        settings = uvicorn.Config(
            application(view, registry),
            http=BoundedProtocol,
            backlog=most_connections(),
            ws="none",
            timeout_graceful_shutdown=2,
            **quiet,
        )
        self._server = uvicorn.Server(settings)
        self._thread = threading.Thread(target=self._server.run, args=([self._socket],), name="http", daemon=True)

    def __enter__(self) -> "Server":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.should_exit = True
        self._thread.join(5)
        self._socket.close()
