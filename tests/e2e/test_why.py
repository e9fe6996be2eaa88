"""`muster why` for each kind of trouble: the account is true, and outlives whoever recorded it."""

import json
import re

import pytest

from acl_setup import as_holder, new_token, start_node, start_with_acls
from harness import Consul, wait_for
from harness.events import EventStream
from service_jobs import (
    NETWORK,
    NO_RESCHEDULING,
    PORT,
    block,
    check,
    check_restart,
    command,
    http_check,
    job,
    restart,
    script_check,
    service,
    task,
    web_job,
)
from why_checks import ZONE, clock, wakes, why


def test_not_placed(muster, app):
    muster.start()
    start_node()
    idle = task("idle", app.driver())
    only_second = block("constraint", 'attribute = "${node.class}"', 'value = "second"')
    huge = block('task "huge"', app.driver(), block("resources", "memory = 9000000"))
    ran = muster.cli("job", "run", muster.write(job("big", only_second, huge, count=3)), check=False)
    assert "To see why: muster why big" in ran.stdout

    account = why(muster, "job", "big", "not-placed")
    assert account["Severity"] == "problem" and account.says("not-placed").startswith(
        '3 allocations of group "main" cannot be placed: of 2 nodes, 1 is ruled out by the constraint '
        "${node.class} = second and 1 has too little free memory."
    )
    [node] = [
        muster.api.get(f"/v1/node/{it['ID']}") for it in muster.api.get("/v1/nodes") if it["Name"] == "second"
    ]
    free = node["NodeResources"]["Memory"]["MemoryMB"] - node["ReservedResources"]["Memory"]["MemoryMB"]
    assert f"9000000 MB in all, and the most that a suitable node has free is {free} MB" in (
        account.advises("resources.memory")["Text"]
    )

    plan9 = block("constraint", 'attribute = "${attr.kernel.name}"', 'value = "plan9"')
    muster.run(job("odd", plan9, service("odd", port=None), idle))
    account = why(muster, "service", "odd", "not-placed")
    assert "2 are ruled out by the constraint ${attr.kernel.name} = plan9" in account.says("not-placed")
    assert account.says("no-instances") and 'The nodes have "linux"' in account.advises("constraint")["Text"]

    muster.run(job("far", idle).replace("{\n", '{\ndatacenters = ["mars"]\n', 1))
    account = why(muster, "job", "far", "not-placed")
    assert "2 nodes are in another datacenter" in account.says("not-placed")
    assert (account.advises("datacenters")["Current"], account.advises("datacenters")["Suggested"]) == (
        "mars",
        "dc1",
    )


def test_not_started_and_crashing(muster, app):
    muster.start()
    template = block("template", 'data = "{{ key \\"absent\\" }}"', 'destination = "local/x"')
    muster.run(job("waits", task("web", app.driver(), template)))
    muster.run(job("typo", NO_RESCHEDULING, restart(0), task("web", command("/no/such/program"))))
    muster.run(job("crashes", NO_RESCHEDULING, restart(14), task("web", command("/bin/sh", "-c", "exit 3"))))

    account = why(muster, "job", "waits", holds=lambda it: "template" in it.says("not-started"))
    assert f"since {clock(account.moments('Template')[-1]['Time'])}" in account.says("not-started")
    assert "absent" in account.says("not-started") and account.advises("template")

    account = why(muster, "job", "typo", "not-replaced")
    assert re.search(
        "never started.* its driver could not start it: .*/no/such/program", account.says("not-started")
    )

    [allocation] = muster.wait_for_allocations("crashes", status="failed")
    account = why(muster, "allocation", allocation["ID"], "task-failed")
    assert "because it exited with code 3" in account.says("task-failed")
    assert "It has been restarted 14 times" in account.says("task-failed")
    assert "allows 14 attempts in 1h0m0s" in account.says("task-failed")
    # Two events before the first run, and three for each: 8 of the first and 34 of the latest are kept.
    events = [each for each in account["Timeline"] if each["Source"] == "task"]
    unhealthy = len(account.moments("Alloc Unhealthy"))
    assert events[0]["Kind"] == "Received" and len(events) == 42
    assert (
        f"{2 + 3 * 15 + unhealthy - 42} events between its first and its latest are gone"
        in account["Trimmed"][0]
    )
    assert "trimmed" in [each["State"] for each in account.spans("task")]
    assert f"muster why {allocation['ID'][:8]}" in muster.cli("alloc", "status", allocation["ID"]).stdout


