"""Where Deployments of mixed sizes stand once they have nearly filled a cluster."""

import random

CORES = 16


def scattered(node_count):
    """Each one's cores a pod, and its nodes. In the end no node has room for one more of the largest pods."""
    rng = random.Random(0)
    free = [float(CORES)] * node_count
    while len(left := [number for number, cores in enumerate(free) if cores > 1]) > 3:
        cpu = rng.choice([0.5, 1, 1, 2, 2, 4])
        where = [number for number in rng.sample(left, min(len(left), 20)) if free[number] - cpu >= 0.5][:3]
        for number in where:
            free[number] -= cpu
        if where:
            yield cpu, where
