"""Full and failing disks, no descriptors, truncated databases: each is named, stops no task, and heals."""

import os
import re
import resource
import shutil
import signal
from contextlib import contextmanager
from pathlib import Path

import pytest

from group_jobs import HTTP_PORT, LISTEN, NO_RESCHEDULE, block, directory_of, is_alive, job, shell, task
from harness import Catalog, Muster, Process, find_program, stays, wait_for
from harness.host import mount
from processes import keepers_of, task_processes

MS_REMOUNT = 32
SILENCE_LIMIT = block("server", min_heartbeat_ttl="1s", heartbeat_grace="2s")
TEMPLATE = '{{ with nomadVar "nomad/jobs" }}{{ .value }}{{ end }}'


class Bystander:
    """A task that any failed check would restart, and that any fault of its template would fail."""

    def __init__(self, muster, app, *more):
        self.muster, self.app = muster, app
        assert self.set_variable("first").status == 200
        timing = {"interval": "1s", "timeout": "20s"}
        impatient = block("check_restart", limit=1, grace="3s")
        service = block(
            "service",
            block("check", impatient, name="http", type="http", path="/", **timing),
            block("check", impatient, name="script", type="script", command="/bin/true", **timing),
            name="web",
            port="http",
        )
        template = block("template", data=TEMPLATE, destination="local/value", change_mode="noop")
        muster.run(
            job(
                HTTP_PORT,
                task("web", app.driver(*LISTEN, "--tick", 0.1), service, template, *more),
                name="web",
            )
        )
        (self.allocation,) = muster.wait_for_allocations("web")
        self.watcher = Catalog().watch("web")
        self.watcher.wait_for(1)
        self.seen = len(self.watcher.answers) - 1

    def set_variable(self, value):
        return self.muster.api.request("PUT", "/v1/var/nomad/jobs", {"Items": {"value": value}})

    def is_running(self):
        starts = self.app.events("start", "web")
        return len(starts) == 1 and is_alive(starts[0].pid) and not self.app.events("signal", "web")

    def assert_unharmed(self):
        """It also shows that the agent works again, from a write through to the task's directory."""
        wait_for(lambda: self.set_variable("healed").status == 200, "a write to work")
        rendered = directory_of(self.muster, self.allocation) / "web/local/value"
        wait_for(lambda: rendered.read_text() == "healed", "the template")
        assert self.is_running() and len(self.muster.allocations("web")) == 1
        assert all(len(answer.entries) == 1 for answer in self.watcher.answers[self.seen :])
        assert self.muster.allocations("web")[0]["DesiredStatus"] == "run"


def wait_for_log(agent, pattern):
    wait_for(lambda: re.search(pattern, agent.log), f"{pattern} in the log")


def mount_disk(path):
    path.mkdir(parents=True, exist_ok=True)
    mount("tmpfs", path, "tmpfs", options="size=4g")


@contextmanager
def full(*disks):
    """Each is shrunk to little more than it holds, so that filling it takes little memory."""
    for disk in disks:
        mount("tmpfs", disk, flags=MS_REMOUNT, options=f"size={shutil.disk_usage(disk).used + (2 << 20)}")
        with pytest.raises(OSError, match="No space"):
            (disk / "ballast").write_bytes(bytes(4 << 20))
    yield
    for disk in disks:
        mount("tmpfs", disk, flags=MS_REMOUNT, options="size=4g")


@contextmanager
def without_descriptors(pid):
    """Closing one does not help: none above the standard three can be had."""
    before = resource.prlimit(pid, resource.RLIMIT_NOFILE)
    resource.prlimit(pid, resource.RLIMIT_NOFILE, (3, before[1]))
    yield
    resource.prlimit(pid, resource.RLIMIT_NOFILE, before)


@contextmanager
def faulty(calls, fault, pid):
    tracer = Process(
        "strace",
        [find_program("strace"), "-f", f"-p{pid}", f"-etrace={calls}", f"-einject={calls}:{fault}"],
    )
    statuses = list(Path(f"/proc/{pid}/task").glob("*/status"))
    tracer.wait_until(lambda: all(f"TracerPid:\t{tracer.pid}\n" in each.read_text() for each in statuses))
    yield
    tracer.stop()


