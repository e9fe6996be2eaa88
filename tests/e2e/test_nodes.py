"""Drains, partitions and lost machines, with one server and nodes on hosts of their own."""

import os
import re
import signal
import stat

from group_jobs import (
    HTTP_PORT,
    LISTEN,
    block,
    checked_service,
    directory_of,
    is_alive,
    job,
    lose_power,
    task,
)
from harness import Load, Muster, Nomad, Traefik, stays, wait_for
from harness.cluster import Machine
from service_jobs import assert_no_writes

IMPATIENT = block("server", min_heartbeat_ttl="1s", heartbeat_grace="3s", failover_heartbeat_ttl="4s")


def service(app, name, *parts, release=1, flags=(), **update):
    return job(
        HTTP_PORT,
        block("update", min_healthy_time="100ms", max_parallel=9, **update),
        block("migrate", min_healthy_time="1s"),
        checked_service(name, timeout="10s"),
        task(name, app.driver(*LISTEN, *flags), block("env", RELEASE=release), 'kill_timeout = "2s"'),
        *parts,
        name=name,
    )


def start_server(*configs):
    server = Machine("server", 11)
    server.start_server(*configs)
    server.process.wait_until(server.is_ready)
    return server


def join(server, number, *configs):
    node = Machine(f"n{number}", 20 + number)
    node.start_node([server], *configs)
    node.process.wait_until(node.is_ready)
    node.id = node.api.get("/v1/agent/self")["stats"]["client"]["node_id"]
    return node


def wait_for_status(server, node, status):
    wait_for(lambda: server.api.get(f"/v1/node/{node.id}")["Status"] == status, f"{node.name} to be {status}")


def wait_for_deployment(server, name, version=0):
    def succeeded():
        latest = server.api.get(f"/v1/job/{name}/deployment")
        return latest and (latest["JobVersion"], latest["Status"]) == (version, "successful")

    wait_for(succeeded, f"version {version} of {name}")


def wait_for_homes(server, name, *nodes):
    def homes():
        running = server.allocations(name, "running")
        assert sorted(each["NodeName"] for each in running) == [node.name for node in nodes]
        return running

    return wait_for(homes, f"{name} to run on just those nodes")


def living(app, name):
    return [start for start in app.events("start", name) if is_alive(start.pid)]


def story(app, name):
    return [event.kind for event in app.events(task=name) if event.kind in ("start", "exit")]


def describe_tree(root):
    def describe(path):
        status = path.lstat()
        if stat.S_ISREG(status.st_mode):
            return path.read_bytes(), status.st_mode, status.st_uid, status.st_mtime_ns
        return os.readlink(path) if path.is_symlink() else status.st_mode

    return {path.relative_to(root): describe(path) for path in root.rglob("*")}


def fill_disk(directory):
    """More than one page, in one file and in many."""
    data = directory / "alloc/data"
    (data / "large").write_bytes(os.urandom(3_500_000))
    (data / "many/empty").mkdir(parents=True, mode=0o750)
    for number in range(4500):
        (data / "many" / str(number)).write_text(str(number))
    (data / os.fsdecode(b"not-text-\xff")).touch(mode=0o400)
    os.chown(data / "large", 1234, 1234)
    (data / "elsewhere").symlink_to("/etc/passwd")
    (directory / "db/local/state").write_text("kept")


