"""From a task's starting to listen until the built-in catalog lists it as passing, with a 10 s interval.

There is no peer: the slowest of the tasks is held against the 250 ms that is promised.
"""

from harness import App, Catalog, Muster
from harness.host import run_on_host
from runner import Comparison

TASKS = 20
PROMISED_MILLISECONDS = 250

GROUP = """
  group "g{number}" {{
    network {{
      port "http" {{}}
    }}
    task "web" {{
      {driver}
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
    }}
  }}
"""


def slowest_milliseconds() -> float:
    app, muster = App(), Muster()
    muster.log_level = "INFO"
    muster.start()
    watcher = Catalog().watch("web")
    # The delays fall on every part of the gap between two probes.
    drivers = [
        app.driver("--port", "${NOMAD_PORT_http}", "--listen-delay", 1 + 0.11 * n) for n in range(TASKS)
    ]
    groups = "".join(GROUP.format(number=number, driver=driver) for number, driver in enumerate(drivers))
    muster.run(f'job "web" {{{groups}}}')
    watcher.wait_for(TASKS)

    listed_at: dict[str, float] = {}
    for answer in watcher.answers:
        for entry in answer.entries:
            listed_at.setdefault(entry["Service"]["Meta"]["muster_allocation"], answer.time)
    return 1000 * max(listed_at[event.allocation] - event.time for event in app.events("listen"))


def compare() -> list[Comparison]:
    ours = run_on_host(slowest_milliseconds, timeout=120)
    return [
        Comparison(
            "listed after listening (against the promise)", "ms", ours, PROMISED_MILLISECONDS, target=1
        )
    ]
