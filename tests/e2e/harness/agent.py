"""muster and Nomad agents. They take the same configuration, commands and API calls."""

import itertools
import os
import signal
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar
from urllib.parse import quote

from .api import Api
from .paths import BUILD, find_program, scratch
from .process import Process
from .waiting import TIMEOUT, wait_for

Json = dict[str, Any]

BASE_CONFIG = """
name                 = "{name}"
data_dir             = "{data_dir}"
bind_addr            = "127.0.0.1"
log_level            = "{log_level}"
disable_update_check = true

ports {{
  http = {http}
  rpc  = {rpc}
  serf = {serf}
}}

advertise {{
  http = "127.0.0.1"
  rpc  = "127.0.0.1"
  serf = "127.0.0.1"
}}

server {{
  enabled          = true
  bootstrap_expect = 1
}}

client {{
  enabled           = true
  network_interface = "lo"
  cpu_total_compute = 1000000
  memory_total_mb   = 1000000
  cni_path          = "/usr/lib/cni"
  options           = {{ "fingerprint.denylist" = "env_aws,env_gce,env_azure,env_digitalocean" }}
}}

plugin "raw_exec" {{
  config {{
    enabled    = true
    no_cgroups = true
  }}
}}
"""


class Agent:
    """One machine that is both server and node. It uses `port` and the two after it."""

    # What this kind of agent needs besides BASE_CONFIG.
    own_config: ClassVar[str] = ""

    def __init__(self, program: str | Path, name: str, port: int) -> None:
        self.program = program
        self.name = name
        self.port = port
        self.log_level = "DEBUG"
        self.directory = scratch(name)
        self.data_dir = self.directory / "data"
        self.api = Api(f"http://127.0.0.1:{port}")
        self.cli_env = {"NOMAD_ADDR": self.api.url}
        self._process: Process | None = None
        self._arguments: list[str | Path] = []
        self._env: Mapping[str, str] = {}
        self._file_numbers = itertools.count(1)

    # The process

    def start(
        self, *configs: str, dev: bool = False, env: Mapping[str, str] | None = None, wait: bool = True
    ) -> "Agent":
        """Each of `configs` is HCL text, and is merged over the base configuration in turn."""
        base = BASE_CONFIG.format(
            name=self.name,
            data_dir=self.data_dir,
            log_level=self.log_level,
            http=self.port,
            rpc=self.port + 1,
            serf=self.port + 2,
        )
        files = [self.write(text, "config-{}.hcl") for text in (base + self.own_config, *configs) if text]
        flags = ["-dev"] if dev else []
        return self.start_with(*flags, *(f"-config={file}" for file in files), env=env, wait=wait)

    def start_with(
        self, *arguments: str | Path, env: Mapping[str, str] | None = None, wait: bool = True
    ) -> "Agent":
        """Runs `agent` with exactly these arguments, and no base configuration."""
        self._arguments, self._env = list(arguments), env or {}
        self._process = Process(self.name, [self.program, "agent", *arguments], env)
        if wait:
            self.process.wait_until(self.is_ready)
        return self

    def restart(self, wait: bool = True) -> None:
        """Starts again as last time, after a `kill -9` if it still runs."""
        self.kill()
        self.start_with(*self._arguments, env=self._env, wait=wait)

    def kill(self) -> None:
        self.process.kill()

    def stop(self) -> int:
        return self.process.stop()

    def is_ready(self) -> bool:
        return any(node["Status"] == "ready" for node in self.api.get("/v1/nodes"))

    @property
    def process(self) -> Process:
        assert self._process, f"{self.name} was never started"
        return self._process

    @property
    def log(self) -> str:
        return self.process.log

    # The command line

    def write(self, text: str, pattern: str = "job-{}.nomad") -> Path:
        path = self.directory / pattern.format(next(self._file_numbers))
        path.write_text(text)
        return path

    def cli(
        self,
        *arguments: str | Path,
        check: bool = True,
        stdin: str = "",
        env: Mapping[str, str] | None = None,
        cwd: Path | None = None,
        timeout: float = TIMEOUT,
    ) -> subprocess.CompletedProcess[str]:
        """Runs a command against this agent; it has to succeed unless `check` is false."""
        __tracebackhide__ = True
        result = subprocess.run(
            [self.program, *arguments],
            input=stdin,
            capture_output=True,
            text=True,
            env={**os.environ, **self.cli_env, **(env or {})},
            cwd=cwd or self.directory,
            timeout=timeout,
        )
        if check and result.returncode != 0:
            raise AssertionError(f"{arguments} exited {result.returncode}:\n{result.stdout}{result.stderr}")
        return result

    # Jobs

    def parse(self, hcl: str) -> Json:
        job: Json = self.api.post("/v1/jobs/parse", {"JobHCL": hcl})
        return job

    def submit(self, job: Json) -> str:
        self.api.put("/v1/jobs", {"Job": job})
        return str(job["ID"])

    def run(self, job: str | Path) -> str:
        """Submits HCL text, or a file of it, through the API. Returns the job's ID without waiting."""
        return self.submit(self.parse(job.read_text() if isinstance(job, Path) else job))

    def stop_job(self, job: str, purge: bool = False) -> None:
        self.api.delete(f"/v1/job/{quote(job)}?purge={str(purge).lower()}")

    def allocations(self, job: str, status: str | None = None) -> list[Json]:
        """The job's allocations, oldest first; with `status`, those of that client status."""
        found = self.api.get(f"/v1/job/{quote(job)}/allocations")
        matching = (allocation for allocation in found if status in (None, allocation["ClientStatus"]))
        return sorted(matching, key=lambda allocation: (allocation["CreateIndex"], allocation["Name"]))

    def wait_for_allocations(
        self, job: str, count: int = 1, status: str = "running", timeout: float = TIMEOUT
    ) -> list[Json]:
        def exactly_that_many() -> list[Json]:
            everything = self.allocations(job)
            found = [allocation for allocation in everything if allocation["ClientStatus"] == status]
            assert len(found) == count, [_summary(allocation) for allocation in everything]
            return found

        return wait_for(exactly_that_many, f"{count} {status} allocations of {job}", timeout)

    def task_state(self, allocation: Json, task: str) -> Json:
        state: Json = self.api.get(f"/v1/allocation/{allocation['ID']}")["TaskStates"][task]
        return state

    def task_events(self, allocation: Json, task: str, kind: str | None = None) -> list[Json]:
        return [
            event for event in self.task_state(allocation, task)["Events"] if kind in (None, event["Type"])
        ]

    def wait_for_event(
        self, allocation: Json, task: str, kind: str, count: int = 1, timeout: float = TIMEOUT
    ) -> Json:
        """Returns the task's `count`th event of that type."""

        def happened() -> Json:
            states = self.api.get(f"/v1/allocation/{allocation['ID']}")["TaskStates"] or {}
            events: Sequence[Json] = states[task]["Events"] or []
            found = [event for event in events if event["Type"] == kind]
            assert len(found) >= count, [event["Type"] for event in events]
            return found[count - 1]

        return wait_for(happened, f"{kind} event {count} of {task}", timeout)

    def task_log(self, allocation: Json, task: str, stream: str = "stdout") -> str:
        query = f"task={quote(task)}&type={stream}&plain=true"
        return self.api.succeed("GET", f"/v1/client/fs/logs/{allocation['ID']}?{query}").text


def _summary(allocation: Json) -> str:
    states = allocation["TaskStates"] or {}
    latest = {
        task: event["DisplayMessage"] for task, state in states.items() for event in state["Events"] or []
    }
    return f"{allocation['ClientStatus']} {latest}"


class Muster(Agent):
    """Without a `consul` block in its configuration, it serves the built-in catalog on port 8500."""

    instances: ClassVar[list["Muster"]] = []

    def __init__(self, name: str = "muster", port: int = 4646) -> None:
        super().__init__(BUILD / "muster", name, port)
        self.instances.append(self)

    def finish(self) -> None:
        """Stops the agent in good order, which is when a sanitizer looks for leaks."""
        if self._process:
            status = self.stop()
            assert status >= 0 or -status in (
                signal.SIGKILL,
                signal.SIGTERM,
            ), f"{self.name} crashed: {status}"


class Nomad(Agent):
    """Uses the Consul on port 8500, if there is one."""

    own_config = """
consul {
  address          = "127.0.0.1:8500"
  auto_advertise   = false
  server_auto_join = false
  client_auto_join = false
}
"""

    def __init__(self, name: str = "nomad", port: int = 5646) -> None:
        super().__init__(find_program("nomad"), name, port)
