"""Runs the commands of docs/ as they are written. The README's are in tests/packaging/test_install.py."""

import os
import re
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from extender.model.objects import DELETION_COST, OUR_DELETION_COST
from tests.harness import tools
from tests.harness.build import namespace, nodes, pod, workload
from tests.harness.control_plane import ControlPlane
from tests.harness.processes import clean_environment
from tests.harness.tools import ROOT

NEEDS_A_CONTAINER_RUNTIME = re.compile(r"^docker | port-forward ")


def commands(page):
    """A line that is indented goes on with the one before it."""
    for block in re.findall(r"```sh\n(.*?) *```", page.read_text(), re.DOTALL):
        for command in re.split(r"\n(?=\S)", textwrap.dedent(block).strip()):
            if not NEEDS_A_CONTAINER_RUNTIME.search(command):
                yield command


@pytest.mark.skipif(tools.VERSION < "1.34", reason="MutatingAdmissionPolicy is beta from Kubernetes 1.34")
def test_every_command_of_the_manual_runs(tmp_path):
    home = tmp_path / "home"
    home.mkdir()
    for name in ("examples", "manifests"):
        (home / name).symlink_to(ROOT / name)
    for name in ("server.crt", "server.key", "ca.crt"):
        (home / name).write_text("PEM")
    programs = (sys.executable, tools.helm(), tools.kubernetes("kubectl"))
    with ControlPlane(tmp_path, admission=True) as plane:
        client = plane.client
        client.create(namespace("shop"), *nodes(2))
        client.create(workload("StatefulSet", pod("db", "db", ns="shop"), 1))
        for name, cost in (("ours", "-1"), ("theirs", "7")):
            annotations = {DELETION_COST: cost, OUR_DELETION_COST: "-1"}
            client.create(pod(name, on="n0", meta={"annotations": annotations}))
        environment = clean_environment(
            HOME=str(home),
            KUBECONFIG=str(plane.kubeconfig),
            PATH=os.pathsep.join([*(str(Path(each).parent) for each in programs), os.defpath]),
            AFFINITY_EXTENDER_SNAPSHOT="examples/cluster.yaml",
        )
        # That page leaves an installation behind, which another page's would conflict with.
        pages = sorted(ROOT.glob("docs/*.md"), key=lambda page: (page.name == "deploying.md", page.name))
        every = [command for page in pages for command in commands(page)]
        assert len(every) > 25
        for command in every:
            done = subprocess.run(
                ["bash", "-o", "pipefail", "-c", command],
                cwd=home,
                env=environment,
                capture_output=True,
                text=True,
            )
            if done.returncode == 1 and re.match(r"kubectl affinity|affinity-extender", command):
                assert (bool(done.stdout), done.stderr) == (True, ""), command  # An answer that is not ok.
            else:
                assert done.returncode == 0, (command, done.stderr)
        costs = [client.pod(name)["metadata"].get("annotations", {}) for name in ("ours", "theirs")]
        assert [each.get(DELETION_COST) for each in costs] == [None, "7"]
