"""Policies by name, or by import path."""

from pkgutil import resolve_name

from compaction.baselines import Mask, Summarize, Truncate
from compaction.policy import Options, Policy
from compaction.structured import Structured

POLICIES: dict[str, type[Policy]] = {
    "structured": Structured,
    "full": Policy,
    "truncate": Truncate,
    "mask": Mask,
    "summarize": Summarize,
}


def load_policy(name: str, options: Options | None = None) -> Policy:
    if name in POLICIES:
        return POLICIES[name](options)
    if "." not in name and ":" not in name:
        raise ValueError(f"there is no policy {name!r}; choose from {', '.join(POLICIES)}, or give module:Class")
    try:
        found = resolve_name(name)
    except Exception as error:
        raise ValueError(f"the policy {name!r} cannot be imported ({type(error).__name__}: {error})") from None
    if not (isinstance(found, type) and issubclass(found, Policy)):
        raise ValueError(f"{name!r} is not a subclass of compaction.policy.Policy")
    return found(options)
