"""Reads both kinds of webhook configuration."""

import re
from typing import Any, Literal

from msgspec import Raw

from extender.model.selectors import EVERYTHING, Requirement, Selector
from extender.model.terms import NAMESPACE_NAME
from extender.model.webhooks import BINDING, CREATION, EVICTION, UPDATE, Webhook, WebhookConfiguration
from extender.readers.decoding import Wire, convert, decode_any
from extender.readers.metadata import Metadata, document_of
from extender.readers.selectors import LabelSelector, read_selector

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


class _ClientConfig(Wire):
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


class _Configuration(Wire):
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


def _webhook(given: _Webhook, kind: str, configuration: str) -> Webhook:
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
        configuration=configuration,
        requests=frozenset(requests),
        is_for_evictions=resources == {EVICTION},
        service=(service.namespace, service.name) if service else None,
        fails_closed=given.failure_policy != "Ignore",
        namespace_selector=read_selector(given.namespace_selector, f"{path}.namespaceSelector") or EVERYTHING,
        object_selector=read_selector(given.object_selector, f"{path}.objectSelector") or EVERYTHING,
        condition_selector=Selector.of(part for condition in conditions for part in condition or ()),
        has_other_conditions=None in conditions,
    )


def read_webhook_configuration(kind: str, data: bytes | Raw, namespace: str = "") -> WebhookConfiguration:
    given: dict[str, Any] = decode_any(data)
    wire = convert(given, _Configuration, "")
    name = wire.metadata.name
    webhooks = tuple(_webhook(webhook, kind, name) for webhook in wire.webhooks or ())
    return WebhookConfiguration(name, webhooks, wire.metadata.controller, document_of(given))
