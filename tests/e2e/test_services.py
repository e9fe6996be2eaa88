"""Services and checks under the known kinds of failure, in real Consul and in the built-in catalog."""

import os
import signal
import threading
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
from harness import Consul, ConsulProxy, stays, wait_for
from service_jobs import (
    NETWORK,
    NO_RESCHEDULING,
    PORT,
    assert_at_rest,
    assert_never_left,
    assert_no_writes,
    block,
    catalog_index,
    check,
    check_restart,
    http_check,
    job,
    restart,
    script_check,
    service,
    task,
    web_job,
)


def checks_of(registry, name):
    """Consul's catalog is minutes behind its agent when only an output has changed."""
    listed = (
        registry.api.get("/v1/agent/checks").values()
        if registry.is_consul
        else registry.api.get(f"/v1/health/checks/{name}")
    )
    return {each["Name"]: each for each in listed if each["ServiceName"] == name}


def wait_for_check(registry, name, check_name, status, output=""):
    def matches():
        found = checks_of(registry, name)[check_name]
        assert found["Status"] == status and output in found["Output"], found
        return found

    return wait_for(matches, f"{check_name} to be {status}")


def test_only_instances_that_pass_are_ever_listed(muster, registry, app, tmp_path):
    muster.start(registry.config)
    never = registry.watch("never")
    # The constraint is the one that Nomad adds to a job with a Consul service.
    recent = block("constraint", 'attribute = "${attr.consul.version}"', 'semver = ">= 1.7.0"')
    named = block("constraint", 'attribute = "${attr.unique.consul.name}"', 'operator = "is_set"')
    muster.run(
        job("never", recent, named, NETWORK, task("idle", app.driver(), service("never", check("tcp"))))
    )
    checks = http_check('name = "a"', path="/a"), http_check('name = "b"', path="/b")
    muster.run(web_job(app, *checks, flags=["--fail-file", tmp_path / "${NOMAD_ALLOC_INDEX}"], count=3))
    everyone = {entry["Service"]["ID"] for entry in registry.wait_for_instances("web", 3)}
    watcher = registry.watch("web")

    (tmp_path / "1").write_text("/b")
    [failing] = everyone - watcher.wait_for(2).ids
    [entry] = [entry for entry in registry.instances("web") if entry["Service"]["ID"] == failing]
    statuses = {each["Name"]: each["Status"] for each in entry["Checks"] if each["ServiceID"]}
    assert statuses == {"a": "passing", "b": "critical"}
    (tmp_path / "1").unlink()
    assert watcher.wait_for(3).ids == everyone

    wait_for_check(registry, "never", 'service: "never" check', "critical", "refused")
    assert not any(answer.entries for answer in never.answers)


def test_checks_are_added_retyped_and_removed_without_a_gap(muster, registry, app, tmp_path):
    """The scripts belong to a service with an interpolated name, and run in the task's environment."""

    def submit(*checks):
        web = task("web", app.driver("--port", PORT), service("${NOMAD_JOB_NAME}-x", *checks))
        muster.run(job("web", NETWORK, web))

    first = script_check("echo first $NOMAD_TASK_NAME", 'name = "first"')
    second = script_check(f"echo second; exit $(cat {tmp_path}/code || echo 0)", 'name = "second"')
    muster.start(registry.config)
    submit(first, http_check('name = "port"'))
    registry.wait_for_instances("web-x")
    first_id = wait_for_check(registry, "web-x", "first", "passing", "first web")["CheckID"]
    watcher = registry.watch("web-x")

    submit(first, second, check("tcp", 'name = "port"'))
    wait_for_check(registry, "web-x", "second", "passing", "second")
    wait_for(lambda: len(registry.instances("web-x")[0]["Checks"]) == 4, "the HTTP check to go")
    wait_for_check(registry, "web-x", "port", "passing", "TCP connect")
    assert checks_of(registry, "web-x")["first"]["CheckID"] == first_id
    assert_never_left(watcher)

    for code, status in (("1", "warning"), ("2", "critical")):
        (tmp_path / "code").write_text(code)
        wait_for_check(registry, "web-x", "second", status)
    submit(first)
    watcher.wait_for(1)
    wait_for(lambda: set(checks_of(registry, "web-x")) == {"first"})
    assert len(app.events("start")) == 1


