"""Four tasks print as fast as they can, on muster and on Nomad; timed until all is in their log files.

Lines are 100 bytes, and files rotate at the default 10 MB. muster also takes a tenth of the output, to
show how its time and memory grow.
"""

import os
import statistics
import time
from collections.abc import Callable
from dataclasses import astuple, dataclass
from pathlib import Path

from harness import Agent, Muster, Nomad, wait_for
from harness.host import run_on_host
from runner import Comparison, cpu_seconds, host_processes, memory_megabytes

TASKS = 4
MEGABYTES_EACH = 200
ROUNDS = 3
LINE = b"x" * 99 + b"\n"

JOB = """
job "{name}" {{
  group "print" {{
    count = {count}
    ephemeral_disk {{
      size = 500
    }}
    task "print" {{
      driver = "raw_exec"
      config {{
        command = "/bin/sh"
        args    = ["-c", "read go < {gate}.$NOMAD_ALLOC_INDEX; cat {files}; exec sleep 600"]
      }}
      logs {{
        max_files = 30
      }}
    }}
  }}
}}
"""


@dataclass
class Figures:
    seconds: float
    cpu_seconds: float
    memory_mb: float


def print_once(agent: Agent, name: str, megabytes: int) -> Figures:
    gate, text = agent.directory / name, agent.directory / "10MB"
    text.write_bytes(LINE * (10_000_000 // len(LINE)))
    gates = [Path(f"{gate}.{index}") for index in range(TASKS)]
    for path in gates:
        os.mkfifo(path)
    agent.run(JOB.format(name=name, count=TASKS, gate=gate, files=f"{text} " * (megabytes // 10)))
    folders = [
        agent.data_dir / "alloc" / each["ID"] / "alloc/logs"
        for each in agent.wait_for_allocations(name, TASKS)
    ]

    def logged() -> int:
        return sum(path.stat().st_size for folder in folders for path in folder.glob("print.stdout.*"))

    pids = host_processes(except_programs=["/bin/sh", "/bin/sleep"])
    start, cpu_before = time.monotonic(), cpu_seconds(pids)
    for path in gates:
        path.write_text("go\n")
    wait_for(lambda: logged() == TASKS * megabytes * 1_000_000, "every byte", timeout=200, interval=0.005)
    figures = Figures(time.monotonic() - start, cpu_seconds(pids) - cpu_before, memory_megabytes(pids))

    agent.stop_job(name)
    agent.wait_for_allocations(name, TASKS, "complete")
    for folder in folders:
        for path in folder.glob("print.stdout.*"):
            path.unlink()
    return figures


def measure(make: Callable[[], Agent], megabytes: int) -> Figures:
    agent = make()
    agent.log_level = "INFO"
    agent.start()
    print_once(agent, "warm-up", megabytes)  # Memory that a virtual machine has never used is slow.
    rounds = [print_once(agent, f"print-{number}", megabytes) for number in range(ROUNDS)]
    return Figures(*(statistics.median(column) for column in zip(*map(astuple, rounds))))


def compare() -> list[Comparison]:
    small = run_on_host(lambda: measure(Muster, MEGABYTES_EACH // 10), timeout=100)
    ours = run_on_host(lambda: measure(Muster, MEGABYTES_EACH), timeout=200)
    peer = run_on_host(lambda: measure(Nomad, MEGABYTES_EACH), timeout=600)
    total = TASKS * MEGABYTES_EACH
    return [
        Comparison(
            "output logged", "MB/s", total / ours.seconds, total / peer.seconds, 1, more_is_better=True
        ),
        Comparison(
            "the same, per CPU second",
            "MB",
            total / ours.cpu_seconds,
            total / peer.cpu_seconds,
            1,
            more_is_better=True,
        ),
        Comparison("time for ten times the output", "x", ours.seconds / small.seconds, 12, target=1),
        Comparison("memory for ten times the output", "x", ours.memory_mb / small.memory_mb, 12, target=1),
    ]
