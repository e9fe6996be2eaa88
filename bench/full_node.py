"""6,000 real tasks on one agent, each with an HTTP check every second; then the agent is killed.

The agent is server and node, syncs its stores, and uses the built-in catalog. The load is first run at a
tenth of the size. A tenth of the tasks log when each probe arrives: a check's probes are due on a grid of
whole seconds, which is placed by the earliest of them. TASKS=n in the environment sets another size.
"""

import itertools
import os
import signal
import statistics
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from harness import Api, App, Muster, wait_for
from harness.host import run_on_host
from runner import Comparison, cpu_seconds, host_processes, memory_megabytes

TASKS = int(os.environ.get("TASKS", 6000))
JOB_SIZE = 60
SETTLE_SECONDS = 15  # Longer than a deployment's default min_healthy_time.
STEADY_SECONDS = 20
FIRST_PORT = 20000
ROOM = "client {\n  disk_total_mb = 1000000\n  disk_free_mb = 1000000\n}"

JOB = """
job "{name}" {{
  group "web" {{
    count = {count}
    network {{
      port "http" {{}}
    }}
    ephemeral_disk {{
      size = 10
    }}
    task "web" {{
      {driver}
      resources {{
        cpu    = 10
        memory = 10
      }}
      logs {{
        max_files     = 1
        max_file_size = 1
      }}
      service {{
        name = "{name}"
        port = "http"
        check {{
          type     = "http"
          path     = "/"
          interval = "1s"
          timeout  = "1s"
        }}
      }}
    }}
  }}
}}
"""


@dataclass
class Figures:
    passing_seconds: float = 0
    start_cpu_seconds: float = 0
    steady_cores: float = 0
    megabytes: float = 0  # Beyond the empty agent's.
    late_ms: float = 0
    api_ms: float = 0
    adoption_seconds: float = 0


def p99(values: Sequence[float]) -> float:
    return statistics.quantiles(values, n=100)[98]


def time_bare_loop(tasks: int) -> float:
    app = App()
    null = os.open(os.devnull, os.O_WRONLY)
    start = time.monotonic()
    for port in range(FIRST_PORT, FIRST_PORT + tasks):
        command = [str(app.path), "--log", str(app.log_path), "--port", str(port)]
        os.posix_spawn(app.path, command, dict[str, str](), file_actions=[(os.POSIX_SPAWN_DUP2, null, 2)])
    return app.wait_for("listen", tasks).time - start


