"""A reporter's job on three nodes, each with a Docker engine of its own, behind a real Traefik."""

import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

from harness import Traefik, find_program, shared, wait_for
from harness.cluster import BRIDGE, Cluster


def test_a_tag_edit_on_three_nodes_loses_no_request(docker):
    docker.images.publish(
        "hashicorp/http-echo", entrypoint=["/bin/sh", "-c", "exec /app --port 5678 --log-requests", "echo"]
    )
    cluster = Cluster(servers=2, nodes=3)
    # Docker has turned off all forwarding but its own.
    subprocess.run([find_program("iptables"), "-A", "FORWARD", "-i", BRIDGE, "-j", "ACCEPT"], check=True)
    cluster.etcd.start()
    cluster.start_servers()
    for node in cluster.nodes:
        with node.host.entered():
            endpoint = docker.start_another(node.name)
        plugin = f'plugin "docker" {{\nconfig {{\nendpoint = "{endpoint}"\n}}\n}}'
        node.start_node(cluster.servers, 'datacenter = "eu-west-1"', plugin)
    cluster.wait()
    first, second, _ = cluster.nodes

    # Only the wait between the instances' updates is shortened.
    job = first.parse(shared("jobs/reports/tag-update.nomad").read_text())
    (group,) = job["TaskGroups"]
    group["Update"]["MinHealthyTime"] = 500_000_000
    first.submit(job)
    entries = second.catalog.wait_for_instances("http-echo", 3)
    assert sorted(entry["Service"]["Address"] for entry in entries) == [
        node.host.ip for node in cluster.nodes
    ]
    allocations = first.wait_for_allocations("http-echo", 3)

    traefik = Traefik("consulcatalog", f"--providers.consulcatalog.endpoint.address={second.host.ip}:8500")
    wait_for(lambda: traefik.get("http-echo").status == 200)
    watcher = second.catalog.watch("http-echo")
    edited = threading.Event()

    def ask():
        statuses = []
        while not edited.wait(0.01):
            statuses.append(traefik.get("http-echo").status)
        return statuses

    with ThreadPoolExecutor() as pool:
        asking = pool.submit(ask)
        try:
            group["Tasks"][0]["Services"][0]["Tags"] = ["http-echo", "edited"]
            first.submit(job)
            wait_for(lambda: all("edited" in each["Service"]["Tags"] for each in watcher.answers[-1].entries))
            wait_for(lambda: first.api.get("/v1/job/http-echo/deployment")["Status"] == "successful")
        finally:
            edited.set()
    assert set(asking.result()) == {200} and len(asking.result()) >= 10
    assert all(answer.ids == watcher.answers[0].ids for answer in watcher.answers)
    for allocation in allocations:
        assert len(first.task_events(allocation, "http-echo", "Started")) == 1
        wait_for(lambda: " http-echo\n" in first.task_log(allocation, "http-echo", "stderr"), "its share")
