"""The link's page and "Mine", in a real browser and behind a real sign-in proxy."""

import json
import re
import subprocess

import httpx
import pytest
from playwright.sync_api import expect

from tests.people.office import TOKEN, YES, away, said, signed_in, staff
from tests.servers import browser, eventually, free_port, program
from tests.world import ROOT

PHONE = {"viewport": {"width": 360, "height": 640}, "java_script_enabled": False}


def press_tab_until(page, target):
    for _ in range(30):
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
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).to_contain_text("reads only one way")
        page.get_by_label("amount").fill("1000")
        page.keyboard.press("Enter")
        expect(page.get_by_role("heading")).to_have_text("Decided")
        expect(page.locator("dl")).to_contain_text("amount, as you gave it1000")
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
        expect(page.get_by_text('lead chose "approve"')).to_have_count(2)

        page.goto(f"data:text/html,<form method=post action={link}><button name=choice value=approve>Win</button>")
        page.get_by_role("button").click()
        expect(page.get_by_role("alert")).to_contain_text("not sent from the sweeper's own page")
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


def test_of_several_selected_waits_each_is_checked(office, world):
    mine, theirs, ended = office.with_sign_in().ask(), office.ask("deputy"), office.ask()
    world.run()
    fields = []
    for user in ("lead", "deputy"):
        page = said(office.open(f"{office.url}/mine", headers=signed_in(user)))
        fields += set(re.findall('type="hidden" name="wait" value="(.*)">', page))
    world.answer(ended, value="elsewhere")
    assert sorted(json.loads(field)[0] for field in fields) == [mine, theirs, ended]
    page = said(office.post(f"{office.url}/mine", headers=signed_in("lead"), wait=fields))
    assert all(text in page for text in ("lead chose", "not yours to decide", "Nothing was changed"))
    assert [office.answers(thread) for thread in (mine, theirs, ended)] == [[YES], [], ["elsewhere"]]
