"""From submitting a job to its task's first instruction, for `exec` and `docker`, on muster and on Nomad.

`exec` has each agent's default root, which muster binds and Nomad copies. That can be many gigabytes, so a
start is given up after 10 s and counted as 10 s, which understates the ratio. The container's image is in the
engine already.
"""

import shutil
import statistics
import time
from collections.abc import Callable
from pathlib import Path

from harness import Agent, App, Docker, Muster, Nomad, wait_for
from harness.host import run_on_host
from runner import Comparison

STARTS = 9
PATIENCE_SECONDS = 10
TIMEOUT_SECONDS = 300

JOB = """
job "{name}" {{
  group "web" {{
    task "web" {{
      driver = "{driver}"
      config {{
        {config}
      }}
    }}
  }}
}}
"""


def time_start(agent: Agent, name: str, driver: str, config: str) -> float:
    """In milliseconds, and at most the patience."""
    job = agent.parse(JOB.format(name=name, driver=driver, config=config))
    submitted = time.monotonic()
    agent.submit(job)
    while not (running := agent.allocations(name, "running")):
        assert not agent.allocations(name, "failed"), f"{name} failed on {agent.name}"
        if time.monotonic() - submitted > PATIENCE_SECONDS:
            return 1000 * PATIENCE_SECONDS
        time.sleep(0.1)
    # The task's first line starts with its own reading of the clock that we read.
    first_line = wait_for(lambda: agent.task_log(running[0], "web", "stderr"), "the task's first line")
    agent.stop_job(name)
    agent.wait_for_allocations(name, status="complete")
    return 1000 * (float(first_line.split()[0]) - submitted)


def measure(make_agent: Callable[[], Agent], driver: str) -> float:
    if driver == "docker":
        docker = Docker()
        docker.images.publish("box:1")
        docker.cli("pull", "box:1")
        config = 'image = "box:1"'
    else:
        config = f'command = "{install_in_default_root()}"'
    agent = make_agent()
    agent.log_level = "INFO"
    agent.start()
    times: list[float] = []
    while len(times) < STARTS and 1000 * PATIENCE_SECONDS not in times:
        times.append(time_start(agent, f"job-{len(times)}", driver, config))
    return statistics.median(times)


def install_in_default_root() -> str:
    """/run/resolvconf is part of both default roots, and this host's /run is its own."""
    folder = Path("/run/resolvconf")
    folder.mkdir(exist_ok=True)
    return str(shutil.copy(App().path, folder))


def compare_one(title: str, driver: str, target: float) -> Comparison:
    ours = run_on_host(lambda: measure(Muster, driver), TIMEOUT_SECONDS, with_cgroups=True)
    peer = run_on_host(lambda: measure(Nomad, driver), TIMEOUT_SECONDS, with_cgroups=True)
    return Comparison(title, "ms", ours, peer, target=target)


def compare() -> list[Comparison]:
    return [
        compare_one("exec task started (10 s at most)", "exec", 10),
        compare_one("container started", "docker", 1),
    ]
