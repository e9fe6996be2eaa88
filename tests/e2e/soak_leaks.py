"""Continuous deployments, after which memory, descriptors and disk have to be flat.

Two agents run side by side, one with the built-in catalog and one with Consul. Each repeats one cycle of
work and is measured at its end. What is kept until a bound (ended work until it is collected, job versions,
the event buffer, SQLite's log) reaches it in the first third of the run, so the last third is compared
with the second.
"""

import itertools
import os
import re
import statistics
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest

from group_jobs import HTTP_PORT, LISTEN, block, job, task
from harness import Muster, wait_for
from harness.events import LineStream
from processes import descriptors_of, keepers_of

SECONDS = float(os.environ.get("MUSTER_MINUTES", 30)) * 60
CYCLE_SECONDS = 5
KEPT = "15s"
QUICK_COLLECTION = block(
    "server",
    job_gc_interval="2s",
    **{f"{kind}_gc_threshold": KEPT for kind in ("job", "eval", "batch_eval", "deployment")},
) + block("client", gc_max_allocs=10)
QUICK = {"min_healthy_time": "100ms", "healthy_deadline": "1m", "progress_deadline": "2m", "max_parallel": 2}

# How far the median of the last third may lie above that of the second. One descriptor or file lost in
# each cycle, or 200 bytes of the agent's memory for each allocation, is past these in a run of 30 minutes.
ALLOWANCES = {
    "agent memory, KiB": 192,
    "agent descriptors": 2,
    "keeper memory, KiB": 32,
    "keeper descriptors": 2,
    "disk, KiB": 256,
    "files": 40,
}


def memory_of(pid):
    status = Path(f"/proc/{pid}/status").read_text()
    return sum(map(int, re.findall(r"^(?:RssAnon|VmSwap):\s+(\d+)", status, re.MULTILINE)))


def file_sizes(directory):
    for folder, folders, files in os.walk(directory):
        for name in folders + files:
            with suppress(FileNotFoundError):
                yield os.lstat(os.path.join(folder, name)).st_blocks // 2


