"""The tables behind tokens, invitations, single sign-on and throttling. A secret is stored only as its hash."""

import hashlib

from django.db import models
from django.utils import timezone


def hashed(secret: str) -> str:
    """For random secrets, which are too long to guess and so need no slow hash."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


class ApiToken(models.Model):
    uid = models.CharField(max_length=16, unique=True)
    workspace = models.ForeignKey("access.Workspace", models.CASCADE, related_name="+")
    # The member whom it acts as. A service's token has none, and acts under its own id.
    membership = models.ForeignKey("access.Membership", models.CASCADE, null=True, related_name="tokens")
    name = models.CharField(max_length=100)
    role = models.CharField(max_length=16)
    scopes = models.JSONField()
    token_hash = models.CharField(max_length=64, unique=True)
    created_by = models.CharField(max_length=16)
    expires_at = models.DateTimeField()
    revoked_at = models.DateTimeField(null=True)
    last_used_at = models.DateTimeField(null=True)

    @property
    def state(self) -> str:
        return "revoked" if self.revoked_at else "expired" if self.expires_at <= timezone.now() else "active"


class Invitation(models.Model):
    uid = models.CharField(max_length=16, unique=True)
    workspace = models.ForeignKey("access.Workspace", models.CASCADE, related_name="+")
    # Whom it is meant for, in the admin's words.
    note = models.CharField(max_length=100)
    role = models.CharField(max_length=16)
    groups = models.JSONField(default=list)
    token_hash = models.CharField(max_length=64, unique=True)
    created_by = models.CharField(max_length=16)
    expires_at = models.DateTimeField()


class SsoIdentity(models.Model):
    user = models.ForeignKey("access.User", models.CASCADE, related_name="identities")
    issuer = models.CharField(max_length=255)
    subject = models.CharField(max_length=255)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["issuer", "subject"], name="one_account_an_identity"),
            models.UniqueConstraint(fields=["issuer", "user"], name="one_identity_an_account"),
        ]


class AllowedDomain(models.Model):
    """Newcomers whose verified e-mail address is at this domain join the workspace at their first single sign-on."""

    workspace = models.OneToOneField("access.Workspace", models.CASCADE, related_name="+")
    domain = models.CharField(max_length=253, unique=True)
    role = models.CharField(max_length=16)


class SignInCount(models.Model):
    key = models.CharField(max_length=64, unique=True)
    tries = models.IntegerField(default=0)
    ends_at = models.DateTimeField(db_index=True)
