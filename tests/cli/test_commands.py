import csv
import io
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest

import sweeper
from tests import agents
from tests.world import NO, command, policy, reject, remind

EXPIRE = {"after": "1h", "action": "expire"}


@pytest.mark.slow
def test_a_newcomer_gets_from_list_through_init_and_plan_to_a_safe_run(world, monkeypatch):
    monkeypatch.setenv("DATABASE_URL", world.dsn)
    assert command("list", "--dsn", world.dsn).out == "Nothing is waiting.\n"
    kinds = ["refund", "a: b\n#c", "*", "${HOME}", "预算\x85"]
    threads = [world.ask({"type": kind, "amount": 5, "odd\nkey": 1}) for kind in kinds] + [world.ask("Go on?")]
    world.backdate(threads[0], "9d")
    assert len(command("list", "--dsn", world.dsn).out.splitlines()) == 7
    starter = command("init", "--dsn", world.dsn).out
    world.path.write_text(starter)
    assert world.cli("check") == (0, f"{world.path} is valid: 6 policies\n", "")
    assert len({row["policy"] for row in world.cli("plan", "--json").json}) == 6
    assert world.process("run", "--once").code == 0
    assert (world.story(), len(world.cli("list", "--json").json)) == (["escalate sent"], 6)

    for commented in ("# graphs:", "#   agent:", "#     import:", "# - {", "# show:"):
        starter = starter.replace(commented, commented[2:])
    world.path.write_text(starter)
    assert world.cli("check").err.count("add `notify: RECEIVER`") == 6
    world.path.write_text(starter.replace("after: 3d,", "after: 3d, min_notice: none,"))
    assert world.cli("check").code == 0
    assert "hunter2" not in command("init", "--dsn", world.dsn + " sslpassword=hunter2").out


def test_list_has_its_fields_and_filters(world):
    world.configure(policy(match={"type": "refund"}))
    old, new = world.ask({"type": "refund", "n": 1}), world.ask("[/x] \x1b[2J")
    world.backdate(old, "2d")
    row = world.cli("list", "--json").json[0]
    assert list(row)[:9] == [
        "thread_id",
        "interrupt_id",
        "ordinal",
        "type",
        "node",
        "payload",
        "since",
        "since_exact",
        "state",
    ]
    assert datetime.fromisoformat(row["since"]) < datetime.now(UTC) - timedelta(days=1)
    for *option, expected in (
        ("--type", "ref*", [old]),
        ("--policy", "p", [old]),
        ("--older-than", "1d", [old]),
        ("--thread", new, [new]),
        ("--node", "gate", [old, new]),
        ("--state", "stuck", []),
    ):
        assert [row["thread_id"] for row in world.cli("list", "--json", *option).json] == expected
    table = world.cli("list").out
    assert ("[/x]" in table, "\x1b" in table) == (True, False)


@pytest.mark.slow
def test_plan_shows_the_schedule_and_changes_nothing(world):
    world.configure(policy(remind("1h", every="1h", times=2), reject("5h")), graph="anything")
    world.backdate(world.ask("x"), "90m")
    since = datetime.fromisoformat(world.cli("list", "--json").json[0]["since"])

    def plan(*options):
        rows = world.cli("plan", "--json", *options).json
        return [
            (r["action"], (datetime.fromisoformat(r["due"]) - since) / timedelta(hours=1), r["answer"]) for r in rows
        ]

    assert plan() == [("remind", 1, None), ("remind", 2, None), ("reject", 5, NO)]
    assert plan("--until", "+1h") == plan("--until", (since + timedelta(hours=2)).isoformat()) == plan()[:2]
    assert world.ledger.version() == 0
    world.run()
    assert plan()[0] == ("remind", 2, None)
    assert "reject" in world.cli("plan").out


def test_explain(world):
    world.configure(policy(name="large", match={"payload.n": {"gt": 5}}), policy(remind("0s"), EXPIRE, name="small"))
    thread = world.ask({"n": 1})
    world.run()
    world.cli("hold", thread, "--for", "2h", "--reason", "on leave")
    text = world.cli("explain", thread).out
    for part in (
        "large: no match on payload.n",
        "small, the first that matches",
        "on leave",
        "expire at",
        "remind  sent",
    ):
        assert part in text
    assert world.cli("explain", "typo").code == 1


