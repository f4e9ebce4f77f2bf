"""Which run a request belongs to: the one that its header names, or else the one whose history it carries on."""

from access.actors import Actor
from runs.gateway.models import Conversation, SeenMessage
from runs.gateway.requests import Asked, Said
from runs.models import Run

# A reply this long, or one with a call's id, is hardly ever given twice. "Done." is.
_DISTINCT_CHARACTERS = 80
_MOST_CANDIDATES = 50


def name_digest(actor: Actor, name: str) -> str:
    return actor.workspace.digest(f"gateway {actor.id} run {name}".encode(errors="replace")).hex()


def find_run_of(actor: Actor, name: str, asked: Asked) -> Run | None:
    runs = Run.objects.filter(workspace=actor.workspace)
    if name:
        return runs.filter(request_digest=name_digest(actor, name)).first()
    key = _carried_on(asked) or _retried(asked)
    return runs.filter(pk=key).first() if key else None


def _carried_on(asked: Asked) -> int | None:
    """Only replies that passed through count: a prompt's made-up examples are the same in every conversation."""
    last = next((at for at in reversed(range(len(asked.messages))) if asked.messages[at].role == "assistant"), None)
    if last is None:
        return None
    reply, history = asked.messages[last], asked.histories[last + 1].hex()
    same = SeenMessage.objects.filter(digest=reply.key, run__request_digest=None).exclude(history="")
    runs = list(same.filter(history=history).order_by("-run_id").values_list("run_id", flat=True)[:_MOST_CANDIDATES])
    if len(runs) > 1:
        # Conversations that have been word for word the same so far: take one that has not gone on yet.
        return (
            Conversation.objects.filter(run__in=runs, tip=history).values_list("run_id", flat=True).first() or runs[0]
        )
    if runs or not _is_distinct(reply):
        return runs[0] if runs else None
    return same.order_by("-run_id").values_list("run_id", flat=True).first()


def _retried(asked: Asked) -> int | None:
    waiting = Conversation.objects.filter(unanswered=asked.histories[-1].hex(), run__request_digest=None)
    return waiting.values_list("run_id", flat=True).first()


def _is_distinct(reply: Said) -> bool:
    return len(reply.text) >= _DISTINCT_CHARACTERS or any(len(call.id) >= 12 for call in reply.reply.tool_calls)
