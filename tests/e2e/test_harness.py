"""The harness itself, shown against real Nomad: what other tests rely on must be able to fail."""

import os
import socket
import time
from pathlib import Path

import pytest

from harness import Api, ApiError, Consul, Traefik, stays, wait_for

SERVICE = """
network {
  port "http" {}
}
service {
  name = "web"
  port = "http"
  check {
    type     = "http"
    path     = "/health"
    interval = "1s"
    timeout  = "1s"
  }
}
"""


def job(task, group=SERVICE):
    return f'job "web" {{\n group "web" {{\n {group}\n task "web" {{\n {task}\n }}\n }}\n }}'


def test_the_host_is_empty_and_has_only_loopback():
    assert [name for _, name in socket.if_nameindex()] == ["lo"]
    assert sorted(int(path.name) for path in Path("/proc").glob("[0-9]*")) == [1, os.getpid()]
    assert Path("/etc/resolv.conf").read_text() == "nameserver 127.0.0.1\n"


def test_waiting_fails_when_it_should():
    with pytest.raises(AssertionError, match="for a key; last saw KeyError"):
        wait_for(lambda: {}["key"], "a key", timeout=0.1)
    with pytest.raises(AssertionError, match="stopped holding"):
        stays(iter([True, False]).__next__, seconds=60)


def test_a_service_is_seen_from_outside(nomad, consul, proxy, app, tmp_path):
    nomad.start(proxy.config)
    watcher = consul.watch("web")
    sick = tmp_path / "sick"
    flags = ("--port", "${NOMAD_PORT_http}", "--fail-file", sick, "--lines", 2, "--exit-code", 3)
    nomad.run(job(app.driver(*flags, "--listen-delay", 0.5, "--exit-delay", 0.5)))

    (allocation,) = nomad.wait_for_allocations("web")
    assert watcher.wait_for(1).time > app.wait_for("listen").time >= app.wait_for("start").time + 0.5
    assert proxy.registrations[0].json()["Name"] == "web"
    assert nomad.task_log(allocation, "web") == "line 1\nline 2\n"
    assert allocation["ID"][:8] in nomad.cli("job", "status", "web").stdout
    traefik = Traefik()
    wait_for(lambda: traefik.get("web").text == allocation["ID"], "a route")

    sick.touch()
    watcher.wait_for(0)
    nomad.stop_job("web")
    assert nomad.wait_for_event(allocation, "web", "Terminated")["Details"]["exit_code"] == "3"
    assert app.wait_for("exit").time >= app.wait_for("signal").time + 0.5
    consul.wait_for_instances("web", 0, passing=False)
    assert proxy.removals


def test_the_proxy_misbehaves_on_request(consul, proxy):
    client = Api(f"http://{proxy.address}")
    proxy.refuse()
    with pytest.raises(ApiError, match="500"):
        client.put("/v1/agent/service/register", {"Name": "web"})
    assert client.get("/v1/agent/services") == {}

    proxy.delay(0.3)
    client.put("/v1/agent/service/register", {"Name": "web"})
    assert time.monotonic() - proxy.writes[-1].time >= 0.3
    assert [write.status for write in proxy.writes] == [500, 200]

    proxy.go_away()
    with pytest.raises(ConnectionRefusedError):
        client.get("/v1/agent/services")
    proxy.come_back()
    assert list(client.get("/v1/agent/services")) == ["web"]


def test_a_guarded_consul_keeps_its_entries_over_a_restart():
    consul = Consul(persistent=True, acl=True, tls=True)
    client = Api(consul.api.url, tls=consul.api.tls)
    assert client.request("PUT", "/v1/agent/service/register", {"Name": "web"}).status == 403

    client.headers["X-Consul-Token"] = consul.token
    client.put("/v1/agent/service/register", {"Name": "web"})
    consul.restart()
    assert list(consul.services()) == ["web"]


def test_docker_pulls_a_stand_in_slowly(nomad, docker):
    docker.images.publish("mysql:8.0.22", ["/app", "--port", "3306"], padding=1_000_000)
    docker.images.rate = 1_000_000
    nomad.start()
    wait_for(lambda: nomad.api.get("/v1/nodes")[0]["Drivers"]["docker"]["Healthy"], "the driver")
    nomad.run(job('driver = "docker"\n config { image = "mysql:8.0.22" }', group=""))

    (allocation,) = nomad.wait_for_allocations("web")
    pulling, started = (nomad.wait_for_event(allocation, "web", kind) for kind in ("Driver", "Started"))
    assert started["Time"] - pulling["Time"] > 1e9
    (container,) = docker.containers()
    in_container = Api(f"http://[{container['NetworkSettings']['GlobalIPv6Address']}]:3306")
    assert wait_for(lambda: in_container.request("GET", "/", timeout=5)).text == allocation["ID"]
