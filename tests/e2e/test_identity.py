"""Tasks' own tokens, the task API, and policies that are bound to a job."""

import base64
import http.client
import json
import os
import socket
import stat
from contextlib import closing
from pathlib import Path

import pytest
from cryptography.hazmat.primitives.asymmetric import ec, utils
from cryptography.hazmat.primitives.hashes import SHA256

from acl_setup import ACLS, ROOT_SECRET, start_node, start_with_acls, use_root_token
from fake_node import FakeNode
from group_jobs import HTTP_PORT, block, directory_of, job, shell, task
from harness import Api, wait_for
from harness.cluster import Cluster

BOTH = block("identity", env=True, file=True)
KEEP_ENV = 'echo "$NOMAD_TOKEN" >> "$NOMAD_SECRETS_DIR/seen"; exec sleep 600'


class Holder:
    """A task, as seen from inside."""

    def __init__(self, agent, allocation, name):
        self.secrets = directory_of(agent, allocation) / name / "secrets"

    @property
    def token(self):
        return (self.secrets / "nomad_token").read_text()

    def seen(self):
        return (self.secrets / "seen").read_text().splitlines()

    def call(self, path, token, method="GET", body=None):
        with closing(http.client.HTTPConnection("nomad")) as connection:
            connection.sock = socket.socket(socket.AF_UNIX)
            connection.sock.settimeout(60)
            folder = os.open(self.secrets, os.O_PATH)  # The whole path is too long for an address.
            try:
                connection.sock.connect(f"/proc/self/fd/{folder}/api.sock")
            finally:
                os.close(folder)
            headers = {"Authorization": f"Bearer {token}"} if token else {}
            connection.request(method, path, body and json.dumps(body), headers)
            reply = connection.getresponse()
            return reply.status, reply.read().decode()

    def status(self, path, *more):
        return self.call(path, self.token, *more)[0]


def decoded(part):
    return base64.urlsafe_b64decode(part + "==")


def verified_claims(token, keys):
    header, claims, signature = token.split(".")
    (key,) = (key for key in keys["keys"] if key["kid"] == json.loads(decoded(header))["kid"])
    assert (key["kty"], key["crv"], key["alg"]) == ("EC", "P-256", json.loads(decoded(header))["alg"])
    assert "d" not in key
    x, y = (int.from_bytes(decoded(key[name])) for name in "xy")
    pair = decoded(signature)
    ec.EllipticCurvePublicNumbers(x, y, ec.SECP256R1()).public_key().verify(
        utils.encode_dss_signature(int.from_bytes(pair[:32]), int.from_bytes(pair[32:])),
        f"{header}.{claims}".encode(),
        ec.ECDSA(SHA256()),
    )
    return json.loads(decoded(claims))


def with_claims(token, **changes):
    header, claims, signature = token.split(".")
    text = json.dumps(json.loads(decoded(claims)) | changes).encode()
    return f"{header}.{base64.urlsafe_b64encode(text).decode().rstrip('=')}.{signature}"


def put_variables(agent, *paths, namespace="default"):
    for path in paths:
        agent.api.put(f"/v1/var/{path}?namespace={namespace}", {"Items": {"key": f"of {path}"}})


def may(namespace, path, *capabilities):
    paths = block(f'path "{path}"', capabilities=capabilities)
    return block(f'namespace "{namespace}"', block("variables", paths))


