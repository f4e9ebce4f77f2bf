"""From a request's bytes to its response, with no sockets involved."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from agentops.demo.standin import faults
from agentops.demo.standin.answers import Answer, Brain, Json
from agentops.demo.standin.cache import Prefix, PrefixCache
from agentops.demo.standin.prompt import prompt_pieces
from agentops.demo.standin.refusals import Refusal, overflow, wrong_key
from agentops.demo.standin.replies import Reply, cut_to_limit, reply_to, usage
from agentops.demo.standin.request import parse
from agentops.demo.standin.responses import Response, json_response, refused
from agentops.demo.standin.validation import MODEL_ALIASES, MODELS, validate


@dataclass(frozen=True)
class Exchange:
    body: bytes
    status: int  # 0 when no response was sent.
    answered: bool = False  # The brain's reply was sent to its end, unspoilt by a fault.
    usage: Json | None = None  # As the client was told it.


class Service:
    def __init__(self, brain: Brain, api_key: str, count_tokens: Callable[[str], int], context_window: int) -> None:
        self._brain = brain
        self._api_key = api_key
        self._count_tokens = count_tokens
        self._window = context_window
        self._cache = PrefixCache(count_tokens)

    def list_models(self, key: str) -> Response:
        if key != self._api_key:
            return refused(wrong_key(key))
        models = [{"id": model, "object": "model", "owned_by": "deepseek"} for model in MODELS]
        return json_response({"object": "list", "data": models})

    def complete(self, key: str, body: bytes, fault: str | None) -> tuple[Response, Exchange]:
        try:
            return self._complete(key, body, fault)
        except Refusal as refusal:
            return refused(refusal), Exchange(body, refusal.status)

    def _complete(self, key: str, body: bytes, fault: str | None) -> tuple[Response, Exchange]:
        if key != self._api_key:
            raise wrong_key(key)
        plain, request = parse(body)
        validate(request)
        model, limit = MODEL_ALIASES.get(request.model, request.model), request.output_limit
        prompt = self._cache.measure(f"{model} {request.effort} {request.user_id or ''} ", prompt_pieces(request))
        if prompt[-1].tokens + limit > self._window:
            raise overflow(self._window, prompt[-1].tokens, limit)
        stream = bool(request.stream)
        if response := faults.instead_of_reply(fault, stream=stream, key=key, window=self._window, max_tokens=limit):
            return response, Exchange(body, response.status)

        reply = faults.spoil(fault, reply_to(request, self._think(plain), model=model, prompt_digest=prompt[-1].digest))
        written = self._count_tokens(reply.as_piece())
        if written > limit:
            reply = cut_to_limit(reply, limit, self._count_tokens)
        if fault not in faults.UNFINISHED:
            billed = self._bill(prompt, reply, min(written, limit))
            reply = replace(reply, usage=None if fault == "no-usage" else billed)
        response = faults.as_stream(fault, reply) if stream else faults.as_body(fault, reply)
        return response, Exchange(body, 200, fault is None or fault in faults.HARMLESS, reply.usage)

    def _think(self, request: Json) -> Answer:
        try:
            return self._brain(request)
        except Exception as error:
            raise Refusal(f"The stand-in's brain raised {error!r}", 500, "internal_error") from error

    def _bill(self, prompt: list[Prefix], reply: Reply, completion_tokens: int) -> Json:
        with_output = self._cache.extend(prompt[-1], reply.as_piece())
        return usage(
            prompt=prompt[-1].tokens,
            cached=self._cache.serve(prompt, with_output),
            completion=completion_tokens,
            reasoning=None if reply.reasoning is None else self._count_tokens(reply.reasoning),
        )
