"""The built-in catalog and real Consul, each with 1,000 instances in 100 services.

Each is one server that stores its state, on a host of its own. Neither is a dev agent, since Consul's would
indent its JSON and log every request.
"""

import itertools
import resource
import select
import socket
import statistics
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from harness import Catalog, Consul, Muster, wait_for
from harness.host import run_on_host
from runner import Comparison, cpu_seconds, memory_megabytes

SERVICES = 100
INSTANCES_EACH = 10
WATCHERS = 1000
CHANGES = 3
CLIENTS = 8
LOAD_SECONDS = 2


@dataclass
class Figures:
    memory_mb: float
    health_rate: float
    distinct_health_rate: float
    address_rate: float
    srv_rate: float
    wake_ms: float


class HttpClient:
    """Keeps its connection, and lets many requests be under way from one thread."""

    def __init__(self) -> None:
        self.socket = socket.create_connection(("127.0.0.1", 8500), timeout=60)
        self.input = self.socket.makefile("rb")

    def send(self, path: str, method: str = "GET") -> None:
        self.socket.sendall(f"{method} {path} HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n".encode())

    def receive(self) -> bytes:
        assert self.input.readline().startswith(b"HTTP/1.1 200")
        lines = (line.lower().partition(b":") for line in iter(self.input.readline, b"\r\n"))
        headers = {name: value for name, _, value in lines}
        if b"content-length" in headers:
            return self.input.read(int(headers[b"content-length"]))
        chunks = []
        while size := int(self.input.readline(), 16):
            chunks.append(self.input.read(size + 2)[:-2])
        self.input.readline()
        return b"".join(chunks)


def dns_query(service: str, record_type: int) -> bytes:
    name = b"".join(bytes([len(label)]) + label.encode() for label in (service, "service", "consul", ""))
    edns = b"\0\0\x29\x10\0\0\0\0\0\0\0"  # Without it, Consul gives only three of the ten.
    return b"\0\1\1\0\0\1\0\0\0\0\0\1" + name + record_type.to_bytes(2, "big") + b"\0\1" + edns


def service_names() -> Iterator[str]:
    return itertools.cycle(f"service-{number}" for number in range(SERVICES))


class Trial:
    def __init__(self, pid: int) -> None:
        self.pids = [pid]
        self.catalog = Catalog()

    def measure(self) -> Figures:
        self.fill()
        health = self.health_rate(itertools.repeat(""))
        addresses, srv = self.dns_rate(1), self.dns_rate(33)
        memory = memory_megabytes(self.pids)
        distinct = self.health_rate(f"&unique={number}" for number in itertools.count())
        clients = [HttpClient() for _ in range(WATCHERS)]
        wake = statistics.median(self.time_change(clients, number) for number in range(CHANGES))
        return Figures(memory, health, distinct, addresses, srv, 1000 * wake)

    def fill(self) -> None:
        for service, instance in itertools.product(range(SERVICES), range(INSTANCES_EACH)):
            name = f"service-{service}"
            body = {
                "ID": f"{name}-{instance}",
                "Name": name,
                "Address": f"10.0.{service}.{instance + 1}",
                "Port": 8000 + instance,
                "Tags": ["http", "v1"],
                "Meta": {"team": "shop"},
                "Check": {"TTL": "1h", "Status": "passing"},
            }
            self.catalog.api.put("/v1/agent/service/register", body)
        wait_for(lambda: len(self.catalog.api.get("/v1/health/state/passing")) > SERVICES * INSTANCES_EACH)

    def per_cpu_second(self, one_round: Callable[[], None]) -> float:
        before, deadline, rounds = cpu_seconds(self.pids), time.monotonic() + LOAD_SECONDS, 0
        while time.monotonic() < deadline:
            one_round()
            rounds += 1
        return rounds * CLIENTS / (cpu_seconds(self.pids) - before)

    def health_rate(self, suffixes: Iterator[str]) -> float:
        clients, names = [HttpClient() for _ in range(CLIENTS)], service_names()

        def one_round() -> None:
            for client in clients:
                client.send(f"/v1/health/service/{next(names)}?passing{next(suffixes)}")
            for client in clients:
                assert client.receive().count(b'"Weights"') == INSTANCES_EACH

        return self.per_cpu_second(one_round)

    def dns_rate(self, record_type: int) -> float:
        queries = itertools.cycle(
            [dns_query(name, record_type) for name in itertools.islice(service_names(), SERVICES)]
        )
        client = socket.socket(type=socket.SOCK_DGRAM)
        client.connect(("127.0.0.1", 8600))
        client.settimeout(60)

        def one_round() -> None:
            for _ in range(CLIENTS):
                client.send(next(queries))
            for _ in range(CLIENTS):
                assert client.recv(4096)[7] == INSTANCES_EACH  # The count of answers.

        return self.per_cpu_second(one_round)

    def wait_until_idle(self) -> None:
        def is_idle() -> bool:
            before = cpu_seconds(self.pids)
            time.sleep(0.2)
            return cpu_seconds(self.pids) - before < 0.01

        wait_for(is_idle, "every query to be held", interval=0)

    def time_change(self, clients: list[HttpClient], number: int) -> float:
        """From failing one instance's check until the last watcher has the start of its answer."""
        path = f"/v1/health/service/service-{number}?passing"
        index = self.catalog.api.succeed("GET", path).index
        waiting, writer = select.epoll(), HttpClient()
        for client in clients:
            client.send(f"{path}&index={index}")
            waiting.register(client.socket, select.EPOLLIN | select.EPOLLONESHOT)
        self.wait_until_idle()
        assert not waiting.poll(0), "a query did not block"

        start, reached = time.monotonic(), 0
        writer.send(f"/v1/agent/check/fail/service:service-{number}-0", "PUT")
        while reached < len(clients):
            reached += len(waiting.poll())
        seconds = time.monotonic() - start
        assert all(client.receive().count(b'"Weights"') == INSTANCES_EACH - 1 for client in clients)
        return seconds


def measure_muster() -> Figures:
    muster = Muster()
    muster.log_level = "INFO"
    return Trial(muster.start().process.pid).measure()


def measure_consul() -> Figures:
    consul = Consul(persistent=True, limits={"http_max_conns_per_client": 2 * WATCHERS})
    return Trial(consul.process.pid).measure()


def compare() -> list[Comparison]:
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    ours, peer = (run_on_host(measure, timeout=300) for measure in (measure_muster, measure_consul))

    def rate(name: str, figure: str) -> Comparison:
        return Comparison(
            name, "/CPU s", getattr(ours, figure), getattr(peer, figure), 5, more_is_better=True
        )

    return [
        rate("health queries", "health_rate"),
        rate("health queries, no two alike", "distinct_health_rate"),
        rate("DNS answers, A", "address_rate"),
        rate("DNS answers, SRV", "srv_rate"),
        Comparison(f"a change reaches {WATCHERS:,} watchers", "ms", ours.wake_ms, peer.wake_ms, target=3),
        Comparison("memory (PSS)", "MB", ours.memory_mb, peer.memory_mb, target=5),
    ]
