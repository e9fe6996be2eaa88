"""`job plan` against Nomad's, on running jobs, and what muster adds to it."""

from group_jobs import block, task
from harness import wait_for

QUICK = {"min_healthy_time": "100ms", "health_check": "task_states"}
CHECK = {"name": "alive", "type": "tcp", "interval": "10s", "timeout": "1s"}


def web(name, kind="service", count=3, update=None, job=(), group=(), main=(), others=(), **changes):
    """Each keyword of `changes` replaces one part of the main group."""
    parts = {
        "args": ["600"],
        "resources": {"cpu": 20, "memory": 16},
        "ports": block('port "http"'),
        "service": {"name": name, "port": "http", "tags": ["a"]},
        "check": CHECK,
        "task": "main",
    } | changes
    service = parts["service"] and block("service", block("check", **parts["check"]), **parts["service"])
    body = [
        block("update", **(QUICK | (update or {}))) if kind == "service" else "",
        block("network", parts["ports"]),
        service or "",
        task(parts["task"], sleeper(parts["args"]), block("resources", **parts["resources"]), *main),
    ]
    groups = [block('group "web"', *body, *group, count=count), *others]
    return block(f'job "{name}"', *groups, *job, type=kind)


def sleeper(args=("600",)):
    return 'driver = "raw_exec"\n' + block("config", command="/bin/sleep", args=list(args))


def other_group(count=2):
    return block('group "other"', block("update", **QUICK), task("main", sleeper()), count=count)


def linux(value="linux"):
    return block("constraint", attribute="${attr.kernel.name}", value=value)


NEW_ARGS = {"args": ["601"]}
RUNNING = {
    "rolling": {},
    "canary": {"update": {"canary": 1}},
    "two": {"others": [other_group()]},
    "batch": {"kind": "batch"},
    "system": {"kind": "system", "count": 1},
    "stopped": {"count": 1},
}
EDITS = {
    "rolling": [
        {},
        {"count": 5},
        {"count": 1},
        {"count": 0},
        NEW_ARGS,
        NEW_ARGS | {"count": 5},
        NEW_ARGS | {"count": 2},
        NEW_ARGS | {"count": 4, "update": {"max_parallel": 3}},
        NEW_ARGS | {"update": {"max_parallel": 2}},
        NEW_ARGS | {"update": {"max_parallel": 9}},
        NEW_ARGS | {"update": {"max_parallel": 0}},
        NEW_ARGS | {"update": {"canary": 2}},
        {"update": {"auto_revert": True}},
        {"service": {"name": "rolling", "port": "http", "tags": ["a", "b"]}},
        {"service": {"name": "renamed", "port": "http", "tags": ["a"]}},
        {"check": CHECK | {"interval": "5s"}},
        {"resources": {"cpu": 30, "memory": 16}},
        {"resources": {"cpu": 20, "memory": 2_000_000}},
        {"ports": block('port "http"') + block('port "admin"')},
        {"ports": block('port "http"', to=80)},
        {"task": "renamed"},
        {"main": [block("env", MODE="fast")]},
        {"main": [block("meta", owner="a")]},
        {"main": ['user = "nobody"']},
        {"main": ['kill_timeout = "9s"']},
        {"main": ['shutdown_delay = "1s"']},
        {"main": [block("logs", max_files=3)]},
        {"group": [block("restart", attempts=7)]},
        {"group": [block("reschedule", delay="10s")]},
        {"group": [block("ephemeral_disk", size=400)]},
        {"group": [task("second", sleeper())]},
        {"group": [linux()]},
        {"group": [linux("plan9")]},
        {"group": [block("constraint", operator="distinct_hosts", value="true")]},
        {"group": [block("affinity", attribute="${node.class}", value="big")]},
        {"group": [block("spread", attribute="${node.datacenter}")]},
        {"job": ["priority = 70"]},
        {"job": [block("meta", owner="a")]},
        {"job": ['datacenters = ["dc1", "dc2"]']},
        {"job": ['datacenters = ["dc2"]']},
        {"others": [other_group()]},
    ],
    "canary": [
        NEW_ARGS,
        NEW_ARGS | {"count": 5},
        NEW_ARGS | {"count": 2},
        NEW_ARGS | {"update": {"canary": 3, "auto_promote": True}},
        {"count": 4},
        {"service": {"name": "canary", "port": "http", "tags": ["a"], "canary_tags": ["new"]}},
    ],
    "two": [NEW_ARGS, {"others": []}, {"others": [other_group(3)]}],
    "batch": [{}, NEW_ARGS, {"count": 4}, {"count": 1}],
    "system": [{}, NEW_ARGS, {"job": ["priority = 70"]}],
    "stopped": [{}, {"count": 2}],
    # With a service, Nomad would list a constraint on Consul's version that muster does not add.
    "unknown": [{"service": None}, {"service": None, "resources": {"cpu": 20, "memory": 2_000_000}}],
}


def plan(agent, hcl):
    job = agent.parse(hcl)
    return agent.api.put(f"/v1/job/{job['ID']}/plan", {"Job": job, "Diff": True})


def wait_until_stable(agent, name):
    wait_for(lambda: agent.api.get(f"/v1/job/{name}")["Stable"], f"{name} to be stable", timeout=120)


