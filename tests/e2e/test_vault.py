"""Tokens and secrets from a real Vault."""

import base64
import json
import shutil
import signal
import ssl

import pytest

from fake_node import FakeNode
from group_jobs import NO_RESCHEDULE, block, directory_of, event_types, job, shell, task
from harness import Authority, Muster, Vault, stays, wait_for
from harness.cluster import SUBNET, Cluster
from harness.vault import ROOT_TOKEN, TLS_ADDRESS
from test_templates import AT_ONCE, messages, rendered, template, wait_for_message, wait_for_text

TOKEN_FILE = "app/secrets/vault_token"
SCRIPT = 'trap "echo hup" HUP; echo "$VAULT_TOKEN" > local/env; while :; do sleep 0.2; done'


def user(*templates, name="app", **settings):
    return task(name, shell(SCRIPT), block("vault", **settings), *templates)


def run(agent, *tasks, name="job", status="running"):
    agent.run(job(NO_RESCHEDULE, *tasks, name=name))
    return agent.wait_for_allocations(name, 1, status)[0]


def starts(agent, allocation):
    return event_types(agent, allocation, "app").count("Started")


def signing_keys(agent):
    """As PEM, since this Vault cannot read a JWKS."""
    p256_point = bytes.fromhex("3059301306072a8648ce3d020106082a8648ce3d03010703420004")
    pems = []
    for key in agent.api.get("/.well-known/jwks.json")["keys"]:
        der = p256_point + b"".join(base64.urlsafe_b64decode(key[axis] + "=") for axis in "xy")
        pems.append(f"-----BEGIN PUBLIC KEY-----\n{base64.encodebytes(der).decode()}-----END PUBLIC KEY-----")
    return pems


def test_a_task_reads_kv_and_pki_secrets_and_follows_a_rotation(muster, vault):
    vault.api.post("/v1/sys/mounts/old", {"type": "kv"})
    vault.api.post("/v1/sys/mounts/pki", {"type": "pki"})
    vault.api.post(
        "/v1/pki/root/generate/internal",
        {"common_name": "ca", "ttl": "24h", "key_type": "ec", "key_bits": 256},
    )
    vault.api.post("/v1/pki/roles/web", {"allow_any_name": True, "key_type": "ec", "key_bits": 256})
    vault.api.put("/v1/old/db", {"password": "one", "port": 12345678})
    wait_for(lambda: vault.api.put("/v1/secret/data/app/db", {"data": {"password": "two"}}), "KV 2")
    vault.allow("app", "old/*", "secret/*", "pki/issue/web")
    vault.allow("other", "nothing")
    muster.start(AT_ONCE, vault.config(default_lease_duration="1s"), env={"VAULT_TOKEN": ROOT_TOKEN})

    old = '{{ with secret "old/db" }}{{ .Data.password }} {{ .Data.port }}{{ end }}'
    new = '{{ (secret "secret/data/app/db").Data.data.password }} '
    new += '{{ (secret "secret/app/db").Data.data.password }}'
    lists = '{{ secrets "old" }} {{ secrets "secret/app/" }} {{ secrets "old/none" }}'
    issue = '{{ with pkiCert "pki/issue/web" "common_name=web" "ttl=%s" }}{{ %s }}{{ end }}'
    allocation = run(
        muster,
        user(
            template(f"{old} {new} {lists}", change_mode="noop"),
            template(issue % ("1h", ".Cert"), destination="secrets/cert"),
            template(issue % ("1h", ".Data.Key"), destination="secrets/key"),
            template(issue % ("4s", ".Cert"), destination="secrets/brief", change_mode="noop"),
            policies=["app"],
        ),
        user(template(old), name="other", policies=["other"]),
    )
    muster.wait_for_event(allocation, "app", "Started")
    assert rendered(muster, allocation) == "one 12345678 two two [db] [db] []"
    certificate, brief = (rendered(muster, allocation, f"app/secrets/{name}") for name in ("cert", "brief"))
    secrets = directory_of(muster, allocation) / "app/secrets"
    ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(secrets / "cert", secrets / "key")
    token = rendered(muster, allocation, TOKEN_FILE)
    wait_for_text(muster, allocation, f"{token}\n", "app/local/env")
    assert vault.api_as(token).get("/v1/auth/token/lookup-self")["data"]["policies"] == ["app", "default"]

    # Its neighbour asks for the same secret, with a token of its own.
    wait_for_message(muster, allocation, "Template", "vault.read(old/db) (Vault: status 403", "other")
    assert not (directory_of(muster, allocation) / "other/local/out").exists()

    muster.restart()
    vault.api.put("/v1/old/db", {"password": "three", "port": 1})
    vault.api.put("/v1/secret/data/app/db", {"data": {"password": "four"}})
    wait_for_text(muster, allocation, "three 1 four four [db] [db] []")
    wait_for(lambda: rendered(muster, allocation, "app/secrets/brief") != brief, "a new certificate")
    assert rendered(muster, allocation, "app/secrets/cert") == certificate
    assert rendered(muster, allocation, TOKEN_FILE) == token
    assert starts(muster, allocation) == 1

    paths = ["agent/self", "job/job", f"allocation/{allocation['ID']}", f"node/{allocation['NodeID']}"]
    shown = muster.log + json.dumps([muster.api.get(f"/v1/{path}") for path in paths])
    assert token not in shown and ROOT_TOKEN not in shown
    assert muster.api.request("GET", f"/v1/client/fs/cat/{allocation['ID']}?path={TOKEN_FILE}").status >= 400

    shouted = run(muster, user(policies=["ROOT"]), name="shouted", status="failed")
    assert '"root" policy' in messages(muster, shouted, "Setup Failure")[0]

    muster.stop_job("job")
    wait_for(lambda: not vault.accepts(token), "the token to be revoked")


