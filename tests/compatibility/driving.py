"""Commands in this process, and a stand-in model that follows the plans stored with a release."""

import json
import os
from contextlib import contextmanager

from click.testing import CliRunner

from agentops.cli.main import main
from agentops.demo.standin import Answer, Call, StandIn


def command(*arguments, code=0):
    done = CliRunner().invoke(main, [*arguments, "--json"], catch_exceptions=False)
    assert done.exit_code == code, f"`agentops {' '.join(arguments)}` exits with {done.exit_code}: {done.output}"
    return json.loads(done.stdout) if done.stdout else None


@contextmanager
def following(plans):
    """A goal's first word names its plan: a tool and its arguments for each step. Each reply says where it is."""
    from tests.support.agents import is_summary_request

    def brain(request):
        if is_summary_request(request):
            return Answer("Worked through the tables.")
        messages = request["messages"]
        said = [it["content"].split() for it in messages if it["role"] == "assistant" and it["content"]]
        places = [(words[1], int(words[2])) for words in said if words[0] == "Plan"]
        name, done = places[-1] if places else (next(it for it in messages if it["role"] == "user")["content"], 0)
        name = name.split()[0]
        if done >= len(plans[name]):
            return Answer("All done.", "Nothing is left.")
        return Answer(f"Plan {name} {done + 1}", "The next step.", [Call(*plans[name][done])])

    with StandIn(brain) as model:
        os.environ.update(DEEPSEEK_BASE_URL=model.url, DEEPSEEK_API_KEY=model.api_key)
        yield model
