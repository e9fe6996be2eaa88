"""What a job's tasks are given, and how they start, restart and end."""

import re
import socket
import subprocess
from pathlib import Path

import pytest

from group_jobs import (
    LISTEN,
    NO_RESCHEDULE,
    block,
    checked_service,
    directory_of,
    event_types,
    hook,
    is_alive,
    job,
    shell,
    task,
)
from harness import wait_for

PORTS = """
network {
  port "http" {}
  port "admin-ui" {
    static = 8123
    to     = 80
  }
}
meta {
  rack = "in ${meta.rack}"
}
"""
OLD_PORT = 'resources {\n cpu = 120\n memory = 64\n network {\n port "old" {}\n }\n}\n'
ENV = """
env {
  WHERE   = "${node.unique.name}/${node.datacenter}/${attr.kernel.name}/${node.region}"
  PORT    = "${NOMAD_PORT_http} ${NOMAD_HOST_PORT_admin-ui}"
  UNKNOWN = "${meta.nothing} ${NOMAD_META_rack}"
}
"""


def environment_of(agent, name):
    (allocation,) = agent.wait_for_allocations("job", status="complete")
    path = f"/v1/client/fs/cat/{allocation['ID']}?path=alloc/logs/{name}.stdout.0"
    text = wait_for(lambda: agent.api.succeed("GET", path).text)
    return allocation, dict(line.split("=", 1) for line in text.splitlines() if "=" in line)


def test_tasks_see_the_variables_that_nomad_gives(muster, nomad):
    seen = {}
    script = "echo ARGUMENT=${NOMAD_ALLOC_INDEX}.${attr.kernel.name}; env; "
    script += "echo SIGNALS=$(grep -E '^Sig(Ign|Blk)' /proc/self/status)"
    hcl = job(PORTS, task("one", shell(script), ENV, OLD_PORT), task("two", shell("env")), kind="batch")
    for agent in (muster, nomad):
        agent.start(
            'name = "n1"', 'client {\n meta {\n rack = "r1"\n }\n}', env={"CONSUL_HTTP_TOKEN": "hidden"}
        )
        agent.run(hcl)
        for name in ("one", "two"):
            allocation, variables = environment_of(agent, name)
            assert "CONSUL_HTTP_TOKEN" not in variables
            text = "\n".join(f"{key}={value}" for key, value in sorted(variables.items()))
            text = text.replace(str(directory_of(agent, allocation)), "DIR").replace(allocation["ID"], "ID")
            text = re.sub(r"\b[23]\d{4}\b", "DYNAMIC", text.replace(allocation["ID"][:8], "SHORT"))
            wanted = re.compile("NOMAD_(?!PARENT_CGROUP)|WHERE|PORT|UNKNOWN|ARGUMENT|PWD")
            seen[agent, name] = {line for line in text.splitlines() if wanted.match(line)}

    # Nomad keeps the dash in these three names, and so the shell drops them.
    extra = {"NOMAD_ALLOC_PORT_admin_ui=80", "NOMAD_HOST_IP_admin_ui=127.0.0.1"}
    extra |= {"NOMAD_HOST_ADDR_admin_ui=127.0.0.1:8123"}
    for name in ("one", "two"):
        assert seen[muster, name] == seen[nomad, name] | extra
    assert environment_of(muster, "one")[1]["SIGNALS"] == f"SigBlk: {0:016} SigIgn: {0:016}"
    assert {"WHERE=n1/dc1/linux/global", "ARGUMENT=0.linux", "NOMAD_PORT_old=DYNAMIC"} < seen[muster, "one"]


def test_a_task_listens_on_ports_of_both_kinds(muster, app):
    muster.start()
    network = 'network {\n port "fixed" {\n static = 8123\n }\n port "drawn" {}\n}'
    flags = [flag for label in ("fixed", "drawn", "old") for flag in ("--port", f"${{NOMAD_PORT_{label}}}")]
    muster.run(job(network, task("web", app.driver(*flags), OLD_PORT)))
    (allocation,) = muster.wait_for_allocations("job")
    resources = muster.api.get(f"/v1/allocation/{allocation['ID']}")["AllocatedResources"]
    ports = {port["Label"]: port["Value"] for port in resources["Shared"]["Ports"]}
    ports["old"] = resources["Tasks"]["web"]["Networks"][0]["DynamicPorts"][0]["Value"]

    assert ports["fixed"] == 8123 and len(set(ports.values())) == 3
    app.wait_for("listen")
    for port in ports.values():
        wait_for(lambda port=port: socket.create_connection(("127.0.0.1", port))).close()


