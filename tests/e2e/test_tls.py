"""The `tls` block, the commands that make its files, and the addresses that protection opens."""

import json
import re
import signal
import socket
import ssl
import uuid

import pytest

from acl_setup import ACLS, ROOT_SECRET, start_node, use_root_token
from group_jobs import block, job, shell, task
from harness import Api, Muster, Nomad, wait_for
from tls_files import Files


@pytest.fixture
def files(muster, tmp_path):
    return Files(muster, tmp_path / "first")


def is_refused(api, method="GET", path="/v1/status/leader"):
    try:
        api.request(method, path)
    except OSError as error:
        return not isinstance(error, ConnectionRefusedError)
    return False


def test_the_real_cli_runs_a_cluster_over_tls_with_acls(muster, files):
    exposed = 'bind_addr = "0.0.0.0"\n'
    muster.api = files.api(4646, files.of("cli"))
    muster.start(ACLS, exposed, files.config("server", verify_https_client=True, catalog=True), wait=False)
    muster.process.wait_until(lambda: muster.api.get("/v1/agent/health"))
    assert (
        is_refused(files.api(4646))
        and is_refused(files.api(8500))
        and is_refused(Api("http://127.0.0.1:4646"))
    )
    start_node(ACLS, exposed, files.config("client"))

    nomad = Nomad()
    nomad.cli_env = muster.cli_env = files.environment()

    def run(*arguments, **options):
        return nomad.cli(*arguments, **options).stdout

    assert ROOT_SECRET in run("acl", "bootstrap", "-", stdin=ROOT_SECRET)
    assert "Permission denied" in nomad.cli("node", "status", check=False).stderr
    use_root_token(muster)
    assert re.search(r"muster\.global .* alive +true", run("server", "members"))
    second = next(
        node["ID"] for node in json.loads(run("node", "status", "-json")) if node["Name"] == "second"
    )
    assert re.search(r"Status += ready", run("node", "status", second))
    run("node", "eligibility", "-disable", second)
    assert "ineligible" in muster.cli("node", "status").stdout
    run("node", "eligibility", "-enable", second)
    assert "Drain complete" in run("node", "drain", "-enable", second)
    assert muster.api.get(f"/v1/node/{second}")["LastDrain"]["AccessorID"]
    run("node", "drain", "-disable", second)

    rules = block('namespace "default"', policy="write", capabilities=["alloc-node-exec"]) + block(
        "node", policy="read"
    )
    run("acl", "policy", "apply", "-description=Runs jobs", "dev", "-", stdin=rules)
    assert "Runs jobs" in run("acl", "policy", "list") and rules in run("acl", "policy", "info", "dev")
    role = json.loads(run("acl", "role", "create", "-name=team", "-policy=dev", "-json"))
    run("acl", "role", "update", "-description=All of us", role["ID"])
    assert "All of us" in run("acl", "role", "info", "-by-name", "team") and "team" in run(
        "acl", "role", "list"
    )
    created = run("acl", "token", "create", "-name=ann", "-role-name=team", "-ttl=1h")
    accessor, secret = re.findall(r"(?:Accessor|Secret) ID += (\S+)", created)
    assert "anne" in run("acl", "token", "update", "-name=anne", accessor)
    assert secret in run("acl", "token", "info", accessor) and accessor in run("acl", "token", "list")

    as_ann = {"env": {"NOMAD_TOKEN": secret}}
    assert accessor in run("acl", "token", "self", **as_ann)
    on_second = block("constraint", attribute="${node.class}", value="second")
    run(
        "job",
        "run",
        "-detach",
        "-",
        stdin=job(on_second, task("main", shell("echo up; exec sleep 600"))),
        **as_ann,
    )
    (allocation,) = muster.wait_for_allocations("job")
    wait_for(lambda: run("alloc", "logs", allocation["ID"], **as_ann) == "up\n")
    assert run("alloc", "exec", "-i=false", allocation["ID"], "echo", "inside", **as_ann) == "inside\n"
    assert files.api(8500, files.of("cli"), {"X-Consul-Token": secret}).get("/v1/catalog/nodes")

    run("acl", "token", "delete", accessor)
    assert "Permission denied" in nomad.cli("job", "status", check=False, **as_ann).stderr
    run("acl", "role", "delete", role["ID"])
    run("acl", "policy", "delete", "dev")
    assert muster.api.get("/v1/acl/policies") == muster.api.get("/v1/acl/roles") == []