def test_a_record_that_overflows_claims_nothing(muster, app):
    names = [f"s{number}" for number in range(400)]
    checked = (service(name, check("tcp", interval="1m")) for name in names)
    muster.start()
    muster.run(job("many", NETWORK, task("web", app.driver("--port", PORT), *checked)))

    account = why(muster, "job", "many", holds=lambda it: "overflowed on its node" in str(it["Trimmed"]))
    assert not account.says("all-well") and not account.says("traffic")
    for name in names[0], names[-1]:
        assert not why(muster, "service", name, "unrecorded").says("no-instances")


def test_a_grace_shorter_than_the_start_up(muster, registry, app):
    def version(grace):
        probe = check("tcp", 'name = "director"', check_restart(2, grace))
        web = task("web", app.driver("--port", PORT, "--listen-delay", 5), service("web", probe))
        return job("web", NETWORK, restart(5, delay="1m"), web)

    muster.start(registry.config)
    muster.run(version("1m"))
    account = why(muster, "job", "web", "all-well")
    startup = (account.moments("passing")[0]["Time"] - account.moments("Started")[0]["Time"]) / 1e9
    assert account["Advice"] == [] and account["Findings"][0]["Text"] == "Nothing is wrong."

    events = EventStream(muster.api, "topic=Check:web")
    muster.run(version("1s").replace("cpu = 10", "cpu = 11"))
    account = why(muster, "job", "web", "restarted")
    started, signalled = account.moments("Started")[1]["Time"], account.moments("Restart Signaled")[0]["Time"]
    assert (
        f'was restarted at {clock(signalled)} because check "director" failed twice '
        "(connection refused) after "
        f"its 1s grace, which ran from {clock(started)} to {clock(started + 10**9)}. The next start"
    ) in account.says("restarted")
    assert events.wait_for(Type="CheckRestart")["Payload"]["Check"]["Check"] == "director"
    advice = account.advises("check_restart.grace")
    measured = float(re.search(r"measured to take ([\d.]+)s", advice["Text"])[1])
    assert advice["Current"] == "1s" and measured == pytest.approx(startup, abs=0.6)
    assert int(advice["Suggested"].removesuffix("s")) >= 1.4 * startup

    account = why(muster, "service", "web", "withdrawn")
    assert account.writes == [("register", "new"), ("deregister", "withdrawn")] * 2


