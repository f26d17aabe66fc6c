"""The commands and their flags. Their work is imported only when it is needed, so `--help` is quick."""

import gc
import os
import sys
from typing import TYPE_CHECKING, Any, NoReturn

import click

from extender import __version__
from extender.cli import flags
from extender.cli.flags import ENV_PREFIX, PORT, Duration, FilePath
from extender.model.errors import InputError
from extender.model.words import counted, printable

if TYPE_CHECKING:
    from extender.cli.setup.options import ReportOptions


def _options(given: dict[str, Any]) -> "ReportOptions":
    from extender.cli.setup.options import ReportOptions

    return ReportOptions(**given)


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, prog_name="affinity-extender", message="%(prog)s %(version)s")
def cli() -> None:
    """Pod affinity for kube-scheduler, and answers about it."""


@cli.command(epilog=f"Every flag can come from the environment: --bind-wait is {ENV_PREFIX}_BIND_WAIT.")
@flags.source
@flags.flag(
    "--host", default="127.0.0.1", help="Beyond loopback, this needs the three TLS flags or --insecure."
)
@flags.flag("--port", type=PORT, default=8888)
@flags.flag("--status-host", default="127.0.0.1", help="Exempt from the TLS rule.")
@flags.flag("--status-port", type=PORT, help="Serves only the probes and /metrics.")
@flags.flag("--page-host", default="127.0.0.1", help="Beyond loopback, this needs --insecure.")
@flags.flag("--page-port", type=PORT, help="Serves the page and the reports, with no scheduler verbs.")
@flags.switch("--read-only", "Serve no scheduler verbs, and write nothing to the cluster.")
@flags.file("--tls-cert", "The server's certificate. Reloaded when it changes, as are the next two.")
@flags.file("--tls-key", "The server's key.")
@flags.file("--client-ca", "Callers need a certificate from this CA.")
@flags.switch("--insecure", "Let anyone who can reach the port bind pods.")
@flags.flag(
    "--bind-wait", type=Duration(), default=0.25, help="Longest wait of filter for an earlier pod's bind."
)
@flags.flag(
    "--max-staleness",
    type=Duration(),
    default=30.0,
    help="Stop deciding when a watch is down or behind this long.",
)
@flags.preemption("Where lower-priority blockers may be evicted.")
@flags.repeatable(
    "--scheduler-name",
    "NAME",
    "Whose refused pods to adopt after a restart. [default: affinity-scheduler, default-scheduler]",
)
@flags.switch("--keep-spread", "Set deletion costs, so that ReplicaSets stay spread as they shrink.")
@flags.switch("--ask-for-nodes", "Make a placeholder for a pod that only our rules keep pending.")
@flags.flag("--scheduler-version", metavar="TAG", help="Log an error if the API server is too far from it.")
@flags.flag("--max-placeholders", type=click.IntRange(1), default=20, help="In the whole cluster.")
@flags.flag(
    "--placeholder-image",
    metavar="IMAGE",
    default="registry.k8s.io/pause:3.10",
    help="Any that does nothing.",
)
@flags.scoring
@flags.owners
@flags.no_budgets
@flags.growing
@flags.upgrading
@flags.logging
def serve(**given: Any) -> None:
    """Answer kube-scheduler's calls."""
    from extender.cli.commands.serve import ServeOptions, run

    run(ServeOptions(**given))


@cli.command()
@flags.cluster
@flags.flag("--host", default="127.0.0.1", help="For both ports.")
@flags.flag("--port", type=PORT, default=8443, help="Serves POST /evictions, the probes and /metrics.")
@flags.flag("--status-port", type=PORT, help="Serves the probes and /metrics without TLS.")
@flags.file("--tls-cert", "The webhook's certificate. Reloaded when it changes, as is its key.")
@flags.file("--tls-key", "The webhook's key.")
@flags.flag(
    "--make-certificate",
    metavar="NAME",
    help="Write and renew both files, and keep them in the caBundle of this ValidatingWebhookConfiguration.",
)
@flags.flag("--patience", type=Duration(), default="10m", help="The longest that a pod is held.")
@flags.switch("--audit", "Hold and release no pod. Only record what would have been done.")
@click.option("--give-back", is_flag=True, help="Give back every pod that a guard has released, and exit.")
@flags.file("--policy", "For its minReady entries.")
@flags.owners
@flags.logging
def guard(**given: Any) -> int:
    """Make every tool's drain start replacements first. It is a validating webhook on evictions."""
    from extender.cli.commands.guard import GuardOptions, run

    return run(GuardOptions(**given))


@cli.command()
@click.argument("pod", required=False)
@flags.filename(required=False)
@flags.selector("Explain the pending pods with these labels.")
@flags.namespace
@flags.everywhere
@flags.output()
@flags.source
@flags.scoring
@flags.asking
def explain(pod: str | None, **given: Any) -> int:
    """Say why a pod is pending, and what would help.

    POD is NAME, NAMESPACE/NAME, or a workload such as deploy/NAME. With -f, it picks one of several
    workloads. With no POD, every pending pod is explained, grouped by cause.
    """
    if (pod or given["filename"]) and (given["selector"] or given["all_namespaces"]):
        raise click.UsageError("-l and -A choose among pending pods, so give no POD and no -f with them")
    from extender.cli.commands.explain import run

    return run(_options(given), pod)


