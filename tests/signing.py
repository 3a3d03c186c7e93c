"""A certificate authority of the tests' own, and C2PA manifests signed under it."""

import io
from datetime import UTC, datetime, timedelta
from inspect import signature

import c2pa
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

IPTC = "http://cv.iptc.org/newscodes/digitalsourcetype/"


class Identity:
    """An authority if it has no `issuer`, else a signer."""

    def __init__(self, name, issuer=None):
        self.key, self.issuer = Ed25519PrivateKey.generate(), issuer or self
        parts = (NameOID.ORGANIZATION_NAME, NameOID.COMMON_NAME)
        self.name = x509.Name([x509.NameAttribute(part, name) for part in parts])
        self.certificate = self._certified(days=30)
        self.pem = self.certificate.public_bytes(Encoding.PEM).decode()

    def _certified(self, days):
        now, authority, public = datetime.now(UTC), self.issuer is self, self.key.public_key()
        use = "key_cert_sign" if authority else "digital_signature"
        extensions = [
            x509.BasicConstraints(ca=authority, path_length=None),
            x509.KeyUsage(**{each: each == use for each in signature(x509.KeyUsage).parameters}),
            x509.SubjectKeyIdentifier.from_public_key(public),
            x509.AuthorityKeyIdentifier.from_issuer_public_key(self.issuer.key.public_key()),
            *[x509.ExtendedKeyUsage([ExtendedKeyUsageOID.EMAIL_PROTECTION])] * (not authority),
        ]
        draft = x509.CertificateBuilder(
            self.issuer.name, self.name, public, 1, now - timedelta(9), now + timedelta(days)
        )
        for number, extension in enumerate(extensions):
            draft = draft.add_extension(extension, critical=number < 2)
        return draft.sign(self.issuer.key, None)

    def sign(self, data, kind, source="trainedAlgorithmicMedia", remote=None, ingredient=None, lapsed=False):
        """The library signs only with a current certificate, so a `lapsed` one is put in its place."""
        current = self.certificate.public_bytes(Encoding.DER)
        used = self._certified(days=-1).public_bytes(Encoding.DER) if lapsed else current
        signer = c2pa.Signer.from_callback(
            lambda payload: self.key.sign(payload.replace(current, used)),
            c2pa.C2paSigningAlg.ED25519,
            self.pem + self.issuer.pem,
        )
        action = {"action": "c2pa.created", "digitalSourceType": IPTC + source, "softwareAgent": "Speaker"}
        manifest = {
            "claim_generator_info": [{"name": "Studio", "version": "2.1"}],
            "assertions": [{"label": "c2pa.actions", "data": {"actions": [action]}}],
        }
        offline = {"verify": {"verify_after_sign": False}, "core": {"allowed_network_hosts": []}}
        signed = io.BytesIO()
        with c2pa.Builder(manifest, context=c2pa.Context.from_dict(offline)) as builder:
            if remote:
                builder.set_remote_url(remote)
                builder.set_no_embed()
            if ingredient:
                builder.add_ingredient({"relationship": "componentOf"}, kind, io.BytesIO(ingredient))
            builder.sign(signer, kind, io.BytesIO(data), signed)
        return signed.getvalue().replace(current, used)
