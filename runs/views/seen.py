"""What the model saw: a page of the messages of one past request, and which were new."""

from dataclasses import dataclass

from access.errors import NotFound
from compaction.messages import Message, Parts
from evidence.reading import Damaged, Texts
from runs.models import Run
from runs.record import events as e
from runs.record.prompts import PastRequest, Prompt, message_of, request_answered_by
from runs.record.reading import decoded, event_at, stored
from runs.views.difference import Difference, difference, rewriter
from runs.views.excerpts import Excerpt, Shelf, excerpt_of, one_line
from runs.views.fates import MESSAGE_NAMES
from runs.views.quoting import Quoted, quoted, refs_shown
from runs.views.replies import reply_within

PAGE_MESSAGES = 30
# Shared out among a page's messages, the short ones first.
PAGE_ROOM = 120_000
MESSAGE_ROOM = 16_000
_MAX_CALLS = 8
_ROLES = {"instructions": "system", "reply": "assistant", "result": "tool"}


@dataclass(frozen=True)
class SeenMessage:
    message: Message
    # Where a page that starts with it starts.
    place: int
    role: str
    name: str
    new: bool
    line: str
    text: Quoted
    reasoning: Excerpt | None = None
    calls: tuple[tuple[str, Excerpt], ...] = ()


@dataclass(frozen=True)
class Seen:
    messages: list[SeenMessage]
    earlier: int | None
    later: int | None
    first_new: int | None
    # These stay unknown for an imported run, whose prompt may be as long as the run.
    total: int | None = None
    new: int | None = None
    exact: bool | None = None
    damage: str = ""
    # The epoch that began between this request and the one before, and what caused it, in words.
    compaction: int | None = None
    cause: str = ""
    difference: Difference | None = None
    # The evidence that holds the rest of the request: model, tools, thinking.
    settings: str = ""

    @property
    def new_is_shown(self) -> bool:
        return any(message.place == self.first_new for message in self.messages)


def require_answer(event: e.Event) -> e.ModelReplied | e.SummaryMade:
    if not isinstance(event.payload, e.ModelReplied | e.SummaryMade):
        raise NotFound(f"Event {event.seq} is not a model's answer, so it has no prompt.")
    return event.payload


def seen(run: Run, event: e.Event, first: int = 1) -> Seen:
    answer = require_answer(event)
    step_before = event.step - isinstance(answer, e.ModelReplied)
    before = next(iter(decoded(stored(run, e.ModelReplied).filter(step=step_before))), None)
    since = before.seq if before else 0
    if not answer.epoch:
        return _imported(run, event, first, since)
    request, damage = _rebuilt(run, event, answer)
    messages = request.messages
    epoch = event_at(run, answer.epoch).payload
    compacted = since and answer.epoch > since
    fates = epoch.fates if isinstance(epoch, e.EpochStarted) else ()
    # What an earlier epoch had shortened is not news.
    unchanged = {fate.seq for fate in fates if fate.tokens_after == fate.tokens_before}

    def is_new(message: Message) -> bool:
        if isinstance(answer, e.SummaryMade) and message is answer.ask:
            return True
        rewritten = not message.seq or (message.shortened and message.seq not in unchanged)
        return message.seq >= since or bool(compacted and rewritten)

    first = max(min(first, len(messages)), 1)
    placed = [(place, message, is_new(message)) for place, message in enumerate(messages, 1)]
    new = [place for place, _, fresh in placed if fresh]
    return Seen(
        _shown(run, placed[first - 1 : first - 1 + PAGE_MESSAGES]),
        earlier=max(first - PAGE_MESSAGES, 1) if first > 1 else None,
        later=first + PAGE_MESSAGES if first + PAGE_MESSAGES <= len(messages) else None,
        first_new=new[0] if new else None,
        total=len(messages),
        new=len(new),
        exact=request.exact,
        damage=damage,
        compaction=answer.epoch if compacted else None,
        cause=rewriter(epoch.cause) if isinstance(epoch, e.EpochStarted) else "",
        difference=None if damage else difference(run, event, request),
        settings=epoch.settings if isinstance(epoch, e.EpochStarted) else "",
    )


