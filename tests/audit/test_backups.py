import pytest

from agentops.demo.standin import StandIn
from tests.support.agents import call, script, wait_until, write_agent


def test_a_backup_taken_during_a_payment_is_restored_with_its_run_paused(install, tmp_path):
    if install.database.url:
        pytest.skip("it is about the embedded database")
    (tmp_path / "gate").touch()
    with StandIn(script(call("look", what="big", lines=20_000), call("pay", invoice="A"))) as model:
        install.use_model(model)
        folder = write_agent(tmp_path / "clerk")
        running = install.spawn("run", folder, "--goal", "Pay.", "--input", f"world={tmp_path}")
        wait_until((tmp_path / "pay").exists)
        install.run("retention", "policy", "short", "--days", 1)
        install.run("backup", "copy")
        assert "in use" in install.run("restore", "copy", "--replace", code=1).errors
        (tmp_path / "gate").unlink()
        running.popen.wait(30)
    assert "--replace" in install.run("restore", "copy", code=1).errors
    blob = next((tmp_path / "copy").rglob("*.zst"))
    blob.write_bytes((whole := blob.read_bytes())[:-1])
    assert "has changed" in install.run("restore", "copy", "--replace", code=1).errors
    blob.write_bytes(whole)
    restored = install.json("restore", "copy", "--replace")
    assert (tmp_path / restored["earlier_data"] / "agentops.sqlite3").exists()
    (run,) = restored["paused"]
    assert "after that is unknown" in install.run("resume", run, "--preview").stdout.decode()
    assert install.json("verify")["ok"]
    (hold,) = install.query("SELECT uid FROM runs_legalhold")
    install.run("retention", "release", *hold, "--reason", "None was younger.")
    assert "which a restore set aside" in install.run("erase", "--text", "nobody", "--reason", "Asked.").stdout.decode()
    next((install.home / "blobs").rglob("*.zst")).write_bytes(b"")
    assert "1 damaged blob" in install.run("backup", "second", code=1).errors
    next((install.home / "blobs").rglob("*.zst")).unlink()
    assert "1 damaged blob" in install.run("backup", "third", code=1).errors
    assert "no folder absent" in install.run("backup", "absent/fourth", code=1).errors
    again = install.json("restore", "third", "--replace", AGENTOPS_SECRET_KEY="k" * 32)
    assert (again["other_keys"], restored["other_keys"]) == (["AGENTOPS_SECRET_KEY"], [])
    assert set(again["replaced"]) == {restored["earlier_data"], again["earlier_data"]}
    assert "at least 32" in install.run("list", code=1, AGENTOPS_SECRET_KEY="abc").errors
