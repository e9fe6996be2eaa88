"""The built-in certificate authority and intentions, used by Consul's own proxy and commands."""

import socket
import subprocess

from builtin_catalog import BUILTIN, REGISTER, consul_cli, start_second_node

from harness import Api, Catalog, Process, wait_for
from harness.catalog import Watcher
from harness.paths import find_program

ROOTS = "/v1/agent/connect/ca/roots"


def test_consuls_own_proxies_connect_until_an_intention_denies_it(muster, app):
    muster.start(BUILTIN)
    catalog = Catalog()
    Process("app", [app.path, "--log", app.log_path, "--port", "9000"])
    upstreams = [{"DestinationName": "db", "LocalBindPort": 9100}]
    quick = {"TCP": "127.0.0.1:21000", "Interval": "1s"}
    catalog.api.put(REGISTER, {"Name": "db", "Port": 9000, "Connect": {"SidecarService": {"Check": quick}}})
    catalog.api.put(
        REGISTER, {"Name": "web", "Connect": {"SidecarService": {"Proxy": {"Upstreams": upstreams}}}}
    )
    for service in ("db", "web"):
        Process(f"proxy-{service}", [find_program("consul"), "connect", "proxy", "-sidecar-for", service])

    def connects():
        try:
            return Api("http://127.0.0.1:9100").request("GET", "/").status == 200
        except (ConnectionError, socket.timeout):
            return False

    wait_for(connects, "a request to pass through both proxies")
    consul_cli("intention", "create", "-deny", "*", "*")
    assert not connects()
    assert muster.cli("intention", "check", "web", "db", check=False).returncode == 1
    muster.cli("intention", "create", "-meta", "why=orders", "web", "db")
    assert connects()
    assert consul_cli("intention", "check", "web", "db") == "Allowed\n"
    assert "orders" in consul_cli("intention", "get", "web", "db")
    assert consul_cli("intention", "match", "db").splitlines() == [
        "web => db (allow)",
        "* => * (deny)",
    ]

    assert "-replace" in muster.cli("intention", "create", "-deny", "web", "db", check=False).stderr
    consul_cli("intention", "create", "-deny", "-replace", "web", "db")
    assert not connects()
    assert muster.cli("intention", "list").stdout.splitlines()[1].split()[:4] == ["web", "db", "deny", "9"]
    muster.cli("intention", "delete", "web", "db")
    consul_cli("intention", "delete", "*", "*")
    assert connects()


def test_certificates_are_renewed_and_the_authority_outlives_a_restart(muster, tmp_path):
    muster.start(BUILTIN, 'catalog {\n leaf_cert_ttl = "10s"\n}')
    _, second = start_second_node()
    leaves = Watcher(second.api, "/v1/agent/connect/ca/leaf/web?")
    roots = Catalog().api.get(ROOTS)
    wait_for(lambda: len(leaves.answers) >= 2, "a renewal")
    first, renewed = (answer.entries for answer in leaves.answers[:2])
    assert (
        first["PrivateKeyPEM"] != renewed["PrivateKeyPEM"] and first["ValidBefore"] < renewed["ValidBefore"]
    )
    assert renewed["ServiceURI"] == f"spiffe://{roots['TrustDomain']}/ns/default/dc/dc1/svc/web"

    muster.restart()
    assert Catalog().api.get(ROOTS) == second.api.get(ROOTS) == roots
    (tmp_path / "root.pem").write_text(roots["Roots"][0]["RootCert"])
    leaf = Catalog().api.get("/v1/agent/connect/ca/leaf/odd,%20name")
    assert leaf["ServiceURI"].endswith("/svc/odd%2C%20name")
    verify = ["openssl", "verify", "-x509_strict", "-no_check_time", "-CAfile", tmp_path / "root.pem"]
    for purpose in ("sslclient", "sslserver"):
        subprocess.run([*verify, "-purpose", purpose], input=leaf["CertPEM"], text=True, check=True)

    stored = b"".join(path.read_bytes() for path in muster.data_dir.glob("server/muster.db*"))
    assert b"BEGIN CERTIFICATE" in stored
    assert b"PRIVATE KEY" not in stored and b"LS0tLS1CRUdJTi" not in stored  # "-----BEGIN" in base64.
    assert "PRIVATE KEY" not in muster.log
