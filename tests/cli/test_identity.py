import re
import subprocess
import sys
from pathlib import Path

import requests

PUBLIC = "https://agents.example.com"


def test_commands_act_in_the_chosen_workspace(install):
    install.run("workspace", "create", "books")
    books = ("--workspace", "books")
    assert re.fullmatch(rb"aot_[A-Za-z0-9]{40}\n", install.run(*books, "token", "--role", "operator").stdout)
    assert install.json("tokens") == []
    (token,) = install.json("tokens", AGENTOPS_WORKSPACE="books")
    assert install.json(*books, "revoke-token", token["id"])["state"] == "revoked"
    invitation = install.json(*books, "invite", "Ada", "--role", "admin")
    assert "/join/" in invitation["link"]
    assert invitation["id"] in install.run(*books, "invitations").stdout.decode()
    install.run(*books, "user", "ada", "--role", "admin")
    assert "last admin" in install.run(*books, "remove-member", "ada", code=1).errors
    assert "no workspace" in install.run("--workspace", "none", "members", code=1).errors


def test_production_mode_is_clean_and_works_behind_a_proxy(install):
    check = [sys.executable, Path(__file__).parents[2] / "manage.py", "check", "--deploy", "--fail-level", "WARNING"]
    checked = subprocess.run(check, env=install.env | {"AGENTOPS_PUBLIC_URL": PUBLIC}, capture_output=True, text=True)
    assert "no issues (0 silenced)" in checked.stdout, checked.stderr

    link = install.spawn("serve", "--port", "0", AGENTOPS_PUBLIC_URL=PUBLIC).wait_for(r"/sign-in/[\w-]+/")
    local = (Path(install.env["AGENTOPS_HOME"]) / "url").read_text()
    with requests.Session() as session:
        session.trust_env = False

        def get(path, **headers):
            return session.get(local + path, headers=headers, allow_redirects=False, timeout=30)

        assert get("/healthz").text == "ok\n"
        assert get("/runs/").headers["Location"] == f"{PUBLIC}/runs/"
        proxied = {"Host": "agents.example.com", "X-Forwarded-Proto": "https", "X-Forwarded-For": "127.0.0.9"}
        response = get(link, **proxied)
    assert response.headers["Location"] == "/"
    assert "max-age=31536000" in response.headers["Strict-Transport-Security"]
    assert {cookie.secure for cookie in response.cookies} == {True}
    assert install.query("SELECT reason FROM access_auditentry WHERE action = 'sign_in.succeeded'") == [
        ("By link, from 127.0.0.9",)
    ]
