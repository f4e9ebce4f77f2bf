"""Commands for workspaces, members and invitations."""

import click

from access import invitations, sso, workspaces
from access import members as membership
from access.actors import command_line_actor
from access.models import Role, Workspace
from access.naming import split_groups
from agentops.address import served_url
from agentops.cli.output import json_option, report, table

role_option = click.option("--role", type=click.Choice(Role.values), default=Role.REVIEWER.value, show_default=True)


@click.group()
@json_option
def workspace() -> None:
    """List, create and rename workspaces. `agentops --workspace ID COMMAND` acts in one."""


@workspace.command("list")
@json_option
def list_workspaces() -> None:
    """List every workspace."""
    command_line_actor()
    found = list(Workspace.objects.order_by("slug").values_list("slug", "name"))
    report([{"id": slug, "name": name} for slug, name in found], table([("WORKSPACE", "NAME"), *found]))


@workspace.command()
@click.argument("slug", metavar="ID")
@click.option("--name", default="", help="What pages call it; the id by default.")
@json_option
def create(slug: str, name: str) -> None:
    """Make an empty workspace."""
    made = workspaces.create_workspace(command_line_actor(), slug, name)
    advice = f"Made {slug}. `agentops --workspace {slug} invite NAME --role admin` invites its first admin."
    report({"id": made.slug, "name": made.name}, advice)


@workspace.command()
@click.argument("name")
@json_option
def rename(name: str) -> None:
    """Change the workspace's name; its id stays."""
    actor = command_line_actor()
    workspaces.rename_workspace(actor, name)
    renamed = actor.workspace
    report({"id": renamed.slug, "name": renamed.name}, f"{renamed.slug} is now called {renamed.name}.")


@workspace.command("allow-domain")
@click.argument("domain")
@role_option
@json_option
def allow_domain(domain: str, role: str) -> None:
    """Let newcomers with a verified address at DOMAIN join by single sign-on; '' ends that."""
    sso.allow_domain(command_line_actor(), domain, Role(role))
    said = f"Newcomers from {domain} join as {role}." if domain.strip() else "People join by invitation alone."
    report({"domain": domain.strip().lower(), "role": role}, said)


@click.command()
@json_option
def members() -> None:
    found = list(membership.members(command_line_actor()))
    rows = [(member.user.username, member.role, ",".join(member.groups)) for member in found]
    report(
        [{"user": member.user.username, "role": member.role, "groups": member.groups} for member in found],
        table([("USER", "ROLE", "GROUPS"), *rows]) if rows else "There are no members.",
    )


@click.command()
@click.argument("name")
@json_option
def remove_member(name: str) -> None:
    membership.remove_member(command_line_actor(), name)
    report({"user": name, "removed": True}, f"{name} is removed, with their tokens.")


@click.command()
@click.argument("whom")
@role_option
@click.option("--groups", default="", metavar="A,B", help="The groups that they join.")
@click.option("--days", type=int, default=invitations.DEFAULT_DAYS, show_default=True, help="How long it lasts.")
@json_option
def invite(whom: str, role: str, groups: str, days: int) -> None:
    """Print a link by which one person joins. WHOM is a note for the list of invitations."""
    made, secret = invitations.invite(command_line_actor(), whom, Role(role), split_groups(groups), days)
    link = f"{served_url()}/join/{secret}/"
    report(
        {"id": made.uid, "role": role, "expires_at": made.expires_at, "link": link},
        f"{made.note} can join once as {role}, until {made.expires_at:%F}, at {link}",
    )


@click.command()
@json_option
def list_invitations() -> None:
    found = list(invitations.open_invitations(command_line_actor()))
    rows = [(each.uid, each.note, each.role, f"{each.expires_at:%F}") for each in found]
    report(
        [{"id": each.uid, "for": each.note, "role": each.role, "expires_at": each.expires_at} for each in found],
        table([("INVITATION", "FOR", "ROLE", "EXPIRES"), *rows]) if rows else "No invitation is open.",
    )


@click.command()
@click.argument("uid", metavar="ID")
@json_option
def revoke_invitation(uid: str) -> None:
    invitations.revoke_invitation(command_line_actor(), uid)
    report({"id": uid, "revoked": True}, f"{uid} is revoked.")
