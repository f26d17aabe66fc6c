"""Calls admission webhooks. One with no ready pod refuses the request, or lets it pass unchanged."""

from extender.model.objects import Pod
from extender.model.webhooks import CREATION, EVICTION, MUTATING, Webhook
from extender.simulator.core.causes import NotInjected, WebhookDown
from extender.simulator.core.chooser import Variant
from extender.simulator.core.clock import Clock
from extender.simulator.core.dependencies import Dependencies
from extender.simulator.core.groups import Group
from extender.simulator.core.log import Doubt, Entry, Impaired, Note
from extender.simulator.core.options import Options


class Webhooks:
    def __init__(
        self, dependencies: Dependencies, clock: Clock, log: list[Entry], options: Options, variant: Variant
    ) -> None:
        self._dependencies = dependencies
        self._clock = clock
        self._log = log
        self._trusted = options.trusted
        self._conditions_match = variant.conditions_match
        self._exist = dependencies.has_webhooks()

    def _covering(self, request: str, pod: Pod) -> list[Webhook]:
        if not self._exist:
            return []
        found = self._dependencies.webhooks_for(request, pod.namespace, pod.labels)
        return [webhook for webhook in found if self._conditions_match or not webhook.has_other_conditions]

    def refusal(self, request: str, group: Group, pod: Pod) -> WebhookDown | None:
        for webhook in self._covering(request, pod):
            if not webhook.fails_closed:
                continue
            answers = self._dependencies.answers(webhook)
            if answers is None:
                text = f"The pods behind the webhook {webhook.name} are not known: add services to the input."
                self._log.append(Doubt(self._clock.now, group, text))
            elif not answers:
                return WebhookDown(webhook, request)
        return None

    def check_injection(self, group: Group, pod: Pod, injected: tuple[str, ...] | None) -> None:
        """For a pod that is being made. `injected` is what its siblings have beyond their template."""
        if injected == ():
            return
        mutating = [webhook for webhook in self._covering(CREATION, pod) if webhook.kind == MUTATING]
        for webhook in mutating:
            if webhook.name in self._trusted or self._dependencies.answers(webhook) is not False:
                continue
            if injected and len(mutating) == 1:
                self._log.append(Impaired(self._clock.now, group, NotInjected(webhook, injected)))
                continue
            text = (
                f"A pod is made while the webhook {webhook.name} is away and fails open. "
                f"If that webhook does not change these pods, give --trust {webhook.name}."
            )
            self._log.append(Doubt(self._clock.now, group, text))

    def guard_patience(self, pod: Pod) -> int:
        """0 unless a guard covers the pod, and has a ready pod itself."""
        guards = [webhook for webhook in self._covering(EVICTION, pod) if self._dependencies.answers(webhook)]
        return max((webhook.guard_patience or 0 for webhook in guards), default=0)

    def name_those_that_rule_on_eviction(self, group: Group, pod: Pod) -> None:
        """A policy engine sees every request.

        A webhook that asks only for evictions is there to refuse some.
        """
        for webhook in self._covering(EVICTION, pod):
            if webhook.guard_patience:
                continue
            is_known = webhook.guard_patience is not None or webhook.name in self._trusted
            if webhook.is_for_evictions and not is_known:
                text = (
                    f"The webhook {webhook.name} decides whether the pod may be evicted. "
                    f"If it allows that, give --trust {webhook.name}."
                )
                self._log.append(Doubt(self._clock.now, group, text))
            else:
                text = f"The webhook {webhook.name} rules on its evictions, and is taken to allow them."
                self._log.append(Note(self._clock.now, group, text))