@pytest.mark.parametrize("passes", [True, False])
def test_an_added_check_starts_as_the_entry_is_now_and_not_as_last_read(
    muster, consul, proxy, app, tmp_path, passes
):
    failing = tmp_path / "failing"

    def become(passing):
        failing.unlink() if passing else failing.touch()
        wait_for_check(SimpleNamespace(api=consul.api, is_consul=True), "web", "port", status_of(passing))

    def status_of(passing):
        return "passing" if passing else "critical"

    def submit(*checks):
        muster.run(web_job(app, *checks, flags=["--fail-file", failing]))

    failing.touch()
    muster.start(proxy.config)
    submit(http_check('name = "port"'))
    wait_for(lambda: proxy.registrations)
    if not passes:
        become(True)
    proxy.wait_for_syncs(2)

    is_held, release = threading.Event(), threading.Event()

    def hold_the_checks(request, forward):
        response = forward(request)
        if request.path.startswith("/v1/agent/checks"):
            is_held.set()
            release.wait(60)
        return response

    proxy.intercept(hold_the_checks)
    assert is_held.wait(60)
    become(passes)
    proxy.clear()
    submit(check("tcp", 'name = "port"'), script_check("sleep 60", 'name = "slow"', timeout="60s"))
    stays(lambda: not proxy.writes, 1)
    release.set()

    [write, *_] = wait_for(lambda: proxy.registrations)
    assert [each.get("Status", "critical") for each in write.json()["Checks"]] == [status_of(passes)] * 2


def test_dead_allocations_leave_no_entry_and_restarted_tasks_return(muster, registry, app, tmp_path):
    muster.start(registry.config)
    cannot_start = task("web", 'driver = "raw_exec"', block("config", 'command = "/no/such/program"'))
    at_once = block("reschedule", "unlimited = true", 'delay = "5s"', 'delay_function = "constant"')
    muster.run(job("doomed", restart(0), at_once, service("doomed", port=None), cannot_start))
    doomed = registry.watch("doomed", passing=False)

    second_time = (
        f"test -e {tmp_path}/ran || {{ touch {tmp_path}/ran; exit 1; }}; exec {app.path} --port {PORT}"
    )
    flaky = 'driver = "raw_exec"', block("config", 'command = "/bin/sh"', f'args = ["-c", "{second_time}"]')
    services = service("on-group", http_check()), task("web", *flaky, service("on-task", http_check()))
    muster.run(job("flaky", NETWORK, restart(1), *services))
    [before] = registry.wait_for_instances("on-task")
    registry.wait_for_instances("on-group")

    [allocation] = muster.wait_for_allocations("flaky")
    watchers = [registry.watch(name) for name in ("on-group", "on-task")]
    muster.cli("alloc", "restart", allocation["ID"])
    for watcher in watchers:
        wait_for(lambda watcher=watcher: any(not answer.entries for answer in watcher.answers))
        watcher.wait_for(1)
    assert watchers[1].answers[-1].ids == {before["Service"]["ID"]}

    for count in range(1, 11):
        wait_for(lambda count=count: len(muster.allocations("doomed", "failed")) >= count)
        muster.api.put(
            "/v1/job/doomed/evaluate", {"JobID": "doomed", "EvalOptions": {"ForceReschedule": True}}
        )
    muster.stop_job("doomed")
    registry.wait_for_instances("doomed", 0, passing=False)
    gone = set()
    for earlier, later in zip(doomed.answers, doomed.answers[1:]):
        gone |= earlier.ids - later.ids
        assert len(later.ids) <= 1 and not later.ids & gone


def test_entries_that_outlived_their_allocations_go_when_the_host_returns(muster, consul, proxy, app):
    muster.start(proxy.config)
    muster.run(web_job(app, name="kept"))
    muster.run(web_job(app, name="moved"))
    consul.wait_for_instances("kept")
    [moved] = consul.wait_for_instances("moved")
    muster.stop_job("moved", purge=True)
    consul.wait_for_instances("moved", 0)
    muster.kill()

    consul.register(Name="moved", **{key: moved["Service"][key] for key in ("ID", "Meta", "Address", "Port")})
    proxy.clear()
    muster.restart()
    consul.wait_for_instances("moved", 0)
    assert_no_writes(proxy, syncs=1)
    assert [write.path.rpartition("/")[2] for write in proxy.writes] == [moved["Service"]["ID"]]


