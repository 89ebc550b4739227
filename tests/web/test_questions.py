"""What an operator asks of the backlog page."""

import re
import shlex

import pytest
from playwright.sync_api import expect
from psycopg.conninfo import conninfo_to_dict

from sweeper.engine import scan, tracking
from sweeper.ledger.threads import LEASE
from sweeper.web import backlog_view
from tests import agents
from tests.people.office import said
from tests.servers import Proxy, browser, eventually
from tests.web.pages import commands_in
from tests.world import open_saver, policy, reject, remind

EXPIRE = {"after": "1h", "action": "expire"}


def text(office, path):
    return " ".join(
        re.sub(
            "<[^>]*>", " ", office.open(office.url + path).text.partition("<main>")[2].partition("</main>")[0]
        ).split()
    )


def served(office, *policies, **sections):
    office.world.configure(*policies, graph="anything", http={"listen": office.url[7:]}, **sections)


def test_a_search_finds_ids_and_shown_values_of_open_and_ended_waits(office, world):
    served(office, policy(remind(), show="payload.order"))
    for thread, order in (("Open-1", "PO-4711 Müller"), ("ended-2", 'po-4712 MÜLLER "A\\B" 供应'), ("other", 100)):
        world.ask({"order": order, "iban": "never-shown"}, thread)
    world.run()
    world.answer("ended-2")
    world.run()
    for search, expected in (
        ("PO-471", (["Open-1"], ["ended-2"])),
        ("mÜller", (["Open-1"], ["ended-2"])),
        ("OPEN-1 ", (["Open-1"], [])),
        *((search, ([], ["ended-2"])) for search in ('ller "a\\b" ', "供应", '"')),
        ("ENDED", ([], ["ended-2"])),
        ("100", (["other"], [])),
        *((search, ([], [])) for search in ("never-shown", "order", "%", "_")),
    ):
        found = office.open(f"{office.url}/api/waits", params={"q": search}).json()
        assert tuple([wait["thread_id"] for wait in found[part]] for part in ("waits", "ended")) == expected
    assert re.search("Open-1 .* Ended waits .* ended-2 .* answered", text(office, "/?q=471"))


def test_a_thread_has_its_whole_story(office, world):
    served(office, policy(remind(), show="payload.note", link="{{ payload.url }}"))
    long = "x" * 900
    waiting, odd, ended = (
        world.ask({"type": "refund", "note": long, "url": url}) for url in ("https://a.example/1", "javascript:1", "")
    )
    world.use(agents.anything, guarded=True)
    world.run()
    world.answer(ended, value={"ok": False}, actor="lead")
    world.run()
    story = rf"Answered in time Policy p .* ended .* note {long} asked .* answer answered by lead .*ok.*false"
    assert re.search(story, text(office, f"/thread?id={ended}"))
    assert 'href="https://a.example/1"' in office.open(f"{office.url}/thread?id={waiting}").text
    assert 'href="javascript' not in office.open(f"{office.url}/thread?id={odd}").text
    world.use(agents.chain(work=lambda _: {}))
    idle, mistyped = (office.open(f"{office.url}/thread?id={name}") for name in (world.pause(), "t0"))
    assert ["There is no thread" in said(page) for page in (idle, mistyped)] == [False, True]


def test_a_final_step_that_cannot_run_says_why(office, world):
    served(
        office,
        policy(reject(answer="{{ payload.missing }}"), name="broken", match={"type": "broken"}),
        policy(reject(), name="stopped"),
    )
    _, _, held = (world.ask({"type": kind}) for kind in ("broken", "stopped", "stopped"))
    world.cli("pause", "stopped")
    world.cli("hold", held, "--for", "1d", "--reason", "a dispute")
    world.advance("61m")
    assert re.search(r"t1 .* reject blocked .*missing.* t2 .* reject paused its policy is paused", text(office, "/"))
    assert (
        "t3 past target on hold a dispute" in text(office, "/"),
        re.search(r"reject \S+ ago", text(office, "/")),
    ) == (
        True,
        None,
    )
    world.cli("pause")
    assert "paused for every policy" in text(office, "/")


