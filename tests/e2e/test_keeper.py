"""Tasks, their output and their exit codes, across the deaths of the agent and of the keeper."""

import os
import re
import random
import shutil
import signal
import time
from contextlib import suppress
from pathlib import Path

import pytest

from group_jobs import NO_RESCHEDULE, block, directory_of, is_alive, job, shell, task
from harness import BUILD, Process, stays, wait_for
from harness.host import mount

NO_RESTART = block("restart", attempts=0, mode="fail")
QUICK_RESTART = block("restart", attempts=1000, delay="1ms", interval="1h", mode="fail")

# One in a process group of its own, one orphaned in a session of its own with no environment and no output,
# and one that keeps moving to a new process.
HIDERS = """
timeout 7001 sleep 7001 &
(setsid env -i /bin/sleep 7002 <&- >&- 2>&- &)
hop() { sleep 0.05; (hop) & }; (hop) &
echo hiding
"""


def processes(text):
    """The live processes whose command line has that text."""
    found = []
    for entry in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if text in (entry / "cmdline").read_text().replace("\0", " "):
                found.append(int(entry.name))
    return found


def sleepers(seconds):
    return [
        pid for pid in processes(f"sleep {seconds}") if Path(f"/proc/{pid}/comm").read_text() == "sleep\n"
    ]


def keepers():
    return processes("muster-keeper serve") + processes("muster-keeper resume")


def numbered(text):
    numbers = [int(line.split()[-1]) for line in text.split("\n")[:-1]]
    assert numbers == list(range(numbers[0], numbers[0] + len(numbers))) and numbers[0] <= 1
    return len(numbers)


def install(folder):
    """As `make install` lays the programs out."""
    for name, place in (("muster", "bin"), ("muster-keeper", "libexec/muster")):
        (folder / place).mkdir(parents=True, exist_ok=True)
        shutil.copy(BUILD / name, folder / place / "new")
        (folder / place / "new").rename(folder / place / name)
    return folder / "bin/muster"


@pytest.mark.parametrize("victim", ["nobody", "agent", "keeper"])
def test_no_descendant_survives_a_stop(muster, victim):
    muster.start()
    muster.run(job(task("bystander", shell("(setsid sleep 7100 &); exec sleep 7101")), name="other"))
    muster.run(job(task("main", shell(HIDERS + "exec sleep 7003"))))
    (allocation,) = muster.wait_for_allocations("job")
    wait_for(lambda: all(sleepers(n) for n in (7001, 7002, 7003, 7100, 7101)), "the descendants")
    before = sleepers(7003)

    if victim == "agent":
        muster.restart()
    elif victim == "keeper":
        (keeper,) = keepers()
        os.kill(keeper, signal.SIGKILL)
        wait_for(lambda: keepers() not in ([], [keeper]), "another keeper")
    assert sleepers(7003) == before

    muster.stop_job("job")
    muster.wait_for_allocations("job", status="complete")
    assert processes("sleep 700") == [] and processes("hop()") == []
    assert len(processes("sleep 710")) == 2
    assert len(muster.task_events(allocation, "main", "Started")) == 1


def test_a_task_that_exits_takes_its_descendants_along(muster):
    muster.start()
    muster.run(job(task("main", shell(HIDERS + "sleep 0.3")), kind="batch"))
    muster.wait_for_allocations("job", status="complete")
    assert processes("sleep 700") == [] and processes("hop()") == []


def test_an_adopted_task_loses_no_output_nor_on_a_recent_kernel_its_exit_code(muster, app):
    muster.data_dir = muster.directory / ("long" * 50) / "data"
    muster.start()
    muster.run(job(NO_RESCHEDULE, NO_RESTART, task("main", app.driver("--tick", 0.01, "--exit-code", 7))))
    (allocation,) = muster.wait_for_allocations("job")
    pid = app.wait_for("start").pid

    muster.kill()
    (keeper,) = keepers()
    os.kill(keeper, signal.SIGKILL)
    stays(lambda: is_alive(pid), 0.5, "the task, with nobody to read its output")
    log = directory_of(muster, allocation) / "alloc/logs/main.stdout.0"
    before = numbered(log.read_text())
    muster.restart()
    wait_for(lambda: numbered(log.read_text()) > before + 100, "output to flow again")

    muster.api.put(f"/v1/client/allocation/{allocation['ID']}/signal", {"Signal": "SIGTERM"})
    ended = muster.wait_for_event(allocation, "main", "Terminated")
    is_recent = [int(part) for part in re.findall(r"\d+", os.uname().release)[:2]] >= [6, 15]
    assert ended["Details"]["exit_code"] == "7" or (not is_recent and "unknown" in ended["DisplayMessage"])
    assert len(app.events("start")) == 1


