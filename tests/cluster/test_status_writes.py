"""What the API server answers to our status writes, which the life cycle and its simulation rely on."""

import pytest
from msgspec.structs import replace

from extender.kube.api import Api
from extender.kube.transport import Transport
from extender.model.errors import ApiError
from tests.harness.build import pod
from tests.harness.client import pod_path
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
