from dataclasses import replace

import pypdfium2
import pytest
from made_up_case import HOSTILE, SIGNED, Case

from trace_cli.reporting import fonts, pdf
from trace_cli.reporting.text import printable


@pytest.fixture
def case(tmp_path):
    return Case(tmp_path)


def pages(path):
    """Each page's text. None of it may lie in the right-hand margin."""
    texts = []
    with pypdfium2.PdfDocument(path) as document:
        for page in document:
            text = page.get_textpage()
            assert all(text.get_rect(n)[2] < page.get_width() - 40 for n in range(text.count_rects()))
            texts.append(" ".join(text.get_text_range().split()))
    return texts


def test_a_pdf_numbers_its_pages_repeats_its_headings_and_finds_each_card(case, tracecli):
    people = [replace(case.human, path=f"person-{n}.wav") for n in range(60)]
    case.write(replace(case.flagged, marks=[SIGNED]), *people, skipped=[f"photo-{n}.jpg" for n in range(12)])
    options = ("--case-number", "24-117", "--examiner", "Zoë", "--notes", "From a telephone.")
    texts = pages(case.report(tracecli, *options, out="report.pdf"))
    for number, text in enumerate(texts, 1):
        assert f"Page {number} of {len(texts)}" in text and "Case 24-117" in text
    assert "From a telephone." in texts[0] and "1 of 61 recordings" in texts[0] and "photo-9.jpg" in texts[0]
    listing = [text for text in texts if "No. File Finding Strength" in text]
    assert len(listing) > 1 and listing[-1].count(f"1:40.0 {len(texts)} ") == 1
    assert "61. person-59.wav" in texts[-1] and case.human.sha256 in texts[-1]
    whole = " ".join(texts)
    assert all(text in whole for text in ("photo-11.jpg", case.flagged.sha256, "Voices Inc.", "Not judged"))
    assert (case.folder / "report.pdf").read_bytes().count(b"/DCTDecode") == 2  # a spectrogram of each track

    brief = " ".join(pages(case.report(tracecli, "--summary-only", out="brief.pdf")))
    assert "person-59.wav" in brief and "Method and limits" in brief and "What was found" not in brief


def test_names_stay_text_and_on_the_page(case, tracecli):
    names = ['#panic("x") $a$ *b* @c <d> //e', "Запись café Ελλάδα", HOSTILE, "W" * 300, "录音证据.wav"]
    case.write(*(replace(case.error, path=name, warnings=[name]) for name in names))
    texts = pages(case.report(tracecli, "--examiner", names[0], "--case-number", names[3], out="report.pdf"))
    for name, text in zip(names, texts[-len(names) :], strict=True):
        assert printable(name).replace(" ", "") in text.replace(" ", "")


def test_a_character_without_a_font_is_spelled_out_and_pointed_out(case, tracecli):
    unusual = "\U00013000"  # a hieroglyph
    if not fonts.choose_fonts({unusual}).missing:
        pytest.skip("this computer has a font for hieroglyphs")
    case.write(replace(case.error, path=f"{unusual}.wav"))
    first, *_, card = pages(case.report(tracecli, out="report.pdf"))
    assert "no font for some characters" in first and "no font for some characters" in case.told
    assert r"\U00013000.wav" in card and f"{unusual}.wav" in card


def test_another_font_draws_what_the_first_cannot():
    chosen = fonts.choose_fonts({"a", "\u23b0"})  # in matplotlib's STIX, but not in its DejaVu
    assert len(chosen.families) == 2 and not chosen.missing


def test_too_large_a_case_is_refused_and_leaves_no_file(case, tracecli, monkeypatch):
    monkeypatch.setattr(pdf, "MOST_CARDS", 2)
    result = tracecli("report", case.path, "--format", "pdf")
    assert result.status == 2 and "--summary-only" in result.err and not list(case.folder.glob("*pdf*"))
    assert tracecli("report", case.path, "--format", "pdf", "--summary-only").status == 0
    assert (case.folder / "verdicts.pdf").read_bytes().startswith(b"%PDF")
