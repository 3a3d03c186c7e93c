"""What a file says of itself, in words."""

from trace_cli.audio.tags import brief
from trace_cli.reporting.blocks import Fact
from trace_cli.verdict import Credentials, Mark, Verdict

CAUTION = (
    "Anyone can add or remove such labels, so they never change the finding, and their absence means nothing."
)
_HEADLINE = 160  # characters
_INTACT = {
    True: ("unchanged since signing", "Yes."),
    False: (
        "not as signed",
        "No. The file and its signature do not match, so the claim may not be about it.",
    ),
    None: ("not checked for changes", "This could not be checked."),
}
_TRUSTED = {
    True: ("signer trusted", "Yes. The signer is vouched for by the trust list given to the scan."),
    False: ("signer not trusted", "No. The trust list given to the scan does not vouch for the signer."),
    None: (
        "signer unverified",
        "Not checked, as the scan had no trust list. Anyone can sign under any name.",
    ),
}


def declares_synthetic(verdict: Verdict) -> bool:
    return any(mark.declares_synthetic for mark in verdict.marks)


def tally(declaring: int, unflagged: int) -> str:
    total = f"Files whose own label says that they are synthetic: {declaring:,}"
    return f"{total}. Of those, not flagged by their sound: {unflagged:,}." if unflagged else f"{total}."


def in_brief(mark: Mark) -> str:
    if not isinstance(mark, Credentials):
        return f"tag {mark.name}: {mark.value}"
    signer = f" signed by {mark.signer}" if mark.signer else ""
    return f"Content Credentials{signer} ({_INTACT[mark.intact][0]}, {_TRUSTED[mark.trusted][0]})"


def headline(verdict: Verdict) -> str | None:
    """For a table. An ordinary tag, such as an encoder's, is no news."""
    declaring = [mark for mark in verdict.marks if mark.declares_synthetic]
    if declaring:
        more = f", and {len(declaring) - 1} more" * (len(declaring) > 1)
        return f"Says it is synthetic: {brief(in_brief(declaring[0]), _HEADLINE)}{more}"
    signed = [mark for mark in verdict.marks if isinstance(mark, Credentials)]
    return f"Carries {brief(in_brief(signed[0]), _HEADLINE)}" if signed else None


def facts(mark: Mark) -> list[Fact]:
    """The claim, the signer, and whether each can be believed, kept apart."""
    if not isinstance(mark, Credentials):
        return [Fact("Tag", f"{mark.name}: {mark.value}", "Says it is synthetic." * mark.declares_synthetic)]
    lead = "No claim to be synthetic was found."
    if mark.declares_synthetic or mark.declares_capture:
        lead = "Says it is synthetic." if mark.declares_synthetic else "Says it was recorded from life."
    signed = mark.signer and mark.signer + (f", at {mark.signed_at}" if mark.signed_at else "")
    rows = [
        Fact("Content Credentials", lead=lead),
        Fact("Their claims", "; ".join(mark.claims) or "None found."),
        Fact("Written by", mark.generator or "Not stated."),
        Fact("Signed by", signed or "Not stated."),
        Fact("Unchanged since signing?", _INTACT[mark.intact][1]),
        Fact("Signer trusted?", _TRUSTED[mark.trusted][1]),
    ]
    return rows + [Fact("Problem", problem) for problem in mark.problems]
