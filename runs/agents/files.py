"""Which of a folder's files belong to the agent."""

import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from access.errors import BadInput
from runs.agents.wording import fault_at

# Every version stores all of them, and every worker unpacks them.
MAX_FILES = 2000
MAX_BYTES = 50 * 2**20
LEFT_OUT = ("__pycache__", "node_modules")
ADVICE = "Keep large data outside the folder, and give tools its path in an input or an environment variable."


def collect_files(folder: Path) -> dict[str, bytes]:
    """Both limits are checked before anything is read."""
    try:
        sizes: dict[Path, int] = {}
        total = 0
        for count, path in enumerate(walk(folder, (folder.resolve(),)), 1):
            if count > MAX_FILES:
                raise BadInput(f"{folder} holds more than {MAX_FILES} files and folders. {ADVICE}")
            if path.is_file():
                sizes[path] = path.stat().st_size
                total += sizes[path]
            if total > MAX_BYTES:
                largest = max(sizes, key=sizes.__getitem__).relative_to(folder)
                raise BadInput(f"{folder} holds more than {MAX_BYTES // 2**20} MB, with {largest}. {ADVICE}")
        return {path.relative_to(folder).as_posix(): path.read_bytes() for path in sizes}
    except OSError as error:
        raise fault_at(Path(error.filename or folder), None, f"cannot be read: {error.strerror}.") from None


def walk(folder: Path, ancestors: tuple[Path, ...]) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        if is_left_out(path):
            continue
        if not is_utf8(path.name):
            raise fault_at(folder, None, f"the name {os.fsencode(path.name)!r} is not UTF-8. Rename it.")
        if path.is_symlink():
            check_link(path, ancestors)
        yield path
        if path.is_dir():
            yield from walk(path, (*ancestors, path.resolve()))


def is_left_out(path: Path) -> bool:
    if path.name.startswith(".") or path.name in LEFT_OUT:
        return True
    if not path.is_dir():
        return False
    # Our own data holds the secret key, and changes with every run.
    home = os.environ.get("AGENTOPS_HOME")
    is_home = home is not None and path.resolve() == Path(home).expanduser().resolve()
    return is_home or (path / "pyvenv.cfg").exists() or (path / "conda-meta").is_dir()


def is_utf8(name: str) -> bool:
    return name.encode(errors="replace").decode() == name


def check_link(link: Path, ancestors: tuple[Path, ...]) -> None:
    if not link.exists():
        raise fault_at(link, None, f"this link leads to {link.readlink()}, which does not exist.")
    target, root = link.resolve(), ancestors[0]
    if not target.is_relative_to(root):
        raise fault_at(link, None, f"this link leads outside the agent's folder, to {target}. Copy it in instead.")
    if target in ancestors:
        raise fault_at(link, None, "this link leads to a folder that contains it.")
    if any(part.startswith(".") for part in target.relative_to(root).parts):
        raise fault_at(link, None, f"this link leads to {target}, and hidden files are never stored.")


def write_files(files: dict[str, bytes], folder: Path) -> None:
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        # Whole or not at all, as another worker may be reading it; read-only, as runs share it.
        with tempfile.NamedTemporaryFile(dir=path.parent, prefix=".", delete=False) as file:
            file.write(content)
        Path(file.name).chmod(0o555 if content.startswith(b"#!") else 0o444)
        Path(file.name).replace(path)
