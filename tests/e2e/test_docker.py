"""The docker driver, on a real engine."""

import base64
import json
import os
import random
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

from group_jobs import NO_RESCHEDULE, block, directory_of, event_types, job, shell, task
from harness import BUILD, Api, Authority, Docker, Nomad, Process, find_program, stays, wait_for

NO_RESTART = block("restart", attempts=0, mode="fail")


def plugin(*lines, **settings):
    return block('plugin "docker"', block("config", *lines, **settings))


def container(*lines, image="box:1", **config):
    return 'driver = "docker"\n' + block("config", *lines, image=image, **config)


def run_task(agent, name, *body, group=(), kind="service"):
    agent.run(job(NO_RESCHEDULE, NO_RESTART, *group, task("main", *body), name=name, kind=kind))


def failure_of(muster, name):
    (allocation,) = muster.wait_for_allocations(name, status="failed")
    return muster.task_events(allocation, "main", "Driver Failure")[0]["DisplayMessage"]


def inspect(docker, allocation):
    return json.loads(docker.cli("inspect", f"main-{allocation['ID']}"))[0]


def docker_status(muster):
    (node,) = muster.api.get("/v1/nodes")
    return muster.api.get(f"/v1/node/{node['ID']}")["Drivers"]["docker"]


EVERY_KEY = """
image = "box:1"
entrypoint = ["/bin/sh", "-c"]
command = "exec /app --port $NOMAD_PORT_http"
args = ["${NOMAD_TASK_NAME}"]
work_dir = "/local"
ports = ["http"]
hostname = "box"
init = false
interactive = true
group_add = ["42"]
labels { team = "a" }
healthchecks { disable = true }
logging {
  type = "json-file"
  config { max-size = "3m" }
}
network_mode = "custom"
network_aliases = ["alias"]
ipv4_address = "10.99.0.${NOMAD_META_host}"
mac_address = "02:00:00:00:00:${NOMAD_META_host}"
extra_hosts = ["db:10.0.0.9"]
dns_servers = ["127.0.0.1"]
dns_search_domains = ["example"]
dns_options = ["ndots:2"]
volumes = ["local/relative:/relative:ro", "/tmp/shared:/absolute"]
mount {
  type = "tmpfs"
  target = "/memory"
  tmpfs_options { size = 100000 }
}
mounts = [{ type = "volume", source = "data", target = "/data", volume_options = { no_copy = true } }]
devices = [{ host_path = "/dev/zero", container_path = "/dev/nothing", cgroup_permissions = "r" }]
readonly_rootfs = true
cap_add = ["net_admin"]
cap_drop = ["mknod"]
security_opt = ["no-new-privileges"]
ipc_mode = "private"
userns_mode = "host"
runtime = "runc"
sysctl = { "net.core.somaxconn" = "1000" }
ulimit { nofile = "1024:2048" }
cpuset_cpus = "0"
cpu_hard_limit = true
cpu_cfs_period = 50000
memory_hard_limit = 96
pids_limit = 50
shm_size = 1048576
"""
SAME_SETTINGS = {
    "Config": "Entrypoint Cmd WorkingDir Hostname OpenStdin Healthcheck ExposedPorts User Tty",
    "HostConfig": "GroupAdd LogConfig NetworkMode ExtraHosts Dns DnsSearch DnsOptions Devices "
    "ReadonlyRootfs SecurityOpt IpcMode UsernsMode Runtime Sysctls Ulimits CpusetCpus CpuShares CpuPeriod "
    "CpuQuota Memory MemoryReservation PidsLimit ShmSize Privileged",
}