def test_secrets_are_read_in_the_ways_that_real_jobs_read_them(muster, vault):
    vault.api.post("/v1/sys/mounts/pki", {"type": "pki"})
    curve = {"key_type": "ec", "key_bits": 256}
    vault.api.post("/v1/pki/root/generate/internal", {"common_name": "ca", "ttl": "24h"} | curve)
    vault.api.post("/v1/pki/roles/web", {"allow_any_name": True, "generate_lease": True} | curve)
    vault.api.post("/v1/sys/mounts/a.b-c/kv", {"type": "kv", "options": {"version": "2"}})
    for data in ({"pass-word": "old"}, {"pass-word": "<né&w>", "n": 12345678901, "on": True}):
        wait_for(lambda data=data: vault.api.put("/v1/a.b-c/kv/data/job", {"data": data}), "KV 2")
    vault.allow("app", "a.b-c/kv/*", "pki/issue/web")
    muster.start(AT_ONCE, vault.config(token=ROOT_TOKEN))

    word = '{{- index .Data.data "pass-word" -}}'
    styles = {
        ('"a.b-c/kv/data/job?version=1"', word): "old",
        ('"/a.b-c/kv/job?version=1"', word + "{{ .Data.metadata.version }}"): "old1",
        ('(printf "a.b-c/kv/%s" (env "NOMAD_JOB_NAME"))', word): "<né&w>",
        ('"a.b-c/kv/job"', "{{ range $k, $v := .Data.data }}{{ $k }}={{ $v }};{{ end }}"): (
            "n=12345678901;on=true;pass-word=<né&w>;"
        ),
        ('"a.b-c/kv/job"', "{{ .Data.data.n | toJSON }} {{ .Data.data.none }}"): "12345678901 <no value>",
        ('"a.b-c/kv/job"', '{{ if .Data.data.none }}a{{ else }}{{ or .Data.data.none "b" }}{{ end }}'): "b",
        ('"a.b-c/kv/metadata/job"', "{{ .Data.current_version }}"): "2",
    }
    text = "\n".join(f"{{{{ with secret {path} }}}}{body}{{{{ end }}}}" for path, body in styles)
    issue = '{{ with secret "pki/issue/web" "common_name=web" "ip_sans=127.0.0.1" "ttl=30m" }}'
    allocation = run(
        muster,
        user(
            template(text),
            template(issue + "{{ .Data.certificate }}{{ end }}", destination="secrets/cert"),
            template(issue + "{{ .Data.private_key }}{{ end }}", destination="secrets/key"),
            policies=["app"],
            disable_file=True,
        ),
        user(template('{{ secret "a.b-c/kv/job?version=9" }}'), name="absent", policies=["app"]),
        user(template('{{ secret "a.b-c/kv/job?version=1 é" }}'), name="mistyped", policies=["app"]),
    )
    muster.wait_for_event(allocation, "app", "Started")
    assert rendered(muster, allocation).split("\n") == list(styles.values())
    secrets = directory_of(muster, allocation) / "app/secrets"
    ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(secrets / "cert", secrets / "key")
    assert vault.accepts(wait_for(lambda: rendered(muster, allocation, "app/local/env").strip()))
    assert not (secrets / "vault_token").exists()
    wait_for_message(muster, allocation, "Template", "version=9) (Vault: status 404", "absent")
    wait_for_message(muster, allocation, "Template", "error converting input 1 é", "mistyped")


