"""The flags that several commands take."""

import math
from collections.abc import Callable
from typing import Any

import click

from extender.model.durations import parse_duration
from extender.model.errors import InputError

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]
ENV_PREFIX = "AFFINITY_EXTENDER"
PORT = click.IntRange(0, 65535)


class Duration(click.ParamType):  # type: ignore[type-arg]
    name = "duration"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        """A bare number is seconds."""
        try:
            has_unit = str(value).strip().lower().endswith(("s", "m", "h"))
            seconds = parse_duration(value) if has_unit else float(value)
        except InputError as error:
            self.fail(str(error), param, ctx)
        except ValueError:
            self.fail(f"{value!r} is not a duration: write it like 90s, 15m or 1h30m", param, ctx)
        if not (math.isfinite(seconds) and 0 <= seconds <= 86400):
            self.fail(f"{value} is not from 0 to 86400 seconds", param, ctx)
        return seconds


class FilePath(click.Path):
    """For shell completion only: the readers have better errors."""

    def __init__(self) -> None:
        super().__init__(readable=False, allow_dash=True)


def together(*decorators: Decorator) -> Decorator:
    def apply(command: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


def flag(name: str, *aliases: str, **settings: Any) -> Decorator:
    """A flag that can come from the environment too."""
    variable = f"{ENV_PREFIX}_{name.removeprefix('--').replace('-', '_').upper()}"
    return click.option(name, *aliases, envvar=variable, show_default=True, **settings)


def file(name: str, text: str, **settings: Any) -> Decorator:
    return flag(name, type=FilePath(), metavar="FILE", help=text, **settings)


cluster = together(
    file("--kubeconfig", "Default: the usual kubeconfig, then the in-cluster account."),
    flag("--context", metavar="NAME", help="The kubeconfig's context."),
)
source = together(
    file("--snapshot", "Read this file, directory or - in place of a cluster. Repeatable.", multiple=True),
    cluster,
    file("--policy", "Cluster-wide rules."),
    flag(
        "--allow-cross-namespace-rules", is_flag=True, help="Let annotations select pods of other namespaces."
    ),
)
scoring = together(
    flag(
        "--hard-pod-affinity-weight",
        type=click.IntRange(0, 100),
        default=1,
        help="What a placed pod's required affinity adds to a score.",
    ),
    flag(
        "--ignore-preferred-terms-of-existing-pods",
        is_flag=True,
        help="Do not score a pod that has no preferred term of its own.",
    ),
)
no_budgets = flag(
    "--no-budgets", is_flag=True, help="Say that there are no budgets, where a snapshot does not show that."
)
owners = together(
    flag(
        "--owner",
        metavar="KIND=WHAT",
        multiple=True,
        help="What an owner does when its pod goes: replaces, recreates, node, never or unknown. Repeatable.",
    ),
    flag(
        "--trust",
        metavar="NAME",
        multiple=True,
        help="A workload that may run twice, or a harmless finalizer, webhook, image, label or kind.",
    ),
)
forecasting = together(
    flag(
        "--scheduler-name",
        metavar="NAME",
        multiple=True,
        help="A scheduler that calls this extender. Repeatable. [default: affinity-scheduler]",
    ),
    owners,
    no_budgets,
    flag("--keep-spread", is_flag=True, help="Take the server's --keep-spread to be on."),
    flag(
        "--preemption",
        type=click.Choice(["off", "node", "domain"]),
        default="off",
        help="Take this to be the server's --preemption.",
    ),
)
asking = flag("--ask-for-nodes", is_flag=True, help="Take the server's --ask-for-nodes to be on.")
growing = together(
    flag(
        "--can-grow",
        metavar="SELECTOR[:MAX]",
        multiple=True,
        help="Let an autoscaler add up to MAX nodes like these. Repeatable.",
    ),
    flag("--node-startup", type=Duration(), help="Until a new node is ready. [default: 2m]"),
)
# All that a question which is played takes.
playing = together(source, scoring, forecasting, growing, asking)
_PROVIDERS = ["eks", "gke", "aks", "karpenter", "kured", "generic"]
upgrading = together(
    flag("--provider", type=click.Choice(_PROVIDERS), help="For replace. Default: from the nodes' labels."),
    flag("--surge", type=click.IntRange(0), metavar="N", help="For replace: new nodes made ahead."),
    flag("--parallel", type=click.IntRange(1), metavar="N", help="For replace: nodes at a time."),
    flag("--pause", type=Duration(), help="For replace: the wait after each drain."),
    flag("--drain-timeout", type=Duration(), help="For drain and replace: the time that each node may take."),
    flag(
        "--new-node",
        metavar="KEY=VALUE",
        multiple=True,
        help=(
            "For replace: a size such as cpu=8, or a label, of the new nodes. KEY- drops a label. Repeatable."
        ),
    ),
)
logging = together(
    flag("--log-format", type=click.Choice(["text", "json"]), default="text"),
    flag("--log-level", type=click.Choice(["debug", "info", "warning", "error"]), default="info"),
)
local_data = together(
    click.option("--delete-emptydir-data", is_flag=True, help="Also move pods that have an emptyDir."),
    click.option("--leave-hostpath-data", is_flag=True, help="Also move pods away from a writable hostPath."),
)
allow_outage: Decorator = click.option(
    "--allow-outage",
    metavar="WORKLOAD",
    multiple=True,
    help="Accept the outage of this workload, or of this namespace's. Repeatable.",
)
write_cures: Decorator = click.option(
    "--write-cures",
    type=FilePath(),
    metavar="DIR",
    help="Write the best cures there, as manifests and patches.",
)
namespace: Decorator = click.option(
    "-n", "--namespace", metavar="NAME", help="Default: the context's namespace."
)
everywhere: Decorator = click.option("-A", "--all-namespaces", is_flag=True, help="Look in every namespace.")


def output(*more: str) -> Decorator:
    return click.option(
        "-o", "--output", type=click.Choice(["json", "yaml", "wide", *more]), help="Default: a table."
    )


def selector(text: str) -> Decorator:
    def parse(_context: click.Context, _parameter: click.Parameter, value: str | None) -> object:
        from extender.readers.parts.selectors import parse_selector

        return None if value is None else parse_selector(value)

    return click.option("-l", "--selector", metavar="SELECTOR", callback=parse, help=text)


def filename(*, required: bool) -> Decorator:
    text = "Manifests or patches: a file, a directory or -. Repeatable."
    return click.option(
        "-f", "--filename", type=FilePath(), metavar="FILE", multiple=True, required=required, help=text
    )
