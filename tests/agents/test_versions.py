import pytest

from access.actors import Actor
from access.errors import Denied
from access.models import Role, Workspace
from evidence.models import Evidence
from runs.agents.cautions import cautions
from runs.agents.folder import read_folder
from runs.agents.versions import deploy, differences, find_version, unpack
from runs.engine.foreground import drive_until_stopped
from runs.record.verify import verify_version
from tests.support.agents import call, write_agent


def test_a_change_is_a_new_version_and_the_same_folder_is_not(lab):
    folder = write_agent(lab.folder)
    first, created = deploy(lab.actor, read_folder(folder))
    assert (created, deploy(lab.actor, read_folder(folder))) == (True, (first, False))

    (folder / "instructions.md").write_text("You audit the books.")
    second, _ = deploy(lab.actor, read_folder(folder))

    assert find_version(lab.actor.workspace, "clerk").number == 2
    (change,) = differences(lab.actor.workspace, first, second)
    assert (change.path, change.lines[1:]) == ("instructions.md", ["-You keep the books.", "+You audit the books."])


def test_a_run_keeps_its_versions_code_when_the_folder_changes_or_goes(lab):
    run = lab.start(call("pay", invoice="A"))
    tools = lab.folder / "tools.py"
    tools.write_text(tools.read_text().replace('f"paid {invoice}"', '"new code"'))
    deploy(lab.actor, read_folder(lab.folder))
    tools.unlink()

    assert drive_until_stopped(run).status == "completed"
    assert lab.shown_results() == ["paid A"]


def test_only_an_admin_deploys_code(lab):
    with pytest.raises(Denied):
        deploy(Actor(lab.actor.workspace, Role.OPERATOR, "u_x"), read_folder(write_agent(lab.folder)))


def test_a_swapped_file_is_caught(lab):
    version, _ = deploy(lab.actor, read_folder(write_agent(lab.folder)))
    assert verify_version(lab.actor.workspace, version) is None

    other = Evidence.objects.get(ref=version.files["instructions.md"][0])
    Evidence.objects.filter(ref=version.files["tools.py"][0]).update(blob=other.blob, size=other.size)
    assert "tools.py" in verify_version(lab.actor.workspace, version)


def test_a_changed_working_copy_is_written_again_before_use(lab):
    version, _ = deploy(lab.actor, read_folder(write_agent(lab.folder)))
    copy = unpack(lab.actor.workspace, version) / "tools.py"
    assert not copy.stat().st_mode & 0o222
    copy.unlink()
    copy.write_text("raise SystemExit")

    assert lab.run(call("pay", invoice="A")).status == "completed"
    assert lab.shown_results() == ["paid A"]


def test_what_is_probably_not_meant_earns_a_caution(lab):
    folder = write_agent(lab.folder)
    assert list(cautions(Workspace(), read_folder(folder))) == []

    write_agent(folder, top='model = "deepseek-chat"')
    (folder / "prod.env").write_text("KEY=1")
    (folder / "agent.toml").write_text((folder / "agent.toml").read_text().replace('"once"', '"idempotent"'))
    unpriced, keyless, secret = cautions(Workspace(), read_folder(folder))
    assert "deepseek-chat has no price" in unpriced
    assert keyless.startswith("pay is declared idempotent")
    assert secret.endswith("prod.env.")