@pytest.mark.root
def test_a_token_is_readable_by_its_task_under_each_driver(muster, vault, docker):
    docker.images.publish("box:1")
    muster.start(vault.config(token=ROOT_TOKEN))
    script = 'echo "$VAULT_TOKEN" "$(cat "$NOMAD_SECRETS_DIR/vault_token")"; exec sleep 600'
    tasks = {
        "box": (shell(script, "docker", image="box:1"), 'user = "1234"'),
        "isolated": (shell(script, "exec"),),
        "named": (shell(script, "exec"), 'user = "daemon"'),
    }
    allocation = run(muster, block("vault", policies=["app"]), *(task(n, *body) for n, body in tasks.items()))
    tokens = set()
    for name in tasks:
        muster.wait_for_event(allocation, name, "Started")
        variable, file = wait_for(lambda name=name: muster.task_log(allocation, name).split())
        assert variable == file and vault.accepts(file)
        tokens.add(file)
    assert len(tokens) == len(tasks)
    named = directory_of(muster, allocation) / "named/secrets/vault_token"
    assert (named.owner(), named.stat().st_mode & 0o777) == ("daemon", 0o600)


def test_a_node_gets_tokens_for_its_own_running_tasks_only(muster, vault):
    muster.start(vault.config(token=ROOT_TOKEN))
    node, stranger = FakeNode(), FakeNode()
    assert node.register(Attributes={"vault.enabled": "true"}).status == 200
    assert stranger.register(NodeClass="stranger").status == 200
    placement = block("constraint", attribute="${node.class}", value="fake")
    muster.run(job(NO_RESCHEDULE, placement, user(policies=["app"]), task("plain", shell("true"))))
    (allocation,) = wait_for(lambda: muster.api.get("/v1/allocations"))
    order = {"AllocID": allocation["ID"], "Task": "app"}
    assert vault.accepts(wait_for(lambda: node.call("vault-token", order).json().get("Token")))
    assert stranger.call("vault-token", order).status == 403
    for wrong in ({"Task": "plain"}, {"Task": "other"}, {"Task": None}, {"AllocID": ""}):
        assert node.call("vault-token", order | wrong).status == 403
    node.report(allocation, "failed")
    assert node.call("vault-token", order).status == 403


def test_tokens_come_from_a_role_and_are_renewed_and_replaced(muster, vault):
    vault.allow("server", "auth/token/create/tasks")
    vault.api.post("/v1/auth/token/roles/tasks", {"allowed_policies": "app", "period": "6s", "orphan": True})
    own = vault.api.post("/v1/auth/token/create", {"policies": ["server"], "period": "8s"})["auth"][
        "client_token"
    ]
    muster.start(vault.config(create_from_role="tasks"), env={"VAULT_TOKEN": own})
    allocation = run(muster, user(policies=["app"]))
    signalled = run(muster, user(policies=["app"], change_mode="signal", env=False), name="signalled")
    token = rendered(muster, allocation, TOKEN_FILE)
    stays(lambda: vault.accepts(token) and vault.accepts(own), 9, "both tokens")

    for each in (allocation, signalled):
        vault.api.post("/v1/auth/token/revoke", {"token": rendered(muster, each, TOKEN_FILE)})
    wait_for(lambda: starts(muster, allocation) == 2, "a restart")
    second = rendered(muster, allocation, TOKEN_FILE)
    assert vault.accepts(second)
    wait_for_text(muster, allocation, f"{second}\n", "app/local/env")
    wait_for(lambda: "hup" in muster.task_log(signalled, "app"), "the signal")
    assert rendered(muster, signalled, "app/local/env") == "\n"
    assert starts(muster, signalled) == 1

    refused = run(muster, user(policies=["server"]), name="refused", status="failed")
    assert "must be subset" in messages(muster, refused, "Setup Failure")[0]