def test_every_key_makes_the_container_that_nomad_makes(muster, nomad, docker):
    docker.images.publish("box:1")
    docker.cli("network", "create", "--subnet", "10.99.0.0/24", "custom")
    os.mkdir("/tmp/shared")
    settings = plugin(block("volumes", enabled=True), allow_caps=["all"], extra_labels=["job*", "task_name"])
    made = []
    for agent, host in ((muster, 10), (nomad, 11)):
        agent.start(settings)
        body = (
            'driver = "docker"',
            block("config", EVERY_KEY),
            block("meta", host=str(host)),
            'user = "nobody"',
        )
        resources = block("resources", cpu=100000, memory=64)
        run_task(agent, "job", *body, resources, group=[block("network", block('port "http"', to=80))])
        (allocation,) = agent.wait_for_allocations("job")
        made.append(inspect(docker, allocation))
        (port,) = agent.api.get(f"/v1/allocation/{allocation['ID']}")["AllocatedResources"]["Shared"]["Ports"]
        assert (
            wait_for(lambda: Api(f"http://127.0.0.1:{port['Value']}").succeed("GET", "/")).text.strip()
            == allocation["ID"]
        )
        assert made[-1]["Config"]["Labels"].pop("com.hashicorp.nomad.alloc_id") == allocation["ID"]
        endpoint = made[-1]["NetworkSettings"]["Networks"]["custom"]
        assert endpoint["IPAddress"] == f"10.99.0.{host}" and "alias" in endpoint["Aliases"]
        assert made[-1]["Config"]["MacAddress"] == f"02:00:00:00:00:{host}"

    def summary(found):
        labels = {
            key: value for key, value in found["Config"]["Labels"].items() if not key.startswith("muster.")
        }
        return {
            **{key: found[part].get(key) for part, keys in SAME_SETTINGS.items() for key in keys.split()},
            "Labels": labels,
            "Mounts": sorted((mount["Destination"], mount["Type"], mount["RW"]) for mount in found["Mounts"]),
            "Capabilities": docker.cli("exec", found["Id"], "grep", "CapBnd", "/proc/1/status"),
        }

    assert summary(made[0]) == summary(made[1])


def test_what_the_plugin_forbids_and_what_docker_refuses_is_named(muster, docker):
    docker.images.publish("box:1")
    docker.images.publish("broken:1", padding=200_000)
    blobs = docker.images.directory.glob("**/blobs/**/data")
    (layer,) = (blob for blob in blobs if 200_000 < blob.stat().st_size < 300_000)
    layer.write_bytes(bytes(layer.stat().st_size))
    muster.start(plugin(pids_limit=100))
    taken = Process("squatter", [BUILD / "test-app", "--port", "8111"])
    wait_for(lambda: "listen" in taken.log)

    mirror = "127.0.0.1:5000/library/"
    final = {
        "allow_privileged": container(privileged=True),
        'pid_mode = "host"': container(pid_mode="host"),
        "sys_nice": container(cap_add=["SYS_NICE"]),
        'host path "/tmp"': container(volumes=["/tmp:/tmp"]),
        'host path "../../x"': container(block("mount", type="bind", source="../../x", target="/x")),
        'volume "data"': container(block("mount", source="data", target="/x")),
        "allow_runtimes": container(runtime="other"),
        "pids_limit": container(pids_limit=101),
        'Port "nope"': container(ports=["nope"]),
    }
    retried = {
        "manifest unknown": container(image=mirror + "absent:1"),
        "verification failed": container(image=mirror + "broken:1"),
        "address already in use": container(ports=["http"]),
        "no such file": container(command="/nowhere"),
    }
    for number, (cause, body) in enumerate((final | retried).items()):
        network = block("network", block('port "http"', static=8111)) if "address" in cause else ""
        restart = block("restart", attempts=1, delay="10ms", mode="fail")
        muster.run(job(NO_RESCHEDULE, restart, network, task("main", body), name=f"job{number}"))
    for number, cause in enumerate(final | retried):
        assert cause in failure_of(muster, f"job{number}")
        (allocation,) = muster.allocations(f"job{number}")
        assert event_types(muster, allocation, "main").count("Driver Failure") == (
            2 if cause in retried else 1
        ), cause
    wait_for(lambda: not docker.containers(running=False), "the containers that never ran to go")

    refusal = muster.cli(
        "job", "validate", muster.write(job(task("main", container(comand="x")))), check=False
    )
    assert 'did you mean "command"' in refusal.stdout + refusal.stderr


