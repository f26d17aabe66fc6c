"""Requests to the API server. The `kubernetes` client brings configuration, credentials and the pool."""

import math
import ssl
import threading
import time
from typing import Any
from urllib.parse import urlencode

import msgspec
import urllib3
from kubernetes.client.configuration import Configuration
from kubernetes.client.rest import RESTClientObject
from kubernetes.utils.keepalive import tcp_keepalive_socket_options
from urllib3.exceptions import ConnectTimeoutError, HTTPError, InsecureRequestWarning
from urllib3.util import create_urllib3_context

from extender import __version__
from extender.kube.kubeconfig import Access, load
from extender.model.errors import ApiError, InputError
from extender.readers.status import read_status

_POOL_SIZE = 200  # Above the binds that may be in flight, so no connection is ever thrown away.
_CONNECT_TIMEOUT = 5.0
_MAX_RETRY_AFTER = 30.0
_MAX_RETRIES = 10  # As client-go.


def _refusal(response: urllib3.BaseHTTPResponse) -> ApiError:
    wait = response.headers.get("Retry-After", "")
    retry_after = min(float(wait), _MAX_RETRY_AFTER) if wait.isdecimal() else 0
    return read_status(response.data, response.status, response.reason or "", retry_after)


def _tls(configuration: Configuration) -> ssl.SSLContext:
    """The chain and the host name are verified. As for kubectl, the CA needs no key usage or identifiers."""
    context = create_urllib3_context(
        cert_reqs=ssl.CERT_REQUIRED if configuration.verify_ssl else ssl.CERT_NONE
    )
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    if configuration.verify_ssl and not (configuration.ssl_ca_cert or configuration.ca_cert_data):
        context.load_default_certs()
    return context


class _Session:
    """One loading of the configuration, with its connections."""

    def __init__(self, access: Access) -> None:
        configuration, self.impersonation = access
        if (
            not configuration.verify_ssl
        ):  # The kubeconfig asked for it, and urllib3 would warn at every request.
            urllib3.disable_warnings(InsecureRequestWarning)
        configuration.connection_pool_maxsize = _POOL_SIZE
        configuration.socket_options = tcp_keepalive_socket_options()
        client: Any = RESTClientObject
        self.host = str(configuration.host)
        self.loaded_at = time.monotonic()
        self._configuration = configuration
        self._authorization = ("", -math.inf)
        try:
            manager = client(configuration).pool_manager
            manager.connection_pool_kw["ssl_context"] = _tls(configuration)
            # Without a proxy there is one pool, and looking it up for each request is a cost of its own.
            direct = not isinstance(manager, urllib3.ProxyManager)
            self.pool = manager.connection_from_url(self.host) if direct else manager
            self.prefix = urllib3.util.parse_url(self.host).path or "" if direct else self.host
        except (HTTPError, ValueError) as error:
            raise InputError(
                f"the API server's address {self.host!r}, or its proxy, is not usable: {error}"
            ) from None

    def authorization(self) -> str:
        value, asked_at = self._authorization
        if time.monotonic() - asked_at > 1:  # Asking makes the client configure itself all over again.
            try:
                value = self._configuration.get_api_key_with_prefix("BearerToken", "authorization") or ""
            except Exception as error:  # A token file or a credential plugin, either of which may come back.
                raise ApiError(0, f"cannot get credentials: {error}", sent=False) from None
            self._authorization = value, time.monotonic()
        return value.strip()


class Transport:
    """Never repeats a request that may have had an effect: what to do then is the caller's business."""

    def __init__(self, kubeconfig: str | None, context: str | None) -> None:
        self._source = kubeconfig, context
        self._reloading = threading.Lock()
        self._session = _Session(load(kubeconfig, context))

    def request(
        self,
        method: str,
        path: str,
        query: dict[str, str | int] | None = None,
        body: object = None,
        *,
        timeout: float = 10.0,
        stream: bool = False,
        patience: float = 8.0,
    ) -> urllib3.BaseHTTPResponse:
        """`timeout` is the longest silence. `patience` bounds the waits that the server asks for."""
        target = f"{path}?{urlencode(query)}" if query else path
        data = None if body is None else msgspec.json.encode(body)
        for _ in range(_MAX_RETRIES):
            try:
                return self._authorized(method, target, data, timeout, stream)
            except ApiError as error:
                # A 429 was not acted on. A write that got a 5xx may have been.
                again = error.status == 429 or (method == "GET" and error.status >= 500 and error.retry_after)
                if not again or (patience := patience - (error.retry_after or 1)) < 0:
                    raise
                time.sleep(error.retry_after or 1)
        return self._authorized(method, target, data, timeout, stream)

    def _authorized(
        self, method: str, target: str, data: bytes | None, timeout: float, stream: bool
    ) -> urllib3.BaseHTTPResponse:
        try:
            return self._send(method, target, data, timeout, stream)
        except ApiError as error:
            if error.status != 401:
                raise
            with self._reloading:  # The token may have been rotated.
                if time.monotonic() - self._session.loaded_at > 1:
                    try:
                        self._session = _Session(load(*self._source))
                    except InputError as problem:
                        raise ApiError(401, f"credentials were refused, and {problem}") from None
            return self._send(method, target, data, timeout, stream)

    def _send(
        self, method: str, target: str, data: bytes | None, timeout: float, stream: bool
    ) -> urllib3.BaseHTTPResponse:
        session = self._session
        headers = urllib3.HTTPHeaderDict(session.impersonation)
        headers.update({"Accept": "application/json", "User-Agent": f"affinity-extender/{__version__}"})
        if method == "GET" and not stream:
            headers["Accept-Encoding"] = "gzip"
        if data is not None:
            patch = method == "PATCH"
            headers["Content-Type"] = (
                "application/strategic-merge-patch+json" if patch else "application/json"
            )
        if token := session.authorization():
            headers["Authorization"] = token
        try:
            response: urllib3.BaseHTTPResponse = session.pool.urlopen(
                method,
                session.prefix + target,
                body=data,
                headers=headers,
                redirect=False,
                retries=False,
                preload_content=not stream,
                timeout=urllib3.Timeout(connect=_CONNECT_TIMEOUT, read=timeout),
            )
            if response.status >= 300:
                raise _refusal(response)
        except (HTTPError, OSError) as error:
            sent = not isinstance(error, ConnectTimeoutError)  # A refused connection is one of these too.
            cause = error if sent else error.__cause__ or error
            raise ApiError(
                0, f"no answer from the API server at {session.host}: {cause}", sent=sent
            ) from None
        return response