def test_the_tiles_agree_with_their_lists(office, world):
    served(
        office,
        policy(EXPIRE, name="e", match={"type": "soon"}),
        policy(remind(), target="1h", match={"payload.n": {"gt": 1}}),
    )
    for payload in ({"type": "soon"}, {"n": 2}, {"n": "1,5"}):
        world.ask(payload)
    world.advance("1h")
    world.tables.halt("e")
    for tile, query in (
        ("waiting", ""),
        ("past target", "only=past_target"),
        ("need attention", "only=attention&page=9"),
    ):
        page = text(office, f"/?{query}")
        assert (
            re.search(rf"(\d+) {tile}", page)[1] == re.search(r"1–\d of (\d)", page)[1] == "21"[tile == "past target"]
        )
    assert all(command in page.partition("Waits")[2] for command in ("sweeper unpause e", "sweeper explain t3"))
    assert "t1 expired" in text(office, "/?only=all")


def test_a_large_backlog_is_not_counted_again_for_each_page(office, world, monkeypatch):
    served(office, policy(remind()))
    world.ask("x"), world.ask("y"), world.run()
    snapshot = world.engine.backlog()
    view = backlog_view.BacklogView(world.config, lambda: snapshot, lambda: True, world.engine.context)
    world.ask("z"), world.run()
    assert view.summary(afresh=True)["waiting"] == 3
    monkeypatch.setattr(backlog_view, "RECOUNT_UP_TO", 1)
    assert view.summary(afresh=True)["waiting"] == 2


@pytest.mark.slow
def test_in_a_browser_with_a_sign_in_while_it_refreshes_and_the_database_goes_away(world):
    proxy, http = world.enter_context(Proxy(world.dsn)), {"listen": "127.0.0.1:0", "token": "the-token"}
    steps = (
        policy({**EXPIRE, "after": "1m"}, name="soon", match={"type": "soon"}),
        policy({**EXPIRE, "after": "900d"}),
    )
    world.configure(*steps, http=http, scan={"every": "200ms"}, database={"dsn": proxy.dsn, "schema": "later"})
    world.use(agents.fifty)
    world.pause(), world.pause()
    world.backdate(oldest := world.ask({"type": "old"}), "9d")
    daemon = world.daemon()
    with browser() as chromium:
        assert chromium.new_page(http_credentials={"username": "a", "password": "guess"}).goto(daemon.url).status == 401
        page = chromium.new_page(http_credentials={"username": "anybody", "password": "the-token"})
        page.goto(daemon.url)
        expect(page.get_by_text("no scan has succeeded")).to_be_visible()
        world.sql("ALTER SCHEMA public RENAME TO later; CREATE SCHEMA public")
        rows, policies = page.locator("#open tbody tr"), page.get_by_label("Policy")
        expect(rows).to_have_count(50)
        expect(policies.get_by_role("option")).to_have_text(["All policies", "soon", "p", "no policy"])

        policies.select_option("soon")
        page.get_by_role("button", name="Filter").click()
        expect(page.get_by_text("No open wait fits")).to_be_in_viewport()
        page.go_back()
        expect(policies).to_have_value("")
        for link in ("Next", "oldest wait"):
            page.get_by_role("link", name=link).click()
            page.wait_for_load_state()
            expect(page.locator("#totals")).not_to_be_in_viewport()
            expect(rows.first).to_be_in_viewport()
        expect(rows.first).to_contain_text(oldest)

        page.goto(daemon.url)
        (link := rows.nth(30).get_by_role("link")).focus()
        link.evaluate("link => { window.kept = link; getSelection().selectAllChildren(link) }")
        place = "[document.activeElement === kept, String(getSelection())]"
        before, top = page.evaluate(place), link.bounding_box()["y"]
        world.sql(f"ALTER DATABASE {conninfo_to_dict(world.dsn)['dbname']} SET search_path = later")
        world.saver = open_saver(world, world.dsn)
        newest = world.ask({"type": "soon"})
        expect(rows.first).to_contain_text(newest)
        assert (page.evaluate(place), abs(page.locator(":focus").bounding_box()["y"] - top) < 3) == (before, True)

        proxy.__exit__()
        expect(page.get_by_text("Not available")).to_be_in_viewport()
        assert (rows.count(), page.evaluate(place)) == (50, before)