def test_a_drain_loses_no_request_and_no_data_and_runs_no_database_twice(app):
    server = start_server()
    first = join(server, 1)
    delay = 'shutdown_delay = "2s"'
    server.run(service(app, "web", "count = 2", delay))
    server.run(service(app, "single", delay, canary=1))
    server.run(service(app, "db", block("ephemeral_disk", migrate=True), flags=("--exit-delay", 1)))
    server.run(job(task("logs", app.driver()), name="logs", kind="system"))
    for name in ("web", "single", "db"):
        wait_for_deployment(server, name)
    (database,) = wait_for_homes(server, "db", first)
    fill_disk(directory_of(first, database))
    files = describe_tree(directory_of(first, database) / "alloc/data")
    second = join(server, 2)
    traefik = Traefik("consulcatalog", f"--providers.consulcatalog.endpoint.address={server.host.ip}:8500")
    loads = [Load(traefik, "web"), Load(traefik, "single")]

    nomad = Nomad()
    nomad.cli_env = second.cli_env
    said = nomad.cli("node", "drain", "-enable", "-yes", "-m", "new kernel", first.id[:8]).stdout
    assert "marked for migration" in said and f'All allocations on node "{first.id}" have stopped' in said
    shown = server.api.get(f"/v1/node/{first.id}")
    assert (shown["Drain"], shown["SchedulingEligibility"]) == (False, "ineligible")
    assert (shown["LastDrain"]["Status"], shown["LastDrain"]["Meta"]) == (
        "complete",
        {"message": "new kernel"},
    )
    wait_for_homes(server, "web", second, second)
    (database,) = wait_for_homes(server, "db", second)
    assert story(app, "single") == ["start", "start", "exit"]
    assert story(app, "db") == ["start", "exit", "start"]
    assert app.events("signal")[-1].task == "logs" and app.events("exit")[-1].task == "logs"
    assert describe_tree(directory_of(second, database) / "alloc/data") == files
    assert (directory_of(second, database) / "db/local/state").read_text() == "kept"
    assert sorted(os.listdir(directory_of(second, database) / "alloc")) == ["data", "logs", "tmp"]

    first.cli("node", "drain", "-disable", "-self")
    said = second.cli("node", "drain", "-enable", "-ignore-system", "-self").stdout
    assert "runs on until its replacement" in said and "have stopped" in said
    wait_for_homes(server, "logs", first, second)
    (database,) = wait_for_homes(server, "db", first)
    assert describe_tree(directory_of(first, database) / "alloc/data") == files
    for load in loads:
        load.assert_none_lost(load.service)


def test_a_drain_moves_unhealthy_canaries_at_once_and_a_destroyed_node_leaves_no_entry(app, tmp_path):
    server = start_server(IMPATIENT)
    first = join(server, 1)
    server.run(service(app, "web", "count = 3", canary=3))
    wait_for_deployment(server, "web")
    (tmp_path / "ill").touch()
    server.run(
        service(app, "web", "count = 3", flags=("--fail-file", tmp_path / "ill"), canary=3, auto_promote=True)
    )
    server.wait_for_allocations("web", 6)
    second = join(server, 2)

    server.cli("node", "drain", "-enable", "-detach", "-deadline=10m", first.id)
    assert re.search(r"Drain += true; .* deadline", server.cli("node", "status", first.id).stdout)
    assert (
        "while it is draining" in server.cli("node", "eligibility", "-enable", first.id, check=False).stderr
    )

    def canaries_on_second():
        running = server.allocations("web", "running")
        return sum(each["NodeID"] == second.id and each["JobVersion"] == 1 for each in running)

    wait_for(lambda: canaries_on_second() == 3, "all canaries to move")
    (tmp_path / "ill").unlink()
    wait_for_deployment(server, "web", 1)
    server.cli("node", "drain", "-monitor", first.id)
    wait_for_homes(server, "web", second, second, second)

    server.cli("node", "drain", "-disable", first.id)
    server.kill()
    second.kill()
    for start in living(app, "web"):
        os.kill(start.pid, signal.SIGKILL)
    server.restart()
    wait_for_status(server, second, "down")
    moved = {each["ID"] for each in wait_for_homes(server, "web", first, first, first)}
    server.cli("node", "purge", second.id)
    assert server.api.request("GET", f"/v1/node/{second.id}").status == 404
    server.cli("system", "gc")
    server.catalog.wait_for_instances("web", 3)
    assert {each["AllocID"] for each in server.api.get("/v1/service/web?all=true")} == moved
    wait_for(lambda: server.catalog.api.get("/v1/catalog/node/n2") is None, "the catalog to forget the node")


