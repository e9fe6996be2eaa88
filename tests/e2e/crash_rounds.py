"""Rounds of `kill -9` under load, judged from outside: by the API, the catalog, /proc and the tasks' own log.

A seed fixes the writes, the victims and the pauses. Where a kill lands still depends on the machine.
"""

import copy
import itertools
import os
import random
import signal
import threading
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http.client import HTTPException

from group_jobs import HTTP_PORT, NO_RESCHEDULE, block, checked_service, job, shell, task
from harness import wait_for
from processes import keepers_of, task_processes

SERVICES = [f"web-{number}" for number in range(4)]
KEYS = [f"key-{number}" for number in range(4)]
ROUNDS_BETWEEN_RESTS = 10
STOPPED = "stopped"


class Ledger:
    """What each thing may be: its last acknowledged value, or one that was sent since without an answer."""

    def __init__(self):
        self.allowed = defaultdict(lambda: {None})
        self.acknowledged = Counter()

    def write(self, kind, name, value, send):
        self.allowed[kind, name].add(value)
        send()
        self.allowed[kind, name] = {value}
        self.acknowledged[kind] += 1

    def judge(self, read):
        for (kind, name), allowed in self.allowed.items():
            found = read(kind, name)
            assert found in allowed, f"a write was lost: {kind} {name} is {found}, and not one of {allowed}"
            self.allowed[kind, name] = {found}

    def values(self, kind):
        """After `judge`, when each has one."""
        return {name: value for (each, name), (value,) in self.allowed.items() if each == kind and value}


