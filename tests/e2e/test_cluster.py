"""Several servers on etcd, and nodes on hosts of their own."""

import itertools
import json
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from cluster_jobs import paths, put, seconds_until_writable, web_job
from harness import find_program, stays, wait_for
from harness.cluster import Cluster
from harness.etcd_tap import Tap

pytestmark = pytest.mark.root

EVERY_SECOND = """
job "tick" {
  type = "batch"
  periodic {
    cron = "* * * * * * *"
  }
  task "tick" {
    driver = "raw_exec"
    config {
      command = "/bin/true"
    }
  }
}
"""


def services(entries):
    return sorted((json.dumps(entry["Service"], sort_keys=True) for entry in entries))


def test_every_agent_answers_for_the_whole_cluster(app):
    cluster = Cluster(servers=3, nodes=2)
    cluster.etcd.start()
    cluster.start_servers()
    leader, follower, other = cluster.servers
    near, far = cluster.nodes
    near.start_node([follower])
    far.start(
        *far.node_configs(f'server_join {{\nretry_join = ["{other.host.ip}:1", "{other.host.ip}"]\n}}'),
        wait=False,
    )
    cluster.wait()
    everyone = cluster.servers + cluster.nodes

    for machine in everyone:
        assert machine.api.get("/v1/status/leader") == leader.rpc
        wait_for(lambda: machine.api.get("/v1/status/peers") == [server.rpc for server in cluster.servers])
    for program in (near.program, find_program("nomad")):
        listing = subprocess.check_output(
            [program, "server", "members", f"-address={near.api.url}"], text=True
        )
        rows = [line.split()[:5] for line in listing.splitlines()[1:]]
        assert rows == [
            [f"{server.name}.global", server.host.ip, "4647", "alive", json.dumps(server is leader)]
            for server in cluster.servers
        ]

    # A read sees every acknowledged write, whichever agents take the two.
    for number, (writer, reader) in enumerate(itertools.permutations(everyone, 2)):
        assert put(writer, "shared", str(number)).status == 200
        assert reader.api.get("/v1/var/shared")["Items"] == {"value": str(number)}
        assert writer.catalog.api.put("/v1/kv/shared", str(number)) is True
        assert reader.catalog.api.get("/v1/kv/shared?raw&consistent") == number

    with ThreadPoolExecutor() as pool:
        index = near.api.succeed("GET", "/v1/jobs").index
        blocked = [pool.submit(each.api.get, f"/v1/jobs?index={index}") for each in (near, follower)]
        stays(lambda: not any(query.done() for query in blocked), 0.3)
        near.run(web_job(app, count=2))
        assert [[job["ID"] for job in query.result()] for query in blocked] == [["web"], ["web"]]
    for machine in everyone:
        machine.catalog.wait_for_instances("web", 2)
    wait_for(lambda: len(follower.api.get("/v1/job/web/allocations?stale")) == 2)

    # The node needs no open port: it is reached over a connection that it makes.
    far.host.refuse_connections()
    (distant,) = [each for each in near.wait_for_allocations("web", 2) if each["NodeName"] == far.name]
    for machine in (near, follower, leader):
        assert machine.task_log(distant, "web") == "line 1\nline 2\nline 3\n"
        assert "alloc" in machine.cli("alloc", "fs", distant["ID"]).stdout
        assert "web" in machine.api.get(f"/v1/client/allocation/{distant['ID']}/stats")["Tasks"]
        assert machine.api.get(f"/v1/client/stats?node_id={distant['NodeID']}")["Uptime"] > 0
    text = "".join(f"{number}\n" for number in range(300_000))
    assert follower.cli("alloc", "exec", distant["ID"], "tee", "copy", stdin=text).stdout == text
    assert near.cli("alloc", "fs", distant["ID"], "web/copy").stdout == text
    assert near.cli("alloc", "exec", distant["ID"], "sh", "-c", "exit 7", check=False).returncode == 7
    unknown = near.api.request("GET", "/v1/client/fs/ls/00000000-0000-0000-0000-000000000000")
    assert (unknown.status, "Unknown allocation" in unknown.text) == (404, True)

    # Nodes have learnt of the servers that they were not told of, and a leader that stops hands over.
    assert follower.stop() == 0 and leader.stop() == 0
    assert cluster.leader([other]) is other
    assert put(near, "after").status == 200
    assert wait_for(lambda: near.task_log(distant, "web"))
    members = other.api.get("/v1/agent/members")["Members"]
    assert [member["Status"] for member in members] == ["failed", "failed", "alive"]


