"""Pieces of the jobs that the tests of services run, and what they expect of a registry."""

import importlib.util
import json
import sys
from pathlib import Path

from harness import Unavailable, stays

PORT = "${NOMAD_PORT_http}"
NETWORK = 'network {\n  port "http" {}\n}\n'


def block(header, *parts):
    return header + " {\n" + "\n".join(parts) + "\n}\n"


def job(name, *group_parts, count=1):
    """One group, which is updated without a deployment."""
    policies = block("update", "max_parallel = 0"), block("migrate", 'min_healthy_time = "100ms"')
    group = block('group "main"', f"count = {count}", *policies, *group_parts)
    return block(f'job "{name}"', group)


def task(name, *parts):
    return block(f'task "{name}"', block("resources", "cpu = 10", "memory = 32"), *parts)


def service(name, *parts, port="http"):
    return block("service", f'name = "{name}"', f'port = "{port}"' if port else "", *parts)


def check(kind, *parts, interval="1s", timeout="5s"):
    return block("check", f'type = "{kind}"', f'interval = "{interval}"', f'timeout = "{timeout}"', *parts)


def http_check(*parts, path="/", **timing):
    return check("http", f'path = "{path}"', *parts, **timing)


def script_check(script, *parts, **timing):
    return check("script", 'command = "/bin/sh"', f'args = ["-c", "{script}"]', *parts, **timing)


def check_restart(limit, grace):
    return block("check_restart", f"limit = {limit}", f'grace = "{grace}"')


def restart(attempts, delay="100ms"):
    return block(
        "restart", f"attempts = {attempts}", f'delay = "{delay}"', 'interval = "1h"', 'mode = "fail"'
    )


NO_RESCHEDULING = block("reschedule", "attempts = 0", "unlimited = false")


def web_job(app, *service_parts, name="web", flags=(), count=1):
    """Instances of the test app, each with one service of the job's name."""
    web = task("web", app.driver("--port", PORT, *flags), service(name, *service_parts))
    return job(name, NETWORK, web, count=count)


def assert_at_rest(registry, syncs=3):
    """Nothing is written, for that many reads of Consul's list or as many seconds."""
    if registry.is_consul:
        assert_no_writes(registry.proxy, syncs)
    else:
        index = catalog_index(registry)
        stays(lambda: catalog_index(registry) == index, syncs, "the catalog's index")


def assert_no_writes(proxy, syncs=3):
    before = len(proxy.writes)
    proxy.wait_for_syncs(syncs)
    assert proxy.writes[before:] == []


def catalog_index(registry):
    return registry.api.succeed("GET", "/v1/health/state/any").index


def assert_never_left(watcher, since=0):
    """Every answer from that one on lists the same instances."""
    answers = watcher.answers[since:]
    assert answers[0].ids
    assert [answer.ids for answer in answers] == [answers[0].ids] * len(answers)


def command(program, *arguments):
    settings = f'command = "{program}"', f"args = {json.dumps([str(each) for each in arguments])}"
    return 'driver = "raw_exec"\n' + block("config", *settings)


def grpc_server(*arguments):
    if not importlib.util.find_spec("grpc"):
        raise Unavailable("python3-grpcio is not installed")
    return command(sys.executable, Path(__file__).with_name("grpc_health.py"), *arguments)
