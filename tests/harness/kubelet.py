"""Plays the kubelet for a pod template that the API server holds: volumes, token, probes and restarts.

A pod's address is one of its own in 127.0.0.0/8, which takes the place of both 0.0.0.0 and 127.0.0.1.
A container is a process in a mount namespace with a read-only root and the token where Kubernetes puts it.
"""

import base64
import random
import signal
import ssl
import subprocess
import threading
import time

import urllib3

from tests.harness import tools
from tests.harness.control_plane import answers
from tests.harness.extender import PROGRAM
from tests.harness.processes import Process

_ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount"
_ENTER = f"""set -e
mount -t tmpfs tmpfs /var/run
mkdir -p {_ACCOUNT}
mount --bind "$0" {_ACCOUNT}
mount -o remount,bind,ro /
exec "$@"
"""
_UNSHARE = ["unshare", "--map-root-user", "--mount"]


class Container:
    def __init__(self, pod, spec):
        self._pod, self._spec = pod, spec
        self.process, self.restarts, self.crash_looping, self.started = None, 0, False, threading.Event()
        self.probe_kills = 0
        self.thread = threading.Thread(target=self._run, daemon=True)

    def probe(self, kind):
        probe = self._spec[kind]
        get = probe["httpGet"]
        port = next(
            (each["containerPort"] for each in self._spec.get("ports", []) if each["name"] == get["port"]),
            get["port"],
        )
        url = f"{get['scheme'].lower()}://{self._pod.ip}:{port}{get['path']}"
        # The kubelet verifies no certificate.
        with urllib3.PoolManager(cert_reqs=ssl.CERT_NONE) as pool:
            return answers(url, pool, timeout=probe["timeoutSeconds"])

    def _watch(self):
        """Returns when the container has ended, or should."""
        for kind in ("startupProbe", "livenessProbe"):
            if kind == "livenessProbe":
                self.started.set()
            failures, due = 0, time.monotonic() + self._spec.get(kind, {}).get("initialDelaySeconds", 0)
            while probe := self._spec.get(kind):
                if (
                    self._pod.ending.wait(0.1)
                    or not self.process.alive
                    or failures >= probe["failureThreshold"]
                ):
                    return
                if time.monotonic() >= due:
                    due = time.monotonic() + probe["periodSeconds"]
                    failures = 0 if self.probe(kind) else failures + 1
                    self.probe_kills += kind == "livenessProbe" and failures == probe["failureThreshold"]
                    if kind == "startupProbe" and not failures:
                        break

    def _run(self):
        pod, spec = self._pod, self._spec
        program = PROGRAM if spec["command"] == ["affinity-extender"] else tools.kubernetes(*spec["command"])
        words = [
            *_UNSHARE,
            "sh",
            "-c",
            _ENTER,
            pod.directory / "account",
            program,
            *map(pod.localised, spec["args"]),
        ]
        while not pod.ending.is_set():
            self.process = Process(words, pod.directory / f"{spec['name']}.log", pod.environment)
            self._watch()
            if pod.ending.is_set():
                return
            self.process.stop(signal.SIGTERM)
            # The first restart is at once. Then comes CrashLoopBackOff.
            pod.ending.wait(min(10 * 2 ** (self.restarts - 1), 300) if self.restarts else 0)
            while self.crash_looping and not pod.ending.wait(0.1):
                pass
            self.restarts += 1


class RunningPod:
    def __init__(self, plane, deployment, directory, api_port=None):
        if subprocess.run([tools.system("unshare", package="util-linux"), *_UNSHARE[1:], "true"]).returncode:
            raise tools.Unavailable(
                "playing the kubelet needs user and mount namespaces: allow `unshare -rm`"
            )
        self.directory, self.ending = directory, threading.Event()
        self.ip = "127." + ".".join(str(random.SystemRandom().randint(1, 250)) for _ in range(3))
        self.environment = {
            "KUBERNETES_SERVICE_HOST": "127.0.0.1",
            "KUBERNETES_SERVICE_PORT": str(api_port or plane.port),
        }
        namespace, spec = deployment["metadata"]["namespace"], deployment["spec"]["template"]["spec"]
        containers = spec.get("initContainers", []) + spec["containers"]
        self._mounts = {
            mount["mountPath"]: mount["name"] for each in containers for mount in each["volumeMounts"]
        }
        token = plane.kubectl("create", "token", spec["serviceAccountName"], "-n", namespace).stdout.strip()
        self._mount(
            "account", {"token": token, "ca.crt": plane.authority.cert.read_text(), "namespace": namespace}
        )
        for volume in spec["volumes"]:
            if "secret" in volume:
                data = plane.client.call(
                    "GET", f"/api/v1/namespaces/{namespace}/secrets/{volume['secret']['secretName']}"
                )["data"]
                self._mount(
                    volume["name"], {name: base64.b64decode(value).decode() for name, value in data.items()}
                )
            else:
                data = plane.client.call(
                    "GET", f"/api/v1/namespaces/{namespace}/configmaps/{volume['configMap']['name']}"
                )["data"]
                self._mount(volume["name"], {name: self.localised(value) for name, value in data.items()})
        self.containers = {each["name"]: Container(self, each) for each in containers}

    def _mount(self, name, files):
        (self.directory / name).mkdir(parents=True)
        for file, text in files.items():
            (self.directory / name / file).write_text(text)

    def localised(self, text):
        for path, name in self._mounts.items():
            text = text.replace(path, str(self.directory / name))
        return text.replace("0.0.0.0", self.ip).replace("127.0.0.1", self.ip)

    def start(self):
        for container in self.containers.values():
            container.thread.start()
            assert container.started.wait(120), container.process.log

    @property
    def ready(self):
        return all(container.probe("readinessProbe") for container in self.containers.values())

    def stop(self, how=signal.SIGKILL):
        """Sidecars last, as the kubelet does it. Returns the exit codes."""
        self.ending.set()
        running = [each for each in reversed(self.containers.values()) if each.process]
        for each in running:
            each.thread.join(90)
        return [each.process.stop(how) for each in running]
