"""The serve command."""

import gc
import logging
import signal
import sys
from typing import Literal

from extender import __version__
from extender.cache.cluster import Cache
from extender.cli.options import SourceOptions
from extender.kube import snapshot
from extender.kube.files import read_items
from extender.model.decoding import InputError
from extender.scheduling.policy_file import PolicyFile
from extender.scheduling.service import Service
from extender.scheduling.state import DEFAULT_SCHEDULER_NAMES, Settings, State
from extender.telemetry import logs
from extender.web import server
from extender.web.app import create_app, status_app
from extender.web.express import Express
from extender.web.origin import is_loopback
from extender.web.tls import Certificates
from extender.web.verbs import Verbs

log = logging.getLogger(__name__)


class ServeOptions(SourceOptions, kw_only=True):
    host: str
    port: int
    status_host: str
    status_port: int | None
    tls_cert: str | None
    tls_key: str | None
    client_ca: str | None
    insecure: bool
    bind_wait: float
    max_staleness: float
    preemption: Literal["off", "node", "domain"]
    scheduler_name: tuple[str, ...]
    log_format: str
    log_level: str


def _certificates(options: ServeOptions) -> Certificates | None:
    cert, key, client_ca = options.tls_cert, options.tls_key, options.client_ca
    if not (is_loopback(options.host) or options.insecure or (cert and key and client_ca)):
        raise InputError(
            f"--host {options.host} is beyond loopback, and /bind acts with the extender's credentials: "
            "give --tls-cert, --tls-key and --client-ca, or --insecure"
        )
    if (cert or key or client_ca) and not (cert and key):
        raise InputError("TLS needs both --tls-cert and --tls-key")
    return Certificates(cert, key, client_ca) if cert and key else None


def _service(options: ServeOptions) -> Service:
    names = options.scheduler_name or DEFAULT_SCHEDULER_NAMES
    state = State(Cache(), Settings(options.bind_wait, options.scoring, options.preemption, names))
    policy = PolicyFile(state, options.policy) if options.policy else None
    if not options.snapshot:
        return Service(
            state, options.reader, options.connect(), policy=policy, max_staleness=options.max_staleness
        )
    for problem in snapshot.fill(state.cache, read_items(options.snapshot), options.reader):
        state.metrics.unreadable.labels(problem.resource).inc()
        log.warning("%s", problem.message)
    if not state.cache.topology.nodes:
        log.warning("The snapshot has no nodes, so no pod counts and every node name is refused")
    if lacking := snapshot.lacking_namespaces(state.cache):
        log.warning("In the snapshot, %s", lacking)
    return Service(state, options.reader, policy=policy)


def run(options: ServeOptions) -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))  # Until the server takes over.
    certificates = _certificates(options)
    logs.configure(options.log_format, options.log_level)
    service = _service(options)
    listener = server.listen(options.host, options.port)
    status = None if options.status_port is None else server.listen(options.status_host, options.status_port)
    verbs, local = Verbs(service), is_loopback(options.host) and certificates is None
    app = create_app(service, verbs, local_names_only=local)
    _tune_interpreter()
    service.start()
    if status is not None:
        server.serve_status(status_app(service), status)
    address = f"{'https' if certificates else 'http'}://{options.host}:{listener.getsockname()[1]}"
    log.info("affinity-extender %s is listening on %s", __version__, address)
    server.serve(app, Express(verbs, local_names_only=local), listener, certificates)
    log.info("Stopped")


def _tune_interpreter() -> None:
    # A request gives up the GIL at every socket call, and by default a busy informer then keeps it for 5 ms.
    sys.setswitchinterval(0.0005)
    # The cache makes no cycles, and a full collection would walk all of it.
    gc.freeze()
    gc.set_threshold(20_000, 20, 100)
