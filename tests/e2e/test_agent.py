"""Starting an agent: its configuration, what stops a start, and its safe defaults."""

import os
import signal
import socket
import subprocess

import pytest

from group_jobs import is_alive, job, shell, task
from harness import BUILD, Api, Muster, shared, wait_for

MISTAKES = """data_dri = "/var/lib/muster"
log_level = "LOUD"
bind_addr = "0.0.0.0"
ports {
\thttp = "many"
}
server {
  enabled = true
  encrypt = "c2VjcmV0"
}
plugin "raw_exec" {
  config {
    enable = true
  }
}
audit {
  enabled = true
}
"""


def refusal(*arguments, **options):
    command = [BUILD / "muster", "agent", *arguments]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60, **options)
    assert result.returncode == 1, result.stderr
    return [line for line in result.stderr.splitlines() if "[INFO]" not in line and "[DEBUG]" not in line]


@pytest.mark.parametrize("flags, name", [([], "nomad-agent.hcl"), (["-dev"], "nomad-dev.hcl")])
def test_nomads_own_files_load_unchanged(muster, consul, flags, name):
    muster.start_with(*flags, f"-config={shared('peers') / name}")
    muster.run(job(task("t", shell("sleep 600"), 'service {\n name = "web"\n}')))
    wait_for(lambda: consul.api.get("/v1/catalog/service/web"))
    assert "warning" not in muster.log
    assert ("[TRACE]" in muster.log) == (name == "nomad-agent.hcl")


def test_every_mistake_in_a_configuration_is_reported_at_once(tmp_path):
    (tmp_path / "agent.hcl").write_bytes(b"\xef\xbb\xbf" + MISTAKES.replace("\n", "\r\n").encode())
    report = "\n".join(refusal("-config=agent.hcl", cwd=tmp_path))
    for place, words in [
        ("1:1: error", 'did you mean "data_dir"?'),
        ("2:13: error", '"LOUD"'),
        ("3:13: error", "allow_unauthenticated"),
        ("5:9: error", "whole number"),
        ("9:3: warning", "has no effect"),
        ("13:5: error", 'did you mean "enabled"?'),
        ("17:3: error", "does not support"),
    ]:
        assert any(f"agent.hcl:{place}" in line and words in line for line in report.splitlines()), report
    assert '    1 | data_dri = "/var/lib/muster"\n      | ^^^^^^^^\n' in report
    assert list(tmp_path.iterdir()) == [tmp_path / "agent.hcl"]
    (only,) = refusal("-config=absent.hcl", cwd=tmp_path)
    assert "absent.hcl" in only


def test_a_directory_merges_in_order_under_the_flags_and_reloads_its_log_level(muster, tmp_path):
    (tmp_path / "a.hcl").write_text('datacenter = "a"\nregion = "a"\nclient {\n meta {\n one = "1"\n }\n}')
    (tmp_path / "b.json").write_text('{"datacenter": "b", "client": {"meta": {"two": "2"}}}')
    (tmp_path / "b.hcl~").write_text("not read")
    muster.start_with("-dev", f"-config={tmp_path}", "-region=flag", "-meta", "three=3")
    node = muster.api.get(f"/v1/node/{muster.api.get('/v1/nodes')[0]['ID']}")
    assert node["Datacenter"] == "b" and muster.api.get("/v1/regions") == ["flag"]
    assert node["Meta"].items() >= {"one": "1", "two": "2", "three": "3"}.items()

    (tmp_path / "c.hcl").write_text('log_level = "TRACE"')
    os.kill(muster.process.pid, signal.SIGHUP)
    wait_for(lambda: muster.api.get("/v1/agent/self")["config"]["LogLevel"] == "TRACE")


def test_a_taken_port_or_data_directory_gets_one_message(muster, tmp_path):
    with socket.create_server(("127.0.0.1", 4646)):
        (message,) = refusal("-dev")
    assert "127.0.0.1:4646: another program is using this port" in message and "ports { http" in message

    muster.start()
    (message,) = refusal("-dev", f"-data-dir={muster.data_dir}")
    assert f"another muster agent (process {muster.process.pid})" in message

    (tmp_path / "file").touch()
    (message,) = refusal("-dev", f"-data-dir={tmp_path}/file/data")
    assert f'data directory "{tmp_path}/file/data"' in message and "Not a directory" in message
    (message,) = refusal("-dev", "-data-dir=/proc/self")
    assert "cannot write there" in message


def test_only_dev_mode_looks_for_a_consul(muster, consul, tmp_path):
    (message,) = refusal("-server", "-client", f"-data-dir={tmp_path}")
    assert "consul {}" in message
    muster.start(dev=True)
    assert "the Consul that answers" in muster.log


def test_a_second_dev_agent_is_not_fooled_by_the_first_ones_catalog(muster):
    muster.start(dev=True)
    second = Muster("second", 4746).start("catalog {\n http_port = 8501\n dns_port = 8601\n}", dev=True)
    assert "since no Consul answers" in second.log


def test_a_dev_agent_takes_its_tasks_and_its_directory_with_it(muster, app, tmp_path):
    muster.start_with("-dev", env={"TMPDIR": str(tmp_path)})
    muster.run(job(task("t", app.driver())))
    (start,) = wait_for(app.events)
    assert muster.stop() == 0
    assert not is_alive(start.pid)
    assert list(tmp_path.iterdir()) == []


def test_a_web_page_cannot_reach_the_agent(muster):
    muster.start('http_allowed_hosts = ["muster.internal"]')
    for api in (muster.api, Api("http://127.0.0.1:4647"), Api("http://127.0.0.1:8500")):
        assert api.request("GET", "/v1/status/leader", headers={"Host": "rebound.example"}).status == 403
        assert api.request("PUT", "/v1/system/gc", headers={"Origin": "http://other.example"}).status == 403
    assert muster.api.request("GET", "/v1/jobs", headers={"Host": "muster.internal:4646"}).status == 200
