from django.apps.registry import Apps
from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

_TERMS = {
    "sqlite": ["CREATE VIRTUAL TABLE evidence_terms USING fts5(terms, content='', detail=none, columnsize=0)"],
    "postgresql": [
        "CREATE TABLE evidence_terms (rowid bigint PRIMARY KEY, terms integer[] NOT NULL)",
        # `postings.add` empties its list of pending entries, which every search would otherwise read through.
        "CREATE INDEX evidence_by_term ON evidence_terms USING gin (terms) WITH (fastupdate = on)",
    ],
}


def create_terms(apps: Apps, editor: BaseDatabaseSchemaEditor) -> None:
    for statement in _TERMS[editor.connection.vendor]:
        editor.execute(statement)


def drop_terms(apps: Apps, editor: BaseDatabaseSchemaEditor) -> None:
    editor.execute("DROP TABLE evidence_terms")


class Migration(migrations.Migration):
    dependencies = [("evidence", "0001_initial")]

    operations = [migrations.RunPython(create_terms, drop_terms)]
