"""Runs each test on a throwaway host, and provides the fixtures. See docs/testing.md."""

import os
import re
import shutil

import pytest
from _pytest.runner import runtestprotocol

from harness import ROOT, App, Consul, ConsulProxy, Docker, Muster, Nomad, Registry, Unavailable, Vault
from harness.host import HostError, require_root, run_on_host
from harness.paths import LOGS, SANITIZER_REPORTS, scratch

TEST_SECONDS = 180
SETUP_AND_TEARDOWN_SECONDS = 180
LOG_LINES_SHOWN = 60


@pytest.fixture
def tmp_path():
    """Unlike pytest's own, short enough for unix sockets and open to tasks of other users."""
    return scratch("work")


@pytest.fixture
def muster():
    """Not yet started."""
    return Muster()


@pytest.fixture
def nomad():
    """Not yet started."""
    return Nomad()


@pytest.fixture
def consul():
    return Consul()


@pytest.fixture
def proxy(consul):
    return ConsulProxy(consul.api)


@pytest.fixture(params=["consul", "builtin"])
def registry(request):
    """Runs the test against each registry: muster.start(registry.config)."""
    return Registry(request.getfixturevalue("proxy") if request.param == "consul" else None)


@pytest.fixture
def vault():
    return Vault()


@pytest.fixture
def app():
    return App()


@pytest.fixture
def docker():
    return Docker()


@pytest.fixture
def browser():
    from harness.browser import Browser  # Only its tests need selenium.

    return Browser()


@pytest.fixture(autouse=True)
def clean_ending(request):
    """Fails a test in which an agent crashed, or any program left a sanitizer's report."""
    if request.node.get_closest_marker("root"):
        require_root("this test")
    yield
    for agent in Muster.instances:
        agent.finish()
    reports = [path.read_text(errors="replace") for path in SANITIZER_REPORTS.iterdir()]
    if reports:
        pytest.fail("\n".join(reports), pytrace=False)


def pytest_itemcollected(item):
    """The timer has to run in the forked test, not in the process that waits for it."""
    marker = item.get_closest_marker("timeout")
    seconds = marker.args[0] if marker else TEST_SECONDS
    item.add_marker(pytest.mark.timeout(seconds, method="signal", func_only=True), append=False)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_protocol(item):
    item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
    for report in reports_from_host(item):
        if report.skipped and not hasattr(report, "wasxfail") and os.environ.get("CI") == "true":
            report.outcome, report.longrepr = "failed", f"CI may not skip a test. {report.longrepr[2]}"
        item.ihook.pytest_runtest_logreport(report=report)
    item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
    return True


def reports_from_host(item):
    config = item.config
    timeout = item.get_closest_marker("timeout").args[0]
    with_cgroups = "docker" in item.fixturenames or item.get_closest_marker("cgroups") is not None
    try:
        reports = run_on_host(lambda: run_test(item), timeout + SETUP_AND_TEARDOWN_SECONDS, with_cgroups)
        return [config.hook.pytest_report_from_serializable(config=config, data=data) for data in reports]
    except Unavailable as reason:
        outcome, text = "skipped", (str(item.path), item.location[1] + 1, f"Skipped: {reason}")
    except HostError as error:
        outcome, text = "failed", str(error)
    return [
        pytest.TestReport(item.nodeid, item.location, {}, outcome, text, "call"),
        pytest.TestReport(item.nodeid, item.location, {}, "passed", None, "teardown"),
    ]


def run_test(item):
    reports = runtestprotocol(item, log=False)
    if failed := next((report for report in reports if report.failed), None):
        attach_logs(item, failed)
    config = item.config
    return [config.hook.pytest_report_to_serializable(config=config, report=report) for report in reports]


def attach_logs(item, report):
    kept = ROOT / "build" / "e2e-logs" / re.sub(r"[^\w.-]+", "_", f"{item.path.stem}.{item.name}")[:200]
    shutil.rmtree(kept, ignore_errors=True)
    shutil.copytree(LOGS, kept, copy_function=shutil.copyfile)
    for log in sorted(kept.iterdir()):
        lines = log.read_text(errors="replace").splitlines()[-LOG_LINES_SHOWN:]
        report.sections.append((f"end of {log.relative_to(ROOT)}", "\n".join(line[:400] for line in lines)))
