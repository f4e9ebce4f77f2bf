"""The pages on a large run, result and list of runs, against tiny ones. See docs/benchmarks.md."""

import multiprocessing
import os
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path

import click

from benchmarks.databases import DATABASES, SQLITE, chosen, database_option, new_database
from benchmarks.timing import Stopwatch, Time, median

MOST_RATIO, MOST_BYTES = 2, 200_000
# The strip indexes this many more events with each request, until it has them all.
SURVEYED_A_REQUEST = 20_000


@dataclass(frozen=True)
class Size:
    events: int
    runs: int
    result_bytes: int


# The least that fills a page of the timeline, the list and the costs, as an emptier page would only measure fewer rows.
TINY = Size(events=70, runs=130, result_bytes=1000)


def _serve(pipe: Connection, home: Path, url: str, size: Size) -> None:
    """Each size has its own process and database, so that the tiny one is not slowed by the large one's tables."""
    os.environ.update(AGENTOPS_HOME=str(home), DATABASE_URL=url)
    for name in ("REDIS_URL", *(name for name in os.environ if name.startswith("AGENTOPS_S3"))):
        os.environ.pop(name, None)
    from agentops import startup

    startup.start()
    from benchmarks import pages_data

    if not (stored := home / "stored").exists():
        pages_data.store(size.events, size.runs, size.result_bytes)
        stored.touch()
    client, paths = pages_data.signed_in(), pages_data.settled_paths()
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
def _site(database: str, size: Size, keep: Path | None) -> Iterator[Connection]:
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    name = f"{database}_{size.events}_{size.runs}_{size.result_bytes}"
    with (
        tempfile.TemporaryDirectory(prefix="agentops-benchmark-") as folder,
        new_database(database, name if keep else "") as url,
    ):
        process = context.Process(target=_serve, args=(theirs, (keep or Path(folder)) / name, url, size))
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


def _line(name: str, sites: list[Connection], rounds: int, events: int) -> tuple[str, bool]:
    indexing = [_request(sites[-1], name) for _ in range(events // SURVEYED_A_REQUEST if name == "Strip" else 0)]
    tiny, large = zip(*([_request(site, name) for site in sites] for _ in range(rounds)), strict=True)
    quick, slow = (median([took for took, _ in answers]) for answers in (tiny, large))
    ratio, size = slow.wall_ms / quick.wall_ms, max(size for _, size in large)
    met = ratio <= MOST_RATIO and size < MOST_BYTES
    times = f"{quick.wall_ms:.0f} ms | {slow.wall_ms:.0f} ms | {ratio:.2f} | {slow.cpu_ms / quick.cpu_ms:.2f}"
    slowest = max(took.wall_ms for took, _ in [*indexing, *large])
    return f"| {name} | {times} | {slowest:.0f} ms | {size / 1000:.0f} KB | {'yes' if met else 'NO'} |", met


@click.command(help=__doc__)
@click.option("--events", type=click.IntRange(TINY.events), default=1_000_000, show_default=True)
@click.option("--runs", type=click.IntRange(TINY.runs), default=100_000, show_default=True)
@click.option("--result-bytes", type=click.IntRange(TINY.result_bytes), default=20_000_000, show_default=True)
@click.option("--rounds", type=click.IntRange(1), default=21, show_default=True, help="Requests for each figure.")
@database_option
@click.option("--keep", type=click.Path(file_okay=False, path_type=Path), help="Store the data here, and use it again.")
@click.option("--page", default="", help="Only the pages whose name has this in it.")
def main(
    events: int, runs: int, result_bytes: int, rounds: int, database: str | None, keep: Path | None, page: str
) -> None:
    if keep and database != SQLITE and not os.environ.get("TEST_DATABASE_URL"):
        raise click.UsageError("--keep needs --database sqlite, or a server of your own in TEST_DATABASE_URL.")
    size = Size(events, runs, result_bytes)
    met = [_measure(each, size, rounds, keep, page) for each in chosen(database, "benchmarks.pages")]
    sys.exit(not all(met))


def _measure(database: str, size: Size, rounds: int, keep: Path | None, page: str) -> bool:
    with ExitStack() as stack:
        print(f"Storing {size.events:,} events and {size.runs:,} runs on {DATABASES[database]}", file=sys.stderr)
        began = time.monotonic()
        sites = [stack.enter_context(_site(database, each, keep)) for each in (TINY, size)]
        names, _ = (site.recv() for site in sites)
        print(f"Ready after {time.monotonic() - began:.0f} s", file=sys.stderr)
        print(f"| {DATABASES[database]} | Tiny | Large | Ratio | CPU ratio | Slowest large | HTML | Target met |")
        print("|---" * 8 + "|")
        all_met = True
        for name in [name for name in names if page.lower() in name.lower()]:
            line, met = _line(name, sites, rounds, size.events)
            print(line, flush=True)
            all_met &= met
        print()
        return all_met


if __name__ == "__main__":
    main()
