"""One way down: withdraw, wait, signal, wait, kill."""

import time

import pytest

from group_jobs import HTTP_PORT, LISTEN, block, checked_service, hook, is_alive, job, shell, task
from harness import wait_for

DELAY = 2
DELAY_SETTING = f'shutdown_delay = "{DELAY}s"'


def test_entries_go_a_shutdown_delay_before_the_signal(muster, registry, app):
    muster.start(registry.config)
    cases = {
        "group-listed": lambda service: (DELAY_SETTING, service, task("group-listed", app.driver())),
        "task-listed": lambda service: (service, task("task-listed", app.driver(), DELAY_SETTING)),
        "own-listed": lambda service: (task("own-listed", app.driver(), service, DELAY_SETTING),),
        "group-alone": lambda service: (DELAY_SETTING, task("group-alone", app.driver())),
        "task-alone": lambda service: (task("task-alone", app.driver(), DELAY_SETTING),),
    }
    watchers = {name: registry.watch(name) for name in cases if name.endswith("listed")}
    for name, group in cases.items():
        muster.run(job(*group(block("service", name=name)), name=name))
    for name in cases:
        app.wait_for("start", task=name)
    for watcher in watchers.values():
        watcher.wait_for(1)

    asked = time.monotonic()
    for name in cases:
        muster.stop_job(name)
    for name in cases:
        assert app.wait_for("signal", task=name).time >= asked + DELAY
    for name, watcher in watchers.items():
        # The watcher hears of it a moment after the node does.
        assert watcher.wait_for(0).time + DELAY / 2 < app.wait_for("signal", task=name).time


def test_the_delay_counts_from_the_confirmed_withdrawal(muster, consul, proxy, app):
    muster.start(proxy.config)
    muster.run(job(block("service", name="web"), task("web", app.driver(), 'shutdown_delay = "1s"')))
    consul.wait_for_instances("web")
    app.wait_for("start")
    proxy.delay(2, lambda request: request.is_write)
    asked = time.monotonic()
    muster.stop_job("job")
    assert app.wait_for("signal").time >= asked + 3


def test_a_registry_that_is_away_holds_no_stop_up(muster, consul, proxy, app):
    muster.start(proxy.config)
    muster.run(job(block("service", name="web"), task("web", app.driver())))
    consul.wait_for_instances("web")
    proxy.go_away()
    muster.stop_job("job")
    muster.wait_for_allocations("job", status="complete")

    assert len(consul.instances("web")) == 1
    proxy.come_back()
    consul.wait_for_instances("web", 0, passing=False)


def test_a_task_that_ignores_its_signal_is_killed_with_its_children(muster, app, tmp_path):
    muster.start(block("client", max_kill_timeout="2s"))
    stubborn = task("stubborn", app.driver(), 'kill_signal = "SIGUSR1"', 'kill_timeout = "1s"')
    script = f"trap '' INT; setsid sleep 1000 & echo $! >{tmp_path}/child; wait"
    muster.run(job(stubborn, task("parent", shell(script), 'kill_timeout = "1m"')))
    (allocation,) = muster.wait_for_allocations("job")
    app.wait_for("start")
    child = wait_for(lambda: (tmp_path / "child").read_text().strip())
    muster.restart()
    muster.stop_job("job")
    muster.wait_for_allocations("job", status="complete", timeout=30)

    assert [event.detail for event in app.events("signal")] == ["SIGUSR1"]
    for name, seconds in (("stubborn", 1), ("parent", 2)):
        killing, ended = (muster.wait_for_event(allocation, name, kind) for kind in ("Killing", "Terminated"))
        assert killing["Details"]["kill_timeout"] == f"{seconds}s"
        assert ended["Details"]["signal"] == "9" and ended["Time"] - killing["Time"] >= seconds * 1e9
    assert not is_alive(child)


@pytest.mark.parametrize("place", ["group", "task"])
def test_a_restart_withdraws_first_and_the_service_returns(muster, registry, app, place):
    muster.start(registry.config)
    services = {"group": "", "task": ""} | {place: checked_service()}
    web = task("web", app.driver(*LISTEN), services["task"], DELAY_SETTING)
    muster.run(job(HTTP_PORT, block("restart", attempts=0), services["group"], web))
    (allocation,) = muster.wait_for_allocations("job")
    watcher = registry.watch("web")
    before = watcher.wait_for(1)

    muster.api.put(f"/v1/client/allocation/{allocation['ID']}/restart", {"TaskName": "web"})
    assert watcher.wait_for(0).time < app.wait_for("signal").time
    after = watcher.wait_for(1)
    assert after.ids == before.ids and after.time > app.wait_for("listen", 2).time
    assert muster.task_state(allocation, "web")["Restarts"] == 1


def test_a_stop_can_skip_the_delay(muster, app):
    muster.start()
    muster.run(job('shutdown_delay = "1h"', task("web", app.driver(), 'shutdown_delay = "1h"')))
    muster.wait_for_allocations("job")
    muster.api.delete("/v1/job/job?no_shutdown_delay=true")
    muster.wait_for_allocations("job", status="complete")


def test_a_sidecars_entry_goes_before_the_task_behind_it(muster, registry, app):
    muster.start(registry.config)
    front = task("front", app.driver(), hook("prestart", sidecar=True), block("service", name="front"))
    muster.run(job(DELAY_SETTING, front, task("web", app.driver("--exit-delay", 1))))
    watcher = registry.watch("front")
    watcher.wait_for(1)
    app.wait_for("start", task="web")
    muster.stop_job("job")
    assert watcher.wait_for(0).time < app.wait_for("signal", task="web").time
    assert app.wait_for("exit", task="web").time < app.wait_for("signal", task="front").time