def test_no_traffic_and_no_secrets(muster, registry, app, tmp_path):
    header = block("header", 'Authorization = ["Bearer hunter2-header"]')
    flags = ["--fail-file", tmp_path / "fail"]
    muster.start(registry.config)
    muster.run(web_job(app, http_check('name = "alive"', header, path="/?token=hunter2-query"), flags=flags))
    [allocation] = muster.wait_for_allocations("web")
    why(muster, "allocation", allocation["ID"], "all-well", lambda it: it.moments("passing"))

    path = f"/v1/why/allocation/{allocation['ID']}"
    answer = muster.api.succeed("GET", path)
    (tmp_path / "fail").touch()
    while json.loads(answer.text)["Severity"] != "problem":
        seen, answer = answer.index, muster.api.succeed("GET", f"{path}?index={answer.index}&wait=50s")
        assert answer.index > seen, "a blocking query was not woken"
    account = why(muster, "service", "web", "no-traffic")
    since = clock(account.moments("critical")[-1]["Time"])
    assert f'gets no traffic: check "alive" has been critical since {since} (HTTP 500' in account.says(
        "no-traffic"
    )
    assert [(each["Status"], each["GetsTraffic"]) for each in account["Instances"]] == [("critical", False)]
    assert [each["State"] for each in why(muster, "allocation", allocation["ID"]).spans("check")][-2:] == [
        "passing",
        "critical",
    ]

    header = header.replace("hunter2", "hunter3")
    muster.run(web_job(app, http_check('name = "alive"', header, path="/?token=hunter3-query"), flags=flags))
    why(muster, "service", "web", "updated")
    (tmp_path / "fail").unlink()
    account = why(muster, "service", "web", "all-well")
    assert 'Check "alive" Header changed' in account.says("updated") and "throughout" not in account.says(
        "updated"
    )
    assert "hunter" not in json.dumps(account) + muster.log

    maintenance = f"/v1/agent/service/maintenance/{account['Instances'][0]['ServiceID']}"
    with wakes(muster, "/v1/why/job/web"):
        registry.api.put(f"{maintenance}?enable=true&reason=painting")
    assert "Maintenance" in (text := why(muster, "service", "web", "no-traffic").says("no-traffic"))
    assert "painting" in text
    registry.api.put(f"{maintenance}?enable=false")
    why(muster, "service", "web", "all-well")

    with wakes(muster, path):
        registry.api.put("/v1/agent/maintenance?enable=true&reason=rewiring")
    account = why(muster, "service", "web", "no-traffic")
    assert re.search(r'"Node Maintenance Mode", .* is critical \(rewiring\)', account.says("no-traffic"))
    assert not account.says("traffic") and not account["Instances"][0]["GetsTraffic"]
    registry.api.put("/v1/agent/maintenance?enable=false")
    why(muster, "service", "web", "all-well")

    # Someone else's check, on the whole node and then on the entry. One without a result is critical.
    # The built-in catalog lets nobody add a check to a job's entry.
    for owner in ["", account["Instances"][0]["ServiceID"]] if registry.is_consul else [""]:
        registry.api.put("/v1/agent/check/register", {"Name": "disk", "TTL": "1h", "ServiceID": owner})
        assert '"disk", a check that is not' in why(muster, "service", "web", "no-traffic").says("no-traffic")
        registry.api.put("/v1/agent/check/pass/disk")
        why(muster, "service", "web", "all-well")
        registry.api.put("/v1/agent/check/deregister/disk")


def test_a_deployment_that_waits_sticks_and_is_reverted(muster, app):
    def version(*flags, update=""):
        policy = block("update", 'min_healthy_time = "100ms"', "auto_revert = true", update)
        web = task("web", app.driver("--port", PORT, *flags), service("web", http_check('name = "alive"')))
        return block('job "web"', block('group "main"', policy, NETWORK, web))

    muster.start()
    muster.cli("job", "run", muster.write(version()))
    muster.run(version("--lines", 1, update="canary = 1"))
    account = why(muster, "job", "web", "awaits-promotion")
    deployment = muster.api.get("/v1/job/web/deployment")["ID"][:8]
    assert account.says("awaits-promotion").endswith(f"muster deployment promote {deployment}")
    muster.cli("deployment", "promote", deployment)

    deadlines = 'canary = 1\nhealthy_deadline = "1s"\nprogress_deadline = "8s"'
    muster.run(version("--listen-delay", 600, update=deadlines))
    account = why(muster, "job", "web", "deployment-stuck")
    began = account.moments("began")[-1]["Time"]
    assert account["Findings"][0]["Text"] == (
        f"The deployment of version 2, begun at {clock(began)}, is stuck, with 0 of 1 canaries of group "
        f'"main" healthy (1 unhealthy). Unless one becomes healthy by {clock(began + 8 * 10**9)}, '
        "it fails, and auto_revert goes back to the last stable version."
    )

    account = why(muster, "job", "web", "reverted")
    failed = clock(account.moments("failed")[0]["Time"])
    assert f"version 2 failed at {failed} because it made no progress" in account["Findings"][0]["Text"]
    assert "reverted to version 1, which now runs as version 3" in account.says("reverted")
    assert re.search('healthy_deadline of 1s: check "alive" .*Connection refused', account.says("unhealthy"))
    assert any("promoted" in each["Text"] for each in account["Timeline"])


