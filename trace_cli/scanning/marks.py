"""A scan's side of marks: whom it trusts to vouch for signers, and marks that contradict a verdict."""

import hashlib
import os
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path

from trace_cli.errors import UsageError
from trace_cli.verdict import Credentials, Finding, Mark

MAX_BYTES = 4 << 20


def contradictions(finding: Finding, marks: list[Mark]) -> Iterator[str]:
    """Warnings. Anyone can plant or strip a mark, so none changes the finding."""
    if any(mark.declares_synthetic for mark in marks):
        if finding.verdict == "human":
            yield "The file says that it is synthetic, but it sounds like a person. It is not cleared."
    elif finding.contains_synthetic and any(isinstance(m, Credentials) and m.declares_capture for m in marks):
        yield "The file says that it was recorded from life, but it sounds synthetic."


def read_trust(paths: Iterable[str | os.PathLike[str]]) -> str:
    """As one PEM text, which depends only on which certificates there are. Keys in the files are left out."""
    return "".join(sorted({pem for path in paths for pem in _certificates(Path(path))}))


@lru_cache(maxsize=1)
def trust_sha256(trust: str) -> str | None:
    return hashlib.sha256(trust.encode()).hexdigest() if trust else None


def _certificates(path: Path) -> list[str]:
    from cryptography import x509
    from cryptography.hazmat.primitives.serialization import Encoding

    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise UsageError(f"Cannot read the trust list {path}: {error.strerror}.") from error
    if len(data) > MAX_BYTES:
        raise UsageError(f"The trust list {path} is larger than {MAX_BYTES >> 20} MB.")
    try:
        is_pem = b"-----BEGIN" in data
        found = x509.load_pem_x509_certificates(data) if is_pem else [x509.load_der_x509_certificate(data)]
    except (ValueError, x509.InvalidVersion) as error:
        raise UsageError(
            f"{path} is not a trust list. Give X.509 certificates in PEM (saved as UTF-8), or one in DER."
        ) from error
    return [certificate.public_bytes(Encoding.PEM).decode() for certificate in found]
