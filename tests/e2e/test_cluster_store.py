"""What servers do with their etcd and their key, and how they are backed up."""

import hashlib
import json
import re

import pytest

from cluster_jobs import paths, put, web_job
from harness import Authority, Muster, Vault, wait_for
from harness.cluster import Cluster, Etcd, Machine

BIG = "x" * 400_000
LONGEST_PREFIX = "/" + "p" * 39


def exit_message(agent):
    assert agent.process.wait() == 1
    return agent.log.splitlines()[-1]


@pytest.mark.parametrize(
    "settings, complaint",
    [
        ("bootstrap_expect = 3", "cluster of its own. Give each server the same etcd"),
        ('retry_join = ["127.0.0.2"]', 'or run one server and remove "retry_join"'),
        ('server_join {\nretry_join = ["127.0.0.2"]\n}', 'or run one server and remove "server_join"'),
        ("etcd {\n}", "etcd needs its addresses"),
        ('etcd {\nendpoints = ["127.0.0.1:2379"]\n}', "must start with http:// or https://"),
        ('etcd {\nendpoints = ["http://127.0.0.1:2379"]\nca_file = "ca.pem"\n}', "must start with https://"),
        ('etcd {\nendpoints = ["https://127.0.0.1:2379"]\nca_file = "/no/ca.pem"\n}', "/no/ca.pem"),
    ],
)
def test_a_server_that_cannot_join_others_does_not_start(muster, settings, complaint):
    muster.start(f"server {{\n{settings}\n}}", wait=False)
    assert muster.process.wait() == 1 and complaint in muster.log
    assert not (muster.data_dir / "server" / "muster.db").exists()


@pytest.mark.root
def test_a_server_leaves_alone_what_it_cannot_use():
    cluster = Cluster(servers=2)
    etcd, (first, second) = cluster.etcd, cluster.servers
    joining = 'server {\nbootstrap_expect = 3\nretry_join = ["10.77.0.12"]\n}'
    first.start_server(etcd.config(), joining)
    wait_for(lambda: "waiting for etcd" in first.log)
    assert "servers find each other in etcd" in first.log
    etcd.start()
    first.process.wait_until(first.is_ready)
    assert put(first, "secret", "hunter2").status == 200
    assert "hunter2" not in etcd.dump("/muster/")

    second.start_server(etcd.config())
    assert "it is missing" in exit_message(second) and not second.key_file.exists()
    second.key_file.write_text(json.dumps({"Version": 1, "Key": "A" * 43 + "="}))
    second.restart(wait=False)
    assert "not the key that the stored secrets were encrypted with" in exit_message(second)

    second.take_key_of(first)
    for setting, complaint in [
        ('region = "mars"', 'the region is "mars" here, but "global" on the running server "s1"'),
        ("acl {\nenabled = true\n}", 'acl.enabled is "true" here, but "false" on the running server "s1"'),
        (Vault.config(allow_unauthenticated=False), 'vault.allow_unauthenticated is "false" here'),
        ('catalog {\nmode = "consul"\n}', 'mode is "consul" here, but "builtin" on the running server "s1"'),
    ]:
        second.start_server(etcd.config(), setting)
        assert complaint in exit_message(second)

    # Under another prefix is another cluster.
    second.start_server(etcd.config('prefix = "/other"'))
    second.process.wait_until(second.is_ready)
    assert second.is_leader() and first.is_leader() and paths(second) == set()
    assert first.stop() == second.stop() == 0

    record = '{"Version":99,"Created":1,"Modified":1,"Record":{}}'
    for key, value in [("0/nodes/new", record), ("head", '{"Format":2,"Index":99}')]:
        revision = int(etcd.call("kv/put", key=f"/muster/data/{key}", value=value)["header"]["revision"])
        first.restart(wait=False)
        assert "a newer muster wrote" in exit_message(first) and "run that release again" in first.log
        assert etcd.revision() == revision

    # Carrying on with an etcd that has been emptied would stop every task.
    second.restart()
    etcd.kill()
    etcd.members[0].wipe()
    etcd.start()
    assert "etcd has lost writes" in exit_message(second)


