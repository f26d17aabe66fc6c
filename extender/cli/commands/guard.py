"""The guard command."""

import logging
import signal
import sys
import time

from extender import __version__
from extender.cli.setup.options import ListenOptions
from extender.inputs.files import load_policy
from extender.model.errors import InputError
from extender.model.policy import Policy
from extender.model.words import some
from extender.operations.guard.cache import GuardCache
from extender.operations.guard.certificate import OwnCertificate
from extender.operations.guard.judge import GuardSettings
from extender.operations.guard.service import Guard
from extender.operations.loop import Loop
from extender.telemetry import logs
from extender.web import server
from extender.web.guard import guard_app, guard_direct_path, guard_status_app
from extender.web.tls import Certificates

log = logging.getLogger(__name__)

_CHECKS_CERTIFICATE_EVERY = 5
_GIVES_BACK_WITHIN = 240  # Helm waits five minutes for a hook.
# An eviction passes if its connection is closed just as the API server writes to it. So a replica that
# stops first ends the busy connections with an answer.
_LINGERS = 2


class GuardOptions(ListenOptions, kw_only=True):
    make_certificate: str | None
    patience: float
    audit: bool
    give_back: bool


def _certificates(options: GuardOptions) -> Certificates:
    if not (options.tls_cert and options.tls_key):
        raise InputError("the API server only calls a webhook over TLS: give --tls-cert and --tls-key")
    if options.make_certificate:
        own = OwnCertificate(options.connect(), options.make_certificate, options.tls_cert, options.tls_key)
        while not own.keep_valid():
            time.sleep(1)
        Loop("certificate", own.keep_valid, _CHECKS_CERTIFICATE_EVERY).start()
    return Certificates(options.tls_cert, options.tls_key, None)


def _serve(guard: Guard, options: GuardOptions) -> None:
    certificates = _certificates(options)
    listener = server.listen(options.host, options.port)
    side_ports = []
    if options.status_port is not None:
        side_ports.append((guard_status_app(guard), server.listen(options.host, options.status_port)))
    server.tune_interpreter()
    guard.start()
    address = f"https://{options.host}:{listener.getsockname()[1]}"
    log.info("The guard of affinity-extender %s is listening on %s", __version__, address)
    server.serve(guard_app(guard), guard_direct_path(guard), listener, certificates, side_ports, _LINGERS)


def run(options: GuardOptions) -> int:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))  # Until the server takes over.
    logs.configure(options.log_format, options.log_level)
    cache = GuardCache()
    if options.policy:
        cache.put_policy(Policy(minimums=load_policy(options.policy).minimums))
    guard = Guard(
        options.connect(), cache, GuardSettings(options.patience, options.audit, options.for_simulator())
    )
    try:
        if not options.give_back:
            _serve(guard, options)
        elif not guard.give_all_back(_GIVES_BACK_WITHIN):
            log.error("Still released: %s", guard.not_ready() or some(cache.known(cache.released), 20))
            return 1
    finally:
        guard.judge.writer.stop()
    return 0