def test_an_upgrade_keeps_the_keepers_children(muster, app, tmp_path):
    muster.program = install(tmp_path)
    muster.start()
    muster.run(job(NO_RESCHEDULE, NO_RESTART, task("main", app.driver("--tick", 0.01, "--exit-code", 7))))
    (allocation,) = muster.wait_for_allocations("job")
    (keeper,) = keepers()
    descriptors = len(os.listdir(f"/proc/{keeper}/fd"))

    for _ in range(2):
        install(tmp_path)
        assert os.readlink(f"/proc/{keeper}/exe").endswith("(deleted)")
        muster.restart()
        wait_for(lambda: os.readlink(f"/proc/{keeper}/exe").endswith("muster-keeper"), "the new program")
    wait_for(lambda: len(os.listdir(f"/proc/{keeper}/fd")) <= descriptors + 1, "no descriptor to have leaked")
    assert keepers() == [keeper]

    os.kill(app.wait_for("start").pid, signal.SIGTERM)
    assert muster.wait_for_event(allocation, "main", "Terminated")["Details"]["exit_code"] == "7"
    assert numbered(muster.task_log(allocation, "main")) > 0
    assert len(app.events("start")) == 1


def test_the_keeper_holds_little_and_leaves_when_idle(muster, app):
    muster.start()
    assert keepers() == []
    muster.run(
        job("count = 40", NO_RESCHEDULE, NO_RESTART, task("main", app.driver("--lines", 1, "--exit-code", 3)))
    )
    allocations = muster.wait_for_allocations("job", 40)
    app.wait_for("start", 40)
    (keeper,) = keepers()
    held = [os.readlink(entry) for entry in Path(f"/proc/{keeper}/fd").iterdir()]
    assert len([path for path in held if "/runs/" in path]) == 2 * 40
    assert len([path for path in held if "/logs/" in path]) <= 32
    pid = app.events("start")[0].pid
    assert {"0", "1", "2"} == {
        e.name
        for e in Path(f"/proc/{pid}/fd").iterdir()
        if "/events" not in os.readlink(e) and "signalfd" not in os.readlink(e)
    }

    muster.kill()
    for event in app.events("start"):
        os.kill(event.pid, signal.SIGTERM)
    wait_for(lambda: not is_alive(keeper), "the keeper to leave")
    muster.restart()
    muster.wait_for_allocations("job", 40, "failed")
    assert {
        muster.task_events(each, "main", "Terminated")[0]["Details"]["exit_code"] for each in allocations
    } == {"3"}
    wait_for(lambda: not list(muster.data_dir.glob("**/drivers/runs/*")), "the records to go")


def test_crashes_at_any_moment_never_double_a_task(muster, tmp_path):
    """Each run holds a lock for as long as any process of it lives, and ends soon, so starts are frequent."""
    script = f"exec 9>{tmp_path}/lock$NOMAD_ALLOC_INDEX; flock -n 9 || echo >>{tmp_path}/doubled;"
    script += f"echo >>{tmp_path}/starts; (setsid sleep 7200 &); sleep 0.1"
    muster.start()
    muster.run(job("count = 3", NO_RESCHEDULE, QUICK_RESTART, task("main", shell(script))))
    starts, chance = tmp_path / "starts", random.Random(1)
    for _ in range(15):
        seen = wait_for(starts.read_text)
        wait_for(lambda: len(starts.read_text()) > len(seen) + 2, "more starts", interval=0.01)
        time.sleep(chance.random() / 10)
        victims = chance.choice([["agent"], ["keeper"], ["agent", "keeper"]])
        for keeper in keepers() if "keeper" in victims else []:
            with suppress(ProcessLookupError):
                os.kill(keeper, signal.SIGKILL)
        if "agent" in victims:
            muster.restart()
    muster.stop_job("job")
    muster.wait_for_allocations("job", 3, "complete")
    assert not (tmp_path / "doubled").exists()
    assert processes("sleep 7200") == []


def test_runs_that_no_allocation_claims_are_ended(muster, app):
    muster.start()
    muster.run(job(task("main", app.driver())))
    muster.wait_for_allocations("job")
    pid = app.wait_for("start").pid
    muster.kill()
    for database in muster.data_dir.glob("**/*.db*"):
        database.unlink()
    muster.restart()
    wait_for(lambda: not is_alive(pid), "the task to be ended")


