"""The cluster of docs/clusters.md and docs/security.md, with only the settings that they give."""

import re
import time

import pytest

from acl_setup import ROOT_SECRET, new_token, use_root_token
from builtin_catalog import answers
from cluster_jobs import put, seconds_until_writable
from group_jobs import HTTP_PORT, LISTEN, block, checked_service, job, shell, task
from harness import Nomad, wait_for
from harness.cluster import Cluster
from tls_files import Files

RAW_EXEC = block('plugin "raw_exec"', block("config", enabled=True, no_cgroups=True))
TEMPLATE = (
    '{{ with nomadVar "nomad/jobs/web" }}{{ .value }}{{ end }} {{ key "colour" }} '
    '{{ range service "web" }}{{ .Address }}{{ end }}'
)
TICK = job(task("tick", shell("true")), name="tick", kind="batch").replace(
    "{\n", "{\n" + block("periodic", cron="* * * * * * *", prohibit_overlap=True), 1
)


def start(machine, files, role, *settings):
    own = f'name = "{machine.name}"\ndata_dir = "{machine.data_dir}"\nbind_addr = "{machine.host.ip}"\n'
    text = "".join([own, block("acl", enabled=True), files.config(role), *settings])
    machine.api = files.api(4646, host=machine.host.ip)
    machine.api.tls.check_hostname = False
    machine.cli_env = {
        "NOMAD_ADDR": machine.api.url,
        "NOMAD_CACERT": str(files.ca),
        "NOMAD_TLS_SERVER_NAME": "localhost",
    }
    machine.start_with(f"-config={machine.write(text, 'config-{}.hcl')}", wait=False)


def start_cluster(files):
    cluster = Cluster(servers=3, nodes=2)
    cluster.etcd.start()
    first = cluster.servers[0]
    etcd = block("etcd", endpoints=[member.api.url for member in cluster.etcd.members])
    for server in cluster.servers:
        if server is not first:
            server.take_key_of(first)
        start(server, files, "server", block("server", etcd, enabled=True))
        server.process.wait_until(server.is_ready)
    addresses = [server.host.ip for server in cluster.servers]
    for node in cluster.nodes:
        start(node, files, "client", block("client", enabled=True, servers=addresses), RAW_EXEC)
    cluster.wait().nodes[0].cli("acl", "bootstrap", "-", stdin=ROOT_SECRET)
    for machine in cluster.servers + cluster.nodes:
        use_root_token(machine)
        machine.catalog.api.headers["X-Consul-Token"] = ROOT_SECRET
    return cluster


def web_job(app):
    template = block("template", data=TEMPLATE, destination="local/out", change_mode="noop")
    return job(
        HTTP_PORT,
        block("update", min_healthy_time="100ms"),
        block("migrate", min_healthy_time="100ms"),
        block("ephemeral_disk", migrate=True),
        checked_service(timeout="10s"),
        task("web", app.driver(*LISTEN, "--lines", 1), template),
        name="web",
    )


@pytest.mark.root
def test_a_protected_cluster_is_drained_and_restored_across_the_loss_of_leaders(muster, app, tmp_path):
    cluster = start_cluster(Files(muster, tmp_path / "tls"))
    leader = cluster.leader()
    survivors = cluster.followers(leader)
    rights = block('namespace "default"', policy="write", capabilities=["alloc-node-exec"])
    secret = new_token(survivors[0], "dev", rights)["SecretID"]
    as_dev = {"env": {"NOMAD_TOKEN": secret}}

    def set_values(machine, value):
        assert put(machine, "nomad/jobs/web", value).status == 200
        assert machine.catalog.api.put("/v1/kv/colour", value) is True

    def check(machines, node, value):
        (allocation,) = node.wait_for_allocations("web")
        assert allocation["NodeName"] == node.name
        target, wanted = allocation["ID"], f"{value} {value} {node.host.ip}"
        for machine in machines:
            wait_for(lambda: machine.cli("alloc", "fs", target, "web/local/out", **as_dev).stdout == wanted)
            assert machine.cli("alloc", "logs", target, **as_dev).stdout == "line 1\n"
            assert machine.cli("alloc", "exec", target, "cat", stdin="in", **as_dev).stdout == "in"
            wait_for(lambda: answers("web.service.consul", host=machine.host.ip) == [node.host.ip])
            assert machine.catalog.wait_for_instances("web")[0]["Node"]["Node"] == node.name
            for path in ("/v1/jobs", "/v1/jobs?stale", f"/v1/client/fs/ls/{target}"):
                assert machine.api.request("GET", path, headers={"X-Nomad-Token": ""}).status == 403
            assert (
                machine.catalog.api.request("GET", "/v1/kv/colour", headers={"X-Consul-Token": ""}).status
                == 403
            )
        return allocation

    set_values(cluster.nodes[0], "red")
    cluster.nodes[0].cli("job", "run", "-", stdin=web_job(app), **as_dev)
    (allocation,) = leader.wait_for_allocations("web")
    home, other = sorted(cluster.nodes, key=lambda node: node.name != allocation["NodeName"])
    check([leader, survivors[0], other], home, "red")
    other.cli("alloc", "exec", allocation["ID"], "sh", "-c", "echo kept > $NOMAD_ALLOC_DIR/data/file")
    other.run(TICK)

    # The leader dies in the middle of a drain.
    nomad = Nomad()
    nomad.cli_env = other.cli_env
    nomad.cli("node", "drain", "-enable", "-yes", "-detach", allocation["NodeID"])
    killed_at = time.monotonic()
    leader.kill()
    assert seconds_until_writable(home, "after", killed_at) < 5
    nomad.cli("node", "drain", "-monitor", allocation["NodeID"])
    successor = cluster.leader(survivors)
    assert re.search(rf"{leader.name}\.global .* failed +false", nomad.cli("server", "members").stdout)
    wait_for(lambda: "launched" in successor.log)
    home.stop_job("tick")
    wait_for(lambda: [each["NodeName"] for each in home.allocations("web", "running")] == [other.name])
    moved = check([*survivors, home], other, "red")
    assert home.cli("alloc", "fs", moved["ID"], "alloc/data/file").stdout == "kept\n"
    home.cli("operator", "snapshot", "save", tmp_path / "backup.snap")

    # The next one goes silent.
    leader.restart()
    wait_for(lambda: len(successor.api.get("/v1/status/peers")) == 3)
    silent_since = time.monotonic()
    successor.host.cut_off()
    assert seconds_until_writable(other, "later", silent_since) < 5
    set_values(home, "blue")
    check([leader, home], other, "blue")
    successor.host.heal()

    home.cli("operator", "snapshot", "restore", tmp_path / "backup.snap")
    check([successor, home], other, "red")
    assert [event.kind for event in app.events() if event.kind in ("start", "exit")] == [
        "start",
        "exit",
        "start",
    ]
    assert "already done" in home.cli("acl", "bootstrap", check=False).stderr
    assert all(secret not in machine.log for machine in cluster.servers + cluster.nodes)
