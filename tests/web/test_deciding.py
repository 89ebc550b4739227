"""The link's page and "Mine", in a real browser and behind a real sign-in proxy."""

import re
import subprocess
from unittest import mock

import httpx
import pytest
from playwright.sync_api import expect

from sweeper.base.errors import DatabaseError
from tests import agents
from tests.people.office import TOKEN, YES, away, said, signed_in, staff
from tests.servers import browser, eventually, free_port, program
from tests.web.pages import SIZES, Form, check_page
from tests.world import ROOT, remind

PHONE = {"viewport": {"width": 360, "height": 640}, "java_script_enabled": False}


def press_tab_until(page, target):
    for _ in range(60):
        page.keyboard.press("Tab")
        if target.and_(page.locator(":focus")).count():
            return
    raise AssertionError("the keyboard does not reach it")


def fits(page):
    boxes = [item.bounding_box() for item in page.locator("dd, button, textarea, h1, h2").all()]
    return all(box["x"] + box["width"] <= 360 for box in boxes if box)


@pytest.mark.slow
def test_a_link_on_a_phone_by_keyboard_and_without_javascript(office, world):
    first, second = office.configure().ask(amount="9" * 200), office.ask()
    world.run()
    office.serve()
    with browser() as chromium, office.working():
        page = chromium.new_page(**PHONE)
        page.goto(office.link(thread=first))
        assert (fits(page), page.get_by_role("button", name="Approve").bounding_box()["height"] >= 44) == (True, True)
        press_tab_until(page, page.get_by_label("Comment").first)
        page.keyboard.type("too dear")
        press_tab_until(page, page.get_by_role("button", name="Reject"))
        page.keyboard.press("Enter")
        expect(page.get_by_role("status")).to_contain_text("the agent has taken that answer")

        page.goto(office.link(thread=second))
        press_tab_until(page, page.locator("summary"))
        page.keyboard.press("Enter")
        expect(page.get_by_role("button", name="Approve")).to_be_hidden()
        page.get_by_label("why").fill("a discount")
        page.get_by_label("amount").fill("1,000")
        page.keyboard.press("Enter")  # which must not choose for them
        page.get_by_role("button", name="Change").click()
        expect(page.get_by_role("alert")).to_contain_text("write 1000 or 1")
        page.get_by_label("amount").fill("1000")
        page.get_by_role("button", name="Change").click()
        expect(page.get_by_role("heading")).to_have_text("Decided")
        expect(page.locator("dl").last).to_contain_text("amount, as you gave it1000")
    assert office.answers(first) == [{"ok": False, "reason": "too dear"}]
    assert office.answers(second) == [{"amount": 1000, "why": "a discount"}]


