"""The routes that Terraform's provider and the autoscaler use, beside real Nomad."""

import re

from acl_setup import start_node, start_with_acls
from group_jobs import block, job, shell, task
from harness import wait_for

CONFIG = "/v1/operator/scheduler/configuration"
UUID = r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"
ABSENT = "00000000-0000-4000-8000-00000000beef"
ONE_SIDED = ("Hash", "RulesJSON", "Warnings")  # As docs/compatibility.md says.
SLEEPER = task("t", shell("sleep 600"))
SPREAD = {
    "SchedulerAlgorithm": "spread",
    "MemoryOversubscriptionEnabled": True,
    "PreemptionConfig": {"BatchSchedulerEnabled": True},
}


def comparable(value, key=""):
    """Indexes, times and random IDs count only as there or not."""
    if isinstance(value, dict):
        return {name: comparable(item, name) for name, item in value.items() if name not in ONE_SIDED}
    if isinstance(value, list):
        return sorted(
            (comparable(item) for item in value),
            key=lambda item: str(item.get("Name", "")) if isinstance(item, dict) else "",
        )
    if key.endswith(("Index", "Time")):
        return (type(value).__name__, bool(value))
    return re.sub(UUID, "<uuid>", value) if isinstance(value, str) else value


def scaled(maximum):
    policy = block("policy", block('check "cpu"', source="prometheus"), cooldown="1m")
    return job("count = 0", block("scaling", policy, min=0, max=maximum), SLEEPER, name="web")


def transcript(agent):
    said = []

    def call(method, path, body=None):
        answer = agent.api.request(method, path, body)
        shown = answer.json() if answer.status in (200, 409) else None
        said.append(
            (
                f"{len(said)} {method} {re.sub(UUID + '|cas=.*', '...', path)}",
                answer.status,
                comparable(shown),
            )
        )
        return shown

    def life_of(path, listing, first, second):
        call("GET", path)
        for body in (first, second):
            call("PUT", path, body)
            call("GET", path)
            call("GET", listing)
        call("DELETE", path)
        call("GET", path)

    rules = block('namespace "default"', policy="read")
    described = {"Description": "d", "Meta": {"k": "v"}}
    drivers = {"Capabilities": {"EnabledTaskDrivers": ["docker"]}}
    life_of("/v1/namespace/dev", "/v1/namespaces", {"Name": "dev"}, {"Name": "dev"} | described | drivers)
    life_of("/v1/node/pool/gpu", "/v1/node/pools", {"Name": "gpu"}, {"Name": "gpu"} | described)
    policy = {"Name": "reader", "Rules": rules}
    life_of("/v1/acl/policy/reader", "/v1/acl/policies", policy, policy | {"Description": "d"})
    life_of("/v1/var/a/b", "/v1/vars", {"Items": {"k": "v"}}, {"Items": {"k": "é", "l": ""}})
    call("PUT", "/v1/var/c?cas=0", {"Items": {"k": "1"}})
    call("PUT", "/v1/var/c?cas=0", {"Items": {"k": "2"}})
    call("PUT", "/v1/namespace", {"Name": "not valid"})
    call("DELETE", "/v1/namespace/default")

    call("PUT", "/v1/acl/policy/reader", policy)
    token = call("PUT", "/v1/acl/token", {"Name": "t", "Type": "client", "Policies": ["reader"]})
    path = f"/v1/acl/token/{token['AccessorID']}"
    call("GET", path)
    call("PUT", path, token | {"Name": "u"})
    call("GET", "/v1/acl/tokens")
    call("DELETE", path)
    call("GET", path)

    call("PUT", CONFIG, SPREAD)
    index = call("GET", CONFIG)["SchedulerConfig"]["ModifyIndex"]
    call("PUT", f"{CONFIG}?cas={index + 1}", {})
    call("PUT", CONFIG, {"SchedulerAlgorithm": "neither"})
    call("GET", CONFIG)
    call("PUT", f"{CONFIG}?cas={index}", {"SchedulerAlgorithm": "binpack"})
    call("GET", CONFIG)

    def submit(maximum):
        source = {
            "Source": scaled(maximum),
            "Format": "hcl2",
            "VariableFlags": {"a": "b"},
            "Variables": "c = 1",
        }
        agent.api.put("/v1/jobs", {"Job": agent.parse(scaled(maximum)), "Submission": source})

    call("GET", "/v1/scaling/policies")
    submit(3)
    (stub,) = call("GET", "/v1/scaling/policies")
    path = f"/v1/scaling/policy/{stub['ID']}"
    call("GET", path)
    submit(5)
    assert call("GET", path)["ModifyIndex"] > stub["ModifyIndex"]
    assert agent.api.get("/v1/job/web")["TaskGroups"][0]["Scaling"]["ID"] == stub["ID"]
    for query in ("job=web", "job=we", "type=horizontal", "type=vertical", "namespace=*"):
        call("GET", f"/v1/scaling/policies?{query}")
    call("GET", f"/v1/scaling/policy/{ABSENT}")
    call("GET", "/v1/job/web/scale")
    for version in (0, 1, 2):
        call("GET", f"/v1/job/web/submission?version={version}")
    for purge in (False, True):
        agent.stop_job("web", purge)
        call("GET", "/v1/scaling/policies")
        call("GET", path)
    return said


