"""How the reports' cost grows with their input. Each figure is CPU time, as a ratio of two sizes."""

import gc
import json
import os
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import yaml

from benchmarks.commits import OURS, Program, program_at
from benchmarks.population import Json, realistic, resident
from extender.reports.pods.violations import audit
from extender.simulator.core.options import Options
from extender.simulator.simulator import Simulator
from tests.harness import build
from tests.harness.in_process import cache_of, simulated
from tests.harness.processes import clean_environment


def _cpu(work: Callable[[], object]) -> float:
    gc.collect()
    gc.disable()
    try:
        started = time.process_time()
        work()
        return time.process_time() - started
    finally:
        gc.enable()


def _simulate(size: int) -> float:
    cache = cache_of(build.nodes(size, zones=10))
    template = build.pod("web", "web", cpu="100m", apart=[build.weighted(100, build.term("web"))])
    manifests = [build.workload("Deployment", template, size)]
    return _cpu(lambda: simulated(Simulator(cache, Options()), manifests))


def _violations(size: int) -> float:
    """Tenants of 30 pods. Half keep off other tenants' nodes, and half off their own, wherever they run."""

    def tenant_pod(number: int) -> Json:
        tenant = f"t{number // 30}"
        others = [
            {"key": "tenant", "operator": "Exists"},
            {"key": "tenant", "operator": "NotIn", "values": [tenant]},
        ]
        selector = {
            "matchExpressions": others if number // 30 % 2 else [{"key": tenant, "operator": "Exists"}]
        }
        apart = [build.term(selector, namespaceSelector={})]
        return build.known(
            f"p{number}",
            on=f"n{number % (size // 30)}",
            ns=tenant,
            labels={"tenant": tenant, tenant: "yes"},
            apart=apart,
        )

    cache = cache_of([*build.nodes(size // 30), *map(tenant_pod, range(size))])
    return _cpu(lambda: audit(cache))


def _explain(snapshot: Path, program: Program = OURS) -> tuple[float, float]:
    """CPU seconds and peak MiB of the whole command."""
    words = [*program.words, "explain", "ns-0/app-0-0", f"--snapshot={snapshot}"]
    with subprocess.Popen(
        words, stdout=subprocess.DEVNULL, env=clean_environment(**program.environment)
    ) as child:
        peak = 0.0
        while not (ended := os.wait4(child.pid, os.WNOHANG))[0]:
            status = Path(f"/proc/{child.pid}/status").read_text()
            peak = int(status.split("VmHWM:")[1].split()[0]) / 1024 if "VmHWM:" in status else peak
            time.sleep(0.02)
        child.returncode = os.waitstatus_to_exitcode(ended[1])
    assert child.returncode == 0
    return ended[2].ru_utime + ended[2].ru_stime, peak


def _snapshots(directory: Path, model: Json, pods: int) -> tuple[Path, Path]:
    """The same List as `kubectl get -o yaml` and `-o json` would write it."""
    items = [*build.nodes(pods // 30)]
    for number in range(pods):
        pod = resident(number, pods // 30)
        items.append(
            model
            | {
                "metadata": model["metadata"] | pod["metadata"],
                "spec": model["spec"] | realistic(pod)["spec"],
            }
        )
    with open(directory / "large.yaml", "w") as file:
        file.write("apiVersion: v1\nitems:\n")
        for item in items:
            yaml.dump([json.loads(json.dumps(item))], file, Dumper=yaml.CSafeDumper)
        file.write("kind: List\n")
    with open(directory / "large.json", "w") as file:
        json.dump(build.listing(items), file, separators=(",", ":"))
    return directory / "large.yaml", directory / "large.json"


def measure(
    directory: Path, model: Json, rounds: int, shrink: int, commits: Sequence[str]
) -> Iterator[tuple[str, Json]]:
    for name, cost, size in (
        ("simulate", _simulate, 5000 // shrink),
        ("violations", _violations, 15_000 // shrink),
    ):
        yield (
            name,
            {"unit": "s", "size": size, "pairs": [(cost(size), cost(size // 10)) for _ in range(rounds)]},
        )
    files = _snapshots(directory, model, size := 30_000 // shrink)
    runs = [[_explain(each) for each in files] for _ in range(rounds)]
    for position, (name, unit) in enumerate((("yamlCpu", "s"), ("yamlMemory", "MiB"))):
        yield name, {"unit": unit, "size": size, "pairs": [[each[position] for each in run] for run in runs]}
    for commit in commits:
        program = program_at(commit, directory)
        pairs = [(ours, _explain(files[0], program)[0]) for (ours, _), _ in runs]
        yield f"CPU of `explain` from {size:,} pods in YAML, against {commit}", {"unit": "s", "pairs": pairs}