def _rebuilt(run: Run, event: e.Event, answer: e.ModelReplied | e.SummaryMade) -> tuple[PastRequest, str]:
    """This reads one epoch, which the run's budget bounds."""
    try:
        return request_answered_by(run, event), ""
    except Damaged as error:
        messages = Prompt.load(run, Texts(run.workspace), answer.epoch, event.seq - 1).messages
        if isinstance(answer, e.SummaryMade):
            messages = [*messages[: answer.prefix], answer.ask]
        return PastRequest(b"", messages, False), str(error)


def _imported(run: Run, event: e.Event, first: int, since: int) -> Seen:
    """Pages go by event number here, so that a late step costs no more than an early one."""
    first = max(min(first, event.seq - 1), 1)
    # The events between messages are calls, each with a result, so this range all but always fills a page.
    reach = PAGE_MESSAGES * 2
    last = min(first + reach, event.seq) - 1
    events = decoded(stored(run).filter(seq__range=(first, last)).order_by("seq"))
    placed = [(m.seq, m, m.seq >= since) for m in map(message_of, events) if m is not None]
    later = placed[PAGE_MESSAGES][0] if len(placed) > PAGE_MESSAGES else last + 1
    return Seen(
        _shown(run, placed[:PAGE_MESSAGES]),
        earlier=max(first - PAGE_MESSAGES, 1) if first > 1 else None,
        later=later if later < event.seq else None,
        first_new=since or 1,
    )


def _shown(run: Run, placed: list[tuple[int, Message, bool]]) -> list[SeenMessage]:
    room = _room_for_each([message.tokens for _, message, _ in placed])
    refs = [ref for _, message, _ in placed for ref in (message.ref, *refs_shown(message.parts, room))]
    shelf = Shelf(run.workspace, refs)
    shown, left = [], PAGE_ROOM
    for position, (place, message, new) in enumerate(placed):
        # Token counts only estimate weight, so later messages always keep a share.
        allowed = min(room, left - (len(placed) - position - 1) * 1000)
        shown.append(_message(shelf, place, message, new, allowed))
        left -= _weight(shown[-1])
    return shown


def _room_for_each(tokens: list[int]) -> int:
    left = PAGE_ROOM
    for done, size in enumerate(sorted(count * 6 for count in tokens)):
        if size > (share := left // (len(tokens) - done)):
            return min(share, MESSAGE_ROOM)
        left -= size
    return MESSAGE_ROOM


def _weight(shown: SeenMessage) -> int:
    excerpts = [*filter(None, [shown.reasoning]), *(arguments for _, arguments in shown.calls)]
    return shown.text.weight + sum(excerpt.weight for excerpt in excerpts)


def _message(shelf: Shelf, place: int, message: Message, new: bool, room: int) -> SeenMessage:
    role, name = _ROLES.get(message.kind, "user"), message.tool or MESSAGE_NAMES[message.kind]
    if message.kind != "reply":
        text = quoted(message.parts, shelf, room)
        return SeenMessage(message, place, role, name, new, _line(text), text)
    ref = message.ref or ""
    reply, whole = reply_within(shelf, ref)
    gutted = message.shortened == "all"
    parts: Parts = message.parts if gutted else (reply.content,)
    text = quoted(parts, shelf, room // 3)
    asked = reply.tool_calls[:_MAX_CALLS]
    calls = tuple(
        (one_line(f.name, 64), excerpt_of(ref, "{}" if gutted else f.arguments, room // 3 // len(asked)))
        for f in (call.function for call in asked)
    )
    reasoning = None if message.shortened else excerpt_of(ref, reply.reasoning_content, room // 3)
    text = Quoted(text.pieces, text.cut or not whole or len(asked) < len(reply.tool_calls))
    line = _line(text) or ", ".join(tool for tool, _ in calls)
    return SeenMessage(message, place, role, name, new, line, text, reasoning, calls)


def _line(text: Quoted) -> str:
    return one_line("".join(piece.text for piece in text.pieces), 160)
