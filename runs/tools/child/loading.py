"""Finds `file.py:function` in the agent's folder."""

from __future__ import annotations

import difflib
import functools
import importlib
import importlib.util
import inspect
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any

from .failures import Unusable


class FolderFirst:
    """Python prefers any installed package to a folder without `__init__.py`, so our `evidence` would hide theirs."""

    def __init__(self, folder: str) -> None:
        self.folder = folder

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name in ("access", "agentops", "compaction", "evidence", "runs"):
            return PathFinder.find_spec(name, [self.folder])
        return None


def import_from_folder_first(folder: str) -> None:
    sys.path.insert(0, folder)
    sys.meta_path.insert(0, FolderFirst(folder))


def load_function(folder: str, source: str) -> Callable[..., Any]:
    file, _, name = source.rpartition(":")
    module = load_module(folder, file)
    function: Callable[..., Any] | None = getattr(module, name, None)
    if function is None:
        functions = [key for key, value in vars(module).items() if inspect.isfunction(value)]
        close = difflib.get_close_matches(name, functions, n=1)
        raise Unusable(f"{file} has no function '{name}'." + (f" Did you mean '{close[0]}'?" if close else ""))
    if not callable(function):
        raise Unusable(f"'{name}' in {file} is a {type(function).__name__}, not a function.")
    return function


@functools.cache
def load_module(folder: str, file: str) -> ModuleType:
    path = Path(folder, file)
    if not path.is_file():
        raise Unusable(f"{file} is not in the agent's folder.")
    if str(path.parent) not in sys.path:
        sys.path.insert(1, str(path.parent))
    parts = Path(file).with_suffix("").parts
    if all(part.isidentifier() for part in parts) and leads_into(folder, parts[0]):
        # By its own name, so that a sibling that imports it shares its state.
        module = importlib.import_module(".".join(parts))
        if module.__file__ == str(path):
            return module
    name = "_agent_" + "_".join(parts).replace(".", "_")
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None
    assert spec.loader is not None
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def leads_into(folder: str, name: str) -> bool:
    try:
        spec = importlib.util.find_spec(name)
    except ValueError:
        return False
    places = [spec.origin, *(spec.submodule_search_locations or ())] if spec else []
    return any(place and Path(place).is_relative_to(folder) for place in places)
