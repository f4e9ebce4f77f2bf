"""Plays a finished run again under a policy, with no model. The agent's actions are held fixed.

So it measures what a policy costs and what it leaves in the prompt, not how a model would behave with that prompt.
"""

import json
import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from compaction.cache import PrefixCache
from compaction.conversation import Conversation, Json
from compaction.identifiers import argument_text, identifiers, message_text
from compaction.memory import KEEPING_TOOLS, READING_TOOLS
from compaction.policies import load_policy
from compaction.policy import Options, Policy
from compaction.previews import name_list
from compaction.prices import Price, Usage
from compaction.summaries import SUMMARY_TOKENS
from compaction.tokens import TokenCounter, estimate
from compaction.wire import Reply, make_reply, overhead_tokens

# The markers around a message, and around a call with one argument, in DeepSeek's rendering.
_MESSAGE_MARKUP = 6
_CALL_MARKUP = 36
# Reads that the agent is made to make are asked for together, at most this many in a reply.
_READS_A_REPLY = 8


@dataclass(frozen=True)
class Setup:
    policy: str
    budget: int
    price: Price
    options: Options | None = None
    # The effect of each of the agent's tools, by name; `read` if it is left out.
    effects: Mapping[str, str] = field(default_factory=dict)
    # The provider's tokenizer. The policy itself only has the estimate, corrected by these counts.
    measure: TokenCounter = estimate
    # No model writes the summaries. Each is 500 tokens, with the identifiers that came up most or with none.
    blank_summaries: bool = False
    # Adds a search to the run before each step that uses an identifier which its prompt lacks.
    force_reads: bool = False


@dataclass
class Tally:
    usage: Usage = field(default_factory=Usage)
    peak_tokens: int = 0
    steps: int = 0
    compactions: int = 0
    # Of the identifiers that a step used and that first came in a result: where each was when the step was asked for.
    present: int = 0
    one_read_away: int = 0
    lost: int = 0

    def __add__(self, other: "Tally") -> "Tally":
        totals: dict[str, Any] = {name: value + getattr(other, name) for name, value in vars(self).items()}
        totals["peak_tokens"] = max(self.peak_tokens, other.peak_tokens)
        return Tally(**totals)


def replay(messages: Sequence[Json], setup: Setup) -> Tally:
    """A tool message with a true `failed` key is an error. Raises OverBudget if the policy cannot go on."""
    return _Replay(messages, setup).play()