@cli.command()
@click.option("--preferred", is_flag=True, help="Also list preferences that are not met.")
@flags.namespace
@flags.everywhere
@flags.output("name")
@flags.source
def violations(preferred: bool, **given: Any) -> int:
    """List running pods whose rules no longer hold. Exit 1 if there are any."""
    from extender.cli.commands.violations import run

    return run(_options(given), preferred)


@cli.command()
@flags.filename(required=True)
@click.option("--fail-on-hints", is_flag=True, help="Exit 1 for a hint too.")
@flags.write_cures
@flags.namespace
@flags.output("sarif", "github")
@flags.playing
def simulate(fail_on_hints: bool, **given: Any) -> int:
    """Say whether workloads fit and can roll out. Exit 1 if not, or if that is unknown."""
    from extender.cli.commands import forecasts

    return forecasts.run_simulate(_options(given), fail_on_hints)


_ONLY_FOR = {
    "deleted": ("lose",),
    "wait": ("drain",),
    **dict.fromkeys(("drain_timeout", "guard"), ("drain", "replace")),
    **dict.fromkeys(("provider", "surge", "parallel", "pause", "new_node"), ("replace",)),
}


def _refuse_flags_of_other_actions(context: click.Context, action: str) -> None:
    for name, actions in _ONLY_FOR.items():
        is_typed = context.get_parameter_source(name) is click.core.ParameterSource.COMMANDLINE
        if is_typed and action not in actions:
            raise click.UsageError(f"--{name.replace('_', '-')} is only for {' and '.join(actions)}")


@cli.command("what-if")
@click.argument("action", type=click.Choice(["drain", "lose", "replace"]))
@click.argument("nodes", metavar="[NODE]...", nargs=-1)
@flags.selector("The nodes with these labels.")
@click.option(
    "--each",
    "each_key",
    metavar="[KEY]",
    is_flag=False,
    flag_value="node",
    help="One scenario for each node, zone, pool, or value of another node label.",
)
@click.option("--deleted", is_flag=True, help="For lose: the cloud removes the Node objects.")
@flags.upgrading
@click.option("--guard", is_flag=True, help="For drain and replace: play it as if the guard were installed.")
@click.option("--wait", type=Duration(), help="For drain: ask again until it is ok, for at most this long.")
@click.option(
    "--fail-on",
    type=click.Choice(["not-ok", "outage"]),
    default="not-ok",
    show_default=True,
    help="With outage, exit 0 where everything is known to keep its minimum.",
)
@flags.allow_outage
@flags.filename(required=False)
@flags.write_cures
@click.option("-n", "--namespace", metavar="NAME", help="For manifests that name none.")
@flags.output("markdown")
@flags.playing
@click.pass_context
def what_if(context: click.Context, /, **given: Any) -> int:
    """Say what draining, losing or replacing nodes would do. Exit 1 unless it is ok.

    A NODE may be the start of just one name. With no NODE and no -l, replace upgrades every node.
    """
    from extender.cli.commands.forecasts import WhatIfOptions, run_what_if

    options = WhatIfOptions(**given)
    if not (options.nodes or options.selector or options.each_key or options.action == "replace"):
        raise click.UsageError("name a NODE, or give -l SELECTOR or --each KEY")
    _refuse_flags_of_other_actions(context, options.action)
    return run_what_if(options)


@cli.command()
@click.argument("nodes", metavar="[NODE]...", nargs=-1)
@flags.selector("The nodes with these labels.")
@click.option("--apply", is_flag=True, help="Carry the plan out. Without this, nothing is changed.")
@click.option(
    "--undo", is_flag=True, help="Take back every release, and uncordon the nodes that drain cordoned."
)
@flags.allow_outage
@flags.local_data
@click.option("--force", is_flag=True, help="Also evict pods that no controller makes again.")
@click.option(
    "--ignore-daemonsets", is_flag=True, expose_value=False, help="As in kubectl drain. It is always on."
)
@click.option("--pod-selector", metavar="SELECTOR", help="Move only the pods with these labels.")
@click.option("--grace-period", type=int, default=-1, metavar="SECONDS", help="Default: each pod's own.")
@click.option(
    "--timeout",
    type=Duration(),
    default="15m",
    show_default=True,
    help="Stop after this long with no step forward. 0 never stops.",
)
@flags.output("markdown")
@flags.playing
def drain(**given: Any) -> int:
    """Empty nodes with no downtime, starting a replacement first where one is needed.

    It prints its plan, and exits 1 if that has a blocker.
    """
    from extender.cli.commands.drain import DrainOptions, run

    options = DrainOptions(**given)
    if options.apply and options.undo:
        raise click.UsageError("give --apply or --undo, not both")
    if not (options.nodes or options.selector or options.undo):
        raise click.UsageError("name a NODE, or give -l SELECTOR")
    return run(options)


