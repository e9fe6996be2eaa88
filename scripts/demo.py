"""demo.py MUSTER: runs the example job, edits a tag, and shows that no instance left the catalog."""

import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

EXAMPLE = Path(os.path.relpath(Path(__file__).resolve().parents[1] / "examples" / "web.nomad"))
INSTANCES = 3
TIMEOUT = 60
DEFAULT_PORTS = {"http": 4646, "rpc": 4647, "catalog": 8500, "dns": 8600}

CONFIG = """
data_dir = "{directory}/data"
ports {{
  http = {http}
  rpc  = {rpc}
}}
catalog {{
  mode      = "builtin"
  http_port = {catalog}
  dns_port  = {dns}
}}
"""

NEXT_STEPS = """
To go on by yourself:

  {muster} agent -dev &
  {muster} run {example}
  {muster} status web
  curl '127.0.0.1:8500/v1/health/service/web?passing'
  {muster} stop web
"""

# An instance's address and tags, by its ID.
Listing = dict[str, tuple[str, list[str]]]


class DemoError(Exception):
    pass


def choose_ports(wanted: dict[str, int]) -> dict[str, int]:
    """Those ports, or others in place of any that is taken or is 0."""
    chosen = {}
    with ExitStack() as held:
        for name, default in wanted.items():
            while name not in chosen:
                tcp = held.enter_context(socket.socket())
                udp = held.enter_context(socket.socket(type=socket.SOCK_DGRAM))
                try:
                    tcp.bind(("127.0.0.1", default))
                    udp.bind(tcp.getsockname())
                    chosen[name] = tcp.getsockname()[1]
                except OSError:
                    if not default:
                        raise
                    default = 0
    return chosen


def wait_until(condition: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + TIMEOUT
    while time.monotonic() < deadline:
        with suppress(OSError):
            if condition():
                return
        time.sleep(0.05)
    raise DemoError(f"waited {TIMEOUT} s for {what}")


def show(listing: Listing) -> None:
    for address, tags in sorted(listing.values()):
        print(f"  http://{address}  passing  tags: {', '.join(tags)}")


class Demo:
    wanted_ports = DEFAULT_PORTS

    def __init__(self, muster: str, directory: Path) -> None:
        self.muster = muster
        self.directory = directory
        self.ports = choose_ports(self.wanted_ports)
        self.log = directory / "agent.log"
        self.env = {
            name: value for name, value in os.environ.items() if not name.startswith(("NOMAD_", "CONSUL_"))
        }
        self.env["MUSTER_ADDR"] = self.env["NOMAD_ADDR"] = f"http://127.0.0.1:{self.ports['http']}"

    def get(self, port: str, path: str) -> tuple[Any, str]:
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(f"http://127.0.0.1:{self.ports[port]}{path}", timeout=TIMEOUT) as reply:
            return json.load(reply), reply.headers["X-Consul-Index"]

    def passing(self, after_index: str = "0") -> tuple[Listing, str]:
        """Asks as a load balancer would: the answer comes when the list changes."""
        entries, index = self.get("catalog", f"/v1/health/service/web?passing&index={after_index}&wait=1s")
        services = [entry["Service"] for entry in entries]
        return {each["ID"]: (f"{each['Address']}:{each['Port']}", each["Tags"]) for each in services}, index

    def allocations(self) -> dict[str, str]:
        return {each["ID"]: each["ClientStatus"] for each in self.get("http", "/v1/job/web/allocations")[0]}

    def cli(self, *arguments: str) -> None:
        print(f"$ {self.muster} {' '.join(arguments)}", flush=True)
        subprocess.run([self.muster, *arguments], env=self.env, check=True, timeout=TIMEOUT)

    def play(self, cleanup: ExitStack) -> None:
        self.start_agent(cleanup)
        self.run_job(cleanup)
        self.edit_tag()

    def launch(self, cleanup: ExitStack, *command: str) -> "subprocess.Popen[bytes]":
        with self.log.open("a") as log:
            process = subprocess.Popen(command, stdout=log, stderr=log, env=self.env, start_new_session=True)
        cleanup.callback(process.wait)
        cleanup.callback(process.terminate)
        return process

    def start_agent(self, cleanup: ExitStack) -> None:
        print(
            f"\n1. Start an agent on port {self.ports['http']}, with its catalog on {self.ports['catalog']}."
        )
        config = self.directory / "agent.hcl"
        config.write_text(CONFIG.format(directory=self.directory, **self.ports))
        agent = self.launch(cleanup, self.muster, "agent", "-dev", f"-config={config}")

        def ready() -> bool:
            if agent.poll() is not None:
                raise DemoError("the agent exited")
            return any(node["Status"] == "ready" for node in self.get("http", "/v1/nodes")[0])

        wait_until(ready, "the agent")

    def run_job(self, cleanup: ExitStack) -> None:
        print(f"\n2. Run {INSTANCES} web servers.")
        cleanup.callback(self.stop_job)
        self.cli("job", "run", str(EXAMPLE))
        wait_until(lambda: len(self.passing()[0]) == INSTANCES, "healthy instances")
        show(self.passing()[0])

    def edit_tag(self) -> None:
        print("\n3. Change their tag from v1 to v2, while watching the list of healthy instances.")
        edited = self.directory / EXAMPLE.name
        edited.write_text(EXAMPLE.read_text().replace('"v1"', '"v2"'))
        allocations = self.allocations()
        with ThreadPoolExecutor() as pool:
            watching = pool.submit(self.watch_until_tagged, *self.passing(), "v2")
            self.cli("job", "run", "-detach", str(edited))
            answers = watching.result()
        show(answers[-1])
        if any(answer.keys() != answers[0].keys() for answer in answers) or self.allocations() != allocations:
            raise DemoError("an instance left the catalog, or was replaced")
        print(f"All {INSTANCES} were in each of the catalog's {len(answers)} answers, and none was replaced.")

    def watch_until_tagged(self, listing: Listing, index: str, tag: str) -> list[Listing]:
        answers = [listing]
        deadline = time.monotonic() + TIMEOUT
        while [tags for _, tags in answers[-1].values()] != [[tag]] * INSTANCES:
            if time.monotonic() > deadline:
                raise DemoError(f"waited {TIMEOUT} s for the tag {tag}")
            listing, index = self.passing(index)
            answers.append(listing)
        return answers

    def stop_job(self) -> None:
        print("\nClean up.")
        self.cli("job", "stop", "-detach", "web")
        wait_until(lambda: not {"pending", "running"} & set(self.allocations().values()), "the tasks to end")


def perform(kind: type[Demo], muster: str, next_steps: str) -> int:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with tempfile.TemporaryDirectory(prefix="muster-demo-") as directory:
        demo = kind(muster, Path(directory))
        try:
            with ExitStack() as cleanup:
                demo.play(cleanup)
        except (DemoError, OSError, subprocess.SubprocessError) as error:
            print(f"\nThe agent's log:\n{demo.log.read_text()}\nThe demo failed: {error}", file=sys.stderr)
            return 1
        except KeyboardInterrupt:
            return 130
    print(next_steps.format(muster=muster, example=EXAMPLE))
    if not DEFAULT_PORTS.items() <= demo.ports.items():
        print("First free the default ports, some of which are taken:", *DEFAULT_PORTS.values())
    return 0


if __name__ == "__main__":
    sys.exit(perform(Demo, sys.argv[1], NEXT_STEPS))