def test_credentials_come_from_the_job_a_file_or_a_helper(muster, docker, tmp_path):
    docker.images.publish("private:1")
    subprocess.run(
        [find_program("htpasswd"), "-Bbc", tmp_path / "passwords", "user", "s3cret"],
        check=True,
        capture_output=True,
    )
    for port in (5002, 5003, 5004):
        settings = {
            "HTTP_ADDR": f"127.0.0.1:{port}",
            "AUTH": "htpasswd",
            "AUTH_HTPASSWD_REALM": "r",
            "AUTH_HTPASSWD_PATH": str(tmp_path / "passwords"),
        }
        command = [find_program("docker-registry"), "serve", docker.images.directory / "config.yml"]
        guarded = Process("guarded", command, {f"REGISTRY_{key}": value for key, value in settings.items()})
        guarded.wait_until(
            lambda port=port: Api(f"http://127.0.0.1:{port}").request("GET", "/v2/").status == 401
        )

    helpers = {
        "good": """grep -q 5003 && echo '{"Username":"user","Secret":"s3cret"}'""",
        "bad": "echo locked >&2; exit 1",
    }
    for name, script in helpers.items():
        (tmp_path / f"docker-credential-{name}").write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / f"docker-credential-{name}").chmod(0o755)
    stored = {
        "auths": {"http://127.0.0.1:5002/v1/": {"auth": base64.b64encode(b"user:s3cret").decode()}},
        "credHelpers": {"127.0.0.1:5003": "good"},
    }
    (tmp_path / "config.json").write_text(json.dumps(stored))
    muster.log_level = "TRACE"
    muster.start(
        plugin(block("auth", config=str(tmp_path / "config.json"), helper="bad")),
        env={"PATH": f"{tmp_path}:{os.environ['PATH']}"},
    )

    def pull(name, port, *lines, **config):
        body = container(
            *lines, image=f"127.0.0.1:{port}/library/private:1", command="true", force_pull=True, **config
        )
        run_task(muster, name, body, kind="batch")

    pull("file", 5002)
    pull("helper", 5003)
    pull("job", 5004, block("auth", username="user", password="s3cret"))
    pull("soft", 5000, auth_soft_fail=True)
    pull("wrong", 5004, block("auth", username="user", password="other"))
    pull("locked", 5000)
    for name in ("file", "helper", "job", "soft"):
        muster.wait_for_allocations(name, status="complete")
    assert "unauthorized" in failure_of(muster, "wrong")
    assert "docker-credential-bad" in failure_of(muster, "locked")
    assert "s3cret" not in muster.log


def test_one_slow_pull_serves_many_tasks_and_unused_images_go(muster, docker):
    docker.images.publish("box:1", padding=2_000_000)
    docker.images.publish("never:1", padding=10_000_000)
    docker.images.rate = 150_000
    muster.start(plugin(block("gc", image_delay="1s")))
    run_task(muster, "many", container(), group=["count = 3"])
    run_task(muster, "impatient", container(image="127.0.0.1:5000/library/never:1", image_pull_timeout="1s"))
    run_task(muster, "stopped", container(image="127.0.0.1:5000/library/never:1"))
    assert "image_pull_timeout" in failure_of(muster, "impatient")
    muster.stop_job("stopped")
    muster.wait_for_allocations("stopped", status="complete")

    for allocation in muster.wait_for_allocations("many", 3):
        first, second = (
            event["DisplayMessage"] for event in muster.task_events(allocation, "main", "Driver")
        )
        assert first == "Downloading image" and second.startswith("Docker image pull progress: Pulled")
    assert docker.cli("events", "--since=1h", "--until=0s", "--filter=event=pull").count("\n") == 1

    docker.cli("save", "--output", "/tmp/box.tar", "box:1")
    muster.stop_job("many")
    wait_for(lambda: not docker.cli("images", "--quiet"), "the image to go")
    fetch = task(
        "fetch",
        block("lifecycle", hook="prestart"),
        shell("mkdir -p ../main/local; cp /tmp/box.tar ../main/local"),
    )
    run_task(muster, "loaded", container(load="box.tar", command="true"), group=[fetch], kind="batch")
    muster.wait_for_allocations("loaded", status="complete")
    assert docker.cli("events", "--since=1h", "--until=0s", "--filter=event=pull").count("\n") == 1


