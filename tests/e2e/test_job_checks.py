"""Every kind of check that a job can declare, for both providers; and what checks mean to a deployment."""

import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from harness import stays, wait_for
from harness.certificates import Authority
from harness.paths import find_program
from service_jobs import (
    NETWORK,
    PORT,
    assert_never_left,
    block,
    check,
    command,
    grpc_server,
    http_check,
    job,
    script_check,
    service,
    task,
    web_job,
)


@pytest.fixture(params=["consul", "builtin", "nomad"])
def provider(request, muster):
    """Starts the agent. The provider "nomad" is tried beside a real Consul."""
    muster.start("" if request.param == "builtin" else request.getfixturevalue("proxy").config)
    return 'provider = "nomad"' if request.param == "nomad" else ""


def results(muster, allocation):
    found = muster.api.get(f"/v1/client/allocation/{allocation['ID']}/checks").values()
    return {each["Check"]: each for each in found}


def wait_for_results(muster, allocation, **expected):
    def match():
        found = results(muster, allocation)
        assert {name: found[name]["Status"] for name in expected} == expected, found
        return found

    return wait_for(match, "the checks' results")


class Particular(BaseHTTPRequestHandler):
    """Never answers a GET, and passes only the right POST, after a redirect."""

    def do_GET(self):
        self.rfile.read()

    def do_POST(self):
        sent = self.headers.get_all("X-Probe"), self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(307 if self.path == "/old" else 200 if sent == (["a", "b"], b"ping") else 400)
        self.send_header("Location", "/new")
        self.end_headers()


@pytest.fixture
def particular_port():
    server = ThreadingHTTPServer(("", 0), Particular)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    yield server.server_port
    server.shutdown()


def test_https_grpc_and_script_checks(muster, provider, tmp_path, particular_port):
    certificate, key = Authority().issue("web")
    fail = tmp_path / "fail"
    trusting = "tls_skip_verify = true"
    post = 'path = "/old"', 'method = "POST"', 'body = "ping"', block("header", 'X-Probe = ["a", "b"]')
    checks = {
        "hung": ("http", "own", 'path = "/"'),
        "posted": ("http", "own", *post),
        "https": ("http", "https", 'protocol = "https"', 'path = "/"', trusting),
        "untrusted": ("http", "https", 'protocol = "https"', 'path = "/"'),
        "grpc": ("grpc", "grpc", 'grpc_service = "app"'),
        "unknown": ("grpc", "grpc", 'grpc_service = "other"'),
        "grpcs": ("grpc", "grpcs", "grpc_use_tls = true", trusting),
    }
    declared = [
        check(kind, f'name = "{name}"', f'port = "{port}"', *more)
        for name, (kind, port, *more) in checks.items()
    ]
    https = "s_server", "-www", "-accept", "${NOMAD_PORT_https}", "-cert", certificate, "-key", key
    muster.run(
        job(
            "kinds",
            block(
                "network",
                *(f'port "{label}" {{}}' for label in ("https", "grpc", "grpcs")),
                block('port "own"', f"static = {particular_port}"),
            ),
            service(
                "kinds",
                provider,
                *declared,
                script_check(f"test ! -e {fail} || exit 2", 'name = "script"', 'task = "https"'),
                port="https",
            ),
            task("https", command(find_program("openssl"), *https)),
            task("grpc", grpc_server("${NOMAD_PORT_grpc}", fail)),
            task("grpcs", grpc_server("${NOMAD_PORT_grpcs}", fail, certificate, key)),
        )
    )
    [allocation] = muster.wait_for_allocations("kinds")
    wait_for_results(muster, allocation, https="success", grpc="success", grpcs="success", script="success")
    wait_for_results(
        muster, allocation, untrusted="failure", unknown="failure", posted="success", hung="failure"
    )
    wait_for(lambda: "certificate" in results(muster, allocation)["untrusted"]["Output"], "the cause")
    fail.touch()
    wait_for_results(muster, allocation, https="success", grpc="failure", grpcs="failure", script="failure")


