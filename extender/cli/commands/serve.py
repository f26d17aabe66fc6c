"""The serve command."""

import logging
import signal
import sys
import threading
from functools import partial

from extender import __version__
from extender.cache.cluster import Cache
from extender.cli.setup.options import ListenOptions
from extender.inputs import snapshot
from extender.inputs.completeness import doubt_budgets
from extender.inputs.files import read_items
from extender.lifecycle.context import DEFAULT_SCHEDULER_NAMES, Settings
from extender.model.errors import InputError
from extender.readers.pods.pending_pods import RememberingReader
from extender.runtime.node_requests import Placeholders
from extender.runtime.service import ExtenderService
from extender.runtime.version_skew import report_skew
from extender.telemetry import logs
from extender.web import server
from extender.web.app import create_app, status_app
from extender.web.direct import DirectPath
from extender.web.origin import is_loopback
from extender.web.tls import Certificates
from extender.web.verbs import SCHEDULER_HEAD, Verbs

log = logging.getLogger(__name__)


class ServeOptions(ListenOptions, kw_only=True):
    status_host: str
    page_host: str
    page_port: int | None
    read_only: bool
    client_ca: str | None
    insecure: bool
    bind_wait: float
    max_staleness: float
    max_placeholders: int
    placeholder_image: str
    scheduler_version: str | None


def _certificates(options: ServeOptions) -> Certificates | None:
    cert = options.tls_cert
    key = options.tls_key
    client_ca = options.client_ca
    if options.page_port is not None and not (is_loopback(options.page_host) or options.insecure):
        raise InputError(
            f"--page-host {options.page_host} is beyond loopback, and the page shows every namespace "
            "to anyone: give --insecure"
        )
    checks_clients = cert and key and client_ca
    if not (is_loopback(options.host) or options.insecure or checks_clients):
        risk = "/bind acts with the extender's credentials"
        if options.read_only:
            risk = "the reports show every namespace"
        raise InputError(
            f"--host {options.host} is beyond loopback, and {risk}: "
            "give --tls-cert, --tls-key and --client-ca, or --insecure"
        )
    if cert and key:
        return Certificates(cert, key, client_ca)
    if cert or key or client_ca:
        raise InputError("TLS needs both --tls-cert and --tls-key")
    return None


def _service(options: ServeOptions) -> ExtenderService:
    names = options.scheduler_name or DEFAULT_SCHEDULER_NAMES
    settings = Settings(
        options.bind_wait,
        options.scoring,
        options.preemption,
        names,
        options.max_staleness,
        options.read_only,
        options.keep_spread,
    )
    for flag, is_on in (("--keep-spread", options.keep_spread), ("--ask-for-nodes", options.ask_for_nodes)):
        if is_on and (options.read_only or options.snapshot):
            raise InputError(f"{flag} writes to a cluster, so it cannot go with --read-only or --snapshot")
    placeholders = Placeholders(options.placeholder_image, options.max_placeholders)
    cache = Cache()
    service = ExtenderService(
        cache,
        settings,
        RememberingReader(allow_cross_namespace_rules=options.allow_cross_namespace_rules),
        None if options.snapshot else options.connect(),
        policy=options.policy,
        options=options.for_simulator(),
        forecast_settings=options.forecast_settings,
        placeholders=placeholders if options.ask_for_nodes else None,
    )
    if options.snapshot:
        items = read_items(options.snapshot, partial(log.warning, "%s"), bundle=True)
        for problem in snapshot.fill(cache, items, options.reader):
            service.metrics.unreadable.labels(problem.resource).inc()
            log.warning("%s", problem.message)
        doubt_budgets(cache, there_are_none=options.no_budgets)
        if not cache.topology.nodes:
            log.warning("The snapshot has no nodes, so no pod counts and every node name is refused")
        if lacking := snapshot.lacking_namespaces(cache):
            log.warning("In the snapshot, %s", lacking)
    return service


def run(options: ServeOptions) -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))  # Until the server takes over.
    certificates = _certificates(options)
    logs.configure(options.log_format, options.log_level)
    service = _service(options)
    listener = server.listen(options.host, options.port)
    side_ports = []
    if options.status_port is not None:
        side_ports.append((status_app(service), server.listen(options.status_host, options.status_port)))
    if options.page_port is not None:
        page = create_app(service, None, local_names_only=is_loopback(options.page_host))
        side_ports.append((page, server.listen(options.page_host, options.page_port)))
    verbs = None if options.read_only else Verbs(service)
    local = is_loopback(options.host) and certificates is None
    app = create_app(service, verbs, local_names_only=local)
    server.tune_interpreter()
    service.start()
    if options.scheduler_version and not options.snapshot:
        threading.Thread(
            target=report_skew, args=(options.connect(), options.scheduler_version), daemon=True
        ).start()
    address = f"{'https' if certificates else 'http'}://{options.host}:{listener.getsockname()[1]}"
    log.info("affinity-extender %s is listening on %s", __version__, address)
    direct = DirectPath(SCHEDULER_HEAD, verbs.answer, local_names_only=local) if verbs else None
    server.serve(app, direct, listener, certificates, side_ports)
    service.stop()
    log.info("Stopped")
