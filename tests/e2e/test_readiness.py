"""How a node judges an allocation's health for a deployment."""

import time

from group_jobs import HTTP_PORT, LISTEN, NO_RESCHEDULE, block, checked_service, hook, job, task
from harness import stays, wait_for


def update(**settings):
    return block("update", **({"min_healthy_time": "1s", "healthy_deadline": "1m"} | settings))


def verdict(agent, name="job"):
    (allocation,) = agent.allocations(name)
    return (allocation["DeploymentStatus"] or {}).get("Healthy")


def wait_for_verdict(agent, name="job"):
    return wait_for(lambda: verdict(agent, name) is not None and [verdict(agent, name)], "a verdict")[0]


def test_healthy_time_counts_from_the_first_real_pass(muster, registry, app):
    muster.start(registry.config)
    once = app.driver("--exit-after", 0)
    muster.run(
        job(
            HTTP_PORT,
            update(min_healthy_time="2s"),
            checked_service(initial_status="passing", failures_before_critical=20),
            task("web", app.driver(*LISTEN, "--listen-delay", 3)),
            task("warm", once, hook("poststart")),
            task("clean", once, hook("poststop")),
        )
    )
    assert wait_for_verdict(muster) is True
    assert time.monotonic() >= app.wait_for("listen").time + 2


def test_a_check_that_consul_has_not_listed_is_not_passing(muster, proxy, app):
    muster.start(proxy.config)
    proxy.refuse()
    muster.run(job(HTTP_PORT, update(), checked_service(), task("web", app.driver(*LISTEN))))
    app.wait_for("listen")
    stays(lambda: verdict(muster) is None, 3, "no verdict")
    proxy.behave()
    assert wait_for_verdict(muster) is True


def test_a_failing_check_is_named_unless_it_does_not_count(muster, registry, app, tmp_path):
    muster.start(registry.config)
    (tmp_path / "sick").touch()
    web = task("web", app.driver(*LISTEN, "--fail-file", tmp_path / "sick"))
    muster.run(job(HTTP_PORT, update(healthy_deadline="5s"), checked_service(), web, name="strict"))
    muster.run(job(HTTP_PORT, update(), checked_service(on_update="ignore"), web, name="lenient"))
    muster.run(job(HTTP_PORT, update(health_check="task_states"), checked_service(), web, name="states"))
    muster.run(job(HTTP_PORT, update(health_check="manual"), web, name="manual"))
    crash = task("web", app.driver("--exit-after", 0, "--exit-code", 1))
    muster.run(job(NO_RESCHEDULE, update(), block("restart", attempts=0), crash, name="crash"))

    verdicts = {name: wait_for_verdict(muster, name) for name in ("strict", "lenient", "states", "crash")}
    assert verdicts == {"strict": False, "lenient": True, "states": True, "crash": False}
    assert verdict(muster, "manual") is None
    message = muster.wait_for_event(*muster.allocations("strict"), "web", "Alloc Unhealthy")["DisplayMessage"]
    assert 'check "alive" of service "web"' in message and "500" in message


def test_crashes_of_the_agent_do_not_restart_the_healthy_time(muster, registry, app):
    muster.start(registry.config)
    muster.run(
        job(HTTP_PORT, update(min_healthy_time="6s"), checked_service(), task("web", app.driver(*LISTEN)))
    )
    registry.wait_for_instances("web")

    def judged_despite_a_crash():
        time.sleep(3)
        if verdict(muster) is None:
            muster.restart()
        return verdict(muster) is not None

    wait_for(judged_despite_a_crash, "a verdict")
    assert verdict(muster) is True and time.monotonic() >= app.wait_for("listen").time + 6


def test_a_canary_that_cannot_start_is_reverted(muster, registry, app):
    muster.start(registry.config)
    policy = update(
        canary=1, auto_revert=True, auto_promote=True, healthy_deadline="8s", progress_deadline="9s"
    )
    muster.run(job(HTTP_PORT, policy, checked_service(), task("web", app.driver(*LISTEN))))
    wait_for(lambda: muster.api.get("/v1/job/job")["Stable"], "a stable version")
    # A Consul that has just started lets its catalog lag behind its agent.
    registry.wait_for_instances("web", 1)
    watcher = registry.watch("web")

    broken = task("web", 'driver = "raw_exec"', block("config", command="/no/such"))
    muster.run(job(HTTP_PORT, policy, checked_service(), block("restart", attempts=0), broken))
    wait_for(lambda: muster.api.get("/v1/job/job")["Version"] == 2, "the revert")
    assert all(len(answer.entries) == 1 for answer in watcher.answers)
    assert len(app.events("start")) == 1 and not app.events("signal")
