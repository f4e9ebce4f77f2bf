"""DeepSeek's error replies."""

from agentops.demo.standin.answers import Json


class Refusal(Exception):
    def __init__(
        self, message: str, status: int = 400, kind: str = "invalid_request_error", retry_after: int | None = None
    ) -> None:
        super().__init__(message)
        self.status = status
        self.retry_after = retry_after
        self.body: Json = {"error": {"message": message, "type": kind, "param": None, "code": "invalid_request_error"}}


def wrong_key(key: str) -> Refusal:
    return Refusal(f"Authentication Fails, Your api key: ****{key[-4:]} is invalid", 401, "authentication_error")


def overflow(window: int, prompt_tokens: int, max_tokens: int) -> Refusal:
    return Refusal(
        f"This model's maximum context length is {window} tokens. However, you requested "
        f"{prompt_tokens + max_tokens} tokens ({prompt_tokens} in the messages, {max_tokens} in the completion). "
        "Please reduce the length of the messages or completion."
    )
