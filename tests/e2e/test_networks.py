"""Groups with a network of their own, through Debian's CNI plugins; and their storage."""

import json
import socket
import subprocess
from pathlib import Path

import pytest

from group_jobs import (
    LISTEN,
    NO_RESCHEDULE,
    block,
    checked_service,
    damage_record,
    directory_of,
    job,
    shell,
    task,
)
from harness import Api, Unavailable, wait_for

pytestmark = pytest.mark.root


@pytest.fixture(autouse=True)
def plugins():
    if not Path("/usr/lib/cni/bridge").exists():
        raise Unavailable("containernetworking-plugins is not installed")


def network(mode="bridge", *more):
    return block("network", block('port "http"', static=8123, to=80), *more, mode=mode)


def output(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def traces(agent):
    """Everything of an allocation's network that could be left behind."""
    rules = (output("iptables-save") + output("ip6tables-save")).splitlines()
    return [
        *Path("/run/netns").glob("*"),
        *(name for _, name in socket.if_nameindex() if name.startswith("veth")),
        *(
            path
            for path in agent.data_dir.glob("client/cni/*/*")
            if path.name[0].isdigit() or ":" in path.name
        ),
        *(rule for rule in rules if "id: " in rule or "8123" in rule or "/32 " in rule or "/128 " in rule),
    ]


def fetch(host, port):
    return wait_for(
        lambda: Api(f"http://{host}:{port}").request("GET", "/", timeout=2).text, f"{host}:{port}"
    )


def test_a_bridged_group_is_reached_and_leaves_nothing(muster, registry, app):
    Path("/proc/sys/net/ipv6/conf/default/accept_dad").write_text("0")
    muster.start(registry.config, block("client", bridge_network_subnet_ipv6="fd00:1::/64"))
    inside = block("service", name="inside", port="http", address_mode="alloc")
    neighbour = task("neighbour", shell("ip -br address; sleep 1000"))
    muster.run(job(network(), checked_service(), inside, task("web", app.driver(*LISTEN)), neighbour))
    (allocation,) = muster.wait_for_allocations("job")

    (mapped,), (direct,) = registry.wait_for_instances("web"), registry.wait_for_instances("inside")
    assert (mapped["Service"]["Address"], mapped["Service"]["Port"]) == ("127.0.0.1", 8123)
    assert (direct["Service"]["Address"], direct["Service"]["Port"]) == ("172.26.80.2", 80)
    assert (
        fetch("127.0.0.1", 8123) == fetch("172.26.80.2", 80) == fetch("[fd00:1::2]", 80) == allocation["ID"]
    )
    wait_for(lambda: "172.26.80.2/20" in muster.task_log(allocation, "neighbour"), "the same namespace")

    muster.restart()
    assert fetch("127.0.0.1", 8123) == allocation["ID"] and len(before := traces(muster)) > 5

    damage_record(muster, allocation)
    muster.restart()
    app.wait_for("listen", 2)
    assert fetch("127.0.0.1", 8123) == allocation["ID"] and len(traces(muster)) == len(before)

    muster.stop_job("job")
    muster.wait_for_allocations("job", status="complete")
    assert traces(muster) == []


def operator_network(directory, *more_plugins):
    addressing = {"type": "host-local", "subnet": "10.99.0.0/24", "dataDir": str(directory / "leases")}
    plugins = [
        {"type": "ptp", "ipMasq": True, "ipam": addressing},
        {"type": "firewall", "backend": "iptables"},
        {"type": "portmap", "capabilities": {"portMappings": True}},
    ]
    listing = {"cniVersion": "1.0.0", "name": "mine", "plugins": [*plugins, *more_plugins]}
    (directory / "mine.conflist").write_text(json.dumps(listing))
    return block("client", cni_config_dir=str(directory), cni_path=f"/usr/lib/cni:{directory}")


def install_plugin(directory, script):
    (directory / "last").write_text(f'#!/bin/sh\n[ "$CNI_COMMAND" = ADD ] || exit 0\n{script}\n')
    (directory / "last").chmod(0o755)


def test_a_set_up_that_fails_or_is_interrupted_leaks_nothing(muster, app, tmp_path):
    install_plugin(tmp_path, 'echo \'{"msg": "no room"}\'; exit 1')
    muster.start(operator_network(tmp_path, {"type": "last"}))
    group = (
        network("cni/mine"),
        NO_RESCHEDULE,
        block("restart", attempts=1, delay="100ms"),
        task("web", app.driver(*LISTEN)),
    )
    muster.run(job(*group, name="failing"))
    (failed,) = muster.wait_for_allocations("failing", status="failed")
    assert (
        'plugin "last": no room' in muster.wait_for_event(failed, "web", "Setup Failure", 2)["DisplayMessage"]
    )
    assert traces(muster) == []

    install_plugin(tmp_path, f"touch {tmp_path}/reached; sleep 1000")
    muster.run(job(*group))
    wait_for((tmp_path / "reached").exists, "the last plugin")
    muster.kill()
    install_plugin(tmp_path, "exec /usr/lib/cni/tuning")
    muster.restart()
    (allocation,) = muster.wait_for_allocations("job")
    address = muster.api.get(f"/v1/allocation/{allocation['ID']}")["NetworkStatus"]["Address"]
    assert fetch(address, 80) == allocation["ID"]
    assert [lease.name for lease in tmp_path.glob("leases/mine/10.*")] == [address]

    muster.stop_job("job")
    muster.wait_for_allocations("job", status="complete")
    assert traces(muster) == list(tmp_path.glob("leases/mine/10.*")) == []


def test_absent_plugins_and_a_taken_port_are_named(muster, app, tmp_path):
    muster.start(block("client", cni_path=str(tmp_path)))
    rest = (NO_RESCHEDULE, block("restart", attempts=0), task("web", app.driver()))

    def cause(name):
        muster.run(job(network(), *rest, name=name))
        (allocation,) = muster.wait_for_allocations(name, status="failed")
        return muster.wait_for_event(allocation, "web", "Setup Failure")["DisplayMessage"]

    assert f'CNI plugin "bridge" is not in {tmp_path}' in cause("bare")
    with socket.create_server(("127.0.0.1", 8123)):
        assert 'port 8123 ("http") is in use' in cause("taken")

    muster.run(job(block("network", mode="none"), task("list", shell("ip -br link")), kind="batch"))
    (allocation,) = muster.wait_for_allocations("job", status="complete")
    assert [line.split()[0] for line in muster.task_log(allocation, "list").splitlines()] == ["lo"]


def test_three_drivers_share_a_bridge_that_outlives_docker(muster, docker, app):
    docker.images.publish("box")
    muster.start()
    lookups = "hostname -i; nslookup -type=a muster.node.consul 172.26.80.1:8600"
    nameless = task("boxed", shell(lookups, "docker", image="box"))
    muster.run(job(block("network", mode="bridge"), nameless, name="nameless", kind="batch"))
    (brief,) = muster.wait_for_allocations("nameless", status="complete")
    assert muster.task_log(brief, "boxed").startswith("172.26.80.")
    assert "Address: 127.0.0.1" in muster.task_log(brief, "boxed")

    settings = (
        'hostname = "web-${NOMAD_ALLOC_INDEX}"',
        block("dns", servers=["10.0.0.53"], searches=["example"]),
    )
    script = "until busybox wget -qO- 127.0.0.1:80; do sleep .1; done"
    script += "; echo; cat /etc/resolv.conf; hostname; grep -w $(hostname) /etc/hosts; sleep 1000"
    muster.run(
        job(
            network("bridge", *settings),
            block("restart", attempts=20, delay="1s"),
            task("web", app.driver(*LISTEN)),
            task("jailed", shell(script, "exec")),
            task("boxed", shell(script, "docker", image="box"), 'kill_timeout = "1s"'),
        )
    )
    (allocation,) = muster.wait_for_allocations("job")
    wait_for(lambda: "web-0" in muster.task_log(allocation, "boxed"), "the container's host name")
    for name in ("jailed", "boxed"):
        wait_for(lambda name=name: "nameserver 10.0.0.53" in muster.task_log(allocation, name), name)
        assert allocation["ID"] in muster.task_log(allocation, name)
        wait_for(
            lambda name=name: "\n172.26.80." in muster.task_log(allocation, name), "its own name's address"
        )

    containers = {container["Id"] for container in docker.containers()}
    muster.restart()
    assert fetch("127.0.0.1", 8123) == allocation["ID"]
    assert {container["Id"] for container in docker.containers()} == containers and len(containers) == 2

    docker.process.stop()
    docker.start()
    wait_for(lambda: muster.task_log(allocation, "boxed").count(allocation["ID"]) == 2, "a new network")
    assert fetch("127.0.0.1", 8123) == allocation["ID"]

    muster.stop_job("job")
    muster.wait_for_allocations("job", status="complete")
    wait_for(lambda: not docker.containers(running=False), "the containers to go")
    assert traces(muster) == []


@pytest.mark.cgroups
def test_a_task_resolves_on_port_53_and_leaves_no_secrets_or_directory(muster):
    muster.start(block("catalog", dns_port=53))
    resolver = block("dns", servers=["172.26.80.1"])
    secret = block("template", data="hush", destination="secrets/key")
    lookup = shell("getent hosts muster.node.consul", "exec")
    muster.run(job(network("bridge", resolver), task("ask", lookup, secret), kind="batch"))
    (allocation,) = muster.wait_for_allocations("job", status="complete")
    assert muster.task_log(allocation, "ask").split() == ["127.0.0.1", "muster.node.consul"]
    directory = directory_of(muster, allocation)
    assert (directory / "ask/local").exists() and not (directory / "ask/secrets").exists()
    muster.api.put("/v1/client/gc")
    wait_for(lambda: not directory.exists())


def test_a_bridged_task_reaches_the_built_in_dns(muster):
    muster.start()
    script = (
        "dig +short @172.26.80.1 -p 8600 muster.node.consul; dig +short +tcp @172.26.80.1 -p 8600 consul SOA"
    )
    muster.run(job(network(), task("ask", shell(script)), kind="batch"))
    (allocation,) = muster.wait_for_allocations("job", status="complete")
    assert muster.task_log(allocation, "ask").startswith("127.0.0.1\nns.consul. ")