def test_restarts_of_the_agent_and_the_engine_lose_and_double_nothing(muster, docker):
    docker.images.publish("box:1")
    muster.start()
    script = (
        "trap 'echo last; exit 9' TERM; i=0; while :; do i=$((i+1)); echo $i; echo $i >&2; usleep 2000; done"
    )
    muster.run(
        job(block("restart", attempts=5, delay="10ms"), task("main", shell(script, "docker", image="box:1")))
    )
    (allocation,) = muster.wait_for_allocations("job")
    first = inspect(docker, allocation)["Id"]
    logs = directory_of(muster, allocation) / "alloc/logs"

    chance = random.Random(1)
    for _ in range(5):
        size = wait_for(lambda: (logs / "main.stdout.0").stat().st_size)
        wait_for(lambda: (logs / "main.stdout.0").stat().st_size > size + 100, "more output")
        time.sleep(chance.random() / 10)
        muster.restart()
    assert [found["Id"] for found in docker.containers()] == [first]

    muster.kill()
    docker.process.stop()
    muster.restart()
    assert wait_for(lambda: "unreachable" in docker_status(muster)["HealthDescription"])
    assert muster.task_state(allocation, "main")["State"] == "running"
    docker.start()
    assert muster.wait_for_event(allocation, "main", "Terminated")["Details"]["exit_code"] == "9"
    muster.wait_for_event(allocation, "main", "Started", 2)

    os.kill(docker.process.pid, signal.SIGKILL)
    docker.process.wait()
    docker.start()
    muster.wait_for_event(allocation, "main", "Started", 3)
    assert len(docker.containers()) == 1

    out, _, _ = (logs / "main.stdout.0").read_text().partition("last\n")
    assert out.split() == [str(number) for number in range(1, out.count("\n") + 1)]
    assert (logs / "main.stderr.0").read_text().startswith(out.rpartition("\n")[0].rpartition("\n")[0])


def test_output_is_whole_when_the_exit_is_reported(muster, docker):
    docker.images.publish("box:1")
    muster.start()
    long_line = "head -c 40000 /dev/zero | tr '\\0' x"
    run_task(
        muster,
        "burst",
        shell(f"seq 100000 | xargs printf '%050d\\n'; {long_line}", "docker", image="box:1"),
        block("logs", max_file_size=1),
        kind="batch",
    )
    run_task(
        muster,
        "terminal",
        shell(f"tty; {long_line}; echo; printf end", "docker", image="box:1", tty=True),
        kind="batch",
    )
    run_task(
        muster,
        "hungry",
        container(command="dd", args=["if=/dev/zero", "of=/dev/null", "bs=100M"]),
        block("resources", memory=20),
        kind="batch",
    )

    (allocation,) = muster.wait_for_allocations("burst", status="complete")
    *lines, last = muster.task_log(allocation, "main").split("\n")
    assert [(n, line) for n, line in enumerate(lines, 1) if line != f"{n:050}"][:1] == []
    assert (len(lines), len(last), last.strip("x")) == (100000, 40000, "")
    assert len(list(directory_of(muster, allocation).glob("alloc/logs/main.stdout.*"))) in (5, 6)
    (allocation,) = muster.wait_for_allocations("terminal", status="complete")
    assert (
        muster.task_log(allocation, "main").replace("x" * 1000, "k")
        == "/dev/pts/0\r\n" + "k" * 40 + "\r\nend"
    )
    (allocation,) = muster.wait_for_allocations("hungry", status="failed")
    assert muster.task_events(allocation, "main", "Terminated")[0]["Details"]["oom_killed"] == "true"