class Deployer:
    def __init__(self, agent, app):
        self.agent, self.app = agent, app
        self.samples = []
        self.deployments = self.event_lines = 0
        self.keeper = None
        self.stream = LineStream(agent.api, "/v1/event/stream")
        threading.Thread(target=self.count_events, daemon=True).start()

    def count_events(self):
        for _ in self.stream.reply:
            self.event_lines += 1

    def web(self, name, release, *flags, provider="consul", **update):
        http = block("check", type="http", path="/", interval="1s", timeout="10s")
        script = block("check", type="script", command="/bin/true", interval="5s", timeout="30s")
        template = '{{ with nomadVar "nomad/jobs" }}{{ .cycle }}{{ end }}'
        return job(
            "count = 2",
            HTTP_PORT,
            block("update", **(QUICK | update)),
            block("restart", attempts=0, mode="fail"),
            block("service", http, name=name, port="http", provider=provider),
            task(
                "web",
                self.app.driver(*LISTEN, "--lines", 20, *flags),
                block("env", RELEASE=str(release)),
                block("template", data=template, destination="local/cycle", change_mode="noop"),
                block("service", script, name=f"{name}-script") if name == "canary" else "",
            ),
            name=name,
        )

    def deploy(self, text, reverts=False):
        """Waits for its deployment to succeed, or for that of the version that it reverts to."""
        spec = self.agent.parse(text)
        name, index = spec["ID"], self.agent.api.put("/v1/jobs", {"Job": spec})["JobModifyIndex"]

        def succeeded():
            latest = self.agent.api.get(f"/v1/job/{name}/deployment")
            return latest and latest["CreateIndex"] >= index and latest["Status"] == "successful"

        wait_for(succeeded, f"the deployment of {name}", timeout=150, interval=0.25)
        self.deployments += 1 + reverts

    def cycle(self, number):
        """Whatever has a name gets a new one, so that nothing can be kept by name unnoticed."""
        agent, once = self.agent, f"once-{number}"
        agent.api.put("/v1/var/nomad/jobs", {"Items": {"cycle": str(number)}})
        failing = task("work", self.app.driver("--exit-after", 0, "--exit-code", 1))
        again = block("reschedule", attempts=1, interval="1h", delay="5s", delay_function="constant")
        agent.run(
            job(
                block("restart", attempts=1, delay="100ms"),
                again,
                failing,
                name=f"batch-{number}",
                kind="batch",
            )
        )
        self.deploy(self.web("rolling", number, max_parallel=1))
        self.deploy(self.web("canary", number, canary=1, auto_promote=True, auto_revert=True))
        broken = ("--exit-after", 0, "--exit-code", 1)
        self.deploy(
            self.web("canary", number, *broken, canary=1, auto_revert=True, progress_deadline="0s"),
            reverts=True,
        )
        self.deploy(self.web(once, number, provider="nomad" if number % 3 else "consul"))
        allocation = agent.allocations(once)[0]
        assert "line 20" in agent.task_log(allocation, "web")
        agent.api.get(f"/v1/client/allocation/{allocation['ID']}/stats")
        agent.api.get("/v1/metrics")
        agent.api.succeed("GET", "/v1/metrics?format=prometheus")
        agent.stop_job(once, purge=number % 2 == 0)
        wait_for(lambda: len(agent.api.get("/v1/allocations?filter=ClientStatus==running")) == 4, "the stop")

    def measure(self):
        self.keeper = self.keeper or keepers_of(self.agent)[0]
        pid, sizes = self.agent.process.pid, list(file_sizes(self.agent.data_dir))
        figures = [memory_of(pid), len(descriptors_of(pid))]
        figures += [memory_of(self.keeper), len(descriptors_of(self.keeper)), sum(sizes), len(sizes)]
        return dict(zip(ALLOWANCES, figures))

    def run(self):
        began = time.monotonic()
        for number in itertools.count():
            next_cycle = time.monotonic() + CYCLE_SECONDS
            self.cycle(number)
            time.sleep(max(next_cycle - time.monotonic(), 0))  # How much is kept depends on the pace.
            elapsed = time.monotonic() - began
            self.samples.append((elapsed, self.measure()))
            if number % 25 == 0:
                print(
                    f"{self.agent.name}, {elapsed:.0f} s, cycle {number}: {self.samples[-1][1]}", flush=True
                )
            if elapsed >= SECONDS:
                return

    def median(self, figure, third):
        return statistics.median(
            sample[figure] for elapsed, sample in self.samples if min(int(3 * elapsed / SECONDS), 2) == third
        )

    def report(self):
        """Prints each figure's median in each third, and returns those that grew."""
        print(f"\n{self.agent.name}: {len(self.samples)} cycles, {self.deployments} deployments")
        grown = []
        for figure, allowance in ALLOWANCES.items():
            early, middle, late = (self.median(figure, third) for third in range(3))
            print(f"  {figure:20} {early:8.0f} {middle:8.0f} {late:8.0f}")
            if late - middle > allowance:
                grown.append(f"{self.agent.name}: {figure} grew from {middle:.0f} to {late:.0f}")
        return grown


@pytest.mark.timeout(SECONDS + 600)
def test_continuous_deployments_leak_nothing(consul, app):
    builtin = block("catalog", mode="builtin", http_port=9500, dns_port=9600)
    telemetry = block(
        "telemetry", prometheus_metrics=True, publish_allocation_metrics=True, publish_node_metrics=True
    )
    deployers = [
        Deployer(Muster(name, port).start(registry, QUICK_COLLECTION, telemetry), app)
        for name, port, registry in (("with-builtin", 4646, builtin), ("with-consul", 5646, consul.config))
    ]
    with ThreadPoolExecutor() as pool:
        list(pool.map(Deployer.run, deployers))

    assert [line for deployer in deployers for line in deployer.report()] == []
    assert all(deployer.event_lines > deployer.deployments for deployer in deployers)
