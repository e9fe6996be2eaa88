"""Logs, files, commands and usage of an allocation, through the real nomad CLI."""

import os
import pty
import select
import subprocess

import pytest

from group_jobs import HTTP_PORT, LISTEN, block, checked_service, directory_of, job, shell, task
from harness import Nomad, Process, wait_for


@pytest.fixture
def cli(muster):
    """Nomad's, talking to muster."""
    client = Nomad(port=muster.port)
    muster.start()
    return client


def test_logs_are_read_tailed_and_followed_over_rotations(muster, cli, tmp_path):
    script = (
        f"seq 300; echo oops >&2; until [ -e {tmp_path}/go ]; do sleep .1; done; seq 301 400000; sleep 1000"
    )
    muster.run(job(task("web", shell(script), block("logs", max_file_size=1))))
    (allocation,) = muster.wait_for_allocations("job")
    numbers = [f"{number}\n" for number in range(1, 400001)]

    def logs(*flags):
        return cli.cli("alloc", "logs", *flags, allocation["ID"]).stdout

    wait_for(lambda: logs("-stderr") == "oops\n" and logs() == "".join(numbers[:300]), "the first lines")
    assert logs("-tail", "-c", "8") == "299\n300\n"
    follower = Process(
        "follower", [cli.program, "alloc", "logs", "-f", "-stdout", allocation["ID"]], cli.cli_env
    )
    wait_for(lambda: follower.log.endswith("300\n"), "the follower to catch up")
    (tmp_path / "go").touch()
    wait_for(lambda: follower.log.endswith("400000\n"), "the last line")
    assert follower.log == "".join(numbers)
    assert logs("-tail", "-c", "1400000") == "".join(numbers[-200000:])


def test_files_are_served_from_the_allocation_only(muster, cli, tmp_path):
    (tmp_path / "outside").write_text("private")
    script = (
        f"echo hello >local/greeting; echo hush >secrets/key; ln -s ../secrets/key local/alias;"
        "mkfifo local/pipe;"
        f"ln -s {tmp_path}/outside local/escape; touch local/ready; sleep 1000"
    )
    muster.run(job(task("web", shell(script))))
    (allocation,) = muster.wait_for_allocations("job")
    local = directory_of(muster, allocation) / "web/local"
    wait_for((local / "ready").exists)

    def fs(path, *flags, check=True):
        return cli.cli("alloc", "fs", *flags, allocation["ID"], path, check=check)

    assert [line.split()[-1] for line in fs("/").stdout.splitlines()[1:]] == ["alloc/", "web/"]
    assert fs("web/local/greeting").stdout == "hello\n"
    assert fs("web/local/greeting", "-tail", "-c", "3").stdout == "lo\n"
    assert "text/plain" in fs("web/local/greeting", "-stat").stdout
    assert "no such file" in fs("web/nothing", check=False).stderr

    refusals = {
        "web/secrets/key": 403,
        "web/local/alias": 403,
        "web/local/escape": 403,
        "web/local/pipe": 400,
    }
    for path, status in (refusals | {"../../client/identity.json": 403, "web": 400}).items():
        assert muster.api.request("GET", f"/v1/client/fs/cat/{allocation['ID']}?path={path}").status == status

    follower = Process(
        "follower", [cli.program, "alloc", "fs", "-f", allocation["ID"], "web/local/greeting"], cli.cli_env
    )
    wait_for(lambda: follower.log == "hello\n")
    with (local / "greeting").open("a") as file:
        file.write("again\n")
    wait_for(lambda: follower.log == "hello\nagain\n")


def test_commands_run_in_the_task(muster, cli, app):
    muster.run(job(task("web", app.driver(), block("env", COLOUR="blue"))))
    (allocation,) = muster.wait_for_allocations("job")
    command = ("alloc", "exec", allocation["ID"])

    result = cli.cli(
        *command, "/bin/sh", "-c", "cat; echo $COLOUR >&2; exit 4", stdin="x" * 300000, check=False
    )
    assert (result.returncode, result.stdout, result.stderr) == (4, "x" * 300000, "blue\n")
    assert "/no/such" in cli.cli(*command, "/no/such", check=False).stderr

    # Input that the command does not read holds the writer back, instead of piling up in the agent.
    unread = [cli.program, *command, "/bin/sh", "-c", "echo ready; sleep 600"]
    with subprocess.Popen(
        unread, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=os.environ | cli.cli_env
    ) as deaf:
        assert deaf.stdout.readline() == b"ready\n"
        written = 0
        while written < 64 << 20 and select.select([], [deaf.stdin], [], 1)[1]:
            written += os.write(deaf.stdin.fileno(), bytes(select.PIPE_BUF))
        deaf.kill()
    assert written < 64 << 20

    ours, theirs = pty.openpty()
    subprocess.run(["stty", "rows", "31", "cols", "99"], stdin=theirs, check=True)
    script = 'until [ "$(stty size)" = "31 99" ]; do sleep .1; done; tty'
    environment = os.environ | cli.cli_env
    subprocess.run(
        [cli.program, *command, "/bin/sh", "-c", script],
        stdin=theirs,
        stdout=theirs,
        env=environment,
        timeout=60,
        check=True,
    )
    assert b"/dev/pts/" in os.read(ours, 1000)

    muster.kill()
    muster.start(block("client", disable_remote_exec=True))
    assert cli.cli(*command, "true", check=False).returncode == 1


def test_signals_checks_and_usage(muster, cli, app):
    muster.run(job(HTTP_PORT, checked_service(), task("web", app.driver(*LISTEN))))
    (allocation,) = muster.wait_for_allocations("job")
    app.wait_for("start")

    cli.cli("alloc", "signal", "-s", "SIGHUP", allocation["ID"])
    assert app.wait_for("signal").detail == "SIGHUP"
    assert "SIGNOPE" in cli.cli("alloc", "signal", "-s", "SIGNOPE", allocation["ID"], check=False).stderr
    wait_for(lambda: "success" in cli.cli("alloc", "checks", allocation["ID"]).stdout, "a passing check")

    usage = muster.api.get(f"/v1/client/allocation/{allocation['ID']}/stats")
    assert (
        usage["ResourceUsage"]["MemoryStats"]["RSS"]
        == usage["Tasks"]["web"]["ResourceUsage"]["MemoryStats"]["RSS"]
        > 0
    )
    assert "Memory Stats" in cli.cli("alloc", "status", "-stats", allocation["ID"]).stdout
    assert "cpu0" in cli.cli("node", "status", "-stats", "-self").stdout

    cli.cli("alloc", "restart", allocation["ID"])
    app.wait_for("start", 2)
