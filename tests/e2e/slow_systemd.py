"""`make systemd-test`: the package under real systemd, in an emulated machine with no network."""

import base64
import json
import shlex
import socket
import subprocess

import pytest

from group_jobs import NO_RESCHEDULE, block, job, task
from harness import ROOT, Process, Unavailable, find_program, wait_for
from harness.paths import KERNEL, LOGS
from installing import output_of

MACHINE = ROOT / "build/bare/systemd"
PATIENCE = 600

# Runs each line from the second serial port, and answers with its status and output.
SERVANT = """\
stty raw -echo
echo ready
while read -r line; do
  output=$(bash -ec "$(base64 -d <<<"$line")" 2>&1 </dev/null)
  echo "$? $(base64 -w0 <<<"$output")"
done
"""
SERVANT_UNIT = """\
[Service]
ExecStart=/bin/bash /root/servant
StandardInput=tty
TTYPath=/dev/ttyS1
"""
SETTINGS = block("client", cpu_total_compute=10000, network_interface="lo") + block(
    'plugin "raw_exec"', block("config", enabled=True)
)
DRIVERS = ("raw_exec", "exec")


class Machine:
    def __init__(self, folder, kernel_options):
        if not (MACHINE / "root/next.deb").exists() or not KERNEL.exists():
            raise Unavailable("there is no machine to boot: run `make systemd-test`")
        (MACHINE / "root/servant").write_text(SERVANT)
        (MACHINE / "etc/systemd/system/servant.service").write_text(SERVANT_UNIT)
        disk = folder / "disk"
        subprocess.run([find_program("mke2fs"), "-q", "-t", "ext4", "-d", MACHINE, disk, "8G"], check=True)
        listener = socket.create_server(str(folder / "serial"), family=socket.AF_UNIX)
        listener.settimeout(PATIENCE)
        options = "root=/dev/nvme0n1 rootwait rw console=ttyS0 quiet systemd.wants=servant.service"
        qemu = [
            find_program("qemu-system-x86_64"),
            *"-accel tcg -m 768 -display none -nic none -device nvme,serial=1,drive=disk".split(),
            *("-drive", f"file={disk},format=raw,if=none,id=disk,cache=unsafe"),
            *("-serial", f"file:{LOGS}/console.log", "-serial", f"unix:{folder}/serial"),
            *("-kernel", KERNEL, "-append", f"{options} systemd.getty_auto=no {kernel_options}"),
        ]
        Process("qemu", qemu)
        connection, _ = listener.accept()
        connection.settimeout(PATIENCE)
        self._serial = connection.makefile("rwb")
        self.token = ""
        self.wait_for_boot()

    def wait_for_boot(self):
        while not self._serial.readline().endswith(b"ready\n"):
            pass

    def attempt(self, script):
        script = f"export NOMAD_TOKEN={self.token}; cd /root; {script}"
        self._serial.write(base64.b64encode(script.encode()) + b"\n")
        self._serial.flush()
        status, output = self._serial.readline().split()
        text = base64.b64decode(output).decode().strip()
        with open(LOGS / "commands.log", "a") as log:
            print(f"$ {script}\n{text}", file=log)
        return int(status), text

    def __call__(self, script):
        status, output = self.attempt(script)
        assert status == 0, f"{script}: {output}\n{self.attempt('journalctl -n 40 -u muster*')[1]}"
        return output

    def write(self, path, text):
        self(f"printf %s {shlex.quote(text)} >{path}")

    def reboot(self):
        self("systemd-run --no-block systemctl reboot")
        self.wait_for_boot()

    def property(self, name, unit="muster"):
        return self(f"systemctl show --value --property={name} {unit}")

    def run_ticker(self, name, driver):
        config = block(
            "config", command="/usr/local/bin/test-app", args=["--tick", "0.5", "--exit-delay", "2"]
        )
        main = task("main", f'driver = "{driver}"', config, block("resources", memory=20))
        never_again = NO_RESCHEDULE + block("restart", attempts=0, mode="fail")
        self.write("job.nomad", job(never_again, main, name=name))
        self("muster job run -detach job.nomad")
        self.wait_until_running(name)

    def allocation(self, name):
        found = json.loads(self(f"muster job allocs -json {name}"))
        assert len(found) == 1, self(f"muster job status {name}")
        return found[0]

    def wait_until_running(self, name):
        wait_for(lambda: self.allocation(name)["ClientStatus"] == "running", name, 120, interval=1)

    def log(self, name, stream):
        return self(f"cat /var/lib/muster/alloc/{self.allocation(name)['ID']}/alloc/logs/main.{stream}.0")

    def pids(self, name):
        return self.attempt(f"grep -lx {name} /proc/[0-9]*/comm 2>/dev/null | cut -d/ -f3")[1].split()

    def keeper(self):
        return next(
            pid for pid in self.pids("muster-keeper") if "init" not in self(f"cat -v /proc/{pid}/cmdline")
        )