def without_empty(value):
    if isinstance(value, dict):
        return {key: kept for key, item in value.items() if (kept := without_empty(item))}
    return [without_empty(item) for item in value] if isinstance(value, list) else value


def outline(answer):
    failed = answer["FailedTGAllocs"] or {}
    reasons = {name: (why["DimensionExhausted"], why["NodesFiltered"]) for name, why in failed.items()}
    counts = answer["Annotations"]["DesiredTGUpdates"]
    return without_empty({"diff": answer["Diff"], "counts": counts, "failures": reasons})


def test_plans_equal_nomads(muster, nomad, consul):
    agents = [nomad.start(), muster.start(consul.config)]
    for agent in agents:
        for name, base in RUNNING.items():
            agent.run(web(name, **base))
    for agent in agents:
        for name in ("rolling", "canary", "two", "stopped"):
            wait_until_stable(agent, name)
        agent.wait_for_allocations("batch", 3)
        agent.wait_for_allocations("system")
        agent.stop_job("stopped")
        agent.wait_for_allocations("stopped", status="complete")

    pairs = [(name, edit) for name, edits in EDITS.items() for edit in edits]
    assert len(pairs) >= 40
    differences = []
    for name, edit in pairs:
        hcl = web(name, **(RUNNING.get(name, {}) | edit))
        theirs, ours = (outline(plan(agent, hcl)) for agent in agents)
        differences += [
            f"{name} {edit}: {part}\n  Nomad:  {theirs.get(part)}\n  muster: {ours.get(part)}"
            for part in ("diff", "counts", "failures")
            if theirs.get(part) != ours.get(part)
        ]
    assert not differences, "\n".join(differences)

    for name, edit in pairs[::3]:
        file = muster.write(web(name, **(RUNNING.get(name, {}) | edit)))
        theirs, ours = (agent.cli("job", "plan", file, check=False) for agent in agents)
        assert (
            ours.stdout.partition("Scheduler dry-run")[0] == theirs.stdout.partition("Scheduler dry-run")[0]
        )
        assert ours.returncode == theirs.returncode


def test_a_plan_tells_what_happens_to_traffic_and_changes_nothing(muster):
    muster.start()
    drained = {"group": ['shutdown_delay = "1ms"']}
    running = {"three": drained, "one": {"count": 1}}
    for name, base in running.items():
        muster.run(web(name, **base))
        wait_until_stable(muster, name)
    index = muster.api.succeed("GET", "/v1/evaluations").index

    def effect(name, **edit):
        answer = plan(muster, web(name, **(running.get(name, {}) | edit)))
        return answer["Catalog"]["web"]["Summary"], " ".join(answer["CatalogWarnings"])

    def service(name, **settings):
        return {"name": name, "port": "http", "tags": ["a"]} | settings

    assert effect("new") == ("3 registrations added, 0 removed", "")
    assert effect("three") == ("no registration changes", "")
    assert effect("three", service=service("three", canary_tags=["c"])) == ("no registration changes", "")
    assert effect("three", service=service("three", tags=["b"])) == (
        "3 registrations updated in place, 0 removed",
        "",
    )
    assert effect("three", count=2) == ("0 registrations updated in place, 1 removed", "")
    assert effect("three", **NEW_ARGS) == (
        "3 instances replaced, 1 at a time; at least 2 stay in service",
        "",
    )
    assert effect("three", service=service("other")) == (
        "3 registrations added, 3 removed",
        'service "three" loses all of this job\'s instances',
    )

    summary, warnings = effect("three", service=service("three", port="8080", address="192.0.2.1"))
    assert summary == "3 registrations added, 3 removed" and "registered anew at once" in warnings

    summary, warnings = effect("three", service=service("three", port="htpp"))
    assert summary.endswith("3 removed") and 'Service "three" cannot be registered: port "htpp"' in warnings

    renamed = plan(muster, web("three", **drained).replace('group "web"', 'group "www"'))
    assert 'has no instance until those of group "www" are up' in " ".join(renamed["CatalogWarnings"])

    summary, warnings = effect("one", **NEW_ARGS)
    assert summary == "1 instance replaced, 1 at a time; none stays in service"
    assert "canary = 1" in warnings and "no shutdown_delay" in warnings
    summary, warnings = effect("one", update={"canary": 1}, **NEW_ARGS)
    assert summary == "1 canary first; 1 instance replaced; at least 1 stays in service"
    assert "canary = 1" not in warnings

    assert muster.api.succeed("GET", "/v1/evaluations").index == index
    assert [job["ID"] for job in muster.api.get("/v1/jobs")] == ["one", "three"]


def test_a_plan_counts_entries_that_have_a_containers_address(muster, docker):
    docker.images.publish("busybox:1")
    muster.start()

    def container(**settings):
        config = block("config", image="busybox:1", command="/bin/sh", args=["-c", "sleep 600"])
        service = block("service", name="web", **({"port": "80", "address_mode": "driver"} | settings))
        return block('job "web"', block('group "web"', task("main", 'driver = "docker"', config, service)))

    muster.run(container())
    muster.wait_for_allocations("web")
    answer = plan(muster, container(tags=["new"]))
    assert answer["Catalog"]["web"]["Summary"] == "1 registration updated in place, 0 removed"
    assert not answer["CatalogWarnings"]
