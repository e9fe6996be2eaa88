"""The Connect mesh: muster-proxy, on real Consul's CA and intentions and on the built-in catalog's."""

import hashlib
import json
import os
import re
import signal
import socket
import subprocess
import threading
import time
from contextlib import closing, suppress
from pathlib import Path

import pytest

from harness import Api, Consul, Process, shared, stays, wait_for
from harness.certificates import Authority
from harness.mesh import (
    HOST_ADDRESS,
    context_of_service,
    context_with,
    give_host_an_address,
    register_with_sidecar,
)
from harness.paths import find_program
from service_jobs import (
    assert_at_rest,
    assert_never_left,
    block,
    check,
    command,
    grpc_server,
    http_check,
    job,
    service,
    task,
)

REQUEST = b"GET / HTTP/1.0\r\n\r\n"


@pytest.fixture
def host():
    return give_host_an_address()


def upstream(name, port):
    """Open to the test, which is outside the group's network."""
    return block(
        "upstreams",
        f'destination_name = "{name}"',
        f"local_bind_port = {port}",
        'local_bind_address = "0.0.0.0"',
    )


def meshed(name, driver, *proxy, checks=(), ports=(), count=1):
    quick = block("sidecar_task", 'shutdown_delay = "0s"', block("env", 'FROM_THE_JOB = "1"'))
    connect = block("connect", block("sidecar_service", block("proxy", *proxy)), quick)
    network = block("network", 'mode = "bridge"', *ports)
    return job(name, network, service(name, connect, *checks, port="8080"), task(name, driver), count=count)


def address_of(muster, name):
    [allocation] = muster.wait_for_allocations(name)
    return muster.api.get(f"/v1/allocation/{allocation['ID']}")["NetworkStatus"]["Address"]


def ask(address, context=None):
    """The reply's body, which names the allocation that answered; or "" if the connection was refused."""
    with suppress(OSError), socket.create_connection(address, timeout=15) as plain:
        with closing(context.wrap_socket(plain) if context else plain) as connection:
            connection.sendall(REQUEST)
            return connection.makefile("rb").read().partition(b"\r\n\r\n")[2].decode()
    return ""


def is_proxy(process):
    with suppress(OSError):
        return (process / "exe").readlink().name == "muster-proxy"
    return False


def consul_cli(*arguments):
    subprocess.run([find_program("consul"), *arguments], check=True, capture_output=True)


def test_two_jobs_talk_through_their_sidecars(muster, registry, app, host):
    muster.start(registry.config, host)
    muster.run(meshed("api", app.driver("--port", 8080, "--address", "127.0.0.1"), count=2))
    metrics = block("config", 'envoy_prometheus_bind_addr = "0.0.0.0:9102"')
    says = command("/bin/sh", "-c", "echo $NOMAD_UPSTREAM_ADDR_api; exec sleep 1000")
    muster.run(meshed("web", says, upstream("api", 9191), metrics))
    backends = {allocation["ID"] for allocation in muster.wait_for_allocations("api", 2)}
    web = address_of(muster, "web")
    door = (web, 9191)
    wait_for(lambda: {ask(door) for _ in range(4)} == backends, "both instances to answer")
    [allocation] = muster.allocations("web")
    assert muster.task_log(allocation, "web") == "0.0.0.0:9191\n"

    proxies = [each for each in Path("/proc").glob("[0-9]*") if is_proxy(each)]
    assert [b"FROM_THE_JOB" in (each / "environ").read_bytes() for each in proxies] == [False] * 3

    # Nobody gets in without a certificate of this mesh.
    sidecar = registry.instances("api-sidecar-proxy")[0]["Service"]
    public = (sidecar["Address"], sidecar["Port"])
    name = registry.api.get("/v1/agent/connect/ca/leaf/web")["ServiceURI"]
    assert ask(public, context_of_service(registry.api, "web")) in backends
    assert ask(public, context_with(*Authority().issue("web", f"URI:{name}"))) == ""
    assert ask(public) == ""

    consul_cli("intention", "create", "-deny", "web", "api")
    wait_for(lambda: [ask(door) for _ in range(4)] == [""] * 4, "the denial")
    assert ask(public, context_of_service(registry.api, "other")) in backends
    consul_cli("intention", "create", "-deny", "*", "api")
    consul_cli("intention", "create", "-allow", "-replace", "web", "api")
    wait_for(lambda: {ask(door) for _ in range(4)} == backends, "the exception")
    assert ask(public, context_of_service(registry.api, "other")) == ""

    text = Api(f"http://{web}:9102").succeed("GET", "/metrics").text
    assert 'muster_proxy_upstream_instances{listener="upstream",port="9191",service="api"} 2' in text
    assert re.search(r'connections_total{listener="upstream".*result="carried"} [1-9]', text)

    # It carries on without the agent, and hears from the next one.
    muster.kill()
    assert {ask(door) for _ in range(4)} == backends
    muster.restart()
    stays(lambda: ask(door) in backends, 2, "the upstream")
    muster.stop_job("api")
    wait_for(
        lambda: 'service="api"} 0'
        in Api(f"http://{web}:9102").succeed("GET", "/metrics").text.split("upstream_instances")[-1]
    )
    registry.wait_for_instances("api-sidecar-proxy", 0, passing=False)


