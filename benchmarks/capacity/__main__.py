"""Measures the production stack with many runs at once, and with a batch. Exits with 1 if a run goes wrong."""

import math
import os
import sys

import click
import django

from benchmarks.capacity.model import open_model


@click.command(help=__doc__)
@click.option("--at-once", "together", type=click.IntRange(0, 1000), default=200, show_default=True, help="0 skips it.")
@click.option("--latency", type=click.FloatRange(0, 60), default=2, show_default=True, help="Seconds, for those runs.")
@click.option("--batch", "queued", type=click.IntRange(0), default=10_000, show_default=True, help="0 skips it.")
@click.option("--workers", type=click.IntRange(1, 8), default=2, show_default=True)
@click.option("--threads", type=click.IntRange(1, 1000), default=16, show_default=True, help="Of each, in the batch.")
def main(together: int, latency: float, queued: int, workers: int, threads: int) -> None:
    # The tests' stack imports the models. This process opens no database through them.
    os.environ.update(DJANGO_SETTINGS_MODULE="tests.settings", TEST_DATABASE_URL="")
    django.setup()
    from benchmarks.capacity import at_once, batch, chunks
    from benchmarks.capacity.sites import open_site

    chunks.measure()
    violations = []
    if together:
        with open_model(latency, together) as model, open_site(model, workers, math.ceil(together / workers)) as site:
            violations += at_once.measure(site, together, latency)
    if queued:
        with open_model(0, 1) as model, open_site(model, workers, threads) as site:
            violations += batch.measure(site, queued)
    for violation in violations:
        print(f"VIOLATION {violation}")
    sys.exit(int(bool(violations)))


if __name__ == "__main__":
    main()
