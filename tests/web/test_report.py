"""A manager asks whether the SLA was met, and follows a figure to its requests."""

from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect

from sweeper.engine.reporting import period_before
from sweeper.ledger.reports import Period
from tests.people.office import TOKEN, away, signed_in
from tests.servers import browser
from tests.web.pages import SIZES, check_page
from tests.world import reject


@pytest.fixture
def month(team, world):
    """North has one answer in time, by a stand-in, and one timeout. South has a late answer, and one that is open."""
    rules = {"assignee": "lead", "target": "1h", "show": ["payload.tenant"]}
    http = {"user_header": "X-Forwarded-Email", "operators": ["director"]}
    team.configure(reject("3h"), rules=rules, people={"lead": {"away": away("deputy")}}, http=http)
    met, late, _ = (team.ask(tenant=name) for name in ("=north", "south", "=north"))
    team.answer(met, "deputy"), world.advance("90m"), team.answer(late, "lead"), team.ask(tenant="south")
    world.advance("100m")
    return team


def test_by_who_decided_and_by_a_shown_field(month, world):
    def figures(by):
        return {
            row[by]: (row["attainment"], row["open_past_target"])
            for row in world.cli("report", "--json", "--by", by).json
        }

    assert figures("actor") == {"deputy": (1, 0), "lead": (0, 0), "sweeper": (0, 0), None: (None, 1)}
    assert figures("payload.tenant") == {"=north": (0.5, 0), "south": (0, 1)}
    assert ("33.3%" in world.cli("report").out, world.cli("report", "--by", "payload.iban").code) == (True, 2)
    download = month.get("/api/report?format=csv&by=payload.tenant")
    assert (
        download.content.decode("utf-8-sig").split()
        == world.cli("report", "--csv", "--by", "payload.tenant").out.split()
    )
    assert "'=north" in download.text


def test_ended_waits_can_be_listed(month, world):
    def listed(query, **options):
        found = month.office.open(
            f"{month.office.url}/api/ended?{query}", **options or {"headers": signed_in("director")}
        ).json()
        return found["total"], [wait["thread_id"] for wait in found["waits"]]

    assert listed("") == (3, ["t3", "t2", "t1"])
    for query, expected in (
        ("outcome=breached", ["t2"]),
        ("actor=deputy", ["t1"]),
        ("assignee=-", []),
        ("field=payload.tenant&value=%3Dnorth", ["t3", "t1"]),
        ("since=30m", ["t3"]),
        ("until=30m&policy=p&type=payment&q=SOUTH", ["t2"]),
    ):
        assert listed(query) == (len(expected), expected)
    assert (listed("page=2"), listed("", headers=signed_in("deputy"))) == ((3, []), (1, ["t1"]))
    world.cli("forget", "t1")
    assert (month.get("/api/ended?outcome=met").json(), month.get("/api/ended?outcome=x").status_code) == (
        {"total": 0, "anonymous": 1, "waits": []},
        400,
    )


def test_a_search_puts_exact_matches_first(team, world):
    team.configure(reject(), rules={"show": "payload.order"})
    threads = [team.office.ask(order=order) for order in ("ORD-50010", "ord-5001", "ORD-50011")]
    world.run()
    assert team.get("/api/waits?q=ORD-5001").json()["waits"][0]["thread_id"] == threads[1]
    world.advance("1h")
    assert team.get("/api/ended?q=ORD-5001").json()["waits"][0]["thread_id"] == threads[1]


@pytest.mark.parametrize(
    ("since", "until", "before"),
    [
        ("2030-03-01", "2030-04-01", "2030-02-01"),
        ("2030-01-01", "2030-04-01", "2029-10-01"),
        ("2030-03-02", "2030-03-09", "2030-02-23"),
    ],
)
def test_the_period_before(since, until, before):
    since, until, before = (datetime.fromisoformat(day).replace(tzinfo=UTC) for day in (since, until, before))
    assert period_before(Period(since, until)) == (before, since)


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.slow
def test_in_a_browser(month, world, size):
    today, url = world.ledger.now().astimezone(UTC).date(), month.office.url
    with browser() as chromium:
        page = chromium.new_page(viewport=SIZES[size], http_credentials={"username": "any", "password": TOKEN})
        page.goto(f"{url}/report")
        page.get_by_role("link", name="Last month").click()
        expect(page.get_by_label("Last day")).to_have_value(str(today.replace(day=1) - timedelta(1)))
        page.get_by_label("Last day").fill(str(today))  # which is included
        page.get_by_role("combobox", name="By").select_option("payload.tenant")
        page.get_by_role("button", name="Show").click()
        expect(page.locator("#attainment")).to_have_text("33.3%")
        check_page(page)
        with page.expect_download() as download:
            page.get_by_role("link", name="Download CSV").click()
        assert "south" in download.value.path().read_text()
        south = page.locator("tr", has_text="south")
        for label, table, thread in (("Answered late", "#ended", "t2"), ("Open and late today", "#open", "t4")):
            south.locator(f'[data-label="{label}"] a').click()
            expect(page.locator(f"{table} tbody a")).to_have_text([thread])
            check_page(page)
            for width in (770, 1010, 1100) if size == "desktop" else ():
                page.set_viewport_size({"width": width, "height": 800})
                assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
            page.go_back()
        page.goto(f"{url}/thread?id=t4")
        check_page(page)
