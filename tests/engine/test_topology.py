"""What Topology keeps current is what a fresh look at the same nodes gives."""

import random

import pytest

from extender.cache.topology import Topology
from extender.engine.fit.nodes import admitted
from extender.model.needs import NodeConstraints
from extender.model.objects import UNREACHABLE, ZONE, Node, Taint
from extender.model.selectors import Selector

IN_POOL = NodeConstraints(Selector.equal_to({"pool": "a"}))


def random_node(rng, name):
    labels = {key: rng.choice("ab") for key in (ZONE, "pool") if rng.random() < 0.8}
    taints = (Taint(UNREACHABLE, effect="NoSchedule"),) if rng.random() < 0.2 else ()
    images = tuple((image, 1) for image in "xy" if rng.random() < 0.3)
    return Node(name, labels, taints, images=images, unready=rng.random() < 0.2)


@pytest.mark.parametrize("seed", range(5))
def test_groups_images_and_dead_nodes_follow_every_change(seed):
    rng = random.Random(seed)
    topology = Topology()
    for _ in range(400):
        name = f"n{rng.randrange(12)}"
        if rng.random() < 0.3:
            topology.remove(name)
        else:
            topology.put(random_node(rng, name))
        nodes = topology.nodes.values()
        by_zone = {}
        for node in nodes:
            if node.labels.get("pool") == "a":
                by_zone.setdefault(node.labels.get(ZONE), []).append(node.name)
        assert admitted(IN_POOL, topology, (ZONE,)) == sorted(map(sorted, by_zone.values()))
        assert topology.down == {node.name for node in nodes if node.unready or node.taints}
        assert sorted(topology.images.elements()) == sorted(name for node in nodes for name, _ in node.images)
        assert all(topology.images.values())
