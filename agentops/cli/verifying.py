"""`verify`. A bundle is checked without Django, so that no home is made."""

import sys
from pathlib import Path

import click

from agentops import startup
from agentops.cli.output import json_option, progress, report
from runs.audit.bundle import is_bundle, open_bundle
from runs.audit.problems import Verdict
from runs.audit.signatures import checked_public_key


@click.command()
@click.argument("target", metavar="[RUN | BUNDLE]", required=False)
@click.option("--rebuild-ledger", is_flag=True, help="First rebuild the ledger of effects from the events.")
@click.option("--seal", type=click.Path(path_type=Path), help="Also compare with a seal, or a folder of seals.")
@click.option("--public-key", metavar="HEX", help="The key that must have signed. [default for seals: this install's]")
@json_option
def verify(target: str | None, rebuild_ledger: bool, seal: Path | None, public_key: str | None) -> None:
    """Check hash chains, evidence, checkpoints and the audit log. Exit code 1 names the first bad event."""
    key = None if public_key is None else checked_public_key(public_key)
    if seal and target:
        raise click.UsageError("A seal covers the whole workspace, so name no run or bundle with it.")
    if target and is_bundle(Path(target)):
        with open_bundle(Path(target)) as bundle:
            signer = bundle.manifest.public_key
            caution = [] if key else [f"The bundle names its own key, {signer}. Give --public-key to check the signer."]
            _conclude(bundle.check(key), *caution, public_key=signer, signer_checked=bool(key))
    if key and not seal:
        raise click.UsageError("--public-key goes with --seal or a bundle.")
    startup.start()
    from access.actors import command_line_actor
    from runs.audit.checking import check_record, check_seals

    actor = command_line_actor()
    verdict = check_record(actor, target, rebuild_ledger, progress("Events"))
    if seal:
        seals = check_seals(actor, seal, key, verdict)
        _conclude(verdict, f"Compared with {_counted(seals, 'seal')}.", seals=seals)
    _conclude(verdict)


def _conclude(verdict: Verdict, *remarks: str, **more: object) -> None:
    problems = verdict.problems
    outcome = _counted(len(problems), "problem") if problems else "all intact"
    summary = f"Checked {_counted(verdict.runs, 'run')} with {_counted(verdict.events, 'event')}: {outcome}."
    value = {"ok": not problems, "runs": verdict.runs, "events": verdict.events, "problems": problems, **more}
    report(value, "\n".join([*verdict.lines, *remarks, summary]))
    sys.exit(1 if problems else 0)


def _counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
