"""`make fixtures` writes the fixture of today's stored formats. test_upgrades.py opens all that are kept.

A fixture is a numbered folder of tests/fixtures/formats, which holds
  data.tar.xz    the data directory of a server and node, stopped with a task running
  snapshot.xz    a snapshot of that server
  answers.xz     what the API said, by address
  formats.json   the release that made it, and the version of each format and table in it

For a new table, add a step to `fill` unless its records come by themselves, and a read to READS.
"""

import json
import lzma
import re
import shutil
import socket
import sqlite3
import subprocess
import sys
import tarfile
from contextlib import closing
from pathlib import Path

from acl_setup import ROOT_SECRET, start_with_acls
from group_jobs import HTTP_PORT, block, job, shell, task
from harness import BUILD, ROOT, Api, Muster, Vault, wait_for
from harness.host import MS_BIND, mount, run_on_host
from harness.vault import ROOT_TOKEN

FIXTURES = ROOT / "tests/fixtures/formats"
DATABASES = {"server": "server/muster.db", "node": "client/node.db"}
NOMAD, CONSUL = "4646/v1/", "8500/v1/"
QUICK = block("update", min_healthy_time="1ms")

# Addresses, each with some text that its answer has to hold.
READS = {
    NOMAD + "jobs?namespace=*": "nightly/periodic-",
    NOMAD + "job/web": "grüße",
    NOMAD + "job/web/versions": '"first"',
    NOMAD + "job/web/submission?version=1": "sleep",
    NOMAD + "job/web/summary": '"Running": 1',
    NOMAD + "job/web/deployments": "successful",
    NOMAD + "job/nightly": "2099",
    NOMAD + "allocations": "complete",
    NOMAD + "evaluations": "job-register",
    NOMAD + "nodes": "ready",
    NOMAD + "node/pools": "spare",
    NOMAD + "namespaces": "team",
    NOMAD + "var/db?namespace=team": "hunter2",
    NOMAD + "service/own": "own",
    NOMAD + "operator/scheduler/configuration": "spread",
    NOMAD + "acl/policy/readers": "namespace",
    NOMAD + "acl/roles": "staff",
    NOMAD + "acl/tokens": "reader",
    CONSUL + "catalog/node/outside": "legacy",
    CONSUL + "health/service/web": "passing",
    CONSUL + "kv/?recurse": "Session",
    CONSUL + "session/list": "holder",
    CONSUL + "connect/intentions": "deny",
    CONSUL + "connect/ca/roots": "CERTIFICATE",
}

# Constants that only look like versions of something stored.
NOT_STORED = re.compile("PROTOCOL|FEED|BAD_VERSION|STEPS_PER")
# These mean nothing without a running etcd or container.
WITHOUT_FIXTURE = {"ETCD_FORMAT": 1, "CHECKPOINT_VERSION": 1}


def formats_in_source():
    """The version of each table, as "server/NAME" or "node/NAME", and of each other stored format."""
    formats = {}
    for path in sorted((ROOT / "src").rglob("*.[ch]")):
        source = path.read_text()
        tables = re.findall(r'struct table \w+ = \{\s*"([^"]+)",\s*&\w+,\s*(\d+),', source)
        assert len(tables) == len(re.findall(r"struct table \w+ =", source)), f"a table of {path}"
        role = "node" if path.is_relative_to(ROOT / "src/node") else "server"
        formats |= {f"{role}/{name}": int(version) for name, version in tables}
        constants = re.findall(
            r"^(?:#define| +) (\w+_(?:VERSION|FORMAT)) (?:= )?(\d+)\b", source, re.MULTILINE
        )
        formats |= {name: int(version) for name, version in constants if not NOT_STORED.search(name)}
    return formats


def kept_fixtures():
    return sorted(FIXTURES.glob("[0-9]*"), key=lambda folder: int(folder.name))


def description_of(fixture):
    return json.loads((fixture / "formats.json").read_text())


def rows_of(data_dir, role):
    with closing(sqlite3.connect(data_dir / DATABASES[role])) as database:
        return {key: json.loads(value) for key, value in database.execute("SELECT key, value FROM records")}


def read(address):
    port, slash, path = address.partition("/")
    return Api(f"http://127.0.0.1:{port}", {"X-Nomad-Token": ROOT_SECRET}).get(slash + path)


def web_job(tag):
    check = block("check", type="script", command="/bin/true", task="main", interval="1h", timeout="1m")
    return job(
        HTTP_PORT,
        QUICK,
        block("meta", greeting="grüße"),
        block("service", check, name="web", port="http", tags=[tag]),
        task("main", shell("echo started; exec sleep 1000")),
        name="web",
    )


def periodic_job(cron):
    batch = job(task("main", shell("echo done")), name="nightly", kind="batch")
    return batch.replace("{\n", "{\n" + block("periodic", cron=cron), 1)


