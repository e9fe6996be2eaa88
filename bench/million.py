"""One server places 1,000,000 allocations on 5,000 simulated nodes, and is killed (peer: the limit).

The nodes speak the real protocol, run nothing, and share this machine's cores with the server. Each job has
1,000 allocations with a dynamic port. MUSTER_JOBS=100 makes a smaller run.
"""

import os
import time

from fleet import SUBMITTERS, Fleet, Pulse, job_from
from harness.host import run_on_host
from runner import Comparison

NODES, COUNT = 5000, 1000
JOBS = int(os.environ.get("MUSTER_JOBS", 1000))
TOTAL = JOBS * COUNT
RATE_MIN, MEGABYTES_MAX, ANSWER_MS_MAX, RESTART_SECONDS_MAX = 10_000, 2e9 / 2**20, 1000, 60


def place(fleet: Fleet) -> list[Comparison]:
    names = [f"job-{number}" for number in range(JOBS)]
    pulse, start, cpu_before = Pulse(), time.monotonic(), fleet.cpu_seconds
    fleet.submit(job_from(fleet.model, name, Count=COUNT) for name in names)
    fleet.wait_for_count(names[-2 * SUBMITTERS :], COUNT, "Starting", "Running")
    placed = time.monotonic() - start  # Jobs of one priority are placed in the order of their arrival.
    fleet.wait_for_count(names, COUNT, "Running")
    running, cpu = time.monotonic() - start, fleet.cpu_seconds - cpu_before
    slowest = pulse.slowest()
    assert fleet.lost_nodes() == 0 and fleet.ready_nodes() == NODES, "a node was lost"

    def rate(name: str, unit: str, seconds: float) -> Comparison:
        return Comparison(name, unit, TOTAL / seconds, RATE_MIN, target=1, more_is_better=True)

    print(f"{TOTAL:,} were running after {running:.1f} s, and {cpu:.1f} s of the server's CPU")
    return [
        rate("placed and stored", "/s", placed),
        rate("and their nodes' reports stored", "/s", running),
        Comparison("peak memory (RSS)", "MB", fleet.peak_megabytes, MEGABYTES_MAX, target=1),
        Comparison("the slowest answer meanwhile", "ms", slowest, ANSWER_MS_MAX, target=1),
    ]


def restart(fleet: Fleet) -> list[Comparison]:
    server = fleet.server
    server.kill()
    fleet.nodes.kill()  # So that nothing which was lost can be reported again.
    start = time.monotonic()
    server.restart(wait=False)
    server.process.wait_until(lambda: server.api.get("/v1/status/leader"))
    seconds = time.monotonic() - start

    lists = (server.api.succeed("GET", f"/v1/job/job-{number}/allocations") for number in range(JOBS))
    found = sum(each.body.count(b'"ClientStatus":"running"') for each in lists)
    assert found == TOTAL, f"{found:,} of {TOTAL:,} allocations were there after the restart"
    on_disk = sum(file.stat().st_size for file in (server.data_dir / "server").iterdir())
    print(f"all were there after kill -9, in {on_disk / 2**20:,.0f} MB on disk")
    return [
        Comparison("answering again after kill -9", "s", seconds, RESTART_SECONDS_MAX, target=1),
        Comparison("peak memory after that", "MB", fleet.peak_megabytes, MEGABYTES_MAX, target=1),
    ]


def measure() -> list[Comparison]:
    fleet = Fleet(NODES)
    return place(fleet) + restart(fleet)


def compare() -> list[Comparison]:
    return run_on_host(measure, timeout=900)
