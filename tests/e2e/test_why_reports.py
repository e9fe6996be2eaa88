"""`muster why` gives the true account of each situation in which Nomad's users reported a fault."""

import json
import os
import re
import signal

import pytest

from harness import shared, wait_for
from harness.mesh import give_host_an_address
from service_jobs import block, http_check, web_job
from why_checks import clock, why


def report(name):
    return shared(f"jobs/reports/{name}")


def test_ipv6_churn(muster, consul, proxy, app):
    muster.start(proxy.config)
    muster.run(web_job(app, 'address = "::1"', http_check(), count=2))
    consul.wait_for_instances("web", 2)
    proxy.wait_for_syncs(3)

    account = why(muster, "service", "web", "all-well", lambda it: it.says("filled-in"))
    assert account.writes == [("register", "new")] * 2 and len(proxy.writes) == 2
    last = clock(account["Writes"][-1]["Time"])
    assert f'Each of the 2 entries of "web" was written once, the last at {last}' in account.says(
        "written-once"
    )
    assert "Consul filled in TaggedAddresses.lan_ipv6 and TaggedAddresses.wan_ipv6" in account.says(
        "filled-in"
    )
    ports = {entry["Port"] for entry in consul.services().values()}
    added = [json.loads(each["Changes"][0]["New"]) for each in account.moments("filled-in")]
    assert {(each["Address"], each["Port"]) for each in added} == {("::1", port) for port in ports}

    [listed] = muster.api.get("/v1/why/services?namespace=*&instances=true")
    assert (listed["Name"], listed["Registry"], listed["Passing"], listed["Jobs"]) == (
        "web",
        "consul",
        2,
        ["web"],
    )
    assert {each["Port"] for each in listed["Instances"]} == ports


def test_look_alike_task_names(muster, consul, proxy, docker):
    docker.images.publish("busybox", files={"/usr/local/bin/nc": "#!/bin/sh\nexec /app --port ${2##*:}\n"})
    muster.start(proxy.config)
    muster.run(report("prefix-tasks.nomad"))
    [allocation] = muster.wait_for_allocations("example")
    muster.wait_for_event(allocation, "task1", "Started")
    consul.wait_for_instances("task1")
    muster.cli("alloc", "restart", allocation["ID"], "task1")
    wait_for(lambda: len(muster.task_events(allocation, "task1", "Started")) == 2, "the second start")

    account = why(muster, "service", "task1", "all-well")
    assert account.writes == [("register", "new")] and proxy.removals == []
    assert 'belongs to task "task1-sidecar". Task "task1" only has a similar name' in account.says("owner")
    assert "has not been rewritten or removed" in account.says("written-once")
    assert re.search(
        r'Task "task1" of \S+ \w+ was restarted .* asked for \(User requested', account.says("restarted")
    )


def test_inherited_sidecar_tags(muster, consul, proxy, docker):
    docker.images.publish("hashicorpnomad/counter-api:v3", command=["/app", "--port", "9001"])
    muster.start(proxy.config, give_host_an_address())
    muster.run(report("sidecar-tags.nomad"))
    consul.wait_for_instances("count-api-sidecar-proxy")

    account = why(muster, "service", "count-api", "traffic")
    assert 'Sidecar "count-api-sidecar-proxy" goes in the same write' in account.says("sidecar")
    assert 'the service\'s tags ["foo"], which a sidecar with none of its own inherits' in account.says(
        "sidecar"
    )
    assert account.says("written-once") and len(proxy.writes) == 1

    muster.run(report("sidecar-tags.nomad").read_text().replace('"foo"', '"bar"'))
    account = why(muster, "service", "count-api", "updated")
    assert account["Writes"][1]["Changes"] == [
        {"Field": field, "Old": '["foo"]', "New": '["bar"]'} for field in ("Tags", "Sidecar.Tags")
    ]
    assert account.writes == [("register", "new"), ("register", "changed")] and len(proxy.writes) == 2


def test_the_tag_edit(muster, registry, docker):
    docker.images.publish(
        "hashicorp/http-echo", entrypoint=["/bin/sh", "-c", "exec /app --port 5678", "echo"]
    )
    muster.start(registry.config, 'datacenter = "eu-west-1"')
    muster.run(report("tag-update.nomad"))
    why(muster, "service", "http-echo", "traffic")
    muster.run(report("tag-update.nomad").read_text().replace('"test",', '"edited",'))

    account = why(muster, "job", "http-echo", "updated")
    [update] = [each for each in account.moments("updated") if each["Source"] == "registry"]
    assert account.says("updated") == (
        f'At {clock(update["Time"])} the entry of "http-echo" was updated in place, in one write: '
        'Tags went from ["http-echo","test"] to ["http-echo","edited"]. '
        "It stayed registered and in service throughout."
    )
    assert len(account.moments("Started")) == 1 and not account.moments("withdrawn")
    # The report's job wants three hosts.
    assert account.says("not-placed").startswith(
        '2 allocations of group "service" cannot be placed: of 1 node, 1 already has one, and distinct_hosts'
    )
    assert account.advises("count")["Current"] == "3"


