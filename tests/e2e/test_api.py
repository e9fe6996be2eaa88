"""Nomad's API: blocking queries, lists, namespaces, variables, and jobs that launch others."""

import base64
import datetime
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from group_jobs import block, job, shell, task
from harness import ApiError, stays, wait_for

SLEEPER = task("t", shell("sleep 600"))


def with_blocks(hcl, *blocks):
    head, rest = hcl.split("\n", 1)
    return "\n".join([head, *blocks, rest])


def children(agent, parent):
    return [item for item in agent.api.get("/v1/jobs") if item["ParentID"] == parent]


def test_a_blocking_query_sleeps_through_other_changes(muster):
    muster.start()
    muster.run(job(SLEEPER, name="watched", kind="batch"))
    muster.wait_for_allocations("watched")
    index = muster.api.request("GET", "/v1/job/watched").index
    with ThreadPoolExecutor() as pool:
        answer = pool.submit(muster.api.request, "GET", f"/v1/job/watched?index={index}")
        muster.run(job(SLEEPER, name="watched-too"))
        muster.wait_for_allocations("watched-too")
        assert not answer.done()
        muster.stop_job("watched")
        assert answer.result().json()["Stop"] and answer.result().index > index
    assert muster.api.request("GET", "/v1/jobs?index=999999&wait=10ms").status == 200
    assert "wait" in muster.api.request("GET", "/v1/jobs?index=1&wait=soon").text


def test_lists_come_in_pages_by_namespace_prefix_and_filter(muster):
    muster.start()
    muster.api.put("/v1/namespace/dev", {"Capabilities": {"DisabledTaskDrivers": ["docker"]}})
    for namespace, name in [("default", "a.1"), ("default", "a/2"), ("default", "b"), ("dev", "a.1")]:
        muster.submit(muster.parse(job("count = 0", SLEEPER, name=name)) | {"Namespace": namespace})

    def listed(query):
        found, token = [], ""
        while token is not None:
            page = muster.api.succeed("GET", f"/v1/jobs?per_page=1&next_token={token}&{query}")
            found += [f"{item['Namespace']}:{item['ID']}" for item in page.json()]
            token = page.headers["X-Nomad-NextToken"]
        return found

    assert listed("") == ["default:a.1", "default:a/2", "default:b"]
    assert listed("namespace=*&prefix=a") == ["default:a.1", "default:a/2", "dev:a.1"]
    assert listed("namespace=*&filter=Name+==+%22a.1%22") == ["default:a.1", "dev:a.1"]
    assert muster.api.get("/v1/job/a/2/summary")["JobID"] == "a/2"
    assert muster.api.request("GET", "/v1/jobs?filter=Name+is+odd").status == 400

    def indexes(query):
        found, token = [], ""
        while token is not None:
            page = muster.api.succeed("GET", f"/v1/evaluations?per_page=2&next_token={token}&{query}")
            found += [item["CreateIndex"] for item in page.json()]
            token = page.headers["X-Nomad-NextToken"]
        return found

    for _ in range(4):
        muster.api.put("/v1/job/b/evaluate", {})
    oldest_first = indexes("namespace=*")
    assert len(oldest_first) >= 8 and oldest_first == sorted(oldest_first)
    assert indexes("namespace=*&reverse=true") == oldest_first[::-1]

    secret = muster.write("hush", "secret-{}")
    for call in (
        f'file("{secret}")',
        f'filebase64("{secret}")',
        f'fileexists("{secret}")',
        f'fileset("{secret.parent}", "*")',
    ):
        hcl = f'job "j" {{\nregion = jsonencode({call})\n}}'
        reply = muster.api.request("PUT", "/v1/jobs/parse", {"JobHCL": hcl})
        assert reply.status == 400 and "hush" not in reply.text, call

    # Nomad's statuses for what its servers refuse.
    for method, path, body in [
        ("PUT", "var/nomad/x", {"Items": {"a": "b"}}),
        ("PUT", "namespace", {"Name": "a b"}),
        ("DELETE", "namespace/default", None),
        ("PUT", "job/b/dispatch", {}),
        ("PUT", "job/none/dispatch", {}),
        ("PUT", "job/b/periodic/force", {}),
    ]:
        assert muster.api.request(method, f"/v1/{path}", body).status == 500, path

    container = muster.parse(job(task("t", 'driver = "docker"', block("config", image="x"))))
    for namespace, reason in [("dev", "not allowed in namespace"), ("none", "nonexistent namespace")]:
        with pytest.raises(ApiError, match=reason):
            muster.submit(container | {"Namespace": namespace})
    assert muster.api.request("GET", "/v1/job/job?namespace=dev").status == 404


