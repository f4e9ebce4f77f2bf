from decimal import Decimal

import msgspec
import pytest

from access.errors import BadInput
from runs.agents.definition import ContextSettings, Definition, Input, Limits
from runs.agents.folder import read_folder
from tests.support.agents import write_agent
from tests.support.folders import HEAD, write_folder

TOOL = '[tools.pay]\npython = "tools.py:pay"\neffect = "once"\n'
CODE = {"tools.py": 'def pay(amount: int):\n    "Pays."\ndef paid(amount): ...\n'}
EVERY_KEY = f"""{HEAD}name = "Café"
description = "Closes the “month”."
rules = ["Never write to the ledger."]
thinking = "max"
max_output_tokens = 1000
model_timeout_seconds = 1.5
env = ["BANK_KEY"]
[inputs.day]
type = "date"
default = 2026-07-01
[inputs.rate]
type = "number"
choices = [0.5, 1]
[limits]
steps = 7
cost_usd = 0.10
[context]
policy = "full"
budget_tokens = 8_000
summary_model = "deepseek-pro"
{TOOL}check = "./tools.py:paid"
timeout_seconds = 5
description = "Sends money."
approval = false
"""


def test_every_key_is_read_and_survives_storage(tmp_path):
    definition = read_folder(write_folder(tmp_path, EVERY_KEY, CODE)).definition
    assert (definition.name, definition.instructions, definition.thinking) == ("Café", "Be brief.\n", "max")
    assert definition.limits == Limits(steps=7, tool_calls=70, cost_usd=Decimal("0.10"))
    assert definition.context == ContextSettings(policy="full", budget_tokens=8000, summary_model="deepseek-pro")
    assert definition.inputs == {
        "day": Input("date", required=False, default="2026-07-01"),
        "rate": Input("number", choices=(0.5, 1)),
    }
    pay = definition.tools["pay"]
    assert (pay.description, pay.check, pay.timeout_seconds) == ("Sends money.", "tools.py:paid", 5)
    assert msgspec.json.decode(msgspec.json.encode(definition), type=Definition) == definition


def test_two_keys_are_enough(tmp_path):
    folder = write_folder(tmp_path / "closer")
    expected = Definition(name="closer", model="deepseek-flash", instructions="Be brief.\n")
    assert read_folder(folder).definition == read_folder(folder / "agent.toml").definition == expected


@pytest.mark.parametrize(("written", "meant"), [("false", "off"), ('"none"', "off"), ('"medium"', "high")])
def test_thinking_takes_aliases(tmp_path, written, meant):
    assert read_folder(write_folder(tmp_path, f"{HEAD}thinking = {written}")).definition.thinking == meant


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-32"])
def test_files_saved_on_windows_read_the_same(tmp_path, encoding):
    manifest = HEAD + 'description = """Zoë\nsays"""\n'
    saved = {"instructions.md": "“One”\r\nTwo\r\n".encode(encoding)}
    definition = read_folder(write_folder(tmp_path, manifest.replace("\n", "\r\n").encode(encoding), saved)).definition
    assert (definition.description, definition.instructions) == ("Zoë\nsays", "“One”\nTwo\n")


