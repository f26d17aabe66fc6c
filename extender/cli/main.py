"""The commands and their flags. Their work is imported only when it is needed, so `--help` is quick."""

import math
import os
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar

import click

from extender import __version__

if TYPE_CHECKING:
    from extender.cli.options import ReportOptions

F = TypeVar("F", bound=Callable[..., Any])
ENV_PREFIX = "AFFINITY_EXTENDER"
_PORT = click.IntRange(0, 65535)


class _Seconds(click.ParamType):  # type: ignore[type-arg]
    name = "seconds"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        seconds: float = click.FLOAT.convert(value, param, ctx)
        if not (math.isfinite(seconds) and 0 <= seconds <= 86400):
            self.fail(f"{value} is not from 0 to 86400 seconds", param, ctx)
        return seconds


class _Path(click.Path):
    """For shell completion only: the readers have better errors."""

    def __init__(self) -> None:
        super().__init__(readable=False, allow_dash=True)


def _flags(*decorators: Callable[[F], F]) -> Callable[[F], F]:
    def apply(command: F) -> F:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


def _flag(name: str, *aliases: str, **settings: Any) -> Callable[[F], F]:
    """A flag that can come from the environment too."""
    variable = f"{ENV_PREFIX}_{name.removeprefix('--').replace('-', '_').upper()}"
    return click.option(name, *aliases, envvar=variable, show_default=True, **settings)


def _file(name: str, text: str, **settings: Any) -> Callable[[F], F]:
    return _flag(name, type=_Path(), metavar="FILE", help=text, **settings)


_cluster: Callable[[Any], Any] = _flags(
    _file("--kubeconfig", "Default: the usual kubeconfig, then the in-cluster account."),
    _flag("--context", metavar="NAME", help="The kubeconfig's context."),
)
_source: Callable[[Any], Any] = _flags(
    _file("--snapshot", "Read this file, directory or - in place of a cluster. Repeatable.", multiple=True),
    _cluster,
    _file("--policy", "Cluster-wide rules."),
    _flag(
        "--allow-cross-namespace-rules", is_flag=True, help="Let annotations select pods of other namespaces."
    ),
)
_scoring: Callable[[Any], Any] = _flags(
    _flag(
        "--hard-pod-affinity-weight",
        type=click.IntRange(0, 100),
        default=1,
        help="What a placed pod's required affinity adds to a score.",
    ),
    _flag(
        "--ignore-preferred-terms-of-existing-pods",
        is_flag=True,
        help="Do not score a pod that has no preferred term of its own.",
    ),
)
_forecasting: Callable[[Any], Any] = _flags(
    _flag(
        "--scheduler-name",
        metavar="NAME",
        multiple=True,
        help="A scheduler that calls this extender. Repeatable. [default: affinity-scheduler]",
    ),
    click.option(
        "--owner",
        metavar="KIND=WHAT",
        multiple=True,
        help="What an owner does when its pod goes: replaces, recreates, node, never or unknown. Repeatable.",
    ),
    _flag("--keep-spread", is_flag=True, help="Take the server's --keep-spread to be on."),
)
_asking: Callable[[Any], Any] = _flag(
    "--ask-for-nodes", is_flag=True, help="Take the server's --ask-for-nodes to be on."
)
_growing: Callable[[Any], Any] = _flags(
    click.option(
        "--can-grow",
        metavar="SELECTOR[:MAX]",
        multiple=True,
        help="Let an autoscaler add up to MAX nodes like these. Repeatable.",
    ),
    _asking,
)
_namespace: Callable[[Any], Any] = click.option(
    "-n", "--namespace", metavar="NAME", help="Default: the context's namespace."
)
_everywhere: Callable[[Any], Any] = click.option(
    "-A", "--all-namespaces", is_flag=True, help="Look in every namespace."
)


def _output(*more: str) -> Callable[[F], F]:
    return click.option(
        "-o", "--output", type=click.Choice(["json", "yaml", "wide", *more]), help="Default: a table."
    )


def _selector(text: str) -> Callable[[F], F]:
    def parse(_context: click.Context, _parameter: click.Parameter, value: str | None) -> object:
        from extender.readers.selectors import parse_selector

        return None if value is None else parse_selector(value)

    return click.option("-l", "--selector", metavar="SELECTOR", callback=parse, help=text)


def _options(flags: dict[str, Any]) -> "ReportOptions":
    from extender.cli.options import ReportOptions

    return ReportOptions(**flags)


