"""The exec driver: what a task can see and do, and its limits."""

import os
import signal
from pathlib import Path

import pytest

from group_jobs import NO_RESCHEDULE, block, directory_of, job, shell, task
from harness import Nomad, wait_for

pytestmark = pytest.mark.cgroups

NO_RESTART = block("restart", attempts=0, mode="fail")


def run_to_end(muster, name, *body, status="complete"):
    muster.run(job(NO_RESCHEDULE, NO_RESTART, task("main", *body), name=name, kind="batch"))
    (allocation,) = muster.wait_for_allocations(name, status=status)
    return allocation


def answers(muster, name, questions, *body, **config):
    script = "\n".join(
        f'echo "{key}=$( ({command}) 2>&1 | tr "\\n" " ")"' for key, command in questions.items()
    )
    allocation = run_to_end(muster, name, shell(script, "exec", **config), *body)
    lines = muster.task_log(allocation, "main").splitlines()
    return {key: value.strip() for key, _, value in (line.partition("=") for line in lines)}


def task_cgroups():
    return list(Path("/sys/fs/cgroup").glob("**/muster-*-*-*"))


def test_a_task_sees_and_changes_only_what_is_its_own(muster):
    muster.start('client {\n options = { "user.denylist" = "none" }\n}')
    muster.run(
        job(task("main", shell("echo hush >/secrets/key; ipcmk -Q; exec sleep 7300", "exec")), name="other")
    )
    (other,) = muster.wait_for_allocations("other")
    secret = directory_of(muster, other) / "main/secrets/key"
    wait_for(secret.exists)

    def writable(*paths):
        return f"for p in {' '.join(paths)}; do test -w $p && echo $p; done"

    questions = {
        "user": "id -un",
        "programs": "cat /proc/[0-9]*/comm",
        "queues": "tail -n +2 /proc/sysvipc/msg",
        "secret": f"cat {secret} /proc/1/root{secret}",
        "writable": writable(
            "/local", "/alloc/data", "/secrets", "/tmp", "/dev/shm", "/etc", "/usr/bin", "/sys"
        ),
        "kernel": "test -w /proc/sys/kernel/hostname && echo writable",
        "device": "(mknod /local/zero c 1 5 && head -c1 /local/zero)",
        "status": "grep -E 'CapEff|CapBnd|NoNewPrivs' /proc/self/status | cut -f2",
        "stdout": "(echo ok >/dev/null && echo ok)",
    }
    for user, effective in (("nobody", 0x400), ("root", 0xA80405FB)):
        seen = answers(muster, user, questions, f'user = "{user}"' if user == "root" else "")
        assert seen["user"] == user and seen["stdout"] == "ok"
        assert "sleep" not in seen["programs"] and seen["programs"].startswith("muster-keeper")
        assert seen["queues"] == "" and seen["kernel"] == ""
        assert "hush" not in seen["secret"]
        assert seen["writable"] == "/local /alloc/data /secrets /tmp /dev/shm"
        assert "not permitted" in seen["device"] or "denied" in seen["device"]
        assert seen["status"] == f"{effective:016x} {0xA80405FB:016x} 1"

    shared = answers(muster, "shared", questions, pid_mode="host", cap_drop=["all"], cap_add=["kill"])
    assert "sleep" in shared["programs"] and shared["status"] == f"{0x20:016x} {0x20:016x} 1"
    assert "hush" not in shared["secret"]
    refused = run_to_end(muster, "refused", shell("true", "exec", cap_add=["sys_admin"]), status="failed")
    assert "sys_admin" in muster.task_events(refused, "main", "Driver Failure")[0]["DisplayMessage"]
    assert (
        sum(path.stat().st_size for path in directory_of(muster, other).glob("main/**/*") if path.is_file())
        < 1000
    )


def test_limits_hold_and_passing_the_memory_limit_is_reported(muster):
    muster.start('plugin "exec" {\n config {\n pids_limit = 8\n }\n}')
    hungry = shell("exec dd if=/dev/zero of=/dev/null bs=100M count=1", "exec")
    allocation = run_to_end(muster, "hungry", hungry, block("resources", memory=20), status="failed")
    (ended,) = muster.task_events(allocation, "main", "Terminated")
    assert (ended["Details"]["oom_killed"], ended["Details"]["signal"]) == ("true", "9")
    assert "OOM Killed" in ended["DisplayMessage"]
    muster.cli("operator", "scheduler", "set-config", "-memory-oversubscription=true")
    run_to_end(muster, "allowed", hungry, block("resources", memory=20, memory_max=200))

    allocation = run_to_end(
        muster, "forks", shell("for i in $(seq 20); do sleep 100 & done", "exec"), status="failed"
    )
    assert "fork" in muster.task_log(allocation, "main", "stderr")
    assert muster.task_events(allocation, "main", "Terminated")[0]["Details"]["oom_killed"] == "false"
    allocation = run_to_end(
        muster, "absent", 'driver = "exec"', block("config", command="/nowhere"), status="failed"
    )
    assert (
        '"/nowhere" not found'
        in muster.task_events(allocation, "main", "Driver Failure")[0]["DisplayMessage"]
    )
    pinned = answers(muster, "pinned", {"cores": "nproc"}, block("resources", cores=1))
    assert pinned == {"cores": "1"}
    assert task_cgroups() == []