def test_a_node_that_misses_heartbeats_and_returns_in_time_stays_listed(app):
    server = start_server(block("server", min_heartbeat_ttl="200ms", heartbeat_grace="6s"))
    node = join(server, 1)
    server.run(service(app, "web"))
    wait_for_deployment(server, "web")
    server.catalog.wait_for_instances("web")
    watcher = server.catalog.watch("web")
    listed = watcher.wait_for(1)

    def is_ready():
        return server.api.get(f"/v1/node/{node.id}")["Status"] == "ready"

    node.host.cut_off()
    stays(is_ready, 2, "the node, through its silence")
    node.host.heal()
    stays(is_ready, 5, "the node, past the grace of its first missed heartbeat")
    assert [answer.entries for answer in watcher.answers] == [listed.entries]
    assert story(app, "web") == ["start"] and len(server.allocations("web")) == 1


def test_after_a_partition_count_and_version_converge(app):
    server = start_server(IMPATIENT)
    first = join(server, 1)
    patient = 'max_client_disconnect = "1h"'
    jobs = {
        "plain": block("ephemeral_disk", migrate=True),
        "patient": block("disconnect", lost_after="1h", reconcile="keep_original"),
        "edited": patient,
        "fenced": 'stop_after_client_disconnect = "1s"',
    }
    for name, setting in jobs.items():
        server.run(service(app, name, setting))
    for name in jobs:
        wait_for_deployment(server, name)
    (entry,) = server.catalog.wait_for_instances("patient")
    second = join(server, 2)

    first.host.cut_off()
    wait_for_status(server, first, "disconnected")
    for name, status in {"plain": "lost", "patient": "unknown", "edited": "unknown"}.items():
        assert server.allocations(name)[0]["ClientStatus"] == status
        wait_for_homes(server, name, second)
    event = server.wait_for_event(server.allocations("plain")[1], "plain", "Disk Not Migrated")
    assert "out of reach" in event["DisplayMessage"]
    assert len(server.catalog.wait_for_instances("patient", 2, passing=False)) == 2
    assert server.catalog.wait_for_instances("patient")[0]["Node"]["Node"] == "n2"
    server.run(service(app, "edited", patient, release=2))
    wait_for_deployment(server, "edited", 1)
    wait_for_homes(server, "fenced", second)
    app.wait_for("start", 2, "fenced")
    assert story(app, "fenced") == ["start", "exit", "start"]

    starts = len(app.events("start"))
    first.host.heal()
    wait_for_homes(server, "patient", first)
    wait_for(lambda: [len(living(app, name)) for name in jobs] == [1] * len(jobs), "one copy of each")
    assert len(app.events("start")) == starts
    assert living(app, "patient") == app.events("start", "patient")[:1]
    assert server.catalog.wait_for_instances("patient")[0]["Service"]["ID"] == entry["Service"]["ID"]
    assert wait_for_homes(server, "edited", second)[0]["JobVersion"] == 1

    server.run(service(app, "patient", jobs["patient"], release=2))
    wait_for_deployment(server, "patient", 1)
    assert [each["JobVersion"] for each in server.wait_for_allocations("patient")] == [1]


