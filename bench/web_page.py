"""Chromium opens a job with 6,000 allocations, and then leaves pages open (peer: the limit).

The page is usable once it shows the job's answer, its counts and a page of allocations, and has painted
them. Each load is the first of a new browser, with nothing cached. The allocations are on simulated nodes.
"""

import asyncio
import statistics
import threading
import time
from typing import TYPE_CHECKING

import cluster
from harness import Muster
from harness.host import run_on_host
from runner import Comparison

if TYPE_CHECKING:
    from harness.browser import Browser

COUNT, LOADS = 6000, 5
MILLISECONDS_MAX = 1000
# Longer than two heartbeats of the event stream, and than the silence after which the page would reconnect.
IDLE_SECONDS = 30

WHEN_USABLE = f"""
window.usable = new Promise((resolve) => {{
  const has = (card, selector) => document.querySelector(`[aria-label=${{card}}] ${{selector}}`);
  const look = () => {{
    const counts = has("Groups", "tbody")?.textContent ?? "";
    if (has("Why", "li") && has("Allocations", "tbody a") && counts.includes("{COUNT:,} running"))
      requestAnimationFrame(() => setTimeout(() => resolve(performance.now())));
  }};
  new MutationObserver(look).observe(document, {{ childList: true, subtree: true }});
}});
"""

REAL_JOB = """
job "real" {
  group "real" {
    task "real" {
      driver = "raw_exec"
      config {
        command = "/bin/sh"
        args    = ["-c", "while sleep 1; do date; done"]
      }
    }
  }
}
"""


async def simulate_nodes() -> None:
    nodes = [cluster.SimulatedNode("127.0.0.1") for _ in range(cluster.NODES)]
    await asyncio.gather(*(node.register() for node in nodes))
    await asyncio.gather(*(errand for node in nodes for errand in (node.beat(), node.work())))


def start_loaded_agent() -> tuple[Muster, str]:
    """Also gives an allocation that really runs, for the streams of its usage and its log."""
    muster = Muster()
    muster.start('log_level = "INFO"\nclient { cpu_total_compute = 100 }')
    (real,) = muster.wait_for_allocations(muster.run(REAL_JOB))
    threading.Thread(target=asyncio.run, args=[simulate_nodes()], daemon=True).start()
    job = muster.parse(cluster.JOB)
    job["TaskGroups"][0] |= {"Count": COUNT, "Update": {"MaxParallel": 0}}
    muster.submit(job)
    muster.process.wait_until(
        lambda: muster.api.get("/v1/job/bench/summary")["Summary"]["work"]["Running"] == COUNT
    )
    muster.process.wait_until(lambda: muster.api.get("/v1/job/real/deployment")["Status"] == "successful")
    return muster, real["ID"]


def time_load(browser: "Browser") -> float:
    browser.driver.execute_cdp_cmd("Page.addScriptToEvaluateOnNewDocument", {"source": WHEN_USABLE})
    time.sleep(2)  # Chromium's own start is not the page's.
    browser.open("/ui/jobs/bench")
    milliseconds = float(browser.evaluate("window.usable"))
    browser.click("Next")
    browser.wait_for_text(f"51–100 of {COUNT:,}")
    assert len(browser.text("[aria-label=Allocations] .id").split()) == 50
    assert not browser.errors()
    return milliseconds


def count_idle_requests(browser: "Browser", path: str) -> int:
    browser.open(path)
    browser.wait_for_text("Live")
    time.sleep(3)
    assert any("/v1/event/stream" in url for url in browser.requests())
    time.sleep(IDLE_SECONDS)
    browser.wait_for_text("Live")
    return len(browser.requests())


def measure() -> tuple[list[float], int]:
    from harness.browser import Browser

    _, real = start_loaded_agent()
    times = []
    for _ in range(LOADS):
        browser = Browser(records_requests=False)
        times.append(time_load(browser))
        browser.driver.quit()
    browser = Browser()
    paths = ["/ui/jobs/bench", f"/ui/allocations/{real}", f"/ui/allocations/{real}/logs"]
    return times, sum(count_idle_requests(browser, path) for path in paths)


def compare() -> list[Comparison]:
    times, requests = run_on_host(measure, timeout=400)
    return [
        Comparison(
            f"the job's page is usable, median of {LOADS}",
            "ms",
            statistics.median(times),
            MILLISECONDS_MAX,
            target=1,
        ),
        Comparison("the same, slowest", "ms", max(times), MILLISECONDS_MAX, target=1),
        Comparison(f"requests of three idle pages in {IDLE_SECONDS} s each", "", requests, 0, target=1),
    ]
