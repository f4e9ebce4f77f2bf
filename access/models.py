import hashlib
import os
from typing import Any, NoReturn

from django.contrib.auth.models import AbstractUser
from django.db import models
from django.utils import timezone

from access import credentials  # noqa: F401
from access.ids import new_id


def new_user_id() -> str:
    return new_id("u")


def new_workspace_id() -> str:
    return new_id("ws")


def new_digest_key() -> bytes:
    return os.urandom(32)


class Role(models.TextChoices):
    """Each role may do all that the ones before it may."""

    REVIEWER = "reviewer"
    OPERATOR = "operator"
    ADMIN = "admin"


class User(AbstractUser):
    # Events name people by this id, as a name inside a hash chain could never be changed or erased.
    uid = models.CharField(max_length=16, unique=True, default=new_user_id, editable=False)


class Workspace(models.Model):
    uid = models.CharField(max_length=16, unique=True, default=new_workspace_id, editable=False)
    slug = models.SlugField(unique=True)
    name = models.CharField(max_length=100)
    digest_key = models.BinaryField(default=new_digest_key)
    # As `access.safeguards` reads it. It is here so that whoever has the workspace needs no query for it.
    safeguards = models.JSONField(default=dict)
    # Its prices and budgets, as `runs.money.terms` reads them, and here for the same reason.
    money = models.TextField(default="{}")
    # Raised by `access.safeguards.touch`. A driver sees it at its next commit, and checks its run again.
    revision = models.BigIntegerField(default=0)
    # When any of its evidence was last erased.
    erased_ms = models.BigIntegerField(default=0)

    def __str__(self) -> str:
        return self.name

    def hasher(self) -> "hashlib.blake2b":
        return hashlib.blake2b(key=bytes(self.digest_key), digest_size=16)

    def digest(self, content: bytes) -> bytes:
        """Keyed, so that a digest alone cannot confirm a guess at what it covers."""
        hasher = self.hasher()
        hasher.update(content)
        return hasher.digest()


class Membership(models.Model):
    workspace = models.ForeignKey(Workspace, models.CASCADE, related_name="memberships")
    user = models.ForeignKey(User, models.CASCADE, related_name="memberships")
    role = models.CharField(max_length=16, choices=Role)
    # Names by which an agent can say who approves a tool.
    groups = models.JSONField(default=list)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["workspace", "user"], name="one_role_a_workspace")]


class SignInLink(models.Model):
    user = models.ForeignKey(User, models.CASCADE, related_name="+")
    token_hash = models.CharField(max_length=64, unique=True)
    expires_at = models.DateTimeField()


class _AppendOnly(models.QuerySet["AuditEntry"]):
    def update(self, **columns: Any) -> NoReturn:
        raise TypeError("The audit log is append-only.")

    def delete(self) -> NoReturn:
        raise TypeError("The audit log is append-only.")


class AuditEntry(models.Model):
    """Who did what, and why: one link of a workspace's chain. `access.audit` is the only writer."""

    workspace = models.ForeignKey(Workspace, models.PROTECT, related_name="+", db_index=False)
    number = models.BigIntegerField(default=0)
    at = models.DateTimeField(default=timezone.now)
    # Empty for the product itself.
    actor = models.CharField(max_length=16)
    # A noun and a verb, as in hold.placed.
    action = models.CharField(max_length=64)
    subject = models.CharField(max_length=255)
    reason = models.TextField(blank=True)
    # The chain covers the subject and the reason through a salted digest, so that they can be erased.
    salt = models.CharField(max_length=32, default="")
    text_digest = models.CharField(max_length=64, default="")
    # The earlier entries whose text this one masks, as number:digest, separated by spaces.
    masks = models.TextField(default="")
    hash = models.CharField(max_length=64, default="")

    objects = _AppendOnly.as_manager()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["workspace", "number"], name="one_entry_a_number")]
        indexes = [
            models.Index(fields=["workspace", "-id"], name="audit_newest"),
            models.Index(fields=["workspace", "action", "-id"], name="audit_by_action"),
        ]

    def save(self, *args: Any, **kwargs: Any) -> None:
        if not self._state.adding:
            raise TypeError("The audit log is append-only.")
        super().save(*args, **kwargs)

    def delete(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise TypeError("The audit log is append-only.")
