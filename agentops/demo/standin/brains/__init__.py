"""Scripts that decide from the request alone, so they forget whatever a policy drops."""

from agentops.demo.standin.answers import Answer, Json
from agentops.demo.standin.brains import audit, coder, night_round, review, tour
from agentops.demo.standin.brains.conversation import read


def demo_brain(request: Json) -> Answer:
    conversation = read(request)
    if coder.recognises(conversation) and not conversation.wants_summary:
        return coder.next_step(conversation)
    script = next((script for script in (review, audit, night_round) if script.recognises(conversation)), tour)
    if conversation.wants_summary:
        return Answer(script.summarise(conversation))
    answer: Answer = script.next_step(conversation)
    return answer
