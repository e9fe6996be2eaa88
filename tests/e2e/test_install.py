"""What a new user does first: the demo, an installation, and the example job."""

import os
import subprocess
import sys

import pytest

from harness import BUILD, ROOT, Api, Process

NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]


@pytest.mark.parametrize("script, ending", [("demo", "agent -dev"), ("cluster_demo", "Another server led")])
def test_the_demo_ends_by_itself_and_leaves_nothing_behind(tmp_path, script, ending):
    command = [sys.executable, f"scripts/{script}.py", BUILD / "muster"]
    said = subprocess.check_output(command, cwd=ROOT, env=os.environ | {"TMPDIR": str(tmp_path)}, text=True)
    assert said.count("passing  tags: v2") == 3 and "none was replaced" in said and ending in said
    assert list(tmp_path.iterdir()) == []
    assert subprocess.run(["pgrep", "muster|busybox|etcd"]).returncode == 1


@pytest.mark.root
def test_an_installed_muster_runs_its_example_for_an_ordinary_user(tmp_path):
    install = ["make", "--no-print-directory", "-o", "all", "install", f"FROM={BUILD}", f"PREFIX={tmp_path}"]
    subprocess.run(install, cwd=ROOT, check=True, capture_output=True)
    muster = [*NOBODY, tmp_path / "bin" / "muster"]
    home = tmp_path / "home"
    home.mkdir()
    os.chown(home, 65534, 65534)

    agent = Process("installed", [*muster, "agent", "-dev"])
    agent.wait_until(lambda: Api("http://127.0.0.1:4646").get("/v1/agent/health"))
    subprocess.run([*muster, "init"], cwd=home, check=True)
    (example,) = home.iterdir()
    assert "successful" in subprocess.check_output([*muster, "run", example], text=True)
    assert Api("http://127.0.0.1:8500").get("/v1/health/service/example?passing")
    assert agent.stop() == 0

    keeper = subprocess.check_output(["readelf", "-d", tmp_path / "libexec/muster/muster-keeper"], text=True)
    needed = [line.split()[-1] for line in keeper.splitlines() if "NEEDED" in line]
    # The sanitizers bring libraries of their own.
    assert needed == ["[libc.so.6]"] or BUILD.name == "dev"