@pytest.mark.root
def test_a_task_runs_as_its_user_and_can_use_its_directories(muster):
    muster.start()
    script = "id -un; touch $NOMAD_TASK_DIR/a $NOMAD_SECRETS_DIR/b $NOMAD_ALLOC_DIR/data/c tmp/d"
    muster.run(job(task("work", shell(script), 'user = "daemon"'), kind="batch"))
    (allocation,) = muster.wait_for_allocations("job", status="complete")
    assert muster.task_log(allocation, "work") == "daemon\n"
    assert (directory_of(muster, allocation) / "work/local/a").owner() == "daemon"
    assert not (directory_of(muster, allocation) / "work/secrets/b").exists()


def test_failures_use_up_restarts_and_then_reschedules(muster, app):
    muster.start()
    restart = block("restart", attempts=2, delay="300ms", interval="1h", mode="fail")
    reschedule = block("reschedule", attempts=1, interval="1h", delay="5s", delay_function="constant")
    crash = task("crash", app.driver("--exit-after", 0, "--exit-code", 3))
    muster.run(job(restart, reschedule, crash, task("sibling", app.driver()), kind="batch"))

    first, second = muster.wait_for_allocations("job", 2, "failed")
    assert muster.api.get(f"/v1/allocation/{second['ID']}")["PreviousAllocation"] == first["ID"]
    starts = [event.time for event in app.events("start", "crash")]
    assert len(starts) == 6
    assert starts[1] - starts[0] >= 0.3 and starts[3] - starts[2] >= 4

    state = muster.task_state(first, "crash")
    assert (state["State"], state["Failed"], state["Restarts"]) == ("dead", True, 2)
    assert [event["DisplayMessage"] for event in state["Events"][-2:]] == [
        "Exit Code: 3",
        'Exceeded allowed attempts 2 in interval 1h0m0s and mode is "fail"',
    ]
    assert event_types(muster, first, "sibling")[-4:] == [
        "Sibling Task Failed",
        "Killing",
        "Terminated",
        "Killed",
    ]
    assert not muster.task_state(first, "sibling")["Failed"]


@pytest.mark.parametrize(
    ("body", "kind", "cause"),
    [
        ('driver = "raw_exec"\nconfig {\n command = "/no/such"\n}', "Driver Failure", "/no/such"),
        (shell("echo ${NOMAD_PORT_htp}"), "Failed Validation", "NOMAD_PORT_htp"),
        (shell("true") + 'user = "no-such-user"', "Driver Failure", "no-such-user"),
    ],
    ids=["command", "variable", "user"],
)
def test_a_task_that_cannot_start_says_why(muster, body, kind, cause):
    muster.start()
    muster.run(job(NO_RESCHEDULE, block("restart", attempts=0), task("bad", body)))
    (allocation,) = muster.wait_for_allocations("job", status="failed")
    assert cause in muster.wait_for_event(allocation, "bad", kind)["DisplayMessage"]
    assert muster.wait_for_event(allocation, "bad", "Not Restarting")["FailsTask"]


def test_hooks_run_in_order_and_again_when_all_tasks_restart(muster, app):
    muster.start()
    once = app.driver("--exit-after", 0.3)
    muster.run(
        job(
            task("main", app.driver("--exit-delay", 0.3)),
            task("init", once, hook("prestart")),
            task("proxy", app.driver(), hook("prestart", sidecar=True)),
            task("warm", once, hook("poststart")),
            task("clean", once, hook("poststop")),
        )
    )
    (allocation,) = muster.wait_for_allocations("job")

    def when(kind, name, count=1):
        return app.wait_for(kind, count, name).time

    def started(name, count):
        return muster.wait_for_event(allocation, name, "Started", count)["Time"]

    for count in (1, 2):
        assert when("exit", "init", count) < when("start", "main", count)
        assert started("proxy", count) < started("main", count) < started("warm", count)
        muster.wait_for_event(allocation, "warm", "Terminated", count)
        if count == 1:
            muster.api.put(f"/v1/client/allocation/{allocation['ID']}/restart", {"AllTasks": True})
    assert not app.events("start", "clean")

    muster.stop_job("job")
    muster.wait_for_allocations("job", status="complete")
    for count in (1, 2):
        assert when("exit", "main", count) < when("signal", "proxy", count)
    assert when("exit", "proxy", 2) < when("start", "clean")
    assert len(app.events("exit", "clean")) == 1


