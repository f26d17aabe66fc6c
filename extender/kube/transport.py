"""Requests to the API server. The `kubernetes` client brings configuration, credentials and the pool."""

import math
import os
import threading
import time
from typing import Any
from urllib.parse import urlencode

import msgspec
import urllib3
from kubernetes.client.configuration import Configuration
from kubernetes.client.rest import RESTClientObject
from kubernetes.config import incluster_config, kube_config
from kubernetes.utils.keepalive import tcp_keepalive_socket_options
from urllib3.exceptions import ConnectTimeoutError, HTTPError, InsecureRequestWarning

from extender import __version__
from extender.model.decoding import InputError

_POOL_SIZE = 200  # Above the binds that may be in flight, so no connection is ever thrown away.
_CONNECT_TIMEOUT = 5.0
_MAX_RETRY_AFTER = 30.0


class ApiError(Exception):
    """`status` is 0 when there was no answer."""

    def __init__(self, status: int, message: str, *, sent: bool = True, retry_after: float = 0) -> None:
        super().__init__(f"the API server answered {status}: {message}" if status else message)
        self.status = status
        self.sent = sent
        self.retry_after = retry_after

    @property
    def certainly_not_applied(self) -> bool:
        return not self.sent or (400 <= self.status < 500 and self.status != 408)


def _load(kubeconfig: str | None, context: str | None) -> Configuration:
    configuration = Configuration()
    in_cluster = not (kubeconfig or context) and bool(os.environ.get("KUBERNETES_SERVICE_HOST"))
    path = kubeconfig or os.environ.get("KUBECONFIG") or "~/.kube/config"
    has_file = any(os.path.isfile(os.path.expanduser(each)) for each in path.split(os.pathsep))
    if in_cluster and has_file and not os.path.exists(incluster_config.SERVICE_TOKEN_FILENAME):
        in_cluster = False
    if not in_cluster and not has_file:
        hint = "" if kubeconfig else "; give --kubeconfig or --snapshot"
        raise InputError(f"kubeconfig {path}: no such file{hint}")
    try:
        if in_cluster:
            load: Any = incluster_config.load_incluster_config
            load(configuration)
        else:
            load = kube_config.load_kube_config
            load(path, context, configuration, persist_config=False)
    except Exception as error:  # The loader lets through whatever a malformed file makes it raise.
        source = "the in-cluster account" if in_cluster else f"kubeconfig {path}"
        raise InputError(f"{source}: {' '.join(str(error).split())}") from None
    if not configuration.verify_ssl:  # The kubeconfig asked for it, and urllib3 would warn at every request.
        urllib3.disable_warnings(InsecureRequestWarning)
    configuration.connection_pool_maxsize = _POOL_SIZE
    configuration.socket_options = tcp_keepalive_socket_options()
    return configuration


def context_namespace(kubeconfig: str | None, context: str | None) -> str:
    """The namespace that kubectl would use."""
    list_contexts: Any = kube_config.list_kube_config_contexts
    try:
        contexts, current = list_contexts(kubeconfig or os.environ.get("KUBECONFIG"))
    except Exception:  # No kubeconfig, or one that connecting will explain.
        return "default"
    chosen = next((each for each in contexts if each["name"] == context), current)
    return str(chosen["context"].get("namespace") or "default")


def _refusal(response: urllib3.BaseHTTPResponse) -> ApiError:
    try:
        message = str(msgspec.json.decode(response.data)["message"])
    except (msgspec.DecodeError, KeyError, TypeError):
        message = response.reason or "no reason given"
    wait = response.headers.get("Retry-After", "")
    retry_after = min(float(wait), _MAX_RETRY_AFTER) if wait.isdecimal() else 0
    return ApiError(response.status, message, retry_after=retry_after)


class _Session:
    """One loading of the configuration, with its connections."""

    def __init__(self, configuration: Configuration) -> None:
        client: Any = RESTClientObject
        manager = client(configuration).pool_manager
        self.host = str(configuration.host)
        self.loaded_at = time.monotonic()
        self._configuration = configuration
        self._authorization = ("", -math.inf)
        try:
            # Without a proxy there is one pool, and looking it up for each request is a cost of its own.
            direct = not isinstance(manager, urllib3.ProxyManager)
            self.pool = manager.connection_from_url(self.host) if direct else manager
            self.prefix = urllib3.util.parse_url(self.host).path or "" if direct else self.host
        except HTTPError as error:
            raise InputError(f"the API server's address {self.host!r} is not usable: {error}") from None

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
        self._session = _Session(_load(kubeconfig, context))

    def request(
        self,
        method: str,
        path: str,
        query: dict[str, str | int] | None = None,
        body: object = None,
        *,
        timeout: float = 10.0,
        stream: bool = False,
    ) -> urllib3.BaseHTTPResponse:
        """`timeout` is the longest silence."""
        target = f"{path}?{urlencode(query)}" if query else path
        data = None if body is None else msgspec.json.encode(body)
        try:
            return self._send(method, target, data, timeout, stream)
        except ApiError as error:
            if error.status != 401:
                raise
            with self._reloading:  # The token may have been rotated.
                if time.monotonic() - self._session.loaded_at > 1:
                    try:
                        self._session = _Session(_load(*self._source))
                    except InputError as problem:
                        raise ApiError(401, f"credentials were refused, and {problem}") from None
            return self._send(method, target, data, timeout, stream)

    def _send(
        self, method: str, target: str, data: bytes | None, timeout: float, stream: bool
    ) -> urllib3.BaseHTTPResponse:
        session = self._session
        headers = {"Accept": "application/json", "User-Agent": f"affinity-extender/{__version__}"}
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
