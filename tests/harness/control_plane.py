"""A real etcd and kube-apiserver on loopback, and the programs that run against them."""

import itertools
import json
import secrets
import subprocess
from contextlib import suppress

import urllib3

from tests.harness import tools
from tests.harness.build import SCHEDULER
from tests.harness.client import Client
from tests.harness.pki import Authority
from tests.harness.processes import Process, clean_environment, free_port


def answers(url, pool=None, **options):
    with suppress(urllib3.exceptions.HTTPError):
        return (pool or urllib3).request(
            "GET", url, retries=False, timeout=options.pop("timeout", 5), **options
        ).status == 200
    return False


class ControlPlane:
    def __init__(self, directory, admission=False, gateway=None):
        """`admission` switches MutatingAdmissionPolicy on. With a `gateway`, it serves real nodes there."""
        self._gateway = gateway
        self.directory, self._admission = directory, admission
        self.port, self.etcd_url = free_port(), f"http://127.0.0.1:{free_port()}"
        self.url = f"https://127.0.0.1:{self.port}"
        self.authority = Authority(directory)
        self.token = secrets.token_hex(16)
        self.client = Client(self.url, self.authority.cert, self.token)
        self.processes, self._serial = [], itertools.count()
        self.kubeconfig = self.write_kubeconfig("admin")

    def __enter__(self):
        try:
            self._start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for process in reversed(self.processes):
            process.stop()
        self.client.pool.clear()

    def run(self, name, command, **options):
        self.processes.append(
            Process(command, self.directory / f"{name}-{next(self._serial)}.log", **options)
        )
        return self.processes[-1]

    def _start(self):
        peer = f"http://127.0.0.1:{free_port()}"
        self.etcd = self.run(
            "etcd",
            [
                tools.kubernetes("etcd"),
                f"--data-dir={self.directory / 'etcd'}",
                f"--listen-client-urls={self.etcd_url}",
                f"--advertise-client-urls={self.etcd_url}",
                f"--listen-peer-urls={peer}",
                f"--initial-advertise-peer-urls={peer}",
                f"--initial-cluster=default={peer}",
                "--unsafe-no-fsync",
                "--quota-backend-bytes=8000000000",
                "--log-level=error",
            ],
        )
        admission = self._admission
        cert, key = self.authority.issue(
            "apiserver", addresses=[self._gateway, "10.96.0.1"] if self._gateway else []
        )
        _, signing_key = self.authority.issue("accounts")
        (self.directory / "tokens.csv").write_text(f"{self.token},admin,admin,system:masters\n")
        self.apiserver = self.run(
            "apiserver",
            [
                tools.kubernetes("kube-apiserver"),
                f"--etcd-servers={self.etcd_url}",
                f"--tls-cert-file={cert}",
                f"--tls-private-key-file={key}",
                f"--client-ca-file={self.authority.cert}",
                f"--secure-port={self.port}",
                *self._network_flags(),
                f"--token-auth-file={self.directory / 'tokens.csv'}",
                "--authorization-mode=RBAC",
                "--service-account-issuer=https://kubernetes.default.svc",
                f"--service-account-key-file={signing_key}",
                f"--service-account-signing-key-file={signing_key}",
                "--service-cluster-ip-range=10.96.0.0/24",
                "--feature-gates=MutatingAdmissionPolicy=true" if admission else "--v=0",
                f"--runtime-config=admissionregistration.k8s.io/v1beta1={str(admission).lower()}",
            ],
        )
        self.wait_ready()

    def _network_flags(self):
        if self._gateway:
            return [
                "--bind-address=0.0.0.0",
                f"--advertise-address={self._gateway}",
                "--kubelet-preferred-address-types=InternalIP",
            ]
        return [
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            # It then never dials a cluster IP, which would leave loopback.
            "--enable-aggregator-routing",
            # Each of these needs a controller or a kubelet.
            "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition,StorageObjectInUseProtection",
        ]

    def wait_ready(self):
        for path in ("/readyz", "/api/v1/namespaces/default", "/api/v1/namespaces/kube-system"):
            self.apiserver.wait_until(lambda path=path: answers(self.url + path, self.client.pool), path, 300)

    def write_kubeconfig(self, name, url=None, user=None):
        cluster = {"server": url or self.url, "certificate-authority": str(self.authority.cert)}
        path = self.directory / f"{name}.kubeconfig"
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "test",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": user or {"token": self.token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        }
        path.write_text(json.dumps(config))
        return path

    def kubectl(self, *arguments, stdin=None, **env):
        command = [tools.kubernetes("kubectl"), *map(str, arguments)]
        environment = clean_environment(KUBECONFIG=str(self.kubeconfig), HOME=str(self.directory), **env)
        done = subprocess.run(command, input=stdin, capture_output=True, text=True, env=environment)
        assert done.returncode == 0, done.stderr
        return done

    def define(self, group, kind, scope):
        """A custom kind that takes any fields."""
        names = {"kind": kind, "plural": f"{kind.lower()}s"}
        schema = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
        version = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}
        definition = {
            "metadata": {"name": f"{names['plural']}.{group}"},
            "spec": {"group": group, "scope": scope, "names": names, "versions": [version]},
        }
        self.client.call("POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", definition)
        self.kubectl("wait", "--for=condition=Established", "crd", "--all")

    def scheduler(self, extender=None, *, plugin=False, flags=(), name=SCHEDULER, **settings):
        """`extender` is an Extender, or a whole entry of the configuration's `extenders`."""
        if hasattr(extender, "url"):
            verbs = {f"{verb}Verb": verb for verb in ("filter", "prioritize", "bind", "preempt")}
            extender = verbs | {
                "urlPrefix": extender.url,
                "weight": 2,
                "nodeCacheCapable": True,
                "httpTimeout": "30s",
            }
        disabled = [] if plugin else [{"name": "InterPodAffinity"}]
        config = {
            "apiVersion": "kubescheduler.config.k8s.io/v1",
            "kind": "KubeSchedulerConfiguration",
            "profiles": [{"schedulerName": name, "plugins": {"multiPoint": {"disabled": disabled}}}],
            "extenders": [extender] if extender else [],
        }
        return self.scheduler_from(config | settings, flags)

    def scheduler_from(self, config, flags=()):
        port = free_port()
        connection = {"kubeconfig": str(self.kubeconfig), "qps": 5000, "burst": 5000}
        path = self.directory / f"scheduler-{port}.json"
        path.write_text(
            json.dumps(config | {"clientConnection": connection, "leaderElection": {"leaderElect": False}})
        )
        cert, key = self.authority.issue(f"scheduler-{port}")
        command = [tools.kubernetes("kube-scheduler"), f"--config={path}", "--bind-address=127.0.0.1"]
        command += [
            f"--secure-port={port}",
            f"--tls-cert-file={cert}",
            f"--tls-private-key-file={key}",
            *flags,
        ]
        process = self.run("scheduler", command)
        with urllib3.PoolManager(ca_certs=str(self.authority.cert)) as pool:
            process.wait_until(
                lambda: answers(f"https://127.0.0.1:{port}/readyz", pool), "the scheduler", 600
            )
        return process

    def controller_manager(self, *more, flags=()):
        command = [
            tools.kubernetes("kube-controller-manager"),
            f"--kubeconfig={self.kubeconfig}",
            "--secure-port=0",
        ]
        controllers = "--controllers=deployment,replicaset,statefulset,daemonset,disruption"
        controllers += ",persistentvolume-binder,ephemeral-volume" + "".join(f",{each}" for each in more)
        return self.run(
            "controllers",
            [
                *command,
                "--leader-elect=false",
                controllers,
                "--kube-api-qps=500",
                "--pvclaimbinder-sync-period=1s",
                *flags,
            ],
        )

    def whole_controller_manager(self):
        flags = [
            "--controllers=*",
            f"--root-ca-file={self.authority.cert}",
            f"--service-account-private-key-file={self.directory / 'accounts.key'}",
        ]
        process = self.controller_manager(flags=flags)
        account = f"{self.url}/api/v1/namespaces/default/serviceaccounts/default"
        process.wait_until(lambda: answers(account, self.client.pool), "the controllers")
