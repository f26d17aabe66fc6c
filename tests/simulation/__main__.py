import itertools
import multiprocessing

import click

from tests.simulation.checks import Broken
from tests.simulation.world import play


def _count(seed):
    world = play(seed)
    return world.placements, world.victims


@click.command()
@click.option("--placements", default=1_000_000, show_default=True)
@click.option("--seed", type=int, help="Replay just this one.")
def main(placements, seed):
    """Plays seed after seed, on every core, until so many pods have been placed."""
    placed = victims = 0
    try:
        with multiprocessing.Pool() as pool:
            seeds = range(placements // 50 + 1) if seed is None else [seed]
            for runs, counts in zip(itertools.count(1), pool.imap(_count, seeds, 4)):
                placed, victims = placed + counts[0], victims + counts[1]
                if runs % 200 == 0:
                    click.echo(f"{placed:,} placements...", err=True)
                if placed >= placements:
                    break
    except Broken as error:
        raise click.ClickException(str(error)) from None
    click.echo(f"{placed:,} placements and {victims:,} victims over {runs:,} seeds, and no check failed")


if __name__ == "__main__":
    main()