def _filename(*, required: bool) -> Callable[[F], F]:
    text = "Manifests: a file, a directory or -. Repeatable."
    return click.option(
        "-f", "--filename", type=_Path(), metavar="FILE", multiple=True, required=required, help=text
    )


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, prog_name="affinity-extender", message="%(prog)s %(version)s")
def cli() -> None:
    """Pod affinity for kube-scheduler, and answers about it."""


@cli.command(epilog=f"Every flag can come from the environment: --bind-wait is {ENV_PREFIX}_BIND_WAIT.")
@_source
@_flag("--host", default="127.0.0.1", help="Beyond loopback, this needs the three TLS flags or --insecure.")
@_flag("--port", type=_PORT, default=8888)
@_flag("--status-host", default="127.0.0.1", help="Exempt from the TLS rule.")
@_flag("--status-port", type=_PORT, help="Serves only the probes and /metrics.")
@_flag("--page-host", default="127.0.0.1", help="Beyond loopback, this needs --insecure.")
@_flag("--page-port", type=_PORT, help="Serves the page and the reports, with no scheduler verbs.")
@_flag("--read-only", is_flag=True, help="Serve no scheduler verbs, and write nothing to the cluster.")
@_file("--tls-cert", "The server's certificate. Reloaded when it changes, as are the next two.")
@_file("--tls-key", "The server's key.")
@_file("--client-ca", "Callers need a certificate from this CA.")
@_flag("--insecure", is_flag=True, help="Let anyone who can reach the port bind pods.")
@_flag("--bind-wait", type=_Seconds(), default=0.25, help="Longest wait of filter for an earlier pod's bind.")
@_flag(
    "--max-staleness",
    type=_Seconds(),
    default=30.0,
    help="Stop deciding when a watch is down or behind this long.",
)
@_flag(
    "--preemption",
    type=click.Choice(["off", "node", "domain"]),
    default="off",
    help="Where lower-priority blockers may be evicted.",
)
@_flag(
    "--scheduler-name",
    metavar="NAME",
    multiple=True,
    help="Whose refused pods to adopt after a restart. Repeatable. "
    "[default: affinity-scheduler, default-scheduler]",
)
@_flag(
    "--keep-spread", is_flag=True, help="Set deletion costs, so that ReplicaSets stay spread as they shrink."
)
@_flag("--ask-for-nodes", is_flag=True, help="Make a placeholder for a pod that only our rules keep pending.")
@_flag("--scheduler-version", metavar="TAG", help="Log an error if the API server is too far from it.")
@_flag("--max-placeholders", type=click.IntRange(1), default=20, help="In the whole cluster.")
@_flag(
    "--placeholder-image",
    metavar="IMAGE",
    default="registry.k8s.io/pause:3.10",
    help="Any that does nothing.",
)
@_scoring
@_flag("--log-format", type=click.Choice(["text", "json"]), default="text")
@_flag("--log-level", type=click.Choice(["debug", "info", "warning", "error"]), default="info")
def serve(**flags: Any) -> None:
    """Answer kube-scheduler's calls."""
    from extender.cli.serve import ServeOptions, run

    run(ServeOptions(**flags))


@cli.command()
@click.argument("pod", required=False)
@_filename(required=False)
@_selector("Explain the pending pods with these labels.")
@_namespace
@_everywhere
@_output()
@_source
@_scoring
@_asking
def explain(pod: str | None, selector: Any, all_namespaces: bool, **flags: Any) -> int:
    """Say why a pod is pending, and what would help.

    POD is NAME, NAMESPACE/NAME, or a workload such as deploy/NAME. With -f, it picks one of several
    workloads. With no POD, every pending pod is explained, grouped by cause.
    """
    if (pod or flags["filename"]) and (selector or all_namespaces):
        raise click.UsageError("-l and -A choose among pending pods, so give no POD and no -f with them")
    from extender.cli.explain import run

    return run(_options(flags), pod, selector, all_namespaces)


@cli.command()
@click.option("--preferred", is_flag=True, help="Also list preferences that are not met.")
@_namespace
@_everywhere
@_output("name")
@_source
def violations(all_namespaces: bool, preferred: bool, **flags: Any) -> int:
    """List running pods whose rules no longer hold. Exit 1 if there are any."""
    from extender.cli import reports

    return reports.violations_command(_options(flags), all_namespaces, preferred)


@cli.command()
@_filename(required=True)
@click.option("--fail-on-hints", is_flag=True, help="Exit 1 for a hint too.")
@_namespace
@_output("sarif", "github")
@_source
@_scoring
@_forecasting
@_growing
def simulate(fail_on_hints: bool, **flags: Any) -> int:
    """Say whether workloads fit and can roll out. Exit 1 if not, or if that is unknown."""
    from extender.cli import reports

    return reports.simulate_command(_options(flags), fail_on_hints)