def test_thresholds_and_an_initial_status(muster, registry, app, tmp_path):
    fail = tmp_path / "fail"
    thresholds = "success_before_passing = 3", "failures_before_critical = 3"
    muster.start(registry.config)
    muster.run(web_job(app, http_check(*thresholds), flags=["--log-requests", "--fail-file", fail]))
    hopeful = service("hopeful", check("tcp", 'initial_status = "passing"', interval="24h"))
    muster.run(job("hopeful", NETWORK, task("idle", app.driver(), hopeful)))
    registry.wait_for_instances("hopeful")
    registry.wait_for_instances("web")

    watcher = registry.watch("web")
    for change, instances in ((fail.touch, 0), (fail.unlink, 1)):
        changed_at = time.monotonic()
        change()
        seen_at = watcher.wait_for(instances).time
        assert len([event for event in app.events("request") if changed_at - 0.1 < event.time < seen_at]) >= 3
    assert len(registry.instances("hopeful", passing=True)) == 1


def test_the_built_in_catalog_does_not_wait_an_interval_for_a_first_pass(muster, app):
    muster.start()
    muster.run(web_job(app, http_check(interval="1h"), flags=["--listen-delay", 1]))
    wait_for(lambda: muster.api.get("/v1/service/web"), "the instance")


def deployed(app, release, *service_parts, update=()):
    web = task("web", app.driver("--port", PORT), block("env", f'RELEASE = "{release}"'))
    policy = block("update", 'min_healthy_time = "100ms"', *update)
    return block(
        'job "web"', block('group "main"', "count = 2", policy, NETWORK, service("web", *service_parts), web)
    )


def wait_for_deployment(muster, version, status="successful"):
    def reached():
        deployment = muster.api.get("/v1/job/web/deployment") or {}
        assert (deployment["JobVersion"], deployment["Status"]) == (version, status)
        return deployment

    return wait_for(reached, f"a {status} deployment of version {version}")


def test_promotion_is_one_write_an_instance(muster, registry, app):
    parts = 'tags = ["live"]', 'canary_tags = ["canary"]', block("canary_meta", 'trial = "yes"'), http_check()
    muster.start(registry.config)
    muster.run(deployed(app, 1, *parts, update=["canary = 2"]))
    wait_for_deployment(muster, 0)
    muster.run(deployed(app, 2, *parts, update=["canary = 2"]))
    entries = [entry["Service"] for entry in registry.wait_for_instances("web", 4)]
    canaries = {entry["ID"] for entry in entries if entry["Tags"] == ["canary"] and "trial" in entry["Meta"]}
    assert len(canaries) == 2
    wait_for(lambda: wait_for_deployment(muster, 1, "running")["TaskGroups"]["main"]["HealthyAllocs"] == 2)

    watcher = registry.watch("web")
    written = len(registry.proxy.registrations) if registry.is_consul else 0
    muster.cli("job", "promote", "-detach", "web")
    wait_for(lambda: [entry["Service"]["Tags"] for entry in watcher.wait_for(2).entries] == [["live"]] * 2)
    assert all(canaries <= answer.ids for answer in watcher.answers)
    assert not any("trial" in entry["Service"]["Meta"] for entry in watcher.answers[-1].entries)
    if registry.is_consul:
        registry.proxy.wait_for_syncs(2)
        assert sorted(write.json()["ID"] for write in registry.proxy.registrations[written:]) == sorted(
            canaries
        )


def test_on_update_says_which_results_hold_a_deployment_up(muster, registry, app):
    def checks(warning):
        return (
            script_check("exit 2", 'name = "ignored"', 'on_update = "ignore"', 'task = "web"'),
            script_check("echo so-so; exit 1", 'name = "warns"', f'on_update = "{warning}"', 'task = "web"'),
        )

    muster.start(registry.config)
    muster.run(deployed(app, 1, *checks("ignore_warnings")))
    wait_for_deployment(muster, 0)
    watcher = registry.watch("web", passing=False)
    muster.run(deployed(app, 1, *checks("require_healthy")))
    wait_for_deployment(muster, 1, "running")
    stays(lambda: wait_for_deployment(muster, 1, "running")["TaskGroups"]["main"]["HealthyAllocs"] == 0, 3)
    assert_never_left(watcher)