def test_a_new_token_that_cannot_be_written_is_written_later(muster, vault):
    vault.api.post("/v1/auth/token/roles/tasks", {"allowed_policies": "app", "period": "4s", "orphan": True})
    muster.start(vault.config(create_from_role="tasks", token=ROOT_TOKEN))
    allocation = run(muster, user(policies=["app"], change_mode="signal"))
    file = directory_of(muster, allocation) / TOKEN_FILE
    first = file.read_text()
    file.unlink()
    (file / "in-the-way").mkdir(parents=True)

    vault.api.post("/v1/auth/token/revoke", {"token": first})
    wait_for_message(muster, allocation, "Vault", "cannot write the new token")
    assert "Signaling" not in event_types(muster, allocation, "app")
    shutil.rmtree(file)
    wait_for(lambda: "hup" in muster.task_log(allocation, "app"), "the signal")
    assert vault.accepts(file.read_text())


def test_a_sealed_or_absent_vault_kills_no_task(muster, vault):
    vault.api.post("/v1/sys/mounts/old", {"type": "kv"})
    vault.api.put("/v1/old/db", {"password": "one", "ttl": "1s"})
    vault.allow("app", "old/*")
    muster.start(AT_ONCE, vault.config(token=ROOT_TOKEN))
    reader = user(template('{{ (secret "old/db").Data.password }}'), policies=["app"])
    allocation = run(muster, reader)

    vault.seal()
    wait_for_message(muster, allocation, "Vault", "Vault is sealed")
    waiting = run(muster, reader, name="waiting", status="pending")
    wait_for_message(muster, waiting, "Vault", "cannot get a token, and will keep trying: status 503")
    vault.unseal()
    muster.wait_for_event(waiting, "app", "Started")

    vault.process.kill()
    muster.restart()
    wait_for_message(muster, allocation, "Vault", "cannot renew the token")
    assert starts(muster, allocation) == 1
    muster.cli("alloc", "restart", allocation["ID"])
    wait_for(lambda: starts(muster, allocation) == 2, "a restart that does not wait for Vault")
    assert rendered(muster, allocation) == "one"


def test_a_lease_is_renewed_and_ends_with_its_task(muster):
    vault = Vault(leased=True)
    vault.api.put("/v1/secret/db", {"password": "one", "ttl": "6s"})
    vault.allow("app", "secret/*")
    muster.start(AT_ONCE, vault.config(token=ROOT_TOKEN))
    allocation = run(muster, user(template('{{ (secret "secret/db").LeaseID }}'), policies=["app"]))

    def lease():
        reply = vault.api.request("PUT", "/v1/sys/leases/lookup", {"lease_id": first})
        return reply.json()["data"] if reply.status == 200 else None

    first = rendered(muster, allocation)
    muster.restart()
    stays(lease, 8, "the lease")
    assert rendered(muster, allocation) == first

    vault.api.put("/v1/sys/leases/revoke", {"lease_id": first})
    wait_for(lambda: starts(muster, allocation) == 2, "a restart with a new secret")
    assert rendered(muster, allocation) != first
    first = rendered(muster, allocation)
    assert lease()
    muster.stop_job("job")
    wait_for(lambda: not lease(), "the lease to end")


