"""Policies by name."""

from compaction.policy import Policy
from compaction.structured import Structured

POLICIES: dict[str, type[Policy]] = {"structured": Structured, "full": Policy}


def load_policy(name: str) -> Policy:
    if name not in POLICIES:
        raise ValueError(f"there is no policy {name!r}; choose from {', '.join(POLICIES)}")
    return POLICIES[name]()
