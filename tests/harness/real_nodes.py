"""A whole cluster on one machine: kubelets, containerd and kube-proxy, each node in namespaces of its own."""

import json
import os
import shutil
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

from tests.harness import images, shut_in
from tests.harness.control_plane import ControlPlane
from tests.harness.live import Commands, is_ready
from tests.harness.processes import wait_for

GATEWAY = "10.200.0.1"
SERVICES = "10.96.0.0/24"
EDGE = "edge"  # Requests to Services go through this node. It is tainted, and never drained.
_PODS = "10.244.0.0/16"
_USER = 200000  # A kubelet that is really root would rewrite the machine's sysctls and cgroups.
_NAMESPACES = ["--user", "--net", "--mount", "--uts", "--ipc", "--pid", "--fork", "--kill-child"]
_NODE = """set -e
mount --make-rshared /
mount -t proc proc /proc
for folder in run var/lib var/log opt; do
  mkdir -p "root/$folder"
  mount --bind "root/$folder" "/$folder"
done
hostname {name}
ip link set lo up
ip address add {address}/24 dev eth0
ip link set eth0 up
ip route add default via {gateway}
echo 1 > /proc/sys/net/ipv4/ip_forward
containerd --config containerd.toml > containerd.log 2>&1 &
until ctr version > /dev/null 2>&1; do sleep 0.1; done
for image in {archives}; do ctr -n k8s.io images import "$image"; done
kube-proxy --config kube-proxy.json --hostname-override {name} > kube-proxy.log 2>&1 &
exec kubelet --config kubelet.json --kubeconfig {kubeconfig} --node-ip {address} --node-labels '{labels}'
"""
_CONTAINERD = """version = 2
[plugins."io.containerd.grpc.v1.cri"]
disable_cgroup = true
disable_apparmor = true
disable_hugetlb_controller = true
restrict_oom_score_adj = true
sandbox_image = "{sandbox}"
[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = "{cni}"
conf_dir = "{directory}/cni"
"""
_KUBELET = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "featureGates": {"KubeletInUserNamespace": True},
    "cgroupsPerQOS": False,
    "failSwapOn": False,
    "failCgroupV1": False,
    "localStorageCapacityIsolation": False,
    "makeIPTablesUtilChains": False,
    "enforceNodeAllocatable": [],
    "resolvConf": "",
    "evictionHard": {"memory.available": "0%"},
    "imageGCHighThresholdPercent": 100,
}


def _ip(*words):
    subprocess.run(["ip", *" ".join(words).split()], check=True)


