"""The Dockerfile, built by buildah. No registry is asked: the base is made from this machine's Python."""

import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

from tests.harness import tools
from tests.harness.control_plane import answers
from tests.packaging.test_install import run


def make_base(root):
    """A shell, this Python without its packages, and the libraries that they need."""
    python, library = Path(sys._base_executable).resolve(), Path(sysconfig.get_path("stdlib"))
    ignored = shutil.ignore_patterns("site-packages", "dist-packages", "test", "__pycache__", "config-*")
    shutil.copytree(library, root / library.relative_to("/"), ignore=ignored)
    linked = subprocess.run(
        ["ldd", python, "/bin/sh", *library.glob("lib-dynload/*.so")], capture_output=True, text=True
    ).stdout
    wanted = {
        str(python),
        "/bin/sh",
        *re.findall(r"\s(/\S+) \(0x", linked),
        *map(str, Path("/lib").glob("*/libgcc_s.so.1")),
    }
    wanted |= {
        str(path)
        for name in ("librt", "libpthread", "libdl")
        for path in Path("/lib").glob(f"*/{name}.so.[0-9]")
    }
    wanted |= {
        path
        for path in ("/etc/ssl/certs/ca-certificates.crt", "/etc/hosts", "/etc/resolv.conf")
        if Path(path).exists()
    }
    for path in wanted:
        (root / path[1:]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, root / path[1:])
    if not (root / "bin/python3").exists():
        (root / "bin/python3").symlink_to(python)
    (root / "tmp").mkdir(exist_ok=True)


def test_the_image_builds_and_serves_without_root(clone, tmp_path, start_extender, monkeypatch):
    if os.geteuid():
        raise tools.Unavailable("building the image without a container engine needs root")
    # The build uses the host's network, but buildah looks for its default backend's helper all the same.
    (tmp_path / "containers.conf").write_text(f'[engine]\nhelper_binaries_dir = ["{tmp_path}"]\n')
    shutil.copy(shutil.which("false"), tmp_path / "netavark")
    monkeypatch.setenv("CONTAINERS_CONF", str(tmp_path / "containers.conf"))
    (tmp_path / "policy.json").write_text('{"default": [{"type": "insecureAcceptAnything"}]}')
    policy = f"--signature-policy={tmp_path / 'policy.json'}"
    buildah = [
        tools.buildah(),
        f"--root={tmp_path / 'store'}",
        f"--runroot={tmp_path / 'run'}",
        "--storage-driver=vfs",
    ]
    scratch = run(*buildah, "from", "scratch").strip()
    make_base(Path(run(*buildah, "mount", scratch).strip()))
    run(*buildah, "config", "--env=PATH=/bin", "--env=PIP_CERT=/etc/ssl/certs/ca-certificates.crt", scratch)
    run(*buildah, "commit", policy, "--rm", scratch, "localhost/base")
    run(
        *buildah,
        "build",
        policy,
        "--isolation=chroot",
        "--ulimit=nofile=1024:1024",
        "--ulimit=nproc=1024:1024",
        "--pull=never",
        "--build-arg=BASE=localhost/base",
        "--tag=extender",
        clone,
    )

    config = json.loads(run(*buildah, "inspect", "--type=image", "extender"))["OCIv1"]["config"]
    assert config["User"] == "65532:65532"
    root = Path(
        run(*buildah, "mount", run(*buildah, "from", policy, "--pull=never", "extender").strip()).strip()
    )
    assert not (root / "source").exists()
    shutil.copy(clone / "examples/cluster.yaml", root)
    root.chmod(0o755)
    (root / "tmp").chmod(0o1777)
    # chroot becomes the server itself, so there is one process to stop.
    program = [shutil.which("chroot"), f"--userspec={config['User']}", root, *config["Entrypoint"]]
    extender = start_extender(
        "--snapshot=/cluster.yaml", program=program, env=dict(each.split("=", 1) for each in config["Env"])
    )
    assert answers(extender.url + "/explain/shop/web-5")
