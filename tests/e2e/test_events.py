"""The event stream, as its subscribers meet it."""


import json

import pytest

from acl_setup import ROOT_SECRET, new_token, start_with_acls
from group_jobs import HTTP_PORT, LISTEN, block, checked_service, job, shell, task
from harness import Api, ApiError, Process, wait_for
from harness.cluster import Cluster
from harness.events import EventStream

NOMADS_TOPICS = (
    "Job Allocation Deployment Evaluation Service Node NodePool ACLToken ACLPolicy ACLRole".split()
)
ONLY_NEW = "index=999999999"


def web_job(seconds=600, name="web"):
    update = block("update", canary=1, min_healthy_time="100ms")
    service = block("service", name="front", port="http", provider="nomad")
    return job(HTTP_PORT, update, service, task("main", shell(f"exec sleep {seconds}")), name=name)


def put_variable(agent, path, namespace="default"):
    return agent.api.put(f"/v1/var/{path}?namespace={namespace}", {"Items": {"key": "s3cret-value"}})


def keys(stream, **wanted):
    return [event["Key"] for event in stream.events(**wanted)]


def live_a_life(agent):
    """Returns the stream of all of it."""
    start_with_acls(agent)
    stream = EventStream(agent.api, "&".join(["index=1", *(f"topic={name}" for name in NOMADS_TOPICS)]))

    def deployment(version):
        found = agent.api.get("/v1/job/web/deployment")
        return found if found and found["JobVersion"] == version else {}

    agent.run(web_job())
    wait_for(lambda: deployment(0)["Status"] == "successful")
    agent.run(web_job(601))
    wait_for(lambda: all(group["HealthyAllocs"] for group in deployment(1)["TaskGroups"].values()))
    agent.api.put(
        f"/v1/deployment/promote/{deployment(1)['ID']}", {"DeploymentID": deployment(1)["ID"], "All": True}
    )
    wait_for(lambda: deployment(1)["Status"] == "successful")
    node = agent.api.get("/v1/nodes")[0]["ID"]
    agent.api.put(f"/v1/node/{node}/drain", {"NodeID": node, "DrainSpec": {"Deadline": -1}})
    agent.wait_for_allocations("web", 2, "complete")
    agent.stop_job("web")
    token = new_token(agent, "reader", block('namespace "default"', policy="read"))
    role = agent.api.put("/v1/acl/role", {"Name": "readers", "Policies": [{"Name": "reader"}]})
    agent.api.put("/v1/node/pools", {"Name": "spare"})
    for path in (
        f"acl/role/{role['ID']}",
        f"acl/token/{token['AccessorID']}",
        "acl/policy/reader",
        "node/pool/spare",
    ):
        agent.api.delete(f"/v1/{path}")
    stream.wait_for(Type="NodePoolDeleted")
    stream.wait_for(Type="ServiceDeregistration")
    assert token["SecretID"] not in "".join(stream.lines) and ROOT_SECRET not in "".join(stream.lines)
    return stream


def shapes(agent, stream):
    """Each topic's events, with the fields of the payload that their keys were taken from."""
    found = set()
    for event in stream.events():
        ((name, payload),) = event["Payload"].items()
        sources = {
            "Job": ["ID"],
            "Allocation": ["ID", "JobID", "DeploymentID"],
            "Evaluation": ["ID", "JobID", "DeploymentID"],
            "Deployment": ["ID", "JobID"],
            "Service": ["ID", "JobID", "ServiceName"],
            "Node": ["ID"],
            "ACLToken": ["AccessorID"],
            "ACLRole": ["ID", "Name"],
        }.get(name, ["Name"])
        given = [event["Key"], *(event["FilterKeys"] or [])]
        assert given[: len(sources)] == [payload.get(field, "") for field in sources], (agent.name, event)
        assert not payload.get("Job")
        found.add((event["Topic"], name, event["Namespace"], tuple(sorted(event))))
    return found


