"""Labels, rules on secrets, retention and receipts."""

from dataclasses import asdict
from typing import Any

import msgspec

from access.actors import Actor, actor_name, actor_names
from access.labels import LABEL_NAMES
from access.secrets.screening import rules_of
from evidence.models import Erasure
from runs.retention import legal_holds, policies, previewing, receipts, storage
from runs.retention.receipts import Receipt
from runs.safeguards import changing


def erasure_json(erasure: Erasure) -> dict[str, Any]:
    receipt = receipts.receipt_of(erasure)
    return {
        "id": erasure.uid,
        "at": erasure.at,
        "by": actor_name(erasure.by) if erasure.by else None,
        "policy": erasure.policy or None,
        "reason": erasure.reason,
        "finished": bool(receipt or erasure.policy),
        "texts": receipt.total if receipt else receipts.tombstones([erasure]).get(erasure.pk, (0, 0))[0],
        "receipt": receipt and receipt_json(receipt),
    }


def receipt_json(receipt: Receipt) -> dict[str, Any]:
    return msgspec.structs.asdict(receipt) | {"exceptions": receipt.exceptions, "limits": list(receipt.limits)}


def labels_json(actor: Actor) -> dict[str, Any]:
    now = changing.current(actor)
    reads = {"reviewers": now.reviewers_read, "operators": now.operators_read, "agents": now.agents_read}
    named, own = ({who: LABEL_NAMES[label] for who, label in pairs} for pairs in (reads.items(), now.agent_reads))
    rules = [msgspec.to_builtins(rule) | {"label": LABEL_NAMES[rule.label]} for rule in now.label_rules]
    return {"read": named, "agents": own, "rules": rules, "second_person": now.second_person}


def secrets_json(actor: Actor) -> dict[str, Any]:
    now = changing.current(actor)
    return {"rules": rules_of(now), "exemptions": now.exemptions}


def retention_json(actor: Actor) -> dict[str, Any]:
    holds = list(legal_holds.legal_holds(actor))
    names = actor_names(hold.placed_by for hold in holds)
    return {
        "policies": [
            {"name": one.name, "agent": one.agent or None, "kind": one.kind or None, "days": one.days}
            | {"label": None if one.label is None else LABEL_NAMES[one.label]}
            for one in policies.policies_of(actor)
        ],
        "legal_holds": [
            {"id": hold.uid, "agent": hold.agent or None, "run": hold.family or None, "reason": hold.reason}
            | {"by": names.get(hold.placed_by), "at": hold.placed_at}
            for hold in holds
        ],
        "review_days": changing.current(actor).review_days,
    }


def retention_preview_json(found: previewing.Preview) -> dict[str, Any]:
    going, staying = (
        {key: {"texts": one.texts, "bytes": one.size, "runs": one.runs} for key, one in tallies.items()}
        for tallies in (found.going, found.staying)
    )
    return {"going": going, "staying": staying, "partial": found.partial}


def storage_json(found: storage.Storage) -> dict[str, Any]:
    return asdict(found.whole) | {"runs": [{"run": run.uid, **asdict(use)} for run, use in found.largest]}
