"""Which run a request belongs to: the one that its header names, or else the one whose history it carries on."""

from django.db import connections

from access.actors import Actor
from runs.gateway.models import Conversation, SeenMessage
from runs.gateway.requests import Asked, Said
from runs.models import Run

# A reply this long, or one with a call's id, is hardly ever given twice. "Done." is.
_DISTINCT_CHARACTERS = 80
# What every request needs is plain SQL.
_WITH_HISTORY = (
    "SELECT run_id FROM runs_seenmessage JOIN runs_run r ON r.id = run_id"
    " WHERE digest = %s AND history = %s AND {} ORDER BY run_id DESC LIMIT 50"
)


def name_digest(actor: Actor, name: str) -> str:
    return actor.workspace.digest(f"gateway {actor.id} run {name}".encode(errors="replace")).hex()


def named_run(actor: Actor, name: str) -> Run | None:
    return _run(actor, "request_digest", name_digest(actor, name)) if name else None


def unnamed_run(actor: Actor, asked: Asked) -> Run | None:
    return _run(actor, "id", _carried_on(asked, None) or _retried(asked, None))


def part_of(actor: Actor, named: Run, asked: Asked) -> Run | None:
    """The run itself or a sub-agent of it. None for a new sub-agent: a new conversation under other instructions."""
    if Conversation.objects.filter(run=named, opening=asked.opening).exists():
        return named
    return _run(actor, "id", _carried_on(asked, named.family) or _retried(asked, named.family))


def _run(actor: Actor, column: str, value: int | str | None) -> Run | None:
    query = f"SELECT * FROM runs_run WHERE workspace_id = %s AND {column} = %s"
    if run := next(iter(Run.objects.raw(query, [actor.workspace.pk, value])), None) if value else None:
        run.workspace = actor.workspace
    return run


def _among(family: str | None) -> dict[str, str | None]:
    return {"run__family": family} if family else {"run__request_digest": None}


def _carried_on(asked: Asked, family: str | None) -> int | None:
    """Only replies that passed through count: a prompt's made-up examples are the same in every conversation."""
    last = next((at for at in reversed(range(len(asked.messages))) if asked.messages[at].role == "assistant"), None)
    if last is None:
        return None
    reply, among = asked.messages[last], "r.family = %s" if family else "r.request_digest IS NULL"
    with connections["default"].cursor() as cursor:
        cursor.execute(_WITH_HISTORY.format(among), [reply.key, asked.talk(last + 1), *filter(None, [family])])
        runs: list[int] = [key for (key,) in cursor.fetchall()]
    if len(runs) > 1:
        # Conversations that have been word for word the same so far: take one that has not gone on yet.
        waiting = Conversation.objects.filter(run__in=runs, tip=asked.histories[last + 1].hex())
        return waiting.values_list("run_id", flat=True).first() or runs[0]
    if runs or not (family or _is_distinct(reply)):
        return runs[0] if runs else None
    same = SeenMessage.objects.filter(digest=reply.key, **_among(family)).exclude(history="")
    return same.order_by("-run_id").values_list("run_id", flat=True).first()


def _retried(asked: Asked, family: str | None) -> int | None:
    waiting = Conversation.objects.filter(unanswered=asked.histories[-1].hex(), **_among(family))
    return waiting.values_list("run_id", flat=True).first()


def _is_distinct(reply: Said) -> bool:
    return len(reply.text) >= _DISTINCT_CHARACTERS or any(len(call.id) >= 12 for call in reply.reply.tool_calls)