def test_a_full_disk_on_a_node_delays_starts_and_templates(muster, app):
    disks = [muster.data_dir / "client", muster.data_dir / "alloc"]
    mount_disk(disks[0])
    mount_disk(disks[1])
    muster.start()
    bystander = Bystander(muster, app)
    muster.run(job(task("old", app.driver()), name="old"))
    (old,) = muster.wait_for_allocations("old")
    app.wait_for("start", task="old")

    with full(*disks):
        muster.run(job(task("second", app.driver()), name="second"))
        bystander.set_variable("second")
        event = muster.wait_for_event(bystander.allocation, "web", "Template")
        assert re.match("Cannot write local/value.*No space left on device", event["DisplayMessage"])
        wait_for(lambda: muster.log.count("cannot store allocation") >= 3, "the error, and a retry")
        wait_for_log(muster, r"node\.db.*disk is full")
        assert not app.events("start", "second")
        muster.stop_job("old")
        muster.wait_for_allocations("old", status="complete")
        muster.api.put("/v1/client/gc")
        wait_for(lambda: not directory_of(muster, old).exists(), "room to be made")
    (second,) = muster.wait_for_allocations("second")
    assert muster.task_state(second, "second")["Restarts"] == 0
    bystander.assert_unharmed()


def test_a_full_disk_refuses_writes_even_across_a_restart(muster, app):
    mount_disk(muster.data_dir)
    muster.start(SILENCE_LIMIT)
    bystander = Bystander(muster, app)

    with full(muster.data_dir):
        refusal = bystander.set_variable("second")
        assert refusal.status == 503 and re.search(r"muster\.db.*disk is full", refusal.text)
        stays(bystander.is_running, 4, "the task, for longer than its node may be silent")
        muster.restart()
        assert muster.api.get("/v1/var/nomad/jobs")["Items"] == {"value": "first"}
    bystander.assert_unharmed()
    muster.run(job(task("second", app.driver())))
    muster.wait_for_allocations("job")


def test_a_failed_sync_is_not_acknowledged(muster, app):
    muster.start()
    bystander = Bystander(muster, app)

    with faulty("fsync,fdatasync", "error=EIO", muster.process.pid):
        refusal = bystander.set_variable("second")
        assert refusal.status == 503 and re.search(
            r"muster\.db.*sync to disk: Input/output error", refusal.text
        )
        assert muster.api.get("/v1/var/nomad/jobs")["Items"] == {"value": "first"}
        assert muster.api.request("DELETE", "/v1/job/web").status == 503
    bystander.assert_unharmed()
    assert "writes work again" in muster.log
    muster.restart()
    assert muster.api.get("/v1/var/nomad/jobs")["Items"] == {"value": "healed"}
    assert not muster.api.get("/v1/job/web")["Stop"] and "damaged" not in muster.log


def test_a_stop_is_stored_before_its_signal_is_sent(muster, app):
    """So a crash just after the signal cannot make the exit look like a failure."""
    muster.start()
    muster.run(job(block("restart", attempts=0), task("web", app.driver())))
    (allocation,) = muster.wait_for_allocations("job")
    app.wait_for("start")
    with faulty("pwrite64", "delay_enter=20ms", muster.process.pid):
        muster.stop_job("job")
        wait_for(lambda: app.events("signal"), "the signal", interval=0.001)
        muster.kill()
    app.wait_for("exit")
    muster.restart()
    assert not muster.wait_for_event(allocation, "web", "Killed")["FailsTask"]
    muster.wait_for_allocations("job", status="complete")


def test_an_agent_without_descriptors_blames_no_task(muster, app):
    muster.start(SILENCE_LIMIT)
    copy = block("template", data='{{ file "local/value" }}', destination="local/copy", change_mode="noop")
    bystander = Bystander(muster, app, copy)
    with without_descriptors(muster.process.pid):
        wait_for_log(muster, "Too many open files .the agent's limit is 3 descriptors")
        stays(bystander.is_running, 5, "the task, past its checks' grace")
    bystander.assert_unharmed()


def test_a_server_without_descriptors_blames_no_node(muster, app):
    muster.start(SILENCE_LIMIT, block("client", enabled=False), wait=False)
    node = Muster("node", port=5646)
    ports = block("catalog", http_port=9500, dns_port=9600)
    node.start(block("server", enabled=False), block("client", servers=["127.0.0.1:4647"]), ports)
    bystander = Bystander(node, app)
    with without_descriptors(muster.process.pid):
        node.restart(
            wait=False
        )  # Its new connections cannot be accepted, and the old ones' numbers are too high.
        wait_for_log(muster, "cannot accept connections .* Too many open files")
        stays(lambda: "is down" not in muster.log, 4, "the node, for longer than it may be silent")
    bystander.assert_unharmed()


