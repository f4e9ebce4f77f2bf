"""Agent folders written on the fly."""

import re
import textwrap

HEAD = 'model = "deepseek-flash"\ninstructions = "instructions.md"\n'


def write_folder(folder, manifest=HEAD, files=()):
    for name, content in {"agent.toml": manifest, "instructions.md": "Be brief.\n", **dict(files)}.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else textwrap.dedent(content).encode())
    return folder


def write_tools(folder, code, settings="", files=()):
    """An agent whose tools are the public top-level functions in `code`."""
    names = re.findall(r"^(?:async )?def ([a-z]\w*)", textwrap.dedent(code), re.MULTILINE)
    tables = "".join(f'[tools.{name}]\npython = "tools.py:{name}"\neffect = "once"\n' for name in names)
    return write_folder(folder, f"{HEAD}{settings}\n{tables}", {"tools.py": code, **dict(files)})
