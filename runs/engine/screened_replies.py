"""A model's reply, screened part by part. The calls that then run are the ones in the record."""

from collections import Counter
from collections.abc import Callable

from access.secrets.screening import Screened
from compaction.wire import Reply, make_reply
from runs.record.journal import Journal


def screened_reply(journal: Journal, reply: Reply) -> tuple[Reply, Screened]:
    screen, agent, calls = journal.screen, journal.state.agent, reply.tool_calls
    texts = [screen(text.encode(), agent=agent) for text in (reply.content, reply.reasoning_content)]
    label = max(text.label for text in texts)
    for call in calls:
        arguments = call.function.arguments.encode()
        texts.append(screen(arguments, is_json=True, agent=agent, tool=call.function.name))
        # A tool's label is for what it returns.
        label = max(label, screen.label(arguments, agent))
    if not (found := sum((Counter(text.found) for text in texts if text.found), Counter[str]())):
        return reply, Screened(reply.encode(), label)

    def rebuilt(choose: Callable[[Screened], bytes]) -> Reply:
        content, reasoning, *arguments = (choose(text).decode(errors="replace") for text in texts)
        return make_reply(
            content, reasoning, ((c.id, c.function.name, a) for c, a in zip(calls, arguments, strict=True))
        )

    redacted = rebuilt(lambda text: text.content)
    original = rebuilt(lambda text: text.original or text.content) if any(text.original for text in texts) else None
    return redacted, Screened(redacted.encode(), label, dict(found), original.encode() if original else None)