def test_a_task_without_policies_logs_in_with_its_identity(muster, vault):
    muster.start(vault.config())
    vault.api.post("/v1/sys/auth/jwt-nomad", {"type": "jwt"})
    keys = {"jwt_validation_pubkeys": signing_keys(muster), "jwt_supported_algs": ["ES256"]}
    vault.api.post("/v1/auth/jwt-nomad/config", keys | {"default_role": "web"})
    role = {
        "role_type": "jwt",
        "bound_audiences": "vault.io",
        "user_claim": "nomad_job_id",
        "policies": "web",
    }
    vault.api.post("/v1/auth/jwt-nomad/role/web", role | {"bound_claims": {"nomad_job_id": "web"}})

    allocation = run(muster, user(), name="web")
    token = rendered(muster, allocation, TOKEN_FILE)
    assert vault.api_as(token).get("/v1/auth/token/lookup-self")["data"]["policies"] == ["default", "web"]

    stranger = run(muster, user(role="web"), name="stranger", status="pending")
    wait_for_message(muster, stranger, "Vault", "nomad_job_id")
    vault.api.post("/v1/auth/jwt-nomad/role/brief", role | {"ttl": "6s", "max_ttl": "7s"})
    brief = run(muster, user(role="brief"), name="brief")
    wait_for(lambda: starts(muster, brief) >= 2, "a new token for one that is at its maximum TTL")
    muster.stop_job("web")
    wait_for(lambda: not vault.accepts(token), "the token to be revoked")


def test_a_node_has_no_token_of_its_own_and_reaches_vault_over_tls(muster):
    authority = Authority()
    vault = Vault(tls=authority)
    certificate, key = authority.issue("agent")
    files = {"ca_file": authority.certificate, "cert_file": certificate, "key_file": key}
    tls = vault.config(address=TLS_ADDRESS, **{name: str(path) for name, path in files.items()})
    muster.start(tls, block("client", enabled=False), env={"VAULT_TOKEN": ROOT_TOKEN}, wait=False)
    joins = block("server", enabled=False) + block("client", servers=["127.0.0.1:4647"])
    node = Muster("node", 4746).start(tls, joins)

    as_nomad_adds = block(
        "constraint", attribute="${attr.vault.version}", operator="semver", value=">= 0.6.1"
    )
    own_policies = template('{{ (secret "auth/token/lookup-self").Data.policies }}')
    allocation = run(muster, as_nomad_adds, user(own_policies, policies=["app"]))
    assert rendered(node, allocation) == "[app default]"
    stored = [path for path in node.data_dir.rglob("*") if path.is_file()]
    assert stored and not any(ROOT_TOKEN.encode() in path.read_bytes() for path in stored)
    assert (node.data_dir / "client").stat().st_mode & 0o077 == 0


def new_token(vault, *policies):
    return vault.api.post("/v1/auth/token/create", {"policies": policies})["auth"]["client_token"]


def test_whoever_submits_a_job_must_hold_its_policies_as_in_nomad(muster, nomad, vault):
    strict = vault.config(token=ROOT_TOKEN, allow_unauthenticated=False)
    muster.start(strict, block("catalog", http_port=8501))
    nomad.start(strict)
    wait_for(lambda: "successfully" in nomad.log or "not renewing token" in nomad.log, "Nomad to reach Vault")
    holder, other = new_token(vault, "app", "db"), new_token(vault, "app")
    text = job("count = 0", user(policies=["app"]), user(name="second", policies=["db"]))
    refusals = {
        "": "Vault used in the job but missing Vault token",
        "unknown": "failed to lookup Vault token",
        other: "Vault token doesn't allow access to the following policies: db",
    }

    def check(agent, path, make_body):
        for token, reason in refusals.items():
            reply = agent.api.request("PUT", path, make_body(token))
            assert reply.status == 500 and reason in reply.text, (agent.name, path, reply.text)
        agent.api.put(path, make_body(holder))

    for agent in (nomad, muster):
        parsed = agent.parse(text)
        for path in ("/v1/job/job/plan", "/v1/jobs", "/v1/job/job"):
            check(agent, path, lambda token: {"Job": parsed | {"VaultToken": token}})
        agent.run(job("count = 0", task("plain", shell("true"))))
        check(
            agent, "/v1/job/job/revert", lambda token: {"JobID": "job", "JobVersion": 0, "VaultToken": token}
        )
    assert holder not in muster.log + json.dumps(muster.api.get("/v1/job/job/versions"))

    file, held = muster.write(text), {"VAULT_TOKEN": holder}
    assert "missing Vault token" in muster.cli("job", "run", file, check=False).stderr
    muster.cli("job", "plan", file, env=held)
    muster.cli("job", "run", "-detach", f"-vault-token={ROOT_TOKEN}", file, env={"VAULT_TOKEN": other})
    muster.cli("job", "revert", "-detach", "job", "0", env=held)
    assert holder not in muster.cli("job", "run", "-output", file, env=held).stdout
    abroad = muster.write(job(user(policies=["app"], namespace="theirs")))
    assert "app (in namespace theirs)" in muster.cli("job", "run", abroad, env=held, check=False).stderr
    muster.stop_job("job", purge=True)
    assert (
        "job default/job: copied" in muster.cli("import", "-jobs", f"-from={nomad.api.url}", env=held).stdout
    )