@pytest.mark.parametrize("where", ["server", "node"])
def test_a_token_is_its_tasks_alone_and_ends_with_the_allocation(muster, where):
    start_with_acls(muster, 'log_level = "debug"')
    host = muster if where == "server" else start_node(ACLS, 'log_level = "debug"')
    use_root_token(host)
    placement = block("constraint", attribute="${node.class}", value="second") if where == "node" else ""
    own, other = "nomad/jobs/job/group/one", "nomad/jobs/job/group/two"
    put_variables(muster, "nomad/jobs/job", own, other, "nomad/jobs/rival", "elsewhere")
    muster.api.put("/v1/acl/policy/anonymous", {"Name": "anonymous", "Rules": 'node { policy = "read" }'})
    muster.run(
        job(
            HTTP_PORT,
            placement,
            block("restart", delay="0s"),
            block("service", name="web", port="http", provider="nomad"),
            task("one", shell(KEEP_ENV), BOTH),
            task("two", shell(KEEP_ENV), block("identity", file=True)),
            task("plain", shell(KEEP_ENV)),
        )
    )
    (allocation,) = muster.wait_for_allocations("job", 1)
    one, two, plain = (Holder(host, allocation, name) for name in ("one", "two", "plain"))
    wait_for(lambda: all((each.secrets / "seen").exists() and each.seen() for each in (one, two, plain)))
    token, second_token = one.token, two.token
    assert (one.seen(), two.seen(), plain.seen()) == ([token], [""], [""])
    assert os.listdir(plain.secrets) == ["seen"]

    nobody = Api(host.api.url)
    claims = verified_claims(token, nobody.get("/.well-known/jwks.json"))
    assert {name: value for name, value in claims.items() if name.startswith("nomad_")} == {
        "nomad_namespace": "default",
        "nomad_job_id": "job",
        "nomad_allocation_id": allocation["ID"],
        "nomad_task": "one",
    }

    assert json.loads(one.call(f"/v1/var/{own}", token)[1])["Items"] == {"key": f"of {own}"}
    assert [each["Path"] for each in json.loads(one.call("/v1/vars", token)[1])] == ["nomad/jobs/job", own]
    wait_for(lambda: allocation["ID"] in one.call("/v1/service/web", token)[1])
    assert two.status(f"/v1/var/{other}") == 200
    for path in (f"var/{other}", "var/nomad/jobs/rival", f"var/{own}?namespace=x", "job/job", "nodes"):
        assert one.status(f"/v1/{path}") == 403, path
    assert one.status(f"/v1/var/{own}", "PUT", {"Items": {"key": "new"}}) == 403
    assert two.call(f"/v1/var/{other}", token)[0] == 403  # The socket lends nothing of its task's.
    for wrong in (with_claims(token, nomad_task="two"), token[:-2], token + "=", "eyJ.", "eyJ..", "wrong"):
        assert one.call(f"/v1/var/{other}", wrong)[0] == 403
        assert one.call("/v1/regions", wrong)[0] == 403

    # The anonymous policy is for the HTTP port only.
    assert nobody.get("/v1/nodes")
    assert one.call("/v1/nodes", None)[0] == 401
    assert one.call("/v1/nodes", ROOT_SECRET)[0] == 200

    # A restart of the agent, or of the task, changes nothing.
    host.kill()
    host.restart(wait=False)
    wait_for(lambda: "ready for jobs" in host.log and host.is_ready())

    def answers():
        try:
            return one.status(f"/v1/var/{own}") == 200
        except OSError:
            return False

    wait_for(answers)
    host.api.put(f"/v1/client/allocation/{allocation['ID']}/restart", {"TaskName": "one"})
    wait_for(lambda: one.seen() == [token, token])
    assert answers()

    shown = [muster.log, host.log, muster.api.succeed("GET", "/v1/operator/snapshot").text]
    for path in (f"allocation/{allocation['ID']}", "job/job", "allocations", "service/web"):
        shown.append(muster.api.succeed("GET", f"/v1/{path}").text)
    assert not any(each.split(".")[2] in text for each in (token, second_token) for text in shown)
    read_file = f"/v1/client/fs/cat/{allocation['ID']}?path=one/secrets/nomad_token"
    assert muster.api.request("GET", read_file).status == 403

    holder = Api(host.api.url, {"X-Nomad-Token": token})
    assert holder.get(f"/v1/var/{own}") and holder.get("/v1/services")
    muster.stop_job("job")
    muster.wait_for_allocations("job", 1, "complete")
    assert holder.request("GET", f"/v1/var/{own}").status == 403
    wait_for(lambda: holder.request("GET", "/v1/services").status == 403)


