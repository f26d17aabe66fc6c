"""Everything that answers a call, and the background work behind it."""

import time
from collections.abc import Callable
from functools import partial

from msgspec.structs import replace

from extender.cache.cluster import Cache
from extender.kube.api import Api
from extender.kube.reflector import Reflector
from extender.lifecycle.context import Context, Settings
from extender.model.kinds import CORE, STORAGE
from extender.operations.informer import Informer
from extender.operations.loop import Loop
from extender.readers.pods.objects import PodReader
from extender.reports.forecasts.scenarios import ForecastSettings
from extender.runtime.at_risk import AtRisk
from extender.runtime.core import Runtime
from extender.runtime.do_not_disrupt import keep_marks
from extender.runtime.forecasts import Forecaster
from extender.runtime.inspection import Inspector
from extender.runtime.node_requests import Leftovers, NodeRequests, Placeholders
from extender.runtime.policy_file import PolicyFile
from extender.runtime.spread_keeper import SpreadKeeper
from extender.runtime.store import RuntimeStore
from extender.simulator.core.options import Options


class ExtenderService:
    """With no `api`, the cache is a snapshot, and nothing leaves the process."""

    def __init__(
        self,
        cache: Cache,
        settings: Settings,
        reader: PodReader,
        api: Api | None = None,
        *,
        policy: str | None = None,
        options: Options | None = None,
        forecast_settings: ForecastSettings = ForecastSettings(),
        placeholders: Placeholders | None = None,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        resources = (*CORE, *STORAGE) if api else ()
        context = Context(cache, settings, resources, clock())
        self.settings = settings
        self.reader = reader
        runtime = Runtime(context, api, clock)
        self.runtime = runtime
        self.metrics = runtime.metrics
        options = options or Options(reader, settings.scoring)
        self.inspector = Inspector(runtime, options, forecast_settings.access)
        self.forecaster = Forecaster(runtime, options, api, forecast_settings)
        self.data_age: Callable[[], float] = lambda: context.freshness.age(clock())
        self._loops = list(runtime.loops())
        self._loops.append(Loop("audit", self.inspector.count_violations))
        self.at_risk = AtRisk(self.forecaster, self.metrics)
        self._loops.append(Loop("resilience", self.at_risk.step, vital=False))
        self._node_requests = None
        if api and settings.keep_spread:
            keeper = SpreadKeeper(self.inspector, api)
            self._loops.append(Loop("keep-spread", keeper.step, 0.3, vital=False))
        if api and placeholders:
            schedulers = tuple(settings.scheduler_names)
            asking = replace(options, our_schedulers=schedulers)
            self._node_requests = NodeRequests(self.inspector, api, asking, placeholders)
            self._loops.append(Loop("ask-for-nodes", self._node_requests.step, 0.5, vital=False))
            marks = partial(keep_marks, self.inspector, api, schedulers)
            self._loops.append(Loop("do-not-disrupt", marks, 2, vital=False))
        elif api and not settings.read_only:
            self._loops.append(Loop("leftovers", Leftovers(runtime, api).step, 1, vital=False))
        if api:
            self._loops.append(Loop("forecast-kinds", self.forecaster.catch_up, 1, vital=False))
        if policy is not None:
            self._loops.append(Loop("policy", PolicyFile(runtime, policy).poll, 0.5))
        for resource in resources:
            assert api is not None
            informer = Informer(resource, RuntimeStore(runtime), reader)
            reflector = Reflector(api, resource, informer, context.freshness.limit)
            self._loops.append(Loop(f"watch-{resource}", reflector.step))

    def start(self) -> None:
        self.forecaster.start()
        for loop in self._loops:
            loop.start()

    def stop(self) -> None:
        if self._node_requests:
            self._node_requests.withdraw_all()

    def not_healthy(self) -> str:
        """Why only a restart can help, or ""."""
        failing = [loop.name for loop in self._loops if loop.vital and not loop.healthy]
        return f"background work keeps failing: {', '.join(failing)}" if failing else ""
