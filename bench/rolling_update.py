"""A rolling update of 10 instances with 10 s checks: muster's built-in catalog against Nomad with Consul.

It is timed from the submission of the edit until its deployment is successful.
"""

import time

from harness import Agent, App, Consul, Muster, Nomad, wait_for
from harness.host import run_on_host
from runner import Comparison

INSTANCES = 10
PATIENCE_SECONDS = 400

JOB = """
job "web" {{
  group "web" {{
    count = {count}
    update {{
      max_parallel     = 1
      min_healthy_time = "1s"
    }}
    network {{
      port "http" {{}}
    }}
    service {{
      name = "web"
      port = "http"
      check {{
        type     = "http"
        path     = "/"
        interval = "10s"
        timeout  = "2s"
      }}
    }}
    task "web" {{
      {driver}
      env {{
        RELEASE = "{release}"
      }}
    }}
  }}
}}
"""


def time_deployment(agent: Agent, app: App, version: int) -> float:
    def has_succeeded() -> bool:
        deployment = agent.api.get("/v1/job/web/deployment") or {}
        return (deployment["JobVersion"], deployment["Status"]) == (version, "successful")

    driver = app.driver("--port", "${NOMAD_PORT_http}")
    job = agent.parse(JOB.format(count=INSTANCES, driver=driver, release=version))
    start = time.monotonic()
    agent.submit(job)
    wait_for(has_succeeded, f"the deployment of version {version}", PATIENCE_SECONDS)
    return time.monotonic() - start


def time_update(agent: Agent, config: str = "") -> float:
    app = App()
    agent.log_level = "INFO"
    agent.start(config)
    time_deployment(agent, app, 0)
    seconds = time_deployment(agent, app, 1)
    assert len(app.events("start")) == 2 * INSTANCES, "not every instance was replaced exactly once"
    return seconds


def compare() -> list[Comparison]:
    ours = run_on_host(lambda: time_update(Muster()), timeout=2 * PATIENCE_SECONDS)
    peer = run_on_host(lambda: time_update(Nomad(), Consul().config), timeout=2 * PATIENCE_SECONDS)
    return [Comparison(f"rolling update of {INSTANCES} instances", "s", ours, peer, target=3)]
