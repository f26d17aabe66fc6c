"""Finds the programs that tests need, and fetches missing ones from conda-forge into .tools/."""

import fcntl
import json
import os
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
VERSION = os.environ.get("KUBERNETES_VERSION", "1.34.3")
_INSTALL = """
import asyncio, os, sys
from rattler import VirtualPackage, install, solve

async def main(prefix, *packages):
    records = await solve(["conda-forge"], packages, virtual_packages=VirtualPackage.detect())
    await install(records, prefix, show_progress=False)

asyncio.run(main(*sys.argv[1:]))
os._exit(0)
"""


class Unavailable(Exception):
    pass


def _conda_environment(name, packages):
    prefix = ROOT / ".tools" / name
    prefix.parent.mkdir(exist_ok=True)
    with open(prefix.parent / ".lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if (prefix / ".complete").exists():
            return prefix / "bin"
        print(f"Fetching {' '.join(packages)} from conda-forge...", file=sys.stderr)
        shutil.rmtree(prefix, ignore_errors=True)
        # In a process of its own, as the installer's threads outlive its work.
        done = subprocess.run(
            [sys.executable, "-c", _INSTALL, prefix, *packages], capture_output=True, text=True
        )
        if done.returncode:
            raise Unavailable(
                f"{' '.join(packages)} cannot be fetched from conda-forge: {done.stderr[-500:]}"
            )
        (prefix / ".complete").touch()
    return prefix / "bin"


def kubernetes(program):
    """etcd, kube-apiserver, kube-scheduler, kube-controller-manager or kubectl."""
    if directory := os.environ.get("KUBERNETES_BIN"):
        return str(Path(directory) / program)
    packages = [f"kubernetes-server={VERSION}", f"kubernetes-client={VERSION}", "etcd"]
    try:
        return str(_conda_environment(f"kubernetes-{VERSION}", packages) / program)
    except Unavailable as error:
        raise Unavailable(f"{error}. Or set KUBERNETES_BIN to a directory that has the programs") from None


def buildah():
    return str(_conda_environment("buildah", ["buildah"]) / "buildah")


def helm():
    return str(_conda_environment("helm", ["kubernetes-helm"]) / "helm")


def python(version):
    return str(_conda_environment(f"python-{version}", [f"python={version}"]) / "python")


def sarif_schema():
    """The OASIS schema, from the package in which SARIF's makers publish it."""
    package = ROOT / ".tools" / "microsoft-jest-sarif-1.0.0-beta.0.tgz"
    if not package.exists():
        path = (
            os.environ["PATH"]
            if shutil.which("npm")
            else f"{_conda_environment('nodejs', ['nodejs'])}:{os.environ['PATH']}"
        )
        package.parent.mkdir(exist_ok=True)
        command = ["npm", "pack", "--ignore-scripts", "@microsoft/jest-sarif@1.0.0-beta.0"]
        done = subprocess.run(
            command, cwd=package.parent, env=os.environ | {"PATH": path}, capture_output=True, text=True
        )
        if done.returncode:
            raise Unavailable(f"the SARIF schema cannot be fetched: {done.stderr[-500:]}")
    with tarfile.open(package) as archive:
        return json.load(archive.extractfile("package/lib/schemas/sarif-2.1.0-rtm.5.json"))


def system(*names, package):
    if found := next(filter(None, map(shutil.which, names)), None):
        return found
    raise Unavailable(f"{names[0]} is not on PATH: install it (on Debian: apt-get install {package})")


if __name__ == "__main__":
    try:
        kubernetes("etcd")
    except Unavailable as error:
        print(f"No control plane, so its tests cannot run: {error}", file=sys.stderr)