def test_variables_are_encrypted_and_need_their_key(muster):
    muster.start()
    secret = "hunter2-пароль"
    stored = muster.api.put("/v1/var/db/main?cas=0", {"Items": {"password": secret}})
    conflict = muster.api.request("PUT", "/v1/var/db/main?cas=0", {"Items": {"password": "other"}})
    assert (conflict.status, conflict.json()) == (409, stored)
    assert muster.api.request("DELETE", "/v1/var/db/main?cas=1").status == 409
    assert muster.api.request("PUT", "/v1/var/big", {"Items": {"a": "x" * 512 * 1024}}).status == 413
    assert [item.get("Items") for item in muster.api.get("/v1/vars")] == [None]

    muster.restart()
    assert muster.api.get("/v1/var/db/main") == stored
    muster.stop()
    on_disk = b"".join(path.read_bytes() for path in muster.data_dir.rglob("*") if path.is_file())
    assert b"db%2Fmain" in on_disk and b"hunter2" not in on_disk and "hunter2" not in muster.log

    key = muster.data_dir / "server" / "muster.key"
    key.write_text(f'{{"Version": 1, "Key": "{base64.b64encode(bytes(32)).decode()}"}}')
    with pytest.raises(AssertionError, match="it is not the key"):
        muster.restart()


def test_a_dispatch_carries_its_meta_and_is_not_repeated(muster):
    muster.start()
    rules = block("parameterized", payload="forbidden", meta_required=["size"])
    muster.run(with_blocks(job(task("t", shell("echo $NOMAD_META_size")), kind="batch"), rules))
    for body, reason in [
        ({}, 'requires the meta key "size"'),
        ({"Meta": {"size": "1", "more": "2"}}, 'does not permit the meta key "more"'),
        ({"Meta": {"size": "1"}, "Payload": "eA=="}, "forbids a payload"),
    ]:
        assert reason in muster.api.request("PUT", "/v1/job/job/dispatch", body).text

    path = "/v1/job/job/dispatch?idempotency_token=once"
    first, again = (muster.api.put(path, {"Meta": {"size": "large"}})["DispatchedJobID"] for _ in range(2))
    assert first == again and len(children(muster, "job")) == 1
    (allocation,) = muster.wait_for_allocations(first, status="complete")
    assert muster.task_log(allocation, "t") == "large\n"
    assert muster.api.get("/v1/job/job/summary")["Children"] == {"Pending": 0, "Running": 0, "Dead": 1}


def test_a_periodic_job_launches_on_time_without_overlap_and_makes_up_for_an_outage(muster, tmp_path):
    muster.start()
    script = f"until [ -e {tmp_path}/go ]; do sleep 0.1; done"
    schedule = block("periodic", crons=["* * * * * * *"], prohibit_overlap=True)
    muster.run(with_blocks(job(task("t", shell(script)), kind="batch"), schedule))
    wait_for(lambda: muster.log.count("launch skipped") >= 2)
    assert len(children(muster, "job")) == 1
    (tmp_path / "go").touch()
    wait_for(lambda: len(children(muster, "job")) >= 2)
    muster.stop_job("job")

    due = datetime.datetime.now(datetime.timezone.utc).replace(microsecond=0) + datetime.timedelta(seconds=4)
    once = block("periodic", cron=due.strftime("%S %M %H %d %m * %Y"))
    muster.run(with_blocks(job(SLEEPER, name="once", kind="batch"), once))
    muster.kill()
    wait_for(lambda: datetime.datetime.now(datetime.timezone.utc) > due)
    for _ in range(2):
        muster.restart()
        wait_for(lambda: children(muster, "once"))
        stays(lambda: len(children(muster, "once")) == 1, 0.5)
    assert children(muster, "once")[0]["ID"] == f"once/periodic-{int(due.timestamp())}"


def random_cron(draw):
    minute = draw.choice(["0", "*/20", "5,45", "10-40/15", "7/30"])
    hour = draw.choice(["3", "*/7", "9-17", "2", "1,23"])
    day = draw.choice(["*", "*", "?", "L", "LW", "1W", "15W", "31", "1,15", "*/10"])
    month = draw.choice(["*", "feb", "3", "NOV", "jan-jun/2", "*/5", "october"])
    weekday = draw.choice(["*", "*", "?", "0", "7", "mon-fri", "5L", "2#3", "sat,sun", "*/2"])
    fields = [minute, hour, day, month, weekday]
    return " ".join(draw.choice([fields, [*fields, "2040-2050"], ["*/25", *fields, "2041"]]))


def test_cron_expressions_mean_what_they_do_to_nomad(muster, nomad):
    muster.start("catalog {\n http_port = 0\n}")
    nomad.start()
    draw = random.Random(1)
    parsed = muster.parse(job(SLEEPER, kind="batch"))
    for _ in range(150):
        zone = draw.choice(["UTC", "America/New_York", "Europe/Berlin", "Asia/Kolkata", "Australia/Sydney"])
        periodic = {"Spec": random_cron(draw), "SpecType": "cron", "TimeZone": zone, "Enabled": True}

        def agree():
            plans = [
                agent.api.put("/v1/job/job/plan", {"Job": parsed | {"Periodic": periodic}})
                for agent in (muster, nomad)
            ]
            times = [plan.get("NextPeriodicLaunch") or "0001-01-01T00:00:00Z" for plan in plans]
            ours, theirs = map(datetime.datetime.fromisoformat, times)
            assert ours == theirs, periodic
            return True

        # A launch may fall due between the two questions.
        wait_for(agree, timeout=1)
