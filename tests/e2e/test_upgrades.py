"""New programs under running tasks, and the files that earlier releases wrote."""

import json
import lzma
import os
import re
import tarfile
from pathlib import Path

import pytest

from acl_setup import ACLS, start_with_acls, use_root_token
from format_fixtures import (
    WITHOUT_FIXTURE,
    description_of,
    formats_in_source,
    kept_fixtures,
    read,
    rows_of,
)
from group_jobs import block, checked_service, job, task
from harness import ROOT, wait_for
from harness.mesh import give_host_an_address
from installing import make_install
from test_keeper import keepers, numbered, processes

NO_NODE = block("client", enabled=False)
each_fixture = pytest.mark.parametrize("fixture", kept_fixtures(), ids=lambda folder: folder.name)


def ticking_job(name, app):
    flags = ["--tick", "0.02", "--port", "${NOMAD_PORT_http}"]
    network, service = block("network", 'port "http" {}'), checked_service(name)
    if name == "docker":
        config = block("config", image="box:1", command="/app", args=flags, ports=["http"])
    else:
        config = block("config", command="/app/app" if name == "exec" else str(app.path), args=flags)
    if name == "meshed":
        network = block("network", 'port "http" {}', mode="bridge")
        service = service.replace("{\n", "{\nconnect {\nsidecar_service {}\n}\n", 1)
    driver = name if name in ("docker", "exec") else "raw_exec"
    return job(network, service, task("main", f'driver = "{driver}"', config), name=name)


def test_replacing_every_program_restarts_nothing(muster, registry, docker, app, tmp_path):
    make_install(tmp_path)
    muster.program = tmp_path / "bin/muster"
    docker.images.publish("box:1")
    chroot = f'client {{\nchroot_env = {{ "{app.directory}" = "/app" }}\n}}\n'
    muster.start(registry.config, give_host_an_address(), chroot)
    names = ["raw", "exec", "docker", "meshed"]
    for name in names:
        muster.run(ticking_job(name, app))
    allocations = {name: muster.wait_for_allocations(name)[0] for name in names}
    services = [*names, "meshed-sidecar-proxy"]
    for service in services:
        registry.wait_for_instances(service)

    def lines():
        return [numbered(muster.task_log(allocation, "main")) for allocation in allocations.values()]

    def state():
        events = {name: muster.allocations(name)[0]["TaskStates"] for name in names}
        listed = {service: registry.instances(service, passing=True) for service in services}
        entries = {name: [(each["Service"], len(each["Checks"])) for each in listed[name]] for name in listed}
        return processes("--tick"), processes("muster-proxy"), keepers(), events, entries

    before = state()
    tasks, (sidecar,), (keeper,), _, _ = before
    assert len(tasks) == len(names)
    watchers = [registry.watch(service) for service in services]
    writes = registry.proxy and (len(registry.proxy.registrations), len(registry.proxy.removals))

    make_install(tmp_path)
    for pid in (muster.process.pid, keeper, sidecar):
        assert os.readlink(f"/proc/{pid}/exe").endswith("(deleted)")
    assert muster.stop() == 0
    muster.restart()
    program = tmp_path / "libexec/muster/muster-keeper"
    wait_for(lambda: program.samefile(f"/proc/{keeper}/exe"), "the keeper to run its new program")
    counted = lines()
    wait_for(lambda: all(now > then + 50 for now, then in zip(lines(), counted)), "more output")
    if registry.proxy:
        registry.proxy.wait_for_syncs(2)
        assert (len(registry.proxy.registrations), len(registry.proxy.removals)) == writes

    assert state() == before
    for watcher in watchers:
        assert all(answer.ids == watcher.answers[0].ids for answer in watcher.answers)
    # The new programs can end what the old ones started.
    for name in names:
        muster.stop_job(name)
    for name in names:
        muster.wait_for_allocations(name, status="complete")
    assert processes("--tick") == processes("muster-proxy") == []


def test_every_version_of_every_format_has_a_fixture():
    current = formats_in_source()
    assert {name: current.pop(name) for name in WITHOUT_FIXTURE} == WITHOUT_FIXTURE, "write a fixture for it"
    kept = {pair for fixture in kept_fixtures() for pair in description_of(fixture)["formats"].items()}
    needed = {(name, version) for name, latest in current.items() for version in range(1, latest + 1)}
    assert needed - kept == set(), "run `make fixtures`"


