"""The server's reader remembers pending pods, and must give just what a fresh reader gives."""

import copy
import json
import random

from extender.readers.pods.pending_pods import RememberingReader
from tests.harness.build import known, term
from tests.harness.in_process import READER

FAILED = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "no"}
SCHEDULED = {"type": "PodScheduled", "status": "True"}
CHANGES = [
    ("metadata", "resourceVersion", ["5", "6"]),
    ("metadata", "labels", [{"app": "a"}, {"app": "b"}, {"app": 1}, {"scheduling.x-k8s.io/pod-group": "g"}]),
    ("metadata", "annotations", [{}, {"controller.kubernetes.io/pod-deletion-cost": "3"}]),
    ("metadata", "deletionTimestamp", [None, "2026-01-01T00:00:00Z"]),
    ("spec", "nodeName", [None, None, "n1", "n2"]),
    ("spec", "schedulingGates", [None, [{"name": "g"}]]),
    ("status", "phase", ["Pending", "Running"]),
    ("status", "nominatedNodeName", [None, "n1"]),
    ("status", "conditions", [[], [FAILED], [SCHEDULED], [SCHEDULED, {"type": "Ready", "status": "True"}]]),
]


def test_any_run_of_versions_reads_as_with_a_fresh_reader():
    rng, reader = random.Random(0), RememberingReader()
    pod = known("p", apart=[term("a")]) | {"status": {}}
    for _ in range(5000):
        for part, field, values in rng.sample(CHANGES, rng.randrange(3)):
            pod[part][field] = rng.choice(values)
        data = json.dumps(pod).encode()
        assert reader.read(data) == READER.read(data)


def test_a_version_is_built_once_and_its_binding_is_not_built_at_all():
    pending = known("p", apart=[term("a")]) | {"status": {"phase": "Pending"}}
    bound = copy.deepcopy(pending)
    bound["metadata"]["resourceVersion"] = "99"
    bound["spec"]["nodeName"] = "n1"
    bound["status"]["conditions"] = [SCHEDULED]
    reader = RememberingReader()
    first, again, placed = (
        reader.read(json.dumps(version).encode()) for version in (pending, pending, bound)
    )
    assert again is first
    assert (placed.node, placed.uid is first.uid) == ("n1", True)
