"""`make bench`. docs/performance.md describes the method."""

import json
import os
import platform
import re
import sys
import time
from pathlib import Path

import click

from benchmarks import report
from benchmarks.commits import compile_ours
from benchmarks.parts import Plan, parts
from benchmarks.workloads import TITLES
from tests.harness import tools

_STARTED = time.monotonic()


def progress(text: str) -> None:
    minutes, seconds = divmod(int(time.monotonic() - _STARTED), 60)
    print(f"[{minutes:02}:{seconds:02}] {text}", file=sys.stderr, flush=True)


def machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return f"{os.cpu_count()} cores ({model[1] if model else platform.machine()}), {memory:.0f} GiB"


@click.command()
@click.option("--quick", is_flag=True, help="A tenth of the size, and one round.")
@click.option("--rounds", type=click.IntRange(1), help="Default: 3, or 1 with --quick.")
@click.option("--pods", type=click.IntRange(20), default=600, show_default=True, help="Timed in each run.")
@click.option("--workload", "workloads", type=click.Choice(list(TITLES)), multiple=True, help="Default: all.")
@click.option("--commit", "commits", multiple=True, help="Another side: COMMIT, or COMMIT@PYTHON_VERSION.")
@click.option("--part", "chosen", multiple=True, help="Only the parts whose names begin so.")
@click.option("--most", type=click.IntRange(0), help="Stop after so many parts.")
@click.option(
    "--out", type=click.Path(path_type=Path), help="Default: benchmarks/results, or quick in there."
)
def main(
    quick: bool,
    rounds: int | None,
    pods: int,
    workloads: tuple[str, ...],
    commits: tuple[str, ...],
    chosen: tuple[str, ...],
    most: int | None,
    out: Path | None,
) -> None:
    """Runs each part that has no file yet, and prints the tables of all that have. It needs about 20 GiB."""
    out = out or Path("benchmarks/results/quick" if quick else "benchmarks/results")
    out.mkdir(parents=True, exist_ok=True)
    plan = Plan(
        10 if quick else 1, rounds or (1 if quick else 3), pods, workloads or list(TITLES), commits, progress
    )
    compile_ours()
    every = parts(plan)
    due = [name for name in every if name.startswith(chosen or "") and not (out / f"{name}.json").exists()]
    for name in due[:most]:
        progress(f"Part {name}")
        result = every[name]()
        (out / f"{name}.json").write_text(json.dumps(result, indent=1))
    done = {name: json.loads(path.read_text()) for name in every if (path := out / f"{name}.json").exists()}
    runs = [run for part in done.values() for run in part.get("runs", ())]
    print(f"Kubernetes {tools.VERSION}, Python {platform.python_version()}, {machine()}.")
    print(
        report.tables(
            runs, {name: each for part in done.values() for name, each in part.get("measures", {}).items()}
        )
    )
    if runs:
        (out / "throughput.svg").write_text(report.chart(runs))
    if left := [name for name in every if name not in done]:
        progress(f"Still to run: {', '.join(left)}")
    if invalid := [f"{run['side']}, {run['workload']}: {run['invalid']}" for run in runs if "invalid" in run]:
        raise click.ClickException("some runs do not count: " + "; ".join(invalid))


if __name__ == "__main__":
    try:
        main()
    except tools.Unavailable as error:
        sys.exit(str(error))