def test_halts_pauses_and_holds_always_show_and_each_command_ends_only_its_own(office, world):
    served(office, *(policy(reject(), name=name, match={"type": name}) for name in ("halted", "paused", "other")))
    held = world.ask({"type": "other"}, "it's held")
    world.run(), world.tables.halt("halted"), world.cli("pause", "paused"), world.cli("pause")
    world.cli("hold", held, "--for", "1d", "--reason", "a dispute")
    left = [
        "sweeper unpause",
        "sweeper unpause paused",
        """sweeper release 'it'"'"'s held'""",
        "sweeper unpause halted",
    ]
    while left:
        for path in ("/", "/report", "/ended", "/thread?id=another"):
            assert sorted(commands_in(office.open(office.url + path).text, "brakes")) == sorted(left)
        ran = world.cli(*shlex.split(left.pop(0))[1:])
        world.cli("unpause")  # as a second operator might, who has read the same banner
    assert "The halt of halted is lifted. Its cause was: by the test" in ran.out


def test_a_page_says_what_is_wrong_with_its_address(office, world):
    served(office, policy(remind())), world.run()
    for path, fault in (
        ("/?page=abc", "Page must be"),
        ("/ended?first=soon", "Write the first"),
        ("/report?by=x", "A report"),
    ):
        assert (office.open(office.url + path).status_code, fault in text(office, path)) == (400, True)


@pytest.mark.slow
def test_a_failed_reload_and_a_dry_run_are_plain_to_see(world):
    quick = {"http": {"listen": "127.0.0.1:0"}, "scan": {"every": "200ms"}}
    world.configure(policy(reject("0s")), policy(reject(), name="other"), graph="anything", **quick)
    thread = world.ask("x")
    world.cli("pause", "p"), world.cli("hold", thread, "--for", "1d", "--reason", "a dispute")
    with world.daemon("--dry-run") as dry:
        page = said(dry.ready().get("/"))
        assert all(words in page for words in ("This is a dry run", "Policy p is paused", "on hold"))
        assert ("keeps no record" in said(dry.get("/report")), "stale:" in said(dry.get("/report"))) == (True, False)
    daemon = world.daemon().ready()
    assert "is not running" not in world.cli("unpause", "other").err
    world.settings["policies"][0]["steps"][0]["after"], world.settings["graphs"]["g"]["import"] = "1h", "a.typo:graph"
    world.write_configuration()
    eventually(lambda: "Not reloaded" in daemon.get("/").text)
    assert "the daemon is not running policy p as this file has it" in world.cli("unpause", "p").err


def test_a_long_first_scan_says_at_once_how_much_it_has_found(office, world, monkeypatch):
    served(office, policy(remind()))
    threads, seen = [world.ask({"order": number}) for number in range(3)], []
    monkeypatch.setattr(scan, "MANY", 2)

    def track_many(context, thread_ids):
        seen.append(office.open(f"{office.url}/api/backlog"))
        return tracking.track_many(context, thread_ids)

    monkeypatch.setattr(scan, "track_many", track_many)
    world.run()
    assert (seen[0].status_code, "has found 3 threads that may be waiting, and has read 0" in seen[0].text) == (
        503,
        True,
    )
    assert office.open(f"{office.url}/api/backlog").json()["waiting"] == len(threads)


def test_a_first_scan_that_has_died_is_not_shown_as_under_way(office, world):
    served(office, policy(remind()))
    world.engine.context.ledger.controls.claim_scan("killed", LEASE, progress=[0, 5000])
    assert "There are no figures yet, because the first scan is under way" in text(office, "/")
    assert ['http-equiv="refresh"' in office.open(office.url + path).text for path in ("/ended", "/report")] == [
        True
    ] * 2
    world.move_clock("1m")
    assert "no scan has succeeded yet" in text(office, "/")
