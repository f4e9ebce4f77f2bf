"""An install's life: embedded, moved to the stack with its blobs on S3, backed up, and restored."""

import fcntl
import hashlib
import sqlite3
from contextlib import closing

import pytest
from django.apps import apps
from django.db import connection

from agentops.demo.standin import StandIn
from tests.support.agents import call, script, write_agent


def test_every_table_is_a_models_and_so_is_moved_or_else_is_made_again(admin):
    of_models = {model._meta.db_table for model in apps.get_models(include_auto_created=True)}
    others = set(connection.introspection.table_names()) - of_models
    assert {name for name in others if not name.startswith("evidence_terms")} == {"django_migrations"}


def contents(home):
    """SQLite's index of its log is no data, and any reader rewrites it."""
    files = (path for path in home.rglob("*") if path.is_file() and not path.name.endswith("-shm"))
    return {path: hashlib.sha256(path.read_bytes()).digest() for path in files}


def test_an_install_moves_to_postgresql_and_s3_and_is_restored_from_a_backup(install, stack, s3, tmp_path):
    if install.database.url:
        pytest.skip("it starts from the embedded database")
    old, steps = install.home, [call("look", what="ledger", lines=20_000), call("pay", invoice="A")]
    with StandIn(script(*steps)) as model:
        install.use_model(model)
        folder = write_agent(tmp_path / "clerk", tables="[limits]\nsteps = 1")
        run = install.json("run", folder, "--goal", "Pay.", "--input", f"world={tmp_path}", code=1)["id"]
        install.run("seal", "before.seal")
        stack.up("postgres", "redis")
        stack.query("CREATE TABLE customers ()")
        assert "has the table customers" in stack.run("move-from", old, code=1).errors
        assert stack.query("SELECT count(*) FROM pg_tables WHERE schemaname = 'public'") == [(1,)]
        stack.query("DROP TABLE customers")
        assert "agentops keys" in stack.run("move-from", old, code=1).errors
        stack.configure(**install.json("keys"))
        (foreign := stack.home / "blobs/1/00" / f"{'00' * 16}.zst").parent.mkdir(parents=True)
        foreign.touch()
        assert "of another install" in stack.run("move-from", old, code=1).errors
        stack.configure(**s3.settings)
        stack.use_model(model)

        with closing(sqlite3.connect(install.database.file)) as held, (old / "in-use.lock").open() as lock:
            fcntl.flock(lock, fcntl.LOCK_SH)
            assert "is in use" in stack.run("move-from", old, code=1).errors
            fcntl.flock(lock, fcntl.LOCK_UN)
            # While this connection is open, its commits are only in the log, as after a kill.
            held.executescript("UPDATE access_workspace SET name = 'a' || char(0)")
            assert "refused access_workspace" in stack.run("move-from", old, code=1).errors
            held.executescript("UPDATE access_workspace SET name = 'Books'")
            before = contents(old)
            moved = stack.json("move-from", old)
            assert contents(old) == before
        assert (moved["ok"], moved["runs"], moved["blobs"], len(s3.objects())) == (True, 1, 1, 1)
        assert stack.query("SELECT name FROM access_workspace") == [("Books",)]
        assert stack.query("SELECT count(*) > 5 FROM evidence_terms") == [(True,)]
        assert "is not empty" in stack.run("move-from", old, code=1).errors
        assert run in stack.run("search", "ledger row 19999", "--json").stdout.decode()

        assert stack.json("backup", "copy")["keys_to_keep"] == ["AGENTOPS_SECRET_KEY", "AGENTOPS_SIGNING_KEY"]
        assert stack.json("resume", run, "--steps", 5)["status"] == "completed"
    assert stack.json("verify", "--seal", "before.seal")["ok"]

    assert "has tables" in stack.run("restore", "copy", "--replace", code=1).errors
    stack.query("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    refused = stack.run("restore", "copy", "--replace", code=1, AGENTOPS_S3_SECRET_KEY="not-the-right-key")
    assert "refused" in refused.errors
    assert "has not ended" in stack.run("list", code=1, AGENTOPS_HOME=str(tmp_path / "another-host")).errors
    # Into a folder this time, so nothing can come from the bucket.
    stack.configure(**dict.fromkeys(s3.settings, ""))
    restored = stack.json("restore", "copy", "--replace")
    assert (restored["paused"], restored["other_keys"]) == ([run], [])
    assert (stack.json("verify", "--seal", "before.seal")["ok"], len([*stack.home.glob("blobs/*/*/*")])) == (True, 1)
