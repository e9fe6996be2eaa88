"""A few rounds of `kill -9` under load, and proof that their judges can fail. See soak_crashes.py."""

import fcntl

import pytest

from crash_rounds import Crashes
from harness import Process, Registry, wait_for
from processes import descriptors_of


@pytest.mark.timeout(400)
def test_crashes_lose_and_double_nothing(muster, registry, app):
    crashes = Crashes(muster, registry, app, seed=1)
    crashes.run(20)
    assert crashes.counts["kills of the keeper"] and crashes.counts["batch tasks"], crashes.summary()


def test_a_start_waits_for_a_child_of_the_killed_agent_to_let_go_of_the_lock(muster):
    muster.start()
    muster.kill()
    with (muster.data_dir / "agent.lock").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        muster.restart(wait=False)
        wait_for(lambda: lock.name in descriptors_of(muster.process.pid), "the attempt", interval=0.01)
    muster.process.wait_until(muster.is_ready)


def test_the_judges_notice_each_kind_of_harm(muster, app):
    crashes = Crashes(muster, Registry(None), app, seed=1)
    crashes.change_a_service(crashes.random)
    crashes.write_a_variable(crashes.random)
    crashes.rest()
    live = crashes.live_allocations()

    (variable,) = crashes.ledger.values("variable")
    muster.api.delete(f"/v1/var/{variable}")
    with pytest.raises(AssertionError, match="a write was lost"):
        crashes.ledger.judge(crashes.read)

    crashes.registry.api.put("/v1/agent/service/register", {"Name": live[0]["JobID"], "Port": 1})
    wait_for(lambda: len(crashes.registry.instances(live[0]["JobID"])) > len(live), "the stale entry")
    with pytest.raises(AssertionError, match="stale"):
        crashes.judge_entries(live)

    Process("twin", [app.path, "--log", app.log_path], {"NOMAD_ALLOC_ID": live[0]["ID"]})
    app.wait_for("start", len(live) + 1)
    with pytest.raises(AssertionError, match="doubled"):
        crashes.judge_processes(live)
    with pytest.raises(AssertionError, match="ran twice"):
        crashes.judge_starts()
