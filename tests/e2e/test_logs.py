"""The agent's own log: as JSON, and followed from afar."""

import base64
import json
import re
import signal

from acl_setup import new_token, start_with_acls
from group_jobs import block, job, shell, task
from harness import Process, find_program, wait_for
from harness.events import LineStream

HOSTILE = 'a\x1b[2J\x9b\r\n"\\\u202e\x7fz'


def provoke(agent, name, command="/bin/true"):
    """Has the agent log a job's name at debug level, and a command that it cannot find."""
    config = {"command": command}
    group = {"Name": "g", "Tasks": [{"Name": "t", "Driver": "raw_exec", "Config": config}]}
    agent.submit({"ID": name, "Type": "batch", "TaskGroups": [group]})


def test_a_json_log_is_json_throughout_with_nomads_fields(muster, nomad):
    entries = {}
    for agent in (muster, nomad):
        agent.start("log_json = true\nenable_syslog = false\n", block("server", num_schedulers=1))
        provoke(agent, "job", HOSTILE)
        wait_for(lambda: "[2J" in agent.log)
        lines = [line for line in agent.log.split("\n")[:-1] if agent is muster or line.startswith("{")]
        entries[agent] = [json.loads(line) for line in lines]
        for entry in entries[agent]:
            assert re.fullmatch(r"[-\d]{10}T[:\d]{8}\.\d{6}(Z|[-+][:\d]{5})", entry["@timestamp"])
            assert entry["@level"] in ("debug", "info", "warn", "error")
    fields = [{key for entry in entries[agent] for key in entry if key[0] == "@"} for agent in entries]
    assert fields[0] == fields[1]
    assert any(HOSTILE in entry["@message"] for entry in entries[muster])
    assert any("num_schedulers" in entry["@message"] for entry in entries[muster])
    assert muster.log.replace("\n", "").isprintable()


def test_a_monitor_has_a_level_and_a_format_of_its_own(muster):
    muster.log_level = "ERROR"
    start_with_acls(muster)
    token = new_token(muster, "watcher", block("agent", policy="read"))
    commands = [
        Process(f"monitor{number}", [program, "monitor", "-log-level=debug", *flags], muster.cli_env)
        for number, (program, *flags) in enumerate(
            [[muster.program], [find_program("nomad")], [muster.program, "-json"]]
        )
    ]
    for command in commands:
        command.wait_until(lambda: "follows the log" in command.log)
    plain = LineStream(muster.api, "/v1/agent/monitor?plain=true&log_level=debug", token["SecretID"])
    framed = LineStream(muster.api, "/v1/agent/monitor?log_json=true")
    for stream in (plain, framed):
        stream.read()
    provoke(muster, "shown")
    for command in commands:
        command.wait_until(lambda: "shown" in command.log)
    assert all(json.loads(line)["@module"] for line in commands[2].log.split("\n")[:-1])
    wait_for(lambda: '[DEBUG] server: job "shown"' in "".join(plain.lines))
    assert "shown" not in muster.log
    muster.process.popen.send_signal(signal.SIGHUP)  # Which it mentions at info level.
    wait_for(lambda: len(framed.lines) > framed.lines.count("{}\n"))
    frame = next(filter(None, map(json.loads, framed.lines)))
    assert frame["FileEvent"] == "log" and base64.b64decode(frame["Data"]).startswith(b'{"@level":"info"')

    muster.api.delete(f"/v1/acl/token/{token['AccessorID']}")
    provoke(muster, "withheld")
    wait_for(lambda: plain.has_ended)
    assert "ACL token not found" in plain.lines[-1] and "withheld" not in "".join(plain.lines)
    for query, refusal in (
        ("log_level=loud", "Unknown log level"),
        ("node_id=a&server_id=b", "Cannot target"),
    ):
        answer = muster.api.request("GET", f"/v1/agent/monitor?{query}")
        assert answer.status == 400 and refusal in answer.text


def test_a_slow_monitor_is_dropped_and_told(muster):
    muster.log_level = "ERROR"
    muster.start(dev=True)
    muster.run(job(task("main", shell("exec sleep 600"))))
    (allocation,) = muster.wait_for_allocations("job")
    slow = LineStream(muster.api, "/v1/agent/monitor?plain=true")
    upgrade = {
        "Connection": "Upgrade",
        "Upgrade": "websocket",
        "Sec-WebSocket-Version": "13",
        "Sec-WebSocket-Key": "A" * 22 + "==",
    }
    target = f"/v1/client/allocation/{allocation['ID']}/exec?task=main&command=[%22{'x' * 60_000}%22]"
    for _ in range(200):  # The name of each command is logged.
        assert muster.api.request("GET", target, headers=upgrade).status == 101
    slow.read()
    wait_for(lambda: slow.has_ended)
    assert slow.lines[-1].endswith("[ERROR] monitor: this reader was too slow, and has been dropped\n")