def fill(muster):
    nomad, consul = muster.api, Api("http://127.0.0.1:8500", muster.api.headers)
    nomad.put("/v1/namespace/team", {"Name": "team"})
    nomad.put("/v1/var/db?namespace=team", {"Items": {"password": "hunter2"}})
    nomad.put("/v1/node/pool/spare", {"Name": "spare"})
    nomad.put("/v1/operator/scheduler/configuration", {"SchedulerAlgorithm": "spread"})
    nomad.put("/v1/acl/policy/readers", {"Name": "readers", "Rules": block('namespace "*"', policy="read")})
    nomad.put("/v1/acl/role", {"Name": "staff", "Policies": [{"Name": "readers"}]})
    nomad.put("/v1/acl/token", {"Name": "reader", "Type": "client", "Roles": [{"Name": "staff"}]})
    muster.cli("node", "meta", "apply", "rack=r7")

    outside = {"Node": "outside", "Address": "127.0.0.9", "Service": {"Service": "legacy", "Port": 80}}
    consul.put("/v1/catalog/register", outside)
    session = consul.put("/v1/session/create", {"Name": "holder", "Node": "outside", "Checks": []})["ID"]
    assert consul.put(f"/v1/kv/lock?acquire={session}", b"\0\xff")
    consul.post("/v1/connect/intentions", {"SourceName": "web", "DestinationName": "db", "Action": "deny"})
    consul.get("/v1/agent/connect/ca/leaf/web")

    for tag in ("first", "second"):
        muster.cli("job", "run", muster.write(web_job(tag)))
    own = block("service", name="own", provider="nomad")
    muster.cli(
        "job", "run", muster.write(job(QUICK, own, task("main", shell("exec sleep 1000")), name="own"))
    )
    muster.run(periodic_job("* * * * * * *"))
    wait_for(lambda: nomad.get("/v1/jobs?prefix=nightly/"), "a launch")
    muster.run(periodic_job("0 0 1 1 * 2099"))
    for child in nomad.get("/v1/jobs?prefix=nightly/"):
        muster.wait_for_allocations(child["ID"], status="complete")


def leave_a_token_to_revoke(muster, vault):
    asking = task("main", shell("echo done; exec sleep 1000"), block("vault", policies=["app"]))
    muster.cli("job", "run", muster.write(job(QUICK, asking, name="sealed")))
    vault.seal()
    muster.stop_job("sealed")
    muster.wait_for_allocations("sealed", status="complete")


def read_all():
    answers = {address: read(address) for address in READS}
    for address, text in READS.items():
        assert text in json.dumps(answers[address], ensure_ascii=False), (address, answers[address])
    return answers


def anonymous(entry):
    entry.uname = entry.gname = ""
    return entry


def make(folder):
    socket.sethostname("fixture")
    # No machine is in this boot, so none will take a process of its own for the fixture's task.
    Path("/tmp/boot").write_text("00000000-0000-4000-8000-00000000f1c5\n")
    mount("/tmp/boot", "/proc/sys/kernel/random/boot_id", flags=MS_BIND)
    muster = Muster()
    mount("tmpfs", muster.directory, "tmpfs")  # A node records the name of its disk.
    vault = Vault()
    start_with_acls(muster, vault.config(token=ROOT_TOKEN))
    fill(muster)
    leave_a_token_to_revoke(muster, vault)

    def at_rest():
        before = read_all()
        snapshot = muster.api.succeed("GET", "/v1/operator/snapshot").body
        assert read_all() == before
        return before, snapshot

    answers, snapshot = wait_for(at_rest)
    assert muster.stop() == 0

    formats = {name: version for name, version in formats_in_source().items() if "/" not in name}
    for role in DATABASES:
        rows = rows_of(muster.data_dir, role)
        formats |= {f"{role}/{key.split('/')[0]}": row["Version"] for key, row in rows.items()}
    empty = formats_in_source().keys() - formats.keys()
    assert not empty, f"`fill` puts no record in {sorted(empty)}"

    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    with tarfile.open(folder / "data.tar.xz", "w:xz") as archive:
        archive.add(muster.data_dir, ".", filter=anonymous)
    (folder / "snapshot.xz").write_bytes(lzma.compress(snapshot))
    (folder / "answers.xz").write_bytes(lzma.compress(json.dumps(answers).encode()))
    kept = {name: version for name, version in formats.items() if name not in WITHOUT_FIXTURE}
    description = {"release": release(), "formats": kept}
    (folder / "formats.json").write_text(json.dumps(description, indent=2, sort_keys=True) + "\n")


def release():
    return subprocess.check_output([BUILD / "muster", "version"], text=True).split()[-1]


def next_folder():
    """The latest fixture is replaced only if this release made it, and no version in it has been raised."""
    kept = kept_fixtures()
    if kept:
        latest, current = description_of(kept[-1]), formats_in_source()
        if latest["release"] == release() and latest["formats"].items() <= current.items():
            return kept[-1]
    return FIXTURES / str(len(kept) + 1)


if __name__ == "__main__":
    target = next_folder()
    run_on_host(lambda: make(target), 300)
    print(f"Wrote {target.relative_to(ROOT)}", file=sys.stderr)
