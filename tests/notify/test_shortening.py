import pytest
from hypothesis import given
from hypothesis import strategies as st

from sweeper.notify.messages import LINK, main_link, shorten

LINKS = st.integers(0, 10**9).map("https://approvals.example.com/{}?a=b".format)
TEXTS = st.lists(st.one_of(LINKS, st.text("ab预😀\n", max_size=60)), max_size=12).map(" ".join)


@given(TEXTS, LINKS, st.integers(50, 400))
def test_the_result_fits_and_keeps_the_last_link_and_splits_none(start, link, size):
    text = f"{start} {link}"
    short = shorten(text, lambda part: len(part.encode()) <= size)
    assert len(short.encode()) <= size
    assert short.endswith(link)
    assert set(LINK.findall(short)) <= set(LINK.findall(text))
    assert short == text or len(text.encode()) > size


@given(st.text("ab预", min_size=20, max_size=99), st.integers(5, 19))
def test_no_more_is_cut_than_is_needed(text, size):
    assert shorten(text, lambda part: len(part) <= size) == text[: size - 2] + " …"


def test_chinese_punctuation_ends_a_link():
    text = "请审批：https://example.com/t1，理由：" + "预算" * 99
    assert shorten(text, lambda part: len(part) <= 40).startswith("请审批：https://example.com/t1，理由：预算")


@pytest.mark.parametrize(
    ("text", "link"),
    [
        ("see https://example.com/doc\nhttps://example.com/?a=(b)&c[]=1", "https://example.com/?a=(b)&c[]=1"),
        ("Approve at https://example.com/t1. Sources: https://example.com/doc", "https://example.com/t1"),
        ("no link", None),
    ],
)
def test_the_main_link(text, link):
    assert main_link(text) == link
