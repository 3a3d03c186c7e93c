"""A case of 1,000 in Chromium."""

import re
import shutil
from dataclasses import replace

import pypdfium2
import pytest
from made_up_case import HOSTILE, SIGNED, Case
from playwright.sync_api import expect, sync_playwright

from trace_cli.reporting.case import Case as Verdicts
from trace_cli.reporting.document import Document, Options
from trace_cli.reporting.page import page as html
from trace_cli.reporting.text import printable

CHROMIUM = shutil.which("chromium")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs chromium")


@pytest.fixture(scope="module")
def case(tmp_path_factory):
    case = Case(tmp_path_factory.mktemp("case"))
    hostile = replace(case.flagged, path=HOSTILE, source=HOSTILE, warnings=[HOSTILE], marks=[SIGNED])
    cafe = replace(case.human, path="Café noir.wav", sha256="ab12" * 16)
    bulk = [replace(case.human, path=f"bulk-{number}.wav") for number in range(5, 1001)]
    case.write(case.flagged, hostile, case.error, cafe, *bulk)
    verdicts = Verdicts(case.path)
    verdicts.write({case.folder / "report.html": html(Document(verdicts, Options(max_exhibits=2)))})
    case.address = (case.folder / "report.html").as_uri()
    return case


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def page(browser, case):
    """An error, or a request for anything but the report, fails the test."""
    page, faults = browser.new_page(), []
    page.set_default_timeout(120_000)
    expect.set_options(timeout=60_000)
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: faults.append(message.text))
    page.on("request", lambda r: r.url.startswith((case.address, "data:", "about:")) or faults.append(r.url))
    page.goto(case.address)
    yield page
    page.close()
    assert not faults


def listed(page):
    return page.locator("#files tbody td:nth-child(2)").all_inner_texts()


def test_the_list_sorts_searches_and_filters(page):
    assert listed(page)[:2] == ["evidence/call.wav", printable(HOSTILE)] and len(listed(page)) == 50
    assert page.locator("article").count() == 50 and not page.locator("[onerror]").count()
    for search in ("noir ", " CAFE", "cafe\u0301", "noir cafe", "AB12" * 16, "ab12ab1"):
        page.fill("#search", search)
        assert listed(page) == ["Café noir.wav"], search
    page.fill("#search", "ab12")
    expect(page.locator("#status")).to_contain_text("No match")
    page.fill("#search", "")
    page.select_option("#kind", "declared")
    assert listed(page) == [printable(HOSTILE)]
    page.select_option("#kind", "")
    for _ in range(2):
        page.click("#files th:first-child button")
    assert listed(page)[0] == "bulk-1000.wav"


def test_a_player_has_a_name_and_plays(page):
    tree = page.context.new_cdp_session(page)
    player = tree.send("Runtime.evaluate", {"expression": "document.querySelector('audio')"})["result"]
    node = tree.send("Accessibility.getPartialAXTree", {"objectId": player["objectId"]})["nodes"][0]
    assert node["name"]["value"] == "Excerpt of evidence/call.wav, 0:05.0 to 0:11.0 of track 2"
    played = "async audio => { await audio.play(); return audio.duration }"
    page.click("h1")
    assert page.locator("audio").first.evaluate(played) == pytest.approx(6, abs=0.2)


def test_any_page_and_card_can_be_reached_and_left(page, case):
    page.locator(".pager select").first.select_option(index=15)
    page.click("text=bulk-790.wav")
    expect(page.locator("#file-790 h3")).to_be_in_viewport()
    page.reload()
    expect(page.locator("#file-790 h3")).to_be_in_viewport()
    page.locator("#file-790").get_by_text("Back to the list").last.click()
    expect(page.locator("#row-790")).to_be_in_viewport()
    page.locator(".pager").last.get_by_text("Next").click()
    expect(page.locator("#file-802 h3")).to_be_in_viewport()
    page.fill("#search", "noir")
    page.goto(case.address + "#file-600")  # which the filter hides
    expect(page.locator("#file-600 h3")).to_be_in_viewport()
    page.goto("about:blank")
    page.goto(case.address + "#file-999")
    expect(page.locator("#file-999 h3")).to_be_in_viewport()


def test_back_shows_the_filter_that_is_applied(page):
    page.fill("#search", "bulk-99")
    page.select_option("#kind", "human")
    filtered = listed(page)
    assert len(filtered) == 11
    for leave in (lambda: page.goto("about:blank"), lambda: page.evaluate("location.hash = 'file-1'")):
        leave()
        expect(page.locator("#file-99")).to_have_count(0)
        page.go_back()
        expect(page.locator("#file-99")).to_have_count(1)
        assert (page.input_value("#search"), page.input_value("#kind")) == ("bulk-99", "human")
        assert listed(page) == filtered


def test_a_filtered_print_names_its_filter_and_holds_every_match_and_the_skipped(page):
    page.fill("#search", "1.wav")
    page.select_option("#kind", "human")
    with pypdfium2.PdfDocument(page.pdf()) as printed:
        texts = [" ".join(sheet.get_textpage().get_text_range().split()) for sheet in printed]
    assert "only 99 of the 1,000 recordings" in texts[0] and re.search("“1.wav” and .* “Human”", texts[0])
    assert "evidence/notes.txt" in texts[0] and " ".join(texts).count("What was found") == 99


# Text that leaves the screen, and ordinary words that are broken over two lines.
_CUT = """() => {
  const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  const faults = [], range = new Range();
  while (walker.nextNode()) {
    const node = walker.currentNode;
    if (!node.parentElement.checkVisibility() || node.parentElement.closest("noscript, code, bdi")) continue;
    for (const word of node.data.matchAll(/(?<=^| )[A-Za-z]{2,15}(?=$|[ ,.])/g)) {
      range.setStart(node, word.index);
      range.setEnd(node, word.index + word[0].length);
      const boxes = [...range.getClientRects()];
      if (boxes.length > 1 || boxes[0].left < 0 || boxes[0].right > innerWidth) faults.push(word[0]);
    }
  }
  return [faults, document.documentElement.scrollWidth <= innerWidth];
}"""


def test_nothing_is_cut_off_on_a_small_screen(page):
    for width in (390, 770):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate(_CUT) == [[], True]
        expect(page.locator("#row-1 .badge")).to_be_visible()
