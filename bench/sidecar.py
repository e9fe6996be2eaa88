"""muster-proxy against `consul connect proxy`: a pair of each, on real Consul's CA, with the same traffic.

Both pairs run in bridged groups, so their packets take the same way. Only the proxies' own CPU time and
memory count, not that of the agents behind them.
"""

import json
import re
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from harness import Consul, Muster, wait_for
from harness.host import run_on_host
from harness.mesh import HOST_ADDRESS, give_host_an_address, register_with_sidecar
from runner import Comparison
from runner.usage import cpu_seconds, host_processes, memory_megabytes

MEGABYTES = 1500
CONNECTIONS = 2000
SINK_PORT, UPSTREAM_PORT = 8080, 9191
CHUNK = bytes(1 << 20)

Address = tuple[str, int]
Figures = tuple[float, float, float]

JOB = """
job "{name}" {{
  group "{name}" {{
    network {{
      mode = "bridge"
      port "public" {{
        static = {port}
        to     = {port}
      }}
    }}
    {service}
    task "main" {{
      driver = "raw_exec"
      config {{
        command = "{command}"
        args    = {arguments}
      }}
    }}
  }}
}}
"""
SERVICE = """service {{
  name = "{name}"
  port = "{port}"
  connect {{
    sidecar_service {{
      port = "public"
      proxy {{
        local_service_address = "{address}"
        upstreams {{
          destination_name   = "api"
          local_bind_port    = {upstream}
          local_bind_address = "0.0.0.0"
        }}
      }}
    }}
  }}
}}"""
PUBLIC_PORTS = {"api": 19000, "web": 19001}


def start_sink() -> None:
    """It reads a length and then that many bytes, and answers with one byte."""

    def serve(listener: socket.socket) -> None:
        space = bytearray(len(CHUNK))
        while True:
            with listener.accept()[0] as connection, suppress(OSError):
                left = int.from_bytes(connection.recv(8, socket.MSG_WAITALL), "big")
                while left > 0 and (got := connection.recv_into(space)):
                    left -= got
                connection.sendall(b"!")

    threading.Thread(
        target=serve, args=(socket.create_server((HOST_ADDRESS, SINK_PORT)),), daemon=True
    ).start()


def send(door: Address, megabytes: int) -> bool:
    with socket.create_connection(door, timeout=60) as connection:
        connection.sendall((megabytes * len(CHUNK)).to_bytes(8, "big"))
        for _ in range(megabytes):
            connection.sendall(CHUNK)
        return connection.recv(1) == b"!"


def find_proxies() -> list[int]:
    commands = {pid: Path(f"/proc/{pid}/cmdline").read_bytes() for pid in host_processes()}
    return [pid for pid, command in commands.items() if re.search(rb"muster-proxy|connect\0proxy", command)]


def measure(door: Address) -> Figures:
    def cpu_for(work: Callable[[], bool]) -> float:
        before = cpu_seconds(pids)
        assert work(), "the sink did not get everything"
        return cpu_seconds(pids) - before

    wait_for(lambda: send(door, 0), "the mesh")
    pids = find_proxies()
    assert len(pids) == 2
    for_bytes = cpu_for(lambda: send(door, MEGABYTES))
    for_connections = cpu_for(lambda: all(send(door, 0) for _ in range(CONNECTIONS)))
    return MEGABYTES / for_bytes, CONNECTIONS / for_connections, memory_megabytes(pids) / len(pids)


def start_ours(muster: Muster, _consul: Consul, name: str, port: int) -> None:
    service = SERVICE.format(name=name, port=SINK_PORT, address=HOST_ADDRESS, upstream=UPSTREAM_PORT)
    muster.run(JOB.format(name=name, port=port, service=service, command="/bin/sleep", arguments="[1000]"))


def start_peer(muster: Muster, consul: Consul, name: str, port: int) -> None:
    upstream = {"DestinationName": "api", "LocalBindPort": UPSTREAM_PORT, "LocalBindAddress": "0.0.0.0"}
    proxy = {"LocalServiceAddress": HOST_ADDRESS, "Upstreams": [upstream]}
    register_with_sidecar(consul.api, name, SINK_PORT, port, **proxy)
    arguments = json.dumps(["connect", "proxy", f"-http-addr={HOST_ADDRESS}:8500", "-sidecar-for", name])
    muster.run(JOB.format(name=name, port=port, service="", command=consul.program, arguments=arguments))


def measure_pair(start: Callable[[Muster, Consul, str, int], None]) -> Figures:
    muster, network = Muster(), give_host_an_address()
    consul = Consul(bind_addr=HOST_ADDRESS, client_addr=f"127.0.0.1 {HOST_ADDRESS}")
    muster.start(network, consul.config)
    start_sink()
    for name, port in PUBLIC_PORTS.items():
        start(muster, consul, name, port)
        [allocation] = muster.wait_for_allocations(name)
    address = muster.api.get(f"/v1/allocation/{allocation['ID']}")["NetworkStatus"]["Address"]
    return measure((address, UPSTREAM_PORT))


def compare() -> list[Comparison]:
    ours, peer = (run_on_host(partial(measure_pair, each), timeout=600) for each in (start_ours, start_peer))
    return [
        Comparison("sidecar: bytes per CPU second", "MB", ours[0], peer[0], target=1.5, more_is_better=True),
        Comparison(
            "sidecar: connections per CPU second", "", ours[1], peer[1], target=1.5, more_is_better=True
        ),
        Comparison("sidecar: memory", "MB", ours[2], peer[2], target=10),
    ]
