"""Web servers for real nodes, and requests to them. Downtime is the requests that fail."""

import http.client
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from tests.harness import build, images
from tests.harness.processes import wait_for

_EVERY = 0.1
_MOST_REQUESTS = 9000  # To each Service, so the load ends by itself.


def server(name, replicas, kind="Deployment", startup=4, spec=None, container=None, **options):
    """A workload and its Service. It has a readiness probe and a preStop sleep, and is slow to listen."""
    main = {
        "name": "main",
        "image": images.BUSYBOX,
        "command": ["sh", "-c", f"trap exit TERM; sleep {startup}; httpd -f -p 8080 -h /www & wait"],
        "readinessProbe": {"httpGet": {"port": 8080}, "periodSeconds": 1, "timeoutSeconds": 5},
        "lifecycle": {"preStop": {"sleep": {"seconds": 3}}},
    }
    options = {"schedulerName": "default-scheduler", "terminationGracePeriodSeconds": 30} | options
    template = build.pod(name, name, containers=[main | (container or {})], **options)
    return [
        build.workload(kind, template, replicas, **spec or {}),
        build.service(name, ports=[{"port": 80, "targetPort": 8080}]),
    ]


def _is_answered(address):
    connection = http.client.HTTPConnection(address, timeout=5)
    try:
        connection.request("GET", "/")
        return connection.getresponse().status == 200
    except (OSError, http.client.HTTPException):
        return False
    finally:
        connection.close()


class Traffic:
    """Ten requests a second to each Service, each on a new connection and with no retry."""

    def __init__(self, cluster, *names):
        services = {item["metadata"]["name"]: item for item in cluster.client.items("Service")}
        self._addresses = {name: services[name]["spec"]["clusterIP"] for name in names}
        self._requests = []
        self._ending = threading.Event()
        self._sender = threading.Thread(target=self._send)

    def __enter__(self):
        for name, address in self._addresses.items():
            wait_for(lambda address=address: _is_answered(address), f"the Service {name}")
        self._sender.start()
        return self

    def __exit__(self, *_):
        self._ending.set()
        self._sender.join()
        self.sent = len(self._requests)
        self.failed = Counter(name for name, request in self._requests if not request.result())

    def _send(self):
        with ThreadPoolExecutor(50 * len(self._addresses)) as pool:
            for _ in range(_MOST_REQUESTS):
                if self._ending.wait(_EVERY):
                    return
                for name, address in self._addresses.items():
                    self._requests.append((name, pool.submit(_is_answered, address)))
