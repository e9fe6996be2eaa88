"""The job files of Nomad's bug reports, unchanged, on a real engine with stand-ins for their images."""

import re

from group_jobs import block
from harness import shared, wait_for


def report(name):
    return shared(f"jobs/reports/{name}.nomad")


def assert_quiet(registry):
    if registry.proxy:
        registry.proxy.wait_for_syncs(1)
        registry.proxy.clear()
        registry.proxy.wait_for_syncs(3)
        assert registry.proxy.writes == []


def test_a_task_never_removes_the_service_of_one_with_a_longer_name(muster, registry, docker):
    docker.images.publish("busybox", files={"/usr/local/bin/nc": "#!/bin/sh\nexec /app --port ${2##*:}\n"})
    muster.start(registry.config)
    muster.cli("job", "run", "-detach", report("prefix-tasks"))
    muster.wait_for_allocations("example")
    watcher = registry.watch("task1")
    watcher.wait_for(1)
    seen = len(watcher.answers)
    assert_quiet(registry)
    assert all(answer.ids for answer in watcher.answers[seen - 1 :])
    wait_for(lambda: len(docker.containers()) == 2, "both containers")


def test_ports_of_the_old_kind_are_mapped_and_checked(muster, registry, docker):
    docker.images.publish("maguec/tabinin:0.6", command=["/app", "--port", "4000"])
    muster.start(registry.config, 'datacenter = "infra1"')
    muster.cli("job", "run", "-detach", report("single-task"))
    registry.wait_for_instances("tabinin", 2)
    assert all("NOMAD_PORT_tabinin=4000" in found["Config"]["Env"] for found in docker.containers())
    assert_quiet(registry)


def test_a_tag_edit_keeps_the_container_and_its_entry(muster, registry, docker):
    docker.images.publish(
        "hashicorp/http-echo", entrypoint=["/bin/sh", "-c", "exec /app --port 5678", "echo"]
    )
    muster.start(registry.config, 'datacenter = "eu-west-1"')
    muster.run(report("tag-update"))
    watcher = registry.watch("http-echo")
    ids = watcher.wait_for(1).ids
    seen = len(watcher.answers)
    (before,) = docker.containers()
    assert before["Config"]["Cmd"] == ["-text", " version0: muster"]

    muster.run(re.sub('"test",', '"edited",', report("tag-update").read_text()))
    wait_for(lambda: "edited" in registry.instances("http-echo")[0]["Service"]["Tags"], "the new tag")
    assert_quiet(registry)
    assert all(answer.ids == ids for answer in watcher.answers[seen - 1 :])
    assert [found["State"]["Pid"] for found in docker.containers()] == [before["State"]["Pid"]]


def test_a_slow_database_is_left_to_start(muster, registry, docker):
    docker.images.publish("mysql:8.0.22", command=["/app", "--port", "3306", "--listen-delay", "2"])
    muster.start(registry.config, block('plugin "docker"', block("config", allow_caps=["all"])))
    assert (
        "limit"
        in (result := muster.cli("job", "run", "-detach", report("mysql-grace"))).stdout + result.stderr
    )
    (entry,) = registry.wait_for_instances("mysql-server", 1)
    (allocation,) = muster.wait_for_allocations("mysql-server")
    assert entry["Service"]["Port"] == 3306 and muster.task_state(allocation, "mysql-server")["Restarts"] == 0
    assert docker.containers()[0]["HostConfig"]["CapAdd"] == ["SYS_NICE"]
    assert_quiet(registry)
