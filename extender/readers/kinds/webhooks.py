"""Reads both kinds of webhook configuration."""

import re
from typing import Any, Literal

from msgspec import Raw

from extender.model.guard import GUARD_PATH, PATIENCE
from extender.model.selectors import EVERYTHING, Requirement, Selector
from extender.model.terms import NAMESPACE_NAME
from extender.model.webhooks import BINDING, CREATION, EVICTION, UPDATE, Webhook, WebhookConfiguration
from extender.readers.parts.decoding import Wire, convert, decode_any, whole_number
from extender.readers.parts.metadata import Metadata, document_of
from extender.readers.parts.selectors import LabelSelector, read_selector

_NAMESPACE_TEST = re.compile(
    r"""(?:request|object\.metadata)\.namespace\s*(?P<sign>==|!=)\s*["'](?P<name>[-a-z0-9]+)["']"""
)
_NO_NAMESPACE = Requirement(NAMESPACE_NAME, "DoesNotExist")


class _Rule(Wire):
    api_groups: list[str] | None = None
    api_versions: list[str] | None = None
    operations: list[str] | None = None
    resources: list[str] | None = None
    scope: str | None = None


class _ServiceReference(Wire):
    namespace: str
    name: str
    path: str = ""


class _ClientConfig(Wire):
    url: str = ""
    service: _ServiceReference | None = None


class _Condition(Wire):
    expression: str = ""


class _Webhook(Wire):
    name: str
    client_config: _ClientConfig | None = None
    rules: list[_Rule] | None = None
    failure_policy: Literal["Fail", "Ignore"] | None = None
    namespace_selector: LabelSelector | None = None
    object_selector: LabelSelector | None = None
    match_conditions: list[_Condition] | None = None


class WireConfiguration(Wire):
    metadata: Metadata
    webhooks: list[_Webhook] | None = None


def _lists(values: list[str] | None, wanted: str) -> bool:
    return not {wanted, "*"}.isdisjoint(values or ())


def _matches(rule: _Rule, request: str) -> bool:
    """As in the API server, a subresource of `*` also matches a request with no subresource."""
    is_core = _lists(rule.api_groups, "") and _lists(rule.api_versions, "v1")
    operation = "UPDATE" if request == UPDATE else "CREATE"
    if not is_core or not _lists(rule.operations, operation) or rule.scope == "Cluster":
        return False
    wanted_subresource = request.partition("/")[2]
    for listed in rule.resources or ():
        resource, _, subresource = listed.partition("/")
        if resource in ("pods", "*") and subresource in (wanted_subresource, "*"):
            return True
    return False


def condition_requirements(expression: str) -> list[Requirement] | None:
    """What a match condition asks of the namespace's labels. None if it asks anything else."""
    expression = expression.strip()
    if expression == "true":
        return []
    if expression == "false":
        return [_NO_NAMESPACE]
    test = _NAMESPACE_TEST.fullmatch(expression)
    if test is None:
        return None
    operator = "In" if test["sign"] == "==" else "NotIn"
    return [Requirement(NAMESPACE_NAME, operator, (test["name"],))]


def _guard_patience(given: _Webhook, configuration: Metadata) -> int | None:
    """The chart states it. A guard that was registered by hand is known by its path."""
    annotations = configuration.annotations or {}
    if PATIENCE in annotations:
        return whole_number(annotations[PATIENCE])
    client = given.client_config or _ClientConfig()
    address = client.service.path if client.service else client.url
    return 0 if address.endswith(GUARD_PATH) and given.failure_policy == "Ignore" else None


def _webhook(given: _Webhook, kind: str, configuration: Metadata) -> Webhook:
    rules = given.rules or []
    requests = {
        request
        for request in (CREATION, EVICTION, BINDING, UPDATE)
        if any(_matches(rule, request) for rule in rules)
    }
    resources = {resource for rule in rules for resource in rule.resources or ()}
    service = given.client_config.service if given.client_config else None
    conditions = [condition_requirements(condition.expression) for condition in given.match_conditions or ()]
    path = f"webhooks[{given.name}]"
    return Webhook(
        name=given.name,
        kind=kind,
        configuration=configuration.name,
        requests=frozenset(requests),
        is_for_evictions=resources == {EVICTION},
        service=(service.namespace, service.name) if service else None,
        fails_closed=given.failure_policy != "Ignore",
        namespace_selector=read_selector(given.namespace_selector, f"{path}.namespaceSelector") or EVERYTHING,
        object_selector=read_selector(given.object_selector, f"{path}.objectSelector") or EVERYTHING,
        condition_selector=Selector.of(part for condition in conditions for part in condition or ()),
        has_other_conditions=None in conditions,
        guard_patience=_guard_patience(given, configuration) if resources == {EVICTION} else None,
    )


def read_configuration(kind: str, data: bytes | Raw, namespace: str = "") -> WebhookConfiguration:
    given: dict[str, Any] = decode_any(data)
    wire = convert(given, WireConfiguration, "")
    name = wire.metadata.name
    webhooks = tuple(_webhook(webhook, kind, wire.metadata) for webhook in wire.webhooks or ())
    return WebhookConfiguration(name, webhooks, wire.metadata.controller, document_of(given))
