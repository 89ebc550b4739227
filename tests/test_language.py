"""Approvers read their pages and notices in their own language."""

import re
from string import Formatter

import pytest
from babel.messages.pofile import read_po

from sweeper.language import LANGUAGES, language_of
from tests.people.office import away, said, staff
from tests.world import ROOT, reject, remind


@pytest.mark.parametrize("language", LANGUAGES[1:])
def test_every_text_has_a_translation_with_the_same_names(language):
    def names(text):
        return {name for _, name, *_ in Formatter().parse(text) if name}

    with (ROOT / f"sweeper/language/{language}.po").open("rb") as file:
        texts = [message for message in read_po(file) if message.id]
    assert texts and [text.id for text in texts if not text.string or names(text.id) != names(text.string)] == []


@pytest.mark.parametrize(
    ("tags", "expected"),
    [("zh_CN", "zh"), ("de-DE,zh-TW;q=0.8,en;q=0.5", "zh"), ("EN-us,zh", "en"), ("fr", None), (None, None)],
)
def test_which_language_is_meant(tags, expected):
    assert language_of(tags) == expected


def english_in(text):
    return set(re.findall("[A-Za-z]{2,}", re.sub(r"<[^>]*>|http\S+", " ", text)))


def test_a_page_goes_by_the_person_and_else_by_the_browser(office, world):
    office.configure(people=staff(lead={"language": "zh"})).ask(), office.ask("deputy")
    world.run()
    own = {"Payment", "amount", "why", "clerk", "lead", "deputy", "UTC"}
    assert "Approve" in said(office.open(office.link("deputy")))
    for person, browser in (("lead", "en"), ("deputy", "zh-CN,zh;q=0.9")):
        link, options = office.link(person), {"headers": {"accept-language": browser}}
        pages = [office.open(link, **options), office.post(link, "change", **options), office.post(link, **options)]
        assert [(page.status_code, english_in(said(page)) - own - {"class", "deciding"}) for page in pages] == [
            (200, set()),
            (400, set()),
            (200, set()),
        ]


def test_a_notice_goes_by_its_person_and_else_by_its_receiver(office, world, hook):
    steps = (
        remind("0s", notify="out", to="assignee"),
        remind("1h", notify="out"),
        reject("2d", notify="out", to="requester"),
    )
    people = staff(lead={"away": away("deputy")}, clerk={"language": "en"})
    office.configure(*steps, people=people, receiver={"webhook": hook.url, "personal": True, "language": "zh"}).ask()
    world.run(), world.advance("1h"), world.advance("2d")
    own, to_all, rejected = (event["data"] for event in hook.events)
    assert english_in(own["text"] + "\n" + to_all["text"]) == {"payment", "amount", "lead", "UTC"}
    assert (own["language"], rejected["text"].startswith("Rejected by timeout"), "translations" in own) == (
        "zh",
        True,
        False,
    )
