"""docs/migrating.md, followed with a real Nomad, Consul, Docker engine and Traefik."""

import ipaddress
import re
import shutil
import subprocess
import time

import pytest

from group_jobs import block, checked_service, job, task
from harness import ROOT, Muster, Nomad, Traefik, stays, wait_for
from harness.host import mount
from harness.traefik import Load

# The task waits for this variable, which only the import brings.
COLOUR = '{{ with nomadVar "nomad/jobs/web" }}{{ .colour }}{{ end }}'
SETTINGS = block("template", data=COLOUR, destination="local/colour")
WEB = job(
    'count = 2\nshutdown_delay = "4s"',
    block("update", min_healthy_time="1s", max_parallel=2),
    block("network", block('port "http"', to=8080), mode="bridge"),
    checked_service(timeout="5s"),
    task("web", 'driver = "docker"', block("config", image="web:1"), SETTINGS),
    name="web",
)
ADVERTISING = block(
    "consul",
    auto_advertise=True,
    client_auto_join=True,
    server_auto_join=True,
    server_service_name="nomad",
    client_service_name="nomad-client",
)
OWN_SETTINGS = 'infra_image = "pause:1"'
SHORTEST_GRACE = 60  # Nomad spares younger containers, and first looks this long after its start.


def bridge_addresses(agent):
    found = (agent.api.get(f"/v1/allocation/{each['ID']}") for each in agent.allocations("web", "running"))
    return [ipaddress.ip_address(each["NetworkStatus"]["Address"]) for each in found]


