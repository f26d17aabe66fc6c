"""Keeps the cache's policy equal to the last good version of a file."""

import logging

from extender.inputs.files import load_policy, version_of
from extender.lifecycle.events import PolicyChanged
from extender.model.errors import InputError
from extender.runtime.core import Runtime

log = logging.getLogger(__name__)


class PolicyFile:
    def __init__(self, runtime: Runtime, path: str) -> None:
        """Raises InputError: at the start there is no good version to fall back on."""
        self._runtime = runtime
        self._path = path
        self._previous = version_of(self._path)
        self._handled = self._previous
        self._load()
        for outcome in ("ok", "error"):
            runtime.metrics.policy_reloads.labels(outcome)

    def _load(self) -> None:
        self._runtime.dispatch(PolicyChanged(load_policy(self._path)))

    def poll(self) -> None:
        previous = self._previous
        self._previous = version_of(self._path)
        # Seen twice, because the first half of a file that is being written can be a valid policy.
        if self._previous != previous or previous == self._handled:
            return
        self._handled = previous
        metrics = self._runtime.metrics
        try:
            self._load()
        except InputError as error:
            log.error("The policy file is bad, so the last good one stays in force: %s", error)
            metrics.policy_reloads.labels("error").inc()
            metrics.policy_valid.set(0)
        else:
            log.info("Reloaded the policy file %s", self._path)
            metrics.policy_reloads.labels("ok").inc()
            metrics.policy_valid.set(1)