def test_killing_the_leader_disturbs_nothing(app):
    cluster = Cluster(servers=3, nodes=2).start()
    leader = cluster.leader()
    survivors = cluster.followers(leader)
    node = cluster.nodes[0]
    node.run(web_job(app, count=2))
    listed = services(node.catalog.wait_for_instances("web", 2))
    survivors[0].catalog.wait_for_instances("web", 2)
    watchers = [machine.catalog.watch("web") for machine in (node, survivors[0])]

    def reasons():
        timeline = node.api.get("/v1/why/service/web")["Timeline"]
        return [moment for moment in timeline if moment["Kind"] in ("registered", "passing")]

    recorded = wait_for(lambda: len(found := reasons()) == 4 and found, "both instances' reasons")
    acknowledged = set()

    def write_until_refused():
        for number in itertools.count():
            if put(survivors[0], f"before/{number}").status != 200 or not leader.process.running:
                return
            acknowledged.add(f"before/{number}")

    with ThreadPoolExecutor() as pool:
        index = node.api.succeed("GET", "/v1/jobs").index
        writing = pool.submit(write_until_refused)
        blocked = pool.submit(node.api.get, f"/v1/job/later?index={index + 100_000}&wait=8s")
        wait_for(lambda: len(acknowledged) > 20)
        killed_at = time.monotonic()
        leader.kill()
        assert seconds_until_writable(node, "after", killed_at) < 5
        writing.result()
        node.run(web_job(app, "later"))
        assert blocked.result()["ID"] == "later"

    assert acknowledged <= paths(survivors[1])
    assert reasons() == recorded
    node.catalog.wait_for_instances("later", 1)
    leader.restart()
    assert cluster.leader() is not leader
    assert acknowledged <= paths(leader, "?stale")
    assert len(app.events("start")) == 3 and not app.events("signal")
    assert all(services(answer.entries) == listed for watcher in watchers for answer in watcher.answers)


def test_servers_that_are_nodes_too_hand_over_their_duties(app):
    cluster = Cluster(servers=2)
    cluster.etcd.start()
    cluster.start_servers(node=True)
    leader, follower = cluster.wait().servers
    follower.run(web_job(app, count=2))
    for allocation, machine in itertools.product(leader.wait_for_allocations("web", 2), cluster.servers):
        assert wait_for(lambda: machine.task_log(allocation, "web")).startswith("line 1")
    assert {each["NodeName"] for each in leader.allocations("web")} == {"s1", "s2"}
    follower.run(EVERY_SECOND)
    session = follower.catalog.api.put("/v1/session/create", {"TTL": "10s"})["ID"]
    wait_for(lambda: "launched" in leader.log)
    assert "launched" not in follower.log

    assert leader.stop() == 0
    wait_for(lambda: "launched" in follower.log)
    assert follower.catalog.api.put(f"/v1/kv/lock?acquire={session}", "mine") is True
    assert follower.catalog.api.get("/v1/status/leader") == follower.rpc
    leader.restart()
    assert leader.catalog.api.get("/v1/kv/lock")[0]["Session"] == session
    leader.catalog.wait_for_instances("web", 2)
    assert len(app.events("start")) == 2 and not app.events("signal")