@pytest.mark.root
def test_etcd_over_tls_is_compacted_and_said_to_be_full():
    authority = Authority()
    certificate, key = authority.issue("etcd", "IP:10.77.0.1,IP:127.0.0.1")
    flags = [f"--cert-file={certificate}", f"--key-file={key}", f"--trusted-ca-file={authority.certificate}"]
    # The history of the churn below takes 27 MiB, and more while a busy etcd has yet to free its pages.
    etcd = Etcd(1, *flags, "--client-cert-auth", f"--quota-backend-bytes={48 << 20}", scheme="https")
    etcd.members[0].api.tls = authority.client_context()
    etcd.settings = ['ca_file = "%s"' % authority.certificate]
    etcd.settings += ['cert_file = "%s"\nkey_file = "%s"' % authority.issue("server")]
    cluster = Cluster(servers=2, etcd=etcd).start()
    leader = cluster.leader()
    (follower,) = cluster.followers(leader)

    # History is compacted while a follower sees nothing, so that it has to list again.
    assert put(leader, "gone").status == 200
    wait_for(lambda: paths(follower, "?stale") == {"gone"})
    follower.host.cut_off()
    wait_for(lambda: "out of touch with etcd" in follower.log)
    leader.api.delete("/v1/var/gone")
    for number in range(50):
        assert put(leader, "churn", f"{number}{BIG}").status == 200
    assert (
        "compacted"
        in etcd.members[0].api.request("POST", "/v3/kv/range", {"key": "YQ==", "revision": 9}).text
    )
    follower.host.heal()
    wait_for(lambda: paths(follower, "?stale") == {"churn"})
    wait_for(lambda: "in touch with etcd again" in follower.log)  # A full etcd grants no lease.

    kept = {"churn"}
    while (reply := put(leader, f"kept/{len(kept)}", BIG)).status == 200:
        kept.add(f"kept/{len(kept)}")
        assert len(kept) < 200
    assert reply.status == 503 and "etcd is full" in reply.text and "etcdctl alarm disarm" in reply.text
    assert "etcd is full" in leader.log and leader.api.request("GET", "/v1/agent/health").status == 500
    assert paths(follower) == kept
    wait_for(lambda: paths(follower, "?stale") == kept)


def signed(text):
    body = text[: text.rindex("sha256 ")]
    return f"{body}sha256 {hashlib.sha256(body.encode()).hexdigest()}\n"


