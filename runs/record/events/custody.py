"""What the workspace's safeguards did to a run's evidence."""

from runs.record.events.base import Payload


class Redacted(Payload, frozen=True):
    """The text as it came, if a rule keeps it. No agent reads that."""

    KIND = "redacted"
    # The event whose evidence has the placeholders.
    event: int
    # How many secrets each rule found.
    found: dict[str, int]


class Erased(Payload, frozen=True):
    """It has no evidence. Without it, evidence that is gone or changed counts as damage."""

    KIND = "erased"
    erasure: str
    # Empty for the retention job.
    by: str = ""
    policy: str = ""
    gone: tuple[str, ...] = ()
    # Each reference that now has a masked successor, with the salted digest of that, in hex.
    masked: dict[str, str] = {}


class Relabelled(Payload, frozen=True):
    """The admin's reason."""

    KIND = "relabelled"
    by: str
    size: int
    label: int
    # The accepted deliverable and what is frozen with it, now lowered. Empty when the whole run was raised.
    refs: tuple[str, ...] = ()


class BundleImported(Payload, frozen=True):
    """The names of the people in the run. The events before it came from a bundle, and the run never goes on."""

    KIND = "bundle_imported"
    by: str
    public_key: str
