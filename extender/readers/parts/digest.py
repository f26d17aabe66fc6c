"""Tells whether two pod templates are the same, although the API server has filled in defaults on one."""

import hashlib
from contextlib import suppress
from functools import lru_cache
from typing import Any

import msgspec

from extender.model.errors import InputError
from extender.model.quantities import amount
from extender.model.workloads import HASH_LABELS, Workload
from extender.readers.parts.decoding import decode_any

# Short, so that it is of little use for guessing a value that a snapshot leaves out.
_LENGTH = 6
_DEFAULTS = {
    "terminationMessagePath": "/dev/termination-log",
    "terminationMessagePolicy": "File",
    "restartPolicy": "Always",
    "terminationGracePeriodSeconds": "30",
    "dnsPolicy": "ClusterFirst",
    "schedulerName": "default-scheduler",
    "protocol": "TCP",
    "scheme": "HTTP",
    "timeoutSeconds": "1",
    "periodSeconds": "10",
    "successThreshold": "1",
    "failureThreshold": "3",
    "initialDelaySeconds": "0",
    "defaultMode": "420",
    "apiVersion": "v1",
    "readOnly": "false",
    "hostNetwork": "false",
}
_IGNORED = ("creationTimestamp", "serviceAccount", *HASH_LABELS.values())


def _default(parent: dict[str, Any], key: str) -> str | None:
    if key != "imagePullPolicy":
        return _DEFAULTS.get(key)
    image = str(parent.get("image")).rpartition("/")[2]
    return "Always" if image.endswith(":latest") or ":" not in image else "IfNotPresent"


def _canonical(value: Any, key: str = "", parent_key: str = "") -> Any:
    if isinstance(value, dict):
        kept = {}
        for name, inner in value.items():
            plain = _canonical(inner, name, key)
            if plain and name not in _IGNORED and plain != _default(value, name):
                kept[name] = plain
        return kept
    if isinstance(value, list):
        return [_canonical(entry) for entry in value]
    if parent_key in ("requests", "limits"):
        with suppress(InputError):
            return str(amount(key, value))
    if isinstance(value, bool):
        return str(value).lower()
    return "" if value is None else str(value)


@lru_cache(maxsize=1024)
def template_digest(template: bytes) -> str:
    canonical = msgspec.json.encode(_canonical(decode_any(template)), order="sorted")
    return hashlib.sha256(canonical).hexdigest()[:_LENGTH]


def same_template(one: Workload, other: Workload) -> bool:
    if not (one.template and other.template):
        return False
    return (one.digest or template_digest(one.template)) == (other.digest or template_digest(other.template))
