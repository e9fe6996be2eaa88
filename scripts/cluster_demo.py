"""cluster_demo.py MUSTER: the demo on etcd, three servers and three nodes, and then without the leader."""

import json
import subprocess
import sys
import time
from contextlib import ExitStack

from demo import DEFAULT_PORTS, INSTANCES, Demo, DemoError, perform, wait_until

SERVERS = ["server-1", "server-2", "server-3"]
NODES = ["node-1", "node-2", "node-3"]

AGENT = """
name     = "{name}"
data_dir = "{directory}/{name}"
ports {{
  http = {http}
  rpc  = {rpc}
}}
catalog {{
  http_port = {catalog}
  dns_port  = {dns}
}}
"""

SERVER = """
server {{
  enabled  = true
  key_file = "{directory}/muster.key"
  etcd {{
    endpoints = ["{etcd}"]
  }}
}}
"""

# The nodes share this machine's ports, so each has a range of its own.
NODE = """
client {{
  enabled           = true
  servers           = {servers}
  network_interface = "lo"
  min_dynamic_port  = {first_port}
  max_dynamic_port  = {last_port}
}}
plugin "raw_exec" {{
  config {{
    enabled = true
  }}
}}
"""


class ClusterDemo(Demo):
    """Everything is asked of the first node, which has the default ports."""

    wanted_ports = DEFAULT_PORTS | {
        port: 0
        for port in ["etcd", "etcd peer"]
        + [f"{name} {kind}" for name in SERVERS + NODES[1:] for kind in ("http", "rpc")]
    }

    def play(self, cleanup: ExitStack) -> None:
        print(f"\n1. Start etcd, {len(SERVERS)} servers and {len(NODES)} nodes.")
        self.agents: dict[str, "subprocess.Popen[bytes]"] = {}
        etcd = self.start_etcd(cleanup)
        for name in SERVERS:
            self.start(cleanup, name, SERVER.format(directory=self.directory, etcd=etcd))
        servers = json.dumps([self.rpc_address(name) for name in SERVERS])
        for number, name in enumerate(NODES):
            first = 20_000 + 1000 * number
            self.start(cleanup, name, NODE.format(servers=servers, first_port=first, last_port=first + 999))
        wait_until(self.has_formed, "the cluster")
        self.cli("server", "members")
        self.cli("node", "status")
        self.run_job(cleanup)
        self.edit_tag()
        self.kill_leader()

    def rpc_address(self, server: str) -> str:
        return f"127.0.0.1:{self.ports[f'{server} rpc']}"

    def start_etcd(self, cleanup: ExitStack) -> str:
        client, peer = (f"http://127.0.0.1:{self.ports[name]}" for name in ("etcd", "etcd peer"))
        flags = {
            "data-dir": self.directory / "etcd",
            "listen-client-urls": client,
            "advertise-client-urls": client,
            "listen-peer-urls": peer,
            "initial-advertise-peer-urls": peer,
            "initial-cluster": f"default={peer}",
        }
        self.launch(cleanup, "etcd", *(f"--{name}={value}" for name, value in flags.items()))
        return client

    def start(self, cleanup: ExitStack, name: str, role: str) -> None:
        ports = {
            kind: self.ports.get(kind if name == NODES[0] else f"{name} {kind}", 0) for kind in DEFAULT_PORTS
        }
        config = self.directory / f"{name}.hcl"
        config.write_text(AGENT.format(name=name, directory=self.directory, **ports) + role)
        self.agents[name] = self.launch(cleanup, self.muster, "agent", f"-config={config}")

    def has_formed(self) -> bool:
        for name, agent in self.agents.items():
            if agent.poll() is not None:
                raise DemoError(f"{name} exited")
        peers, nodes = (self.get("http", path)[0] for path in ("/v1/status/peers", "/v1/nodes"))
        return (len(peers), len(nodes)) == (len(SERVERS), len(NODES))

    def kill_leader(self) -> None:
        address = self.get("http", "/v1/status/leader")[0]
        leader = next(name for name in SERVERS if self.rpc_address(name) == address)
        print(f"\n4. Kill the leader, {leader}.")
        before = self.passing()[0], self.allocations()
        start = time.monotonic()
        self.agents[leader].kill()
        wait_until(lambda: self.get("http", "/v1/status/leader")[0] != address, "a new leader")
        seconds = time.monotonic() - start
        self.cli("server", "members")
        if (self.passing()[0], self.allocations()) != before:
            raise DemoError("an instance left the catalog, or was replaced")
        print(f"Another server led after {seconds:.1f} s, and all {INSTANCES} instances ran on.")


if __name__ == "__main__":
    sys.exit(perform(ClusterDemo, sys.argv[1], "\nFor real machines, see docs/clusters.md."))