def test_the_stream_is_nomads(muster, nomad):
    ours, theirs = live_a_life(muster), live_a_life(nomad)
    assert ours.lines[0] == theirs.lines[0] == "{}\n"
    assert shapes(muster, ours) == shapes(nomad, theirs)

    def types(stream):
        return {(event["Topic"], event["Type"]) for event in stream.events()}

    # Nomad also tells of records that an operation touched in passing, under that operation's name.
    in_passing = {
        ("Evaluation", "PlanResult"),
        ("Evaluation", "DeploymentPromotion"),
        ("Evaluation", "AllocationUpdateDesiredStatus"),
        ("Allocation", "AllocationUpdateDesiredStatus"),
        ("Job", "EvaluationUpdated"),
        ("Job", "AllocationUpdated"),
        ("Job", "PlanResult"),
        ("Node", "AllocationUpdated"),
        ("Node", "NodeStreamEvent"),  # Whether a new node makes one depends on its timing.
    }
    assert types(ours) - in_passing - {("Deployment", "DeploymentStatusUpdate")} == types(theirs) - in_passing

    for agent, whole in ((muster, ours), (nomad, theirs)):
        indexes = [frame["Index"] for frame in whole.frames if frame]
        assert indexes == sorted(indexes)
        promotion = whole.wait_for(Topic="Deployment", Type="DeploymentPromotion")
        query = f"index={promotion['Index']}&topic=Deployment:web&topic=NodePool:spare&topic=Job:other"
        replay = EventStream(agent.api, query)
        replay.wait_for(Type="NodePoolDeleted")
        assert replay.events()[0] == promotion
        assert {event["Topic"] for event in replay.events()} == {"Deployment", "NodePool"}
        elsewhere = EventStream(agent.api, "namespace=other&topic=Job&topic=NodePool")
        elsewhere.wait_for(Type="NodePoolDeleted")
        assert not elsewhere.events(Topic="Job")
        for query in ("index=x", "topic=a:b:c"):
            assert agent.api.request("GET", f"/v1/event/stream?{query}").status == 400


def test_a_token_sees_its_own_and_only_while_it_holds(muster):
    start_with_acls(muster)
    muster.api.put("/v1/namespace", {"Name": "other"})
    paths = block(
        "variables",
        block('path "mine/*"', capabilities=["list"]),
        block('path "consul/kv/mine*"', capabilities=["list"]),
    )
    rules = block('namespace "default"', paths, capabilities=["read-job"])
    tokens = {name: new_token(muster, name, rules) for name in ("deleted", "stripped", "narrowed")}
    streams = {name: EventStream(muster.api, "namespace=*", it["SecretID"]) for name, it in tokens.items()}
    everything = EventStream(muster.api, "namespace=*")
    for query in ("topic=Node", "topic=Job&topic=ACLToken", "topic=Job&namespace=other"):
        with pytest.raises(ApiError, match="403"):
            EventStream(muster.api, query, tokens["deleted"]["SecretID"])

    parked = muster.parse(web_job()) | {"Datacenters": ["none"], "VaultToken": "s3cret-vault"}
    muster.submit(parked | {"ID": "hidden", "Namespace": "other"})
    muster.submit(parked)
    put_variable(muster, "mine/elsewhere", "other")
    for name in ("theirs/a", "mine/a"):
        put_variable(muster, name)
        muster.api.put(f"/v1/kv/{name}", "s3cret-value")
    for stream in streams.values():
        stream.wait_for(Topic="KV")
        assert {event["Topic"] for event in stream.events()} <= {
            "Job",
            "Evaluation",
            "Deployment",
            "Variable",
            "KV",
        }
        assert keys(stream, Topic="Variable") == keys(stream, Topic="KV") == ["mine/a"]
        assert set(keys(stream, Topic="Job")) == {"web"} and not stream.events(Namespace="other")

    brief = muster.api.put(
        "/v1/acl/token", {"Type": "client", "Policies": ["deleted"], "ExpirationTTL": "3s"}
    )
    streams["expired"] = EventStream(muster.api, "namespace=*", brief["SecretID"])
    muster.api.delete(f"/v1/acl/token/{tokens['deleted']['AccessorID']}")
    muster.api.delete("/v1/acl/policy/stripped")
    muster.api.put(
        "/v1/acl/policy/narrowed", {"Name": "narrowed", "Rules": block('namespace "default"', policy="read")}
    )
    self_url, as_brief = "/v1/acl/token/self", {"X-Nomad-Token": brief["SecretID"]}
    wait_for(lambda: muster.api.request("GET", self_url, headers=as_brief).status == 403, "the expiry")
    muster.api.put(
        "/v1/acl/policy/narrowed",
        {"Name": "narrowed", "Rules": block('namespace "default"', capabilities=["read-job"])},
    )
    put_variable(muster, "mine/late")
    muster.stop_job("web", purge=True)
    for name, reason in (("deleted", "not found"), ("stripped", "may read no topic"), ("expired", "expired")):
        last = streams[name].wait_for_end()
        assert last["Status"] == 403 and reason in last["Error"]
    streams["narrowed"].wait_for(Topic="Job", Type="JobDeregistered")
    assert not any(stream.events(Key="mine/late") for stream in streams.values())

    everything.wait_for(Key="mine/late")
    text = "".join(everything.lines)
    for secret in ("s3cret", "czNjcmV0", "Sealed", "SecretHash", ROOT_SECRET, brief["SecretID"]):
        assert secret not in text