def echo_server(port):
    def echo(connection):
        with connection:
            while data := connection.recv(1 << 16):
                connection.sendall(data)

    def serve(listener):
        while True:
            threading.Thread(target=echo, args=(listener.accept()[0],), daemon=True).start()

    threading.Thread(target=serve, args=(socket.create_server(("127.0.0.1", port)),), daemon=True).start()


def echoes(connection, size):
    """Reads late, so that every buffer on the way fills up."""
    data = os.urandom(size)
    threading.Thread(target=connection.sendall, args=(data,), daemon=True).start()
    time.sleep(0.3 if size > 1000 else 0)
    return hashlib.sha256(connection.makefile("rb").read(size)).digest() == hashlib.sha256(data).digest()


def test_it_works_with_consuls_own_proxy_and_through_a_change_of_root(muster, app, host):
    consul = Consul(bind_addr=HOST_ADDRESS)
    muster.start(consul.config, host)
    muster.run(
        meshed("ours", app.driver("--port", 8080), upstream("theirs", 9191), upstream("impostor", 9192))
    )
    echo_server(8081)
    register_with_sidecar(
        consul.api, "theirs", 8081, 21001, Upstreams=[{"DestinationName": "ours", "LocalBindPort": 9193}]
    )
    Process("their-proxy", [consul.program, "connect", "proxy", "-sidecar-for", "theirs"])
    impostor = {"Kind": "connect-proxy", "Proxy": {"DestinationServiceName": "impostor"}}
    consul.register(Name="impostor-proxy", Address=HOST_ADDRESS, Port=21001, **impostor)
    ours = address_of(muster, "ours")
    [allocation] = muster.allocations("ours")
    wait_for(lambda: ask(("127.0.0.1", 9193)) == allocation["ID"], "Consul's proxy to reach ours")

    lasting = socket.create_connection((ours, 9191), timeout=30)
    assert echoes(lasting, 20_000_000)
    assert ask((ours, 9192)) == ""

    def log():
        return muster.task_log(allocation, "connect-proxy-ours", "stderr")

    wait_for(lambda: 'its certificate is for "theirs"' in log(), "the impostor to be named")
    key = subprocess.check_output(
        [find_program("openssl"), "ecparam", "-name", "prime256v1", "-genkey", "-noout"], text=True
    )
    leaf = consul.api.get("/v1/agent/connect/ca/leaf/ours")["SerialNumber"]
    configuration = consul.api.get("/v1/connect/ca/configuration")
    consul.api.put(
        "/v1/connect/ca/configuration",
        {"Provider": "consul", "Config": configuration["Config"] | {"PrivateKey": key}},
    )
    wait_for(
        lambda: consul.api.get("/v1/agent/connect/ca/leaf/ours")["SerialNumber"] != leaf, "a new certificate"
    )
    wait_for(lambda: log().count("the certificate is valid") >= 2, "the renewal")
    assert echoes(lasting, 100)
    assert ask(("127.0.0.1", 9193)) == allocation["ID"]
    assert echoes(socket.create_connection((ours, 9191), timeout=30), 100)


def test_a_mesh_that_denies_by_default(muster, app, host):
    consul = Consul(acl=True)
    muster.start(consul.config, host)
    muster.run(meshed("api", app.driver("--port", 8080)))
    [allocation] = muster.wait_for_allocations("api")
    [entry] = consul.wait_for_instances("api-sidecar-proxy")
    public = entry["Service"]["Address"], entry["Service"]["Port"]
    web = context_of_service(consul.api, "web")
    assert ask(public, web) == ""
    consul.api.post(
        "/v1/connect/intentions", {"SourceName": "web", "DestinationName": "api", "Action": "allow"}
    )
    wait_for(lambda: ask(public, web) == allocation["ID"], "the intention")


