"""A snapshot gives the readers all that the cluster gave them, and no free text."""

import json

import pytest
from msgspec.structs import replace

from extender.inputs.export import cut_down
from extender.inputs.files import read_items
from extender.model.errors import InputError
from extender.model.kinds import KINDS, kind_named
from extender.model.objects import NODE_ENDS_AT
from extender.readers.by_kind import reader_of
from tests.harness.build import named, node, pod, webhook, workload
from tests.harness.in_process import READER, raw
from tests.harness.tools import ROOT

SECRET = "hunter2"
KEPT_KINDS = {kind.name for kind in KINDS.values()}
GUARD = {"service": {"namespace": "system", "name": "guard", "path": "/evictions"}}


def unready(**container):
    return pod("p", on="n0", status={"phase": "Pending", "containerStatuses": [{"name": "main"} | container]})


def as_read(item):
    """Without its resourceVersion, and the fields that hold the JSON itself."""
    value = reader_of(item["kind"], READER)(raw(item))
    whole = {"version", "document", "template", "digest"}.intersection(value.__struct_fields__)
    return replace(value, **dict.fromkeys(whole))


def exported(item):
    return cut_down(kind_named(item["kind"]), item)


def ending_node():
    item = node("n0")
    item["metadata"]["annotations"] = {NODE_ENDS_AT: "2027-01-01T00:00:00Z"}
    return item


@pytest.mark.parametrize(
    "item",
    [
        named("CSIDriver", "disk", "storage.k8s.io/v1", spec={"preventPodSchedulingIfMissing": True}),
        workload("Job", pod("work", "work"), 3) | {"status": {"active": 3}},
        workload("ReplicaSet", pod("web", "web"), 3) | {"status": {"observedGeneration": 1}},
        webhook("guard", resources=["pods/eviction"], failurePolicy="Ignore", clientConfig=GUARD),
        ending_node(),
        unready(state={"waiting": {"reason": "ImagePullBackOff"}}),
        unready(lastState={"terminated": {"reason": "OOMKilled", "exitCode": 137}}),
    ],
    ids=lambda item: item["kind"],
)
def test_what_a_reader_reads_is_kept(item):
    assert as_read(exported(item)) == as_read(item)


def test_the_objects_of_every_case_read_the_same_from_a_snapshot():
    files = [*(ROOT / "tests/data/cases").glob("*/cluster.*"), ROOT / "examples/platform.yaml"]
    compared = set()
    for item in read_items(map(str, files)):
        if item.kind not in KEPT_KINDS - {"Pod"}:
            continue
        given = json.loads(bytes(item.data)) | {"kind": item.kind}
        try:
            wanted = as_read(given)
        except InputError:
            continue
        assert as_read(exported(given)) == wanted, item.file
        compared.add(item.kind)
    assert len(compared) > 15


@pytest.mark.parametrize(
    "item",
    [
        unready(state={"waiting": {"reason": "CreateContainerError", "message": SECRET}}),
        unready(lastState={"terminated": {"exitCode": 1, "message": SECRET}}),
        named("PersistentVolume", "pv", spec={"csi": {"driver": "d", "volumeAttributes": {"key": SECRET}}}),
        named("PersistentVolume", "pv", spec={"iscsi": {"iqn": SECRET}, "claimRef": {"apiVersion": SECRET}}),
        named("PersistentVolume", "pv", spec={"azureDisk": {"diskURI": SECRET}}),
        named("StorageClass", "fast", "storage.k8s.io/v1", parameters={"password": SECRET}),
        named("Ingress", "i", "networking.k8s.io/v1", spec={"rules": [{"host": SECRET}]}),
        webhook("w", clientConfig={"url": f"https://example.test/{SECRET}", "caBundle": SECRET}),
        node("n0") | {"status": {"conditions": [{"type": "Ready", "message": SECRET}]}},
        workload("Deployment", pod("web", "web", meta={"annotations": {"note": SECRET}}), 1),
        named("Service", "s") | {"metadata": {"name": "s", "annotations": {"note": SECRET}}},
    ],
    ids=lambda item: item["kind"],
)
def test_free_text_is_left_out(item):
    assert SECRET not in json.dumps(exported(item))
