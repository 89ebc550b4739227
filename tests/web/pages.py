"""Reading pages as their users do."""

import re
from html import unescape
from html.parser import HTMLParser

from axe_playwright_python.sync_playwright import Axe

SIZES = {"desktop": {"width": 1280, "height": 800}, "phone": {"width": 360, "height": 640}}


def commands_in(html, part):
    """Those that can be pasted from the banners ("brakes"), or from the advice ("remedy")."""
    found = re.findall('class="banner .*?</p>' if part == "brakes" else 'class="remedy">.*?</span>', html, re.S)
    return [unescape(text) for text in re.findall("<code>(sweeper .*?)</code>", "".join(found))]


class Form(HTMLParser):
    """The fields that a browser would send from a page."""

    def __init__(self, response):
        super().__init__()
        self.fields, self.buttons, self._open = {}, [], None
        self.feed(response.text)

    def handle_starttag(self, tag, attributes):
        own = dict(attributes)
        if tag == "button" and "value" in own:
            self.buttons.append((own["name"], own["value"]))
        elif tag == "input" and (own.get("type") != "checkbox" or "checked" in own):
            self.fields[own["name"]] = own["value"]
        elif tag in ("textarea", "select"):
            self._open = tag, own["name"]
        elif tag == "option" and "selected" in own:
            self.fields[self._open[1]] = own["value"]

    def handle_data(self, data):
        if self._open and self._open[0] == "textarea":
            self.fields[self._open[1]], self._open = data.removeprefix("\n").replace("\n", "\r\n"), None

    def part_of(self, thread):
        return next(
            name[:-4] for name, value in self.fields.items() if name.endswith("wait") and f'"{thread}"' in value
        )


def check_page(page):
    """It fits its window, and axe finds nothing serious, in light and in dark."""
    page.wait_for_load_state()  # its text can be there before its stylesheet is
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    for scheme in ("dark", "light"):
        page.emulate_media(color_scheme=scheme)
        found = Axe().run(page).response["violations"]
        assert [(v["id"], v["nodes"][0]["html"]) for v in found if v["impact"] in ("serious", "critical")] == []
