"""A scrape of a node with 6,000 tasks: how it grows from 600, and how long it keeps other work waiting.

There is no peer, since Nomad needs over 100 GB for that many tasks.
"""

import subprocess
import time
from dataclasses import dataclass

from harness import Muster, wait_for
from harness.host import run_on_host
from harness.paths import scratch
from runner import Comparison
from runner.usage import cpu_seconds, host_processes

TASKS = 6000
PROMISED_MILLISECONDS = 50
CONFIG = """
client {
  disk_total_mb = 1000000
  disk_free_mb  = 1000000
}
telemetry {
  prometheus_metrics         = true
  publish_allocation_metrics = true
}
"""
JOB = """
job "idle" {{
  group "idle" {{
    count = {count}
    ephemeral_disk {{
      size = 10
    }}
    task "idle" {{
      driver = "raw_exec"
      config {{
        command = "/bin/sleep"
        args    = ["3600"]
      }}
      logs {{
        max_files     = 1
        max_file_size = 1
      }}
      resources {{
        cpu    = 10
        memory = 10
      }}
    }}
  }}
}}
"""


@dataclass
class Cost:
    cpu_milliseconds: float  # Of the agent and the keeper.
    longest_wait_milliseconds: float


def scrape_command(muster: Muster) -> list[str]:
    return [
        "curl",
        "-sSf",
        "-o",
        f"{scratch('scrape')}/text",
        f"{muster.api.url}/v1/metrics?format=prometheus",
    ]


def cpu_of_a_scrape(muster: Muster, count: int) -> float:
    programs = host_processes(except_programs=["/bin/sleep"])
    before = cpu_seconds(programs)
    subprocess.run(scrape_command(muster), check=True)
    used = cpu_seconds(programs) - before
    measured = (scratch("scrape") / "text").read_text().count("\nnomad_client_allocs_memory_rss{")
    assert measured == count, f"{measured} of {count} tasks were measured"
    return 1000 * used


def longest_wait_during_a_scrape(muster: Muster) -> float:
    waits = []
    with subprocess.Popen(scrape_command(muster)) as scrape:
        while scrape.poll() is None:
            asked = time.monotonic()
            muster.api.get("/v1/regions")
            waits.append(time.monotonic() - asked)
    return 1000 * max(waits)


def count_running(muster: Muster) -> int:
    return int(muster.api.get("/v1/job/idle/summary")["Summary"]["idle"]["Running"])


def measure(count: int) -> Cost:
    muster = Muster()
    muster.log_level = "INFO"
    muster.start(CONFIG)
    muster.run(JOB.format(count=count))
    wait_for(lambda: count_running(muster) == count, timeout=400, interval=1)
    return Cost(
        min(cpu_of_a_scrape(muster, count) for _ in range(3)),
        min(longest_wait_during_a_scrape(muster) for _ in range(3)),
    )


def compare() -> list[Comparison]:
    few = run_on_host(lambda: measure(TASKS // 10), timeout=500)
    many = run_on_host(lambda: measure(TASKS), timeout=500)
    return [
        Comparison(
            "CPU for a scrape of 6,000 tasks (against 12 times that of 600)",
            "ms",
            many.cpu_milliseconds,
            12 * few.cpu_milliseconds,
            target=1,
        ),
        Comparison(
            "longest wait for another request meanwhile (against the promise)",
            "ms",
            many.longest_wait_milliseconds,
            PROMISED_MILLISECONDS,
            target=1,
        ),
    ]
