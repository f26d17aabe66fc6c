"""Makes the guard's certificate, and has the API server trust it. The key never leaves the pod."""

import base64
import ipaddress
import logging
import os
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from extender.kube.api import Api
from extender.model.errors import ApiError, naming

log = logging.getLogger(__name__)

LIFETIME = timedelta(days=7)  # Each replica adds its own, so a long life would fill the bundle.
_CLOCK_SKEW = timedelta(hours=1)
_SPREADS_IN = 2.0  # Seconds until every API server has seen the bundle.
_CONFIGURATIONS = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations"


def _name_in(client_config: dict[str, Any]) -> x509.GeneralName:
    if service := client_config.get("service"):
        return x509.DNSName(f"{service['name']}.{service['namespace']}.svc")
    host = urlsplit(client_config["url"]).hostname or ""
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host)


def _self_signed(key: ec.EllipticCurvePrivateKey, name: x509.GeneralName) -> x509.Certificate:
    serial = x509.random_serial_number()
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, f"affinity-guard-{serial:x}")])
    now = datetime.now(UTC)
    builder = x509.CertificateBuilder(
        subject, subject, key.public_key(), serial, now - _CLOCK_SKEW, now + LIFETIME
    )
    builder = builder.add_extension(x509.SubjectAlternativeName([name]), critical=False)
    return builder.sign(key, hashes.SHA256())


def _certificates_in(pem: bytes) -> list[x509.Certificate]:
    try:
        return x509.load_pem_x509_certificates(pem)
    except ValueError:
        return []


def _write(path: Path, data: bytes) -> None:
    part = path.with_name(f"{path.name}.part")
    with naming(f"--make-certificate: cannot write {path}"):
        with open(os.open(part, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
            file.write(data)
        part.replace(path)


class OwnCertificate:
    def __init__(self, api: Api, configuration: str, cert: str, key: str) -> None:
        self._api = api
        self._path = f"{_CONFIGURATIONS}/{quote(configuration, safe='')}"
        self._cert = Path(cert)
        self._key = Path(key)

    def _in_use(self) -> x509.Certificate | None:
        """Unless half of its life is over."""
        has_both = self._cert.exists() and self._key.exists()
        found = _certificates_in(self._cert.read_bytes()) if has_both else []
        is_fresh = found and datetime.now(UTC) < found[0].not_valid_after_utc - LIFETIME / 2
        return found[0] if is_fresh else None

    def _publish(self, configuration: dict[str, Any], own: x509.Certificate) -> None:
        """Those of the other replicas stay until they expire."""
        client_config = configuration["webhooks"][0]["clientConfig"]
        trusted = _certificates_in(base64.b64decode(client_config.get("caBundle", "")))
        if own in trusted:
            return
        valid = [each for each in trusted if datetime.now(UTC) < each.not_valid_after_utc]
        bundle = b"".join(each.public_bytes(Encoding.PEM) for each in (*valid, own))
        client_config["caBundle"] = base64.b64encode(bundle).decode()
        self._api.call("PUT", self._path, configuration)
        log.info("Added this replica's certificate to the webhook's caBundle")
        time.sleep(_SPREADS_IN)

    def keep_valid(self) -> bool:
        """Says whether the files hold a certificate that the API server trusts."""
        try:
            configuration = self._api.call("GET", self._path)
            if not configuration.get("webhooks"):
                raise ApiError(0, "it has no webhook")
            if own := self._in_use():
                self._publish(configuration, own)
                return True
            key = ec.generate_private_key(ec.SECP256R1())
            own = _self_signed(key, _name_in(configuration["webhooks"][0]["clientConfig"]))
            self._publish(configuration, own)
        except ApiError as error:
            log.warning("Cannot add a certificate to the webhook configuration: %s", error)
            return False
        _write(self._key, key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
        _write(self._cert, own.public_bytes(Encoding.PEM))
        return True