def test_a_grace_without_a_limit(muster, docker):
    docker.images.publish("mysql:8.0.22", command=["/app", "--port", "3306", "--listen-delay", "2"])
    muster.start(block('plugin "docker"', block("config", 'allow_caps = ["all"]')))
    muster.run(report("mysql-grace.nomad"))

    account = why(muster, "job", "mysql-server", "traffic", lambda it: it.moments("passing"))
    assert "has a 1m0s grace but no limit, so it never restarts its task" in account.says("no-restart-limit")
    assert account.advises("check_restart.limit")["Current"] == "0"
    assert account.says("no-restart-limit").startswith('The check of "mysql-server"')
    assert not account.moments("restart") and not account.moments("Restarting")


def test_the_lost_grace(muster, docker):
    """The report's job at a tenth of its times. Its second start never listens."""
    script = "#!/bin/sh\ntest -e /alloc/ran && exec /app\ntouch /alloc/ran\nexec /app --port 80\n"
    docker.images.publish("the-image:123abc", command=["/start"], files={"/start": script}, padding=1_500_000)
    docker.images.rate = 1_500_000
    volumes = block('plugin "docker"', block("config", block("volumes", "enabled = true")))
    muster.start(give_host_an_address(), volumes, 'datacenter = "dev"')
    job = json.loads(report("group-grace.json").read_text())
    [group] = job["TaskGroups"]
    [check] = group["Services"][0]["Checks"]
    check.update(
        Name="director", Interval=10**9, CheckRestart=check["CheckRestart"] | {"Grace": 3 * 10**9}
    )
    group["Tasks"][0].update(
        ShutdownDelay=0, RestartPolicy=group["Tasks"][0]["RestartPolicy"] | {"Delay": 4 * 10**9}
    )
    muster.submit(job)
    [allocation] = muster.wait_for_allocations("application")

    def own(account, kind):
        return [each["Time"] for each in account.moments(kind) if each["Task"] == "application"]

    account = why(muster, "allocation", allocation["ID"], "traffic")
    [started] = own(account, "Started")
    assert f"from the task's start at {clock(started)} to {clock(started + 3 * 10**9)}" in account.says(
        "grace"
    )
    assert "in which the image was pulled, used none of it" in account.says("grace")
    [pull] = [
        each for each in account.spans("task") if each["State"] == "pulling" and each["Task"] == "application"
    ]
    assert pull["End"] == started and pull["End"] - pull["Start"] > 10**9

    [container] = [each for each in docker.containers() if each["Config"]["Image"] == "the-image:123abc"]
    os.kill(container["State"]["Pid"], signal.SIGKILL)
    account = why(muster, "allocation", allocation["ID"], holds=lambda it: len(own(it, "Restarting")) == 2)
    second, signalled = own(account, "Started")[1], own(account, "Restart Signaled")[-1]
    [text] = [
        each["Text"] for each in account["Findings"] if each["Text"].startswith('Task "application" was')
    ]
    # On a busy machine the check may notice the crash before Docker reports it.
    was_noticed = own(account, "Restart Signaled")[0] < second
    assert len(own(account, "Restart Signaled")) == 1 + was_noticed
    assert own(account, "Terminated")[0] < second < signalled
    causes = ", each time by a check" if was_noticed else ": once by a check and once after an exit"
    assert re.match(
        rf'Task "application" was restarted at {clock(signalled)} because check "director" '
        rf"failed twice \(.+\) after its 3s grace, "
        rf"which ran from {clock(second)} to {clock(second + 3 * 10**9)}\. "
        f"It has been restarted twice{causes}",
        text,
    )
    assert signalled - second >= 4 * 10**9
    grace = account.spans("grace")[1]
    assert (
        grace["Start"] == pytest.approx(second, abs=10**7) and grace["End"] - grace["Start"] == 3 * 10**9
    )
    # The first run passed well within the grace, so that is not what to change.
    assert not [each for each in account["Advice"] if each["Setting"] == "check_restart.grace"]
