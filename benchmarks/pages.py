"""The pages on a large run, result and list of runs, against tiny ones. See docs/benchmarks.md."""

import multiprocessing
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from multiprocessing.connection import Connection

import click

from benchmarks.timing import Stopwatch, Time, median

MOST_RATIO, MOST_BYTES = 2, 200_000


@dataclass(frozen=True)
class Size:
    events: int
    runs: int
    result_bytes: int


# The least that fills a page of the timeline and of the list, as an emptier page would only measure fewer rows.
TINY = Size(events=70, runs=60, result_bytes=1000)


def _serve(pipe: Connection, home: str, size: Size) -> None:
    """Each size has its own process and database, so that the tiny one is not slowed by the large one's tables."""
    os.environ["AGENTOPS_HOME"] = home
    for name in ("DATABASE_URL", "REDIS_URL"):
        os.environ.pop(name, None)
    from agentops import startup

    startup.start()
    from benchmarks import pages_data

    client, paths = pages_data.signed_in(), pages_data.store(size.events, size.runs, size.result_bytes)
    # Imports and templates are loaded by pages that leave the long run unread.
    for name in ("Home", "Inspector, large result", "Search, large result"):
        client.get(paths[name])
    pipe.send(list(paths))
    while name := pipe.recv():
        watch = Stopwatch()
        response = client.get(paths[name])
        took = watch.read()
        assert response.status_code == 200, (paths[name], response.status_code)
        pipe.send((took, len(response.content)))


@contextmanager
def _site(size: Size) -> Iterator[Connection]:
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    with tempfile.TemporaryDirectory(prefix="agentops-benchmark-") as home:
        process = context.Process(target=_serve, args=(theirs, home, size))
        process.start()
        theirs.close()
        try:
            yield ours
        finally:
            process.kill()
            process.join()


def _request(site: Connection, name: str) -> tuple[Time, int]:
    site.send(name)
    answer: tuple[Time, int] = site.recv()
    return answer


def _line(name: str, sites: list[Connection], rounds: int) -> tuple[str, bool]:
    tiny, large = zip(*([_request(site, name) for site in sites] for _ in range(rounds)), strict=True)
    quick, slow = (median([took for took, _ in answers]) for answers in (tiny, large))
    ratio, size = slow.wall_ms / quick.wall_ms, max(size for _, size in large)
    met = ratio <= MOST_RATIO and size < MOST_BYTES
    times = f"{quick.wall_ms:.0f} ms | {slow.wall_ms:.0f} ms | {ratio:.2f} | {slow.cpu_ms / quick.cpu_ms:.2f}"
    slowest = max(took.wall_ms for took, _ in large)
    return f"| {name} | {times} | {slowest:.0f} ms | {size / 1000:.0f} KB | {'yes' if met else 'NO'} |", met


@click.command(help=__doc__)
@click.option("--events", type=click.IntRange(TINY.events), default=100_000, show_default=True)
@click.option("--runs", type=click.IntRange(TINY.runs), default=100_000, show_default=True)
@click.option("--result-bytes", type=click.IntRange(TINY.result_bytes), default=20_000_000, show_default=True)
@click.option("--rounds", type=click.IntRange(1), default=21, show_default=True, help="Requests for each figure.")
def main(events: int, runs: int, result_bytes: int, rounds: int) -> None:
    with ExitStack() as stack:
        print(f"Storing {events:,} events, {runs:,} runs and a result of {result_bytes:,} bytes", file=sys.stderr)
        sites = [stack.enter_context(_site(size)) for size in (TINY, Size(events, runs, result_bytes))]
        names, _ = (site.recv() for site in sites)
        print("| Page | Tiny | Large | Ratio | CPU ratio | Slowest large | HTML | Target met |\n" + "|---" * 8 + "|")
        missed = False
        for name in names:
            line, met = _line(name, sites, rounds)
            print(line, flush=True)
            missed |= not met
    sys.exit(missed)


if __name__ == "__main__":
    main()
