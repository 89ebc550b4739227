"""Every place that gives advice takes it from the one table of causes."""

from html import unescape

import pytest

from sweeper.base.causes import WORDS, Cause, runnable, words_for
from sweeper.ledger.reports import Selection
from sweeper.web.backlog_view import BacklogView
from tests import agents
from tests.world import policy, reject


def test_each_cause_has_one_entry_with_advice_of_its_own():
    assert set(WORDS) == set(Cause)
    assert len({words.advice for words in WORDS.values()}) == len(WORDS)
    assert {words.reason for words in WORDS.values()} <= WORDS.keys()
    assert words_for("of a damaged row") == WORDS[Cause.STUCK]


@pytest.mark.parametrize(
    ("name", "written"),
    [("$(x) POLICY", "'$(x) POLICY'"), ("\x1b[2J", "THREAD"), ("--decision", "THREAD"), ("a`b", "THREAD")],
)
def test_a_command_is_safe_to_paste(name, written):
    assert runnable("`sweeper release THREAD`", name, "p") == f"`sweeper release {written}`"


def test_the_page_explain_and_doctor_give_the_tables_advice(office, world, monkeypatch):
    monkeypatch.setitem(WORDS, "wrong_graph", WORDS["wrong_graph"]._replace(advice="Do the one right thing."))
    world.use(agents.single)
    world.configure(policy(reject("0s")), graph="nested", http={"listen": office.url.removeprefix("http://")})
    thread = world.pause()
    world.run()
    said = [office.open(f"{office.url}/{path}").text for path in ("", f"thread?id={thread}", "api/waits")]
    said += [world.cli("explain", thread).out, world.cli("doctor").out]
    assert ["Do the one right thing." in unescape(text) for text in said] == [True] * 5


def test_advice_for_one_case_takes_the_place_of_the_usual(world):
    world.use(agents.single)
    world.configure(policy(reject("0s", never_run=["gate"])), graph="single")
    world.pause()
    world.run()
    view = BacklogView(world.config, world.engine.backlog, lambda: True, world.engine.context)
    (wait,) = view.waits(Selection())["waits"]
    assert (wait["cause"], wait["advice"]) == ("bad_answer", "Name what follows the question instead.")