def test_signals_commands_script_checks_and_usage(muster, consul, docker):
    docker.images.publish("box:1")
    muster.start(consul.config)
    checks = (
        block(
            "check",
            name=name,
            type="script",
            command="/bin/sh",
            args=["-c", script],
            interval="2s",
            timeout=timeout,
        )
        for name, script, timeout in (
            ("fine", "echo $NOMAD_TASK_NAME; sleep 7500 >/dev/null 2>&1 &", "20s"),
            ("hung", "test -e /local/calm && exit; (setsid sleep 7501 &); sleep 7502", "1s"),
        )
    )
    run_task(muster, "job", container(), block("service", *checks, name="box"))
    (allocation,) = muster.wait_for_allocations("job")

    def check(name):
        return next(found for found in consul.checks().values() if found["Name"] == name)

    wait_for(
        lambda: (check("fine")["Status"], check("fine")["Output"]) == ("passing", "main\n"),
        "the script's result",
    )
    wait_for(lambda: "7501" in docker.cli("top", f"main-{allocation['ID']}"), "the script that hangs")
    (directory_of(muster, allocation) / "main/local/calm").touch()
    wait_for(lambda: check("hung")["Status"] == "passing", "a later run of it")
    assert not {"7501", "7502"} & set(docker.cli("top", f"main-{allocation['ID']}").split())
    wait_for(
        lambda: "sleep" not in docker.cli("top", f"main-{allocation['ID']}"), "what ended checks left to go"
    )

    cli = Nomad(port=muster.port)
    result = cli.cli(
        "alloc",
        "exec",
        allocation["ID"],
        "sh",
        "-c",
        "cat; echo oops >&2; exit 4",
        stdin="x" * 200000,
        check=False,
    )
    assert (result.returncode, result.stdout, result.stderr) == (4, "x" * 200000, "oops\n")
    cli.cli("alloc", "signal", "-s", "SIGHUP", allocation["ID"])
    wait_for(lambda: "signal SIGHUP" in muster.task_log(allocation, "main", "stderr"), "the signal")
    usage = muster.api.get(f"/v1/client/allocation/{allocation['ID']}/stats")
    assert usage["Tasks"]["main"]["ResourceUsage"]["MemoryStats"]["Usage"] > 0
    muster.stop_job("job")
    muster.wait_for_allocations("job", status="complete")
    assert "signal SIGTERM" in muster.task_log(allocation, "main", "stderr")


@pytest.mark.cgroups
def test_docker_is_found_when_it_comes_and_only_our_strays_are_removed(muster):
    muster.start()
    wait_for(lambda: "unreachable" in docker_status(muster)["HealthDescription"])
    stays(lambda: muster.log.count("Docker is unreachable") == 1, 1)

    docker = Docker()
    docker.images.publish("box:1")
    run_task(muster, "later", container())
    (allocation,) = muster.wait_for_allocations("later")
    assert (
        docker_status(muster)["Attributes"]["driver.docker.version"]
        == docker.cli("version", "-f", "{{.Server.Version}}").strip()
    )

    def stray(node):
        return docker.cli(
            "run", "-d", "--network=none", f"--label=muster.node={node}", "--label=muster.run=old", "box:1"
        ).strip()

    ours, anothers = stray(allocation["NodeID"]), stray("another")
    muster.restart()
    wait_for(
        lambda: ours not in {found["Id"] for found in docker.containers(running=False)}, "our stray to go"
    )
    assert {anothers, inspect(docker, allocation)["Id"]} <= {found["Id"] for found in docker.containers()}


