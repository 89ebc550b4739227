import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil
import pytest
from langgraph.types import Command

from sweeper import AlreadyDecided, guard
from sweeper.agent.session import shared_ledger
from sweeper.postgres import programs
from tests import agents
from tests.servers import eventually
from tests.world import policy, reject, remind

pytestmark = pytest.mark.parametrize("world", ["sqlite"], indirect=True)


@pytest.fixture
def laptop(world):
    world.database = {"dsn": "sqlite:///agent.db"}
    world.use(agents.single)
    return world


def server_in(folder):
    with suppress(OSError, psutil.Error):
        process = psutil.Process(int((folder / "data/postmaster.pid").read_text().split()[0]))
        return process if process.status() != "zombie" else None


@pytest.mark.slow
def test_a_daemon_needs_no_server_and_a_guard_finds_its_ledger(laptop):
    laptop.configure(policy(reject("0s")), graph="single", http={"listen": "127.0.0.1:0"})
    thread, folder = laptop.pause(), laptop.folder / ".sweeper"
    assert [laptop.cli(name).code for name in ("list", "plan", "report", "audit", "doctor")] == [0] * 5
    assert not folder.exists()
    dsn = re.search(r'guard\(graph, "(.+)"\)', laptop.cli("doctor").out)[1]
    with laptop.daemon() as daemon:
        eventually(lambda: [entry["outcome"] for entry in laptop.cli("audit", "--json").json] == ["done"])
        assert daemon.ready() and server_in(folder)
        laptop.callback(shared_ledger(dsn, "sweeper").close)
        with pytest.raises(AlreadyDecided):
            guard(laptop.graph, dsn).invoke(Command(resume="yes"), laptop.on(thread))
    eventually(lambda: not server_in(folder))
    assert laptop.cli("report", "--json").json[0]["timed_out"] == 1
    assert (server_in(folder), (folder / ".gitignore").read_text()) == (None, "*\n")
    assert (folder / "data").stat().st_mode & 0o777 == 0o700


@pytest.mark.slow
def test_commands_that_overlap_share_one_server_in_a_folder_of_any_name(laptop):
    name = "a, long & 长 name " * 6 + "!"
    laptop.configure(policy(remind()), database={"ledger_dir": name})
    threads = [laptop.pause() for _ in range(4)]
    with ThreadPoolExecutor() as pool:
        held = pool.map(lambda thread: laptop.process("hold", thread, "--for", "1d", "--reason", "r"), threads)
        assert [(ran.code, ran.err) for ran in held] == [(0, "")] * 4
    assert sorted(entry["thread_id"] for entry in laptop.cli("audit", "--json").json) == threads
    eventually(lambda: not server_in(laptop.folder / name))


@pytest.mark.slow
def test_it_keeps_its_data_whichever_process_is_killed(laptop):
    laptop.configure(policy(remind("0s")), scan={"every": "200ms"}, http={"listen": "127.0.0.1:0"})
    folder, daemon = laptop.folder / ".sweeper", laptop.daemon().ready()

    def remind_once_more(count):
        laptop.pause()
        eventually(lambda: sum(line.get("outcome") == "sent" for line in daemon.lines) == count)

    remind_once_more(1)
    server_in(folder).kill()
    remind_once_more(2)
    daemon.process.kill()
    eventually(lambda: not server_in(folder))

    daemon = laptop.daemon().ready()
    server_in(folder).parent().kill()  # the supervisor
    daemon.process.kill(), daemon.process.wait()
    assert [entry["outcome"] for entry in laptop.cli("audit", "--json").json] == ["sent"] * 2
    eventually(lambda: not server_in(folder))


def test_a_folder_of_another_major_version_is_refused_and_left_as_it_is(laptop):
    laptop.configure()
    (data := laptop.folder / ".sweeper/data").mkdir(parents=True)
    (data / "PG_VERSION").write_text("15\n")
    ran = laptop.cli("pause")
    assert (ran.code, "Postgres 15 database" in ran.err, "needs Postgres 16" in ran.err) == (2, True, True)
    assert [path.name for path in data.iterdir()] == ["PG_VERSION"]


def test_without_the_programs_it_names_the_extra(laptop, monkeypatch):
    laptop.configure()
    monkeypatch.setattr(programs, "_is_of", lambda major, folder: False)
    assert ("`sqlite` extra" in laptop.cli("pause").err, "`sqlite` extra" in laptop.cli("doctor").out) == (True, True)
    assert not (laptop.folder / ".sweeper").exists()


@pytest.mark.slow
def test_a_daemon_makes_its_ledger_again_when_the_folder_is_deleted(laptop):
    laptop.configure(policy(remind("0s")), scan={"every": "200ms"}, http={"listen": "127.0.0.1:0"})
    folder, daemon = laptop.folder / ".sweeper", laptop.daemon().ready()
    old = server_in(folder)
    shutil.rmtree(folder.rename(laptop.folder / "deleted"), ignore_errors=True)
    laptop.pause()
    eventually(lambda: daemon.logged("ledger lost") and any(line.get("outcome") == "sent" for line in daemon.lines))
    assert not old.is_running()


def test_another_user_is_refused_before_anything_changes_hands(laptop, monkeypatch):
    laptop.configure()
    assert laptop.cli("pause").code == 0
    with monkeypatch.context() as patch:
        patch.setattr(programs, "user_id", lambda: 4711)
        assert "run the sweeper as that user" in laptop.cli("unpause").err
    assert laptop.cli("unpause").code == 0
