"""Commands for setting an install up."""

import base64
from pathlib import Path

import click
from django.conf import settings

from access.accounts import new_sign_in_token, set_member
from access.actors import command_line_actor
from access.errors import Refusal
from access.models import Role, User
from access.naming import split_groups
from agentops.address import served_url
from agentops.cli.output import json_option, note, report

VOCABULARY = "o200k_base"


def sign_in_link(user: User) -> str:
    return f"{served_url()}/sign-in/{new_sign_in_token(user)}/"


@click.command()
@click.argument("name")
@click.option(
    "--role", type=click.Choice(Role.values), help="Their present role if left out; reviewer for a new member."
)
@click.option(
    "--groups", metavar="A,B", help="Their groups, in place of the present ones; agents name them as approvers."
)
@json_option
def user(name: str, role: str | None, groups: str | None) -> None:
    """Add a member or change their role, and print a link that signs them in once, within a day."""
    actor = command_line_actor()
    present = actor.workspace.memberships.filter(user__username=name).first() if name.isprintable() else None
    role = role or (present.role if present else Role.REVIEWER.value)
    named = None if groups is None else split_groups(groups)
    link = sign_in_link(set_member(actor, name, Role(role), named))
    report({"user": name, "role": role, "link": link}, f"{name} ({role}) can sign in once at {link}")


@click.command()
@json_option
def vocabulary() -> None:
    """Download tiktoken's vocabulary, once, for closer token counts. No other command reaches for it."""
    import tiktoken

    folder: Path = settings.AGENTOPS_VOCABULARY_DIR
    path = folder / f"{VOCABULARY}.tiktoken"
    if not path.exists():
        note(f"Downloading {VOCABULARY}…")
        try:
            encoding = tiktoken.get_encoding(VOCABULARY)
            tokens = encoding.token_byte_values()
            folder.mkdir(parents=True, exist_ok=True)
            draft = path.with_suffix(".part")
            draft.write_bytes(
                b"".join(b"%s %d\n" % (base64.b64encode(t), encoding.encode_single_token(t)) for t in tokens)
            )
            draft.replace(path)
        except (OSError, ValueError) as error:
            raise Refusal(
                f"It could not be fetched ({error}). Runs work without it; or put {path.name} in {folder}."
            ) from None
    report({"path": str(path)}, f"The vocabulary is in {path}. Workers use it from their next start.")
