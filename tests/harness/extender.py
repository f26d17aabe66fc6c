"""The product as a process, used as its users use it."""

import json
import subprocess
import sys
from pathlib import Path

import urllib3
from prometheus_client.parser import text_string_to_metric_families

from tests.harness.build import binding
from tests.harness.control_plane import answers
from tests.harness.processes import Process, clean_environment, free_port

PROGRAM = Path(sys.executable).with_name("affinity-extender")


def command(*arguments, stdin=None, **env):
    words = [PROGRAM, *map(str, arguments)]
    return subprocess.run(
        words, input=stdin, capture_output=True, text=True, env=clean_environment(**env), timeout=120
    )


def read_metric(text, name, **labels):
    values = [
        sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
        if sample.name == f"affinity_extender_{name}" and labels.items() <= sample.labels.items()
    ]
    if not values:
        raise LookupError(f"there is no metric {name} with the labels {labels}")
    return sum(values)


def scrape(url, name, **labels):
    return read_metric(urllib3.request("GET", url + "/metrics").data.decode(), name, **labels)


class Extender(Process):
    def __init__(self, directory, *flags, program=(PROGRAM,), ready=True, **options):
        self.port, self.status_port = free_port(), free_port()
        self.url, self.status_url = f"http://127.0.0.1:{self.port}", f"http://127.0.0.1:{self.status_port}"
        self.pool = urllib3.PoolManager(retries=False, timeout=60, maxsize=4)
        words = [*program, "serve", f"--port={self.port}", f"--status-port={self.status_port}", *flags]
        super().__init__(words, directory / f"extender-{self.port}.log", **options)
        try:
            self.wait_until(
                lambda: self.ready if ready else answers(self.status_url + "/healthz"), "the extender", 600
            )
        except BaseException:
            self.stop()
            raise

    def stop(self, *how):
        self.pool.clear()
        return super().stop(*how)

    @property
    def ready(self):
        return answers(self.status_url + "/readyz")

    def get(self, path):
        return self.pool.request("GET", self.url + path)

    def post(self, path, body):
        response = self.pool.request("POST", self.url + path, body=json.dumps(body))
        assert response.status == 200, response.data
        return response.json()

    def filter(self, pod, names):
        return self.post("/filter", {"Pod": pod, "NodeNames": names})

    def allowed(self, pod, names):
        return self.filter(pod, names).get("NodeNames")

    def bind(self, pod, node):
        """The reply's Error."""
        return self.post("/bind", binding(pod, node))["Error"]

    def metric(self, name, **labels):
        return scrape(self.status_url, name, **labels)
