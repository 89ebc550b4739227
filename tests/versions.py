"""`make versions`: read rows that older LangGraphs wrote, and run the tests on the lowest and newest versions."""

import subprocess
import sys
import tomllib

from sweeper.demo.postgres import scratch_database, server
from tests.sources import conformance
from tests.world import ROOT

SAVER = "langgraph-checkpoint-postgres"


def lowest_declared():
    """Each dependency at the oldest version that pyproject.toml allows."""
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    return [requirement.partition(",")[0].replace(">=", "==") for requirement in declared]


# name: (what to install, whether the sweeper itself can be installed beside it)
VERSIONS = {
    "0.6": (["langgraph==0.6.11", f"{SAVER}==2.0.25"], False),
    "1.0": (
        [
            "langgraph==1.0.10",
            "langgraph-checkpoint==3.0.1",
            f"{SAVER}==3.0.5",
            "langchain==1.0.8",
            "langgraph-prebuilt==1.0.8",
        ],
        False,
    ),
    "1.2.0": (["langgraph==1.2.0", SAVER], False),
    "lowest": (lowest_declared(), True),
    "newest": (["--upgrade", "langgraph", SAVER, "langchain", "deepagents"], True),
}
TEST_TOOLS = ["pytest", "pytest-xdist", "hypothesis", "psutil", "fastapi", "aiosmtpd"]
TEST_TOOLS += ["langgraph-checkpoint-sqlite", "langgraph-checkpoint-redis"]
# The tests of the page and of deploy/ need more programs. Those that are left out need the newest LangChain.
FOLDERS = ("agent", "cli", "config", "daemon", "engine", "graph", "ledger", "notify", "policy", "runners")
TESTS = [*(f"tests/{name}" for name in FOLDERS), "tests/test_installing.py", "tests/postgres/test_connections.py"]
TESTS += [f"--ignore=tests/{name}.py" for name in ("engine/test_retention", "cli/test_close", "cli/test_evidence")]


def install(name, packages, with_sweeper):
    folder = ROOT / f".venv-langgraph-{name}"
    python = folder / "bin/python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    rest = ["-e", ROOT, *TEST_TOOLS] if with_sweeper else ["psycopg[binary]", "pycryptodome"]
    subprocess.run([python, "-m", "pip", "install", "-q", *packages, *rest], check=True)
    version = "import importlib.metadata as m; print(m.version('langgraph'))"
    return python, subprocess.check_output([python, "-c", version], text=True).strip()


def main(names):
    lines, good = ["| rows written by | shapes | listed rightly | tests |", "|---|---|---|---|"], True
    with server("fsync=off") as admin:
        for name in names or VERSIONS:
            packages, with_sweeper = VERSIONS[name]
            python, version = install(name, packages, with_sweeper)
            with scratch_database(admin) as dsn:
                shapes = conformance.build(python, dsn)
                wrong = conformance.misses(dsn, shapes)
            unexpected = sorted(name for name in wrong if not shapes[name]["blind"])
            tests = "cannot be installed beside it"
            if with_sweeper:
                quick = ["-q", "-n", "auto", "--tb=short", "-m", "not slow and not exhaustive"]
                command = [python, "-m", "pytest", *quick, *TESTS]
                ran = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, text=True)
                print(ran.stdout if ran.returncode else "", end="")
                tests, good = ran.stdout.strip().rpartition("\n")[2].partition(" in ")[0], good and not ran.returncode
            good = good and not unexpected
            lines.append(f"| {version} | {len(shapes)} | {len(shapes) - len(wrong)} {' '.join(unexpected)}| {tests} |")
            print(lines[-1], file=sys.stderr)
    print("\n".join(lines))
    return 0 if good else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