def test_a_restart_of_the_agent_is_invisible(muster, registry, app, tmp_path):
    runs = tmp_path / "runs"
    muster.start(registry.config)
    muster.run(
        web_job(app, 'address = "::1"', http_check(), script_check(f"echo >> {runs}; echo ok"), count=2)
    )
    registry.wait_for_instances("web", 2)
    assert_at_rest(registry, 2)
    watcher = registry.watch("web")
    written = len(registry.proxy.writes) if registry.is_consul else catalog_index(registry)

    # While the keeper is stopped, the agent cannot learn how its tasks are, so restoring them is slow.
    keeper = int(Path(f"/proc/{app.events('start')[0].pid}/stat").read_text().rpartition(")")[2].split()[1])
    muster.kill()
    os.kill(keeper, signal.SIGSTOP)
    try:
        muster.restart(wait=False)
        stays(lambda: len(watcher.answers[-1].entries) == 2, 2, "the passing list")
    finally:
        os.kill(keeper, signal.SIGCONT)
    muster.process.wait_until(muster.is_ready)

    runs.write_text("")
    wait_for(lambda: len(runs.read_text()) >= 6, "the scripts to go on")
    if registry.is_consul:
        assert len(registry.proxy.writes) == written
    else:
        assert {entry["Service"]["ModifyIndex"] <= written for entry in registry.instances("web")} == {True}
    assert_never_left(watcher)
    assert len(app.events("start")) == 2


def test_an_outage_of_consul_is_no_fault_of_a_task(muster, consul, proxy, app):
    strict = http_check(check_restart(1, "5s"))
    muster.start(proxy.config)
    muster.run(web_job(app, strict, name="early"))
    muster.run(web_job(app, name="stopped"))
    for name in ("early", "stopped"):
        consul.wait_for_instances(name)

    proxy.go_away()
    muster.run(web_job(app, strict, name="late"))
    for name in ("early", "late"):
        [allocation] = muster.wait_for_allocations(name)
        message = muster.wait_for_event(allocation, "web", "Registry")["DisplayMessage"]
        assert f"Consul at {proxy.address} cannot be used" in message
    muster.stop_job("stopped")
    muster.wait_for_allocations("stopped", status="complete")
    stays(lambda: muster.log.count("[ERROR]") == 1, 3, "one message")

    # It comes back refusing writes, and then recovers with nothing in it.
    proxy.refuse()
    proxy.come_back()
    message = muster.wait_for_event(allocation, "web", "Registry", 2)["DisplayMessage"]
    assert 'Service "late" in Consul was refused' in message and "refused by the test's proxy" in message
    proxy.behave()
    consul.wait_for_instances("stopped", 0, passing=False)
    consul.restart()
    for name in ("early", "late"):
        consul.wait_for_instances(name)
    assert (len(app.events("start")), len(app.events("signal"))) == (3, 1)


def test_checks_that_consul_forgot_in_a_restart_restart_no_task(muster, app):
    """It lists them as critical until it has probed them again."""
    consul = Consul(persistent=True)
    proxy = ConsulProxy(consul.api)
    muster.start(proxy.config)
    muster.run(web_job(app, http_check(check_restart(1, "2s"), interval="5s"), count=4))
    consul.wait_for_instances("web", 4)
    consul.restart()
    wait_for(lambda: {each["Status"] for each in consul.checks().values()} == {"passing"})
    proxy.wait_for_syncs(2)
    assert app.events("signal") == []
    assert len(proxy.writes) == 4


def test_tags_that_others_may_set_survive_our_writes(muster, consul, proxy, app):
    def submit(tag, version):
        parts = f'tags = ["{tag}"]', "enable_tag_override = true", block("meta", f'version = "{version}"')
        muster.run(web_job(app, *parts))
        wait_for(lambda: consul.instances("web")[0]["Service"]["Meta"]["version"] == version)
        return consul.instances("web")[0]["Service"]

    muster.start(proxy.config)
    entry = submit("ours", "1")
    same = {key: entry[key] for key in ("ID", "Meta", "Address", "Port", "EnableTagOverride")}
    consul.register(Name="web", Tags=["ours", "leader"], **same)
    assert_no_writes(proxy, syncs=2)
    assert submit("ours", "2")["Tags"] == ["ours", "leader"]
    assert submit("renamed", "3")["Tags"] == ["renamed", "leader"]