@pytest.fixture
def proxy(office, world, tmp_path_factory):
    """nginx, with the manual's settings. Everybody's password is "secret"."""
    folder, port = tmp_path_factory.mktemp("nginx"), free_port()
    (folder / "users").write_text("".join(f"{name}@example.com:{{PLAIN}}secret\n" for name in staff()))
    location = re.search(r"```nginx\n(.*?)```", (ROOT / "docs/people.md").read_text(), re.S)[1]
    for old, new in (("/etc/nginx", folder), ("http://127.0.0.1:9464", office.url), ("THE_TOKEN", TOKEN)):
        location = location.replace(old, str(new))
    temporary = "".join(f"{name}_temp_path {name};" for name in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (folder / "nginx.conf").write_text(
        "daemon off; master_process off; pid pid; events {} "
        f"http {{ access_log off; {temporary} server {{ listen 127.0.0.1:{port}; {location} }} }}"
    )
    process = subprocess.Popen([program("nginx"), "-p", folder, "-c", "nginx.conf", "-e", "errors"])
    world.callback(process.wait)
    world.callback(process.kill)
    eventually((folder / "pid").exists)
    url = f"http://127.0.0.1:{port}"
    office.configure(http={"token": TOKEN, "user_header": "X-Forwarded-Email", "public_url": url}).serve()
    return url


@pytest.mark.slow
def test_mine_behind_a_proxy_decides_several_at_once(office, world, proxy):
    threads = [office.ask() for _ in range(3)]
    others = [office.ask("deputy", amount="not for the lead"), office.ask(by="lead", amount="not for the lead")]
    world.run()
    link, forged = office.link(thread=threads[2]), {"x-forwarded-email": "lead@example.com"}
    for auth, status in ((None, 401), (("deputy@example.com", "secret"), 403)):
        reply = httpx.post(link, data={"choice": "approve"}, auth=auth, headers=forged, trust_env=False, timeout=60)
        assert reply.status_code == status
    with browser() as chromium, office.working():
        page = chromium.new_page(http_credentials={"username": "lead@example.com", "password": "secret"}, **PHONE)
        page.goto(proxy)
        page.get_by_role("link", name="Mine").click()
        expect(boxes := page.get_by_role("checkbox")).to_have_count(3)
        assert (fits(page), "not for the lead" in page.content()) == (True, False)
        for box in boxes.all()[:2]:
            press_tab_until(page, box)
            page.keyboard.press("Space")
        page.keyboard.press("Enter")  # which must not choose for them
        press_tab_until(page, page.get_by_role("button", name="Approve selected"))
        assert not world.tables.count("decisions")
        page.keyboard.press("Enter")
        expect(page.get_by_text('lead chose "Approve"')).to_have_count(2)

        page.goto(f"data:text/html,<form method=post action={link}><button name=choice value=approve>Win</button>")
        page.get_by_role("button").click()
        expect(page.get_by_role("alert")).to_contain_text("sent from another site")
        page.goto(link)
        page.get_by_role("button", name="Reject").click()
        expect(page.get_by_role("heading")).to_have_text("Decided")
    expected = [[YES], [YES], [{"ok": False, "reason": ""}], [], []]
    assert [office.answers(thread) for thread in threads + others] == expected
    assert [entry.via for entry in world.audit() if entry.via] == ["page", "page", "link"]


def test_mine_has_what_one_stands_in_for_or_was_escalated(office, world):
    office.with_sign_in(people=staff(lead={"away": away("deputy")})).ask()

    def have_it():
        pages = {name: office.open(f"{office.url}/mine", headers=signed_in(name)) for name in staff()}
        return sorted(name for name, page in pages.items() if "1200" in said(page))

    world.run()
    assert have_it() == ["deputy", "lead"]
    world.advance("1d")
    assert have_it() == ["deputy", "director", "lead"]


def mine(office, user="lead", **fields):
    url, headers = f"{office.url}/mine", signed_in(user)
    return office.serve().post(url, data=fields, headers=headers) if fields else office.open(url, headers=headers)


def group_of(form):
    return next(name.partition(":")[0] for name, _ in reversed(form.buttons))


def test_of_several_selected_waits_each_is_checked(office, world):
    threads = [office.with_sign_in().ask(), office.ask("deputy"), office.ask()]
    world.run()
    own, other = Form(mine(office)), Form(mine(office, "deputy"))
    ticks = {(other if n == 1 else own).part_of(thread) + "tick": group_of(own) for n, thread in enumerate(threads)}
    world.answer(threads[2], value="elsewhere")
    page = said(mine(office, **own.fields | other.fields | ticks | {f"{group_of(own)}:choice": "approve"}))
    assert all(text in page for text in ("lead chose", "not yours to decide", "Nothing was changed"))
    assert [office.answers(thread) for thread in threads] == [[YES], [], ["elsewhere"]]


def test_in_mine_nothing_that_was_typed_or_ticked_is_lost_or_ignored(office, world):
    office.with_sign_in()
    changed, commented, pressed, of_another_kind = (office.ask(type=kind) for kind in ["payment"] * 3 + ["draft"])
    world.run()
    form = Form(mine(office))
    group = next(name for name, _ in form.buttons if name[:-6] + "wait" not in form.fields).partition(":")[0]
    filled = {form.part_of(thread) + "tick": group for thread in (changed, commented)}
    filled |= {form.part_of(changed) + "input.amount": "500", form.part_of(commented) + "comment": "too dear"}
    filled |= {f"{group}:comment": "see the memo", form.part_of(of_another_kind) + "comment": "later"}
    form = Form(mine(office, **form.fields | filled | {form.part_of(pressed) + "choice": "approve"}))
    assert filled.items() <= form.fields.items()
    after = mine(office, **form.fields | {f"{group}:choice": "reject"})
    assert (said(after).count("would ignore the value given for amount"), "500" in Form(after).fields.values()) == (
        2,
        True,
    )
    expected = [[], [{"ok": False, "reason": "see the memo\ntoo dear"}], [YES], []]
    assert [office.answers(thread) for thread in (changed, commented, pressed, of_another_kind)] == expected


def test_without_a_script_all_can_be_ticked_but_not_one_that_has_changed_since(office, world):
    prices = iter([100, 200, 9000])
    world.use(agents.chain(gate=lambda _: {"log": [agents.interrupt({"amount": next(prices)})]}))
    office.with_sign_in(remind(), rules={"assignee": "lead", "requester": None})
    same, changed = world.pause(), world.pause()
    world.run()
    form = Form(mine(office))
    assert mine(office, **form.fields | {f"{group_of(form)}:choice": "approve"}).status_code == 400
    world.graph.invoke(None, world.on(changed))
    ticked = Form(mine(office, **form.fields | {f"{group_of(form)}:all": ""})).fields
    assert [form.part_of(thread) + "tick" in ticked for thread in (same, changed)] == [True, False]


def test_a_list_of_large_requests_is_cut_and_none_of_them_is(office, world):
    office.with_sign_in(rules={"link": "https://erp.example.com/{{ thread_id }}"})
    threads = [office.ask(amount="草" * 300_000 + "the end") for _ in range(3)]
    world.run()
    page = said(mine(office))
    assert (
        page.count("the end"),
        "More will show" in page,
        f'href="https://erp.example.com/{threads[0]}"' in page,
    ) == (2, True, True)


@pytest.mark.parametrize(("user", "operators"), [("lead", []), ("lead", ["lead"]), ("auditor", ["auditor"])])
@pytest.mark.slow_after_first
def test_whoever_may_decide_can_do_so_wherever_they_see_it(office, world, user, operators):
    thread = office.configure(http={"token": TOKEN, "user_header": "X-Forwarded-Email", "operators": operators}).ask()
    world.run()
    backlog, own = (office.open(office.url + path, headers=signed_in(user)) for path in ("/", f"/thread?id={thread}"))
    assert [f'href="mine?id={thread}"' in backlog.text, bool(Form(own).buttons)] == [user == "lead"] * 2
    office.post(office.link(), headers=signed_in("lead")), world.run()
    for page in [] if operators else [own, office.open(f"{office.url}/thread?id={thread}", headers=signed_in(user))]:
        assert not re.search(
            r"\b(thread|wait|ledger|policy|node|sweeper)s?\b", re.sub("<[^>]*>", " ", said(page)), re.I
        )


def test_after_a_change_the_page_says_what_has_changed(office, world):
    prices = iter([100, 9000, 9000])
    world.use(agents.chain(gate=lambda _: {"log": [agents.interrupt({"amount": next(prices)})]}))
    office.configure(remind("0s", notify="out", to="assignee"), rules={"assignee": "lead", "requester": None})
    thread = world.pause()
    world.run(), office.submit(link := office.link()), world.graph.invoke(None, world.on(thread)), world.run()
    page = said(office.open(link))
    assert ("the request had changed. It needs a new decision" in page, "<del>100</del> <ins>9000</ins>" in page) == (
        True,
        True,
    )


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.slow
def test_fifty_requests_are_cleared_in_three_taps_and_in_the_readers_zone(office, world, size):
    threads = [office.with_sign_in().ask(), *(office.ask() for _ in range(49))]
    world.run(), office.serve()
    with browser() as chromium, office.working():
        headers = {name: value for name, value in signed_in("lead").items() if name != "sec-fetch-site"}
        page = chromium.new_page(viewport=SIZES[size], extra_http_headers=headers, timezone_id="Asia/Shanghai")
        page.goto(office.link(thread=threads[0]))
        expect(page.locator("time")).to_contain_text("GMT+8")
        check_page(page)
        page.goto(f"{office.url}/mine")
        check_page(page)
        expect(everything := page.get_by_role("button", name="Select all 50")).to_be_in_viewport()
        everything.click()
        page.get_by_label(f"Select {threads[1]}", exact=True).uncheck()
        page.get_by_role("button", name=re.compile(r"Approve selected\s*Payment\s×\s49")).click()
        expect(page.get_by_role("status")).to_contain_text("Your 49 answers are recorded")
        check_page(page)
        page.reload()
        expect(page.get_by_role("status")).to_contain_text("Your 49 answers are recorded")
        page.goto(office.link(thread=threads[0]))
        check_page(page)
    world.run()
    assert [thread for thread in threads if world.state(thread).get("log") != [YES]] == [threads[1]]


@pytest.mark.slow
def test_a_double_click_does_not_reach_the_next_request(office, world, monkeypatch):
    monkeypatch.setattr("sweeper.web.deciding.OUTCOME_SECONDS", 0)
    office.with_sign_in().ask(), office.ask(), office.ask(), world.run(), office.serve()
    with browser() as chromium:
        page = chromium.new_page(extra_http_headers={k: v for k, v in signed_in("lead").items() if k[0] != "s"})
        page.goto(f"{office.url}/mine")
        page.get_by_role("button", name="Approve", exact=True).first.click()
        expect(page.get_by_role("status")).to_be_visible()
        reaches_it = """(button, time) => {
            document.querySelector(".moved").style.animation = "none"; getComputedStyle(button).color;
            document.querySelector(".moved").style.animation = "";
            for (const animation of document.getAnimations()) animation.currentTime = time;
            const { x, y } = button.getBoundingClientRect();
            return document.elementFromPoint(x + 9, y + 9) === button }"""
        button = page.get_by_role("button", name="Approve", exact=True).first
        assert [button.evaluate(reaches_it, time) for time in (0, 900, 1100)] == [False, False, True]


def test_an_outage_loses_nothing_that_was_typed(office, world, monkeypatch):
    thread = office.configure().ask()
    world.run()
    with monkeypatch.context() as patch:
        patch.setattr("sweeper.web.deciding.read", mock.Mock(side_effect=DatabaseError("away")))
        failed = office.post(office.link(), "reject", comment="too dear")
    assert (failed.status_code, office.serve().post(office.link(), data=Form(failed).fields).status_code) == (503, 200)
    assert office.answers(thread) == [{"ok": False, "reason": "too dear"}]