def start_and_bootstrap(machine):
    assert machine.property("ActiveState") == "inactive"
    assert machine("systemd-analyze verify muster.service muster-tasks.service --man=no") == ""
    machine.write("/etc/muster.d/test.hcl", SETTINGS)
    # With no wait between them: the start returns when the agent is ready.
    reply = machine("systemctl --quiet enable --now muster; muster acl bootstrap -json")
    assert "Permission denied" in machine.attempt("muster job status")[1]
    machine.token = json.loads(reply)["SecretID"]


def check_limits(machine, tasks):
    for pid in tasks:
        assert machine(f"cat /proc/{pid}/oom_score_adj") == "0"
        assert "/muster.service" not in machine(f"cat /proc/{pid}/cgroup")
        assert "524288" in machine(f"grep 'open files' /proc/{pid}/limits")
    for pid in (machine.property("MainPID"), machine.keeper()):
        assert machine(f"cat /proc/{pid}/oom_score_adj") == "-900"
    limits = "find /sys/fs/cgroup -path '*/muster-tasks.service/muster-*-*-*' "
    limits += r"\( -name memory.max -o -name memory.limit_in_bytes \) -exec cat {} +"
    assert set(machine(limits).split()) == {str(20 << 20)}


def check_that_tasks_outlive_the_agent(machine, tasks):
    keeper = machine.keeper()
    for disturbance in (
        "systemctl restart muster",
        "systemctl stop muster; systemctl daemon-reexec; systemctl start muster",
        "systemctl kill --signal=KILL muster",
        "dpkg -i next.deb",
    ):
        agent = machine.property("MainPID")
        machine(disturbance)
        wait_for(lambda: machine.property("MainPID") not in (agent, "0"), disturbance, PATIENCE, interval=1)
        machine("systemctl start muster")
        assert (machine.pids("test-app"), machine.keeper()) == (tasks, keeper), disturbance
    wait_for(lambda: machine(f"readlink /proc/{keeper}/exe").endswith("muster-keeper"), "the new keeper")
    assert machine.attempt("systemctl restart muster-tasks")[0] != 0
    assert "left-over" not in machine("journalctl -u muster")
    for name in DRIVERS:
        numbers = [int(line.split()[-1]) for line in machine.log(name, "stdout").splitlines()]
        assert numbers == list(range(1, len(numbers) + 1))
        assert machine.allocation(name)["TaskStates"]["main"]["Restarts"] == 0


def check_reload_and_a_broken_configuration(machine):
    agent = machine.property("MainPID")
    machine.write("/etc/muster.d/z.hcl", 'log_levle = "DEBUG"')
    assert machine.attempt("systemctl reload muster")[0] != 0
    assert "The old muster agent runs on" in machine("dpkg -i next.deb")
    machine.write("/etc/muster.d/z.hcl", 'log_level = "DEBUG"')
    machine("systemctl reload muster")
    wait_for(lambda: "reloaded log_level (DEBUG)" in machine("journalctl -u muster"), "the reload")
    assert machine.property("MainPID") == agent


