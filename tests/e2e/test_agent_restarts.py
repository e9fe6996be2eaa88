"""A crash of the agent, a reboot, and damage to the node's own records."""

import itertools
import os
import shutil
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http.client import HTTPException

import pytest

from group_jobs import (
    HTTP_PORT,
    LISTEN,
    NO_RESCHEDULE,
    block,
    checked_service,
    damage_record,
    damage_row,
    is_alive,
    job,
    lose_power,
    shell,
    task,
)
from harness import stays, wait_for


def test_a_crash_of_the_agent_is_invisible(muster, registry, app, tmp_path):
    muster.start(registry.config)
    go = tmp_path / "go"
    muster.run(
        job(HTTP_PORT, checked_service(), task("web", app.driver(*LISTEN, "--tick", 0.01)), name="web")
    )
    muster.run(job(task("done", app.driver("--exit-after", 0)), name="done", kind="batch"))
    waiter = shell(f"until [ -e {go} ]; do sleep .1; done; rm {go}; exit 7")
    muster.run(
        job(NO_RESCHEDULE, block("restart", attempts=0), task("late", waiter), name="late", kind="batch")
    )
    (web,), (late,) = muster.wait_for_allocations("web"), muster.wait_for_allocations("late")
    muster.wait_for_allocations("done", status="complete")
    watcher = registry.watch("web")
    watcher.wait_for(1)
    seen = len(watcher.answers) - 1
    if registry.is_consul:
        registry.proxy.wait_for_syncs(1)
        registry.proxy.clear()

    muster.kill()
    go.touch()
    wait_for(lambda: not go.exists(), "the task to end")
    muster.restart()

    muster.wait_for_allocations("late", status="failed")
    assert muster.wait_for_event(late, "late", "Terminated")["Details"]["exit_code"] == "7"
    if registry.is_consul:
        registry.proxy.wait_for_syncs(2)
        assert registry.proxy.writes == []
    stays(lambda: len(app.events("start")) == 2, 2, "no task starting again")
    assert is_alive(app.wait_for("start", task="web").pid)
    assert all(len(answer.entries) == 1 for answer in watcher.answers[seen:])
    lines = muster.task_log(web, "web").splitlines()
    assert len(lines) > 100 and lines == [f"line {number + 1}" for number in range(len(lines))]


def test_counters_and_deadlines_carry_on(muster, app):
    muster.start()
    crash = task("crash", app.driver("--exit-after", 0, "--exit-code", 1))
    muster.run(job(NO_RESCHEDULE, block("restart", attempts=1, delay="4s"), crash, name="crash"))
    muster.run(job(task("slow", app.driver("--exit-delay", 1), 'shutdown_delay = "4s"'), name="slow"))
    (slow,) = muster.wait_for_allocations("slow")
    (crashing,) = wait_for(lambda: muster.allocations("crash"))
    muster.stop_job("slow")
    muster.wait_for_event(crashing, "crash", "Restarting")
    delay = muster.wait_for_event(slow, "slow", "Waiting for shutdown delay")

    # A wait that began anew at each start of the agent would never end.
    def ended_despite_a_crash():
        muster.restart()
        time.sleep(1.5)
        return muster.allocations("crash", "failed") and muster.allocations("slow", "complete")

    wait_for(ended_despite_a_crash, "both to end")
    first, second = app.events("start", "crash")
    assert second.time - first.time >= 4
    assert muster.wait_for_event(slow, "slow", "Terminated")["Time"] - delay["Time"] >= 5e9


def test_tasks_outlive_their_servers_and_report_later(muster, app):
    muster.start()
    muster.run(job(block("restart", attempts=1, delay="100ms"), task("web", app.driver())))
    (allocation,) = muster.wait_for_allocations("job")
    muster.kill()

    muster.start(block("server", enabled=False), block("client", servers=["127.0.0.1:4647"]), wait=False)
    wait_for(lambda: "cannot reach the servers" in muster.log, "the outage to be logged")
    assert is_alive(app.wait_for("start").pid)
    os.kill(app.wait_for("start").pid, signal.SIGKILL)
    second = app.wait_for("start", 2)
    assert muster.stop() == 0

    muster.start()
    muster.wait_for_event(allocation, "web", "Started", 2)
    assert is_alive(second.pid) and len(app.events("start")) == 2