@pytest.mark.root
def test_an_ordinary_user_needs_no_cgroups(muster, tmp_path):
    home = tmp_path / "home"
    home.mkdir(mode=0o777)
    os.chown(home, 65534, 65534)
    as_nobody = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
    agent = Process("unprivileged", [*as_nobody, install(tmp_path), "agent", "-dev"], {"TMPDIR": str(home)})
    agent.wait_until(muster.is_ready)
    muster.run(job(task("main", shell(HIDERS + "exec sleep 7003"))))
    muster.run(job(NO_RESCHEDULE, task("main", 'user = "root"', shell("true")), name="other"))
    (refused,) = muster.wait_for_allocations("other", status="failed")
    assert (
        "only an agent that runs as root"
        in muster.task_events(refused, "main", "Driver Failure")[0]["DisplayMessage"]
    )

    wait_for(lambda: sleepers(7002), "the descendants")
    muster.stop_job("job")
    muster.wait_for_allocations("job", status="complete")
    assert processes("sleep 700") == []
    assert agent.stop() == 0


def test_commands_are_found_as_nomad_finds_them_and_faults_are_named(muster):
    prepare = (
        r"cd ..; mkdir -p found/local crlf bare;"
        r"printf '#!/bin/sh\necho artifact >/dev/stdout' >found/local/tool;"
        r"printf '#!/bin/sh\r\n' >crlf/tool; printf 'echo' >bare/tool"
    )
    faults = {"crlf": "Windows line endings", "bare": "#! line", "absent": "not found"}
    muster.start()
    for name in ("found", *faults):
        main = task(name, 'driver = "raw_exec"', block("config", command="tool"))
        muster.run(
            job(
                NO_RESCHEDULE,
                task("before", block("lifecycle", hook="prestart"), shell(prepare)),
                main,
                name=name,
                kind="batch",
            )
        )

    (allocation,) = muster.wait_for_allocations("found", status="complete")
    assert muster.task_log(allocation, "found") == "artifact\n"
    for name, cause in faults.items():
        (allocation,) = muster.wait_for_allocations(name, status="failed")
        (failure,) = muster.task_events(allocation, name, "Driver Failure")
        assert cause in failure["DisplayMessage"]


def test_a_full_disk_costs_output_but_not_the_task(muster, app):
    muster.start()
    (muster.data_dir / "alloc").mkdir(exist_ok=True)
    mount("tmpfs", muster.data_dir / "alloc", "tmpfs", options="size=1m")
    muster.run(job(task("main", shell("while sleep 0.02; do seq 1000; done"))))
    (allocation,) = muster.wait_for_allocations("job")
    filler = muster.data_dir / "alloc/filler"
    with pytest.raises(OSError, match="No space"):
        filler.write_bytes(bytes(2 << 20))
    wait_for(lambda: "is being lost: write: No space left" in muster.log, "a warning")
    stays(lambda: muster.log.count("is being lost") == 1, 0.5)

    log = directory_of(muster, allocation) / "alloc/logs/main.stdout.0"
    size = log.stat().st_size
    filler.unlink()
    wait_for(lambda: log.stat().st_size > size, "output to be kept again")
    assert len(muster.task_events(allocation, "main", "Started")) == 1


def test_a_keeper_that_is_missing_or_too_old_is_named_and_harms_nothing(muster, app, tmp_path):
    muster.program = install(tmp_path)
    (tmp_path / "libexec/muster/muster-keeper").unlink()
    muster.start()
    muster.run(job(block("restart", attempts=100, delay="100ms"), task("main", app.driver())))
    (allocation,) = wait_for(lambda: muster.allocations("job"))
    assert (
        "not fully installed" in muster.wait_for_event(allocation, "main", "Driver Failure")["DisplayMessage"]
    )
    install(tmp_path)
    muster.wait_for_allocations("job")
    pid = app.wait_for("start").pid

    muster.kill()
    os.kill(keepers()[0], signal.SIGKILL)
    (record,) = (path for path in muster.data_dir.glob("**/drivers/runs/*") if path.is_file())
    original = record.read_text()
    later = original.replace('"Version":1', '"Version":2')
    record.write_text(later)
    muster.restart()
    wait_for(lambda: "written by a later version" in muster.log, "the refusal")
    assert record.read_text() == later and is_alive(pid)

    record.write_text(original + '\n{"Version":1,"Key":"cut sho')
    muster.stop_job("job")
    muster.wait_for_allocations("job", status="complete")
    assert not is_alive(pid) and len(app.events("start")) == 1
