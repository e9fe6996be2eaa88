"""What a new user does first: the demo, an installation, and the example job."""

import os
import re
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from group_jobs import block, job, shell, task
from harness import BUILD, ROOT, Api, Process, find_program, wait_for
from installing import enter_overlay, make, make_install, output_of

NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]


@pytest.mark.parametrize("script, ending", [("demo", "agent -dev"), ("cluster_demo", "Another server led")])
def test_the_demo_ends_by_itself_and_leaves_nothing_behind(tmp_path, script, ending):
    command = [sys.executable, f"scripts/{script}.py", BUILD / "muster"]
    said = subprocess.check_output(command, cwd=ROOT, env=os.environ | {"TMPDIR": str(tmp_path)}, text=True)
    assert said.count("passing  tags: v2") == 3 and "none was replaced" in said and ending in said
    assert list(tmp_path.iterdir()) == []
    assert subprocess.run(["pgrep", "muster|busybox|etcd"]).returncode == 1


def run_examples_as_nobody(prefix, home):
    """The one that `muster init` writes, and the one that is installed."""
    muster = [*NOBODY, f"{prefix}/bin/muster"]
    home.mkdir()
    os.chown(home, 65534, 65534)
    agent = Process("installed", [*muster, "agent", "-dev"])
    agent.wait_until(lambda: Api("http://127.0.0.1:4646").get("/v1/agent/health"))
    output_of(*muster, "init", cwd=home)
    output_of(*muster, "run", "-detach", f"{prefix}/share/doc/muster/examples/web.nomad", cwd=home)
    (example,) = home.iterdir()
    assert "successful" in output_of(*muster, "run", example, cwd=home)
    catalog = Api("http://127.0.0.1:8500")
    assert catalog.get("/v1/health/service/example?passing")
    wait_for(lambda: len(catalog.get("/v1/health/service/web?passing")) == 3, "the installed example")
    keeper = output_of("pgrep", "-x", "muster-keeper").strip()
    assert os.readlink(f"/proc/{keeper}/exe") == f"{prefix}/libexec/muster/muster-keeper"
    assert agent.stop() == 0


def files_in(folder):
    return {f"/{path.relative_to(folder)}" for path in folder.rglob("*") if path.is_file()}


@pytest.mark.root
@pytest.mark.timeout(900)
def test_make_install_from_a_clone_runs_the_examples_and_can_be_undone(tmp_path):
    changes = enter_overlay()
    clone = tmp_path / "clone"
    output_of("git", "-c", "safe.directory=*", "clone", "-q", "--depth=1", f"file://{ROOT}", clone)
    if BUILD.name == "release":  # Then ccache has just seen every file.
        output_of("make", "-C", clone, "install")
    else:
        make("install", checkout=clone)
    clone.rename(tmp_path / "elsewhere")
    run_examples_as_nobody("/usr/local", tmp_path / "home")

    keeper = output_of("readelf", "-d", "/usr/local/libexec/muster/muster-keeper")
    needed = [line.split()[-1] for line in keeper.splitlines() if "NEEDED" in line]
    # The sanitizers bring libraries of their own.
    assert needed == ["[libc.so.6]"] or BUILD.name == "dev"
    unit = Path("/usr/local/lib/systemd/system/muster.service").read_text()
    assert "ExecStart=/usr/local/bin/muster agent -config=/etc/muster.d\n" in unit

    Path("/etc/muster.d/muster.hcl").write_text("# Mine")
    make("install", checkout=tmp_path / "elsewhere")
    make("uninstall", checkout=tmp_path / "elsewhere")
    assert {path for path in files_in(changes) if "muster" in path} == {"/etc/muster.d/muster.hcl"}
    assert Path("/etc/muster.d/muster.hcl").read_text() == "# Mine"


