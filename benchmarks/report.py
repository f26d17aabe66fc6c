"""The results as Markdown tables and a chart."""

from collections.abc import Iterable, Sequence
from statistics import median

from benchmarks.population import Json
from benchmarks.workloads import TITLES

_COLOURS = {"plugin": "#c25a10", "extender": "#12579c", "nothing": "#b4b4b4"}
_PROCESSES = ("scheduler", "apiserver", "etcd", "extender")
_HEADS = {"plugin": "Plugin", "extender": "Extender", "nothing": "Do-nothing"}
_NAMES = {"plugin": "built-in plugin", "extender": "affinity-extender", "nothing": "do-nothing extender"}


def _valid(runs: Iterable[float | str]) -> list[float]:
    return [run for run in runs if not isinstance(run, str)]


def _spread(values: Sequence[float], digits: int = 0, unit: str = "") -> str:
    if not values:
        return "no valid run"
    middle = f"{median(values):.{digits}f}{unit}"
    return f"{middle} ({min(values):.{digits}f} to {max(values):.{digits}f})" if len(values) > 1 else middle


def _ratios(pairs: Iterable[Sequence[float | str]]) -> str:
    return _spread(
        [one / other for pair in pairs if len(valid := _valid(pair)) == 2 for one, other in [valid]], 2, "x"
    )


def invalid_runs(results: Json) -> list[str]:
    return [
        f"{side}, {workload}, {size['pods']} pods: {run}"
        for size in results["sizes"]
        for workload, rates in size["rates"].items()
        for side, runs in rates.items()
        for run in runs
        if isinstance(run, str)
    ]


def tables(results: Json) -> str:
    lines = [f"Kubernetes {results['kubernetes']}, Python {results['python']}, {results['machine']}."]
    for size in reversed(results["sizes"]):
        lines += ["", f"### {size['nodes']:,} nodes, {size['pods']:,} pods", ""]
        sides = list(size["cpu"])
        rivals = [side for side in sides if side != "extender"]
        heads = ["Workload", *(_HEADS[side] for side in sides)]
        heads += [f"Extender / {_HEADS[side].lower()}" for side in rivals]
        lines += [f"| {' | '.join(heads)} |", "|---" * len(heads) + "|"]
        for workload, rates in size["rates"].items():
            cells = [_spread(_valid(rates[side])) for side in sides]
            cells += [_ratios(zip(rates["extender"], rates[side], strict=True)) for side in rivals]
            lines.append(f"| {TITLES[workload]} | {' | '.join(cells)} |")
        lines += ["", "| CPU ms a pod | " + " | ".join(_PROCESSES) + " |", "|---" * 5 + "|"]
        for side, runs in size["cpu"].items():
            lines.append(
                f"| {_NAMES[side]} | "
                + " | ".join(f"{median(run.get(name, 0) for run in runs):.1f}" for name in _PROCESSES)
                + " |"
            )
    pods, events = results["sizes"][-1]["pods"], median(results["events"]["eventsPerSecond"])
    lines += [
        "",
        "### Other measures",
        "",
        "| Measure | Figure | Against | Ratio |",
        "|---|---|---|---|",
    ]
    for name, title in (
        ("scaling", f"filter + prioritize at {pods:,} pods, against {pods // 10:,}"),
        ("events", f"99th percentile of filter under {events:.0f} pod events/s, against none"),
        ("reports", "99th percentile of filter under report traffic, against none"),
        ("ready", "time to ready, against only downloading the lists"),
        ("direct", "CPU for a filter call on the direct path, against gunicorn and Flask"),
        ("volumes", "24 pods whose volumes take 4 s, against the plugin"),
        ("behindVolumes", "10 plain pods queued behind those, against the plugin"),
        ("preemption", "20 pods that preempt, against the plugin"),
        ("simulate", "CPU of simulate at {size:,} nodes and replicas, against a tenth"),
        ("violations", "CPU of violations at {size:,} pods with Exists and NotIn, against a tenth"),
        ("yamlCpu", "CPU to explain from {size:,} pods in YAML, against JSON"),
        ("yamlMemory", "memory for the same"),
    ):
        pairs, unit = results[name]["pairs"], results[name]["unit"]
        figures = " | ".join(f"{median(column):.2f} {unit}" for column in zip(*pairs, strict=True))
        lines.append(f"| {title.format(**results[name])} | {figures} | {_ratios(pairs)} |")
    memory = results["memory"]
    lines.append(
        f"| resident memory at {pods:,} pods | {memory['resident']:.0f} MiB (peak {memory['peak']:.0f}) | | |"
    )
    drains, (what, slowest) = results["whatIf"], max(results["costly"], key=lambda each: each[1])
    lines += [
        f"| CPU of what-if drain for each of {drains['nodes']:,} nodes, {drains['pods']:,} pods | "
        f"{drains['seconds']:.0f} s | | |",
        f"| slowest plain filter beside {len(results['costly'])} costly tenants ({what}) | "
        f"{slowest:.2f} s | | |",
    ]
    return "\n".join(lines)


def chart(results: Json) -> str:
    size = results["sizes"][-1]
    sides = list(size["cpu"])
    step = 9 + 15 * len(sides)
    rows = {
        name: {side: median(_valid(rates[side]) or [0]) for side in sides}
        for name, rates in size["rates"].items()
    }
    scale = 400 / max(max(row.values()) for row in rows.values())
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="760" height="{70 + step * len(rows)}" '
        'font-family="sans-serif" font-size="13"><rect width="100%" height="100%" fill="white"/>',
        f'<text x="12" y="22" font-weight="bold">Pods placed per second: {size["nodes"]:,} nodes, '
        f"{size['pods']:,} pods, Kubernetes {results['kubernetes']}</text>",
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