def test_each_tooling_route_answers_as_nomad_does(muster, nomad):
    ours, theirs = (transcript(start_with_acls(agent)) for agent in (muster, nomad))
    differences = [f"muster: {a}\nnomad:  {b}" for a, b in zip(ours, theirs, strict=True) if a != b]
    assert not differences, "\n".join(differences)


def test_the_schedulers_configuration_takes_effect_and_outlasts_the_file(muster):
    small = block("client", cpu_total_compute=1000, memory_total_mb=1000)
    muster.start(small, block("server", block("default_scheduler_config", scheduler_algorithm="spread")))
    start_node(small)
    wait_for(lambda: [node["Status"] for node in muster.api.get("/v1/nodes")] == ["ready"] * 2)

    def place(name):
        hungry = task("t", shell("sleep 600"), block("resources", cpu=100, memory=100, memory_max=200))
        warnings = muster.api.put("/v1/jobs", {"Job": muster.parse(job(hungry, name=name))})["Warnings"]
        (stub,) = wait_for(lambda: muster.allocations(name))
        memory = muster.api.get(f"/v1/allocation/{stub['ID']}")["AllocatedResources"]["Tasks"]["t"]["Memory"]
        assert ("memory_max value will be ignored" in warnings) == (memory["MemoryMaxMB"] == 0)
        return stub["NodeID"], memory["MemoryMaxMB"]

    def configure(*flags, check=True):
        return muster.cli("operator", "scheduler", "set-config", *flags, check=check)

    spread = [place(name) for name in "abcde"]
    nodes = [node for node, _ in spread]
    assert nodes[0] != nodes[1] and nodes[2] != nodes[3] and {limit for _, limit in spread} == {0}
    configure("-scheduler-algorithm=binpack", "-memory-oversubscription=true")
    assert [place(name) for name in "fgh"] == [(nodes[4], 200)] * 3

    assert "no preemption" in configure("-preempt-batch-scheduler=true", "-reject-job-registration").stderr
    assert muster.api.request("PUT", "/v1/jobs", {"Job": muster.parse(job(SLEEPER))}).status == 403
    assert "nothing was changed" in configure("-check-index=999999", check=False).stderr
    assert "PauseEvalBroker" in configure("-pause-eval-broker=true", check=False).stderr
    muster.restart()
    shown = muster.cli("operator", "scheduler", "get-config").stdout
    assert re.search(r"Algorithm += binpack\nMemory Oversubscription += true\n", shown)
