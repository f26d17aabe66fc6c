"""Child processes that cannot find any cluster but the one they are given."""

import itertools
import os
import signal
import socket
import subprocess
import time
from pathlib import Path

# Below the ephemeral range, and a range of its own for each pytest worker.
_FIRST_PORT = 20_000 + 2_000 * int(os.environ.get("PYTEST_XDIST_WORKER", "gw5")[2:]) % 12_000
_ports = itertools.islice(itertools.cycle(range(_FIRST_PORT, _FIRST_PORT + 2_000)), os.getpid() % 2_000, None)


def free_port():
    for port in _ports:
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
        return port
    raise AssertionError


def clean_environment(**extra):
    hidden = ("KUBECONFIG", "KUBERNETES_SERVICE_", "AFFINITY_EXTENDER_", "COLUMNS")
    kept = {
        k: v for k, v in os.environ.items() if not k.startswith(hidden) and not k.lower().endswith("_proxy")
    }
    return kept | {"HOME": "/nonexistent"} | extra


def wait_for(condition, what="", timeout=60, interval=0.05):
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {timeout} s for {what or condition}")
        time.sleep(interval)
    return result


def stays(condition, seconds, what=""):
    """For claims that nothing happens, which no event can announce."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        assert condition(), f"no longer true: {what or condition}"
        time.sleep(0.1)


class Process:
    def __init__(self, command, log, env=None, **options):
        self.command, self.log_path = [str(word) for word in command], Path(log)
        self._options = {"env": clean_environment(**env or {}), "stdin": subprocess.DEVNULL} | options
        self.start()

    def start(self):
        with self.log_path.open("ab") as log:
            self.child = subprocess.Popen(self.command, stdout=log, stderr=log, **self._options)

    @property
    def alive(self):
        return self.child.poll() is None

    @property
    def log(self):
        return self.log_path.read_text(errors="replace")

    def mebibytes(self, field="VmRSS"):
        status = Path(f"/proc/{self.child.pid}/status").read_text()
        return int(status.split(f"{field}:")[1].split()[0]) / 1024

    def cpu_seconds(self):
        fields = Path(f"/proc/{self.child.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def wait_until(self, condition, what, timeout=120):
        def met():
            assert self.alive, f"{self.command[0]} exited with {self.child.returncode}:\n{self.log[-3000:]}"
            return condition()

        return wait_for(met, what, timeout)

    def stop(self, how=signal.SIGKILL):
        self.child.send_signal(how)
        return self.child.wait(60)
