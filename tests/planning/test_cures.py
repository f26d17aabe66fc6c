"""Every printed cure is replayed from its commands alone, on the plain objects."""

import copy
import json
import random
import shlex

import pytest
from msgspec.structs import replace

from extender.inputs.files import read_items
from extender.inputs.manifests import read_manifests
from extender.model.errors import InputError
from extender.reports.cures.files import cure_files, write_cures
from tests.harness.build import HOST, budget, deployed, named, node, nodes, service, stateful, term
from tests.harness.extender import command
from tests.harness.in_process import READER, action_of, simulator_of, what_if_of
from tests.harness.tools import ROOT

BUDGETS = [
    None,
    None,
    {"maxUnavailable": 1},
    {"minAvailable": 1},
    {"minAvailable": "100%"},
    {"maxUnavailable": 0},
]
KINDS = {"pdb": "PodDisruptionBudget", "deployment": "Deployment", "statefulset": "StatefulSet"}


def random_cluster(seed):
    rng = random.Random(seed)
    count = rng.randint(3, 4)
    items = [*nodes(count, cpu=rng.choice(["4", "6"])), service("other")]
    for app in "abc":
        is_apart = rng.random() < 0.3
        size = rng.randint(1, 3)
        where = rng.sample(range(count), size) if is_apart else rng.choices(range(count), k=size)
        make = rng.choice([deployed, deployed, stateful])
        items += make(*where, app=app, cpu="400m", apart=[term(app)] * is_apart)
        if rng.random() < 0.7:
            items.append(service(app))
        if bound := rng.choice(BUDGETS):
            items.append(budget(app, **bound))
    return items, action_of(
        rng.choice(["drain", "drain", "replace"]), *rng.sample(["n0", "n1"], rng.randint(1, 2))
    )


def as_manifest(line):
    """What kubectl would send for this command."""
    _, _, _, verb, *words = shlex.split(line)
    flags = dict(word[2:].split("=", 1) for word in words if word.startswith("--"))
    kind, name = words[0].split("/") if verb == "scale" else words[:2]
    head = named(KINDS[kind], name, "policy/v1" if kind == "pdb" else "apps/v1")
    if verb == "scale":
        return head | {"spec": {"replicas": int(flags["replicas"])}}
    if verb == "patch":
        return head | json.loads(words[-1])
    assert (verb, kind) == ("create", "pdb"), line
    field = "minAvailable" if "min-available" in flags else "maxUnavailable"
    bound = flags.get("min-available") or flags["max-unavailable"]
    selector = {"matchLabels": dict([flags["selector"].split("=")])}
    return head | {"spec": {"selector": selector, field: int(bound) if bound.isdigit() else bound}}


def manifests_of(cure, items):
    manifests = list(map(as_manifest, cure.commands))
    by_name = {item["metadata"]["name"]: item for item in items if item["kind"] == "Node"}
    for step in cure.steps:
        for part in step.text.split(" and ") if "more node" in step.text else ():
            if " like " in part:
                words = part.removeprefix("Add ").split()
                like = by_name[words[words.index("like") + 1]]
                for _ in range(1 if words[0] == "one" else int(words[0])):
                    name = f"added{len(manifests)}"
                    manifests.append(
                        copy.deepcopy(like)
                        | {
                            "metadata": node(name, labels=like["metadata"]["labels"] | {HOST: name})[
                                "metadata"
                            ]
                        }
                    )
    return manifests


def verdicts(items, action, manifests=(), each_key=None):
    report = what_if_of(simulator_of(items), action, manifests, each_key=each_key).verdicts()
    return {scenario.name: scenario.ok for scenario in report.scenarios}