def test_registrations_that_are_repaired_held_back_or_cut_off(muster, consul, proxy, app):
    muster.start(proxy.config)
    muster.run(web_job(app, 'tags = ["right"]'))
    why(muster, "service", "web", "written-once")
    proxy.wait_for_syncs(1)
    [right] = consul.services().values()
    same = {key: right[key] for key in ("ID", "Tags", "Meta", "Address", "Port")} | {"Name": "web"}
    events = EventStream(muster.api, "topic=Registration")
    consul.register(**same | {"Port": 1})
    account = why(muster, "service", "web", "repaired")
    assert f"something else had changed it in Consul: Port was 1 instead of {right['Port']}." in account.says(
        "repaired"
    )
    assert account["Writes"][1]["Changes"] == [{"Field": "Port", "Old": "1", "New": str(right["Port"])}]
    assert account["Findings"][0]["Text"] == "Nothing is wrong now."

    proxy.go_away()
    assert "has been unable to use Consul since" in why(
        muster, "node", account["Instances"][0]["NodeID"], "outage"
    ).says("outage")
    repair = events.wait_for(Type="RegistrationRepaired")["Payload"]["Registration"]
    assert repair["Changes"] == account["Writes"][1]["Changes"]
    assert events.wait_for(Type="RegistryUnavailable")["Key"] == right["ID"]
    muster.kill()
    proxy.come_back()
    muster.restart()
    events = EventStream(muster.api, "topic=Registration")
    assert events.wait_for(Type="RegistryRecovered")["Key"] == right["ID"]
    assert why(muster, "service", "web", "all-well").writes == [("register", "new"), ("register", "repair")]

    proxy.change_tags(["undone"])
    proxy.clear()
    muster.run(web_job(app, 'tags = ["right"]', name="fought"))
    account = why(muster, "service", "fought", "breaker")
    assert 'Tags was ["undone"] instead of ["right"]. It has been repaired 4 times' in account.says("breaker")
    assert len(account["Writes"]) == len(proxy.writes) == 5 and account.advises("service.enable_tag_override")
    assert events.wait_for(Type="RegistrationHeld")["Payload"]["Registration"]["ServiceName"] == "fought"


def test_registrations_that_are_refused(muster, app):
    consul = Consul(acl=True)
    token = consul.create_token('service "other" { policy = "write" }')
    muster.start(consul.config.replace(consul.token, token))
    muster.run(
        job(
            "web",
            task("web", app.driver(), service("web", port=None), service("${NOMAD_ALLOC_NAME}", port=None)),
        )
    )

    account = why(muster, "job", "web", "refused", lambda it: it.says("invalid"))
    refused = clock(account.moments("refused")[0]["Time"])
    assert re.search(
        f"is not registered: at {refused} Consul refused the write .*403", account.says("refused")
    )
    assert 'service "web" { policy = "write" }' in account.advises("consul.token")["Text"]
    assert 'Service "web.main[0]" cannot be registered: a name has' in account.says("invalid")
    events = EventStream(muster.api, "topic=Registration")
    assert "403" in events.wait_for(Type="RegistrationRefused")["Payload"]["Registration"]["Text"]
    assert events.wait_for(Type="RegistrationInvalid")["Key"] == "web.main[0]"
    assert token not in json.dumps([account, events.frames]) and why(muster, "service", "web").writes == []


