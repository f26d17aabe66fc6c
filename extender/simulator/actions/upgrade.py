"""A rolling upgrade: each node is replaced by an empty copy of itself."""

from collections.abc import Sequence

from extender.simulator.actions.drain import Drain
from extender.simulator.autoscaler import add_copy, model_of
from extender.simulator.run import Run
from extender.simulator.trace import Step


def upgrade(run: Run, names: Sequence[str], surge: int, parallel: int) -> bool:
    """Says whether it finishes. The copies are made `surge` nodes ahead of the deletions."""
    cluster, trace = run.cluster, run.trace
    models = [model_of(cluster, cluster.nodes[name]) for name in names]
    copied = 0

    def copy_up_to(count: int) -> None:
        nonlocal copied
        for model in models[copied:count]:
            add_copy(run, model)
        copied = max(copied, count)
        run.settle()

    for start in range(0, len(names), parallel):
        batch = list(names[start : start + parallel])
        trace.lowest_ready_change = trace.ready_change
        copy_up_to(start + surge)
        if not Drain(run, batch, together=True).play():
            trace.steps.append(Step(batch, trace.lowest_ready_change, trace.ready_change, "stuck"))
            return False
        run.delete_nodes(batch)
        copy_up_to(start + len(batch))
        trace.steps.append(Step(batch, trace.lowest_ready_change, trace.ready_change, "replaced"))
    return True
