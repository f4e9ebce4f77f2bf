from contextlib import ExitStack

import openai
import pytest

from agentops.demo.standin import StandIn


@pytest.fixture
def serve():
    """Starts a stand-in and returns it with a real client that never retries."""
    with ExitStack() as stack:

        def start(*brain, **options):
            server = stack.enter_context(StandIn(*brain, keep_requests=True, **options))
            client = openai.OpenAI(base_url=server.url, api_key=server.api_key, max_retries=0, timeout=10)
            return server, stack.enter_context(client)

        yield start
