"""The server's TLS context, which follows its files."""

import logging
import ssl

from extender.inputs.files import version_of
from extender.model.errors import InputError

log = logging.getLogger(__name__)


class Certificates:
    def __init__(self, cert: str, key: str, client_ca: str | None) -> None:
        self.cert = cert
        self.key = key
        self._client_ca = client_ca
        self._seen = self._versions()
        self._context = self._load()

    def _versions(self) -> list[tuple[int, ...]]:
        return [version_of(path) for path in (self.cert, self.key, self._client_ca) if path]

    def _load(self) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.minimum_version = ssl.TLSVersion.TLSv1_2
        what = f"--tls-cert {self.cert} with --tls-key {self.key}"
        try:
            context.load_cert_chain(self.cert, self.key, password="")
            if self._client_ca:
                what = f"--client-ca {self._client_ca}"
                context.load_verify_locations(self._client_ca)
                context.verify_mode = ssl.CERT_REQUIRED
        except ssl.SSLError as error:
            raise InputError(f"{what}: not usable PEM ({error.reason or 'no certificate or key'})") from None
        except OSError as error:
            raise InputError(f"{what}: {error.strerror}") from None
        return context

    def context(self) -> ssl.SSLContext:
        """For each new connection. Halfway through a rotation, the last pair that fitted stays in use."""
        versions = self._versions()
        if versions != self._seen:
            self._seen = versions
            try:
                self._context = self._load()
                log.info("Reloaded the TLS certificates")
            except InputError as error:
                log.warning("Keeping the previous TLS certificates: %s", error)
        return self._context
