"""Everything that answers a call, and the background work behind it."""

import time
from collections.abc import Callable
from functools import partial

from extender.cache.cluster import Cache
from extender.kube.api import Api
from extender.kube.reflector import Reflector
from extender.lifecycle.context import Context, Settings
from extender.model.kinds import CORE, STORAGE
from extender.model.read_objects import PodReader
from extender.runtime.core import Runtime
from extender.runtime.informer import Informer
from extender.runtime.inspection import Inspector
from extender.runtime.loop import Loop
from extender.runtime.meters import Meters
from extender.runtime.policy_file import PolicyFile
from extender.runtime.requests import perform
from extender.telemetry.metrics import Metrics


class Service:
    """With no `api`, the cache is a snapshot, and nothing leaves the process."""

    def __init__(
        self,
        cache: Cache,
        settings: Settings,
        reader: PodReader,
        api: Api | None = None,
        *,
        policy: str | None = None,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        resources = (*CORE, *STORAGE) if api else ()
        context = Context(cache, settings, resources, clock())
        self.settings, self.reader, self.metrics = settings, reader, Metrics()
        meters = Meters(self.metrics, context, clock)
        self.runtime = runtime = Runtime(context, partial(perform, api, self.metrics), meters, clock)
        self.inspector = Inspector(runtime, settings.scoring, self.metrics, api)
        self._loops = [Loop(*step) for step in runtime.steps()]
        self._loops.append(Loop("audit", self.inspector.count_violations))
        if policy is not None:
            self._loops.append(Loop("policy", PolicyFile(runtime, self.metrics, policy).poll, 0.5))
        for resource in resources:
            assert api is not None
            informer = Informer(resource, runtime, reader, self.metrics)
            self._loops.append(
                Loop(f"watch-{resource}", Reflector(api, resource, informer, context.freshness.limit).step)
            )

    def start(self) -> None:
        for loop in self._loops:
            loop.start()

    def not_healthy(self) -> str:
        """Why only a restart can help, or ""."""
        failing = [loop.name for loop in self._loops if not loop.healthy]
        return f"background work keeps failing: {', '.join(failing)}" if failing else ""
