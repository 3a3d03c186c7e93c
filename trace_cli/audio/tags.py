"""A file's tags, and which of them declare that it is synthetic."""

import html
import re
from collections.abc import Iterable, Iterator

from trace_cli.verdict import Mark, Tag

MOST_TAGS = 32
LONGEST_TEXT = 300

# IPTC's digital source types, which C2PA uses too.
SYNTHETIC_SOURCES = {
    "trainedAlgorithmicMedia": "made by generative AI",
    "trainedAlgorithmicData": "made by generative AI",
    "compositeWithTrainedAlgorithmicMedia": "partly made by generative AI",
    "compositeSynthetic": "partly made by generative AI",
    "algorithmicMedia": "made by an algorithm",
}
_SYNTHETIC_SOURCE = re.compile(rf"(?:^|/)(?:{'|'.join(SYNTHETIC_SOURCES)})\b", re.IGNORECASE)

# Only products that do little but synthesise, and only names that no person has.
_PRODUCT = (
    r"(?:eleven ?labs|amazon polly|aws polly|play\.?ht|(?:murf|lovo|resemble)[. ]ai|wellsaid|speechify|espeak"
    r"|natural ?reader|readspeaker|ispeech|cereproc|balabolka|textaloud|voicemaker|narakeet|fakeyou|uberduck"
    r"|fish\.audio|cartesia|voicevox|cosyvoice|text[ -]to[ -]speech|speech synthesi[sz]er"
    r"|[gx]?tts(?:maker|mp3|free)?|(?-i:[A-Za-z]{1,16}[a-z]TTS))"
)
_NAMES_PRODUCT = re.compile(rf"\b{_PRODUCT}\b", re.IGNORECASE)
_IS_PRODUCT = re.compile(rf"(?:https?://)?(?:www\.)?{_PRODUCT}(?:\.[a-z]{{2,3}}/?|,? inc\.?)?", re.IGNORECASE)
_CREDITS_PRODUCT = re.compile(
    rf"(?:generated|created|made|produced|synthesi[sz]ed|voiced) (?:by|with|using) (?:\w+ )?{_PRODUCT}\b",
    re.IGNORECASE,
)
_TOOLS = {"encoder", "encoded_by", "software", "creatortool", "originator", "encoding_tool", "tool", "vendor"}
_CREDITS = {
    "artist",
    "album_artist",
    "author",
    "performer",
    "publisher",
    "copyright",
    "comment",
    "description",
}
# The muxer's bookkeeping, and XMP, which is read from its own bytes.
_UNINFORMATIVE = {"minor_version", "compatible_brands", "vendor_id", "language", "duration", "id3v2_priv.xmp"}

_AIGC_LABEL = re.compile(r"""\bLabel\\?["']\s*:\s*\\?["']?[123]\b""")  # certain, declared, suspected
_XMP_FIELD = re.compile(
    rb"""[<\s](\w{1,20}:(?:AIGC|DigitalSourceType|CreatorTool))"""
    rb"""(?:(?:\s+rdf:resource)?=(?:"([^"<]+)|'([^'<]+))|(?:\s[^<>]{0,200})?>([^<]+))"""
)


def with_tags(marks: list[Mark], fields: Iterable[tuple[str, str]]) -> list[Mark]:
    """Each once. Those that declare synthetic origin lead, so that no number of others can hide them."""
    tags = (
        Tag(declares_synthetic=_declares(name, value.strip()), name=brief(name), value=brief(value))
        for name, value in fields
        if value.strip() and name.lower() not in _UNINFORMATIVE
    )
    return sorted(dict.fromkeys([*marks, *tags]), key=lambda tag: not tag.declares_synthetic)[:MOST_TAGS]


def xmp_fields(data: bytes) -> Iterator[tuple[str, str]]:
    """Those that say how a file was made. No XML parser sees these untrusted bytes."""
    if (start := data.find(b"<rdf:RDF")) >= 0:
        for match in _XMP_FIELD.finditer(data, start, data.rfind(b"</rdf:RDF>")):
            value = match[2] or match[3] or match[4]
            yield match[1].decode(), html.unescape(value.decode(errors="replace"))


def brief(text: str, longest: int = LONGEST_TEXT) -> str:
    text = text.strip()
    return text if len(text) <= longest else text[: longest - 1] + "…"


def _declares(name: str, value: str) -> bool:
    """A title or a comment that only mentions a product declares nothing."""
    field, value = re.split(r"[:.]", name.lower())[-1], value[: 10 * LONGEST_TEXT]
    if field == "aigc" or "AIGC" in value or "ContentProducer" in value:  # China's GB 45438-2025
        return bool(_AIGC_LABEL.search(value))
    if field.replace("_", "") == "digitalsourcetype":
        return bool(_SYNTHETIC_SOURCE.search(value))
    if field in _TOOLS:
        return bool(_NAMES_PRODUCT.search(value))
    return field in _CREDITS and bool(_IS_PRODUCT.fullmatch(value) or _CREDITS_PRODUCT.match(value))
