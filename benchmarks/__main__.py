"""python -m benchmarks [NAME ...]: all of them by default. Prints a Markdown table."""

import logging
import sys
import tempfile
from pathlib import Path

from benchmarks import acting, clicking, crowding, footprint, record, redis, scanning, server, sqlite
from sweeper.base import logs
from sweeper.demo import postgres

BENCHMARKS = {
    function.__name__: function
    for function in (
        scanning.scans,
        scanning.mixed,
        scanning.growth,
        scanning.many_policies,
        sqlite.sqlite_scan,
        redis.redis_scan,
        server.server_scan,
        acting.lateness,
        acting.rejects,
        acting.guard_cost,
        clicking.clicks,
        crowding.searches,
        record.reports,
        record.pruning,
        record.migration,
        footprint.beside_the_agent,
        footprint.large_backlog,
        footprint.start_up,
    )
}

if __name__ == "__main__":
    names = sys.argv[1:] or list(BENCHMARKS)
    if not set(names) <= BENCHMARKS.keys():
        sys.exit(f"choose from: {' '.join(BENCHMARKS)}")
    logs.configure(logging.ERROR)
    print("| what | measured | target | |\n|---|---|---|---|")
    with postgres.server("shared_buffers=2GB", "max_wal_size=8GB") as admin, tempfile.TemporaryDirectory() as folder:
        for name in names:
            print(f"{name} ...", file=sys.stderr)
            BENCHMARKS[name](admin, Path(folder))
