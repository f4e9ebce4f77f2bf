"""Retention policies, legal holds, erasure and storage."""

from typing import Annotated, Any

from msgspec import Meta

from access.actors import Actor
from access.errors import BadInput
from access.models import Role
from agentops.api.endpoints import endpoint
from agentops.api.resources.safeguards import LabelName
from agentops.api.shapes import Input, Number, Page, Paging, Reason, page_of
from agentops.presenting.safeguards import (
    erasure_json,
    receipt_json,
    retention_json,
    retention_preview_json,
    storage_json,
)
from runs.retention import legal_holds, policies, previewing, receipts, requests, storage, sweeping, text_erasure
from runs.retention.models import RetentionPolicy
from runs.safeguards import changing


class Keeping(Input):
    days: Annotated[Number, Meta(description="Null keeps it for ever.")] | None
    agent: str = ""
    label: LabelName | None = None
    kind: Annotated[str, Meta(description=f"One of {', '.join(policies.KINDS)}; empty for all.")] = ""

    def draft(self, actor: Actor, name: str) -> RetentionPolicy:
        return policies.draft(actor, name, self.days, self.agent, self.label or "", self.kind)


class Days(Input):
    days: Number


class NewHold(Input):
    reason: str
    agent: str = ""
    run: str = ""
    workspace: bool = False


class Wanted(Input):
    text: str


class Erase(Input):
    reason: str
    text: Annotated[str, Meta(description="Give this, `run` or `evidence`.")] = ""
    run: str = ""
    evidence: str = ""


@endpoint("GET retention/", Role.ADMIN)
def get_retention(actor: Actor) -> dict[str, Any]:
    """The policies, the legal holds and the review period."""
    return retention_json(actor)


@endpoint("GET retention/preview/", Role.ADMIN)
def preview_retention(actor: Actor) -> dict[str, Any]:
    """What would go now, and why the rest stays."""
    return retention_preview_json(previewing.preview(actor))


@endpoint("PUT retention/policies/{name}/", Role.ADMIN)
def save_policy(actor: Actor, name: str, body: Keeping) -> dict[str, Any]:
    """Add or replace a policy. The job first applies it in an hour."""
    policies.save(actor, body.draft(actor, name))
    return retention_json(actor)


@endpoint("DELETE retention/policies/{name}/", Role.ADMIN)
def remove_policy(actor: Actor, name: str) -> dict[str, Any]:
    """Remove a policy."""
    policies.remove(actor, name)
    return retention_json(actor)


@endpoint("POST retention/policies/{name}/preview/", Role.ADMIN, scope="read")
def preview_policy(actor: Actor, name: str, body: Keeping) -> dict[str, Any]:
    """What would go if this policy were saved."""
    return retention_preview_json(previewing.preview(actor, body.draft(actor, name)))


@endpoint("POST retention/apply/", Role.ADMIN, status=202)
def apply_retention(actor: Actor) -> dict[str, Any]:
    """Have a worker apply the policies now."""
    sweeping.start_now(actor)
    return retention_json(actor)


@endpoint("PUT retention/review-period/", Role.ADMIN)
def set_review_period(actor: Actor, body: Days) -> dict[str, Any]:
    """Set how long an accepted deliverable, and what it cites, outlasts every policy."""
    changing.set_review_days(actor, body.days)
    return retention_json(actor)


@endpoint("POST retention/legal-holds/", Role.ADMIN, status=201)
def place_legal_hold(actor: Actor, body: NewHold) -> dict[str, str]:
    """Place a legal hold on an agent, a run's family or the workspace."""
    if sum(map(bool, (body.agent, body.run, body.workspace))) != 1:
        raise BadInput("Give one of agent, run and workspace.")
    return {"id": legal_holds.place(actor, body.reason, agent=body.agent, run_id=body.run).uid}


@endpoint("POST retention/legal-holds/{hold}/release/", Role.ADMIN)
def release_legal_hold(actor: Actor, hold: str, body: Reason) -> dict[str, Any]:
    """Release a legal hold."""
    legal_holds.release(actor, hold, body.reason)
    return retention_json(actor)


@endpoint("GET erasures/", Role.ADMIN)
def get_erasures(actor: Actor, query: Paging) -> Page[dict[str, Any]]:
    """Erasures with their receipts, newest first."""
    found = receipts.erasures(actor)
    found = found if query.position is None else found.filter(pk__lt=query.position)
    return page_of(list(found[: query.limit + 1]), query.limit, erasure_json, lambda erasure: erasure.pk)


@endpoint("POST erasures/", Role.ADMIN, status=201)
def erase(actor: Actor, body: Erase) -> dict[str, Any]:
    """Erase a text everywhere, a run, or one piece of evidence. It cannot be undone, and answers when it is done."""
    ways = [
        (text_erasure.erase_text, body.text),
        (requests.erase_run, body.run),
        (requests.erase_evidence, body.evidence),
    ]
    if len(chosen := [(way, what) for way, what in ways if what]) != 1:
        raise BadInput("Give one of text, run and evidence.")
    way: Any = chosen[0][0]
    return erasure_json(way(actor, chosen[0][1], body.reason))


@endpoint("POST erasures/preview/", Role.ADMIN, scope="read")
def find_copies(actor: Actor, body: Wanted) -> dict[str, Any]:
    """Where a text stands. Nothing is erased."""
    return receipt_json(text_erasure.find_copies(actor, body.text))


@endpoint("GET erasures/{erasure}/", Role.ADMIN)
def get_erasure(actor: Actor, erasure: str) -> dict[str, Any]:
    """One receipt."""
    return erasure_json(receipts.find_erasure(actor, erasure))


@endpoint("GET storage/", Role.ADMIN)
def get_storage(actor: Actor) -> dict[str, Any]:
    """The bytes that the workspace and its largest runs hold."""
    return storage_json(storage.storage(actor))


@endpoint("GET runs/{run}/storage/", Role.ADMIN)
def get_run_storage(actor: Actor, run: str) -> storage.Use:
    """The bytes that one run holds."""
    return storage.run_storage(actor, run)[1]
