"""An agent that sets up OpenTelemetry as it is imported, and logs."""

import logging
import os

from langgraph.config import get_config
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, ConsoleSpanExporter

from tests import agents

provider = TracerProvider()
spans = open(os.environ["SPANS"], "a")  # noqa: SIM115
provider.add_span_processor(BatchSpanProcessor(ConsoleSpanExporter(out=spans), schedule_delay_millis=600_000))
if os.environ.get("OWN_LOGGING"):
    logging.basicConfig(level=logging.INFO, format="OWN %(message)s")


def pay(state):
    config = get_config()
    with provider.get_tracer("agent").start_as_current_span(f"pay {config['metadata']['sweeper_run_id']}"):
        logging.getLogger("payments").info("paying in run %s", config["configurable"]["run_id"])
        logging.getLogger("httpx").handle(
            logging.makeLogRecord(
                {"name": "httpx", "levelno": 20, "msg": "a library's line", "pathname": logging.__file__}
            )
        )


builder = agents.chain(gate=agents.asks("a"), after=pay)
