"""Imported by the process that workers are forked from, so that none pays for imports. It connects to nothing."""

import gc
from importlib import import_module

import django
from django.db import connection

django.setup()
for _name in ("benchmarks.chaos.worker", "runs.engine.client", "httpcore2", "jsonschema"):
    import_module(_name)
connection.ops.compiler("SQLCompiler")  # Loads the backend.
# Otherwise each fork's first collection would copy every page that holds an object.
gc.freeze()
