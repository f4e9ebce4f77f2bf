"""Reads an agent's folder into the definition and files that make up a version."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

import msgspec

from access.errors import BadInput
from compaction.tokens import estimate
from runs.agents import teamwork
from runs.agents.conditions import parse_condition
from runs.agents.definition import PLACEHOLDER, Approval, Definition, Guide, Tool
from runs.agents.document import Document, KeyPath
from runs.agents.files import collect_files
from runs.agents.manifest import read_manifest
from runs.agents.schemas import describe_tools
from runs.agents.servers import with_found_command
from runs.agents.text import decode_text
from runs.agents.wording import did_you_mean, fault_at, shown
from runs.connectors.declared import Sql

MANIFEST = "agent.toml"


@dataclass(frozen=True)
class Folder:
    definition: Definition
    files: dict[str, bytes]


def read_folder(path: Path) -> Folder:
    """`path` is the folder or its `agent.toml`. Every fault is a BadInput that names file, line and cause."""
    folder = find_folder(path)
    files = collect_files(folder)
    document = Document(folder / MANIFEST, decode_text(folder / MANIFEST, files[MANIFEST]))
    written = read_manifest(document, folder.resolve().name)

    def text_of(key: KeyPath, name: str) -> str:
        require_file(document, key, name, files)
        if not (text := decode_text(folder / name, files[name])).strip():
            raise fault_at(folder / name, None, f"the file is empty. Write the agent's {key[-1]} in it.")
        return text

    instructions = text_of(("instructions",), written.instructions)
    for tool in written.tools.values():
        for key, source in (("python", tool.python), ("check", tool.check)):
            if source:
                require_file(document, ("tools", tool.name, key), source.rpartition(":")[0], files)
        if isinstance(tool.connector, Sql):
            require_database(document, tool.connector, files)
    definition = msgspec.structs.replace(
        teamwork.load_files(document, written, text_of),
        instructions=instructions,
        tools={name: with_found_command(document, tool, files) for name, tool in written.tools.items()},
        guides={name: load_guide(document, name, written, files) for name in written.guides},
        interpreter=written.interpreter and find_interpreter(document, written.interpreter),
    )
    tools = describe_tools(document, definition, files)
    for tool in tools.values():
        require_arguments(document, tool)
        teamwork.require_fitting_undo(document, tool, tools)
    return Folder(msgspec.structs.replace(definition, tools=tools), files)


def load_guide(document: Document, name: str, written: Definition, files: dict[str, bytes]) -> Guide:
    guide, key = written.guides[name], ("guides", name, "file")
    require_file(document, key, guide.text, files)
    text = decode_text(document.file.parent / guide.text, files[guide.text])
    if (tokens := estimate(text)) > (most := written.context.budget_tokens // 4):
        raise document.fault(
            key,
            f"{guide.text} has about {tokens:,} tokens; a guide may take {most:,}, a quarter of the budget.",
        )
    return Guide(guide.description, text)


def require_database(document: Document, database: Sql, files: dict[str, bytes]) -> None:
    """For a SQLite file that is part of the version. Any other is looked for where the tool runs."""
    if not database.sqlite or database.sqlite.startswith(("/", "~")) or database.variables:
        return
    key, name = ("sql", database.name, "sqlite"), os.path.normpath(database.sqlite)
    require_file(document, key, name, files)
    if not files[name].startswith(b"SQLite format 3\0"):
        raise document.fault(key, f"{name} is not a SQLite database.")
    if files.get(f"{name}-wal"):
        raise document.fault(key, f"{name} has changes in {name}-wal. Close the programs that have it open.")


def require_arguments(document: Document, tool: Tool) -> None:
    arguments = tool.parameters.get("properties", {})
    rule = tool.approval or Approval()
    in_rule = [*(parse_condition(text).argument for text in rule.when), *PLACEHOLDER.findall(rule.preview)]
    for key, names in (("key", tool.key), ("grounded", tool.grounded), ("approval", in_rule)):
        for name in names:
            if name not in arguments:
                cause = f"'{key}' names {shown(name)}, which is not an argument of {tool.name}."
                raise document.fault(("tools", tool.name, key), cause + did_you_mean(name, arguments))
    if optional := [name for name in tool.key if name not in tool.parameters.get("required", ())]:
        raise document.fault(
            ("tools", tool.name, "key"), f"'key' names {shown(optional[0])}, which a call may leave out."
        )


def find_folder(path: Path) -> Path:
    try:
        if not path.exists():
            raise BadInput(f"{path} does not exist.")
        if not path.is_dir() and path.name != MANIFEST:
            raise BadInput(f"{path} is neither an agent's folder nor its {MANIFEST}.")
        folder = path if path.is_dir() else path.parent
        names = [entry.name for entry in folder.iterdir() if entry.is_file()]
    except OSError as error:
        raise fault_at(path, None, f"cannot be read: {error.strerror}.") from None
    if MANIFEST not in names:
        close = [name for name in names if did_you_mean(name, [MANIFEST])]
        hint = f" Rename '{close[0]}'?" if close else " `agentops init FOLDER` makes an agent to start from."
        raise BadInput(f"{folder} has no {MANIFEST}.{hint}")
    return folder


def require_file(document: Document, key: KeyPath, name: str, files: dict[str, bytes]) -> None:
    if name in files:
        return
    if os.path.isfile(document.file.parent / name):  # noqa: PTH113 (Path.is_file raises on a name that is too long)
        hint = " Hidden files and virtual environments are left out."
    else:
        hint = did_you_mean(name, files) or (" Put the text in a file, and give its name here." if " " in name else "")
    raise document.fault(key, f"'{key[-1]}' names {shown(name)}, which is not among the agent's files.{hint}")


def find_interpreter(document: Document, name: str) -> str:
    # Links are not resolved: a virtual environment's python is a link, and its target has none of the packages.
    expanded = os.path.expanduser(name)  # noqa: PTH111 (Path.expanduser raises on an unknown user)
    place = str(document.file.parent.resolve() / expanded)
    if found := shutil.which(place if "/" in name else name):
        return os.path.normpath(Path(found).absolute())
    if shutil.which(f"{place}/bin/python"):
        cause = f"is a folder. Did you mean '{name.rstrip('/')}/bin/python'?"
    else:
        cause = f"is not an executable file (looked at {place})." if "/" in name else "is not on PATH."
    raise document.fault(("interpreter",), f"the interpreter {shown(name)} {cause}")
