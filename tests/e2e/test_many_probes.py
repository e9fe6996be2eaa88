"""Past 500 probes a second, a node opens and closes their connections on another thread."""

import os
import signal
from pathlib import Path

from harness import Api, stays, wait_for

INSTANCES, CHECKS = 20, 40

CHECK = """
check {
  name     = "c%d"
  type     = "%s"
  path     = "/"
  interval = "1s"
  timeout  = "5s"
}
"""

JOB = """
job "job" {
  group "group" {
    count = %d
    network {
      port "http" {}
    }
    task "t" {
      %s
      resources {
        cpu    = 10
        memory = 10
      }
      service {
        name = "web"
        port = "http"
        %s
      }
    }
  }
}
"""


def test_batched_probes_tell_the_hung_task_from_the_others_and_leak_no_socket(muster, app):
    muster.start()
    checks = "".join(CHECK % (number, "tcp" if number % 10 == 0 else "http") for number in range(CHECKS))
    muster.run(JOB % (INSTANCES, app.driver("--port", "${NOMAD_PORT_http}"), checks))
    catalog, process = Api("http://127.0.0.1:8500"), Path(f"/proc/{muster.process.pid}")

    def passing():
        return len(catalog.get("/v1/health/service/web?passing"))

    wait_for(lambda: passing() == INSTANCES)
    wait_for(lambda: "muster-sockets\n" in [name.read_text() for name in process.glob("task/*/comm")])

    hung = app.wait_for("start").pid
    os.kill(hung, signal.SIGSTOP)
    wait_for(lambda: passing() == INSTANCES - 1)
    stays(lambda: passing() == INSTANCES - 1, 2)
    os.kill(hung, signal.SIGCONT)
    wait_for(lambda: passing() == INSTANCES)

    muster.cli("job", "stop", "-detach", "job")
    wait_for(lambda: len(os.listdir(process / "fd")) < 60)
