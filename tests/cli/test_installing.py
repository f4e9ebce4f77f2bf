"""The package as users get it, outside the checkout."""

import http.cookiejar
import os
import re
import shutil
import subprocess
import sys
import urllib.request
from pathlib import Path

import pytest

from tests.support.sizes import THOROUGH

ROOT = Path(__file__).parents[2]
pytestmark = [
    pytest.mark.installing,
    pytest.mark.new_home,
    pytest.mark.skipif(not os.environ.get("TEST_INSTALLING"), reason="it installs packages (set TEST_INSTALLING=1)"),
]


@pytest.fixture
def clone(tmp_path):
    """What a clone would hold if the working tree were committed now."""
    clone = tmp_path / "clone"
    listed = subprocess.check_output(["git", "ls-files", "-co", "--exclude-standard"], cwd=ROOT, text=True)
    for name in listed.splitlines():
        if (ROOT / name).exists():
            (clone / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, clone / name)
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    for command in (["init", "-q"], ["add", "-A"], [*identity, "commit", "-qm", "Test"]):
        subprocess.run(["git", *command], cwd=clone, check=True)
    return clone


def assert_opens_on_the_demo(server):
    server.wait_for("sign-in", 400)
    browser = urllib.request.build_opener(
        urllib.request.HTTPCookieProcessor(http.cookiejar.CookieJar()), urllib.request.ProxyHandler({})
    )
    page = browser.open(server.link).read().decode()
    assert "stand-in model" in page
    assets = re.findall(r'"(/static/[^"]+)"', page)
    assert assets
    assert all(browser.open(server.url + asset).read() for asset in assets)


def test_scripts_start_works_in_a_fresh_clone(install, clone):
    install.command = [clone / "scripts" / "start"]
    # Compiling every module of every package takes longer than the rest, and few of them are imported.
    install.env["PIP_COMPILE"] = "false"
    if not THOROUGH and (uv := shutil.which("uv")):
        # It has these in its cache. The script then finds them there, and installs the project.
        subprocess.run([uv, "venv", "-q", "--seed", "--python", sys.executable], cwd=clone, check=True)
        subprocess.run([uv, "pip", "install", "-q", "-p", ".venv", "-r", "requirements.txt"], cwd=clone, check=True)

    assert_opens_on_the_demo(install.spawn("--port", 0))


def test_an_installed_package_serves_the_demo(install, clone, tmp_path):
    pip = [sys.executable, "-m", "pip", "--quiet"]
    wheels = []
    for name, source in {"path": clone, "git": f"git+{clone.as_uri()}"}.items():
        subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", tmp_path / name, source], check=True)
        wheels += (tmp_path / name).iterdir()
    package, same = wheels
    assert package.read_bytes() == same.read_bytes()
    # Dependencies come from this environment: the test above proves that the pins are enough.
    subprocess.run([*pip, "install", "--no-deps", "--target", tmp_path / "site", package], check=True)
    shutil.rmtree(clone)
    libraries = Path(pytest.__file__).parents[1]
    # -S leaves out the link to the checkout that this environment holds.
    install.command = [sys.executable, "-S", tmp_path / "site" / "bin" / "agentops"]
    install.env["PYTHONPATH"] = f"{tmp_path / 'site'}{os.pathsep}{libraries}"

    assert_opens_on_the_demo(install.serve("--demo"))
    install.run("init", "mine")
    install.run("run", "mine", "--goal", "Hi", "--stand-in")