def test_a_crashed_task_gets_a_whole_new_grace(muster, registry, app):
    """It listens late in its grace, which the restart delay would otherwise have used up."""
    muster.start(registry.config)
    web = task("web", app.driver("--port", PORT, "--listen-delay", 3))
    probe = http_check(check_restart(1, "6s"))
    muster.run(job("web", NETWORK, restart(5, delay="4s"), service("web", probe), web))
    registry.wait_for_instances("web")

    os.kill(app.events("start")[0].pid, signal.SIGKILL)
    registry.wait_for_instances("web", 0, passing=False)
    second = app.wait_for("start", 2)
    registry.wait_for_instances("web")
    stays(lambda: not app.events("signal"), second.time + 8 - time.monotonic(), "the second process")


def test_a_check_that_always_fails_uses_up_the_restarts(muster, registry, app, tmp_path):
    pids = tmp_path / "pids"
    hangs = script_check(
        f"sleep 600 & echo $! $$ >> {pids}; wait",
        check_restart(2, "1s"),
        'name = "hangs"',
        interval="2s",
        timeout="1s",
    )
    refused = service("refused", check("tcp", check_restart(2, "1s")))
    muster.start(registry.config)
    muster.run(job("refused", NETWORK, restart(3), NO_RESCHEDULING, refused, task("refused", app.driver())))
    hanging = task("hanging", app.driver(), service("hanging", hangs, port=None))
    muster.run(job("hanging", restart(1), NO_RESCHEDULING, hanging))

    wait_for_check(registry, "hanging", "hangs", "critical", "timed out after 1s")
    for name, runs in (("refused", 4), ("hanging", 2)):
        [allocation] = muster.wait_for_allocations(name, status="failed")
        starts, signals = app.events("start", name), app.events("signal", name)
        assert (len(starts), len(signals)) == (runs, runs)
        assert "unhealthy" in muster.task_events(allocation, name, "Restart Signaled")[-1]["DisplayMessage"]
        registry.wait_for_instances(name, 0, passing=False)
    wait_for(
        lambda: not any(Path(f"/proc/{pid}").exists() for pid in pids.read_text().split()),
        "the scripts to end",
    )


def test_an_ipv6_node_and_a_request_are_resolved_once(muster, registry, app):
    only_ipv6 = block("client", block('host_network "six"', 'cidr = "::1/128"'))
    muster.start(registry.config, only_ipv6)
    probe = http_check(
        block("header", 'Host = ["example.test"]'), path="/health?a=b%20c&d=${NOMAD_ALLOC_INDEX}"
    )
    flags = "--port", PORT, "--address", "::1", "--log-requests"
    web = task("web", app.driver(*flags), service("web", 'tags = ["${NOMAD_ADDR_http}"]', probe))
    muster.run(job("web", block("network", 'port "http" { host_network = "six" }'), web))

    [instance] = registry.wait_for_instances("web")
    address = f"[::1]:{instance['Service']['Port']}"
    assert (instance["Service"]["Address"], instance["Service"]["Tags"]) == ("::1", [address])
    wait_for_check(registry, "web", 'service: "web" check', "passing", f"http://{address}/health")
    request = app.wait_for("request").detail
    assert "/health?a=b%20c&d=0" in request and "example.test" in request


def test_a_service_that_cannot_be_registered_holds_no_other_back(muster, registry, app):
    muster.start(registry.config)
    services = service("${NOMAD_META_name}", port=None), service("fine", port=None)
    muster.run(job("web", task("web", app.driver(), block("meta", 'name = "not a name"'), *services)))
    registry.wait_for_instances("fine")
    [allocation] = muster.wait_for_allocations("web")
    message = muster.wait_for_event(allocation, "web", "Registry")["DisplayMessage"]
    assert 'Service "not a name" cannot be registered' in message
