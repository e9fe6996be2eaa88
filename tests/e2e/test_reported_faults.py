"""The faults that users reported against Nomad, watched from outside on a real Consul."""

import time

from harness import Consul, ConsulProxy, Muster, shared, wait_for
from service_jobs import (
    NETWORK,
    NO_RESCHEDULING,
    assert_at_rest,
    assert_never_left,
    assert_no_writes,
    block,
    check,
    check_restart,
    http_check,
    job,
    restart,
    service,
    task,
    web_job,
)


def container(image, *settings):
    return 'driver = "docker"\n' + block("config", f'image = "{image}"', *settings)


def test_ipv6_services_are_written_once_whatever_consul_adds(muster, consul, proxy, app):
    def add_a_field_from_a_later_consul(request, forward):
        response = forward(request)
        response.body = response.body.replace(b'"Port":', b'"Locality": {"Zone": "a"}, "Port":')
        return response

    proxy.intercept(add_a_field_from_a_later_consul)
    muster.start(proxy.config)
    own_tag = block("tagged_addresses", 'public = "[2001:db8::1]:443"')
    muster.run(web_job(app, 'address = "0:0::1"', own_tag, http_check(), count=2))

    for instance in consul.wait_for_instances("web", 2):
        assert set(instance["Service"]["TaggedAddresses"]) == {"lan_ipv6", "wan_ipv6", "public"}
    assert_no_writes(proxy, syncs=5)
    assert len(proxy.writes) == 2


def test_a_container_with_an_ipv6_address_is_written_once(muster, consul, proxy, docker):
    docker.images.publish("example/web:1", command=["/app", "--port", "8080"])
    muster.start(proxy.config)
    by_driver = 'address_mode = "driver"'
    web = task(
        "web",
        container("example/web:1", "advertise_ipv6_address = true"),
        service("web", by_driver, http_check(by_driver), check("tcp", by_driver), port="8080"),
    )
    muster.run(job("web", web))

    [instance] = consul.wait_for_instances("web")
    [running] = docker.containers()
    address = {"Address": running["NetworkSettings"]["GlobalIPv6Address"], "Port": 8080}
    assert instance["Service"]["TaggedAddresses"] == {"lan_ipv6": address, "wan_ipv6": address}
    assert_no_writes(proxy, syncs=5)
    assert len(proxy.writes) == 1


def test_similar_names_never_collide(muster, registry, app):
    """Tasks and services whose names are prefixes of each other, differ in case, or join up alike."""
    idle = app.driver()
    ports = block("network", *(f'port "{label}" {{}}' for label in ("a", "b", "c")))
    by_task_name = service("${NOMAD_TASK_NAME}", port=None)
    muster.start(registry.config)
    muster.run(
        job(
            "names",
            ports,
            service("task1", port=None),
            task("task1", idle),
            task("task1-sidecar", idle, service("task1", port=None)),
            task("a-b", idle, service("c", port=None), by_task_name),
            task("a", idle, service("b-c", port=None), service("B-C", port=None), by_task_name),
            task("ports", idle, *(service("many", port=label) for label in ("a", "b", "c"))),
        )
    )

    for name, count in {"task1": 2, "c": 1, "b-c": 2, "a-b": 1, "a": 1, "many": 3}.items():
        registry.wait_for_instances(name, count)
    assert len({entry["Service"]["Port"] for entry in registry.instances("many")}) == 3
    watcher = registry.watch("task1")

    [allocation] = muster.wait_for_allocations("names")
    muster.cli("alloc", "restart", allocation["ID"], "task1")
    app.wait_for("start", 2, task="task1")
    assert_at_rest(registry)
    assert_never_left(watcher)
    if registry.is_consul:
        assert (len(registry.proxy.registrations), registry.proxy.removals) == (10, [])


