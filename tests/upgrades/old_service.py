"""An agent service that has not been upgraded yet. It runs under an earlier release, so it uses only the public names.

    python old_service.py PORT DSN

POST /resume is its `handle_resume`. POST /invoke runs a guarded graph, and says what came of it.
"""

import json
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.types import Command

import sweeper
from tests import agents

SECRET = "whsec_" + "c2VjcmV0" * 4


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.reply(200, sweeper.__file__)

    def do_POST(self):
        body, dsn = self.rfile.read(int(self.headers["content-length"])), self.server.dsn
        with PostgresSaver.from_conn_string(dsn) as saver:
            if self.path == "/resume":
                graph = agents.two_stages.compile(checkpointer=saver)
                self.reply(*sweeper.handle_resume(graph, body, dict(self.headers), secret=SECRET, ledger_dsn=dsn))
            else:
                self.reply(200, invoke(saver, dsn, **json.loads(body)))

    def reply(self, status, content):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(content).encode())

    def log_message(self, *_):
        pass


def invoke(saver, dsn, graph, config, resume):
    """The name of the exception, or "ran"."""
    guarded = sweeper.guard(getattr(agents, graph).compile(checkpointer=saver), dsn, wait=2)
    try:
        guarded.invoke({"log": []} if resume is None else Command(resume=resume), config)
    except Exception as error:
        return type(error).__name__
    return "ran"


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler)
    server.dsn = sys.argv[2]
    server.serve_forever()
