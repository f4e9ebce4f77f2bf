"""Errors whose message is written for the person who caused them. Pages and commands show it without a traceback."""


class Refusal(Exception):
    pass


class BadInput(Refusal):
    pass


class NotFound(Refusal):
    pass


class Denied(Refusal):
    pass


class Conflict(Refusal):
    """The request is well formed, but the thing it names is not in a state that allows it."""


class Unavailable(Refusal):
    """Another service that the request needs has failed."""


class Throttled(Refusal):
    def __init__(self, seconds: int) -> None:
        self.seconds = max(seconds, 1)
        super().__init__(f"There have been too many failed tries. Try again in {self.seconds} s.")
