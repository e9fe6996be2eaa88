"""Servers, etcd members and nodes are killed, paused and cut off while jobs are edited.

The seed fixes the faults and the edits, though not their timing. MUSTER_SEED and MUSTER_FAULTS choose
another run, or a longer one. The history is kept with the logs."""

import itertools
import json
import os
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass

import pytest

from cluster_jobs import put, web_job
from harness import wait_for
from harness.cluster import Cluster, Etcd
from harness.paths import LOGS
from harness.waiting import NOT_YET

SEED = int(os.environ.get("MUSTER_SEED", 1))
FAULTS = int(os.environ.get("MUSTER_FAULTS", 7))
JOBS = ("red", "blue")


@dataclass
class Operation:
    kind: str
    value: object
    began: float
    ended: float = 0
    outcome: str = "unknown"  # Or "done", or "refused".
    index: int = 0


class Workload:
    """Appends to one list by check-and-set, reads that list, and edits jobs: each through any agent."""

    def __init__(self, cluster, app):
        self.agents = cluster.servers + cluster.nodes
        self.app = app
        self.history = []
        self.stopping = threading.Event()

    def record(self, kind, value, send):
        operation = Operation(kind, value, time.monotonic())
        self.history.append(operation)
        try:
            reply = send()
        except NOT_YET:
            reply = None
        operation.ended = time.monotonic()
        if reply and reply.status == 200:
            operation.outcome, operation.index = "done", reply.index
            return operation, reply.json()
        if reply and (reply.status == 409 or reply.text.startswith("No cluster leader: ")):
            operation.outcome = "refused"
        return operation, None

    def done(self, kind):
        return [each for each in self.history if (each.kind, each.outcome) == (kind, "done")]

    def append(self, name):
        choose = random.Random(f"{SEED} {name}").choice
        for number in itertools.count():
            if self.stopping.wait(0.05):
                return
            reader, writer, item = choose(self.agents), choose(self.agents), f"{name}{number}"
            read, variable = self.record(
                "read", None, lambda: reader.api.request("GET", "/v1/var/log", timeout=3)
            )
            if variable:
                read.value = variable["Items"]["value"].split()
                text, condition = " ".join([*read.value, item]), f"?cas={variable['ModifyIndex']}"
                self.record("append", item, lambda: put(writer, "log", text, condition, timeout=3))

    def edit(self, jobs):
        """Like the appends, an edit that is held up cannot land on top of a later one."""
        chance = random.Random(f"{SEED} edits")
        for number in itertools.count():
            if self.stopping.wait(0.3):
                return
            agent, name, count = chance.choice(self.agents), chance.choice(JOBS), chance.randint(1, 4)
            _, current = self.record(
                "look", name, lambda: agent.api.request("GET", f"/v1/job/{name}", timeout=3)
            )
            if current:
                (group,) = jobs[name]["TaskGroups"]
                group["Count"], group["Tasks"][0]["Services"][0]["Tags"] = count, [str(number)]
                body = {"Job": jobs[name], "EnforceIndex": True, "JobModifyIndex": current["JobModifyIndex"]}
                self.record(
                    "edit", (name, number), lambda: agent.api.request("PUT", "/v1/jobs", body, timeout=3)
                )


def inflict(cluster, fault, chance):
    """Returns its undoing."""
    action, kind = fault
    victim = {
        "leader": cluster.leader,
        "follower": lambda: chance.choice(cluster.followers(cluster.leader())),
        "etcd": lambda: chance.choice(cluster.etcd.members),
        "node": lambda: chance.choice(cluster.nodes),
    }[kind]()
    print(f"{time.monotonic():.2f}: {action} {kind} {victim.name}")
    if action == "kill":
        victim.kill()
        return victim.start if kind == "etcd" else lambda: victim.restart(wait=False)
    if action == "pause":
        victim.pause()
        return victim.resume
    victim.host.cut_off()
    return victim.host.heal


