"""Deployments as their users see them: behind a load balancer, and across crashes of the agent."""

import subprocess
import time
from collections import Counter
from datetime import datetime

import pytest

from group_jobs import HTTP_PORT, LISTEN, block, job, task
from harness import Load, Traefik, wait_for

QUICK = {"min_healthy_time": "1s", "healthy_deadline": "1m", "progress_deadline": "2m"}
CANARY_TAGS = ["traefik.consulcatalog.canary=true", "traefik.http.routers.canary.rule=Host(`canary`)"]


def web(app, release=1, count=3, tag="a", flags=(), shutdown_delay="3s", **update):
    check = block("check", name="alive", type="http", path="/", interval="1s", timeout="10s")
    service = block("service", check, name="web", port="http", tags=[tag], canary_tags=CANARY_TAGS)
    return job(
        f'count = {count}\nshutdown_delay = "{shutdown_delay}"',
        HTTP_PORT,
        block("update", **(QUICK | update)),
        service,
        task("web", app.driver(*LISTEN, *flags), block("env", RELEASE=release)),
    )


def deployment(agent, version):
    def of_that_version():
        return [found for found in agent.api.get("/v1/job/job/deployments") if found["JobVersion"] == version]

    (found,) = wait_for(of_that_version, f"the deployment of version {version}")
    return found


def wait_for_verdict(agent, version):
    def ended():
        found = deployment(agent, version)
        return found["Status"] not in ("running", "paused") and found

    return wait_for(ended, f"a verdict on version {version}", timeout=120)


def wait_for_success(agent, version, count=3):
    assert wait_for_verdict(agent, version)["Status"] == "successful"
    running = agent.wait_for_allocations("job", count)
    assert {allocation["JobVersion"] for allocation in running} == {version}
    return {allocation["ID"] for allocation in running}


@pytest.mark.timeout(400)
def test_no_edit_loses_a_request(muster, registry, app, tmp_path):
    muster.start(registry.config)
    muster.run(web(app))
    first = wait_for_success(muster, 0)
    registry.wait_for_instances("web", len(first))
    load, watcher = Load(Traefik()), registry.watch("web")

    muster.run(web(app, tag="b"))
    assert wait_for_success(muster, 1) == first and not app.events("signal")
    load.assert_none_lost("a tag edit")

    muster.run(web(app, release=2, flags=("--listen-delay", 0.5)))
    assert not wait_for_success(muster, 2) & first
    load.assert_none_lost("a rolling update")

    muster.cli("job", "restart", "-yes", "job")
    load.assert_none_lost("a restart")

    muster.run(web(app, release=3, canary=2))
    wait_for(lambda: deployment(muster, 3)["TaskGroups"]["group"]["HealthyAllocs"] == 2, "healthy canaries")
    canaries = {
        entry["Service"]["ID"]
        for entry in registry.wait_for_instances("web", 5)
        if entry["Service"]["Tags"] == CANARY_TAGS
    }
    assert len(canaries) == 2
    answers_before = len(watcher.answers)
    if registry.proxy:
        registry.proxy.clear()
    muster.api.put(f"/v1/deployment/promote/{deployment(muster, 3)['ID']}", {"All": True})
    wait_for_success(muster, 3)
    assert [entry["Service"]["Tags"] for entry in registry.wait_for_instances("web", 3)] == [["a"]] * 3
    assert all(canaries <= answer.ids for answer in watcher.answers[answers_before:])
    if registry.proxy:
        writes = Counter(write.json()["ID"] for write in registry.proxy.registrations)
        assert [writes[canary] for canary in canaries] == [1, 1]
    load.assert_none_lost("a promoted canary")

    for version, count in ((4, 5), (5, 3)):
        muster.api.put("/v1/job/job/scale", {"Count": count, "Target": {"Job": "job", "Group": "group"}})
        stable = wait_for_success(muster, version, count)
        load.assert_none_lost(f"scaling to {count}")

    muster.run(web(app, release=3, auto_revert=True))
    wait_for_success(muster, 6)
    (tmp_path / "sick").touch()
    deadlines = {"healthy_deadline": "2s", "progress_deadline": "8s"}
    muster.run(web(app, release=4, flags=("--fail-file", tmp_path / "sick"), auto_revert=True, **deadlines))
    assert wait_for_verdict(muster, 7)["StatusDescription"].endswith("rolling back to job version 6")
    assert len(wait_for_success(muster, 8) & stable) == 2
    load.assert_none_lost("a broken version")
    assert min(len(answer.entries) for answer in watcher.answers) == 2


def test_crashes_of_the_agent_change_neither_outcome_nor_deadline(muster, registry, app, tmp_path):
    settings = {"shutdown_delay": "200ms", "min_healthy_time": "300ms", "auto_revert": True}
    muster.start(registry.config)
    muster.run(web(app, **settings))
    wait_for_success(muster, 0)

    def crash_at_every_step(version):
        """Kills the agent each time that the job's allocations or its deployment have changed."""
        seen = None
        while (found := deployment(muster, version))["Status"] == "running":
            steps = [
                (each["ID"], each["DesiredStatus"], each["ClientStatus"])
                for each in muster.allocations("job")
            ]
            if (steps, found["ModifyIndex"]) != seen:
                seen = (steps, found["ModifyIndex"])
                muster.restart()
            time.sleep(0.02)
        return found

    edit = muster.write(web(app, release=2, canary=1, auto_promote=True, **settings))
    command = [muster.program, "job", "run", edit]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as watching:
        assert any("Monitoring deployment" in line for line in watching.stdout)
        crash_at_every_step(1)
        assert "successful" in watching.stdout.read() and watching.wait() == 0
    wait_for_success(muster, 1)
    starts = Counter(event.allocation for event in app.events("start"))
    assert list(starts.values()) == [1] * 6

    (tmp_path / "sick").touch()
    deadlines = {"healthy_deadline": "3s", "progress_deadline": "8s"}
    muster.run(web(app, release=3, flags=("--fail-file", tmp_path / "sick"), **settings, **deadlines))
    deadline = deployment(muster, 2)["TaskGroups"]["group"]["RequireProgressBy"]
    failed = crash_at_every_step(2)
    assert failed["StatusDescription"] == "Failed due to progress deadline - rolling back to job version 1"
    assert failed["TaskGroups"]["group"]["RequireProgressBy"] == deadline
    assert failed["ModifyTime"] / 1e9 >= datetime.fromisoformat(deadline).timestamp()

    wait_for_success(muster, 3)
    registry.wait_for_instances("web", 3)


def test_contradictory_settings_leave_the_running_version_alone(muster, app):
    muster.start()
    muster.run(web(app, count=1))
    running = wait_for_success(muster, 0, 1)
    for update, reason in (
        ({"HealthyDeadline": 300 * 10**9}, "progress_deadline"),
        ({"AutoPromote": True}, "canary"),
    ):
        edit = muster.parse(web(app, release=2, count=1))
        edit["TaskGroups"][0]["Update"].update(update)
        answer = muster.api.request("PUT", "/v1/jobs", {"Job": edit})
        assert answer.status >= 400 and reason in answer.text
    muster.run(web(app, count=1))
    assert muster.api.get("/v1/job/job")["Version"] == 0
    assert wait_for_success(muster, 0, 1) == running and not app.events("signal")
