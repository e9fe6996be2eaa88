"""The servers' side of the node protocol, spoken by hand."""

from concurrent.futures import ThreadPoolExecutor

from fake_node import FakeNode
from group_jobs import block, directory_of, job, shell, task
from harness import stays, wait_for

IMPATIENT = block("server", min_heartbeat_ttl="1s", heartbeat_grace="3s", failover_heartbeat_ttl="14s")


def on_fake_nodes(count=1):
    constraint = block("constraint", attribute="${node.class}", value="fake")
    return job(f"count = {count}", constraint, task("main", shell("true")))


def test_a_node_is_known_by_its_secret_and_speaks_only_for_itself(muster):
    muster.start()
    node, neighbour = FakeNode(), FakeNode()
    assert node.call("heartbeat").status == 404
    assert node.register(Status="down", SchedulingEligibility="ineligible").json()["Registry"] == "builtin"
    shown = muster.api.get(f"/v1/node/{node.id}")
    assert (shown["Status"], shown["SchedulingEligibility"]) == (
        "ready",
        "eligible",
    ) and "SecretHash" not in shown

    other_secret = FakeNode(node.id)
    assert other_secret.register().status == 403
    assert [other_secret.call(name).status for name in ("heartbeat", "allocations", "status", "slot")] == [
        403
    ] * 4
    assert FakeNode(secret="short").register().status == 403
    assert "ports" in neighbour.register(ReservedResources={"Networks": {"ReservedHostPorts": "9-1"}}).text
    assert neighbour.register(ID=node.id).status == 400
    assert "upgrade the servers" in node.api.request("POST", "/cluster/v2/register", {}).text

    assert node.poll()["HasIDs"]
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(node.poll)
        stays(lambda: not waiting.done(), 0.5, "a poll with no news")
        muster.run(on_fake_nodes(2))
        changes = waiting.result()
        (version,), (first, second) = changes["Jobs"], changes["Allocations"]

        assert neighbour.register().status == 200
        neighbour.report(first, "failed")
        for allocation in (first, second):
            node.report(allocation, "running", DeploymentID=allocation["DeploymentID"], Verdict="healthy")
        assert len(muster.allocations("job", "running")) == 2

        assert node.call("slot", {"AllocID": first["ID"]}).json()["Granted"]
        waiting = pool.submit(node.call, "slot", {"AllocID": second["ID"]})
        stays(lambda: not waiting.done(), 0.5, "the wait for a slot")
        node.call("slot", {"AllocID": first["ID"], "Release": True})
        assert waiting.result().json()["Granted"]

    muster.stop_job("job")
    changes = node.poll([version["JobModifyIndex"]])
    assert (
        "Jobs" not in changes and [each["DesiredStatus"] for each in changes["Allocations"]] == ["stop"] * 2
    )


def test_a_silent_node_is_lost_but_not_because_its_server_restarted(muster):
    muster.start(IMPATIENT)
    node = FakeNode()

    def status():
        return muster.api.get(f"/v1/node/{node.id}")["Status"]

    muster.run(on_fake_nodes())
    node.register()
    (allocation,) = wait_for(lambda: node.poll()["Allocations"], "the blocked allocation")
    node.call("heartbeat")
    muster.restart()
    stays(lambda: status() == "ready", 5, "the grace after a start")
    muster.wait_for_allocations("job", status="lost")
    assert status() == "down"

    assert node.call("heartbeat").status == 200 and status() == "ready"
    assert [(each["ID"], each["DesiredStatus"]) for each in node.poll()["Allocations"]] == [
        (allocation["ID"], "stop")
    ]
    node.report(allocation, "complete")
    assert [each["PreviousAllocation"] for each in node.poll()["Allocations"]] == [allocation["ID"]]


def test_what_has_ended_is_collected_with_its_directory(muster):
    ages = {f"{kind}_gc_threshold": "6s" for kind in ("job", "eval", "batch_eval", "deployment")}
    muster.start(block("server", job_gc_interval="500ms", **ages))
    muster.run(job(task("main", shell("exec sleep 600")), name="kept"))
    muster.run(job(task("main", shell("true")), name="done", kind="batch"))
    (allocation,) = muster.wait_for_allocations("done", status="complete")
    assert directory_of(muster, allocation).exists()

    wait_for(lambda: not directory_of(muster, allocation).exists(), "the directory to go")
    assert [each["ID"] for each in muster.api.get("/v1/jobs")] == ["kept"]
    wait_for(lambda: {each["JobID"] for each in muster.api.get("/v1/evaluations")} == {"kept"})
    muster.wait_for_allocations("kept")
