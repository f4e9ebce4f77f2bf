"""Commands for writing an agent."""

import shlex
import shutil
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import click
from msgspec.structs import replace

from access.errors import BadInput
from access.ids import new_id
from agentops.cli.driving import input_option, named_values
from agentops.cli.output import json_option, note, print_bytes, print_json, report, wants_json
from agentops.demo.seed import EXAMPLES
from compaction.messages import as_text
from runs.agents.definition import RETRY_REASON
from runs.agents.files import write_files
from runs.agents.folder import read_folder
from runs.agents.inputs import check_inputs
from runs.tools.arguments import parse_arguments
from runs.tools.processes import CallContext, ToolPool

STARTER_WRITTEN = """\
Wrote an agent to {folder}. Edit agent.toml, instructions.md and tools.py, and run it:

  agentops run {quoted} --goal "What do customers complain about most?"

That needs DEEPSEEK_API_KEY. Without a key, add --stand-in to try it on a scripted model,
which calls each tool once, for real, with made-up arguments."""
CODER_WRITTEN = """\
Wrote a coding agent to {folder}, with a failing test in its folder "project". Run it:

  agentops run {quoted} --goal "Make the tests pass."

That needs DEEPSEEK_API_KEY. Without a key, add --stand-in to watch a scripted model mend it.
The agent edits the real files, and its commands are in no sandbox, so each waits for your approval."""

folder_argument = click.argument("folder", type=click.Path(path_type=Path))


@click.command()
@folder_argument
@click.option("--coding", is_flag=True, help="Write a coding agent, with a small project to mend.")
@json_option
def init(folder: Path, coding: bool) -> None:
    starter = EXAMPLES / ("coder" if coding else "starter")
    if taken := [path.name for path in starter.iterdir() if (folder / path.name).exists()]:
        raise BadInput(f"{folder} already has {', '.join(sorted(taken))}; nothing was written. Name a new folder.")
    try:
        shutil.copytree(
            starter,
            folder,
            ignore=shutil.ignore_patterns("__pycache__"),
            copy_function=shutil.copyfile,
            dirs_exist_ok=True,
        )
    except OSError as error:
        raise BadInput(f"{folder} cannot be written: {error.strerror or error}.") from None
    wording = CODER_WRITTEN if coding else STARTER_WRITTEN
    report({"folder": str(folder)}, wording.format(folder=folder, quoted=shlex.quote(str(folder))))


@click.command()
@folder_argument
@click.argument("name")
@click.argument("arguments", metavar="[ARGS]", default="{}")
@input_option
@json_option
def tool(folder: Path, name: str, arguments: str, inputs: tuple[str, ...]) -> None:
    """Call one tool as a run would, with ARGS as a JSON object. Its effect is real, and nothing is recorded."""
    agent = read_folder(folder)
    definition = agent.definition
    if name not in definition.tools:
        raise BadInput(f"{folder} has no tool {name!r}. It has: {', '.join(definition.tools) or 'none'}.")
    parsed = parse_arguments(definition.tools[name], arguments)
    parsed.pop(RETRY_REASON, None)
    # A tool that does not read the run's inputs can be tried without them.
    optional = {key: replace(declared, required=False) for key, declared in definition.inputs.items()}
    values = check_inputs(replace(definition, inputs=optional), named_values(inputs))
    context = CallContext(new_id("try"), values, new_id("key"))
    with tempfile.TemporaryDirectory() as copy:
        write_files(agent.files, Path(copy))
        with closing(ToolPool(Path(copy), definition)) as pool:
            outcome = pool.call(definition.tools[name], parsed, context)
    if wants_json():
        print_json({"outcome": outcome.kind, "output": as_text(outcome.content), "trace": outcome.trace})
    elif outcome.kind == "ok":
        print_bytes([outcome.content])
    else:
        note(f"{name} failed: {as_text(outcome.content)}\n{outcome.trace}".rstrip())
    sys.exit(0 if outcome.kind == "ok" else 1)
