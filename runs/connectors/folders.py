"""The folder that file tools work in, and the one door through which a path enters it."""

import fnmatch
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from runs.connectors.calls import Call, Failure
from runs.connectors.declared import Files
from runs.connectors.variables import filled

# Listed, and entered only when asked for by name.
BULKY = ("__pycache__", "node_modules", ".venv")


@dataclass(frozen=True)
class Folder:
    root: Path
    exclude: tuple[str, ...]

    @classmethod
    def of(cls, declared: Files, call: Call) -> "Folder":
        path = Path(filled(declared.path)).expanduser()
        if not path.is_absolute():
            raise Failure(f"{declared.path} must be an absolute path, and is {str(path)!r}.")
        root = Path(os.path.realpath(path))
        if declared.input:
            if declared.input not in call.inputs:
                raise Failure(f"The input {declared.input} names the folder to work in, and it was not given.")
            root = cls(root, declared.exclude).find(call.inputs[declared.input])
        if not root.is_dir():
            raise Failure(f"{root} is not a folder on this machine.")
        return cls(root, declared.exclude)

    def find(self, path: str) -> Path:
        """Where the path really leads, links followed. It need not exist."""
        real = Path(os.path.realpath(self.root / path))
        # At a loop of links realpath gives up, and leaves the links after it unresolved.
        if not real.is_relative_to(self.root) or os.path.realpath(real) != str(real):
            raise Failure(f"{path} is outside the folder.")
        if any(map(self.excludes, real.relative_to(self.root).parts)):
            raise Failure(f"{path} is excluded from this folder's tools.")
        return real

    def excludes(self, name: str) -> bool:
        # In any case, as some file systems ignore it.
        return any(fnmatch.fnmatchcase(name.lower(), pattern.lower()) for pattern in self.exclude)

    def name_of(self, path: Path) -> str:
        return os.fsencode(path.relative_to(self.root)).decode(errors="backslashreplace")

    def walk(self, start: Path, depth: int) -> Iterator[Path]:
        """In order of name, and never through a link."""
        for path in sorted(start.iterdir()):
            if self.excludes(path.name):
                continue
            yield path
            if depth > 1 and path.name not in BULKY and is_plain_folder(path) and os.access(path, os.R_OK | os.X_OK):
                yield from self.walk(path, depth - 1)


def is_plain_folder(path: Path) -> bool:
    return not path.is_symlink() and path.is_dir()