class Trial:
    def __init__(self, tasks: int) -> None:
        self.tasks = tasks
        self.names = [f"web-{number}" for number in range(tasks // JOB_SIZE)]
        self.app = App()
        self.agent = Muster()
        self.agent.log_level = "INFO"
        self.catalog = Api("http://127.0.0.1:8500")
        self.figures = Figures()

    def own_processes(self) -> list[int]:
        return host_processes(except_programs=[self.app.path])

    def measure(self) -> Figures:
        self.agent.start(ROOM)
        empty = memory_megabytes(self.own_processes())
        self.start_all()
        time.sleep(SETTLE_SECONDS)
        self.watch_steady_state()
        self.figures.megabytes = memory_megabytes(self.own_processes()) - empty
        self.restart_agent()
        assert len(self.app.events("start")) == self.tasks and not self.app.events("exit")
        return self.figures

    def start_all(self) -> None:
        jobs = []
        for number, name in enumerate(self.names):
            flags = ["--log-requests"] if number % 10 == 0 else []
            driver = self.app.driver("--port", "${NOMAD_PORT_http}", *flags)
            jobs.append(self.agent.parse(JOB.format(name=name, count=JOB_SIZE, driver=driver)))
        start = time.monotonic()
        for job in jobs:
            self.agent.submit(job)
        for name in reversed(self.names):
            path = f"/v1/health/service/{name}?passing"
            wait_for(
                lambda: self.catalog.succeed("GET", path).body.count(b'"Service":{') == JOB_SIZE, name, 120
            )
        self.figures.passing_seconds = time.monotonic() - start
        self.figures.start_cpu_seconds = cpu_seconds(self.own_processes())

    def watch_steady_state(self) -> None:
        reads = []
        for name in self.names[:10]:
            allocation = self.agent.allocations(name)[0]["ID"]
            reads += [(self.catalog, f"/v1/health/service/{name}?passing")]
            reads += [
                (self.agent.api, path)
                for path in ("/v1/jobs", f"/v1/job/{name}/allocations", f"/v1/allocation/{allocation}")
            ]
        pids, waits = self.own_processes(), []
        start, cpu_before = time.monotonic(), cpu_seconds(pids)
        for api, path in itertools.cycle(reads):
            asked = time.monotonic()
            if asked > start + STEADY_SECONDS:
                break
            api.succeed("GET", path)
            waits.append(time.monotonic() - asked)
            time.sleep(0.02)
        self.figures.steady_cores = (cpu_seconds(pids) - cpu_before) / STEADY_SECONDS
        self.figures.api_ms = 1000 * p99(waits)
        self.figures.late_ms = 1000 * p99(self.lateness(start, start + STEADY_SECONDS))

    def lateness(self, start: float, end: float) -> list[float]:
        arrivals = defaultdict(list)
        for event in self.app.events("request"):
            if start <= event.time < end:
                arrivals[event.pid].append(event.time)
        assert len(arrivals) == len(self.names[::10]) * JOB_SIZE, "a task was not probed"
        late = []
        for times in arrivals.values():
            offsets = [arrival - number for number, arrival in enumerate(times)]
            late += [offset - min(offsets) for offset in offsets]
        return late

    def entries(self) -> list[object]:
        """Each holds the index of the last write to its node, its service and its checks."""
        return [entry for name in self.names for entry in self.catalog.get(f"/v1/health/service/{name}")]

    def restart_agent(self) -> None:
        """A task is adopted once the agent can read its usage. The newest of each job is asked for."""
        before = self.entries()
        latest = [self.agent.allocations(name)[-1]["ID"] for name in self.names]
        self.agent.process.stop(signal.SIGKILL)
        start = time.monotonic()
        self.agent.restart(wait=False)
        for allocation in latest:
            usage = f"/v1/client/allocation/{allocation}/stats"
            self.agent.process.wait_until(lambda: self.agent.api.get(usage)["Tasks"]["web"], 0.02)
        self.figures.adoption_seconds = time.monotonic() - start

        time.sleep(3)
        changed = [(old, new) for old, new in zip(before, self.entries(), strict=True) if old != new]
        assert not changed, f"the catalog changed: {changed[:1]}"
        self.lateness(time.monotonic() - 2, time.monotonic())


def compare() -> list[Comparison]:
    small = run_on_host(lambda: Trial(TASKS // 10).measure(), timeout=200)
    bare = run_on_host(lambda: time_bare_loop(TASKS), timeout=100)
    full = run_on_host(lambda: Trial(TASKS).measure(), timeout=400)
    print(
        f"muster used {full.start_cpu_seconds:.1f} CPU seconds to start them, "
        f"and then {full.steady_cores:.2f} cores"
    )
    return [
        Comparison("all passing, against a bare loop", "s", full.passing_seconds, bare, target=1 / 3),
        Comparison("memory a task (PSS)", "KiB", 1024 * full.megabytes / TASKS, 16, target=1),
        Comparison("probes' lateness, p99", "ms", full.late_ms, 100, target=1),
        Comparison("API meanwhile, p99", "ms", full.api_ms, 50, target=1),
        Comparison("all adopted after kill -9", "s", full.adoption_seconds, 3, target=1),
        Comparison("time for ten times the tasks", "x", full.passing_seconds / small.passing_seconds, 12, 1),
        Comparison("memory for ten times the tasks", "x", full.megabytes / small.megabytes, 12, 1),
    ]
