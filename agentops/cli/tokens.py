"""Commands for API tokens."""

from typing import Any

import click

from access import tokens as api_tokens
from access.actors import SCOPES, command_line_actor
from access.credentials import ApiToken
from access.models import Role
from agentops.cli.output import json_option, note, report, table


def _json(token: ApiToken) -> dict[str, Any]:
    return {
        "id": token.uid,
        "name": token.name,
        "member": token.membership.user.username if token.membership else None,
        "role": token.role,
        "scopes": token.scopes,
        "state": token.state,
        "expires_at": token.expires_at,
        "last_used_at": token.last_used_at,
    }


@click.command()
@click.option("--role", type=click.Choice(Role.values), required=True)
@click.option("--name", default="service", show_default=True, help="What it is for; the record shows this.")
@click.option("--scope", "scopes", type=click.Choice(SCOPES), multiple=True, help="Repeat for several; all by default.")
@click.option("--days", type=int, default=api_tokens.DEFAULT_DAYS, show_default=True, help="How long it lasts.")
@json_option
def token(role: str, name: str, scopes: tuple[str, ...], days: int) -> None:
    """Print a new API token for a service. It cannot be shown again."""
    made, text = api_tokens.create_token(command_line_actor(), name, Role(role), scopes or SCOPES, days, service=True)
    note(f"{made.uid} lasts until {made.expires_at:%Y-%m-%d}. The token is shown only this once.")
    report({**_json(made), "token": text}, text)


@click.command()
@json_option
def list_() -> None:
    found = [_json(token) for token in api_tokens.workspace_tokens(command_line_actor())]
    rows = [
        [t["id"], t["name"], t["member"] or "-", t["role"], ",".join(t["scopes"]), t["state"], f"{t['expires_at']:%F}"]
        for t in found
    ]
    heading = ["TOKEN", "NAME", "MEMBER", "ROLE", "SCOPES", "STATE", "EXPIRES"]
    report(found, table([heading, *rows]) if rows else "There are no tokens.")


@click.command()
@click.argument("uid", metavar="ID")
@json_option
def revoke(uid: str) -> None:
    revoked = api_tokens.revoke_token(command_line_actor(), uid)
    report(_json(revoked), f"{revoked.uid} ({revoked.name}) is revoked.")