def test_the_rpc_port_takes_only_this_regions_agents(muster, files, tmp_path):
    muster.start(files.config("server", http=False), "allow_unauthenticated = true")
    strangers = Files(muster, tmp_path / "strangers")
    heartbeat = ("POST", "/cluster/v1/heartbeat")
    headers = {"X-Muster-Node": str(uuid.uuid4())}

    assert files.api(4647, files.of("client"), headers).request(*heartbeat).status == 404
    for identity in (None, files.of("cli"), files.of("client", "mars"), strangers.of("client")):
        assert is_refused(files.api(4647, identity, headers), *heartbeat), identity
    assert is_refused(Api("http://127.0.0.1:4647", headers), *heartbeat)

    node = start_node(wait=False)
    node.process.wait_until(lambda: re.search(r"WARN.*127\.0\.0\.1:4647", node.log))
    assert [each["Name"] for each in muster.api.get("/v1/nodes")] == ["muster"]


def test_a_clients_certificate_cannot_pose_as_a_server(muster, files):
    muster.start(files.config("client"), wait=False)
    wait_for(lambda: "does not name server.global.nomad" in muster.log)

    # Any other program would not be so honest.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*files.of("client"))
    with socket.create_server(("127.0.0.1", 4647)) as listener:
        listener.settimeout(60)
        node = start_node(files.config("client"), wait=False)
        while "hostname mismatch" not in node.log:
            connection, _ = listener.accept()
            with pytest.raises(OSError):
                context.wrap_socket(connection, server_side=True)


def test_sighup_takes_new_certificates_and_survives_bad_ones(muster, files, tmp_path):
    muster.api = files.api(4646)
    muster.start(files.config("server"))
    config = next(path for path in muster.directory.glob("config-*") if "tls {" in path.read_text())
    renewed = Files(muster, tmp_path / "renewed")

    def reload(text, outcome):
        config.write_text(text)
        muster.process.popen.send_signal(signal.SIGHUP)
        wait_for(lambda: outcome in muster.log)

    reload(renewed.config("server", key_file=files.of("server")[1]), "does not belong")
    reload(renewed.config("server", http=False), "takes a restart")
    assert muster.api.get("/v1/nodes") and is_refused(renewed.api(4646))

    reload(renewed.config("server", verify_https_client=True), "reloaded TLS")
    assert is_refused(muster.api) and is_refused(renewed.api(4646))
    muster.api = renewed.api(4646, renewed.of("cli"))
    start_node(renewed.config("client"))
    muster.run(job(task("main", shell("exec sleep 600")), kind="system"))
    muster.wait_for_allocations("job", 2)


def test_nomads_own_certificates_work_with_chosen_versions_and_suites(muster, tmp_path):
    files = Files(Nomad(), tmp_path / "nomads")

    def negotiated(version, suites="DEFAULT"):
        context = files.api(4646).tls
        context.maximum_version = version
        context.set_ciphers(suites)
        with context.wrap_socket(
            socket.create_connection(("127.0.0.1", 4646)), server_hostname="localhost"
        ) as peer:
            return peer.cipher()[0]

    muster.api = files.api(4646)
    muster.start(files.config("server", tls_cipher_suites="TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305"))
    assert negotiated(ssl.TLSVersion.TLSv1_2) == "ECDHE-ECDSA-CHACHA20-POLY1305"
    with pytest.raises(OSError):
        negotiated(ssl.TLSVersion.TLSv1_2, "AESGCM")

    # muster's command can go on with Nomad's authority.
    muster.cli("tls", "cert", "create", "-server", "-region=moon", cwd=files.directory)
    certificate, key = files.of("server", "moon")
    muster.stop()
    muster.start(
        'region = "moon"',
        files.config("server", cert_file=certificate, key_file=key, tls_min_version="tls13"),
    )
    with pytest.raises(OSError):
        negotiated(ssl.TLSVersion.TLSv1_2)


def test_another_address_needs_both_protections(muster, files):
    def problems(*configs):
        base = 'data_dir = "/srv/muster"\nbind_addr = "0.0.0.0"\nserver { enabled = true }\n'
        result = muster.cli(
            "config", "validate", muster.write(base + "".join(configs), "{}.hcl"), check=False
        )
        assert (result.returncode == 0) == ("error:" not in result.stderr)
        return re.findall(r"error: .*?(acl \{|tls \{|cert_file)", result.stderr)

    assert problems() == ["acl {", "tls {"]
    assert problems(ACLS) == ["tls {"]
    assert problems(files.config("server")) == ["acl {"]
    assert problems(ACLS, files.config("server", key_file="")) == ["cert_file"]
    assert problems(ACLS, files.config("server")) == problems("allow_unauthenticated = true") == []

    trusting = Muster("trusting").start(ACLS, "allow_unauthenticated = true", wait=False)
    trusting.process.wait_until(lambda: trusting.api.request("GET", "/v1/jobs").status == 403)

    key = files.directory / "nomad-agent-ca-key.pem"
    before = key.read_text()
    assert "exists" in muster.cli("tls", "ca", "create", cwd=files.directory, check=False).stderr
    assert key.read_text() == before and key.stat().st_mode & 0o777 == 0o600