@pytest.mark.parametrize("fault", ["paused", "cut off"])
def test_a_deposed_leader_writes_nothing(app, fault):
    cluster = Cluster(servers=2, nodes=1)
    cluster.etcd.start()
    cluster.start_servers()
    old, (node,) = cluster.leader(), cluster.nodes
    wait_for(lambda: len(old.api.get("/v1/status/peers")) == 2)
    node.start_node(cluster.servers)
    cluster.wait()
    (new,) = cluster.followers(old)
    created = put(old, "fenced", "first").json()["ModifyIndex"]

    with ThreadPoolExecutor() as pool:
        silent_since = time.monotonic()
        if fault == "paused":
            old.pause()
        else:
            old.host.cut_off()
        # It is valid only on the state that the old leader knows.
        late = pool.submit(put, old, "fenced", "stale", f"?cas={created}")
        assert seconds_until_writable(node, "elsewhere", silent_since) < 5
        assert cluster.leader([new]) is new
        assert put(new, "fenced", "second").status == 200
        read = pool.submit(old.api.request, "GET", "/v1/var/fenced")
        if fault == "paused":
            stays(lambda: not read.done(), 0.2)
            old.resume()
        assert late.result().status in (409, 503), late.result().text
        assert read.result().status == 503 or read.result().json()["Items"] == {"value": "second"}

    new.run(web_job(app))
    node.catalog.wait_for_instances("web", 1)
    old.host.heal()
    assert cluster.leader() is new
    wait_for(lambda: old.api.get("/v1/var/fenced?stale")["Items"] == {"value": "second"})
    history = cluster.etcd.call("kv/range", key="/muster/data/0/variables/default/fenced")
    assert history["kvs"][0]["version"] == "2"


def test_etcd_itself_refuses_a_write_that_arrives_after_its_term():
    cluster = Cluster(servers=2)
    etcd, (old, new) = cluster.etcd, cluster.servers
    etcd.start()
    tap = Tap(etcd.members[0])
    old.start_server(f'server {{\netcd {{\nendpoints = ["{tap.url}"]\n}}\n}}')
    old.process.wait_until(old.is_ready)
    new.take_key_of(old)
    new.start_server(etcd.config())
    cluster.wait()

    def versions():
        return int(etcd.call("kv/range", key="/muster/data/0/variables/default/fenced")["kvs"][0]["version"])

    # A transaction whose answer is lost is sent again, and is made once.
    tap.loses_next_answer = True
    assert put(old, "fenced", "first").status == 200
    assert not tap.loses_next_answer and versions() == 1

    tap.open.clear()
    late = put(old, "fenced", "late")
    assert late.status == 503 and "may or may not have been made" in late.text
    assert cluster.leader([new]) is new
    answered = len(tap.answers)
    tap.open.set()
    wait_for(lambda: tap.answers[answered:], "etcd's answer to the late transaction")
    assert cluster.leader() is new
    assert not any(b"succeeded" in answer for answer in tap.answers[answered:])
    assert versions() == 1 and old.api.get("/v1/var/fenced")["Items"] == {"value": "first"}


def test_without_etcd_tasks_run_and_discovery_answers(app):
    cluster = Cluster(servers=2, nodes=1).start()
    first, second = cluster.servers
    (node,) = cluster.nodes
    node.run(web_job(app))
    everyone = (first, second, node)
    listed = [services(machine.catalog.wait_for_instances("web", 1)) for machine in everyone]

    cluster.etcd.kill()
    for machine in everyone:
        wait_for(lambda: "No cluster leader: " in put(machine, "during").text)
    refusal = put(first, "during")
    assert refusal.status == 503 and "10.77.0.1:2379" in refusal.text
    assert first.api.request("GET", "/v1/agent/health").status == 500
    assert first.catalog.api.request("PUT", "/v1/kv/during", "x").status == 500
    for machine, before in zip(everyone, listed):
        assert services(machine.catalog.instances("web", passing=True)) == before
        assert len(machine.api.get("/v1/service/web")) == 1
        stale = machine.api.succeed("GET", "/v1/jobs?stale")
        assert (stale.json()[0]["ID"], stale.headers["X-Nomad-KnownLeader"]) == ("web", "false")
    first.cli("operator", "snapshot", "save", "-stale", "during.snap")

    # A server that starts meanwhile waits, and does not pass off its empty catalog as the truth.
    second.restart(wait=False)
    wait_for(lambda: "waiting for etcd" in second.log)
    assert second.catalog.api.request("GET", "/v1/health/service/web").status >= 500

    cluster.etcd.start()
    cluster.leader()
    wait_for(lambda: put(node, "after").status == 200)
    assert services(second.catalog.instances("web", passing=True)) == listed[1]
    assert len(app.events("start")) == 1 and not app.events("signal")
