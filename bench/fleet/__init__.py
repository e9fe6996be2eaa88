"""One server that stores its state, and simulated nodes that speak the real protocol to it."""

import http.client
import re
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from harness import Muster
from harness.agent import Agent
from harness.api import Api
from harness.paths import BUILD
from harness.process import Process
from runner import cpu_seconds

Json = dict[str, Any]

SUBMITTERS = 16

# By default 5,000 nodes would be asked for a heartbeat every 100 s, and a run would hardly see one.
SERVER = """
server {
  max_heartbeats_per_second = 1000
}
client {
  enabled = false
}
limits {
  http_max_conns_per_client = 0
}
"""

# A simulated node has room for 250 of these.
JOB = """
job "bench" {
  group "work" {
    network {
      port "http" {}
    }
    update {
      health_check     = "task_states"
      min_healthy_time = "0s"
    }
    task "work" {
      driver = "raw_exec"
      config {
        command = "/usr/bin/worker"
        args    = ["--port", "${NOMAD_PORT_http}"]
      }
      resources {
        cpu    = 100
        memory = 128
      }
    }
  }
}
"""


def job_from(model: Json, name: str, **group: object) -> Json:
    """A copy of a parsed job under another name, with those fields of its group replaced."""
    return model | {"ID": name, "Name": name, "TaskGroups": [model["TaskGroups"][0] | group]}


def start_server(server: Agent, *configs: str) -> None:
    server.log_level = "INFO"
    server.start(SERVER, *configs, wait=False)
    server.process.wait_until(lambda: server.api.get("/v1/status/leader"))


def kilobytes(pid: int, field: str) -> int:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(re.findall(rf"^{field}:\s+(\d+) kB", status, re.MULTILINE)[0])


class Fleet:
    def __init__(self, nodes: int) -> None:
        self.server = Muster()
        self.catalog = Api("http://127.0.0.1:8500")
        start_server(self.server)
        self.nodes = Process("nodes", [BUILD / "simulated-nodes", "127.0.0.1:4647", str(nodes)])
        self.wait_until(lambda: self.ready_nodes() == nodes, 0.5)
        self.model = self.server.parse(JOB)

    def wait_until(self, is_done: Callable[[], bool], interval: float) -> None:
        """The host's own time limit ends a wait that would never end."""
        while not is_done():
            assert self.server.process.running, self.server.log[-2000:]
            assert self.nodes.running, self.nodes.log[-2000:]
            time.sleep(interval)

    def wait_until_idle(self) -> None:
        def is_idle() -> bool:
            before = self.cpu_seconds
            time.sleep(0.05)
            return self.cpu_seconds - before < 0.005

        self.wait_until(is_idle, 0)

    def ready_nodes(self) -> int:
        return self.server.api.succeed("GET", "/v1/nodes").body.count(b'"Status":"ready"')

    def lost_nodes(self) -> int:
        return len(re.findall(r'node "node-\d+" \(\w+\) is (?!ready)', self.server.log))

    def submit(self, jobs: Iterable[Json]) -> None:
        """Several at once, so that the scheduler never waits for the next."""
        with ThreadPoolExecutor(SUBMITTERS) as pool:
            list(pool.map(self.server.submit, jobs))

    def count(self, job: str, *states: str) -> int:
        """The job's allocations in those states. Readers see only what is durable."""
        summary = self.server.api.get(f"/v1/job/{job}/summary")["Summary"]["work"]
        return sum(summary[state] for state in states)

    def wait_for_count(self, jobs: list[str], count: int, *states: str) -> None:
        """The last job comes first, so that the others take one look each."""
        for job in reversed(jobs):
            self.wait_until(lambda: self.count(job, *states) == count, 0.05)

    @property
    def cpu_seconds(self) -> float:
        return cpu_seconds([self.server.process.pid])

    @property
    def peak_megabytes(self) -> float:
        return kilobytes(self.server.process.pid, "VmHWM") / 1024


class Pulse(threading.Thread):
    """Times a small request again and again, to see for how long the server's loop is held."""

    def __init__(self) -> None:
        super().__init__(daemon=True)
        self.milliseconds: list[float] = []
        self.is_over = threading.Event()
        self.start()

    def run(self) -> None:
        connection = http.client.HTTPConnection("127.0.0.1", 4646)
        while not self.is_over.wait(0.02):
            start = time.monotonic()
            connection.request("GET", "/v1/status/leader")
            connection.getresponse().read()
            self.milliseconds.append(1000 * (time.monotonic() - start))

    def slowest(self) -> float:
        assert self.is_alive(), "a request failed"
        self.is_over.set()
        self.join()
        return max(self.milliseconds, default=0)
