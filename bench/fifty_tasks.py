"""50 raw_exec tasks, each with a checked service, on muster and on Nomad, both with real Consul.

Each runs as a dev agent on a host of its own. Memory and CPU are those of every process there but
the tasks and Consul.
"""

import statistics
import time
from dataclasses import dataclass

from harness import Agent, App, Consul, Muster, Nomad, wait_for
from harness.host import run_on_host
from runner import Comparison, cpu_seconds, host_processes, memory_megabytes

TASKS = 50
SINGLE_SUBMISSIONS = 5
SETTLE_SECONDS = 15  # Longer than a deployment's default min_healthy_time.
IDLE_SECONDS = 20

JOB = """
job "{name}" {{
  group "web" {{
    count = {count}
    network {{
      port "http" {{}}
    }}
    task "web" {{
      {driver}
      resources {{
        cpu    = 20
        memory = 16
      }}
      service {{
        name = "{name}"
        port = "http"
        check {{
          type     = "http"
          path     = "/"
          interval = "10s"
          timeout  = "2s"
        }}
      }}
    }}
  }}
}}
"""


@dataclass
class Figures:
    ready_ms: float
    one_task_ms: float
    all_tasks_ms: float
    memory_mb: float
    idle_cpu_ms: float


class Trial:
    def __init__(self, agent: Agent) -> None:
        self.agent = agent
        self.consul = Consul()
        self.app = App()

    def measure(self) -> Figures:
        ready = self.time_start()
        one_task = statistics.median(self.time_one_task(f"one-{n}") for n in range(SINGLE_SUBMISSIONS))
        all_tasks = self.time_submission("many", TASKS)

        self.consul.wait_for_instances("many", TASKS)
        time.sleep(SETTLE_SECONDS)
        pids = host_processes(except_programs=[self.app.path, self.consul.program])
        before = cpu_seconds(pids)
        time.sleep(IDLE_SECONDS)
        idle_cpu = (cpu_seconds(pids) - before) / IDLE_SECONDS
        memory = memory_megabytes(pids)

        assert len(self.consul.instances("many", passing=True)) == TASKS
        assert len(self.app.events("start")) == SINGLE_SUBMISSIONS + TASKS, "a task was restarted"
        return Figures(1000 * ready, 1000 * one_task, 1000 * all_tasks, memory, 1000 * idle_cpu)

    def time_start(self) -> float:
        self.agent.log_level = "INFO"
        start = time.monotonic()
        self.agent.start(self.consul.config, dev=True, wait=False)
        self.agent.process.wait_until(self.agent.is_ready, interval=0.002)
        return time.monotonic() - start

    def time_one_task(self, name: str) -> float:
        seconds = self.time_submission(name, 1)
        self.agent.wait_for_allocations(name)
        self.agent.stop_job(name)
        self.agent.wait_for_allocations(name, status="complete")
        wait_for(lambda: not self.consul.instances(name), f"{name} to leave Consul")
        return seconds

    def time_submission(self, name: str, count: int) -> float:
        """Until Consul lists every instance. When it first probes them is its own, random, choice."""
        driver = self.app.driver("--port", "${NOMAD_PORT_http}")
        job = self.agent.parse(JOB.format(name=name, count=count, driver=driver))
        watcher = self.consul.watch(name, passing=False)
        start = time.monotonic()
        self.agent.submit(job)
        watcher.wait_for(count)
        watcher.stop()
        return next(answer.time for answer in watcher.answers if len(answer.entries) == count) - start


def compare() -> list[Comparison]:
    ours = run_on_host(lambda: Trial(Muster()).measure(), timeout=300)
    peer = run_on_host(lambda: Trial(Nomad()).measure(), timeout=300)
    return [
        Comparison("memory (PSS)", "MB", ours.memory_mb, peer.memory_mb, target=150),
        Comparison("idle CPU", "ms/s", ours.idle_cpu_ms, peer.idle_cpu_ms, target=50),
        Comparison("ready after start", "ms", ours.ready_ms, peer.ready_ms, target=20),
        Comparison("one task listed in Consul", "ms", ours.one_task_ms, peer.one_task_ms, target=5),
        Comparison(f"all {TASKS} listed", "ms", ours.all_tasks_ms, peer.all_tasks_ms, target=10),
    ]