def test_agents_that_share_one_consul_leave_each_other_alone(muster, nomad, consul, proxy, app):
    consul.register(ID="by-hand", Name="web", Port=1)
    other = Muster("other", port=4746)
    agents = [muster, other, nomad]
    for agent in agents:
        agent.start(proxy.config, wait=False)
    for agent in agents:
        agent.process.wait_until(agent.is_ready)
        agent.run(web_job(app, http_check()))
    consul.wait_for_instances("web", 4)

    # Someone copies an entry of ours, marks and all, and hangs a check of their own on the original.
    ours = next(entry for entry in consul.services().values() if "muster_node" in entry["Meta"])
    consul.register(ID="a-copy", Name="web", Meta=ours["Meta"])
    theirs = {"ID": "theirs", "Name": "theirs", "ServiceID": ours["ID"], "TTL": "1h", "Status": "passing"}
    consul.api.put("/v1/agent/check/register", theirs)
    consul.wait_for_instances("web", 5)
    watcher = consul.watch("web")

    # An agent looks for strays when it starts, so each of them does that with the others' entries there.
    proxy.clear()
    for agent in agents:
        agent.restart(wait=False)
    for agent in agents:
        agent.process.wait_until(agent.is_ready)
    proxy.wait_for_syncs(12)
    assert [write for write in proxy.writes if b"_nomad-" not in write.body] == []
    assert_no_writes(proxy, syncs=6)
    assert "theirs" in consul.checks()
    assert all(
        len({id for id in answer.ids if not id.startswith("_nomad-")}) == 4 for answer in watcher.answers
    )

    other.stop_job("web")
    consul.wait_for_instances("web", 4)
    assert len(proxy.removals) == 1


def test_an_edit_is_one_write_and_no_instance_leaves(muster, registry, app):
    settings = {"tag": "v1", "meta": "1", "interval": "1s", "timeout": "5s", "path": "/first"}

    def submit():
        own = f'tags = ["{settings["tag"]}"]', block("meta", f'version = "{settings["meta"]}"')
        probe = http_check(**{name: settings[name] for name in ("interval", "timeout", "path")})
        muster.run(web_job(app, *own, probe, flags=["--log-requests"], count=3))

    def fingerprints():
        return {entry["Service"]["Meta"]["muster_fingerprint"] for entry in registry.instances("web")}

    muster.start(registry.config)
    submit()
    registry.wait_for_instances("web", 3)
    watcher = registry.watch("web")

    edits = {"tag": "v2", "meta": "2", "interval": "2s", "timeout": "4s", "path": "/second"}
    for number, (name, value) in enumerate(edits.items(), 1):
        before = fingerprints()
        settings[name] = value
        submit()
        wait_for(lambda before=before: len(fingerprints() - before) == 3, f"the new {name}")
        if registry.is_consul:
            assert len(registry.proxy.writes) == 3 + 3 * number

    wait_for(lambda: len({event.pid for event in app.events("request") if "/second" in event.detail}) == 3)
    for entry in registry.instances("web"):
        assert (entry["Service"]["Tags"], entry["Service"]["Meta"]["version"]) == (["v2"], "2")
        assert [each["ServiceTags"] for each in entry["Checks"] if each["ServiceID"]] == [["v2"]]
    assert_never_left(watcher)
    assert len(app.events("start")) == 3
    if registry.is_consul:
        assert_no_writes(registry.proxy, syncs=2)
        assert (len(registry.proxy.writes), registry.proxy.removals) == (18, [])


def test_every_start_gets_its_whole_grace(muster, registry, app):
    """The check never passes. The prestart task and the restart delay each last longer than the grace."""
    grace = 3
    failing = check("tcp", check_restart(1, f"{grace}s"))
    prestart = task("prepare", app.driver("--exit-after", grace + 1), block("lifecycle", 'hook = "prestart"'))
    common = NETWORK, restart(1, delay=f"{grace + 1}s"), NO_RESCHEDULING, prestart
    muster.start(registry.config)
    muster.run(job("on-group", *common, service("on-group", failing), task("in-group", app.driver())))
    muster.run(job("on-task", *common, task("in-task", app.driver(), service("on-task", failing))))

    for name, main in (("on-group", "in-group"), ("on-task", "in-task")):
        [allocation] = muster.wait_for_allocations(name, status="failed")
        assert len(app.events("start", main)) == 2
        assert min(run_lengths(muster.api.get(f"/v1/allocation/{allocation['ID']}"), main, app)) >= grace


def run_lengths(allocation, name, app):
    """From each start that the task's events still tell of, to the signal that the task then received."""
    to_wall_clock = time.time() - time.monotonic()
    signals = [event.time + to_wall_clock for event in app.events("signal", name)]
    starts = [
        event["Time"] / 1e9
        for event in allocation["TaskStates"][name]["Events"]
        if event["Type"] == "Started"
    ]
    return [end - start for start, end in zip(reversed(starts), reversed(signals))]


