"""The routes that test_access.py tries. Each module here declares an area's, with `routes(lab, run) -> Routes`.

`run` is a run of the agent `clerk`, with a call in doubt. No module may append to it.
"""

import pkgutil
from dataclasses import dataclass, field, fields
from importlib import import_module


@dataclass
class Routes:
    # Pages that every workspace has.
    shared: list[str] = field(default_factory=list)
    # Pages of one thing, which any member of its workspace reads.
    reads: list[str] = field(default_factory=list)
    # Changes to one thing, by the least role that may make them.
    corrections: list[str] = field(default_factory=list)
    writes: list[str] = field(default_factory=list)
    admin_writes: list[str] = field(default_factory=list)
    # An operator's changes, at addresses that every workspace has.
    shared_writes: list[str] = field(default_factory=list)
    # Pages that only an operator opens.
    forms: list[str] = field(default_factory=list)
    # Pages that only an admin opens, and an admin's changes, at addresses that every workspace has.
    admin_pages: list[str] = field(default_factory=list)
    admin_shared_writes: list[str] = field(default_factory=list)
    # Pages of one thing that only an admin opens.
    admin_reads: list[str] = field(default_factory=list)
    # Routes for which nobody signs in.
    public: list[str] = field(default_factory=list)
    # WebSockets of one thing, to which any member of its workspace listens.
    sockets: list[str] = field(default_factory=list)
    # What is posted to each of the area's routes.
    form: dict = field(default_factory=dict)
    posted: dict[str, dict] = field(default_factory=dict)


def every_route(lab, run):
    every = Routes()
    for module in pkgutil.iter_modules(__path__):
        area = import_module(f"{__name__}.{module.name}").routes(lab, run)
        for kind in fields(Routes):
            if isinstance(paths := getattr(area, kind.name), list):
                getattr(every, kind.name).extend(paths)
                every.posted |= dict.fromkeys(paths, area.form)
    return every


def route_names(patterns):
    for pattern in patterns:
        yield from route_names(pattern.url_patterns) if hasattr(pattern, "url_patterns") else [pattern.name]