def test_a_batch_job_ends_with_its_leader(muster, app):
    muster.start()
    leader = task("leader", app.driver("--exit-after", 1), "leader = true")
    sidecar = task("logs", app.driver(), hook("prestart", sidecar=True))
    muster.run(job(leader, task("follower", app.driver("--exit-delay", 0.2)), sidecar, kind="batch"))
    (allocation,) = muster.wait_for_allocations("job", status="complete")

    assert [event.task for event in app.events("exit")] == ["leader", "follower", "logs"]
    assert event_types(muster, allocation, "leader") == ["Received", "Task Setup", "Started", "Terminated"]
    assert "Leader Task Dead" in event_types(muster, allocation, "follower")


def test_logs_rotate_and_every_read_is_whole(muster, app):
    muster.start()
    lines = 450_000  # About 5 MB.
    printer = app.driver("--lines", lines, "--exit-after", 0)
    whole = task("whole", printer, block("logs", max_files=10, max_file_size=1))
    muster.run(job(whole, task("cut", printer, block("logs", max_files=2, max_file_size=1)), kind="batch"))
    (allocation,) = muster.wait_for_allocations("job", status="complete")

    expected = "".join(f"line {number}\n" for number in range(1, lines + 1))
    assert all(muster.task_log(allocation, "whole") == expected for _ in range(30))
    logs = directory_of(muster, allocation) / "alloc/logs"
    assert len(list(logs.glob("cut.stdout.*"))) == 2
    for text in map(Path.read_bytes, logs.glob("*.stdout.*")):
        assert len(text) <= 1 << 20 and text.endswith(b"\n")
    kept = muster.task_log(allocation, "cut")
    assert 1 << 19 < len(kept) <= 2 << 20 and expected.endswith(kept)


def test_directories_go_past_the_limit_and_with_their_allocation(muster):
    muster.start(block("client", gc_max_allocs=2))
    directories = []
    for name in ("first", "second", "third"):
        muster.run(job(task("work", shell("true")), name=name, kind="batch"))
        directories.append(directory_of(muster, *muster.wait_for_allocations(name, status="complete")))
    wait_for(lambda: [path.exists() for path in directories] == [False, True, True], "the oldest to go")

    muster.stop_job("second", purge=True)
    muster.api.put("/v1/system/gc")
    wait_for(lambda: not directories[1].exists(), "the purged job's to go")


def test_a_dev_agent_takes_its_tasks_and_services_with_it(muster, consul, proxy, app):
    muster.start(proxy.config, dev=True)
    muster.run(job(block("service", name="web"), task("web", app.driver())))
    consul.wait_for_instances("web")
    pid = app.wait_for("start").pid

    assert muster.stop() == 0
    assert not is_alive(pid) and consul.instances("web") == []


@pytest.mark.root
def test_ports_go_on_the_nodes_chosen_networks(muster, registry, app):
    setup = "link add six type veth peer name other\naddr add fd00:6::1/64 dev six nodad\n"
    setup += "addr add 10.6.0.1/24 dev other\nlink set six up\nlink set other up\n"
    subprocess.run(["ip", "-batch", "-"], input=setup, text=True, check=True)
    private = block('host_network "private"', cidr="10.6.0.0/16", reserved_ports="20000-20008")
    ports = {"min_dynamic_port": 20000, "max_dynamic_port": 20009}
    muster.start(registry.config, block("client", private, network_interface="six", **ports))

    network = block("network", block('port "http"'), block('port "db"', host_network="private"))
    lister = task("list", shell("echo $NOMAD_ADDR_http $NOMAD_ADDR_db; sleep 1000"))
    muster.run(job(network, checked_service(), task("web", app.driver(*LISTEN)), lister))
    (entry,) = registry.wait_for_instances("web")
    assert entry["Service"]["Address"] == "fd00:6::1"
    expected = f"[fd00:6::1]:{entry['Service']['Port']} 10.6.0.1:20009\n"
    wait_for(lambda: muster.task_log(*muster.allocations("job"), "list") == expected, expected)
