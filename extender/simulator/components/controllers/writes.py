"""What a controller can ask for. After a Create that is refused, it is not asked for more."""

from collections.abc import Iterator
from typing import NamedTuple

from extender.model.objects import Pod
from extender.model.workloads import Workload
from extender.simulator.core.causes import Cause


class CreatePod(NamedTuple):
    workload: Workload
    name: str = ""  # For a pod that has a name of its own.
    node: str = ""  # For a pod that is made for one node.
    index_failures: int = 0


class DeletePod(NamedTuple):
    pod: Pod


class Wait(NamedTuple):
    """It wants more pods, and makes none."""

    cause: Cause


Writes = Iterator[CreatePod | DeletePod | Wait]