class _Replay:
    def __init__(self, messages: Sequence[Json], setup: Setup) -> None:
        self._script, self._setup = messages, setup
        self._measure = cache(setup.measure)
        policy = load_policy(setup.policy, setup.options)
        names = sorted({call["function"]["name"] for message in messages for call in message.get("tool_calls") or ()})
        # A transcript seldom has its tools' definitions, so all policies are spared them alike; ours are charged.
        tools: list[Json] = [{"name": name} for name in names]
        tools += [*READING_TOOLS, *KEEPING_TOOLS] if policy.offers_memory else []
        self._overhead = overhead_tokens(tools, self._measure)
        self._conversation = Conversation(
            policy,
            sys.maxsize if type(policy) is Policy else setup.budget,
            summarise=self._summarise,
            tools=tools,
            effects=setup.effects,
            price=setup.price,
        )
        self._text = cache(lambda message: message_text(message, self._conversation.read))
        self._cache = PrefixCache()
        self._tally = Tally()
        self._heard: list[tuple[bool, str]] = []
        self._from_result: dict[str, bool] = {}

    def play(self) -> Tally:
        for message in self._script:
            if message["role"] == "assistant":
                self._step(message)
            else:
                self._conversation.append(message, failed=bool(message.get("failed")))
                self._heard.append((message["role"] == "tool", message["content"]))
        self._tally.compactions = len(self._conversation.epochs)
        return self._tally

    def _step(self, message: Json) -> None:
        conversation, tally = self._conversation, self._tally
        reply = _as_reply(message)
        arguments = "\n".join(map(argument_text, reply.tool_calls))
        needed = [name for name in identifiers(arguments) if self._first_came_in_a_result(name)]
        prompt = conversation.prompt()
        missing = [
            name for name in needed if not any(name in self._text(item) for item in reversed(conversation.messages))
        ]
        reachable = [name for name in missing if self._one_search_finds(name)]
        tally.present += len(needed) - len(missing)
        tally.one_read_away += len(reachable)
        tally.lost += len(missing) - len(reachable)
        for start in range(0, len(reachable) if self._setup.force_reads else 0, _READS_A_REPLY):
            self._force_reads(prompt, reachable[start : start + _READS_A_REPLY])
            prompt = conversation.prompt()
        self._exchange(prompt, message)
        tally.steps += 1
        self._heard.append((False, f"{reply.reasoning_content}\n{reply.content}\n{arguments}"))

    def _first_came_in_a_result(self, name: str) -> bool:
        if name not in self._from_result:
            self._from_result[name] = next((is_result for is_result, text in self._heard if name in text), False)
        return self._from_result[name]

    def _one_search_finds(self, name: str) -> bool:
        conversation = self._conversation
        return conversation.policy.offers_memory and name in conversation.answer("search", {"query": name})

    def _force_reads(self, prompt: list[Json], names: Sequence[str]) -> None:
        queries = {f"search_{n}": {"query": name} for n, name in enumerate(names)}
        calls = [{"id": id_, "function": {"name": "search", "arguments": json.dumps(q)}} for id_, q in queries.items()]
        self._exchange(prompt, {"role": "assistant", "content": "", "tool_calls": calls})
        for call_id, query in queries.items():
            found = self._conversation.answer("search", query)
            self._conversation.append({"role": "tool", "tool_call_id": call_id, "content": found})

    def _exchange(self, prompt: list[Json], reply: Json) -> None:
        self._conversation.measured(self._bill(prompt, reply))
        self._conversation.append(reply)

    def _bill(self, prompt: list[Json], reply: Json, output_tokens: int | None = None) -> int:
        pieces = [("tools", self._overhead), *map(self._piece, prompt)]
        piece, tokens = self._piece(reply)
        size = sum(tokens for _, tokens in pieces)
        self._tally.usage += Usage(size, self._cache.serve(pieces, piece), output_tokens or tokens)
        self._tally.peak_tokens = max(self._tally.peak_tokens, size)
        return size

    def _piece(self, message: Json) -> tuple[object, int]:
        """What identifies a message to the cache, which does not see call ids, and its tokens."""
        functions = [call["function"] for call in message.get("tool_calls") or ()]
        texts = (
            message.get("reasoning_content") or "",
            message.get("content") or "",
            *(f["arguments"] for f in functions),
        )
        return (message["role"], texts), _MESSAGE_MARKUP + _CALL_MARKUP * len(functions) + sum(
            map(self._measure, texts)
        )

    def _summarise(self, request: list[Json]) -> str:
        names: Counter[str] = Counter()
        for message in () if self._setup.blank_summaries else request[2:-1]:
            # `structured` asks for a summary of the steps alone, and `summarize` of the last summary too.
            if self._conversation.policy.offers_memory and message["role"] == "user":
                continue
            reply = _as_reply(message)
            names.update(
                identifiers("\n".join([reply.reasoning_content, reply.content, *map(argument_text, reply.tool_calls)]))
            )
        # A real summary is mostly prose, so identifiers get two fifths of it.
        text = " ".join(
            name_list([name for name, _ in names.most_common()], SUMMARY_TOKENS * 2 // 5, self._setup.measure)
        )
        text += " and" * (SUMMARY_TOKENS - self._setup.measure(text))
        self._bill(request, {"role": "assistant", "content": text}, SUMMARY_TOKENS)
        return text


def _as_reply(message: Json) -> Reply:
    calls = [(c["id"], c["function"]["name"], c["function"]["arguments"]) for c in message.get("tool_calls") or ()]
    return make_reply(message.get("content") or "", message.get("reasoning_content") or "", calls)