def check_history(workload, final):
    appends = [each for each in workload.history if each.kind == "append"]
    position = {item: at for at, item in enumerate(final)}
    assert len(position) == len(final), "a write was made twice"
    assert not [each for each in workload.done("append") if each.value not in position], "lost writes"
    assert not [each for each in appends if each.outcome == "refused" and each.value in position]
    writes = workload.done("append") + workload.done("edit")
    for later in writes:
        assert all(each.index < later.index for each in writes if each.ended < later.began), later
    for read in workload.done("read"):
        assert read.value == final[: len(read.value)], "a read saw a history that did not last"
        for each in workload.done("append"):
            assert each.ended > read.began or position[each.value] < len(read.value), (each, read)


@pytest.mark.root
@pytest.mark.timeout(120 + 30 * FAULTS)
def test_acknowledged_writes_outlast_faults(app):
    impatient = (
        'server {\nmin_heartbeat_ttl = "1s"\nheartbeat_grace = "2s"\nfailover_heartbeat_ttl = "15s"\n}'
    )
    cluster = Cluster(servers=3, nodes=3, etcd=Etcd(3)).start(impatient)
    first = cluster.servers[0]
    jobs = {name: first.parse(web_job(app, name, tag="-1")) for name in JOBS}
    for job in jobs.values():
        first.submit(job)
    assert put(first, "log", "start").status == 200

    chance = random.Random(SEED)
    faults = [*itertools.product(("kill", "cut off"), ("leader", "etcd", "node")), ("pause", "leader")]
    extra = [*faults, ("kill", "follower"), ("cut off", "follower"), ("pause", "node")]
    chance.shuffle(faults)
    faults = (faults + chance.choices(extra, k=FAULTS))[:FAULTS]

    workload = Workload(cluster, app)
    with ThreadPoolExecutor() as pool:
        workers = [pool.submit(workload.append, name) for name in "abc"] + [pool.submit(workload.edit, jobs)]
        try:
            for fault in faults:
                undo, began = inflict(cluster, fault, chance), time.monotonic()
                # It lasts until the cluster has taken writes in spite of it, and a node until it is missed.
                wait_for(lambda: sum(each.began > began for each in workload.done("append")) >= 5, str(fault))
                if fault == ("cut off", "node"):
                    wait_for(
                        lambda: "down" in [node["Status"] for node in cluster.leader().api.get("/v1/nodes")]
                    )
                undo()
        finally:
            workload.stopping.set()
            lines = (json.dumps(asdict(each)) + "\n" for each in list(workload.history))
            (LOGS / "history.log").write_text("".join(lines))
        for worker in workers:
            worker.result()

    cluster.wait().leader()
    final = wait_for(lambda: first.api.get("/v1/var/log"))["Items"]["value"].split()
    check_history(workload, final)
    assert len(workload.done("edit")) >= len(JOBS)

    def has_settled():
        running = set()
        for name in JOBS:
            (group,) = first.api.get(f"/v1/job/{name}")["TaskGroups"]
            (tag,) = group["Tasks"][0]["Services"][0]["Tags"]
            edits = [each.value[1] for each in workload.done("edit") if each.value[0] == name]
            assert int(tag) >= max(edits, default=-1), "an acknowledged edit was lost"
            wanted = {each["ID"] for each in first.allocations(name, "running")}
            assert len(wanted) == group["Count"]
            for agent in workload.agents:
                entries = agent.catalog.instances(name)
                assert [each["Service"]["Tags"] for each in entries] == [[tag]] * group["Count"], agent.name
                assert agent.catalog.instances(name, passing=True) == entries
            running |= wanted
        alive = [each.allocation for each in app.events("start") if os.path.exists(f"/proc/{each.pid}")]
        assert sorted(alive) == sorted(running)
        return True

    wait_for(has_settled, "exactly the wanted instances and entries")