@pytest.mark.timeout(420)
def test_a_service_moves_from_nomad_without_losing_a_request(consul, docker, tmp_path):
    guide = (ROOT / "docs/migrating.md").read_text()
    for_nomad, for_muster = re.findall(r"```hcl\n(.*?)```", guide, re.S)
    for_nomad = for_nomad.replace("# The settings that were here stay.", OWN_SETTINGS)
    for_nomad = for_nomad.replace("enabled = false", 'enabled = false\nperiod = "1s"\ncreation_grace = "1m"')
    mount("tmpfs", "/var/lib", "tmpfs")  # Nomad's CNI plugins keep their state there.
    docker.images.publish("web:1", command=["/app", "--port", "8080"])
    docker.images.publish("pause:1")

    nomad = Nomad(port=4646).start(ADVERTISING, block('plugin "docker"', block("config", OWN_SETTINGS)))
    nomad.api.put("/v1/var/nomad/jobs/web", {"Items": {"colour": "blue"}})
    nomad.run(WEB)
    old = {entry["Service"]["ID"] for entry in consul.wait_for_instances("web", 2)}
    traefik = Traefik()
    load = Load(traefik)

    # 1. Keep Nomad from removing muster's containers.
    *files, plugin_file = sorted(nomad.directory.glob("config-*.hcl"))
    plugin_file.write_text(for_nomad)
    nomad.stop()
    nomad.restart()
    load.assert_none_lost("restarting Nomad")
    nomads = {container["Id"] for container in docker.containers()}

    # 2. Start muster on Nomad's configuration. It too looks for strays, at once and every second.
    muster = Muster(port=5646)
    for_muster = for_muster.replace("/var/lib/muster", str(muster.data_dir))
    files += [plugin_file, muster.write(for_muster, "beside-nomad-{}.hcl")]
    assert "Registry: Consul at 127.0.0.1:8500" in muster.cli("config", "validate", *files).stdout
    muster.start_with(*(f"-config={file}" for file in files))
    for name, ports in {"muster": {5646, 5647}, "muster-client": {5646}, "nomad": {4646, 4647, 4648}}.items():
        entries = consul.wait_for_instances(name, len(ports), passing=False)
        assert {entry["Service"]["Port"] for entry in entries} == ports

    # 3. Move the service. The two run side by side until either would take the other's for strays.
    muster.cli(*re.search(r"^muster (import .*)", guide, re.M)[1].split())
    muster.cli("job", "run", muster.write(WEB))
    created = time.monotonic()
    entries = consul.wait_for_instances("web", 4)
    new = {entry["Service"]["ID"] for entry in entries} - old
    for entry in entries:
        assert (entry["Service"]["Port"] < 20000) == (entry["Service"]["ID"] in new)
    for agent, subnet in ((nomad, "172.26.64.0/20"), (muster, "172.26.80.0/20")):
        assert [address in ipaddress.ip_network(subnet) for address in bridge_addresses(agent)] == [True] * 2
    for allocation in nomad.allocations("web") + muster.allocations("web"):
        wait_for(lambda: traefik.get("web").text.strip() == allocation["ID"], "its share of the requests")
    musters = {container["Id"] for container in docker.containers()} - nomads
    assert len(nomads) == len(musters) == 4

    watcher = consul.watch("web", passing=False)
    stays(lambda: set(load.results) == {200}, created + SHORTEST_GRACE + 3 - time.monotonic(), "the service")
    assert all(answer.ids == old | new for answer in watcher.answers)
    assert {container["Id"] for container in docker.containers()} == nomads | musters
    assert len(nomad.api.get("/v1/agent/members")["Members"]) == len(nomad.api.get("/v1/nodes")) == 1

    def stop_on(agent, what):
        agent.cli("job", "stop", "web")
        wait_for(lambda: not agent.allocations("web", "running") and len(docker.containers()) == 4, what)
        load.assert_none_lost(what)

    stop_on(nomad, "stopping Nomad's copy")
    assert {container["Id"] for container in docker.containers()} == musters
    assert watcher.answers[-1].ids == new and all(answer.ids >= new for answer in watcher.answers)

    # Go back, and come again.
    for to, away in ((nomad, muster), (muster, nomad)):
        to.cli("job", "run", to.write(WEB))
        stop_on(away, f"moving to {to.name}")
    musters = {container["Id"] for container in docker.containers()}
    watcher = consul.watch("web")

    # 4. Retire Nomad, and take over its ports.
    nomad.stop()
    load.assert_none_lost("stopping Nomad")
    directories = {"/etc/nomad.d": tmp_path / "nomad.d", "/etc/muster.d": tmp_path / "muster.d"}
    copy = re.search(r"^for file in .*", guide, re.M)[0]
    for usual, directory in directories.items():
        directory.mkdir()
        copy = copy.replace(usual, str(directory))
    for file in files[:-1]:
        shutil.copy(file, tmp_path / "nomad.d")
    subprocess.run(copy, shell=True, check=True)
    (tmp_path / "muster.d/beside-nomad.hcl").write_text(re.sub(r"ports \{.*?\}", "", for_muster, flags=re.S))
    assert muster.stop() == 0
    heir = Muster("heir").start_with(f"-config={tmp_path}/muster.d")
    wait_for(lambda: {entry["Service"]["Port"] for entry in consul.instances("muster")} == {4646, 4647})
    load.assert_none_lost("restarting muster")
    assert len(heir.allocations("web", "running")) == 2
    assert {container["Id"] for container in docker.containers()} == musters
    assert all(len(answer.ids) == 2 for answer in watcher.answers)


@pytest.mark.timeout(300)
def test_without_the_first_step_nomad_removes_musters_containers(muster, nomad, docker):
    docker.images.publish("web:1")
    eager = block("gc", block("dangling_containers", period="1s", creation_grace="1m"))
    nomad.start(block('plugin "docker"', block("config", eager)))
    muster.start(block("catalog", http_port=8501))
    muster.run(job(task("web", 'driver = "docker"', block("config", image="web:1"))))
    (container,) = wait_for(docker.containers)
    wait_for(lambda: container["Id"] in nomad.log, "Nomad to notice it", 2 * SHORTEST_GRACE, interval=1)
    wait_for(lambda: container["Id"] not in docker.cli("ps", "--quiet", "--no-trunc"), "its removal")
