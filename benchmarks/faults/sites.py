"""The installs that faults happen to, and their small disks."""

import errno
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.chaos.bank import Bank, open_bank
from benchmarks.faults.jobs import Provider
from tests.support.processes import Install, Process
from tests.support.stack import Stack

# The waits after a 429 or a 503 are this many times shorter than by default.
COMPRESSION = 100
DISK_MB = 400


class CannotMount(Exception):
    pass


@dataclass
class Site:
    install: Install
    url: str
    token: str
    # AgentOps' own, none of which may end.
    processes: list[Process]
    provider: Provider
    bank: Bank
    gates: Path
    lease_seconds: float
    jobs_given: int = 0


@contextmanager
def open_site(embedded: bool, small: set[str], lease_seconds: float) -> Iterator[Site]:
    """`small` names what gets a disk of its own: the "home", and the folder of "postgres"."""
    with ExitStack() as held:
        folder = Path(held.enter_context(TemporaryDirectory(prefix="agentops-faults-")))
        (gates := folder / "gates").mkdir()
        bank, provider = held.enter_context(open_bank()), held.enter_context(Provider(gates))
        install = held.enter_context(closing(Install(folder) if embedded else Stack(folder)))
        for name in small:
            held.enter_context(_small_disk(install.home if name == "home" else install.postgres_folder))
        held.callback(install.kill)
        settings = {"AGENTOPS_LEASE_SECONDS": str(lease_seconds), "AGENTOPS_BACKOFF_SECONDS": str(0.5 / COMPRESSION)}
        install.use_model(provider)
        if isinstance(install, Stack):
            install.configure(**settings)
            install.up()
            url = install.url
            processes = [it for name in ("web", "worker", "scheduler") for it in install.containers[name].values()]
        else:
            install.env |= settings
            processes = [install.serve(), install.spawn("worker")]
            processes[1].wait_for("is running")
            url = processes[0].url
        install.run("deploy", Path(__file__).parent / "clerk")
        token = install.run("token", "--role", "operator").stdout.decode().strip()
        yield Site(install, url, token, processes, provider, bank, gates, lease_seconds)


@contextmanager
def _small_disk(folder: Path) -> Iterator[None]:
    folder.mkdir(exist_ok=True)
    mount = ["mount", "-t", "tmpfs", "-o", f"size={DISK_MB}m,mode=700", "tmpfs", folder]
    if (done := subprocess.run(mount, capture_output=True, text=True)).returncode:
        raise CannotMount(done.stderr.strip())
    try:
        yield
    finally:
        # Lazily, as a killed worker's tool processes take a moment to follow it.
        subprocess.run(["umount", "--lazy", folder], check=True)


def fill(folder: Path) -> None:
    """Takes whatever room is left on the folder's disk, which must be a small one."""
    assert folder.is_mount()
    try:
        with (folder / "filler").open("ab", buffering=0) as filler:
            while True:
                filler.write(bytes(2**20))
    except OSError as error:
        if error.errno != errno.ENOSPC:
            raise


def make_room(folder: Path) -> None:
    (folder / "filler").unlink()