@each_fixture
def test_a_fixture_names_no_folder_of_its_maker(fixture):
    for path in fixture.glob("*.xz"):
        content = lzma.decompress(path.read_bytes())
        assert (
            not re.search(rb"/(root|home)/|/dev/(?!null)|/build/", content)
            and bytes(ROOT) + b"/" not in content
        )


def assert_holds(actual, recorded, place, ignored=()):
    """A later release may add fields."""
    if isinstance(recorded, dict):
        for key in recorded.keys() - set(ignored):
            assert key in actual, f"{place} lacks {key}"
            assert_holds(actual[key], recorded[key], f"{place}.{key}", ignored)
    elif isinstance(recorded, list):
        assert len(actual) == len(recorded), place
        for number, pair in enumerate(zip(actual, recorded)):
            assert_holds(*pair, f"{place}[{number}]", ignored)
    else:
        assert actual == recorded, place


def rows_in(snapshot):
    lines = (line.decode().partition(" ") for line in snapshot.splitlines()[2:-1])
    return {key: json.loads(row) for key, _, row in lines}


def unpack(fixture, folder):
    with tarfile.open(fixture / "data.tar.xz") as archive:
        for entry in archive:
            entry.uid, entry.gid = os.getuid(), os.getgid()
        archive.extractall(folder)


def assert_server_is_whole(muster, fixture, rows, ignored=()):
    """But for the agent's description of itself in the catalog: it is now only a server."""
    for address, recorded in json.loads(lzma.decompress((fixture / "answers.xz").read_bytes())).items():
        rewritten = ["ModifyIndex"] if "/health/" in address else []
        assert_holds(read(address), recorded, address, [*ignored, *rewritten])
    # This reaches the tables that no route shows.
    now = rows_in(muster.api.succeed("GET", "/v1/operator/snapshot").body)
    for key, row in rows.items():
        if not re.fullmatch("catalog-entries/.*/consul", key) and now[key]["Version"] == row["Version"]:
            rewritten = (
                ["ModifyIndex", "DescribedIndex", "IsLeader", "RPCAddress"]
                if key.startswith("catalog-nodes/")
                else []
            )
            assert_holds(now[key]["Record"], row["Record"], key, [*ignored, *rewritten])
    assert "already done" in muster.api.request("PUT", "/v1/acl/bootstrap").text
    assert read("8500/v1/agent/connect/ca/leaf/other")["CertPEM"]
    assert not re.search("damaged|ERROR", muster.log)


@each_fixture
def test_an_earlier_data_directory_opens_whole(muster, fixture: Path):
    unpack(fixture, muster.data_dir)
    server_rows, node_rows = (rows_of(muster.data_dir, role) for role in ("server", "node"))
    use_root_token(muster)
    muster.start(ACLS, NO_NODE)
    assert_server_is_whole(muster, fixture, server_rows)
    (node,) = muster.api.get("/v1/nodes")
    earlier = muster.api.get("/v1/allocations")
    assert muster.stop() == 0

    # To the node, the machine has rebooted.
    muster.start(ACLS)
    (web,) = muster.allocations("web")
    wait_for(lambda: muster.task_log(web, "main") == "started\n" * 2, "the task to start again")
    wait_for(lambda: read("8500/v1/health/service/web?passing"), "its check to pass")
    assert muster.api.get("/v1/client/metadata")["Dynamic"] == {"rack": "r7"}
    assert [each["ID"] for each in muster.api.get("/v1/nodes")] == [node["ID"]]
    assert [each["ID"] for each in muster.api.get("/v1/allocations")] == [each["ID"] for each in earlier]
    batch = next(each for each in earlier if each["ClientStatus"] == "complete")
    assert muster.task_log(batch, "main") == "done\n"
    assert muster.stop() == 0
    assert not re.search("damaged|is lost|forgotten|ERROR", muster.log)
    assert node_rows.keys() - rows_of(muster.data_dir, "node").keys() == set()


@each_fixture
def test_an_earlier_snapshot_restores_whole(muster, fixture: Path, tmp_path):
    unpack(fixture, tmp_path / "old")
    snapshot = lzma.decompress((fixture / "snapshot.xz").read_bytes())
    (tmp_path / "backup.snap").write_bytes(snapshot)
    muster.is_ready = lambda: True
    start_with_acls(muster, NO_NODE, block("server", key_file=str(tmp_path / "old/server/muster.key")))
    muster.cli("operator", "snapshot", "restore", tmp_path / "backup.snap")
    wait_for(lambda: read("8500/v1/session/list"), "the catalog to follow")
    assert_server_is_whole(
        muster, fixture, rows_in(snapshot), ignored=["ModifyIndex", "AllocModifyIndex", "Index"]
    )