@pytest.mark.parametrize("damage", ["''", "substr(value, 1, 200)"], ids=["emptied", "truncated"])
def test_a_damaged_record_costs_only_itself(muster, app, damage):
    muster.start()
    muster.run(job("count = 2", task("web", app.driver())))
    hurt, spared = muster.wait_for_allocations("job", 2)
    app.wait_for("start", 2)
    pids = {event.allocation: event.pid for event in app.events("start")}
    damage_record(muster, hurt, damage)

    muster.restart()
    again = app.wait_for("start", 3)
    assert again.allocation == hurt["ID"] and not is_alive(pids[hurt["ID"]]) and is_alive(pids[spared["ID"]])
    assert f"allocations/{hurt['ID']}\" is damaged" in muster.log
    muster.wait_for_event(hurt, "web", "Failed Restoring Task")
    muster.wait_for_allocations("job", 2)


def test_a_damaged_job_on_the_node_is_fetched_again(muster, registry, app):
    muster.start(registry.config)
    muster.run(job(HTTP_PORT, checked_service(), task("web", app.driver(*LISTEN)), name="web"))
    muster.run(job(task("work", app.driver()), name="work", kind="batch"))
    muster.run(job(task("gone", app.driver()), name="gone"))
    allocations = {name: muster.wait_for_allocations(name)[0] for name in ("web", "work", "gone")}
    watcher = registry.watch("web")
    watcher.wait_for(1)
    seen = len(watcher.answers) - 1
    assert muster.stop() == 0
    for name in allocations:
        damage_row(muster.data_dir / "client/node.db", f"jobs/{name}*")
    damage_row(muster.data_dir / "server/muster.db", f"allocations/{allocations['gone']['ID']}")

    muster.restart()
    wait_for(
        lambda: not (muster.data_dir / "alloc" / allocations["gone"]["ID"]).exists(),
        "the forgotten one to go",
    )
    wait_for(lambda: not is_alive(app.wait_for("start", task="gone").pid), "its task to end")
    muster.api.put(f"/v1/client/allocation/{allocations['work']['ID']}/signal", {"Signal": "SIGTERM"})
    muster.wait_for_allocations("work", status="complete")
    muster.api.put("/v1/system/gc")
    assert muster.stop() == 0
    muster.restart()
    assert muster.log.count("runs on unattended") == 3 and muster.log.count("was left out") == 4
    assert is_alive(app.wait_for("start", task="web").pid) and len(app.events("start", "work")) == 1
    assert all(len(answer.entries) == 1 for answer in watcher.answers[seen:])


def test_damage_on_the_server_stops_no_task(muster, app):
    muster.start()
    names = ("edited", "stopped", "unlisted")
    files = {name: job(task(name, app.driver(), 'kill_signal = "SIGUSR1"'), name=name) for name in names}
    for text in files.values():
        muster.run(text)
    before = {name: muster.wait_for_allocations(name)[0]["ID"] for name in names}
    assert muster.stop() == 0
    (database,) = (muster.data_dir / "server").glob("*.db")
    for key in ("job-versions/default/edited*", "job-versions/default/stopped*", "jobs/default/unlisted"):
        damage_row(database, key)

    muster.restart()
    stays(lambda: all(is_alive(start.pid) for start in app.events("start")), 1, "the tasks running")
    assert {name: muster.wait_for_allocations(name)[0]["ID"] for name in names} == before
    assert "submit the job again" in muster.cli("job", "status", "edited").stdout
    assert "submit the job again" in muster.cli("job", "eval", "edited", check=False).stderr
    assert "edited" in muster.cli("alloc", "status", before["edited"]).stdout
    assert muster.api.get("/v1/job/unlisted")["Status"] == "running"

    muster.run(files["unlisted"])
    muster.run(files["edited"])
    muster.stop_job("stopped")
    assert app.wait_for("start", 4).task == "edited"
    (stopped,) = muster.wait_for_allocations("stopped", status="complete")
    ended = muster.wait_for_event(stopped, "stopped", "Terminated")
    assert app.wait_for("signal", task="stopped").detail == "SIGUSR1", ended
    assert is_alive(app.wait_for("start", task="unlisted").pid)

    assert "until `muster system gc`" in muster.log
    muster.cli("system", "gc")
    reported = muster.log.count("is damaged and was left out")
    muster.restart()
    assert muster.log.count("is damaged and was left out") == reported == 3
    assert muster.api.get("/v1/job/unlisted")["Status"] == "running"