def test_a_keeper_without_descriptors_starts_nothing_and_orphans_nothing(muster, app):
    muster.start()
    bystander = Bystander(muster, app)
    muster.run(job(task("parent", shell("sleep 600 & wait")), name="parent"))
    (parent,) = muster.wait_for_allocations("parent")
    wait_for(lambda: task_processes()[parent["ID"]] == ["sh", "sleep"], "the child")
    (keeper,) = keepers_of(muster)

    with without_descriptors(keeper):
        muster.stop_job("parent")
        muster.run(
            job(block("restart", attempts=1000, delay="500ms"), task("late", app.driver()), name="late")
        )
        (late,) = wait_for(lambda: muster.allocations("late"))
        failure = muster.wait_for_event(late, "late", "Driver Failure")
        assert "the keeper is out of file descriptors (its limit is 3)" in failure["DisplayMessage"]
        stays(bystander.is_running, 4, "the task, past its checks' grace")
    muster.wait_for_allocations("late")
    muster.wait_for_allocations("parent", status="complete")
    assert parent["ID"] not in task_processes()
    bystander.assert_unharmed()


def test_a_keeper_adopts_all_or_nothing(muster, app):
    muster.start()
    muster.run(job("count = 12", task("many", app.driver())))
    muster.wait_for_allocations("job", 12)
    app.wait_for("start", 12)
    muster.kill()
    os.kill(keepers_of(muster)[0], signal.SIGKILL)

    limited = muster.write(f'#!/bin/sh\nulimit -n 48\nexec {muster.program} "$@"\n', "limited-{}")
    limited.chmod(0o755)
    program, muster.program = muster.program, limited
    muster.restart(wait=False)
    wait_for_log(muster, "12 tasks run on, but adopting them takes 60 descriptors.*its limit is 48")
    muster.program = program
    muster.restart()
    assert all(is_alive(start.pid) for start in app.events("start"))
    muster.stop_job("job")
    muster.wait_for_allocations("job", 12, "complete")
    assert len(app.events("start")) == 12 and not task_processes()


@pytest.mark.parametrize("database", ["server/muster.db", "client/node.db"])
def test_a_truncated_database_stops_the_start_and_no_task(muster, app, database):
    muster.start()
    bystander = Bystander(muster, app)
    path = muster.data_dir / database
    log = Path(f"{path}-wal")

    def assert_refused(file, size, reason):
        whole = file.read_bytes()
        os.truncate(file, size)
        before = {each: each.read_bytes() for each in (path, log) if each.exists()}
        muster.restart(wait=False)
        assert muster.process.wait() == 1, size
        assert re.search(f'database "{path}": .*{reason}.*Tasks run on', muster.log.splitlines()[-1]), size
        assert {each: each.read_bytes() for each in before} == before and bystander.is_running()
        file.write_bytes(whole)

    muster.kill()
    assert_refused(log, log.stat().st_size // 2, "has lost writes")
    assert_refused(path, 0, "was emptied")

    muster.restart()
    bystander.assert_unharmed()
    assert muster.stop() == 0
    size = path.stat().st_size
    for shorter in (1, 100, 4096, size // 2, size - 4096):
        assert_refused(path, shorter, "is damaged")
    muster.restart()
    bystander.assert_unharmed()


def test_a_server_is_restored_from_a_snapshot_after_its_database_is_cut(muster, app, tmp_path):
    """The steps of docs/faults.md."""
    muster.start()
    bystander = Bystander(muster, app)
    os.truncate(muster.data_dir / "server/muster.db-wal", 0)
    muster.cli("operator", "snapshot", "save", tmp_path / "saved")
    muster.kill()

    for file in muster.data_dir.glob("server/muster.db*"):
        shutil.move(file, tmp_path)
    muster.start(block("client", enabled=False), block("catalog", http_port=9500), wait=False)
    muster.process.wait_until(lambda: muster.api.get("/v1/status/leader"))
    muster.cli("operator", "snapshot", "restore", tmp_path / "saved")
    assert muster.stop() == 0
    muster.start()
    bystander.assert_unharmed()


def test_a_node_that_starts_empty_runs_services_again_and_no_batch_work(muster, app):
    muster.start()
    muster.run(job(task("web", app.driver()), name="web"))
    muster.run(job(NO_RESCHEDULE, task("work", app.driver()), name="work", kind="batch"))
    (web,), _ = muster.wait_for_allocations("web"), muster.wait_for_allocations("work")
    app.wait_for("start", 2)
    muster.kill()
    for file in muster.data_dir.glob("client/node.db*"):
        file.unlink()

    muster.restart()
    muster.wait_for_allocations("work", status="failed")
    assert app.wait_for("start", 3).allocation == web["ID"]
    wait_for(lambda: task_processes() == {web["ID"]: ["app"]}, "the old processes to end")
