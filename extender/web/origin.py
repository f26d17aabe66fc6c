"""Keeps web pages of other origins out: a browser on the same machine can reach a loopback port."""

import ipaddress
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

_NAVIGATION = {
    "REQUEST_METHOD": "GET",
    "PATH_INFO": "/",
    "HTTP_SEC_FETCH_MODE": "navigate",
    "HTTP_SEC_FETCH_DEST": "document",
}


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host.strip("[]"))
    except ValueError:
        return None


def is_loopback(host: str) -> bool:
    address = _address(host)
    return address.is_loopback if address else host.lower() == "localhost"


@lru_cache(maxsize=64)
def _cannot_be_rebound(host_header: str) -> bool:
    name = host_header if host_header.endswith("]") else host_header.rsplit(":", 1)[0]
    return not name or _address(name) is not None or name.lower().rstrip(".").split(".")[-1] == "localhost"


def foreign(environ: Mapping[str, Any], *, local_names_only: bool) -> str:
    """Why the request is refused, or "". `local_names_only` stops a site that points its name at loopback."""
    host = environ.get("HTTP_HOST", "")
    origin = environ.get("HTTP_ORIGIN")
    # A link on another site may open the page itself. That site cannot read it, nor put it in a frame.
    opens_page = all(environ.get(name) == value for name, value in _NAVIGATION.items())
    is_from_other_site = environ.get("HTTP_SEC_FETCH_SITE", "none") not in ("none", "same-origin")
    names_other_origin = origin is not None and origin.partition("://")[2].lower() != host.lower()
    if names_other_origin or (is_from_other_site and not opens_page):
        return "requests from a web page of another origin are refused"
    if local_names_only and not _cannot_be_rebound(host):
        return "on loopback without TLS, Host must be localhost or an IP address"
    return ""
