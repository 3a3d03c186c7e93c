"""C2PA Content Credentials, read with no network. Imported only for a file that has some.

The library gives one state for the whole, which a lapsed certificate makes "invalid". So each finding is
taken from its own status codes.
"""

import json
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, BinaryIO

import c2pa

from trace_cli.audio.tags import SYNTHETIC_SOURCES, brief
from trace_cli.verdict import EXPIRED, Credentials

_Json = dict[str, Any]

_MOST_LINES = 16
_CAPTURED = "digitalCapture"
_SOURCES = {**SYNTHETIC_SOURCES, _CAPTURED: "recorded from life"}
_BINDINGS = {f"assertion.{kind}Hash.match" for kind in ("data", "bmff", "boxes")}
_UNTRUSTED, _LAPSED, _FORGED = (
    "signingCredential.untrusted",
    "signingCredential.expired",
    "claimSignature.mismatch",
)
_PROBLEMS = {
    _LAPSED: EXPIRED,
    _FORGED: "The signature does not match the claim.",
    "assertion.hashedURI.mismatch": "The claim was altered after signing.",
    **{code.replace("match", "mismatch"): "The file was altered after signing." for code in _BINDINGS},
}


def read_credentials(file: BinaryIO, trust: str) -> Credentials | None:
    """`trust` is a list of certificates in PEM, or empty."""
    try:
        store = _store(file, trust)
        active = store["manifests"][store["active_manifest"]]
        passed, failed = _codes(store, "success"), _codes(store, "failure")
        # Whether the signer is on the list is a question apart from when they signed.
        chained = _store(file, trust, any_stamp=True) if trust and _LAPSED in failed else store
    except c2pa.C2paError.ManifestNotFound:
        return None
    except (c2pa.C2paError, KeyError) as error:
        remote = str(error).startswith("Remote")
        problem = "They are kept at an address, which is never fetched" if remote else "They cannot be read"
        return Credentials.unread(brief(f"{problem} ({error})."), trust)
    # With a lapsed certificate a signature's failure is still reported, but not its success.
    signed = _FORGED not in failed and ("claimSignature.validated" in passed or _LAPSED in failed)
    altered = any(code.endswith((".mismatch", ".missing")) for code in failed)
    actions = list(_actions(active))
    earlier = [action for manifest in _ingredients(store, active) for action in _actions(manifest)]
    sources = {_source(action) for action in actions + earlier} - {""}
    claims = [*map(_claim, actions), *(f"earlier, {_claim(action)}" for action in earlier)]
    signature = active.get("signature_info") or {}
    problems = (_PROBLEMS.get(code, f"{why} ({code}).") for code, why in failed.items() if code != _UNTRUSTED)
    return Credentials(
        declares_synthetic=not sources.isdisjoint(SYNTHETIC_SOURCES),
        declares_capture=sources == {_CAPTURED},
        claims=[brief(claim) for claim in dict.fromkeys(claims)][:_MOST_LINES],
        generator=_agent(next(iter(active.get("claim_generator_info") or []), active.get("claim_generator"))),
        signer=_agent(signature.get("issuer") or signature.get("common_name")),
        signed_at=signature.get("time"),
        intact=False if altered else (signed and not _BINDINGS.isdisjoint(passed)) or None,
        trusted=(signed and _vouched(chained)) if trust else None,
        problems=[brief(problem[:1].upper() + problem[1:]) for problem in problems][:_MOST_LINES],
    )


def _store(file: BinaryIO, trust: str, any_stamp: bool = False) -> _Json:
    file.seek(0)
    with c2pa.Reader(None, file, context=_context(trust, any_stamp)) as reader:
        return json.loads(reader.json())


@lru_cache(maxsize=2)
def _context(trust: str, any_stamp: bool) -> c2pa.Context:
    anchors = [
        {"trust_kind": "manifest", "trust_anchors": trust, "allowed_list": trust},
        {"trust_kind": "tsa", "trust_anchors": trust},
    ]
    return c2pa.Context.from_dict(
        {
            # Identity assertions are looked up on the web.
            "core": {"allowed_network_hosts": [], "decode_identity_assertions": False},
            "verify": {
                "remote_manifest_fetch": False,
                "ocsp_fetch": False,
                "verify_timestamp_trust": not any_stamp,
            },
            "trust": {"anchors": anchors if trust else []},
        }
    )


def _codes(store: _Json, outcome: str) -> dict[str, str]:
    """With their explanations. An ingredient's count only where it is not what the signer saw."""
    results = store["validation_results"]
    deltas = [each["validationDeltas"] for each in results.get("ingredientDeltas") or []]
    changed = [
        status for each in deltas for status in each["failure"] if status["code"].startswith("ingredient.")
    ]
    statuses = results["activeManifest"][outcome] + changed * (outcome == "failure")
    return {status["code"]: status.get("explanation") or "" for status in statuses}


def _vouched(store: _Json) -> bool:
    revoked = any("revoked" in code for code in _codes(store, "failure"))
    return "signingCredential.trusted" in _codes(store, "success") and not revoked


def _ingredients(store: _Json, active: _Json) -> Iterator[_Json]:
    """The manifests of what went into the file. A cover picture says nothing of the speech."""
    unseen, pending = dict(store["manifests"]), [active]
    while pending:
        for ingredient in pending.pop().get("ingredients") or []:
            picture = (ingredient.get("format") or "").startswith("image/")
            if not picture and (manifest := unseen.pop(ingredient.get("active_manifest"), None)):
                pending.append(manifest)
                yield manifest


def _actions(manifest: _Json) -> Iterator[_Json]:
    for assertion in manifest.get("assertions") or []:
        label, data = assertion["label"], assertion["data"]
        if label.startswith("c2pa.actions"):
            templates = {template["action"]: template for template in data.get("templates") or []}
            for action in data.get("actions") or []:
                yield {**templates.get("*", {}), **templates.get(action["action"], {}), **action}
        elif isinstance(data, dict):  # IPTC metadata
            for name, value in data.items():
                if name.endswith(":DigitalSourceType"):
                    yield {"action": "labelled", "digitalSourceType": value}


def _source(action: _Json) -> str:
    return str(action.get("digitalSourceType") or "").rpartition("/")[2]


def _claim(action: _Json) -> str:
    claim = action["action"].removeprefix("c2pa.")
    if agent := _agent(action.get("softwareAgent")):
        claim += f" by {agent}"
    if source := _source(action):
        claim += f": {_SOURCES[source]} ({source})" if source in _SOURCES else f": {source}"
    return claim


def _agent(agent: _Json | str | None) -> str | None:
    if isinstance(agent, dict):
        agent = f"{agent.get('name') or ''} {agent.get('version') or ''}"
    return brief(agent or "") or None