def test_audit_in_three_forms(world):
    world.configure(policy(EXPIRE, show=["payload"]))
    assert world.cli("audit", "--json").json == []
    formula, other = world.ask("x", thread="=cmd|'/c calc'!A1"), world.ask("x", thread=" -2+3\n@x")
    world.advance("1h")
    rows = world.cli("audit", "--json").json
    assert {
        "at",
        "thread_id",
        "interrupt_id",
        "policy",
        "action",
        "outcome",
        "actor",
        "answer",
        "waited_seconds",
    } <= set(rows[0])
    assert [row["thread_id"] for row in world.cli("audit", "--json", "--thread", formula, "--since", "1h").json] == [
        formula
    ]
    assert world.cli("audit", "--json", "--since", "2999-01-01").json == []
    cells = {row["thread_id"] for row in csv.DictReader(io.StringIO(world.cli("audit", "--csv").out))}
    assert cells == {"'" + formula, "'" + other.replace("\n", " ")}
    assert len(world.cli("audit").out.splitlines()) == 3


def test_doctor(world):
    receivers = {"chat": {"url": "json://127.0.0.1/hunter2"}}
    world.configure(policy(reject()), graph="single", receivers=receivers)
    ran = world.cli("doctor")
    assert (ran.code, world.ledger.version(), "hunter2" in ran.out) == (0, 0, False)
    for part in ("will create schema", "would not pay"):
        assert part in ran.out
    world.use(agents.single, guarded=True)
    world.pause()
    world.configure(policy(), receivers={"chat": {"url": "nosuch://hunter2"}})
    ran = world.cli("doctor")
    assert (ran.code, "a guard last used" in ran.out, "Apprise cannot use" in ran.out, "hunter2" in ran.out) == (
        2,
        True,
        True,
        False,
    )


@pytest.mark.slow
def test_run_once_exits_1_when_an_action_is_refused(world):
    world.configure(policy(reject("0s", answer="{{ payload.missing }}")), graph="anything")
    world.ask({})
    ran = world.process("run", "--once")
    assert (ran.code, ran.out, world.story()) == (1, "", ["reject refused"])


@pytest.mark.parametrize(
    "arguments",
    [["check"], ["list"], ["nonsense"], ["audit", "--json", "--csv"], ["hold", "t"], ["list", "--dsn", "nonsense"]],
)
def test_bad_usage_exits_2(arguments, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ran = command(*arguments)
    assert (ran.code, ran.out, bool(ran.err)) == (2, "", True)


def test_the_configuration_is_found_by_flag_variable_or_name(world, monkeypatch):
    world.configure(policy())
    assert command("-c", world.path, "check").code == 0
    monkeypatch.chdir(world.folder)
    assert command("check").code == 0
    monkeypatch.setenv("SWEEPER_CONFIG", "elsewhere.yaml")
    assert "elsewhere.yaml" in command("check").err
    assert command("--version").out == f"sweeper {sweeper.__version__}\n"


def test_check_loads_no_heavy_library(world):
    world.configure(policy(reject()), graph="single")
    ran = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "sweeper", "check", "-c", world.path], capture_output=True, text=True
    )
    assert (
        ran.returncode,
        [name for name in ("langgraph", "psycopg", "apprise", "holidays") if name in ran.stderr],
    ) == (0, [])


def test_doctor_and_plan_notice_what_is_valid_and_turns_an_sla_off(world):
    world.configure(
        policy(reject(), name="typo", match={"type": "payment_aproval"}),
        policy(reject(answer=False), name="access", match={"type": "access"}, show=["payload.usr", "payload.user"]),
        graph="anything",
    )
    world.ask({"type": "payment_approval"}), world.ask({"type": "access", "user": "u"})
    report = world.cli("doctor").out
    for text in (report, world.cli("plan").err):
        assert 'policy typo has "payment_aproval", which may be a typo' in text
        assert (text.count("which none of its waits has"), "shows payload.usr," in text) == (1, True)
