"""Admission webhooks, as far as they concern pods."""

from msgspec import Struct

from extender.model.selectors import Selector
from extender.model.services import ServiceKey

MUTATING = "MutatingWebhookConfiguration"
VALIDATING = "ValidatingWebhookConfiguration"

# The requests that a forecast makes. All but the last are a CREATE.
CREATION = "pods"
EVICTION = "pods/eviction"
BINDING = "pods/binding"
UPDATE = "update of pods"


class Webhook(Struct, frozen=True, gc=False):
    name: str
    kind: str  # These two are of its configuration.
    configuration: str
    requests: frozenset[str]  # Those of the four above that its rules match.
    is_for_evictions: bool  # Its rules name nothing else, so it is there to rule on them.
    service: ServiceKey | None  # None if it is called by URL.
    fails_closed: bool
    namespace_selector: Selector
    object_selector: Selector
    condition_selector: Selector  # The match conditions that only test the namespace's name.
    has_other_conditions: bool  # Match conditions that are not evaluated.
    guard_patience: int | None = None  # If it is our guard. 0 if that is not known to hold any pod.


class WebhookConfiguration(Struct, frozen=True, gc=False):
    name: str
    webhooks: tuple[Webhook, ...]
    owner: str = ""  # Kind/name of an operator that would undo an edit.
    document: bytes = b""  # As JSON, for a patch to be applied to.
    namespace: str = ""
