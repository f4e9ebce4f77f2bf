import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import msgspec
import psutil
import pytest

from access.errors import BadInput
from runs.agents.definition import Definition
from runs.tools import processes
from runs.tools.arguments import normalised, parse_arguments
from tests.support.agents import wait_until

SERVER = Path(__file__).with_name("mcp_server.py")
PLAIN_SERVER = Path(__file__).with_name("plain_mcp_server.py")
TOKEN = "shop-secret-0123"
TOOLS = """
[tools.order]
mcp = "shop:place_order"
effect = "once"
idempotency_argument = "request_id"
[tools.act]
mcp = "shop"
effect = "once"
"""


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.fixture(scope="module")
def over_stdio(connect):
    server = f'[mcp.shop]\ncommand = "{sys.executable}"\nargs = ["server.py"]\nenv = ["SHOP_TOKEN"]'
    # The agent's interpreter is for its own functions, and need not have the SDK.
    top = 'interpreter = "/bin/sh"\nenv = ["OTHER"]\n'
    return connect(top + server + TOOLS, {"server.py": SERVER.read_bytes()}, SHOP_TOKEN=TOKEN, OTHER="x")


@pytest.fixture(scope="module")
def over_http(connect):
    with subprocess.Popen([sys.executable, SERVER, "http"], stdout=subprocess.PIPE, env={}) as server:
        try:
            url = f"http://127.0.0.1:{int(server.stdout.readline())}/mcp"
            table = f'[mcp.shop]\nurl = "{url}"\nheaders = {{ Authorization = "Bearer ${{SHOP_TOKEN}}" }}'
            yield connect(table + TOOLS, SHOP_TOKEN=TOKEN)
        finally:
            server.kill()


@pytest.fixture(params=["over_stdio", "over_http"])
def agent(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="module")
def plain(connect):
    table = f'[mcp.old]\ncommand = "{sys.executable}"\nargs = ["{PLAIN_SERVER}"]\n'
    return connect(table + '[tools.act]\nmcp = "old"\neffect = "once"')


def test_the_version_keeps_the_servers_schema_and_our_effect(agent):
    order, stored = agent.tools["order"], msgspec.json.encode(agent.definition)
    assert (order.description, order.effect, order.source) == (
        "Places an order.",
        "once",
        "MCP server shop: place_order",
    )
    assert (list(order.parameters["properties"]), order.parameters["required"]) == (["lines"], ["lines"])
    assert msgspec.json.decode(stored, type=Definition) == agent.definition
    assert "SHOP_TOKEN" in agent.definition.env
    assert TOKEN.encode() not in stored
    with pytest.raises(BadInput, match=r"lines\.0\.count"):
        parse_arguments(order, '{"lines": [{"sku": "a", "count": "many"}]}')
    assert normalised(order, {"lines": [{"sku": "a", "count": 1}]}) == normalised(order, {"lines": [{"sku": "a"}]})


def test_calls_share_a_session_and_carry_our_key(agent):
    first, second = (agent.call("order", lines=[{"sku": "a", "count": count}]) for count in (2, 3))
    assert (first.kind, first.media_type) == ("ok", "application/json")
    assert json.loads(second.content) == {"number": 2, "items": 3, "request": "key-1"}
    picture = agent.call("act", how="picture")
    assert (picture.content, picture.media_type) == (b"\x89PNG\0", "image/png")


def test_a_refusal_is_a_permanent_failure_without_the_secret(agent):
    outcome = agent.call("act", how="refuse")
    assert (outcome.kind, outcome.passing, outcome.in_doubt) == ("raised", False, False)
    assert b"${SHOP_TOKEN} is not allowed" in outcome.content


def test_a_server_gets_only_its_own_variables(over_stdio):
    assert b"OTHER" not in over_stdio.call("act", how="env").content.split()


def test_a_crash_of_the_server_shows_its_last_words_without_the_secret(over_stdio):
    outcome = over_stdio.call("act", how="crash")
    assert outcome.kind == "crashed"
    assert outcome.content.endswith(b"fatal: ${SHOP_TOKEN}")


def test_a_remote_server_that_hangs_costs_one_call(over_http):
    assert over_http.call("act", timeout_seconds=0.2, how="hang").kind == "timeout"


def test_a_server_that_died_while_idle_is_replaced_before_the_call(plain):
    pid = int(plain.call("act", how="pid").content)
    psutil.Process(pid).kill()
    wait_until(lambda: is_gone(pid))
    assert int(plain.call("act", how="pid").content) != pid


def test_only_an_error_that_may_follow_the_effect_is_in_doubt(plain):
    internal, unknown = (plain.call("act", how=how) for how in ("internal", "unknown"))
    assert (internal.kind, internal.in_doubt, unknown.kind, unknown.in_doubt) == ("raised", True, "raised", False)


def test_runs_do_not_share_a_session_and_few_are_kept(plain, monkeypatch):
    monkeypatch.setattr(processes, "MAX_IDLE_SESSIONS", 1)
    pid = int(plain.call("act", how="pid").content)
    other = plain.pool.call(plain.tools["act"], {"how": "pid"}, replace(plain.context, run_id="run-2"))
    assert int(other.content) != pid
    wait_until(lambda: is_gone(pid))


def test_an_endless_message_costs_one_call_and_ends_the_server(plain):
    context = replace(plain.context, run_id="run-2")
    pid, outcome = (plain.pool.call(plain.tools["act"], {"how": how}, context) for how in ("pid", "flood"))
    assert (outcome.kind, b"MB of memory" in outcome.content) == ("crashed", True)
    wait_until(lambda: is_gone(int(pid.content)))


def test_deploying_names_the_line_of_a_server_that_does_not_start(connect):
    table = '[mcp.shop]\nargs = ["-c", "echo no config >&2"]\ncommand = "sh"'
    with pytest.raises(BadInput, match=r"(?s)line 5: The MCP server shop could not be started.*no config"):
        connect(table + TOOLS)
