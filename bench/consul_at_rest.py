"""3,000 services in real Consul: ten idle minutes, and then one job's tag is edited.

30 jobs have 10 tasks each, and a task has 10 services with a TCP check. A recording proxy stands before
Consul. IDLE_SECONDS=n in the environment shortens the wait.
"""

import os
import time
from dataclasses import dataclass

from harness import App, Consul, ConsulProxy, Muster, wait_for
from harness.host import run_on_host
from runner import Comparison, cpu_seconds, host_processes

JOBS, COUNT, SERVICES = 30, 10, 10
IDLE_SECONDS = int(os.environ.get("IDLE_SECONDS", 600))
SETTLE_SECONDS = 20  # Longer than a deployment's default min_healthy_time.

JOB = """
job "{name}" {{
  update {{
    max_parallel = {count}
  }}
  group "web" {{
    count = {count}
    network {{
      port "http" {{}}
    }}
    ephemeral_disk {{
      size = 110
    }}
    task "web" {{
      {driver}
      dynamic "service" {{
        for_each = range({services})
        content {{
          name = "{name}-${{service.value}}"
          port = "http"
          tags = ["{tag}"]
          check {{
            type     = "tcp"
            interval = "10s"
            timeout  = "5s"
          }}
        }}
      }}
    }}
  }}
}}
"""


@dataclass
class Figures:
    idle_writes: int
    idle_percent: float
    edit_writes: int
    stray_writes: int


def measure() -> Figures:
    consul, app, agent = Consul(), App(), Muster()
    proxy = ConsulProxy()
    agent.log_level = "INFO"
    agent.start(proxy.config)

    def submit(name: str, tag: str) -> None:
        driver = app.driver("--port", "${NOMAD_PORT_http}")
        agent.run(JOB.format(name=name, count=COUNT, services=SERVICES, tag=tag, driver=driver))

    def settle() -> None:
        wait_for(
            lambda: all(each["Status"] == "successful" for each in agent.api.get("/v1/deployments")),
            "the deployments",
            300,
            1,
        )
        time.sleep(SETTLE_SECONDS)

    for number in range(JOBS):
        submit(f"web-{number}", "old")
    wait_for(lambda: len(proxy.registrations) >= JOBS * COUNT * SERVICES, "the entries", 600, 1)
    settle()
    assert [each["Status"] for each in consul.checks().values()] == ["passing"] * JOBS * COUNT * SERVICES

    pids = host_processes(except_programs=[app.path, consul.program])
    proxy.clear()
    before = cpu_seconds(pids)
    time.sleep(IDLE_SECONDS)
    idle_percent = 100 * (cpu_seconds(pids) - before) / IDLE_SECONDS
    idle_writes = len(proxy.writes)

    proxy.clear()
    submit("web-1", "new")
    edited = {f"web-1-{number}" for number in range(SERVICES)}
    wait_for(lambda: len(proxy.writes) >= COUNT * SERVICES, "the edit")
    settle()
    assert sum(each["Tags"] == ["new"] for each in consul.services().values()) == COUNT * SERVICES
    own = [write for write in proxy.registrations if write.json()["Name"] in edited]
    return Figures(idle_writes, idle_percent, len(own), len(proxy.writes) - len(own))


def compare() -> list[Comparison]:
    figures = run_on_host(measure, timeout=IDLE_SECONDS + 1200)
    return [
        Comparison(f"writes in {IDLE_SECONDS} idle seconds", "", figures.idle_writes, 0, target=1),
        Comparison("CPU meanwhile", "% of a core", figures.idle_percent, 2, target=1),
        Comparison("writes of the edited job's entries", "", figures.edit_writes, COUNT * SERVICES, target=1),
        Comparison("writes of any other", "", figures.stray_writes, 0, target=1),
    ]