@cli.command("what-if")
@click.argument("action", type=click.Choice(["drain", "lose", "replace"]))
@click.argument("nodes", metavar="[NODE]...", nargs=-1)
@_selector("The nodes with these labels.")
@click.option("--each", metavar="KEY", help="One scenario for each value of this node label.")
@click.option("--deleted", is_flag=True, help="For lose: the cloud removes the Node objects.")
@click.option(
    "--surge", type=click.IntRange(0), metavar="N", help="For replace: new nodes made ahead. [default: 1]"
)
@click.option(
    "--parallel", type=click.IntRange(1), metavar="N", help="For replace: nodes at a time. [default: 1]"
)
@_filename(required=False)
@click.option("-n", "--namespace", metavar="NAME", help="For manifests that name none.")
@_output()
@_source
@_scoring
@_forecasting
@_growing
def what_if(
    action: Any,
    nodes: tuple[str, ...],
    selector: Any,
    each: str | None,
    deleted: bool,
    surge: int | None,
    parallel: int | None,
    **flags: Any,
) -> int:
    """Say what draining, losing or replacing nodes would do. Exit 1 unless it is ok.

    With no NODE and no -l, replace upgrades every node.
    """
    if not (nodes or selector or each or action == "replace"):
        raise click.UsageError("name a NODE, or give -l SELECTOR or --each KEY")
    if deleted and action != "lose":
        raise click.UsageError("--deleted is only for lose")
    if (surge is not None or parallel is not None) and action != "replace":
        raise click.UsageError("--surge and --parallel are only for replace")
    from extender.cli import reports
    from extender.simulator.question import Question

    question = Question(
        action, nodes, deleted=deleted, surge=1 if surge is None else surge, parallel=parallel or 1
    )
    return reports.what_if_command(_options(flags), question, selector, each)


@cli.command()
@_selector("Only the workloads of pods with these labels.")
@click.option(
    "--key", "keys", metavar="KEY", multiple=True, help="Another node label that fails as one. Repeatable."
)
@click.argument("more_keys", metavar="", nargs=-1)
@_namespace
@_everywhere
@_output("name", "sarif", "github")
@_source
@_scoring
@_forecasting
@_growing
def resilience(
    selector: Any, keys: tuple[str, ...], more_keys: tuple[str, ...], all_namespaces: bool, **flags: Any
) -> int:
    """Say which workloads would go down with one node or zone. Exit 1 if any would, or is unknown."""
    if more_keys and not keys:
        raise click.UsageError(f"unexpected argument {more_keys[0]}: choose workloads with -n and -l")
    from extender.cli import reports

    return reports.resilience_command(_options(flags), all_namespaces, selector, keys + more_keys)


@cli.command()
@click.argument("file", type=_Path(), required=False)
@click.option("-o", "--output", type=_Path(), metavar="FILE", help="The same as FILE.")
@_cluster
def snapshot(file: str | None, output: str | None, **flags: Any) -> int:
    """Write all that the answers need, and no environment values, arguments or secrets.

    It goes to FILE, or to standard output.
    """
    from extender.cli.snapshot import run

    if output == "json":  # People type it from habit, and it is the only format.
        output = None
    if file and output:
        raise click.UsageError("give FILE or -o, not both")
    unused = {"snapshot": (), "policy": None, "allow_cross_namespace_rules": False}
    return run(_options(flags | unused), file or output or "-")


@cli.command()
@_selector("Only pods with these labels.")
@click.option("--preferred", is_flag=True, help="Also improve preferences.")
@click.option("--apply", is_flag=True, help="Evict. Without this, nothing is changed.")
@click.option("--max-evictions", type=click.IntRange(0), metavar="N", help="Default: as many as help.")
@click.option("--delete-emptydir-data", is_flag=True, help="Also move pods that have local data.")
@click.option(
    "--timeout", type=_Seconds(), default=300.0, show_default=True, help="For each replacement to be ready."
)
@_namespace
@_everywhere
@_output()
@_source
@_scoring
@_forecasting
def repair(selector: Any, all_namespaces: bool, **flags: Any) -> int:
    """Plan the evictions that mend broken rules. Exit 1 if some cannot be mended."""
    from extender.cli.repair import run

    own = ("preferred", "max_evictions", "delete_emptydir_data", "apply", "timeout")
    choices = {name: flags.pop(name) for name in own}
    return run(_options(flags), all_namespaces, selector, **choices)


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
    from extender.telemetry.logs import printable

    click.echo(f"error: {printable(message)}", err=True)
    sys.exit(2)


def main() -> None:
    from extender.model.errors import InputError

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