def with_many_keys(text):
    """They are of the size at which a transaction reaches its limits of records and of bytes together."""
    (line,) = [line for line in text.splitlines(keepends=True) if "/many-0000 " in line]
    padded = line.replace("eA==", "eHh4" * ((1280 * 1024 // 4000 + 6 - len(line)) // 4))
    assert len(padded) > 320
    return signed(
        text.replace(line, "".join(padded.replace("many-0000", f"many-{n:04}") for n in range(9000)))
    )


def test_a_snapshot_takes_one_server_back_in_time(muster, app, tmp_path):
    muster.start()
    muster.run(web_job(app, "kept"))
    (kept,) = muster.wait_for_allocations("kept")
    put(muster, "db", "hunter2")
    saved = tmp_path / "backup.snap"
    muster.cli("operator", "snapshot", "save", saved)
    text = saved.read_text()
    assert "hunter2" not in text and saved.stat().st_mode & 0o077 == 0
    shown = [
        line.split()[:2] for line in muster.cli("operator", "snapshot", "inspect", saved).stdout.split("\n")
    ]
    assert ["allocations", "1"] in shown and ["variables", "1"] in shown

    muster.run(web_job(app, "later"))
    (later,) = muster.wait_for_allocations("later")
    put(muster, "db", "changed")
    variable = next(line for line in text.splitlines(keepends=True) if line.startswith("variables/"))
    twice = variable + re.sub(r'("Modified":|"ModifyIndex":)', r"\g<1>9", variable)
    for bad, complaint in [
        (signed(text.replace(variable, twice)), "is damaged. Use an earlier snapshot"),
        (text[:-200], "cut short or changed"),
        (text.replace("kept", "kapt", 1), "cut short or changed"),
        ("", "not a snapshot of muster's"),
        (signed(text.replace("muster-snapshot 1", "muster-snapshot 2")), "a newer muster wrote the snapshot"),
        (signed(text.replace('{"Version":1,', '{"Version":99,', 1)), "a newer muster wrote the record"),
        (signed(text.replace('"Record":{', '"Record":[', 1)), "is damaged. Use an earlier snapshot"),
    ]:
        reply = muster.api.request("PUT", "/v1/operator/snapshot", bad)
        assert reply.status in (400, 409) and "nothing was restored" in reply.text and complaint in reply.text
    assert muster.api.get("/v1/var/db")["Items"] == {"value": "changed"}
    (tmp_path / "cut.snap").write_text(text[:-200])
    for command in ("inspect", "restore"):
        refusal = muster.cli("operator", "snapshot", command, tmp_path / "cut.snap", check=False)
        assert refusal.returncode == 1 and "use an earlier one" in refusal.stderr

    stranger = Muster("stranger", 5646).start("catalog {\nhttp_port = 0\ndns_port = 0\n}")
    assert "under another key" in stranger.cli("operator", "snapshot", "restore", saved, check=False).stderr

    index = muster.api.succeed("GET", "/v1/var/db").index
    muster.cli("operator", "snapshot", "restore", saved)
    assert muster.api.get(f"/v1/var/db?index={index}")["Items"] == {"value": "hunter2"}
    assert app.wait_for("signal").allocation == later["ID"]
    muster.restart()
    assert [job["ID"] for job in muster.api.get("/v1/jobs")] == ["kept"]
    assert [each["ID"] for each in muster.wait_for_allocations("kept")] == [kept["ID"]]
    wait_for(lambda: len(muster.api.get("/v1/service/kept")) == 1 and not muster.api.get("/v1/service/later"))
    assert len(app.events("start")) == 2 and len(app.events("signal")) == 1


@pytest.mark.root
def test_one_server_becomes_three(app, tmp_path):
    cluster = Cluster(servers=2, nodes=1)
    etcd, (node,) = cluster.etcd, cluster.nodes
    original = Machine("original", 10)
    original.start_server()
    node.start_node([original])
    node.process.wait_until(node.is_ready)
    node.run(web_job(app))
    (entry,) = node.catalog.wait_for_instances("web", 1)
    for number in range(10):  # More than one request, or one transaction, can carry.
        assert put(node, f"big/{number}", BIG).status == 200
    node.catalog.api.put("/v1/kv/many-0000", "x")
    saved = tmp_path / "move.snap"
    node.cli("operator", "snapshot", "save", saved)
    saved.write_text(with_many_keys(saved.read_text()))
    etcd.settings = [f'prefix = "{LONGEST_PREFIX}"']
    assert original.stop() == 0

    etcd.start()
    original.start_server(etcd.config())
    assert "operator snapshot save" in exit_message(original)
    for server in cluster.servers:
        server.take_key_of(original)
        server.start_server(etcd.config())
    (follower,) = cluster.followers(cluster.leader())
    follower.cli("operator", "snapshot", "restore", saved)
    original.restart()

    for server in (*cluster.servers, original):
        wait_for(lambda: server.api.get("/v1/var/big/9?stale")["Items"] == {"value": BIG})
    assert len(node.api.get("/v1/status/peers")) == 3
    node.run(web_job(app, tag="v2"))
    wait_for(lambda: follower.catalog.instances("web", passing=True)[0]["Service"]["Tags"] == ["v2"])
    assert follower.catalog.instances("web")[0]["Service"]["ID"] == entry["Service"]["ID"]
    assert len(app.events("start")) == 1 and not app.events("signal")
    assert len(node.catalog.api.get("/v1/kv/many-?keys&consistent")) == 9000
    assert etcd.dump(f"{LONGEST_PREFIX}/data/0/") == ""