def test_a_slow_pull_uses_up_no_grace(muster, consul, proxy, docker):
    grace = 5
    command = ["/app", "--port", "8080", "--listen-delay", "1"]
    docker.images.publish("example/slow:1", command=command, padding=4_000_000)
    docker.images.rate = 900_000
    probe = http_check(check_restart(1, f"{grace}s"))
    muster.start(proxy.config)
    web = task("web", container("example/slow:1", 'ports = ["http"]'), service("on-task", probe))
    muster.run(job("slow", block("network", 'port "http" { to = 8080 }'), service("on-group", probe), web))

    for name in ("on-group", "on-task"):
        consul.wait_for_instances(name)
    [allocation] = muster.allocations("slow")
    received, started = (muster.wait_for_event(allocation, "web", kind) for kind in ("Received", "Started"))
    assert started["Time"] - received["Time"] > grace * 1e9, "the pull was meant to outlast the grace"
    proxy.wait_for_syncs(3)
    assert muster.task_events(allocation, "web", "Restart Signaled") == []
    assert len(docker.containers(running=False)) == 1


def test_validate_warns_of_a_check_restart_without_a_limit(muster):
    muster.start()
    result = muster.cli("job", "validate", shared("jobs/reports/mysql-grace.nomad"))
    assert "check_restart" in result.stdout + result.stderr
    assert "limit" in result.stdout + result.stderr


def test_an_entry_that_is_removed_edited_or_lost_is_repaired(muster, consul, proxy, app):
    muster.start(proxy.config)
    muster.run(web_job(app, 'tags = ["right"]', http_check()))
    consul.wait_for_instances("web")
    [(service_id, right)] = consul.services().items()
    [check_id] = consul.checks()
    same = {key: right[key] for key in ("ID", "Tags", "Meta", "Address", "Port")} | {"Name": "web"}

    harms = {
        "removed": lambda: consul.api.put(f"/v1/agent/service/deregister/{service_id}"),
        "check removed": lambda: consul.api.put(f"/v1/agent/check/deregister/{check_id}"),
        "tags edited": lambda: consul.register(**same | {"Tags": ["wrong"]}),
        "marks removed": lambda: consul.register(**same | {"Meta": {}}),
        "weights edited": lambda: consul.register(**same | {"Weights": {"Passing": 9, "Warning": 1}}),
        "lost in a restart": consul.restart,
    }
    for name, harm in harms.items():
        # Consul is read more often while an allocation's health is awaited, which would make this too easy.
        proxy.wait_for_syncs(1)
        wait_for(lambda: time.monotonic() - proxy.requests[-1].time > 0.5, "the agent to come to rest")
        proxy.clear()
        harm()
        harmed_at = time.monotonic()
        wait_for(lambda: consul.services()[service_id] == right and check_id in consul.checks(), name)
        assert proxy.registrations[-1].time - harmed_at < 5, name
        assert proxy.removals == []

    consul.wait_for_instances("web")
    assert_no_writes(proxy, syncs=2)
    assert len(app.events("start")) == 1


def test_a_registry_that_undoes_every_write_trips_the_breaker(muster, consul, proxy, app):
    proxy.change_tags(["undone"], "web")
    muster.start(proxy.config)
    muster.run(web_job(app, 'tags = ["right"]'))
    [allocation] = muster.wait_for_allocations("web")

    message = muster.wait_for_event(allocation, "web", "Registry")["DisplayMessage"]
    assert 'Tags is ["undone"] instead of ["right"]' in message
    assert_no_writes(proxy)
    assert len(proxy.writes) == 1 + 4

    muster.run(web_job(app, name="other"))
    consul.wait_for_instances("other")


def test_a_token_and_tls_are_used_and_a_missing_right_is_explained(muster, app):
    consul = Consul(acl=True, tls=True)
    token = consul.create_token('service "web" { policy = "write" }')
    proxy = ConsulProxy(consul.api)
    muster.log_level = "TRACE"
    muster.start(consul.config.replace(consul.token, token))
    muster.run(web_job(app, name="forbidden"))
    muster.run(web_job(app, http_check()))
    consul.wait_for_instances("web")

    [refused] = muster.wait_for_allocations("forbidden")
    message = muster.wait_for_event(refused, "web", "Registry")["DisplayMessage"]
    assert "forbidden" in message and "403" in message
    assert token not in muster.log

    # The same entries, through the proxy and with a better token from the environment.
    muster.kill()
    variables = {"CONSUL_HTTP_ADDR": proxy.address, "CONSUL_HTTP_TOKEN": consul.token}
    muster.start("consul {\n auto_advertise = false\n}", env=variables)
    consul.wait_for_instances("forbidden")
    assert_no_writes(proxy, syncs=2)
    assert [write.json()["Name"] for write in proxy.writes] == ["forbidden"]

    muster.stop_job("web")
    consul.wait_for_instances("web", 0, passing=False)
    assert len(app.events("start")) == 2
