"""Scripts that decide from the request alone, so they forget whatever a policy drops."""

from agentops.demo.standin.answers import Answer, Json
from agentops.demo.standin.brains import tour
from agentops.demo.standin.brains.conversation import read


def demo_brain(request: Json) -> Answer:
    conversation = read(request)
    if conversation.wants_summary:
        return Answer(tour.summarise(conversation))
    return tour.next_step(conversation)