def test_a_bound_policy_widens_the_token_and_the_templates_of_its_tasks_only(muster):
    start_with_acls(muster)
    muster.api.put("/v1/namespace", {"Name": "shared"})
    put_variables(muster, "db/password", "listed/only", "private", namespace="shared")
    text = (
        '{{ range nomadVarList "@shared" }}{{ .Path }} {{ end }}{{ nomadVarExists "listed/only@shared" }}'
        '{{ if nomadVarExists "db/password@shared" }} {{ (nomadVar "db/password@shared").key }}{{ end }}'
    )
    template = block("template", data=text, destination="local/out", change_mode="noop")
    muster.run(job(*(task(name, shell("exec sleep 600"), BOTH, template) for name in ("one", "two"))))
    (allocation,) = muster.wait_for_allocations("job", 1)
    one, two = (Holder(muster, allocation, name) for name in ("one", "two"))
    for name in ("one", "two"):
        muster.wait_for_event(allocation, name, "Started")

    def rendered(holder):
        return (holder.secrets.parent / "local/out").read_text()

    password = "/v1/var/db/password?namespace=shared"
    assert (rendered(one), one.status(password)) == ("false", 403)
    rules = may("shared", "db/*", "read") + may("shared", "listed/*", "list")
    rules = muster.write(rules + may("default", "nomad/jobs/*", "write"), "rules-{}.hcl")
    everything = muster.write(may("*", "*", "read"), "rules-{}.hcl")
    muster.cli("acl", "policy", "apply", "-job=rival", "rival", everything)
    muster.cli("acl", "policy", "apply", "-job=job", "-namespace=shared", "namesake", everything)
    muster.cli("acl", "policy", "apply", "-job=job", "-group=other", "other-group", everything)
    muster.cli("acl", "policy", "apply", "-job=job", "-group=group", "-task=one", "db", rules)
    bound = {"Namespace": "default", "JobID": "job", "Group": "group", "Task": "one"}
    assert muster.api.get("/v1/acl/policy/db")["JobACL"] == bound
    wait_for(lambda: rendered(one) == "db/password listed/only false of db/password")
    assert (one.status(password), two.status(password), rendered(two)) == (200, 403, "false")
    assert one.status("/v1/var/nomad/jobs/job", "PUT", {"Items": {"key": "new"}}) == 200
    assert one.status("/v1/var/nomad/jobs/job") == 200

    muster.api.put(password, {"Items": {"key": "rotated"}})
    wait_for(lambda: rendered(one).endswith(" rotated"))
    muster.api.delete("/v1/acl/policy/db")
    assert one.status(password) == 403
    wait_for(lambda: rendered(one) == "false")

    refusal = muster.api.request("PUT", "/v1/acl/policy/db", {"Name": "db", "JobACL": bound | {"Group": ""}})
    assert (refusal.status, "group must be set to set task" in refusal.text) == (400, True)


@pytest.mark.root
@pytest.mark.cgroups
def test_without_acls_the_socket_still_needs_a_token_and_belongs_to_the_tasks_user(muster):
    muster.start()
    peek = (
        'cat /secrets/nomad_token > /local/own; cat "$NOMAD_ALLOC_DIR"/../*/secrets/nomad_token > /local/all'
    )
    isolated = task("isolated", shell(f"{peek}; touch /local/done; exec sleep 600", "exec"), BOTH)
    muster.run(job(task("one", shell("exec sleep 600"), 'user = "daemon"', BOTH), isolated))
    (allocation,) = muster.wait_for_allocations("job", 1)
    one, inside = Holder(muster, allocation, "one"), Holder(muster, allocation, "isolated")
    local = inside.secrets.parent / "local"
    muster.wait_for_event(allocation, "one", "Started")
    wait_for((local / "done").exists)
    assert (local / "own").read_text() == inside.token
    assert one.token not in (local / "all").read_text()

    def access(path: Path):
        return path.owner(), stat.S_IMODE(path.stat().st_mode)

    assert access(one.secrets / "nomad_token") == access(one.secrets / "api.sock") == ("daemon", 0o600)
    assert access(inside.secrets / "api.sock") == ("root", 0o666)
    callers = (None, ROOT_SECRET, with_claims(one.token, nomad_task="isolated"), one.token)
    assert [one.call("/v1/jobs", token)[0] for token in callers] == [401, 403, 403, 200]


