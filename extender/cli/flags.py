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


def switch(name: str, text: str) -> Decorator:
    return flag(name, is_flag=True, help=text)


def repeatable(name: str, metavar: str, text: str) -> Decorator:
    return flag(name, metavar=metavar, multiple=True, help=f"{text} Repeatable.")


def preemption(text: str) -> Decorator:
    return flag("--preemption", type=click.Choice(["off", "node", "domain"]), default="off", help=text)


cluster = together(
    file("--kubeconfig", "Default: the usual kubeconfig, then the in-cluster account."),
    flag("--context", metavar="NAME", help="The kubeconfig's context."),
)
source = together(
    file("--snapshot", "Read this file, directory or - in place of a cluster. Repeatable.", multiple=True),
    cluster,
    file("--policy", "Cluster-wide rules."),
    switch("--allow-cross-namespace-rules", "Let annotations select pods of other namespaces."),
)
scoring = together(
    flag(
        "--hard-pod-affinity-weight",
        type=click.IntRange(0, 100),
        default=1,
        help="What a placed pod's required affinity adds to a score.",
    ),
    switch(
        "--ignore-preferred-terms-of-existing-pods",
        "Do not score a pod that has no preferred term of its own.",
    ),
)
no_budgets = switch("--no-budgets", "Say that there are no budgets, where a snapshot does not show that.")
owners = together(
    repeatable(
        "--owner",
        "KIND=WHAT",
        "What an owner does when its pod goes: replaces, recreates, node, never or unknown.",
    ),
    repeatable(
        "--trust",
        "NAME",
        "A workload that may run twice, or a harmless finalizer, webhook, image, label or kind.",
    ),
)
forecasting = together(
    repeatable(
        "--scheduler-name", "NAME", "A scheduler that calls this extender. [default: affinity-scheduler]"
    ),
    owners,
    no_budgets,
    switch("--keep-spread", "Take the server's --keep-spread to be on."),
    preemption("Take this to be the server's --preemption."),
)
asking = switch("--ask-for-nodes", "Take the server's --ask-for-nodes to be on.")
growing = together(
    repeatable("--can-grow", "SELECTOR[:MAX]", "Let an autoscaler add up to MAX nodes like these."),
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
    repeatable(
        "--new-node",
        "KEY=VALUE",
        "For replace: a size such as cpu=8, or a label, of the new nodes. KEY- drops a label.",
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
