"""Imported by the process that commands are forked from. None of the product is here: each command loads its own."""

import gc
from importlib import import_module

from django.conf import settings

_LIBRARIES = """
    click filelock httpcore2 jsonschema msgspec openai psutil psycopg psycopg_pool zstandard
    django.contrib.auth.hashers django.contrib.auth.password_validation django.core.management
    django.db.backends.postgresql.base django.db.backends.sqlite3.base django.db.migrations.executor
    django.db.models.sql.compiler django.template.loader django.urls django.utils.log
"""
for _name in _LIBRARIES.split():
    import_module(_name)
assert not settings.configured
# Otherwise each fork's first collection would copy every page that holds an object.
gc.freeze()
gc.set_threshold(20_000)
