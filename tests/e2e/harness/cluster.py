"""Several hosts on one bridge, with etcd members, servers and nodes on them, and partitions between them."""

import base64
import ctypes
import json
import shutil
import signal
import subprocess
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from .agent import Agent, Muster
from .api import Api
from .catalog import Catalog
from .host import CLONE_NEWNET, require_root
from .paths import find_program, scratch
from .process import Process
from .waiting import wait_for

BRIDGE, SUBNET = "br0", "10.77.0"

CONFIG = """
bind_addr             = "0.0.0.0"
allow_unauthenticated = true
advertise {{
  http = "{ip}"
  rpc  = "{ip}"
}}
client {{
  network_interface = "eth0"
}}
"""


def _ip(*commands: str, namespace: str = "") -> None:
    where = ["-n", namespace] if namespace else []
    subprocess.run(
        [find_program("ip"), *where, "-batch", "-"], input="\n".join(commands), text=True, check=True
    )


class Host:
    """A network namespace at 10.77.0.`number`. The test itself is at .254, and is never cut off."""

    def __init__(self, number: int) -> None:
        require_root("several hosts")
        self.ip = f"{SUBNET}.{number}"
        self.name = f"host{number}"
        if not Path("/sys/class/net", BRIDGE).exists():
            _ip(
                f"link add {BRIDGE} type bridge",
                f"addr add {SUBNET}.254/24 dev {BRIDGE}",
                f"link set {BRIDGE} up",
            )
        _ip(
            f"netns add {self.name}",
            f"link add v{number} type veth peer name eth0 netns {self.name}",
            f"link set v{number} master {BRIDGE} up",
        )
        _ip(f"addr add {self.ip}/24 dev eth0", "link set eth0 up", "link set lo up", namespace=self.name)

    @contextmanager
    def entered(self) -> Iterator[None]:
        """Processes and sockets that this thread makes meanwhile are on the host."""
        libc = ctypes.CDLL(None, use_errno=True)
        with open("/proc/thread-self/ns/net") as home, open(f"/run/netns/{self.name}") as away:
            assert libc.setns(away.fileno(), CLONE_NEWNET) == 0
            try:
                yield
            finally:
                libc.setns(home.fileno(), CLONE_NEWNET)

    def cut_off(self, others: Iterable["Host"] | None = None) -> None:
        """Drops, in silence, all packets to and from those hosts, or all hosts."""
        peers = ",".join(host.ip for host in others) if others else f"{SUBNET}.1-{SUBNET}.253"
        self._nft(
            f"table inet cut {{\n"
            f"chain i {{ type filter hook input priority 0; iif eth0 ip saddr {{ {peers} }} drop; }}\n"
            f"chain o {{ type filter hook output priority 0; oif eth0 ip daddr {{ {peers} }} drop; }}\n}}"
        )

    def refuse_connections(self) -> None:
        """As a firewall would: it can still make its own."""
        rule = f"iif eth0 ip saddr != {SUBNET}.254 tcp flags & (syn | ack) == syn drop"
        self._nft(f"table inet cut {{\nchain i {{ type filter hook input priority 0; {rule}; }}\n}}")

    def heal(self) -> None:
        self._nft("table inet cut\ndelete table inet cut")

    def _nft(self, rules: str) -> None:
        with self.entered():
            subprocess.run([find_program("nft"), "-f", "-"], input=rules + "\n", text=True, check=True)


class EtcdMember:
    def __init__(self, host: Host, hosts: Sequence[Host], flags: Sequence[str], scheme: str) -> None:
        self.host = host
        self.name = f"etcd-{host.name}"
        self.api = Api(f"{scheme}://{host.ip}:2379")
        self.data_dir = scratch(self.name) / "data"
        self._command = [
            find_program("etcd"),
            f"--name={host.name}",
            f"--data-dir={self.data_dir}",
            f"--listen-client-urls={self.api.url}",
            f"--advertise-client-urls={self.api.url}",
            f"--listen-peer-urls=http://{host.ip}:2380",
            f"--initial-advertise-peer-urls=http://{host.ip}:2380",
            "--initial-cluster=" + ",".join(f"{each.name}=http://{each.ip}:2380" for each in hosts),
            *flags,
        ]

    def start(self) -> None:
        with self.host.entered():
            self.process = Process(self.name, self._command)

    def kill(self) -> None:
        self.process.kill()

    def wipe(self) -> None:
        shutil.rmtree(self.data_dir)


