"""Clean databases, without the price of Django's flush or of migrating for every test."""

import os
import shutil
import uuid
from urllib.parse import urlsplit

import psycopg
from django.apps import apps
from django.db import connection, transaction

# PostgreSQL checks the foreign keys of each deleted row, which for many costs more than a TRUNCATE.
_MANY_ROWS = 2000


def empty_tables():
    """Unlike `flush`, it does not write Django's content types and permissions again, which nothing here reads."""
    tables = [connection.ops.quote_name(model._meta.db_table) for model in apps.get_models(include_auto_created=True)]
    with connection.constraint_checks_disabled(), transaction.atomic(), connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            for table in tables:
                cursor.execute(f"DELETE FROM {table}")
            return
        cursor.execute("SELECT " + " + ".join(f"(SELECT count(*) FROM {table})" for table in tables))
        if cursor.fetchone()[0] > _MANY_ROWS:
            cursor.execute(f"TRUNCATE {', '.join(tables)}")
        else:
            cursor.execute("; ".join(f"DELETE FROM {table}" for table in tables))


class InstallDatabase:
    """The database of one home: a file in it, or a new database on the server of TEST_DATABASE_URL."""

    def __init__(self, home, template=None):
        self.file = home / "agentops.sqlite3"
        self.url = ""
        self._name = f"install_{uuid.uuid4().hex}"
        if server := os.environ.get("TEST_DATABASE_URL"):
            _on_server(f"CREATE DATABASE {self._name}" + (f" TEMPLATE {template._name}" if template else ""))
            self.url = urlsplit(server)._replace(path=self._name).geturl()
        elif template:
            home.mkdir(mode=0o700)
            for file in template.file.parent.glob(f"{template.file.name}*"):
                shutil.copy(file, home)

    def drop(self):
        if self.url:
            _on_server(f"DROP DATABASE {self._name} WITH (FORCE)")


def _on_server(sql):
    with psycopg.connect(os.environ["TEST_DATABASE_URL"], autocommit=True) as server:
        server.execute(sql)
