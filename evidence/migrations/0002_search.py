from django.apps.registry import Apps
from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

_TERMS = {
    "sqlite": ["CREATE VIRTUAL TABLE evidence_terms USING fts5(terms, content='', detail=none, columnsize=0)"],
    "postgresql": [
        "CREATE TABLE evidence_terms (rowid bigint PRIMARY KEY, terms integer[] NOT NULL)",
        # With a list of pending entries, every search would read through that list.
        "CREATE INDEX evidence_by_term ON evidence_terms USING gin (terms) WITH (fastupdate = off)",
    ],
}


def create_terms(apps: Apps, editor: BaseDatabaseSchemaEditor) -> None:
    for statement in _TERMS[editor.connection.vendor]:
        editor.execute(statement)


def drop_terms(apps: Apps, editor: BaseDatabaseSchemaEditor) -> None:
    editor.execute("DROP TABLE evidence_terms")


class Migration(migrations.Migration):
    dependencies = [("evidence", "0001_initial")]

    operations = [
        migrations.CreateModel(
            name="IndexProgress",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("blob_key", models.BigIntegerField(default=0)),
                ("frame", models.IntegerField(default=0)),
                ("turn", models.BigIntegerField(default=0)),
            ],
        ),
        migrations.AddIndex(model_name="evidence", index=models.Index(fields=["blob"], name="evidence_by_blob")),
        migrations.RunPython(create_terms, drop_terms),
    ]
