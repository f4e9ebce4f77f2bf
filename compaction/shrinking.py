"""Making the latest step smaller when it alone would break the budget. Its calls and results stay paired."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from compaction.messages import MESSAGE_TOKENS, Message, total_tokens
from compaction.policy import Context
from compaction.wire import shown_reply


def shrink(messages: Sequence[Message], room: int, context: Context) -> list[Message]:
    """Gives up as little as it can, and returns the smallest form if none fits."""
    result = list(messages)
    for position, smaller in _sacrifices(messages, context):
        if total_tokens(result) <= room:
            break
        if smaller.tokens < result[position].tokens:
            result[position] = smaller
    return result


def _sacrifices(messages: Sequence[Message], context: Context) -> Iterator[tuple[int, Message]]:
    """Reasoning goes first, then whatever is largest, and what a person said last of all."""
    lean = [without_reasoning(message, context) if message.kind == "reply" else message for message in messages]
    yield from enumerate(lean)
    for position, message in sorted(
        enumerate(lean), key=lambda pair: (pair[1].kind not in ("reply", "result"), -pair[1].tokens)
    ):
        if message.ref:
            yield position, as_reference(message, context)


def without_reasoning(reply: Message, context: Context) -> Message:
    if reply.shortened or not shown_reply(reply, context.read).reasoning_content:
        return reply
    return _counted(replace(reply, shortened="reasoning"), context)


def without_arguments(reply: Message, context: Context) -> Message:
    return reply if reply.shortened == "all" else _counted(replace(reply, shortened="arguments"), context)


def as_reference(message: Message, context: Context) -> Message:
    if message.kind == "reply":
        note = f"[This reply and its arguments are in {message.ref}]"
        return _counted(replace(message, parts=(note,), shortened="all"), context)
    note = f"{'Error: ' if message.failed else ''}[In {message.ref}]"
    return replace(message, parts=(note,), tokens=MESSAGE_TOKENS + context.count(note))


def _counted(reply: Message, context: Context) -> Message:
    return replace(reply, tokens=shown_reply(reply, context.read).tokens(context.count))
