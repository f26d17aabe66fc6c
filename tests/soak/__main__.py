"""The long soak. Each seed that passes is a line in the log, so a run goes on where the last one ended."""

import gc
import json
import multiprocessing
import time
from pathlib import Path

import click

from extender.lifecycle.transitions import ALLOWED
from tests.soak.checks import Broken
from tests.soak.world import play


def _play(seed):
    try:
        world = play(seed)
    except Broken as error:
        return {"seed": seed, "broken": str(error)}
    taken = sorted(" / ".join(each) for each in world.taken)
    return {"seed": seed, "placements": world.placements, "victims": world.victims, "taken": taken}


def _report(runs):
    for transition in sorted({" / ".join(each) for each in ALLOWED.values()}):
        click.echo(f"{sum(transition in run['taken'] for run in runs):>6} seeds  {transition}")
    placements = sum(run["placements"] for run in runs)
    victims = sum(run["victims"] for run in runs)
    click.echo(f"{placements:,} placements and {victims:,} victims in {len(runs):,} seeds that passed")


@click.command()
@click.option("--seeds", default="0:3300", show_default=True, help="FIRST:END. A seed places some 300 pods.")
@click.option("--minutes", default=10.0, show_default=True, help="Stop after so long.")
@click.option("--jobs", type=int, help="Processes. The default is one for each core.")
@click.option("--log", default=".results/soak.jsonl", show_default=True, help="Or - for none.")
def main(seeds, minutes, jobs, log):
    """Plays the seeds that the log does not have yet."""
    wanted = range(*map(int, seeds.split(":")))
    path = Path("/dev/null" if log == "-" else log)
    path.parent.mkdir(exist_ok=True)
    path.touch()
    passed = {run["seed"]: run for run in map(json.loads, path.read_text().splitlines())}
    broken = 0
    gc.set_threshold(200_000)
    deadline = time.monotonic() + 60 * minutes
    with multiprocessing.Pool(jobs) as pool, path.open("a", buffering=1) as file:
        for run in pool.imap(_play, [seed for seed in wanted if seed not in passed]):
            if "broken" in run:
                broken += 1
                click.echo(run["broken"], err=True)
            else:
                passed[run["seed"]] = run
                file.write(json.dumps(run) + "\n")
            if time.monotonic() > deadline:
                break
    runs = [passed[seed] for seed in wanted if seed in passed]
    _report(runs)
    if broken:
        raise click.ClickException(f"{broken} seeds broke a check")
    if len(runs) < len(wanted):
        click.echo(f"{len(wanted) - len(runs):,} seeds are left: run it again")


if __name__ == "__main__":
    main()