def test_only_exposed_paths_are_open_to_checks(muster, registry, app, host, tmp_path):
    grpc = pytest.importorskip("grpc")
    health = "/grpc.health.v1.Health/"
    path = block(
        "path",
        f'path = "{health}Check"',
        'protocol = "http2"',
        "local_path_port = 8080",
        'listener_port = "probe"',
    )
    ports = ['port "probe" { to = -1 }']
    muster.start(registry.config, host)
    exposed = http_check('name = "alive"', "expose = true", 'port = "probe"', path="/health")
    muster.run(
        meshed("web", app.driver("--port", 8080, "--address", "127.0.0.1"), checks=[exposed], ports=ports)
    )
    muster.run(
        meshed(
            "rpc",
            grpc_server(8080, tmp_path / "never"),
            block("expose", path),
            checks=[check("grpc", 'port = "probe"')],
            ports=ports,
        )
    )

    def probe_address(name):
        registry.wait_for_instances(name)
        [allocation] = muster.wait_for_allocations(name)
        given = muster.api.get(f"/v1/allocation/{allocation['ID']}")["AllocatedResources"]["Shared"]["Ports"]
        return next(f"{HOST_ADDRESS}:{port['Value']}" for port in given if port["Label"] == "probe")

    web = Api(f"http://{probe_address('web')}")
    paths = "/health", "/health?full", "/", "/health/../private", "/healthy"
    assert [web.request("GET", each).status for each in paths] == [200, 200, 404, 404, 404]
    with grpc.insecure_channel(probe_address("rpc"), [("grpc.enable_http_proxy", 0)]) as channel:
        assert channel.unary_unary(f"{health}Check")(b"", timeout=30) == b"\x08\x01"
        with pytest.raises(grpc.RpcError):
            channel.unary_unary(f"{health}Private")(b"", timeout=30)


def test_a_native_task_reaches_the_catalog_from_its_own_network(muster, registry, host):
    asks = command(
        "/bin/sh",
        "-c",
        f"until {find_program('consul')} catalog services; do sleep 0.2; done; exec sleep 1000",
    )
    network = block("network", 'mode = "bridge"', 'port "http" {}')
    muster.start(registry.config, host)
    muster.run(
        job("native", network, service("native", block("connect", "native = true")), task("native", asks))
    )
    [allocation] = muster.wait_for_allocations("native")
    [entry] = wait_for(lambda: registry.api.get("/v1/health/connect/native"), "the entry")
    assert entry["Service"]["Connect"] == {"Native": True}
    wait_for(lambda: "consul" in muster.task_log(allocation, "native"), "the task's answer")


def test_the_report_of_a_sidecar_that_inherits_tags(muster, registry, docker, host):
    docker.images.publish("hashicorpnomad/counter-api:v3", command=["/app", "--port", "9001"])
    muster.start(registry.config, host)
    report = muster.parse(shared("jobs/reports/sidecar-tags.nomad").read_text())
    muster.submit(report)
    names = "count-api", "count-api-sidecar-proxy"
    for name in names:
        assert registry.wait_for_instances(name)[0]["Service"]["Tags"] == ["foo"]
    muster.wait_for_allocations("simple")
    watchers = [registry.watch(name) for name in names]
    assert_at_rest(registry, 4)

    report["TaskGroups"][0]["Services"][0]["Tags"] = ["bar"]
    muster.submit(report)
    for watcher in watchers:
        wait_for(lambda watcher=watcher: watcher.answers[-1].entries[0]["Service"]["Tags"] == ["bar"])
    assert_at_rest(registry, 2)
    for watcher in watchers:
        assert_never_left(watcher)
    if registry.is_consul:
        assert len(registry.proxy.writes) == 2


@pytest.mark.timeout(300)
def test_the_report_of_a_group_check_that_lost_its_grace(muster, registry, docker, app, host):
    """Its second start listens after 28 of its 30 s, which is over 43 s after the crash."""
    script = """#!/bin/sh
        test -e /alloc/ran && delay=28
        touch /alloc/ran
        exec /app --port 80 --listen-delay ${delay:-0}
    """
    docker.images.publish("the-image:123abc", command=["/start"], files={"/start": script})
    volumes = block('plugin "docker"', block("config", block("volumes", "enabled = true")))
    muster.start(registry.config, host, volumes, 'datacenter = "dev"')
    muster.run(meshed("backend-app", app.driver("--port", 8080)))
    muster.submit(json.loads(shared("jobs/reports/group-grace.json").read_text()))
    registry.wait_for_instances("application")
    [allocation] = muster.wait_for_allocations("application")
    [backend] = muster.wait_for_allocations("backend-app")

    [container] = [each for each in docker.containers() if each["Config"]["Image"] == "the-image:123abc"]
    fetch = ["docker", "exec", container["Id"], "wget", "-qO-", "http://127.0.0.1:13370/"]
    wait_for(
        lambda: subprocess.run(fetch, capture_output=True, text=True).stdout == backend["ID"], interval=1
    )

    os.kill(container["State"]["Pid"], signal.SIGKILL)
    registry.wait_for_instances("application", 0)
    registry.wait_for_instances("application", timeout=120)
    assert muster.task_state(allocation, "application")["Restarts"] == 1
    assert muster.task_events(allocation, "application", "Restart Signaled") == []