def test_replay_is_bounded_and_says_what_is_gone(muster):
    muster.start(block("server", event_buffer_size=3))
    indexes = [put_variable(muster, f"v{number}")["ModifyIndex"] for number in range(6)]
    late = EventStream(muster.api, f"payload=false&index={indexes[0]}")
    assert "Payload" not in late.wait_for(Key="v5")
    wait_for(lambda: len(late.lines) >= 5)
    _, missed, *kept = late.frames[:5]
    assert missed == {"Events": [], "MissedFrom": indexes[0], "Index": missed["Index"]}
    assert indexes[2] <= missed["Index"] < kept[0]["Index"] and len(kept) == 3
    for query in ("index=0", f"index={indexes[5]}"):
        stream = EventStream(muster.api, query)
        stream.wait_for(Key="v5")
        assert "MissedFrom" not in "".join(stream.lines)
    assert "is none of Job, " in muster.api.request("GET", "/v1/event/stream?topic=Jobs").text

    # One write that is larger than the three may be together.
    muster.api.put("/v1/node/pools", {"Name": "large", "Meta": {"text": "x" * 100_000}})

    def is_gone():
        probe = EventStream(muster.api, f"index={indexes[5] + 1}")
        return "MissedFrom" in wait_for(lambda: probe.frames[1])

    wait_for(is_gone, "the readers above to have had it")

    muster.stop()
    muster.start(block("server", enable_event_broker=False))
    refusal = muster.api.request("GET", "/v1/event/stream")
    assert refusal.status == 501 and "enable_event_broker" in refusal.text


def test_a_slow_reader_is_dropped_and_told_and_holds_nobody_up(muster):
    muster.start(dev=True)
    query = f"topic=NodePool&{ONLY_NEW}"
    slow, paused = (EventStream(muster.api, query, stalled=True) for _ in range(2))
    quick = EventStream(muster.api, f"{query}&payload=false")

    def write(numbers):
        for number in numbers:
            muster.api.put("/v1/node/pools", {"Name": "large", "Meta": {str(number): "x" * 1_000_000}})

    write(range(20))
    paused.read()  # Far behind what replay keeps, but within its allowance.
    wait_for(lambda: len(paused.lines) > 20, "the paused reader to catch up")
    assert "dropped a reader" not in muster.log
    write(range(20, 50))
    wait_for(lambda: "dropped a reader at 127.0.0.1" in muster.log)
    slow.read()
    assert slow.wait_for_end() == {"Status": 429, "Error": "this reader was too slow, and has been dropped"}
    assert len(slow.events()) < 18
    wait_for(lambda: len(quick.events()) == len(paused.events()) == 50)


def test_a_services_health_is_news(muster):
    muster.start()
    stream = EventStream(muster.api, "topic=Service:db")
    catalog = Api("http://127.0.0.1:8500")
    catalog.put("/v1/agent/service/register", {"Name": "db", "Port": 5432, "Check": {"TTL": "10m"}})
    wait_for(lambda: stream.events())
    catalog.put("/v1/agent/check/pass/service:db")
    wait_for(lambda: len(stream.events()) == 2)
    catalog.put("/v1/agent/maintenance?enable=true")
    wait_for(lambda: len(stream.events()) == 3)
    catalog.put("/v1/agent/service/deregister/db")
    stream.wait_for(Type="ServiceDeregistration")
    statuses = [event["Payload"]["Service"]["Status"] for event in stream.events(Type="ServiceRegistration")]
    assert statuses == ["critical", "passing", "critical"]