def test_signals_commands_and_usage_reach_a_task_after_its_keeper_has_died(muster):
    muster.start(block("client", cgroup_parent="jobs"))
    muster.run(
        job(
            task(
                "main",
                shell("exec sleep 7400", "exec"),
                'kill_signal = "SIGTERM"',
                'kill_timeout = "30s"',
                block("resources", cpu=300),
            )
        )
    )
    (allocation,) = muster.wait_for_allocations("job")
    shares = [
        (folder / name).read_text()
        for folder in task_cgroups()
        for name in ("cpu.shares", "cpu.weight")
        if (folder / name).exists()
    ]
    assert {folder.parent.name for folder in task_cgroups()} == {"jobs"}
    assert set(shares) in ({"300\n"}, {"12\n"})

    muster.kill()
    (keeper,) = [
        int(e.parent.name) for e in Path("/proc").glob("[0-9]*/cmdline") if b"keeper\0serve" in e.read_bytes()
    ]
    os.kill(keeper, signal.SIGKILL)
    muster.restart()

    cli = Nomad(port=muster.port)
    script = "id -un; cat /proc/[0-9]*/comm; (setsid sleep 7401 &); cat; exit 5"
    result = wait_for(
        lambda: (
            r := cli.cli(
                "alloc",
                "exec",
                "-t=false",
                allocation["ID"],
                "sh",
                "-c",
                script,
                stdin="typed\n",
                check=False,
            )
        ).returncode
        == 5
        and r
    )
    assert result.stdout.split()[:3] == ["nobody", "muster-keeper", "sleep"] and result.stdout.endswith(
        "typed\n"
    )
    assert (
        cli.cli(
            "alloc", "exec", "-t=false", allocation["ID"], "sh", "-c", "cat /proc/[0-9]*/comm"
        ).stdout.count("sleep")
        == 1
    )
    usage = muster.api.get(f"/v1/client/allocation/{allocation['ID']}/stats")
    assert usage["Tasks"]["main"]["ResourceUsage"]["MemoryStats"]["Usage"] > 0

    muster.stop_job("job")
    muster.wait_for_allocations("job", status="complete")
    assert muster.task_events(allocation, "main", "Terminated")[0]["Details"]["signal"] == "15"
    assert task_cgroups() == []


@pytest.mark.parametrize("no_pivot_root", [False, True])
def test_the_root_can_be_chosen_and_never_shows_the_data_directory(muster, tmp_path, no_pivot_root):
    (tmp_path / "settings").write_text("mounted")
    (muster.directory / "beside").write_text("visible")
    (muster.directory / "open").mkdir()
    (muster.directory / "open").chmod(0o777)
    folders = {path: path for path in ("/bin", "/etc", "/lib", "/lib64", "/usr")} | {
        str(muster.directory): "/host"
    }
    muster.start(
        "client {\n chroot_env {\n"
        + "".join(f'"{a}" = "{b}"\n' for a, b in folders.items())
        + "}\n"
        + block('host_volume "v"', path=str(tmp_path))
        + "}\n"
        + block('plugin "exec"', block("config", no_pivot_root=no_pivot_root))
    )
    script = "cat /host/new/folder/settings /host/beside; ls -A /host/data/alloc /host/data/client;"
    script += "touch /host/new/x /host/open/x"
    volume = block('volume "v"', type="host", source="v")
    mount = block("volume_mount", volume="v", destination="/host/new/folder")
    muster.run(
        job(NO_RESCHEDULE, NO_RESTART, volume, task("main", shell(script, "exec"), mount), kind="batch")
    )
    (allocation,) = muster.wait_for_allocations("job", status="failed")
    assert muster.task_log(allocation, "main").split() == [
        "mountedvisible/host/data/alloc:",
        "/host/data/client:",
    ]
    assert muster.task_log(allocation, "main", "stderr").count("Read-only") == 2
    assert not (muster.directory / "new").exists()