@pytest.mark.parametrize(
    ("rest", "line", "words"),
    [
        ('thinkng = "low"', 3, "Did you mean 'thinking'?"),
        ('thinking = "hihg"', 3, "Did you mean 'high'?"),
        ('description = """\n[limits]\nsteps = 0\n"""\n[limits]\nsteps = 0', 8, "'steps' in [limits] must be a whole"),
        ("limits.stepz = 3", 3, "Did you mean 'steps'?"),
        ("\ncontext = { budget_tokens = 499 }", 4, "from 500 to 1048576"),
        ("[context]\nbudget_tokens = 64.000", 4, "whole number"),
        ('[context]\npolicy = "nonsense"', 4, "nonsense"),
        ('[limits]\nsteps = 5\nrules = ["a"]', 5, "move it above the first [table]"),
        ('[tools]\nrules = ["a"]', 4, "move it above the first [table]"),
        ("steps = 5", 3, "belongs under [limits]"),
        ('[limits]\nsteps = "5"', 4, "without quotes"),
        ("[limits]\nsteps = true", 4, "not true"),
        ("[limits]\ncost_usd = nan", 4, "number of dollars"),
        ("[limits]\ncost_usd = 2,50", 4, "plainly"),
        ("max_output_tokens = 393217", 3, "from 1 to 393216"),
        ('rules = "one"', 3, "must be a list"),
        ('rules = [\n"one",\n', 3, "not valid TOML"),
        ('env = ["KEY=secret"]', 3, "only the name"),
        ("```", 3, "Markdown fence"),
        ("name = “closer”", 3, "straight quotes"),
        ('name\u00a0= "closer"', 3, "NO-BREAK SPACE"),
        ('model = "again"', 3, "set earlier"),
        ('interpreter = "no-such-python"', 3, "not on PATH"),
        ('[inputs.n]\ntype = "integer"\ndefault = "x"', 5, "whole number"),
        ('[inputs.n]\nchoices = ["a"]\ndefault = "b"', 5, "one of a"),
        ('[[tools]]\npython = "tools.py:pay"', 3, "single square brackets"),
        (TOOL + 'check = "paid"', 6, "tools.py:function"),
        (TOOL.replace('effect = "once"', ""), 3, "'effect' is missing in [tools.pay]"),
        (TOOL.replace("tools.py", "tool.py"), 4, "Did you mean 'tools.py'?"),
        (TOOL.replace("tools.py", "../tools.py"), 4, "inside the agent's folder"),
        (TOOL.replace("tools.pay", 'tools."pay now"'), 3, "letters, digits"),
        (TOOL.replace("tools.pay", "tools." + "x" * 65), 3, "1 to 64"),
        (TOOL.replace("tools.pay", "tools.read_evidence"), 3, "built-in"),
        pytest.param("".join(TOOL.replace("s.pay", f"s.t{n}") for n in range(111)), 333, "110 tools", id="111 tools"),
    ],
)
def test_a_fault_names_file_line_and_cause(tmp_path, rest, line, words):
    with pytest.raises(BadInput) as caught:
        read_folder(write_folder(tmp_path, HEAD + rest, CODE))
    assert str(caught.value).startswith(f"{tmp_path}/agent.toml, line {line}: ")
    assert words in str(caught.value)


def test_a_required_key_below_a_table_is_reported_where_it_is(tmp_path):
    with pytest.raises(BadInput, match=r"line 2: .*top-level key"):
        read_folder(write_folder(tmp_path, "[limits]\n" + HEAD))


def test_instructions_in_a_legacy_encoding_are_not_guessed(tmp_path):
    with pytest.raises(BadInput, match=r"instructions\.md, line 2: .*Save the file as UTF-8"):
        read_folder(write_folder(tmp_path, files={"instructions.md": "One\n“Two”".encode("cp1252")}))


def test_empty_instructions_are_refused(tmp_path):
    with pytest.raises(BadInput, match=r"instructions\.md: the file is empty"):
        read_folder(write_folder(tmp_path, files={"instructions.md": "\n"}))


@pytest.mark.parametrize(
    ("agent", "words"),
    [
        ({"tools": {"pay": 'key = ["invoce"]'}}, "not an argument of pay. Did you mean 'invoice'"),
        ({"tools": {"pay": 'key = ["amount"]'}}, "which a call may leave out"),
        ({"tools": {"pay": 'grounded = ["iban"]'}}, "'grounded' names 'iban'"),
        ({"tools": {"write": 'unique = "agent"'}}, "'unique' is for tools"),
        ({"tools": {"look": 'show = ["a[?b]"]'}}, "must be a JSON path"),
        ({"tables": '[phases.one]\ntools = ["lok"]'}, "Did you mean 'look'"),
        ({"tables": '[guides.x]\nfile = "gone.md"\ndescription = "X"'}, "not among the agent's files"),
        (
            {"tables": '[guides.x]\nfile = "tools.py"\ndescription = "X"\n[context]\nbudget_tokens = 500'},
            "a guide may take 125",
        ),
        ({"tables": "[context]\nrules_tokens = 3"}, "their slot .rules_tokens. holds 3"),
        ({"tables": '[context]\npolicy = "my.module:Mine"'}, "cannot be imported"),
    ],
)
def test_a_mistake_in_the_keys_for_context_and_guards_is_named_with_its_line(tmp_path, agent, words):
    with pytest.raises(BadInput, match=rf"agent\.toml, line \d+.*{words}"):
        read_folder(write_agent(tmp_path / "clerk", **agent))