@cli.command()
@flags.selector("Only the workloads of pods with these labels.")
@click.option(
    "--key", "keys", metavar="KEY", multiple=True, help="Another node label that fails as one. Repeatable."
)
@click.argument("more_keys", metavar="", nargs=-1)
@flags.filename(required=False)
@flags.write_cures
@flags.namespace
@flags.everywhere
@flags.output("name", "sarif", "github")
@flags.playing
def resilience(keys: tuple[str, ...], more_keys: tuple[str, ...], **given: Any) -> int:
    """Say which workloads would go down with one node or zone. Exit 1 if any would, or is unknown."""
    if more_keys and not keys:
        raise click.UsageError(f"unexpected argument {more_keys[0]}: choose workloads with -n and -l")
    from extender.cli.commands import forecasts

    return forecasts.run_resilience(_options(given), keys + more_keys)


@cli.command()
@click.argument("file", type=FilePath(), required=False)
@click.option("-o", "--output", type=FilePath(), metavar="FILE", help="The same as FILE.")
@flags.cluster
def snapshot(file: str | None, output: str | None, **given: Any) -> int:
    """Write all that the answers need, and no environment values, arguments or secrets.

    It goes to FILE, or to standard output.
    """
    from extender.cli.commands.snapshot import run

    if output == "json":  # People type it from habit, and it is the only format.
        output = None
    if file and output:
        raise click.UsageError("give FILE or -o, not both")
    return run(_options(given), file or output or "-")


@cli.command("remove-deletion-costs")
@flags.cluster
def remove_deletion_costs(**given: Any) -> int:
    """Take the deletion costs that --keep-spread has set off every pod. Those of others stay."""
    from extender.operations import deletion_costs

    options = _options(given)
    removed = deletion_costs.remove_deletion_costs(options.connect(), options.reader)
    click.echo(f"Removed our deletion cost from {counted(removed, 'pod')}.")
    return 0


@cli.command()
@flags.selector("Only pods with these labels.")
@click.option("--preferred", is_flag=True, help="Also improve preferences.")
@click.option("--apply", is_flag=True, help="Move the pods. Without this, nothing is changed.")
@click.option("--max-evictions", type=click.IntRange(0), metavar="N", help="Default: as many as help.")
@click.option("--pod", "pods", metavar="NAME", multiple=True, help="Move only this pod. Repeatable.")
@flags.local_data
@click.option(
    "--timeout", type=Duration(), default=300.0, show_default=True, help="For each replacement to be ready."
)
@flags.namespace
@flags.everywhere
@flags.output()
@flags.source
@flags.scoring
@flags.forecasting
def repair(**given: Any) -> int:
    """Plan the evictions that mend broken rules. Exit 1 if some cannot be mended."""
    from extender.cli.commands.repair import RepairOptions, run

    return run(RepairOptions(**given))


@cli.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
def completion(shell: str) -> None:
    """Print a shell completion script.

    For bash: source <(affinity-extender completion bash)
    """
    from click.shell_completion import get_completion_class

    completer = get_completion_class(shell)
    assert completer is not None
    click.echo(completer(cli, {}, "affinity-extender", f"_{ENV_PREFIX}_COMPLETE").source())


def complete_for_kubectl() -> None:
    """kubectl runs `kubectl_complete-affinity WORDS...` to complete a plugin's arguments."""
    from click.shell_completion import ShellComplete

    *words, last = sys.argv[1:] or [""]
    items = ShellComplete(cli, {}, "kubectl-affinity", "").get_completions(words, last)
    for item in items:
        if item.type == "plain":
            click.echo(item.value)
    click.echo(":0" if any(item.type != "plain" for item in items) else ":4")  # 4: offer no file names.


def _fail(message: str) -> NoReturn:
    click.echo(f"error: {printable(message)}", err=True)
    sys.exit(2)


def main() -> None:
    gc.set_threshold(100_000)  # Imports and the cache make many objects, and no garbage.
    if os.environ.get(f"{ENV_PREFIX}_PORT", "").startswith("tcp://"):
        del os.environ[f"{ENV_PREFIX}_PORT"]  # The kubelet sets it, for a Service named affinity-extender.
    name = "kubectl affinity" if os.path.basename(sys.argv[0]) == "kubectl-affinity" else "affinity-extender"
    try:
        status = cli.main(prog_name=name, complete_var=f"_{ENV_PREFIX}_COMPLETE", standalone_mode=False)
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        sys.exit(2)
    except click.ClickException as error:
        _fail(" ".join(error.format_message().split()))
    except InputError as error:
        _fail(str(error))
    except (click.Abort, KeyboardInterrupt):
        sys.exit(130)
    sys.exit(status or 0)
