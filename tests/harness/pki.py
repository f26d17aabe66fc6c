"""Throw-away certificate authorities."""

import ipaddress
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec


class Authority:
    def __init__(self, directory, name="ca", *, bare=False):
        """A `bare` one has neither key usage nor key identifiers, as older tools made them."""
        self._bare = bare
        self._directory, self._name = directory, x509.Name.from_rfc4514_string(f"CN={name}")
        self._key = ec.generate_private_key(ec.SECP256R1())
        usage = x509.KeyUsage(True, False, False, False, False, True, True, False, False)
        extensions = [x509.BasicConstraints(ca=True, path_length=None), usage]
        self.cert = self._write(name, self._key, *extensions[: 1 if bare else 2])[0]

    def issue(self, name, *dns_names, addresses=()):
        """The paths of a certificate and its key, good for a server on loopback and for a client."""
        names = [x509.IPAddress(ipaddress.ip_address(each)) for each in ("127.0.0.1", *addresses)]
        names += map(x509.DNSName, dns_names)
        return self._write(name, ec.generate_private_key(ec.SECP256R1()), x509.SubjectAlternativeName(names))

    def _write(self, name, key, *extensions):
        now = datetime.now(UTC)
        builder = x509.CertificateBuilder(
            self._name,
            x509.Name.from_rfc4514_string(f"CN={name}"),
            key.public_key(),
            x509.random_serial_number(),
            now - timedelta(hours=1),
            now + timedelta(days=2),
        )
        identifiers = (
            x509.SubjectKeyIdentifier.from_public_key(key.public_key()),
            x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key()),
        )
        for extension in extensions if self._bare else (*extensions, *identifiers):
            builder = builder.add_extension(extension, critical=isinstance(extension, x509.BasicConstraints))
        pem = serialization.Encoding.PEM
        cert_path, key_path = self._directory / f"{name}.crt", self._directory / f"{name}.key"
        cert_path.write_bytes(builder.sign(self._key, hashes.SHA256()).public_bytes(pem))
        form = serialization.PrivateFormat.TraditionalOpenSSL
        key_path.write_bytes(key.private_bytes(pem, form, serialization.NoEncryption()))
        return cert_path, key_path