def test_a_reboot_restarts_services_without_using_an_attempt(muster, app, tmp_path):
    muster.start()
    muster.run(job(block("restart", attempts=0), task("web", app.driver())))
    muster.run(job(task("done", app.driver("--exit-after", 0)), name="done", kind="batch"))
    (allocation,) = muster.wait_for_allocations("job")
    muster.wait_for_allocations("done", status="complete")
    assert muster.stop() == 0

    lose_power([app.wait_for("start", task="web").pid], tmp_path)

    muster.restart()
    assert (
        "The machine was restarted"
        in muster.wait_for_event(allocation, "web", "Restarting")["DisplayMessage"]
    )
    assert app.wait_for("start", 2, "web").allocation == allocation["ID"]
    assert len(app.events("start", "done")) == 1


def test_what_the_servers_have_forgotten_is_stopped_and_removed(muster, app):
    muster.start()
    muster.run(job(task("old", app.driver("--exit-delay", 2))))
    old = app.wait_for("start")
    muster.run(job(task("hurt", shell("sleep 600")), name="hurt"))
    (hurt,) = muster.wait_for_allocations("hurt")
    damage_record(muster, hurt)
    shutil.rmtree(muster.data_dir / "server")

    muster.restart()
    muster.run(job(task("new", app.driver())))
    assert app.wait_for("start", 2).task == "new"
    wait_for(lambda: not is_alive(old.pid), "the forgotten task to stop")
    wait_for(lambda: not (muster.data_dir / "alloc" / old.allocation).exists(), "its directory to go")

    wait_for(lambda: "not needed any more" in muster.log, "the damaged record to go")
    assert not (muster.data_dir / "alloc" / hurt["ID"]).exists()
    assert muster.stop() == 0
    muster.restart()
    assert muster.log.count("is damaged") == 1


def test_crashes_around_a_start_neither_double_nor_lose_batch_work(muster, app):
    muster.start()
    work = job("count = 5", NO_RESCHEDULE, task("work", app.driver("--exit-after", 0.02)), kind="batch")
    names = [f"round-{number}" for number in range(10)]
    for number, name in enumerate(names):
        muster.submit(muster.parse(work) | {"ID": name, "Name": name})
        time.sleep(0.002 * number**2)
        muster.restart()

    allocations = [each["ID"] for name in names for each in muster.wait_for_allocations(name, 5, "complete")]
    assert sorted(event.allocation for event in app.events("start")) == sorted(allocations)


def test_a_server_that_is_killed_while_writing_keeps_what_it_acknowledged(muster):
    muster.start()
    idle = muster.parse(job("count = 0", task("t", shell("true"))))
    acknowledged = []

    def submit_until_refused(prefix):
        with suppress(OSError, HTTPException):
            for number in itertools.count():
                acknowledged.append(muster.submit(idle | {"ID": f"{prefix}-{number}"}))

    for crash in range(1, 4):
        with ThreadPoolExecutor() as pool:
            writers = [pool.submit(submit_until_refused, f"{crash}-{writer}") for writer in range(4)]
            enough = len(acknowledged) + 20
            wait_for(lambda enough=enough: len(acknowledged) >= enough, "some writes")
            muster.kill()
        assert not any(writer.exception() for writer in writers)
        muster.restart()
    assert set(acknowledged) <= {listed["ID"] for listed in muster.api.get("/v1/jobs")}
    assert "damaged" not in muster.log
