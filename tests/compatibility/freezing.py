"""Stores what today's code makes and offers as a release. scripts/freeze-release runs it."""

import os
import shutil
import tempfile
import tomllib
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path
from unittest import mock

import click
import django


def freeze_data(release, installs):
    """Opens it twice, as a reading that differs by chance would fail in every later release."""
    from tests.compatibility import stored

    made, *copies = installs
    archive, expected = stored.files_of(release, made)
    stored.run_module("making", made)
    stored.pack(made, archive)
    for copy in copies:
        stored.unpack(archive, copy)
    with ThreadPoolExecutor() as pool:
        first, second = pool.map(stored.read_and_finish, copies)
    assert not (unsteady := stored.differences(first, second)), "\n".join(unsteady)
    stored.save(expected, first)


@click.command()
@click.argument("version")
@click.option("--replace", is_flag=True, help="Make it again. Only for a version that has not been published.")
def freeze(version, replace):
    """Store the data and the interfaces of VERSION under tests/releases."""
    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
    django.setup()
    from tests.compatibility import interfaces, stored
    from tests.support.processes import Install

    if version != (current := tomllib.loads((stored.ROOT / "pyproject.toml").read_text())["project"]["version"]):
        raise click.ClickException(f"pyproject.toml says that this is {current}.")
    if (target := stored.RELEASES / version).exists() and not replace:
        raise click.ClickException(f"{version} is stored already. If it has not been published, give --replace.")
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack, ThreadPoolExecutor() as pool:

        def install(server):
            with mock.patch.dict(os.environ, TEST_DATABASE_URL=server):
                return stack.enter_context(closing(Install(Path(tempfile.mkdtemp(dir=scratch)))))

        (draft := Path(scratch) / version).mkdir()
        groups = [[install(server) for _ in range(3)] for server in ("", os.environ["TEST_DATABASE_URL"])]
        jobs = [pool.submit(freeze_data, draft, installs) for installs in groups]
        stored.save(draft / interfaces.FILE, interfaces.snapshot())
        for job in jobs:
            job.result()
        shutil.rmtree(target, ignore_errors=True)
        shutil.copytree(draft, target)
    size = sum(path.stat().st_size for path in target.iterdir())
    click.echo(f"Stored {size // 1000} KB in {target.relative_to(stored.ROOT)}.")


if __name__ == "__main__":
    freeze(prog_name="scripts/freeze-release")
