"""Jobs of one group, put together from pieces of HCL."""

import json
import os
import signal
import sqlite3
from contextlib import closing
from pathlib import Path

from harness.host import mount

MS_BIND = 0x1000
NO_RESCHEDULE = "reschedule {\n attempts = 0\n unlimited = false\n}\n"
HTTP_PORT = 'network {\n port "http" {}\n}\n'
LISTEN = ("--port", "${NOMAD_PORT_http}")


def job(*group, name="job", kind="service"):
    body = "\n".join(group)
    return f'job "{name}" {{\n type = "{kind}"\n group "group" {{\n{body}\n }}\n}}\n'


def task(name, *body):
    return block(f'task "{name}"', *body)


def block(header, *lines, **settings):
    body = "\n".join([*lines, *(f"{key} = {json.dumps(value)}" for key, value in settings.items())])
    return f"{header} {{\n{body}\n}}\n"


def shell(script, driver="raw_exec", **config):
    return f'driver = "{driver}"\n' + block("config", command="/bin/sh", args=["-c", script], **config)


def hook(when, sidecar=False):
    return block("lifecycle", hook=when, sidecar=sidecar)


def checked_service(name="web", **check):
    settings = {"name": "alive", "type": "http", "path": "/", "interval": "1s", "timeout": "1s"} | check
    return block("service", block("check", **settings), name=name, port="http")


def event_types(agent, allocation, name):
    return [event["Type"] for event in agent.task_events(allocation, name)]


def directory_of(agent, allocation):
    return agent.data_dir / "alloc" / allocation["ID"]


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def damage_record(agent, allocation, value="''"):
    """Stops the agent, and replaces its node's record of the allocation by an SQL expression."""
    assert agent.stop() == 0
    damage_row(agent.data_dir / "client/node.db", f"allocations/{allocation['ID']}", value)


def damage_row(path, key_pattern, value="''"):
    with closing(sqlite3.connect(path)) as database, database:
        changed = database.execute(f"UPDATE records SET value = {value} WHERE key GLOB ?", [key_pattern])
        assert changed.rowcount == 1


def lose_power(task_pids, directory):
    """With the agent stopped: kills these tasks and their keeper, and gives the host a new boot ID."""
    keeper = int(Path(f"/proc/{task_pids[0]}/stat").read_text().rpartition(")")[2].split()[1])
    for victim in (keeper, *task_pids):
        os.kill(victim, signal.SIGKILL)
    (directory / "boot").write_text("00000000-0000-4000-8000-000000000000\n")
    mount(str(directory / "boot"), "/proc/sys/kernel/random/boot_id", flags=MS_BIND)
