"""Requests to the API server. The `kubernetes` client brings configuration, credentials and the pool."""

import math
import ssl
import threading
import time
from collections.abc import Callable, Iterator
from functools import partial
from http.client import responses
from typing import Any, TypeVar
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
from extender.kube.short_requests import ShortRequests, ShortResponse
from extender.model.errors import ApiError, InputError
from extender.readers.parts.status import read_status

_POOL_SIZE = 200  # Above the binds that may be in flight, so no connection is ever thrown away.
_CONNECT_TIMEOUT = 5.0
_MAX_RETRY_AFTER = 30.0
_MAX_RETRIES = 10  # As client-go.
_PATIENCE = 8.0
_USER_AGENT = ("User-Agent", f"affinity-extender/{__version__}")
_JSON = "application/json"
_JSON_BODY = ("Content-Type", "application/json")
_PATCH_BODY = ("Content-Type", "application/strategic-merge-patch+json")


T = TypeVar("T")


def _refusal(answer: ShortResponse) -> ApiError:
    retry_after = min(float(answer.retry_after), _MAX_RETRY_AFTER) if answer.retry_after.isdecimal() else 0
    return read_status(answer.body, answer.status, responses.get(answer.status, ""), retry_after)


def _tls(configuration: Configuration) -> ssl.SSLContext:
    """The chain and the host name are verified. As for kubectl, the CA needs no key usage or identifiers."""
    mode = ssl.CERT_REQUIRED if configuration.verify_ssl else ssl.CERT_NONE
    context = create_urllib3_context(cert_reqs=mode)
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    if configuration.verify_ssl and not (configuration.ssl_ca_cert or configuration.ca_cert_data):
        context.load_default_certs()
    return context


class _Session:
    """One loading of the configuration, with its connections."""

    def __init__(self, access: Access) -> None:
        configuration, self._impersonation = access
        if not configuration.verify_ssl:
            # The kubeconfig asked for it, and urllib3 would warn at every request.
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
            url = urllib3.util.parse_url(self.host)
            self.prefix = url.path or "" if direct else self.host
            self.short = ShortRequests(self.pool, url.netloc or "", _CONNECT_TIMEOUT) if direct else None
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

    def headers(self, *more: tuple[str, str], accept: str = _JSON) -> list[tuple[str, str]]:
        headers = [*self._impersonation, ("Accept", accept), _USER_AGENT, *more]
        if token := self.authorization():
            headers.append(("Authorization", token))
        if not all(value.isprintable() for _, value in headers):
            raise ApiError(
                0, "the credentials, or a name to impersonate, hold a control character", sent=False
            )
        return headers

    def send(
        self, method: str, target: str, data: bytes | None, timeout: float, stream: bool, accept: str = _JSON
    ) -> urllib3.BaseHTTPResponse:
        more = []
        if method == "GET" and not stream:
            more.append(("Accept-Encoding", "gzip"))
        if data is not None:
            more.append(_PATCH_BODY if method == "PATCH" else _JSON_BODY)
        response: urllib3.BaseHTTPResponse = self.pool.urlopen(
            method,
            self.prefix + target,
            body=data,
            headers=urllib3.HTTPHeaderDict(self.headers(*more, accept=accept)),
            redirect=False,
            retries=False,
            preload_content=not stream,
            timeout=urllib3.Timeout(connect=_CONNECT_TIMEOUT, read=timeout),
        )
        if response.status >= 300:
            raise _refusal(
                ShortResponse(response.status, response.headers.get("Retry-After", ""), response.data)
            )
        return response

    def send_short(self, target: str, data: bytes, timeout: float) -> None:
        if self.short is None:
            self.send("POST", target, data, timeout, stream=False)
            return
        answer = self.short.post(self.prefix + target, self.headers(_JSON_BODY), data, timeout)
        if answer.status >= 300:
            raise _refusal(answer)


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
        patience: float = _PATIENCE,
        accept: str | None = None,
    ) -> urllib3.BaseHTTPResponse:
        """`timeout` is the longest silence. `patience` bounds the waits that the server asks for."""
        data = None if body is None else msgspec.json.encode(body)
        target = f"{path}?{urlencode(query)}" if query else path

        def send(session: _Session) -> urllib3.BaseHTTPResponse:
            return session.send(method, target, data, timeout, stream, accept or _JSON)

        return self._patiently(send, patience, only_reads=method == "GET")

    def stream(
        self, path: str, query: dict[str, str | int], silence: float, accept: str | None
    ) -> Iterator[bytes]:
        response = self.request("GET", path, query, timeout=silence, stream=True, patience=0, accept=accept)
        try:
            while chunk := response.read1(65536):
                yield chunk
            response.release_conn()
        except (HTTPError, OSError) as error:
            raise ApiError(0, f"the watch broke: {error}") from None
        finally:
            response.close()

    def post(self, target: str, body: object, timeout: float) -> None:
        """The cheap way, for a write that is made for every pod and whose answer is not read."""
        send = partial(_Session.send_short, target=target, data=msgspec.json.encode(body), timeout=timeout)
        self._patiently(send, _PATIENCE, only_reads=False)

    def _patiently(self, send: Callable[[_Session], T], patience: float, *, only_reads: bool) -> T:
        for _ in range(_MAX_RETRIES):
            try:
                return self._authorized(send)
            except ApiError as error:
                # A 429 was not acted on. A write that got a 5xx may have been.
                is_busy = error.status >= 500 and error.retry_after
                again = error.status == 429 or (only_reads and is_busy)
                patience -= error.retry_after or 1
                if not again or patience < 0:
                    raise
                time.sleep(error.retry_after or 1)
        return self._authorized(send)

    def _authorized(self, send: Callable[[_Session], T]) -> T:
        try:
            return self._once(send)
        except ApiError as error:
            if error.status != 401:
                raise
            with self._reloading:  # The token may have been rotated.
                if time.monotonic() - self._session.loaded_at > 1:
                    try:
                        self._session = _Session(load(*self._source))
                    except InputError as problem:
                        raise ApiError(401, f"credentials were refused, and {problem}") from None
            return self._once(send)

    def _once(self, send: Callable[[_Session], T]) -> T:
        session = self._session
        try:
            return send(session)
        except (HTTPError, OSError) as error:
            sent = not isinstance(error, ConnectTimeoutError)  # A refused connection is one of these too.
            cause = error if sent else error.__cause__ or error
            raise ApiError(
                0, f"no answer from the API server at {session.host}: {cause}", sent=sent
            ) from None