def test_a_hangup_gives_the_agent_another_address_and_token(muster, vault):
    muster.start(vault.config(address="http://127.0.0.1:8299", token="stale"))
    allocation = run(muster, user(policies=["app"]), status="pending")
    wait_for_message(muster, allocation, "Vault", "cannot get a token")
    file = max(muster.directory.glob("config-*.hcl"))
    for settings, answer in [
        ({"allow_unauthenticated": False}, "Vault not reloaded: a change of"),
        ({"address": TLS_ADDRESS, "ca_file": "/absent.pem"}, "/absent.pem"),
        ({}, "reloaded Vault's settings"),
    ]:
        file.write_text(vault.config(token=ROOT_TOKEN, **settings))
        muster.process.popen.send_signal(signal.SIGHUP)
        wait_for(lambda: answer in muster.log, answer)
    muster.wait_for_event(allocation, "app", "Started")
    assert vault.accepts(rendered(muster, allocation, TOKEN_FILE))


@pytest.mark.root
def test_a_new_leader_makes_tokens_and_revokes_those_of_a_lost_node():
    cluster = Cluster(servers=2, nodes=2)
    vault = Vault(host="0.0.0.0")
    vault.allow("server", "auth/token/create/tasks", "auth/token/revoke-accessor")
    vault.api.post("/v1/auth/token/roles/tasks", {"allowed_policies": "app", "period": "1h", "orphan": True})
    address = f"http://{SUBNET}.254:8200"
    settings = vault.config(address=address, token=new_token(vault, "server"), create_from_role="tasks")
    impatient = block("server", min_heartbeat_ttl="1s", heartbeat_grace="7s", failover_heartbeat_ttl="8s")
    cluster.start(settings, impatient)
    first = cluster.leader()
    (second,) = cluster.followers(first)

    def token_on(node):
        placement = block("constraint", attribute="${node.unique.name}", value=node.name)
        return rendered(node, run(second, placement, user(policies=["app"]), name=node.name), TOKEN_FILE)

    doomed, survivor = cluster.nodes
    orphaned = token_on(doomed)
    assert first.stop() == 0
    cluster.leader([second])
    kept = token_on(survivor)
    assert orphaned not in cluster.etcd.dump("/muster/") and vault.accepts(orphaned)

    # What one term could not revoke is left to the next.
    vault.seal()
    doomed.kill()
    second.wait_for_allocations(doomed.name, status="lost")
    wait_for(lambda: "cannot revoke tokens for now" in second.log)
    first.restart()
    assert second.stop() == 0
    vault.unseal()
    wait_for(lambda: not vault.accepts(orphaned), "the lost task's token to be revoked")
    assert vault.accepts(kept)

    cluster.leader([first])
    first.stop_job(survivor.name)
    wait_for(lambda: '"Accessor"' not in cluster.etcd.dump("/muster/"), "the accessors to be forgotten")
    assert not vault.accepts(kept) and "revoke-accessor" not in first.log


def test_what_cannot_work_is_refused_in_words(muster):
    muster.start()
    for policy, reason in (("root", '"root" policy'), (" ", "cannot be blank")):
        assert (
            reason in muster.cli("job", "run", muster.write(job(user(policies=[policy]))), check=False).stderr
        )
    plan = muster.cli("job", "plan", muster.write(job(user(policies=["app"]))), check=False)
    assert "missing vault { enabled = true }" in plan.stdout
    blockless = run(
        muster, task("app", shell(SCRIPT), template('{{ secret "a" }}')), name="b", status="failed"
    )
    assert "no vault block" in messages(muster, blockless, "Killing")[0]
