"""What the API server answers to our status writes, which the life cycle and its simulation rely on."""

import pytest
from msgspec.structs import replace

from extender.kube.api import Api
from extender.kube.transport import Transport
from extender.model.errors import ApiError
from extender.model.objects import DELETION_COST, OUR_DELETION_COST
from tests.harness.build import pod
from tests.harness.client import pod_path
from tests.harness.extender import command
from tests.harness.in_process import READER, read


def test_a_nomination_changes_only_the_version_that_it_names(plane, client):
    api = Api(Transport(str(plane.kubeconfig), None), READER)
    first = read(client.create(pod("p"))[0])
    nominated = api.patch_status(first, "Nominate", "n1")
    with pytest.raises(ApiError) as outdated:
        api.patch_status(first, "Withdraw", "")
    with pytest.raises(ApiError) as replaced:
        api.patch_status(replace(nominated, uid="another"), "Wake")
    assert (outdated.value.status, replaced.value.no_longer_pending) == (409, True)
    assert api.patch_status(first, "Wake").nominated == "n1"


def test_our_nomination_is_told_from_the_schedulers_also_after_other_writes(plane, client):
    api = Api(Transport(str(plane.kubeconfig), None), READER)
    nominated = api.patch_status(read(client.create(pod("p"))[0]), "Nominate", "n1")
    assert api.patch_status(nominated, "Wake").nominated_by_extender
    theirs = client.patch(pod_path("p") + "/status", {"status": {"nominatedNodeName": "n2"}})
    assert not read(theirs).nominated_by_extender


@pytest.mark.parametrize("field", ["labels", "annotations"])
def test_a_running_pod_that_has_changed_since_it_was_seen_is_not_patched(plane, client, field):
    api = Api(Transport(str(plane.kubeconfig), None), READER)
    seen = read(client.create(pod("p", on="n0"))[0])
    client.patch(pod_path("p"), {"metadata": {field: {DELETION_COST: "7"}}})
    with pytest.raises(ApiError) as refusal:
        api.patch_pod_metadata(seen, {"annotations": {"mark": "ours"}})
    assert refusal.value.status == 409
    api.patch_pod_metadata(api.get_pod("default", "p", seen.uid), {"annotations": {"mark": "ours"}})
    assert client.call("GET", pod_path("p"))["metadata"]["annotations"]["mark"] == "ours"


def test_remove_deletion_costs_takes_ours_and_leaves_other_peoples(plane, client):
    ours = {DELETION_COST: "5", OUR_DELETION_COST: "5"}
    changed = {DELETION_COST: "9", OUR_DELETION_COST: "5"}
    for name, annotations in (("ours", ours), ("changed", changed), ("theirs", {DELETION_COST: "3"})):
        client.create(pod(name, on="n0"))
        client.patch(pod_path(name), {"metadata": {"annotations": annotations}})
    done = command("remove-deletion-costs", f"--kubeconfig={plane.kubeconfig}")
    assert (done.returncode, done.stdout) == (0, "Removed our deletion cost from 1 pod.\n")
    metadata = [item["metadata"] for item in client.items("Pod")]
    costs = {about["name"]: about.get("annotations", {}).get(DELETION_COST) for about in metadata}
    assert costs == {"ours": None, "changed": "9", "theirs": "3"}
