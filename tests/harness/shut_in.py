"""Runs a program in a network with no link to anything else. All that it starts ends with it."""

import json
import os
import subprocess
from pathlib import Path

from tests.harness import images, tools
from tests.harness.processes import clean_environment

CNI = Path("/usr/lib/cni")
_IMAGES = "SHUT_IN_IMAGES"
_PACKAGES = {
    "containerd": "containerd",
    "containerd-shim-runc-v2": "containerd",
    "ctr": "containerd",
    "runc": "runc",
    "nft": "nftables",
    "ip": "iproute2",
}
_UNSHARE = ["unshare", "--net", "--pid", "--mount-proc", "--kill-child"]


def is_inside():
    return _IMAGES in os.environ


def image_archives():
    """By name, for a program that is inside."""
    return json.loads(os.environ[_IMAGES])


def node_programs():
    found = {name: tools.system(name, package=package) for name, package in _PACKAGES.items()}
    return found | {name: tools.kubernetes(name) for name in ("kubelet", "kube-proxy")}


def require():
    """Raises `Unavailable`, with the reason, where real nodes cannot run."""
    if os.geteuid():
        raise tools.Unavailable("real nodes need root, to set their namespaces up")
    node_programs()
    if not (CNI / "ptp").exists():
        raise tools.Unavailable(f"{CNI} lacks ptp (on Debian: apt-get install containernetworking-plugins)")
    trial = subprocess.run([*_UNSHARE, "unshare", "--user", "true"], capture_output=True, text=True)
    if trial.returncode:
        raise tools.Unavailable(f"real nodes need network, PID and user namespaces: {trial.stderr.strip()}")


def run(command, image_names=(), **options):
    """All that must be fetched is fetched first, as nothing can be from inside."""
    require()
    tools.helm()
    archives = {name: str(images.archive(name)) for name in (images.BUSYBOX, *image_names)}
    environment = clean_environment(**{_IMAGES: json.dumps(archives)})
    # A shell is the first process, so that orphans are reaped.
    words = [*_UNSHARE, "sh", "-c", '"$@"; exit $?', "sh", *map(str, command)]
    return subprocess.run(words, env=environment, cwd=tools.ROOT, **options)