def test_a_node_keeps_its_meta_and_restarts_its_services_with_no_server_in_reach(app, tmp_path):
    advertised = block("consul", auto_advertise=True) + block("catalog", mode="builtin")
    server = start_server(advertised)
    node = join(
        server,
        1,
        advertised,
        block("client", block("meta", rack="r1", old="yes"), node_pool="edge", node_class="small"),
    )
    nomad = Nomad()
    nomad.cli_env = server.cli_env
    nomad.cli(
        "node", "pool", "apply", nomad.write(block('node_pool "gpu"', description="Has cards"), "pool-{}.hcl")
    )
    server.cli("node", "pool", "apply", "-", stdin=block('node_pool "edge"', block("meta", owner="sre")))
    for agent in (nomad, server):
        assert [line.split()[0] for line in agent.cli("node", "pool", "list").stdout.splitlines()[1:]] == [
            "all",
            "default",
            "edge",
            "gpu",
        ]
        assert "n1" in agent.cli("node", "pool", "nodes", "edge").stdout
        assert "sre" in agent.cli("node", "pool", "info", "edge").stdout
    assert "has nodes" in server.cli("node", "pool", "delete", "edge", check=False).stderr
    server.cli("node", "pool", "delete", "gpu")

    def in_pool(pool, name, *parts):
        rules = [
            block("constraint", attribute="${meta.rack}", value="r2"),
            block("constraint", attribute="${node.class}", value="small"),
        ]
        return service(app, name, *rules, *parts).replace("{\n", f'{{\nnode_pool = "{pool}"\n', 1)

    assert (
        "nonexistent node pool"
        in server.cli("job", "run", "-", stdin=in_pool("gpu", "web"), check=False).stderr
    )
    server.run(in_pool("edge", "web"))
    server.run(in_pool("all", "fenced", 'stop_after_client_disconnect = "1h"'))
    assert "web" in nomad.cli("node", "pool", "jobs", "edge").stdout and not server.allocations("web")
    assert "not a valid meta key" in node.cli("node", "meta", "apply", "a/b=c", check=False).stderr
    nomad.cli("node", "meta", "apply", "-node-id", node.id[:8], "rack=r2")
    server.cli("node", "meta", "apply", "-node-id", node.id[:8], "-unset", "old")
    for name in ("web", "fenced"):
        wait_for_deployment(server, name)
    for name, count in {"muster": 2, "muster-client": 1}.items():
        server.catalog.wait_for_instances(name, count)
    index = server.catalog.api.succeed("GET", "/v1/health/state/any").index
    stays(
        lambda: server.catalog.api.succeed("GET", "/v1/health/state/any").index == index,
        2.5,
        "the catalog's rest",
    )

    server.kill()
    assert node.stop() == 0
    lose_power([start.pid for start in app.events("start")], tmp_path)
    node.restart(wait=False)
    app.wait_for("start", 2, "web")
    assert "r2" in node.cli("node", "meta", "read").stdout
    meta = node.api.get("/v1/client/metadata")
    assert (
        meta["Dynamic"] == {"rack": "r2", "old": None}
        and meta["Static"]["rack"] == "r1"
        and "old" not in meta["Meta"]
    )
    assert len(app.events("start", "fenced")) == 1
    server.restart()
    app.wait_for("start", 2, "fenced")
    assert len({start.allocation for start in app.events("start")}) == 2


def test_agents_on_one_consul_advertise_themselves_and_a_returning_host_clears_its_entries(
    consul, proxy, app
):
    shared = block("consul", address=proxy.address, tags=["ours"])
    server = Muster("server").start(shared, IMPATIENT, block("client", enabled=False), wait=False)

    def start_node(name, port):
        role = block("server", enabled=False) + block("client", servers=["127.0.0.1:4647"])
        node = Muster(name, port).start(shared, role, wait=False)
        node.process.wait_until(lambda: node.api.get("/v1/agent/health"))
        return node

    first = start_node("n1", 4746)
    server.run(service(app, "web"))
    (stale,) = consul.wait_for_instances("web")
    second = start_node("n2", 4846)
    listed = {
        (entry["Service"]["Service"], entry["Service"]["Port"], *entry["Service"]["Tags"])
        for name in ("muster", "muster-client")
        for entry in consul.wait_for_instances(name, 2)
    }
    assert listed == {
        ("muster", 4646, "http", "ours"),
        ("muster", 4647, "rpc", "ours"),
        ("muster-client", 4746, "http", "ours"),
        ("muster-client", 4846, "http", "ours"),
    }
    assert not consul.instances("nomad") and not consul.instances("nomad-client")

    first.kill()
    wait_for_homes(server, "web", second)
    consul.wait_for_instances("web", 2, passing=False)
    proxy.clear()
    for agent in (server, first):
        agent.restart(wait=False)
    consul.wait_for_instances("web", 1, passing=False)
    assert_no_writes(proxy, syncs=6)
    assert [write.path.rpartition("/")[2] for write in proxy.writes] == [stale["Service"]["ID"]]
    wait_for(lambda: len(living(app, "web")) == 1, "the old copy to be stopped")


def test_a_dev_agent_takes_its_own_entries_away(muster, consul):
    muster.start(block("consul", server_service_name="scheduler"), dev=True)
    consul.wait_for_instances("scheduler", 2, passing=False)
    assert muster.stop() == 0
    assert consul.services() == {}