def test_checks_and_registrations_are_told_of_in_either_registry(muster, registry, app):
    muster.start(registry.config)
    stream = EventStream(muster.api, "topic=Check:web&topic=Registration:job")

    def run(tag):
        service = checked_service().replace('name = "web"', f'name = "web"\ntags = ["{tag}"]')
        muster.run(job(HTTP_PORT, service, task("main", app.driver(*LISTEN))))

    def passed():
        return [it for it in stream.events(Topic="Check") if it["Payload"]["Check"]["Status"] == "passing"]

    run("blue")
    (allocation,) = muster.wait_for_allocations("job")
    written = stream.wait_for(Type="RegistrationWritten")
    assert written["FilterKeys"] == ["job", "web", allocation["ID"]]
    assert written["Payload"]["Registration"]["Entry"]["Tags"] == ["blue"]
    check = wait_for(passed, "a passing check")[0]
    assert (check["Type"], check["Payload"]["Check"]["Check"]) == ("CheckStatusChanged", "alive")
    assert check["FilterKeys"] == [*written["FilterKeys"], written["Key"]]
    run("green")
    changes = stream.wait_for(Type="RegistrationUpdated")["Payload"]["Registration"]["Changes"]
    assert {"Field": "Tags", "Old": '["blue"]', "New": '["green"]'} in changes
    muster.stop_job("job")
    stream.wait_for(Type="RegistrationWithdrawn")
    assert len(stream.events(Type="RegistrationWritten")) == len(passed()) == 1


def follow(agent, name, *arguments):
    return Process(name, [agent.program, *arguments], agent.cli_env)


def test_the_command_prints_lines_and_goes_on_after_a_restart(muster):
    muster.start()
    first = put_variable(muster, "before")["ModifyIndex"]
    readable = follow(muster, "readable", "events", "-index=0")
    as_json = follow(muster, "json", "events", "-json", "-topic=Variable", f"-index={first + 1}")
    muster.run(web_job())
    (allocation,) = muster.wait_for_allocations("web")
    put_variable(muster, "during")
    line = f"{allocation['ID'][:8]}  Name=web.group[0] NodeName=muster DesiredStatus=run ClientStatus=running"
    readable.wait_until(lambda: line in readable.log)
    as_json.wait_until(lambda: "during" in as_json.log)
    muster.restart()
    put_variable(muster, "after")
    as_json.wait_until(lambda: '"after"' in as_json.log)
    events = [json.loads(line) for line in as_json.log.splitlines() if line.startswith("{")]
    assert [event["Key"] for event in events] == ["during", "after"]
    assert as_json.log.count("The stream broke") == as_json.log.count("Connected again") == 1

    late = follow(muster, "late", "events", f"-index={first}")
    late.wait_until(lambda: f"Any events from index {first} to" in late.log)
    assert "is none of Job" in muster.cli("events", "-topic=Jobs", check=False).stderr
    assert "Is an agent running" in muster.cli("events", "-address=http://127.0.0.1:1", check=False).stderr


@pytest.mark.root
def test_streams_of_any_agent_outlast_a_leader_and_a_restore():
    cluster = Cluster(servers=3, nodes=1).start()
    leader, (node,) = cluster.leader(), cluster.nodes
    first, second = cluster.followers(leader)
    streams = [EventStream(server.api, "topic=Variable") for server in (first, second)]
    command = follow(node, "events", "events", "-topic=Variable", "-index=0")

    # Any agent gives the log of any other.
    node_id = node.api.get("/v1/agent/self")["stats"]["client"]["node_id"]
    for number, (asked, flag, speaker) in enumerate(
        (
            (node, f"-server-id={second.name}.global", second),
            (first, f"-server-id={second.name}", second),
            (first, "-server-id=leader", leader),
            (first, f"-node-id={node_id[:6]}", node),
        )
    ):
        before = speaker.log.count("follows the log")
        monitor = follow(asked, f"monitor{number}", "monitor", "-log-level=debug", flag)
        monitor.wait_until(lambda: "follows the log" in monitor.log)
        assert speaker.log.count("follows the log") == before + 1
        monitor.kill()
    assert "unknown server" in node.cli("monitor", "-server-id=s9", check=False).stderr

    put_variable(node, "one")
    snapshot = first.directory / "state.snap"
    first.cli("operator", "snapshot", "save", snapshot)
    leader.kill()
    cluster.leader([first, second])
    wait_for(lambda: put_variable(node, "two"))
    command.wait_until(lambda: "two" in command.log)
    for stream in streams:
        stream.wait_for(Key="two")
        assert "MissedFrom" not in "".join(stream.lines)
    first.cli("operator", "snapshot", "restore", snapshot)
    wait_for(lambda: put_variable(node, "three"))
    for stream in streams:
        stream.wait_for(Key="three")
        told = [frame["Events"][0]["Key"] if frame["Events"] else "gap" for frame in stream.frames if frame]
        assert list(dict.fromkeys(told)) == ["one", "two", "gap", "three"]
    command.wait_until(lambda: "three" in command.log)
    assert " one" in command.log and "were missed" in command.log

    # A server that can learn nothing does not pass for a quiet cluster.
    cluster.etcd.kill()
    assert all(stream.wait_for_end()["Status"] == 503 for stream in streams)