class RealCluster(Commands, ExitStack):
    """Only for a program that is shut in, as its addresses must exist nowhere else."""

    def __init__(self, admission=False):
        assert shut_in.is_inside()
        super().__init__()
        self._admission = admission
        self.nodes = {}

    def __enter__(self):
        self.directory = Path(tempfile.mkdtemp(prefix="nodes-"))
        self.directory.chmod(0o755)
        self.callback(shutil.rmtree, self.directory, ignore_errors=True)
        self._make_network()
        self._share_files()
        (self.directory / "plane").mkdir()
        self.plane = self.enter_context(ControlPlane(self.directory / "plane", self._admission, GATEWAY))
        self.client = self.plane.client
        self._kubeconfig = self.plane.write_kubeconfig("node", f"https://{GATEWAY}:{self.plane.port}")
        self.plane.whole_controller_manager()
        self.plane.scheduler(plugin=True, name="default-scheduler")
        self.add_nodes(EDGE, taints=[{"key": EDGE, "effect": "NoSchedule"}])
        _ip(f"route add {SERVICES} via 10.200.0.10")
        return self

    def _make_network(self):
        links = json.loads(subprocess.run(["ip", "-j", "link", "show", "up"], capture_output=True).stdout)
        assert not any(links), f"the network is not shut in: {links}"
        _ip("link set lo up")
        _ip("link add nodes type bridge")
        _ip(f"address add {GATEWAY}/24 dev nodes")
        _ip("link set nodes up")
        Path("/proc/sys/net/ipv4/ip_forward").write_text("1")
        filtering = Path("/proc/sys/net/bridge/bridge-nf-call-iptables")
        if filtering.exists():
            filtering.write_text("0")

    def _share_files(self):
        """The nodes' user may be unable to reach the checkout."""
        files = shut_in.node_programs()
        files |= {Path(path).name: path for path in shut_in.image_archives().values()}
        (self.directory / "shared").mkdir()
        for name, path in files.items():
            target = self.directory / "shared" / name
            target.touch()
            subprocess.run(["mount", "--bind", path, target], check=True)
            self.callback(subprocess.run, ["umount", "--lazy", target])

    def _write_node_files(self, name, number, labels, taints, image_names):
        directory = self.directory / name
        (directory / "cni").mkdir(parents=True)
        archives = [Path(shut_in.image_archives()[image]).name for image in (images.BUSYBOX, *image_names)]
        addresses = {
            "type": "host-local",
            "subnet": f"10.244.{number}.0/24",
            "routes": [{"dst": "0.0.0.0/0"}],
        }
        files = {
            "node.sh": _NODE.format(
                name=name,
                address=f"10.200.0.{number}",
                gateway=GATEWAY,
                archives=" ".join(f"../shared/{archive}" for archive in archives),
                kubeconfig=self._kubeconfig,
                labels=",".join(f"{key}={value}" for key, value in labels.items()),
            ),
            "containerd.toml": _CONTAINERD.format(
                sandbox=images.BUSYBOX, cni=shut_in.CNI, directory=directory
            ),
            "cni/pods.conflist": {
                "cniVersion": "0.4.0",
                "name": "pods",
                "plugins": [{"type": "ptp", "ipam": addresses}],
            },
            "kubelet.json": _KUBELET | {"registerWithTaints": list(taints)},
            "kube-proxy.json": {
                "apiVersion": "kubeproxy.config.k8s.io/v1alpha1",
                "kind": "KubeProxyConfiguration",
                "clientConnection": {"kubeconfig": str(self._kubeconfig)},
                "mode": "nftables",
                "clusterCIDR": _PODS,
                "oomScoreAdj": 0,
                "conntrack": {"maxPerCore": 0, "tcpEstablishedTimeout": "0s", "tcpCloseWaitTimeout": "0s"},
            },
        }
        for file, content in files.items():
            (directory / file).write_text(content if isinstance(content, str) else json.dumps(content))
        os.chown(directory, _USER, _USER)
        return directory

    def _start_node(self, name, labels, taints, image_names):
        number = 10 + len(self.nodes)
        process = self.plane.run(
            name,
            ["unshare", *_NAMESPACES, "sh", "-c", "echo waiting; read go; exec sh node.sh"],
            env={"PATH": f"{self.directory / 'shared'}:/usr/sbin:/usr/bin:/sbin:/bin"},
            cwd=self._write_node_files(name, number, labels, taints, image_names),
            stdin=subprocess.PIPE,
            user=_USER,
            group=_USER,
            extra_groups=[],
        )
        self.nodes[name] = process
        process.wait_until(lambda: "waiting" in process.log, f"the namespaces of {name}")
        pid = process.child.pid
        for table in ("uid_map", "gid_map"):
            Path(f"/proc/{pid}/{table}").write_text(f"0 {_USER} 65536")
        _ip(f"link add node{number} type veth peer name eth0 netns {pid}")
        _ip(f"link set node{number} master nodes up")
        _ip(f"route add 10.244.{number}.0/24 via 10.200.0.{number}")
        with process.child.stdin as signal:
            signal.write(b"go\n")

    def _is_open(self, name):
        node = self.client.call("GET", f"/api/v1/nodes/{name}", tolerate=[404])
        taints = node["spec"].get("taints", ()) if node else ()
        return node and not any(taint["key"].startswith("node.kubernetes.io/") for taint in taints)

    def add_nodes(self, *names, taints=(), image_names=(), **labels):
        for name in names:
            self._start_node(name, labels, taints, image_names)
        for name in names:
            self.nodes[name].wait_until(lambda name=name: self._is_open(name), f"{name} to be ready")

    def ready(self, app):
        pods = self.client.call("GET", f"/api/v1/pods?labelSelector=app={app}")["items"]
        return [pod["metadata"]["name"] for pod in pods if is_ready(pod)]

    def run(self, *items):
        """Creates them, and waits until the workloads among them are ready."""
        self.client.create(*items)
        self.settle(*items)

    def settle(self, *items):
        for item in items:
            if item["kind"] in ("Deployment", "StatefulSet"):
                name = item["metadata"]["name"]
                wanted = item["spec"]["replicas"]
                wait_for(lambda name=name, wanted=wanted: len(self.ready(name)) == wanted, name, 300, 0.3)
