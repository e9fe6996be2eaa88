"""Three servers on three etcd members place 6,000 allocations on 100 simulated nodes (peer: the limit).

The nodes speak the real protocol, and run nothing. Everything shares this machine's cores.
"""

import asyncio
import json
import re
import time
import uuid
from typing import Any

from fleet import kilobytes
from harness.cluster import Cluster, Etcd, Machine
from harness.host import run_on_host
from runner import Comparison

NODES, JOBS, COUNT = 100, 60, 100
SECONDS_MAX, MEGABYTES_MAX = 10, 100

JOB = f"""
job "bench" {{
  group "work" {{
    count = {COUNT}
    network {{
      port "http" {{}}
    }}
    task "work" {{
      driver = "raw_exec"
      config {{
        command = "/bin/true"
      }}
      resources {{
        cpu    = 100
        memory = 100
      }}
    }}
  }}
}}
"""

# Room for 62 allocations, so that all the nodes are needed.
RESOURCES = {
    "Cpu": {"CpuShares": 6200},
    "Memory": {"MemoryMB": 100_000},
    "Disk": {"DiskMB": 100_000},
    "NodeNetworks": [{"Mode": "host", "Addresses": [{"Alias": "default", "Address": "127.0.0.1"}]}],
}


class SimulatedNode:
    """Keeps to the server that it was given, so two in three go through a follower."""

    def __init__(self, address: str) -> None:
        self.id, self.secret = str(uuid.uuid4()), str(uuid.uuid4())
        self.address = address
        self.running: set[str] = set()
        self.idle: list[tuple[asyncio.StreamReader, asyncio.StreamWriter]] = []

    async def call(self, name: str, body: object) -> Any:
        reader, writer = self.idle.pop() if self.idle else await asyncio.open_connection(self.address, 4647)
        content = json.dumps(body)
        writer.write(
            f"POST /cluster/v1/{name} HTTP/1.1\r\nHost: {self.address}\r\nX-Muster-Node: {self.id}\r\n"
            f"X-Muster-Node-Secret: {self.secret}\r\nContent-Length: {len(content)}\r\n\r\n{content}".encode()
        )
        head = await reader.readuntil(b"\r\n\r\n")
        reply = await reader.readexactly(int(re.findall(rb"Content-Length: (\d+)", head)[0]))
        self.idle.append((reader, writer))
        assert head.split()[1] == b"200", reply
        return json.loads(reply)

    async def register(self) -> None:
        drivers = {"raw_exec": {"Detected": True, "Healthy": True}}
        node = {"ID": self.id, "Name": self.id, "Datacenter": "dc1", "Drivers": drivers}
        self.session = await self.call("register", node | {"NodeResources": RESOURCES})

    async def beat(self) -> None:
        while True:
            await asyncio.sleep(self.session["HeartbeatInterval"] / 1e9)
            self.session = await self.call("heartbeat", {})

    async def work(self) -> None:
        index = 0
        jobs: list[int] = []
        while True:
            changes = await self.call("allocations", {"Index": index, "KnownJobs": jobs})
            index = changes["Index"]
            jobs += [job["JobModifyIndex"] for job in changes.get("Jobs", [])]
            if new := {each["ID"] for each in changes.get("Allocations", [])} - self.running:
                report = {"ClientStatus": "running", "TaskStates": {"work": {"State": "running"}}}
                await self.call("status", {"Reports": [{"ID": each, **report} for each in new]})
                self.running |= new


async def time_placement(cluster: Cluster) -> float:
    """Until every allocation has reached its node, and that node's report of it is durable."""
    nodes = [SimulatedNode(cluster.servers[number % 3].host.ip) for number in range(NODES)]
    await asyncio.gather(*(node.register() for node in nodes))
    errands = [asyncio.create_task(errand) for node in nodes for errand in (node.beat(), node.work())]
    server = cluster.servers[0]
    job = server.parse(JOB)

    start = time.monotonic()
    for number in range(JOBS):
        await asyncio.to_thread(server.submit, job | {"ID": f"job-{number}", "Name": f"job-{number}"})
    while sum(len(node.running) for node in nodes) < JOBS * COUNT:
        assert time.monotonic() - start < 45, "not all were placed"
        failed, _ = await asyncio.wait(errands, timeout=0.02, return_when=asyncio.FIRST_EXCEPTION)
        for errand in failed:
            errand.result()
    return time.monotonic() - start


def measure() -> tuple[float, float]:
    cluster = Cluster(servers=3, etcd=Etcd(3)).start('log_level = "INFO"')
    seconds = asyncio.run(time_placement(cluster))
    for server in cluster.servers:
        server.process.wait_until(lambda: running_according_to(server) == JOBS * COUNT)
    return seconds, max(kilobytes(server.process.pid, "VmHWM") for server in cluster.servers) / 1024


def running_according_to(server: Machine) -> int:
    return sum(job["JobSummary"]["Summary"]["work"]["Running"] for job in server.api.get("/v1/jobs?stale"))


def compare() -> list[Comparison]:
    seconds, megabytes = run_on_host(measure, timeout=120)
    return [
        Comparison(f"{JOBS * COUNT:,} placed and reported running", "s", seconds, SECONDS_MAX, target=1),
        Comparison("the largest server's peak memory (RSS)", "MB", megabytes, MEGABYTES_MAX, target=1),
    ]
