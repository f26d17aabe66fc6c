"""The results as Markdown tables and a chart."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from statistics import median

from benchmarks.population import Json
from benchmarks.workloads import TITLES

_COLOURS = {"plugin": "#c25a10", "extender": "#12579c"}
_PROCESSES = ("scheduler", "apiserver", "etcd", "extender")
_NAMES = {"plugin": "built-in plugin", "extender": "affinity-extender"}
_MEASURES = {
    "scaling": "filter + prioritize at the largest size, against a tenth of the pods",
    "events": "99th percentile of filter under pod events, against none",
    "reports": "99th percentile of filter under report traffic, against none",
    "ready": "Time to ready, against only downloading the lists",
    "direct": "CPU for a filter call on the direct path, against gunicorn and Flask",
    "volumes": "24 pods whose volumes take 4 s, against the plugin",
    "behindVolumes": "10 plain pods queued behind those, against the plugin",
    "preemption": "20 pods that preempt, against the plugin",
    "simulate": "CPU of `simulate` at {size:,} nodes and replicas, against a tenth",
    "violations": "CPU of `violations` at {size:,} pods with Exists and NotIn, against a tenth",
    "yamlCpu": "CPU of `explain` from {size:,} pods in YAML, against JSON",
    "yamlMemory": "Memory for the same",
}


def _spread(values: Sequence[float], digits: int = 0, unit: str = "") -> str:
    if not values:
        return "no valid run"
    middle = f"{median(values):.{digits}f}{unit}"
    return f"{middle} ({min(values):.{digits}f} to {max(values):.{digits}f})" if len(values) > 1 else middle


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> Iterator[str]:
    yield from ("", f"| {' | '.join(header)} |", "|---" * len(header) + "|")
    yield from (f"| {' | '.join(row)} |" for row in rows)


def _own_cpu(run: Json) -> float:
    return run["cpu"].get("extender", 0)


def _rate(run: Json) -> float:
    return run["rate"]


def _against(runs: list[Json], side: str, figure: Callable[[Json], float]) -> str:
    """Ours to that side's, each pair from one round of one workload."""
    theirs = {(run["round"], run["workload"]): figure(run) for run in runs if run["side"] == side}
    ours = {(run["round"], run["workload"]): figure(run) for run in runs if run["side"] == "extender"}
    return _spread([ours[key] / theirs[key] for key in ours if theirs.get(key)], 2, "x")


def _contest(runs: list[Json]) -> Iterator[str]:
    yield f"\n### {runs[0]['nodes']:,} nodes, {runs[0]['pods']:,} pods"
    sides = sorted({run["side"] for run in runs})
    rivals = [side for side in sides if side != "extender"]
    rows = []
    for workload, title in (*TITLES.items(), ("", "all")):
        if own := [run for run in runs if workload in ("", run["workload"])]:
            rates = [run["rate"] for run in own if run["side"] == "extender"]
            rows.append([title, _spread(rates), *(_against(own, side, _rate) for side in rivals)])
    yield from _table(["Workload", "Pods/s", *(f"Against {side}" for side in rivals)], rows)
    rows = []
    for side in sides:
        cpu = [
            _spread([run["cpu"].get(name, 0) for run in runs if run["side"] == side], 1)
            for name in _PROCESSES
        ]
        rows.append([side, *cpu, "" if side in ("plugin", "extender") else _against(runs, side, _own_cpu)])
    yield from _table(["CPU, ms a pod", *_PROCESSES, "Ours against its extender"], rows)


def _measure(name: str, measure: Json) -> list[str]:
    if name == "memory":
        return [
            "Resident memory at the largest size",
            f"{measure['resident']:.0f} MiB (peak {measure['peak']:.0f})",
            "",
            "",
        ]
    title, unit = _MEASURES.get(name, name).format(**measure), measure["unit"]
    if "figure" in measure:
        return [title, f"{measure['figure']:.2f} {unit}", "", ""]
    figures = [f"{median(column):.2f} {unit}" for column in zip(*measure["pairs"], strict=True)]
    return [title, *figures, _spread([one / other for one, other in measure["pairs"]], 2, "x")]


def _largest_first(runs: list[Json]) -> list[list[Json]]:
    valid = [run for run in runs if "invalid" not in run]
    sizes = sorted({run["pods"] for run in valid}, reverse=True)
    return [[run for run in valid if run["pods"] == size] for size in sizes]


def tables(runs: list[Json], measures: dict[str, Json]) -> str:
    lines = [line for of_a_size in _largest_first(runs) for line in _contest(of_a_size)]
    if measures:
        lines.append("\n### Other measures")
        lines += _table(
            ["Measure", "Figure", "Against", "Ratio"], (_measure(*each) for each in measures.items())
        )
    return "\n".join(lines)


def chart(runs: list[Json]) -> str:
    largest, sides = _largest_first(runs)[0], list(_NAMES)
    size, step = largest[0], 9 + 15 * len(sides)
    rows: dict[str, dict[str, float]] = {}
    for workload in dict.fromkeys(run["workload"] for run in largest):
        own = [run for run in largest if run["workload"] == workload]
        rows[workload] = {
            side: median([run["rate"] for run in own if run["side"] == side] or [0]) for side in sides
        }
    scale = 400 / max(max(row.values()) for row in rows.values())
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="760" height="{70 + step * len(rows)}" '
        'font-family="sans-serif" font-size="13"><rect width="100%" height="100%" fill="white"/>',
        f'<text x="12" y="22" font-weight="bold">Pods placed per second: {size["nodes"]:,} nodes, '
        f"{size['pods']:,} pods</text>",
    ]
    for column, side in enumerate(sides):
        x = 300 + 150 * column
        parts.append(f'<rect x="{x}" y="36" width="12" height="12" fill="{_COLOURS[side]}"/>')
        parts.append(f'<text x="{x + 16}" y="47">{_NAMES[side]}</text>')
    for line, (workload, row) in enumerate(rows.items()):
        top = 64 + step * line
        parts.append(f'<text x="290" y="{top + step // 2 - 1}" text-anchor="end">{TITLES[workload]}</text>')
        for bar, side in enumerate(sides):
            y, width = top + 15 * bar, round(row[side] * scale)
            parts.append(f'<rect x="300" y="{y}" width="{width}" height="13" fill="{_COLOURS[side]}"/>')
            parts.append(f'<text x="{305 + width}" y="{y + 11}" font-size="11">{row[side]:.0f}</text>')
    return "\n".join([*parts, "</svg>\n"])