def check_reboot(machine):
    """Each task is told, has time to finish, and keeps its last words. It comes back using no attempt."""
    machine.reboot()
    machine("systemctl start muster")
    for name in DRIVERS:

        def events():
            return [line.split()[4] for line in machine.log(name, "stderr").splitlines()]

        wait_for(lambda: events().count("start") == 2, f"{name} to start again", PATIENCE, interval=1)
        print(name, events())
        assert list(dict.fromkeys(events())) == ["start", "signal", "exit"]
        machine.wait_until_running(name)
    ending = machine("journalctl -b -1 -u muster-tasks")
    assert "Stopped muster-tasks" in ending and "timed out" not in ending


def check_another_user(machine):
    """From nothing, after ending every task as the manual says."""
    machine("systemctl stop muster; systemctl kill muster-tasks")
    wait_for(lambda: not machine.pids("muster-keeper") + machine.pids("test-app"), "the end of all", PATIENCE)
    machine("rm -r /var/lib/muster; mkdir /etc/systemd/system/muster.service.d")
    override = "[Service]\nUser=nobody\nStateDirectory=muster\nEnvironment=MUSTER_TASKS_CGROUP=\n"
    machine.write("/etc/systemd/system/muster.service.d/override.conf", override)
    reply = machine("systemctl daemon-reload; systemctl start muster; muster acl bootstrap -json")
    machine.token = json.loads(reply)["SecretID"]
    machine.run_ticker("humble", "raw_exec")
    (pid,) = machine.pids("test-app")
    machine("systemctl restart muster")
    assert machine(f"stat -c %U /proc/{pid}; cat /proc/{pid}/oom_score_adj").split() == ["nobody", "0"]


def check_removal(machine):
    tasks = machine.pids("test-app")
    assert "still running" in machine("dpkg --remove muster")
    assert (machine.pids("muster"), machine.pids("test-app")) == ([], tasks)
    machine("dpkg -i next.deb; systemctl start muster")
    machine.run_ticker("reinstalled", "exec")
    assert set(tasks) < set(machine.pids("test-app"))

    assert "is kept" in machine("dpkg --purge muster")
    machine("systemctl stop muster-tasks; test -s /var/lib/muster/server/muster.db")
    assert machine.pids("test-app") == machine.pids("muster-keeper") == []

    # What was kept is enough to carry on.
    machine("dpkg -i next.deb; systemctl start muster; muster job status reinstalled")


@pytest.mark.timeout(PATIENCE)
def test_lintian_has_no_remark_that_is_not_explained():
    lintian = [find_program("lintian"), "--allow-root", "--display-info", "--pedantic"]
    assert output_of(*lintian, MACHINE / "root/first.deb") == ""


@pytest.mark.root
@pytest.mark.timeout(3600)
@pytest.mark.parametrize("cgroups", ["cgroup2fs", "tmpfs"], ids=["v2", "v1"])
def test_the_life_of_the_package(tmp_path, cgroups):
    machine = Machine(tmp_path, f"systemd.unified_cgroup_hierarchy={int(cgroups == 'cgroup2fs')}")
    assert machine("stat -f -c %T /sys/fs/cgroup") == cgroups
    start_and_bootstrap(machine)
    for driver in DRIVERS:
        machine.run_ticker(driver, driver)
    tasks = machine.pids("test-app")
    assert len(tasks) == 2

    check_that_tasks_outlive_the_agent(machine, tasks)
    check_reload_and_a_broken_configuration(machine)
    machine.run_ticker("later", "exec")
    check_limits(machine, machine.pids("test-app"))
    check_reboot(machine)

    machine("muster job run /usr/share/doc/muster/examples/web.nomad")
    assert machine.property("NRestarts", "muster-tasks") == "0"
    machine("muster job stop web")
    check_removal(machine)
    check_another_user(machine)
