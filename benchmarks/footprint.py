"""What the daemon costs those around it: the agent's time, memory, and start-up."""

import itertools
import json
import math
import signal
import statistics
import subprocess
import sys
import time
from datetime import datetime
from pathlib import Path

import httpx
from langgraph.checkpoint.postgres import PostgresSaver

from benchmarks import agent, data
from benchmarks.measuring import medians, report
from benchmarks.processes import daemon
from benchmarks.scanning import LATE


def peak_mib(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1024


def beside_the_agent(admin, folder):
    """The daemon is stopped and continued in turn. Short turns spread the machine's changes of speed over both.

    Its scans go by the clock, so all of them fall into the half of the time in which it runs.
    """
    with data.database(admin, 100_000) as dsn, PostgresSaver.from_conn_string(dsn) as saver:
        graph, ids = agent.builder.compile(checkpointer=saver), itertools.count()
        receivers = {"chat": {"url": "json://127.0.0.1/unused"}}  # so that Apprise is loaded
        with daemon(data.configuration(folder, dsn, LATE, receivers=receivers)) as (process, _):
            means = {signal.SIGSTOP: [], signal.SIGCONT: []}
            for state in (signal.SIGCONT, signal.SIGSTOP, signal.SIGSTOP, signal.SIGCONT) * 45:
                process.send_signal(state)
                end, runs = time.monotonic() + 1, 0
                while time.monotonic() < end:
                    graph.invoke({"ask": False}, agent.config(f"live-{next(ids)}"))
                    runs += 1
                means[state].append((time.monotonic() - end + 1) / runs)
            peak = peak_mib(process)
    alone, beside = (statistics.mean(values) for values in means.values())
    error = math.hypot(*(statistics.stdev(values) / math.sqrt(len(values)) for values in means.values())) / alone
    figure = f"{beside / alone:.2f}x, with a standard error of {error:.2f} ({alone * 1000:.1f} ms alone)"
    report("The agent's mean run time beside the daemon, 100k threads", figure, "1.03x at most", beside / alone <= 1.03)
    report("Daemon memory, 1,000 waits", f"{peak:.0f} MiB at its peak", "under 120 MiB", peak < 120)


def large_backlog(admin, folder):
    with data.database(admin, 100_000, data.BACKLOG, lean=True) as dsn:
        path = data.configuration(
            folder, dsn, LATE, {"after": "400d", "action": "expire"}, scan={"every": "5s", "max_share": 1}
        )
        with daemon(path) as (process, url), httpx.Client(base_url=url, trust_env=False, timeout=60) as client:
            assert client.get("/api/backlog").json()["waiting"] == 100_000

            def scans():
                lines = (line.split() for line in client.get("/metrics").text.splitlines())
                values = {line[0]: line[1] for line in lines}
                return [float(values[f"sweeper_scan_duration_seconds_{part}"]) for part in ("sum", "count")]

            before = scans()
            time.sleep(30)
            total, count = (after - earlier for after, earlier in zip(scans(), before, strict=True))
            page, last = medians(
                5, a=lambda: client.get("/").raise_for_status(), b=lambda: client.get("/?page=2000").raise_for_status()
            )
            peak = peak_mib(process)
    lines = [json.loads(line) for line in path.with_name("daemon.log").read_text().splitlines()]
    told = next(line for line in lines if line.get("threads_to_read") == 100_000)
    known = (datetime.fromisoformat(told["timestamp"]) - datetime.fromisoformat(lines[0]["timestamp"])).total_seconds()
    first, later = before[0] - (before[1] - 1) * total / count, total / count
    figure = f"{first / later:.0f}x ({first:.0f} s, and {later:.1f} s)"
    report("100,000 waits: the first scan against a later one", figure, "15x at most", first / later <= 15)
    report("... the number of its threads is in the log after", f"{known:.1f} s")
    report("... the backlog page, and its last page", f"{page * 1000:.0f} ms, and {last * 1000:.0f} ms")
    report("... daemon memory", f"{peak:.0f} MiB at its peak", "under 300 MiB", peak < 300)


def start_up(admin, folder):
    variables = {"DATABASE_URL": "host=unused", "APPROVERS_URL": "json://127.0.0.1/unused"}

    def python(*arguments):
        return lambda: subprocess.run([sys.executable, *arguments], check=True, capture_output=True, env=variables)

    policies = Path(__file__).parents[1] / "policies"
    base, *ours = medians(
        9,
        langgraph=python("-c", "import langgraph.graph, langgraph.checkpoint.postgres"),
        help=python("-m", "sweeper", "--help"),
        check=python("-m", "sweeper", "check", "-c", policies / "tiered.yaml"),
        holidays=python("-m", "sweeper", "check", "-c", policies / "examples.yaml"),
    )
    for what, took in zip(("`sweeper --help`", "`sweeper check`", "... with public holidays"), ours, strict=True):
        figure = f"{took * 1000:.0f} ms, {took / base:.2f}x importing LangGraph ({base * 1000:.0f} ms)"
        report(what, figure, "0.5x at most", took / base <= 0.5)
