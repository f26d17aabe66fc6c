"""`make demo`: a real scheduler on loopback places and refuses pods, and then a real node is drained."""

import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from tests.harness import build, shut_in, tools
from tests.harness.actors import Provisioner
from tests.harness.control_plane import ControlPlane
from tests.harness.extender import Extender, command
from tests.harness.real_nodes import RealCluster
from tests.harness.traffic import Traffic, server


def show(plane: ControlPlane, heading: str) -> None:
    columns = "custom-columns=POD:.metadata.name,NODE:.spec.nodeName"
    print(f"\n== {heading}\n{plane.kubectl('get', 'pods', '-o', columns).stdout}", flush=True)


def play(plane: ControlPlane) -> None:
    client = plane.client
    client.create(*build.nodes(3))
    client.create(*build.loners(3))
    client.wait_placed(3)
    show(plane, "Three web pods that may not share a node, on three nodes")

    client.create(*build.loners(1, start=3))
    print(f"== A fourth is refused\n{client.wait_refused('web-3', 'anti-affinity')}\n")
    print("== affinity-extender explain web-3")
    print(command("explain", "web-3", f"--kubeconfig={plane.kubeconfig}").stdout, end="")

    client.delete("web-0")
    client.wait_node("web-3")
    show(plane, "web-0 is deleted, and web-3 takes its place")

    capped = build.rules(apart=[build.term("worker", maxPerDomain=2)])
    client.create(*(build.pod(f"worker-{i}", "worker", extra=capped) for i in range(7)))
    client.wait_placed(9)
    show(plane, "Seven workers with maxPerDomain: 2, a rule that Kubernetes does not have. Six fit")

    plane.controller_manager()
    client.create(build.storage_class(), *(build.claim(f"db-{i}") for i in range(4)))
    apart = [build.term("db", build.ZONE)]
    with Provisioner(client, delay=2):
        client.create(
            *(build.pod(f"db-{i}", "db", apart=apart, volumes=build.mounts(f"db-{i}")) for i in range(4))
        )
        client.create(build.pod("backup", near=[build.term("db")]))
        client.wait_placed(13)
    show(plane, "Four databases that each need a zone and a new volume, and a backup beside one. Three fit")
    print(f"{len(client.items('PersistentVolume'))} volumes were made, so none is stranded.\n")


def drain() -> None:
    """It runs shut in, with its own network."""
    items = [*server("single", 1), *server("four", 4)]
    with RealCluster() as cluster:
        cluster.add_nodes("old")
        cluster.run(*items)
        cluster.add_nodes("new")
        show(cluster.plane, "Two web services on a real node")
        print("== kubectl affinity drain old --apply, under 20 requests a second", flush=True)
        with Traffic(cluster, "single", "four") as traffic:
            print(cluster.paste("kubectl affinity drain old --apply").stdout)
        print(f"{traffic.failed.total()} of {traffic.sent} requests failed.")


def main() -> None:
    if shut_in.is_inside():
        drain()
        return
    print("Starting etcd, kube-apiserver, the extender and kube-scheduler on loopback...", flush=True)
    with ExitStack() as stack:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        plane = stack.enter_context(ControlPlane(directory))
        extender = Extender(directory, f"--kubeconfig={plane.kubeconfig}")
        stack.callback(extender.stop)
        plane.scheduler(extender)
        play(plane)
    try:
        shut_in.run([sys.executable, "-m", "examples.demo"], check=True)
    except tools.Unavailable as error:
        print(f"The drain is left out: {error}")
    print("Everything is stopped and removed.")


if __name__ == "__main__":
    try:
        main()
    except tools.Unavailable as error:
        sys.exit(str(error))