def test_a_container_that_outlives_its_engine_loses_no_line(muster, docker):
    Path("/etc/docker/daemon.json").write_text('{"live-restore": true}')
    docker.process.stop()
    docker.start()
    docker.images.publish("box:1")
    muster.start()
    run_task(
        muster,
        "job",
        shell("i=0; while :; do i=$((i+1)); echo $i; usleep 5000; done", "docker", image="box:1"),
    )
    (allocation,) = muster.wait_for_allocations("job")

    def lines():
        return muster.task_log(allocation, "main").split("\n")[:-1]

    wait_for(lines)
    docker.process.stop()
    before = len(lines())
    docker.start()
    numbers = wait_for(lambda: len(found := lines()) > before + 300 and found, "output to flow again")
    assert [(n, line) for n, line in enumerate(numbers, 1) if line != str(n)][:1] == []
    assert event_types(muster, allocation, "main").count("Started") == 1


def test_crashes_while_starting_never_double_a_container(muster, docker):
    docker.images.publish("box:1")
    muster.start()
    script = "mkdir /alloc/lock || touch /alloc/doubled; echo ran; rmdir /alloc/lock"
    restart = block("restart", attempts=7, delay="1ms", interval="1h", mode="fail")
    muster.run(job(NO_RESCHEDULE, restart, task("main", shell(script, "docker", image="box:1"))))
    chance = random.Random(1)
    for _ in range(12):
        time.sleep(chance.random() / 2)
        muster.restart()
    (allocation,) = muster.wait_for_allocations("job", status="failed")
    assert muster.task_log(allocation, "main") == "ran\n" * 8
    assert not (directory_of(muster, allocation) / "alloc/doubled").exists()
    wait_for(lambda: not docker.containers(running=False), "the containers to go")


def test_an_unprivileged_dev_agent_ends_its_scripts_and_containers(muster, docker, tmp_path):
    docker.images.publish("box:1")
    os.chown("/run/docker.sock", 65534, 65534)
    as_nobody = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
    agent = Process("unprivileged", [*as_nobody, shutil.copy(BUILD / "muster", tmp_path), "agent", "-dev"])
    agent.wait_until(muster.is_ready)
    script = "echo run >>/tmp/runs; (setsid sleep 7501 &); sleep 7502"
    check = block("check", type="script", command="/bin/sh", args=["-c", script], interval="1s", timeout="1s")
    run_task(muster, "job", container(), block("service", check, name="box"))
    (allocation,) = muster.wait_for_allocations("job")
    name = f"main-{allocation['ID']}"
    wait_for(
        lambda: docker.cli("exec", name, "cat", "/tmp/runs").count("run") >= 3, "three runs of the script"
    )
    assert docker.cli("top", name).count("sleep 7501\n") <= 1
    assert agent.stop() == 0
    wait_for(lambda: not docker.containers(running=False), "the container to go")


def test_an_engine_is_reached_over_mutual_tls(muster, docker):
    authority = Authority()
    (certificate, key), (our_certificate, our_key) = authority.issue("engine"), authority.issue("agent")
    files = {"tlscacert": authority.certificate, "tlscert": certificate, "tlskey": key}
    settings = {"hosts": ["unix:///run/docker.sock", "tcp://127.0.0.1:2376"], "tlsverify": True, **files}
    Path("/etc/docker/daemon.json").write_text(json.dumps(settings, default=str))
    docker.process.stop()
    docker.start()
    docker.images.publish("box:1")
    tls = block("tls", ca=str(authority.certificate), cert=str(our_certificate), key=str(our_key))
    muster.start(plugin(tls, endpoint="tcp://127.0.0.1:2376"))
    run_task(muster, "job", container())
    (allocation,) = muster.wait_for_allocations("job")
    assert (
        Nomad(port=muster.port).cli("alloc", "exec", allocation["ID"], "cat", stdin="typed").stdout == "typed"
    )
    wait_for(lambda: "start" in muster.task_log(allocation, "main", "stderr"), "the task's output")
    assert "at tcp://127.0.0.1:2376" in muster.log