@pytest.mark.root
@pytest.mark.timeout(600)
def test_the_package_runs_the_examples_and_keeps_data_when_purged(muster, tmp_path):
    changes = enter_overlay()
    package = output_of(ROOT / "packaging/make-deb", BUILD, tmp_path).splitlines()[-1]
    assert {"libssl3", "libsqlite3-0"} <= set(output_of("dpkg-deb", "-f", package, "Depends").split())
    output_of("dpkg", "--no-triggers", "-i", package)
    run_examples_as_nobody("/usr", tmp_path / "home")

    # As the unit starts it: it says when it is ready, and lets no stranger in.
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind("/run/notify")
        manager.settimeout(60)
        muster.program = "/usr/bin/muster"
        flags = ["-config=/etc/muster.d", "-network-interface=lo"]
        muster.start_with(*flags, env={"NOTIFY_SOCKET": "/run/notify"}, wait=False)
        assert manager.recv(64) == b"READY=1"
        assert muster.api.request("GET", "/v1/nodes").status == 403
        muster.api.headers["X-Nomad-Token"] = muster.api.put("/v1/acl/bootstrap")["SecretID"]
        assert muster.is_ready()
        # DNS is also served on muster's own bridge.
        listening = {line.split()[3] for line in output_of("ss", "-Hltn", "not src 172.26.80.1").splitlines()}
        assert listening == {f"127.0.0.1:{port}" for port in (4646, 4647, 8500, 8600)}
        assert muster.stop() == 0
        assert manager.recv(64) == b"STOPPING=1"

    Path("/etc/muster.d/muster.hcl").write_text("# Mine")
    output_of("dpkg", "--no-triggers", "-i", package)
    assert Path("/etc/muster.d/muster.hcl").read_text() == "# Mine"
    output_of("dpkg", "--no-triggers", "--purge", "muster")
    left = {path for path in files_in(changes) if "muster" in path}
    assert "/var/lib/muster/server/muster.db" in left
    assert all(path.startswith("/var/lib/muster/") for path in left)


def test_a_node_is_ready_without_its_servers(muster):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind("\0manager")
        manager.settimeout(60)
        alone = block("server", enabled=False) + block("client", servers=["127.0.0.1:5647"])
        muster.start(alone, env={"NOTIFY_SOCKET": "@manager"}, wait=False)
        assert manager.recv(64) == b"READY=1"


@pytest.mark.cgroups
def test_tasks_run_in_the_cgroup_that_the_unit_names(muster):
    muster.start(env={"MUSTER_TASKS_CGROUP": "tasks.service"})
    report = task("main", shell("cat /proc/self/cgroup; env"))
    muster.run(job(block("restart", attempts=100, delay="100ms"), report, kind="batch"))
    (allocation,) = wait_for(lambda: muster.allocations("job"))
    refusal = muster.wait_for_event(allocation, "main", "Driver Failure")["DisplayMessage"]
    assert "MUSTER_TASKS_CGROUP" in refusal and "tasks.service" in refusal

    root = Path("/sys/fs/cgroup")
    (root / ("pids/tasks.service" if (root / "pids").exists() else "tasks.service")).mkdir()
    muster.wait_for_allocations("job", status="complete")
    said = muster.task_log(allocation, "main")
    assert ":/tasks.service" in said and "MUSTER_TASKS_CGROUP" not in said
    assert "tasks.service" not in Path(f"/proc/{muster.process.pid}/cgroup").read_text()


def test_the_manual_and_completions_cover_the_commands(muster, tmp_path):
    make_install(tmp_path)
    share = tmp_path / "share"
    env = {"PATH": f"{tmp_path}/bin:/usr/bin:/bin", "MANWIDTH": "100", "LANG": "C.UTF-8"}
    pages = sorted(share.glob("man/man?/*"))
    read = subprocess.run(
        [find_program("groff"), "-man", "-ww", "-Tutf8", "-P-cbou", *pages], capture_output=True, text=True
    )
    assert (read.returncode, read.stderr) == (0, "")
    tables = "".join(path.read_text() for path in (ROOT / "src/cli").glob("*.c"))
    commands = re.findall(r'^        \.name = "([a-z -]+)",$', tables, re.MULTILINE)
    assert len(commands) > 80
    for expected in (
        *(f"muster {name}" for name in commands),
        "-detach",
        "-tls-server-name",
        "log_rotate_bytes",
    ):
        assert expected in read.stdout

    bash = f"""source {share}/bash-completion/completions/muster
        COMP_WORDS=(muster job ru) COMP_CWORD=2; _muster muster; echo "${{COMPREPLY[@]}}" """
    assert output_of("bash", "-c", bash, env=env) == "run\n"
    zsh = f"""fpath=({share}/zsh/site-functions); autoload _muster; compadd() {{ echo "$@[2,-1]" }}
        words=(muster job ru); CURRENT=3; _muster"""
    assert output_of(find_program("zsh"), "-fc", zsh, env=env) == "run\n"

    # Each part of the configuration that is commented out is right too.
    config = tmp_path / "etc/muster.d/muster.hcl"
    assert muster.cli("config", "validate", config).stderr == ""
    output_of(muster.program, "tls", "ca", "create", cwd=config.parent)
    output_of(muster.program, "tls", "cert", "create", "-server", cwd=config.parent)
    enabled = re.sub(r"(?m)^( *)# (?=.*(?: = |\{$)| *\}$)", r"\1", config.read_text())
    config.write_text(enabled.replace('"/etc/muster.d', f'"{config.parent}'))
    assert "Consul at" in muster.cli("config", "validate", config).stdout
