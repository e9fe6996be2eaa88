"""Ten times the jobs, services, watchers or allocations of one job (peer: twelve times the smaller load).

Each load has a new server with simulated nodes. Time is the server's CPU time, and memory is how far its
peak rises above what it had with the nodes alone.
"""

import resource
import socket
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from fleet import Fleet, Pulse, job_from
from harness.host import run_on_host
from runner import Comparison

NODES, GROWTH, COST_GROWTH_MAX, ANSWER_MS_MAX = 1000, 10, 12, 500
INSTANCES_EACH, CHANGES = 20, 5

# A load yields the name of each of its stages, once that is done.
Load = Callable[[Fleet, int], Iterator[str]]


def jobs(fleet: Fleet, count: int) -> Iterator[str]:
    fleet.submit(job_from(fleet.model, f"job-{number}", Count=1) for number in range(count))
    fleet.wait_until(
        lambda: fleet.server.log.count("Deployment completed successfully") == count, interval=0.1
    )
    yield "jobs"


def services(fleet: Fleet, count: int) -> Iterator[str]:
    names = [f"job-{number}" for number in range(count // INSTANCES_EACH)]
    fleet.submit(
        job_from(fleet.model, name, Count=INSTANCES_EACH, Services=[{"Name": name, "PortLabel": "http"}])
        for name in names
    )
    for name in reversed(names):
        path = f"/v1/health/service/{name}?passing"
        fleet.wait_until(
            lambda: fleet.catalog.succeed("GET", path).body.count(b'"Weights"') == INSTANCES_EACH, 0.1
        )
    yield "service instances"


def watchers(fleet: Fleet, count: int) -> Iterator[str]:
    fleet.submit([job_from(fleet.model, "watched", Count=0)])
    clients = [socket.create_connection(("127.0.0.1", 4646)) for _ in range(count)]
    for number in range(CHANGES):
        index = fleet.server.api.succeed("GET", "/v1/job/watched").index
        for client in clients:
            client.sendall(f"GET /v1/job/watched?index={index} HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n".encode())
        fleet.wait_until_idle()
        fleet.submit([job_from(fleet.model, "watched", Count=0, Meta={"change": str(number)})])
        for client in clients:
            assert client.recv(1 << 16).startswith(b"HTTP/1.1 200")
    yield "watchers"


def one_job(fleet: Fleet, count: int) -> Iterator[str]:
    fleet.submit([job_from(fleet.model, "large", Count=count)])
    fleet.wait_for_count(["large"], count, "Running")
    yield "allocations of one job, placed"
    fleet.server.stop_job("large")
    fleet.wait_for_count(["large"], count, "Complete")
    yield "allocations of one job, stopped"


@dataclass
class Cost:
    stage: str
    seconds: float
    megabytes: float
    slowest_ms: float


def measure(load: Load, count: int) -> list[Cost]:
    # What many nodes' registrations leave free would hide much of the smaller load of watchers.
    fleet = Fleet(1 if load is watchers else NODES)
    costs, megabytes, seconds, pulse = [], fleet.peak_megabytes, fleet.cpu_seconds, Pulse()
    for stage in load(fleet, count):
        now = fleet.cpu_seconds
        costs.append(Cost(stage, now - seconds, fleet.peak_megabytes - megabytes, pulse.slowest()))
        seconds, pulse = now, Pulse()
    assert fleet.lost_nodes() == 0, "a node was lost"
    return costs


def compare() -> list[Comparison]:
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    rows = []
    for load, count in ((jobs, 1000), (services, 2000), (watchers, 1000), (one_job, 10_000)):
        smaller, larger = (run_on_host(partial(measure, load, n), 300) for n in (count, count * GROWTH))
        for small, large in zip(smaller, larger):
            name = f"{count * GROWTH:,} {large.stage}"
            print(
                f"{name}: {large.seconds / small.seconds:.1f}x the time, "
                f"{large.megabytes / small.megabytes:.1f}x the memory"
            )
            rows += [
                Comparison(name, "s", large.seconds, COST_GROWTH_MAX * small.seconds, target=1),
                Comparison("  memory", "MB", large.megabytes, COST_GROWTH_MAX * small.megabytes, target=1),
                Comparison("  the slowest answer", "ms", large.slowest_ms, ANSWER_MS_MAX, target=1),
            ]
    return rows