class Etcd:
    """Not yet started. Its members are on hosts 1, 2 and so on."""

    def __init__(self, members: int = 1, *flags: str, scheme: str = "http") -> None:
        hosts = [Host(number + 1) for number in range(members)]
        self.members = [EtcdMember(host, hosts, flags, scheme) for host in hosts]
        self.settings: list[str] = []  # For every server's `etcd` block.

    def start(self) -> None:
        for member in self.members:
            member.start()

    def kill(self) -> None:
        for member in self.members:
            member.kill()

    def config(self, *settings: str) -> str:
        endpoints = json.dumps([member.api.url for member in self.members])
        return (
            "server {\netcd {\n"
            + "\n".join([f"endpoints = {endpoints}", *self.settings, *settings])
            + "\n}\n}\n"
        )

    def call(self, path: str, **body: object) -> Any:
        """Text is sent as base64, as the gateway wants keys and values."""
        encoded = {
            name: base64.b64encode(value.encode()).decode() if isinstance(value, str) else value
            for name, value in body.items()
        }
        return self.members[0].api.post(f"/v3/{path}", encoded)

    def dump(self, prefix: str) -> str:
        """All values under a prefix that ends with a slash."""
        pairs = self.call("kv/range", key=prefix, range_end=prefix[:-1] + "0").get("kvs", [])
        return "\n".join(base64.b64decode(pair["value"]).decode() for pair in pairs)

    def revision(self) -> int:
        return int(self.call("kv/range", key="none")["header"]["revision"])


class Machine(Muster):
    """An agent on a host of its own, on the default ports."""

    def __init__(self, name: str, host_number: int) -> None:
        super().__init__(name)
        self.host = Host(host_number)
        self.rpc = f"{self.host.ip}:4647"
        self.api = Api(f"http://{self.host.ip}:4646")
        self.catalog = Catalog(Api(f"http://{self.host.ip}:8500"))
        self.cli_env = {"NOMAD_ADDR": self.api.url}
        self.key_file = self.data_dir / "server" / "muster.key"

    def start_server(self, *configs: str, node: bool = False) -> None:
        """Does not wait."""
        role = f"client {{\nenabled = {json.dumps(node)}\n}}"
        self.start(CONFIG.format(ip=self.host.ip), role, *configs, wait=False)

    def node_configs(self, *client_settings: str) -> list[str]:
        client = "\n".join(["client {", *client_settings, "}"])
        return [CONFIG.format(ip=self.host.ip), "server {\nenabled = false\n}", client]

    def start_node(self, servers: Sequence["Machine"], *configs: str) -> None:
        """Does not wait."""
        addresses = json.dumps([server.rpc for server in servers])
        self.start(*configs, *self.node_configs(f"servers = {addresses}"), wait=False)

    def start_with(
        self, *arguments: str | Path, env: Mapping[str, str] | None = None, wait: bool = True
    ) -> Agent:
        with self.host.entered():
            return super().start_with(*arguments, env=env, wait=wait)

    def take_key_of(self, other: "Machine") -> None:
        self.key_file.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(other.key_file, self.key_file)

    def is_ready(self) -> bool:
        return bool(self.api.get("/v1/agent/health"))

    def is_leader(self) -> bool:
        return bool(self.api.get("/v1/agent/self")["stats"]["nomad"]["leader"] == "true")

    def pause(self) -> None:
        self.process.popen.send_signal(signal.SIGSTOP)

    def resume(self) -> None:
        self.process.popen.send_signal(signal.SIGCONT)


class Cluster:
    """Not yet started. Servers s1, s2 ... are on hosts 11 and up, and nodes n1, n2 ... on 21 and up."""

    def __init__(self, servers: int = 3, nodes: int = 0, etcd: Etcd | None = None) -> None:
        self.etcd = etcd or Etcd()
        self.servers = [Machine(f"s{number}", 10 + number) for number in range(1, servers + 1)]
        self.nodes = [Machine(f"n{number}", 20 + number) for number in range(1, nodes + 1)]

    def start(self, *configs: str) -> "Cluster":
        """Each of `configs` is for every agent. Returns when all have joined."""
        self.etcd.start()
        self.start_servers(*configs)
        for node in self.nodes:
            node.start_node(self.servers, *configs)
        return self.wait()

    def start_servers(self, *configs: str, node: bool = False) -> None:
        """As the guide has it: the first makes the key, and the others are given a copy."""
        first, *others = self.servers
        first.start_server(self.etcd.config(), *configs, node=node)
        first.process.wait_until(first.is_ready)
        for server in others:
            server.take_key_of(first)
            server.start_server(self.etcd.config(), *configs, node=node)

    def wait(self) -> "Cluster":
        for machine in self.servers + self.nodes:
            machine.process.wait_until(machine.is_ready)
        return self

    def leader(self, among: Sequence[Machine] | None = None) -> Machine:
        """Waits until these servers, or all, agree on one of themselves."""
        servers = among or self.servers

        def agreed() -> Machine:
            named = {server.api.get("/v1/status/leader") for server in servers}
            return [server for server in servers if named == {server.rpc}][0]

        return wait_for(agreed, "a leader")

    def followers(self, leader: Machine) -> list[Machine]:
        return [server for server in self.servers if server is not leader]