class Crashes:
    def __init__(self, muster, registry, app, seed):
        self.muster, self.registry, self.app = muster, registry, app
        self.api = muster.api
        self.random = random.Random(seed)
        self.ledger = Ledger()
        self.serials = itertools.count(1)
        self.counts = Counter()
        self.keeper_deaths = []  # Each between two times of the wall clock, in nanoseconds.
        muster.start(registry.config)
        self.service = muster.parse(self.service_text())
        self.batch = muster.parse(self.batch_text())

    # The load

    def service_text(self):
        """Its task has a child, which must not be left behind either."""
        script = (
            f"sleep 9999 & exec {self.app.path} --log {self.app.log_path} --port $NOMAD_PORT_http --tick 0.2"
        )
        return job(
            HTTP_PORT,
            block("update", max_parallel=2, min_healthy_time="10ms", health_check="task_states"),
            block("restart", attempts=3, delay="10ms"),
            checked_service("${NOMAD_JOB_NAME}", timeout="10s"),
            task("web", shell(script), 'kill_timeout = "1s"'),
        )

    def batch_text(self):
        work = task("work", self.app.driver("--exit-after", "${NOMAD_META_seconds}"))
        return job("count = 2", NO_RESCHEDULE, block("restart", attempts=3, delay="10ms"), work, kind="batch")

    def change_a_service(self, chance):
        name, draw = chance.choice(SERVICES), chance.random()
        if draw < 0.2 and not self.ledger.allowed["service", name] & {None, STOPPED}:
            purge = draw < 0.1
            self.ledger.write(
                "service", name, None if purge else STOPPED, lambda: self.muster.stop_job(name, purge)
            )
            return
        spec = copy.deepcopy(self.service)
        (group,) = spec["TaskGroups"]
        group["Count"] = chance.randint(1, 2)
        group["Services"][0]["Tags"] = [f"tag-{next(self.serials)}"]
        group["Tasks"][0]["Env"] = {"RELEASE": chance.choice("ab")}
        spec |= {"ID": name, "Name": name}
        self.ledger.write("service", name, group["Services"][0]["Tags"][0], lambda: self.muster.submit(spec))

    def add_batch_work(self, chance):
        name, spec = f"batch-{next(self.serials)}", copy.deepcopy(self.batch)
        spec |= {"ID": name, "Name": name, "Meta": {"seconds": str(chance.choice([0, 0.02, 0.2]))}}
        self.ledger.write("batch", name, "submitted", lambda: self.muster.submit(spec))

    def write_a_variable(self, chance):
        name, value = chance.choice(KEYS), str(next(self.serials))
        self.ledger.write(
            "variable", name, value, lambda: self.api.put(f"/v1/var/{name}", {"Items": {"v": value}})
        )

    def write_a_key(self, chance):
        name, value = chance.choice(KEYS), str(next(self.serials))
        self.ledger.write("key", name, value, lambda: self.registry.api.put(f"/v1/kv/{name}", value))

    def writers(self):
        """Each with its longest pause. With Consul, keys are not muster's to keep."""
        writers = [(self.change_a_service, 0.1), (self.add_batch_work, 0.15), (self.write_a_variable, 0.01)]
        return writers if self.registry.is_consul else [*writers, (self.write_a_key, 0.01)]

    @staticmethod
    def keep_writing(write, pause, chance, killing, over):
        """A refusal is a failure. So is a broken connection, unless the agent was killed."""
        try:
            while not over.wait(chance.uniform(0, pause)):
                write(chance)
        except (OSError, HTTPException):
            if not killing.is_set():
                raise

    # The faults

    def kill_keeper(self):
        for pid in keepers_of(self.muster)[:1]:
            with suppress(ProcessLookupError):
                before = time.time_ns()
                os.kill(pid, signal.SIGKILL)
                self.keeper_deaths.append((before, time.time_ns()))
                self.counts["kills of the keeper"] += 1

    def kill_agent(self):
        assert self.muster.process.running, "the agent ended by itself"
        self.muster.kill()
        self.counts["kills of the agent"] += 1

    def choose_kills(self):
        agent, keeper = self.kill_agent, self.kill_keeper
        return self.random.choice([[agent], [agent], [keeper], [agent, keeper], [keeper, agent]])

    def kill_under_load(self):
        killing, over, kills = threading.Event(), threading.Event(), self.choose_kills()
        with ThreadPoolExecutor() as pool:
            writers = [
                pool.submit(self.keep_writing, *writer, random.Random(self.random.random()), killing, over)
                for writer in self.writers()
            ]
            try:
                time.sleep(self.random.uniform(0.01, 0.25))
                if self.kill_agent in kills:
                    killing.set()
                for kill in kills:
                    kill()
            finally:
                over.set()
        for writer in writers:
            writer.result()

    def bring_back(self):
        """Some starts are cut short as well: from before the store is open until after restore."""
        while not self.muster.process.running:
            self.muster.restart(wait=False)
            if self.random.random() < 0.35:
                time.sleep(0.002 * 50 ** self.random.random())
                for kill in self.choose_kills():
                    kill()
                self.counts["starts cut short"] += 1
        self.muster.process.wait_until(self.muster.is_ready, interval=0.01)

    # The judges

    def read(self, kind, name):
        if kind == "key":
            reply = self.registry.api.request("GET", f"/v1/kv/{name}?raw")
        else:
            reply = self.api.request("GET", f"/v1/{'var' if kind == 'variable' else 'job'}/{name}")
        if reply.status == 404:
            return None
        assert reply.status == 200, reply.text
        if kind == "key":
            return reply.text
        found = reply.json()
        if kind == "service":
            return STOPPED if found["Stop"] else found["TaskGroups"][0]["Services"][0]["Tags"][0]
        return found["Items"]["v"] if kind == "variable" else "submitted"

    def judge_starts(self):
        starts = Counter(event.allocation for event in self.app.events("start"))
        repeated = {each: count for each, count in starts.items() if count > 1}
        assert not repeated, f"tasks ran twice: {repeated}"
        return starts

    def live_allocations(self):
        """Of a cluster that has come to rest: the latest version of each service, and nothing else."""
        everything = self.api.get("/v1/allocations?resources=true")
        live = [each for each in everything if each["ClientStatus"] in ("pending", "running")]
        assert all((each["ClientStatus"], each["DesiredStatus"]) == ("running", "run") for each in live), [
            (each["ID"], each["JobID"], each["ClientStatus"], each["DesiredStatus"]) for each in live
        ]
        wanted = Counter()
        for name, tag in self.ledger.values("service").items():
            spec = self.api.get(f"/v1/job/{name}")
            wanted[name, spec["Version"]] = 0 if tag == STOPPED else spec["TaskGroups"][0]["Count"]
        found = Counter((each["JobID"], each["JobVersion"]) for each in live)
        assert found == wanted, f"{found} run, and {wanted} should"
        return live

    def judge_processes(self, live):
        found, wanted = task_processes(), {each["ID"]: ["app", "sleep"] for each in live}
        wrong = {each: found.get(each) for each in found | wanted if found.get(each) != wanted.get(each)}
        assert not wrong, f"processes are doubled, orphaned or missing: {wrong}"
        assert len(keepers_of(self.muster)) <= 1, "two keepers"

    def judge_entries(self, live):
        tags = self.ledger.values("service")
        wanted = sorted(
            (
                each["JobID"],
                each["AllocatedResources"]["Shared"]["Ports"][0]["Value"],
                [tags[each["JobID"]]],
                True,
            )
            for each in live
        )
        found = sorted(
            (name, entry["Service"]["Port"], entry["Service"]["Tags"], is_passing(entry))
            for name in SERVICES
            for entry in self.registry.instances(name)
        )
        assert found == wanted, f"entries are stale or missing: {found}, and not {wanted}"

    def is_at_rest(self):
        live = self.live_allocations()
        for name in self.ledger.values("batch"):
            assert len(self.muster.allocations(name)) == 2, f"{name} was not placed exactly once"
        self.judge_processes(live)
        self.judge_entries(live)
        return True

    def judge_batch_work(self, allocation, starts):
        """It has run once. Only the death of a keeper excuses an unknown exit code, which is a failure."""
        state = allocation["TaskStates"]["work"]
        assert starts[allocation["ID"]] == 1, f"batch work never ran: {state}"
        (end,) = [event for event in state["Events"] if event["Type"] == "Terminated"]
        is_unknown = "unknown" in end["Message"]
        if is_unknown:
            assert any(
                allocation["CreateTime"] < by and since < end["Time"] for since, by in self.keeper_deaths
            ), state
        assert allocation["ClientStatus"] == ("failed" if is_unknown else "complete"), state
        self.counts.update({"batch tasks": 1, "exit codes unknown": int(is_unknown)})

    def rest(self):
        wait_for(self.is_at_rest, "the cluster to come to rest")
        starts = self.judge_starts()
        for name in self.ledger.values("batch"):
            for allocation in self.muster.allocations(name):
                self.judge_batch_work(allocation, starts)
        failed = [each for name in SERVICES for each in self.muster.allocations(name, "failed")]
        assert not failed, failed
        assert "damaged" not in self.muster.log

        for (kind, name), allowed in list(self.ledger.allowed.items()):
            if kind == "batch" or allowed == {STOPPED}:
                self.muster.stop_job(name, purge=True)
                del self.ledger.allowed[kind, name]
        self.api.put("/v1/system/gc")

    def clear_away(self):
        """With every job gone, nothing of theirs may be left on the node."""
        for name in self.ledger.values("service"):
            self.ledger.write("service", name, None, lambda name=name: self.muster.stop_job(name, purge=True))
        self.rest()

        def nothing_is_left():
            self.api.put("/v1/system/gc")
            left = [
                *self.muster.data_dir.glob("alloc/*"),
                *self.muster.data_dir.glob("client/drivers/runs/*"),
            ]
            assert not left, left
            return True

        wait_for(nothing_is_left, "the node to be empty")

    def run(self, rounds):
        for number in range(1, rounds + 1):
            self.kill_under_load()
            self.bring_back()
            self.ledger.judge(self.read)
            if number % ROUNDS_BETWEEN_RESTS == 0:
                self.rest()
            if number % 100 == 0:
                print(f"round {number}: {self.summary()}", flush=True)
        self.clear_away()

    def summary(self):
        writes = {f"{kind} writes": count for kind, count in self.ledger.acknowledged.items()}
        return ", ".join(f"{count} {what}" for what, count in sorted((writes | self.counts).items()))


def is_passing(entry):
    return all(check["Status"] == "passing" for check in entry["Checks"])
