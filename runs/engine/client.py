"""DeepSeek, or any OpenAI-compatible server, through the `openai` client."""

import contextlib
import json
import socket
import threading
import time
from collections.abc import Callable, Iterator
from functools import lru_cache

import httpx2
import openai

from runs.engine.completions import Completion, Fault, refusal_of
from runs.engine.endpoints import Endpoint
from runs.monitoring.log_context import about_this_run
from runs.tools.abort import Abort

CONNECT_SECONDS = 10
MAX_ERROR_CHARACTERS = 2000
# How long a server gets to end its response after the reply, before we give up the connection.
LINGER_SECONDS = 0.1


@lru_cache(maxsize=16)
def client_for(endpoint: Endpoint) -> openai.OpenAI:
    # Retries are ours, so that each is recorded and none holds a worker.
    return openai.OpenAI(api_key=endpoint.key, base_url=endpoint.url, max_retries=0)


class RemoteModel:
    def __init__(self, endpoint: Endpoint, cancelled: Abort | None = None) -> None:
        self._endpoint, self._cancelled = endpoint, cancelled or Abort()

    def complete(self, body: bytes, deadline_seconds: float) -> Completion:
        completion = Completion()
        started = time.monotonic()
        try:
            self._wait_for(body, completion, started + deadline_seconds)
            completion.check()
        except (Fault, openai.APIError, httpx2.HTTPError, ValueError, RecursionError) as error:
            fault = error if isinstance(error, Fault) else self._explain(error, completion)
            if time.monotonic() - started >= deadline_seconds:
                fault = Fault("deadline", f"No whole reply came within {deadline_seconds:g} seconds.", completion)
            elif self._cancelled.fired:
                fault = Fault("cancelled", "The request was given up because its run was cancelled.", completion)
            fault.message = self._without_key(fault.message)
            raise fault from None
        finally:
            completion.latency_ms = round((time.monotonic() - started) * 1000)
        return completion

    def _wait_for(self, body: bytes, completion: Completion, deadline: float) -> None:
        """On another thread: the client's timeout is for each read, and nothing else can interrupt one."""
        ended, giving_up = threading.Event(), Abort()
        outcome: list[BaseException | None] = []

        def end(error: BaseException | None = None) -> None:
            outcome.append(error)
            ended.set()

        def receive() -> None:
            try:
                self._receive(body, completion, deadline, giving_up, end)
            except BaseException as error:
                end(error)

        receiver = threading.Thread(target=about_this_run(receive), name="model-call", daemon=True)
        receiver.start()
        try:
            with self._cancelled.reaching(ended.set):
                ended.wait(deadline - time.monotonic())
        finally:
            if came := list(outcome):
                receiver.join(LINGER_SECONDS)
            giving_up.fire()
        if error := came[0] if came else Fault("deadline", "No whole reply came in time.", completion):
            raise error

    def _receive(
        self, body: bytes, completion: Completion, deadline: float, giving_up: Abort, on_reply: Callable[[], None]
    ) -> None:
        seconds = deadline - time.monotonic()
        # Posting our own bytes is five times quicker than `create`, and they are exactly what the record rebuilds.
        stream = client_for(self._endpoint).post(
            "/chat/completions",
            cast_to=object,
            content=body,
            options={"timeout": httpx2.Timeout(seconds, connect=min(CONNECT_SECONDS, seconds))},
            stream=True,
            stream_cls=openai.Stream[object],
        )
        stream.response.stream = kept = _KeptOpen(stream.response)
        with contextlib.closing(kept.body), stream, giving_up.reaching(lambda: _cut(stream.response)):
            content_type = stream.response.headers.get("content-type", "")
            if "html" in content_type:
                raise Fault(
                    "bad_response", f"{self._endpoint.address} answered with a web page. Is it the API's address?"
                )
            if "json" in content_type:
                whole = json.loads(stream.response.read())
                if isinstance(whole, dict) and whole.get("error"):
                    raise refusal_of(None, whole["error"], completion)
                completion.add(whole)
            else:
                for chunk in stream:
                    completion.add(chunk)
            on_reply()
            kept.read_to_the_end()

    def _explain(self, error: Exception, completion: Completion) -> Fault:
        if isinstance(error, openai.APIStatusError):
            fault = refusal_of(error.status_code, error.body, completion)
            with contextlib.suppress(ValueError):
                fault.retry_after_seconds = float(error.response.headers.get("retry-after", ""))
            return fault
        reason = error.__cause__ or error
        if isinstance(reason, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError):
            return Fault("unreachable", f"{self._endpoint.address} cannot be reached: {reason}", completion)
        if isinstance(error, openai.APIConnectionError | httpx2.HTTPError):
            return Fault("broken_stream", f"The connection to {self._endpoint.address} broke: {reason}", completion)
        if isinstance(error, openai.APIError):
            return refusal_of(None, error.body, completion)
        return Fault("bad_response", f"The answer of {self._endpoint.address} is not JSON: {error}", completion)

    def _without_key(self, message: str) -> str:
        key = self._endpoint.key
        # A short key could be an ordinary word of the message.
        return (message.replace(key, "[the API key]") if len(key) >= 12 else message)[:MAX_ERROR_CHARACTERS]


class _KeptOpen(httpx2.SyncByteStream):
    """`openai` closes a response at `[DONE]`, just short of its end, which would cost each step a new connection."""

    def __init__(self, response: httpx2.Response) -> None:
        assert isinstance(response.stream, httpx2.SyncByteStream)
        self.body, self._parts = response.stream, iter(response.stream)

    def __iter__(self) -> Iterator[bytes]:
        # Not `yield from`, which would pass the closing on.
        for part in self._parts:  # noqa: UP028
            yield part

    def read_to_the_end(self) -> None:
        for _ in self._parts:
            pass


def _cut(response: httpx2.Response) -> None:
    with contextlib.suppress(OSError, KeyError):
        response.extensions["network_stream"].get_extra_info("socket").shutdown(socket.SHUT_RDWR)
