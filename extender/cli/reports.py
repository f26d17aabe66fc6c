"""The explain, violations and simulate commands. They only ever read."""

import gc
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

import click
import msgspec
import yaml

from extender.cache.cluster import Cache
from extender.cli import tables
from extender.cli.options import SourceOptions
from extender.inputs import snapshot
from extender.inputs.files import Item, load_policy, read_items
from extender.model.api_error import ApiError
from extender.model.decoding import InputError
from extender.model.kinds import WORKLOAD_KINDS
from extender.model.objects import Pod
from extender.reports.explain import explain
from extender.reports.hints import some
from extender.reports.simulate import simulate
from extender.reports.violations import audit
from extender.reports.workloads import Workload, read_workloads
from extender.telemetry.logs import printable

T = TypeVar("T")
_MAX_WARNINGS = 20


class ReportOptions(SourceOptions, kw_only=True):
    namespace: str | None
    output: str | None
    filename: tuple[str, ...] = ()

    def default_namespace(self) -> str:
        if self.namespace or self.snapshot:
            return self.namespace or "default"
        from extender.kube.kubeconfig import context_namespace

        return context_namespace(self.kubeconfig, self.context)


def _warn(message: str) -> None:
    click.echo(f"warning: {printable(message)}", err=True)


def _progress(text: str) -> None:
    if sys.stderr.isatty():
        click.echo(f"\r\x1b[K{text}", err=True, nl=False)


def _items(options: ReportOptions) -> Iterator[Item]:
    if options.snapshot:
        _progress("Reading the snapshot...")
        yield from read_items(options.snapshot)
        return
    try:
        yield from snapshot.listed(
            options.connect(), lambda what, count: _progress(f"Loading {what}: {count:,}")
        )
    except ApiError as error:
        raise InputError(f"cannot list the cluster: {error}") from None


def _load(options: ReportOptions, manifests: Iterable[Item] = (), pods: Iterable[Pod] = ()) -> Cache:
    gc.disable()  # The process is short-lived, and collections would double the time to load.
    cache = Cache()
    if options.policy:
        cache.put_policy(load_policy(options.policy))
    try:
        problems = snapshot.fill(cache, _items(options), options.reader)
    finally:
        _progress("")
    snapshot.fill(cache, (item for item in manifests if item.kind == "Namespace"), options.reader)
    if not cache.topology.nodes:
        raise InputError(
            f"{', '.join(options.snapshot)}: the snapshot has no nodes; take it with `{snapshot.COMMAND}`"
            if options.snapshot
            else "the cluster has no nodes"
        )
    for problem in problems[:_MAX_WARNINGS]:
        _warn(problem.message)
    if len(problems) > _MAX_WARNINGS:
        _warn(f"{len(problems) - _MAX_WARNINGS} more fields cannot be read")
    if lacking := snapshot.lacking_namespaces(cache, pods):
        _warn(lacking)
    return cache


def _manifests(options: ReportOptions) -> tuple[list[Item], list[Workload]]:
    if "-" in options.filename and "-" in options.snapshot:
        raise InputError("standard input can be the snapshot or the manifests, not both")
    items = list(read_items(options.filename))
    workloads = read_workloads(items, options.default_namespace(), options.reader)
    if not workloads:
        raise InputError(
            f"{', '.join(options.filename)}: none of these kinds found: {', '.join(WORKLOAD_KINDS)}"
        )
    if skipped := sorted({item.kind for item in items} & {"DaemonSet", "CronJob", "ReplicationController"}):
        _warn(f"not judged: {', '.join(skipped)}")
    return items, workloads


def _show(report: T, options: ReportOptions, table: Callable[[T, bool], Iterable[str]]) -> None:
    if options.output == "json":
        click.echo(msgspec.json.format(msgspec.json.encode(report)).decode())
    elif options.output == "yaml":
        plain = msgspec.json.decode(msgspec.json.encode(report))
        click.echo(
            yaml.dump(plain, Dumper=getattr(yaml, "CSafeDumper", yaml.SafeDumper), sort_keys=False), nl=False
        )
    else:
        click.echo("\n".join(table(report, options.output == "wide")), color=tables.use_colour())


def _named_pod(cache: Cache, options: ReportOptions, given: str) -> Pod:
    prefix, _, name = given.rpartition("/")
    namespace = options.default_namespace() if prefix in ("", "pod", "pods", "po") else prefix
    if pod := cache.find(namespace, name):
        return pod
    elsewhere = sorted(each for each in cache.labels.by_namespace if cache.find(each, name))
    hint = f"; there is one in {some(elsewhere)} (use -n)" if elsewhere else ""
    raise InputError(f'pod "{name}" not found in namespace "{namespace}", or it has finished{hint}')


def explain_command(options: ReportOptions, name: str | None) -> int:
    if options.filename:
        items, workloads = _manifests(options)
        chosen = [each for each in workloads if name in (None, each.name)]
        if len(chosen) != 1:
            raise InputError(f"name one workload to explain: {some((each.name for each in workloads), 10)}")
        pod = chosen[0].pod()
        cache = _load(options, items, [pod])
    else:
        cache = _load(options)
        pod = _named_pod(cache, options, name or "")
    _show(explain(cache, pod, options.scoring), options, tables.explanation)
    return 0


def violations_command(options: ReportOptions, all_namespaces: bool, preferred: bool) -> int:
    namespace = None if all_namespaces else options.default_namespace()
    report = audit(_load(options), namespace=namespace, preferred=preferred)
    _show(report, options, lambda found, wide: tables.violations(found, namespace, wide))
    return int(bool(report.violations))


def simulate_command(options: ReportOptions) -> int:
    items, workloads = _manifests(options)
    report = simulate(_load(options, items, [each.pod() for each in workloads]), workloads, options.scoring)
    _show(report, options, tables.simulation)
    return int(any(each.placeable < each.replicas or each.rollout_blocked for each in report.workloads))