@pytest.mark.parametrize("first_seed", [0, 20])
def test_a_replayed_cure_is_ok_and_makes_no_drain_worse(first_seed):
    replayed = 0
    for seed in range(first_seed, first_seed + 20):
        items, action = random_cluster(seed)
        (scenario,) = what_if_of(simulator_of(items), action).report().scenarios
        assert scenario.ok or scenario.remedies or scenario.no_cure, seed
        before = verdicts(items, action_of("drain"), each_key="node")
        for cure in scenario.remedies:
            if not cure.complete or "kubectl affinity" in str(cure):
                continue
            if "Install the guard" in cure.text:
                assert all(verdicts(items, replace(action, guard=600)).values()), seed
                continue
            manifests = manifests_of(cure, items)
            if action.verb == "replace" and any(item["kind"] == "Node" for item in manifests):
                continue  # For an upgrade, Nodes in -f are the new pool.
            replayed += 1
            assert all(verdicts(items, action, manifests).values()), (seed, cure)
            after = verdicts(items, action_of("drain"), manifests, each_key="node")
            assert [name for name, was_ok in before.items() if was_ok and not after[name]] == [], (
                seed,
                cure,
            )
    assert replayed >= 10


def written(tmp_path, items):
    simulator = simulator_of(items, trusted=frozenset("ab"))
    what_if = what_if_of(simulator, action_of("drain", "n0"))
    what_if.report()
    write_cures(tmp_path, cure_files(simulator.cache, what_if.advisor.chosen))
    return sorted(str(path.relative_to(tmp_path)) for path in tmp_path.rglob("0*.yaml"))


def test_files_are_grouped_by_release_and_an_edited_one_is_never_overwritten(tmp_path):
    helm, argo = deployed(0, app="a"), deployed(0, app="b")
    helm[0]["metadata"]["annotations"] = {"meta.helm.sh/release-name": "shop"}
    argo[0]["metadata"]["labels"] = {"argocd.argoproj.io/instance": "../up"}
    items = [*nodes(2), *helm, *argo]
    files = written(tmp_path, items)
    assert files == ["argocd-up/02-deployment-b.yaml", "release-default-shop/01-deployment-a.yaml"]
    assert len(read_manifests(read_items([str(tmp_path)]), "default", READER).partial_workloads) == 2
    assert written(tmp_path, [*nodes(2), *helm]) == files[1:]
    with (tmp_path / files[1]).open("a") as file:
        file.write("# Reviewed.\n")
    with pytest.raises(InputError, match="was edited"):
        written(tmp_path, items)


def test_resilience_writes_a_cure_that_its_replay_accepts(write, tmp_path):
    question = [
        "resilience",
        "--no-budgets",
        f"--snapshot={write([*nodes(3), *deployed(0, 0), service('web')])}",
    ]
    assert command(*question, f"--write-cures={tmp_path / 'cures'}").returncode == 1
    assert command(*question, "-f", tmp_path / "cures").returncode == 0


def test_simulate_writes_a_cure_for_a_manifest_and_prints_no_command_for_it(write, tmp_path):
    running = deployed(0, 1, apart=[term("web")])
    update = json.loads(json.dumps(running[0]).replace("pause", "next"))
    question = [
        "simulate",
        f"--snapshot={write([*nodes(2), *running])}",
        "-f",
        write([update], "update.json"),
    ]
    done = command(*question, f"--write-cures={tmp_path / 'cures'}")
    assert (done.returncode, "in its manifest" in done.stdout, "kubectl" in done.stdout) == (1, True, False)
    assert command(*question, "-f", tmp_path / "cures").returncode == 0


def test_resilience_offers_no_cure_for_a_service_that_more_pods_do_not_keep_up():
    done = command(
        "resilience", "-A", "-ojson", "--trust=guard", f"--snapshot={ROOT / 'examples/platform.yaml'}"
    )
    down = {
        item["workload"]: item for item in json.loads(done.stdout)["workloads"] if item["verdict"] == "down"
    }
    assert {name: bool(item["failures"][0]["cures"]) for name, item in down.items()} == {
        "Deployment/guard": True,
        "Deployment/web": True,
        "Cluster/orders": False,
    }
