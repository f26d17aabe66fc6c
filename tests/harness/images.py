"""Container images for real nodes. No registry is asked: each is made from this machine's files."""

import fcntl
import hashlib
import io
import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tarfile
import tempfile
from functools import partial
from pathlib import Path

from tests.harness import tools

BUSYBOX = "example.test/busybox:1"
SERVER = "example.test/server:1"  # The same under another name, which only some nodes get.
EXTENDER = "example.test/affinity-extender:test"
SCHEDULER = f"example.test/kube-scheduler:v{tools.VERSION}"
_STORE = tools.ROOT / ".tools/images"
_BUILD_INPUTS = (
    "Dockerfile",
    ".dockerignore",
    "requirements.lock",
    "setup.cfg",
    "pyproject.toml",
    "README.md",
)


def _run(*words, **options):
    done = subprocess.run(list(map(str, words)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout.strip()


def _libraries(*programs):
    linked = subprocess.run(["ldd", *programs], capture_output=True, text=True).stdout
    return set(re.findall(r"\s(/\S+) \(0x", linked))


def _copy_into(root, paths):
    for path in paths:
        (root / path[1:]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, root / path[1:])


def _python_base(root):
    """A shell, this Python without its packages, and the libraries that they need."""
    python = Path(sys._base_executable).resolve()
    library = Path(sysconfig.get_path("stdlib"))
    ignored = shutil.ignore_patterns("site-packages", "dist-packages", "test", "config-*")
    shutil.copytree(library, root / library.relative_to("/"), ignore=ignored)
    wanted = {str(python), "/bin/sh", *_libraries(python, "/bin/sh", *library.glob("lib-dynload/*.so"))}
    for name in ("libgcc_s", "librt", "libpthread", "libdl"):
        wanted.update(map(str, Path("/lib").glob(f"*/{name}.so.[0-9]")))
    wanted.update(
        filter(os.path.exists, ("/etc/ssl/certs/ca-certificates.crt", "/etc/hosts", "/etc/resolv.conf"))
    )
    if wheels := sysconfig.get_config_var("WHEEL_PKG_DIR"):  # Debian keeps pip's wheel apart.
        wanted.update(map(str, Path(wheels).glob("*.whl")))
    _copy_into(root, wanted)
    if not (root / "bin/python3").exists():
        (root / "bin/python3").symlink_to(python)
    (root / "tmp").mkdir(exist_ok=True)


def _build_extender(archive, work):
    # The build uses the host's network, but buildah looks for its default backend's helper all the same.
    (work / "containers.conf").write_text(f'[engine]\nhelper_binaries_dir = ["{work}"]\n')
    shutil.copy(shutil.which("false"), work / "netavark")
    (work / "policy.json").write_text('{"default": [{"type": "insecureAcceptAnything"}]}')
    policy = f"--signature-policy={work / 'policy.json'}"

    def buildah(*words):
        stores = [f"--root={work / 'store'}", f"--runroot={work / 'run'}", "--storage-driver=vfs"]
        environment = os.environ | {"CONTAINERS_CONF": str(work / "containers.conf")}
        return _run(tools.buildah(), *stores, *words, env=environment)

    scratch = buildah("from", "scratch")
    _python_base(Path(buildah("mount", scratch)))
    buildah("config", "--env=PATH=/bin", "--env=PIP_CERT=/etc/ssl/certs/ca-certificates.crt", scratch)
    buildah("commit", policy, "--rm", scratch, "localhost/base")
    limits = ["--ulimit=nofile=1024:1024", "--ulimit=nproc=1024:1024"]
    base = ["--pull=never", "--build-arg=BASE=localhost/base"]
    buildah("build", policy, "--isolation=chroot", *limits, *base, "--tag=extender", tools.ROOT)
    buildah("push", policy, "extender", f"docker-archive:{archive}:{EXTENDER}")


def _pack(root, archive, name, command):
    """As `docker save` would."""
    layer = io.BytesIO()
    with tarfile.open(fileobj=layer, mode="w") as files:
        for path in sorted(root.iterdir()):
            files.add(path, path.name)
    config = {
        "architecture": {"x86_64": "amd64", "aarch64": "arm64"}[os.uname().machine],
        "os": "linux",
        "config": {"Env": ["PATH=/bin"], "Cmd": command},
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer.getvalue()).hexdigest()}"]},
    }
    manifest = [{"Config": "config.json", "RepoTags": [name], "Layers": ["layer.tar"]}]
    parts = {
        "layer.tar": layer.getvalue(),
        "config.json": json.dumps(config).encode(),
        "manifest.json": json.dumps(manifest).encode(),
    }
    with tarfile.open(archive, "w") as whole:
        for part, data in parts.items():
            entry = tarfile.TarInfo(part)
            entry.size = len(data)
            whole.addfile(entry, io.BytesIO(data))


def _build_busybox(archive, root, image=BUSYBOX):
    program = tools.system("busybox", package="busybox-static")
    (root / "bin").mkdir()
    shutil.copy(program, root / "bin/busybox")
    _copy_into(root, _libraries(program))
    for name in ("sh", "sleep", "httpd", "cat", "false"):
        (root / "bin" / name).symlink_to("busybox")
    (root / "www").mkdir()
    (root / "www/index.html").write_text("ok\n")
    _pack(root, archive, image, ["sh", "-c", "trap exit TERM; sleep 999999 & wait"])


def _build_scheduler(archive, root):
    program = tools.kubernetes("kube-scheduler")
    (root / "bin").mkdir()
    shutil.copy(program, root / "bin/kube-scheduler")
    _copy_into(root, _libraries("/bin/sh"))  # It needs the loader, which ldd does not name for it.
    _pack(root, archive, SCHEDULER, ["kube-scheduler"])


def _source_digest():
    files = [tools.ROOT / name for name in _BUILD_INPUTS]
    files += [path for path in (tools.ROOT / "extender").rglob("*") if "__pycache__" not in path.parts]
    contents = (path.read_bytes() for path in sorted(files) if path.is_file())
    return hashlib.sha256(b"\0".join(contents)).hexdigest()[:16]


def archive(name):
    """The path of an image, built unless it is there. The extender's is built by its Dockerfile."""
    stem, version, build = {
        BUSYBOX: ("busybox", lambda: "1", _build_busybox),
        SERVER: ("server", lambda: "1", partial(_build_busybox, image=SERVER)),
        SCHEDULER: ("scheduler", lambda: tools.VERSION, _build_scheduler),
        EXTENDER: ("extender", _source_digest, _build_extender),
    }[name]
    if name == EXTENDER and os.geteuid():
        raise tools.Unavailable("building the image without a container engine needs root")
    path = _STORE / f"{stem}-{version()}.tar"
    _STORE.mkdir(parents=True, exist_ok=True)
    with open(_STORE / f".{stem}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not path.exists():
            for earlier in _STORE.glob(f"{stem}-*"):
                earlier.unlink()
            with tempfile.TemporaryDirectory() as work:
                build(path.with_suffix(".part"), Path(work))
            path.with_suffix(".part").rename(path)
    return path
