"""Puts real processes through faults under load. Exits with 1 if anything is lost, repeated or left stuck."""

import os
import shutil
import sys
from itertools import groupby
from pathlib import Path

import click
import django

# The tests' stack imports the models. This process itself opens no database through them.
os.environ.update(DJANGO_SETTINGS_MODULE="tests.settings", TEST_DATABASE_URL="", no_proxy="127.0.0.1")
django.setup()

from benchmarks.faults.harms import HARMS  # noqa: E402
from benchmarks.faults.sites import CannotMount, open_site  # noqa: E402
from benchmarks.faults.trial import PLANTS, Findings, run_trial  # noqa: E402


@click.command(help=__doc__)
@click.option("--only", type=click.Choice(list(HARMS)), multiple=True, help="This fault; may be repeated.")
@click.option("--runs", type=click.IntRange(1, 24), default=12, show_default=True, help="Under way at any time.")
@click.option("--lease", type=click.FloatRange(1, 60), default=5, show_default=True, help="In seconds.")
@click.option("--plant", type=click.Choice(PLANTS), multiple=True, help="A flaw that the checks must find.")
@click.option("--logs", type=click.Path(file_okay=False, path_type=Path), help="Keep the processes' logs here.")
def main(only: tuple[str, ...], runs: int, lease: float, plant: tuple[str, ...], logs: Path | None) -> None:
    chosen, first, failed = [name for name in HARMS if name in only or not only], True, False
    for (embedded, fills), group in groupby(chosen, lambda name: (HARMS[name].embedded, HARMS[name].fills)):
        names = list(group)
        try:
            with open_site(embedded, {fills} - {""}, lease) as site:
                for name in names:
                    findings = run_trial(site, HARMS[name].do, runs, plant)
                    _show(name, findings, heading=first)
                    first, failed = False, failed or bool(findings.violations)
                    for log in site.install.folder.glob("*.log") if logs else ():
                        (logs / name).mkdir(parents=True, exist_ok=True)
                        shutil.copy(log, logs / name)
        except CannotMount as refusal:
            failed = True
            print(f"NOT RUN {', '.join(names)}: a small tmpfs could not be mounted: {refusal}")
    sys.exit(int(failed))


def _show(name: str, findings: Findings, heading: bool) -> None:
    if heading:
        print("| Fault |", " | ".join(findings.figures), "|\n|" + "---|" * (len(findings.figures) + 1))
    cells = (f"{figure:.1f}" if isinstance(figure, float) else f"{figure:,}" for figure in findings.figures.values())
    print(f"| `{name}` |", " | ".join(cells), "|", flush=True)
    for violation in findings.violations:
        print(f"VIOLATION {name}: {violation}", flush=True)


if __name__ == "__main__":
    main()