def test_a_node_gets_tokens_for_its_own_tasks_only_and_an_audience_keeps_one_out(muster):
    start_with_acls(muster)
    put_variables(muster, "nomad/jobs", "nomad/jobs/rival")
    node, stranger = FakeNode(), FakeNode()
    assert node.register().status == stranger.register(NodeClass="stranger").status == 200
    placement = block("constraint", attribute="${node.class}", value="fake")
    muster.run(job(placement, task("main", shell("true")), name="*"))
    (allocation,) = wait_for(lambda: muster.api.get("/v1/allocations"))
    order = {"AllocationID": allocation["ID"], "Task": "main"}
    assert stranger.call("identity/token", order).status == 403
    for wrong in ({"Task": "other"}, {"Task": ""}, {"AllocationID": ""}):
        assert node.call("identity/token", order | wrong).status == 403

    def status(token, path="nomad/jobs"):
        return Api(muster.api.url, {"X-Nomad-Token": token}).request("GET", f"/v1/var/{path}").status

    plain = node.call("identity/token", order).json()["JWT"]
    assert (status(plain), status(plain, "nomad/jobs/rival")) == (200, 403)  # A job's name is no pattern.
    foreign = node.call("identity/token", order | {"Audience": "vault.io", "TTL": 60 * 10**9}).json()["JWT"]
    claims = verified_claims(foreign, muster.api.get("/.well-known/jwks.json"))
    assert (claims["aud"], claims["exp"] - claims["iat"], status(foreign)) == ("vault.io", 60, 403)


def test_a_container_has_its_token_and_its_socket(muster, docker):
    docker.images.publish("box:1")
    muster.start()
    script = f"test -S /secrets/api.sock && cat /secrets/nomad_token > /local/own; {KEEP_ENV}"
    muster.run(job(task("box", shell(script, "docker", image="box:1"), 'user = "1234"', BOTH)))
    (allocation,) = muster.wait_for_allocations("job", 1)
    box = Holder(muster, allocation, "box")
    wait_for(lambda: (box.secrets / "seen").exists() and box.seen() == [box.token])
    assert (box.secrets.parent / "local/own").read_text() == box.token
    assert box.status("/v1/jobs") == 200


@pytest.mark.root
def test_a_token_and_the_key_outlive_the_leader_that_signed_it():
    cluster = Cluster(servers=2, nodes=1).start()
    (node,), leader = cluster.nodes, cluster.leader()
    node.run(job(task("main", shell("exec sleep 600"), BOTH)))
    (allocation,) = node.wait_for_allocations("job", 1)
    node.wait_for_event(allocation, "main", "Started")
    keys = node.api.get("/.well-known/jwks.json")
    leader.kill()
    cluster.leader(cluster.followers(leader))
    main = Holder(node, allocation, "main")
    wait_for(lambda: main.status("/v1/jobs") == 200)  # The node has not seen it before, and has to ask.
    assert node.api.get("/.well-known/jwks.json") == keys


def test_a_task_that_mentions_the_socket_has_it_without_an_identity(muster):
    start_with_acls(muster)
    proxy = task("proxy", shell(KEEP_ENV), block("env", UPSTREAM="unix://${NOMAD_SECRETS_DIR}/api.sock"))
    muster.run(job(proxy, task("plain", shell(KEEP_ENV))))
    (allocation,) = muster.wait_for_allocations("job")
    proxy, plain = (Holder(muster, allocation, name) for name in ("proxy", "plain"))
    assert wait_for(proxy.seen) == wait_for(plain.seen) == [""]
    assert [proxy.call("/v1/jobs", token)[0] for token in (None, ROOT_SECRET)] == [401, 200]
    assert not (plain.secrets / "api.sock").exists()
    muster.restart()
    wait_for(lambda: proxy.call("/v1/jobs", ROOT_SECRET)[0] == 200)
