"""The exec driver on a machine with cgroup v2 alone: a virtual one, emulated, with no network."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from group_jobs import NO_RESCHEDULE, block, job, shell, task
from harness import BUILD, Unavailable, find_program
from harness.paths import KERNEL

# The agent runs as a service would: in a cgroup that has processes, and has been handed the controllers.
INIT = """#!/bin/busybox sh
/bin/busybox --install -s /bin
mount -t proc proc /proc; mount -t sysfs sysfs /sys; mount -t devtmpfs dev /dev
mount -t cgroup2 cgroup2 /sys/fs/cgroup
mount -t tmpfs tmpfs /tmp; ip link set lo up
service=/sys/fs/cgroup/muster.service
echo '+cpu +cpuset +memory +pids' >/sys/fs/cgroup/cgroup.subtree_control
mkdir $service; echo 0 >$service/cgroup.procs
say() { echo; echo "RESULT $1 $2"; }
get() { wget -qO- http://127.0.0.1:4646/v1/$1; }
await() { until get job/$1/allocations | grep -q "ClientStatus...$2"; do sleep 0.5; done; }

muster agent -dev -config=/agent.hcl -log-level=warn &
until get nodes 2>/dev/null | grep -q ready; do sleep 0.5; done
for name in hungry forks steady; do muster job run -detach /$name.nomad; done
await hungry failed; await forks failed; await steady running
say hungry "$(get job/hungry/allocations)"
say forks "$(cat /tmp/*/alloc/*/alloc/logs/*.stderr.0 | grep -c "can't fork")"
say limits "$(cd $service/muster-*-*-* && cat memory.max cpu.weight pids.max | xargs)"
say usage "$(get client/allocation/$(get job/steady/allocations | cut -d'"' -f4)/stats)"
muster job stop -detach steady; await steady complete
say stopped "$(get job/steady/allocations)"
say left "$(cd $service; echo */)"
poweroff -f
"""
AGENT = block("client", cpu_total_compute=10000) + block(
    'plugin "exec"', block("config", no_pivot_root=True, pids_limit=8)
)
TASKS = {
    "hungry": "exec dd if=/dev/zero of=/dev/null bs=100M count=1",
    "forks": "for i in $(seq 20); do sleep 100 & done",
    "steady": "exec sleep 1000",
}


def build_initrd(root):
    programs = [find_program("busybox"), BUILD / "muster", BUILD / "muster-keeper"]
    libraries = re.findall(r"(/\S+) \(0x", subprocess.check_output(["ldd", *programs[1:]], text=True))
    for folder in ("bin", "etc", "proc", "sys", "dev", "tmp"):
        (root / folder).mkdir(parents=True)
    for program in programs:
        shutil.copy(program, root / "bin")
    for library in libraries:
        (root / library[1:]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(library, root / library[1:])

    files = {"init": INIT, "agent.hcl": AGENT, "etc/passwd": "nobody:x:65534:65534::/:/bin/sh\n"}
    for name, script in TASKS.items():
        main = task("main", shell(script, "exec"), block("resources", cpu=1000, memory=20))
        files[f"{name}.nomad"] = job(
            NO_RESCHEDULE, block("restart", attempts=0, mode="fail"), main, name=name
        )
    for name, text in files.items():
        (root / name).write_text(text)
    (root / "init").chmod(0o755)
    subprocess.run(
        "find . | busybox cpio -o -H newc -R 0:0 >../initrd",
        shell=True,
        cwd=root,
        check=True,
        capture_output=True,
    )
    return root.parent / "initrd"


@pytest.mark.timeout(400)
def test_limits_hold_on_cgroup_v2(tmp_path: Path):
    if not KERNEL.exists():
        raise Unavailable(f"{KERNEL} is missing: `make deps` unpacks it on x86-64")
    machine = "-accel tcg -m 768 -nographic -no-reboot -nic none".split()
    boot = [
        "-kernel",
        KERNEL,
        "-initrd",
        build_initrd(tmp_path / "root"),
        "-append",
        "console=ttyS0 quiet panic=-1",
    ]
    with open("/tmp/logs/console.log", "w+", errors="replace") as console:
        subprocess.run(
            [find_program("qemu-system-x86_64"), *machine, *boot],
            stdin=subprocess.DEVNULL,
            stdout=console,
            timeout=360,
            check=True,
        )
        console.seek(0)
        results = dict(re.findall(r"^RESULT (\w+) (.*)$", console.read(), re.MULTILINE))

    def ending(name):
        (allocation,) = json.loads(results[name])
        return next(
            event for event in allocation["TaskStates"]["main"]["Events"] if event["Type"] == "Terminated"
        )["Details"]

    assert ending("hungry")["oom_killed"] == "true"
    assert results["forks"] == "1"
    assert results["limits"] == f"{20 << 20} 39 8"
    assert json.loads(results["usage"])["ResourceUsage"]["MemoryStats"]["Usage"] > 0
    assert (ending("stopped")["signal"], ending("stopped")["oom_killed"]) == ("2", "false")
    assert results["left"] == "muster-shared/"
