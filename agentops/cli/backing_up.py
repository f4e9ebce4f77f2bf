"""`backup` and `restore`. The second runs before there is a home, so Django is not set up on import."""

from pathlib import Path

import click

from access.errors import Conflict
from agentops import backups, keys
from agentops.cli.output import json_option, report

_WITHOUT = {
    "AGENTOPS_SECRET_KEY": "everyone must sign in again, and spans that were waiting cannot be read",
    "AGENTOPS_SIGNING_KEY": "earlier seals and bundles fail as signed by another key",
}


@click.command()
@click.argument("path", type=click.Path(path_type=Path))
@json_option
def backup(path: Path) -> None:
    """Copy the database, blobs and keys into a new folder. The server may be running."""
    from access import audit
    from access.actors import COMMAND_LINE
    from access.models import Workspace
    from access.transactions import write_transaction
    from evidence.models import Blob, Evidence
    from evidence.scanning import scan
    from runs.describing import counted

    for workspace in list(Workspace.objects.all()):
        with write_transaction():
            audit.append(workspace, COMMAND_LINE, "export.backup", f"begun, to {path}")
    files = len(backups.back_up(path).files)
    if damaged := sum(
        blob.content is None for blob in scan(Blob.objects.filter(pk__in=Evidence.objects.values("blob")))
    ):
        raise Conflict(
            f"Wrote {path}, but the store has {counted(damaged, 'damaged blob')}."
            " Keep your older backups, and run `agentops verify`."
        )
    outside = keys.outside_the_home()
    said = f"Wrote {path}. It holds all evidence{'' if outside else ' and the keys'}, so guard it."
    said += f" Keep {' and '.join(outside)} too: a key that the environment names is not in it." if outside else ""
    report({"path": str(path), "files": files, "keys_to_keep": outside}, said)


@click.command()
@click.argument("path", type=click.Path(path_type=Path))
@click.option("--replace", is_flag=True, help="Move the home's present data aside, into a folder in it.")
@json_option
def restore(path: Path, replace: bool) -> None:
    """Check a backup and make it the install. Unfinished runs are paused, as their later effects are unknown."""
    done = backups.restore(path, replace)
    lines = [f"Restored {path}. Anything erased since the backup is back; erase it again."]
    lines.append(
        "Legal holds placed since the backup are gone; place them again. Meanwhile each workspace with a retention"
        " policy is under a hold, which `agentops retention` shows."
    )
    if done.paused:
        lines.append(f"These runs are paused, as what they did after the backup is unknown: {', '.join(done.paused)}.")
    if replaced := list(map(str, done.replaced)):
        places = " and ".join(replaced)
        lines.append(f"Earlier data is in {places}. Erasure does not reach it, so delete it when you are sure.")
    lines += [
        f"Warning: {name} is not the backup's. Until it is, {lost}."
        for name, lost in _WITHOUT.items()
        if name in done.other_keys
    ]
    found = {"paused": done.paused, "earlier_data": str(done.aside) if done.aside else None}
    report({**found, "replaced": replaced, "other_keys": done.other_keys}, "\n".join(lines))
