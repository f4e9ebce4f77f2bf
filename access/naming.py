"""Checks on the names and numbers that people give to accounts, tokens and workspaces."""

import re
from collections.abc import Sequence

from django.core.exceptions import ValidationError

from access.errors import BadInput
from access.models import Role, User

GROUP_NAME = re.compile(r"[\w-]{1,40}", re.ASCII)
MAX_GROUPS = 50
MAX_TITLE_CHARACTERS = 100


def checked_username(username: str) -> str:
    try:
        User._meta.get_field("username").clean(username, None)
    except ValidationError as error:
        raise BadInput(f"{username!r:.80} cannot be a user name. {' '.join(error.messages)}") from None
    return username


def checked_title(text: str, what: str) -> str:
    if not 0 < len(title := text.strip()) <= MAX_TITLE_CHARACTERS or not title.isprintable():
        raise BadInput(f"{what} must be one line of 1 to {MAX_TITLE_CHARACTERS} characters.")
    return title


def split_groups(text: str) -> list[str]:
    return [group.strip() for group in text.split(",") if group.strip()]


def checked_groups(groups: Sequence[str]) -> list[str]:
    if len(groups) > MAX_GROUPS:
        raise BadInput(f"A member can be in at most {MAX_GROUPS} groups.")
    if odd := [group for group in groups if not GROUP_NAME.fullmatch(group)]:
        raise BadInput(f"{odd[0]!r:.80} cannot be a group's name: use up to 40 ASCII letters, digits, _ or -.")
    return sorted(set(groups))


def role_named(name: str) -> Role:
    if name not in Role.values:
        raise BadInput(f"{name!r:.60} is not a role. The roles are {', '.join(Role.values)}.")
    return Role(name)


def days_typed(text: str) -> int:
    if not re.fullmatch("[0-9]{1,9}", text.strip()):
        raise BadInput("The days must be a whole number.")
    return int(text)