def test_reasons_outlive_the_server_and_the_node(muster, app, tmp_path):
    impatient = block("server", 'min_heartbeat_ttl = "1s"', 'heartbeat_grace = "5s"')
    muster.start(impatient, block("client", "enabled = false"), wait=False)
    node = start_node()
    muster.run(web_job(app, http_check('name = "alive"'), flags=["--fail-file", tmp_path / "fail"]))
    [allocation] = muster.wait_for_allocations("web")
    before = why(muster, "allocation", allocation["ID"], "all-well")

    # The check fails and recovers with nobody to tell, and then its node's agent is restarted.
    muster.kill()
    checks = f"/v1/client/allocation/{allocation['ID']}/checks"
    for act, status in ((tmp_path / "fail").touch, "failure"), ((tmp_path / "fail").unlink, "success"):
        act()
        wait_for(
            lambda status=status: [each["Status"] for each in node.api.get(checks).values()] == [status],
            status,
        )
    node.stop()
    node.restart(wait=False)
    muster.restart(wait=False)
    account = why(muster, "allocation", allocation["ID"], holds=lambda it: len(it.moments("passing")) == 2)
    assert len(account.moments("critical")) == len(before.moments("critical")) + 1
    assert all(each in account["Timeline"] for each in before["Timeline"])
    assert account.writes == [("register", "new")]

    node.kill()
    lost = why(muster, "allocation", allocation["ID"], "lost")
    assert 'because node "second" had stopped answering' in lost.says("lost")
    assert all(each in lost["Timeline"] for each in account["Timeline"])
    account = why(muster, "node", allocation["NodeID"], "node-down")
    assert "its heartbeats stopped" in account.says("node-down") and "That cost 1 allocation" in account.says(
        "node-down"
    )
    assert "1 node is down" in why(muster, "job", "web", "not-placed").says("not-placed")


def test_names_rights_and_hostile_text(muster, app):
    start_with_acls(muster)
    muster.api.put("/v1/namespace", {"Name": "prod"})
    noisy = script_check(r"printf '\\033[2Jboo\\nforged'; exit 2", 'name = "noisy"')
    muster.run(web_job(app, noisy))
    muster.run(job("another", task("idle", app.driver())))
    muster.run(job("web-2", task("idle", app.driver())))
    muster.run(job("hidden", task("idle", app.driver())).replace("{\n", '{\nnamespace = "prod"\n', 1))
    [allocation] = muster.wait_for_allocations("web")
    account = why(muster, "job", "web", holds=lambda it: it.moments("critical"))

    text = muster.cli("why", "web", env=ZONE).stdout
    assert text.startswith("Job web\n") and text.endswith("muster why service web\n")
    assert "boo" in text and "\x1b" not in text and "\nforged" not in text
    placed, received = account.moments("placed")[0]["Time"], account.moments("Received")[0]["Time"]
    assert re.search(
        rf"^{clock(received)}\.{received // 10**6 % 1000:03} +\+[\d.]+m?s .*Task received", text, re.M
    )
    assert f"\n{clock(placed)}." in text and "(IST)" in text

    for name in (allocation["ID"][:7], "web.main[0]"):
        assert json.loads(muster.cli("why", "-json", name).stdout)["ID"] == allocation["ID"]
    assert muster.cli("why", "muster").stdout.startswith(f"Node muster ({allocation['NodeID'][:8]})")
    several = muster.cli("why", "we", check=False)
    assert several.returncode == 1 and "muster why job web-2" in several.stdout + several.stderr
    assert "Try: muster why -namespace=prod job hidden" in muster.cli("why", "hidden", check=False).stderr
    assert "Try: muster why job another" in muster.cli("why", "anohter", check=False).stderr
    assert muster.api.request("GET", "/v1/why/job/web?utc_offset=99999999").status == 400

    rules = 'namespace "default" { policy = "read" }\nnode { policy = "read" }'
    reader = as_holder(new_token(muster, "reader", rules))
    assert "hidden" in json.dumps(muster.api.get(f"/v1/why/node/{allocation['NodeID']}"))
    assert "hidden" not in json.dumps(reader.get(f"/v1/why/node/{allocation['NodeID']}"))
    assert reader.get("/v1/why/search?namespace=*&name=hidden") == []
    assert reader.get("/v1/why/search?namespace=*&name=hiden&similar=true") == []
