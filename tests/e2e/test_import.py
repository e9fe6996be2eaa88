"""`muster import`, from a real Nomad behind a proxy that sees every request."""

import json
import os
import signal
import subprocess

import pytest

from acl_setup import ROOT_SECRET, new_token, start_with_acls
from group_jobs import HTTP_PORT, block, job, shell, task
from harness.proxy import ConsulProxy
from tls_files import Files

SLEEPER = task("t", shell("sleep 600"))
SECRET = "hunter2-é"
RULES = block(
    'namespace "dev"',
    block(
        "variables",
        block('path "*"', capabilities=["list"]),
        block('path "open"', capabilities=["read", "list"]),
    ),
    policy="read",
)


@pytest.fixture
def source(nomad):
    start_with_acls(nomad)
    nomad.api.put("/v1/namespace", {"Name": "default", "Description": "ours"})
    nomad.api.put("/v1/namespace", {"Name": "dev", "Meta": {"team": "a"}})
    nomad.api.put("/v1/node/pool/gpu", {"Name": "gpu", "Description": "cards"})
    nomad.cli("acl", "policy", "apply", "reader", nomad.write(RULES))
    for path in ("open?namespace=dev", "nomad/jobs/web?namespace=dev", "top"):
        nomad.api.put(f"/v1/var/{path}", {"Items": {"password": SECRET}})
    proxy = ConsulProxy(nomad.api)
    yield proxy
    assert {request.method for request in proxy.requests} == {"GET"}


def run_import(muster, source, *flags, token=ROOT_SECRET, status=0):
    result = muster.cli(
        "import", f"-from=http://{source.address}", *flags, env={"MUSTER_FROM_TOKEN": token}, check=False
    )
    said = result.stdout + result.stderr
    assert result.returncode == status and SECRET not in said, said
    return said


def assert_everything_is_there(muster):
    assert muster.api.get("/v1/namespace/default")["Description"] == "ours"
    assert muster.api.get("/v1/namespace/dev")["Meta"] == {"team": "a"}
    assert muster.api.get("/v1/node/pool/gpu")["Description"] == "cards"
    assert muster.api.get("/v1/acl/policy/reader")["Rules"] == RULES
    for path in ("open?namespace=dev", "nomad/jobs/web?namespace=dev", "top"):
        assert muster.api.get(f"/v1/var/{path}")["Items"] == {"password": SECRET}


def test_a_dry_run_names_what_cannot_run_and_an_import_can_be_repeated(muster, nomad, source):
    start_with_acls(muster)
    web = job(
        HTTP_PORT, block("service", name="web", port="http"), block("scaling", max=3), SLEEPER, name="web"
    )
    nomad.cli("job", "run", "-detach", nomad.write(web))
    nomad.run(job(task("t", 'driver = "java"', block("config", jar_path="a.jar")), name="jvm"))
    nomad.run(job(SLEEPER, name="once", kind="batch"))
    nomad.run(job("count = 0", SLEEPER, name="gone"))
    nomad.stop_job("gone")

    said = run_import(muster, source, "-dry-run", status=2)
    assert "job default/jvm: cannot be copied" in said and "does not support the java driver" in said
    assert "variable dev/open: would be copied" in said and "job default/web: skipped: it can run" in said
    assert len(muster.api.get("/v1/namespaces")) == 1 and not muster.api.get("/v1/vars?namespace=*")

    assert "7 copied, 0 already there" in run_import(muster, source)
    assert_everything_is_there(muster)
    assert not muster.api.get("/v1/jobs")
    nomad.stop_job("jvm", purge=True)
    assert "1 copied, 7 already there" in run_import(muster, source, "-jobs")
    assert [item["ID"] for item in muster.api.get("/v1/jobs")] == ["web"]
    muster.wait_for_allocations("web")
    assert muster.api.get("/v1/job/web/submission?version=0")["Source"].startswith('job "web"')
    assert "0 copied, 8 already there" in run_import(muster, source, "-jobs")
    muster.stop_job("web")
    assert "job default/web: not copied: muster has a diff" in run_import(muster, source, "-jobs", status=2)

    muster.api.put("/v1/var/top", {"Items": {"password": "newer"}})
    assert "variable default/top: not copied: muster has a different one" in run_import(
        muster, source, status=2
    )
    assert muster.api.get("/v1/var/top")["Items"] == {"password": "newer"}
    run_import(muster, source, "-overwrite")
    assert_everything_is_there(muster)
    assert "not a muster agent" in run_import(muster, source, f"-address=http://{source.address}", status=1)


def test_a_refused_or_interrupted_import_says_what_is_missing_and_the_next_finishes(muster, nomad, source):
    start_with_acls(muster)
    said = run_import(muster, source, token="", status=2)
    assert "no management token" in said and "0 copied" in said
    assert not any(request.headers["X-Nomad-Token"] for request in source.requests)

    said = run_import(muster, source, token=new_token(nomad, "reader", RULES)["SecretID"], status=2)
    assert "variable dev/open: copied" in said and "may hold more" in said
    assert "variable dev/nomad/jobs/web: not copied: Nomad answered 403" in said

    def interrupt(request, forward):
        if request.path.startswith("/v1/node/pool/gpu"):
            importer.send_signal(signal.SIGINT)
        return forward(request)

    source.intercept(interrupt)
    command = [muster.program, "import", f"-from=http://{source.address}", f"-from-token={ROOT_SECRET}"]
    importer = subprocess.Popen(command, env=os.environ | muster.cli_env, stdout=subprocess.PIPE, text=True)
    said = importer.communicate(timeout=60)[0]
    assert importer.returncode == 2 and "node pool gpu: copied" in said, said
    assert "variable default/top: not copied: the import was interrupted" in said
    assert muster.api.request("GET", "/v1/var/top").status == 404

    def vanish(request, forward):
        if request.path.startswith("/v1/var/top"):
            source.go_away()
        return forward(request)

    source.intercept(vanish)
    said = run_import(muster, source, status=2)
    assert "variable default/top: not copied: Nomad does not answer" in said

    source.behave()
    source.come_back()
    assert "2 copied, 5 already there" in run_import(muster, source)
    assert_everything_is_there(muster)


def test_what_nomad_adds_to_a_job_stays_behind_and_a_policy_stays_bound(muster, nomad, source):
    start_with_acls(muster)
    nomad.cli("acl", "policy", "apply", "-namespace=default", "-job=meshed", "bound", nomad.write(RULES))
    service = block("service", block("connect", block("sidecar_service")), name="api", port="80")
    meshed = job("count = 0", block("network", mode="bridge"), service, SLEEPER, name="meshed")
    nightly = job(SLEEPER, name="nightly", kind="batch").replace(
        "{\n", "{\n" + block("periodic", cron="@yearly"), 1
    )
    for text in (meshed, nightly):
        nomad.run(text)
    nomad.api.put("/v1/job/nightly/periodic/force")

    said = run_import(muster, source, "-jobs")
    assert "both systems launch it" in said and "skipped: another job launched it" in said
    assert muster.api.get("/v1/acl/policy/bound")["JobACL"]["JobID"] == "meshed"
    for text in (meshed, nightly):
        parsed = muster.parse(text)
        diff = muster.api.put(f"/v1/job/{parsed['ID']}/plan", {"Job": parsed, "Diff": True})["Diff"]
        assert diff["Type"] == "None", json.dumps(diff)
    assert "0 copied, 10 already there" in run_import(muster, source, "-jobs")


def test_each_side_is_reached_with_its_own_certificates(muster, nomad, tmp_path):
    theirs, ours = Files(muster, tmp_path / "nomad"), Files(muster, tmp_path / "muster")
    for agent, files in ((nomad, theirs), (muster, ours)):
        agent.api = files.api(agent.port, files.of("cli"))
        agent.start(
            files.config("server", verify_https_client=True), "client { enabled = false }", wait=False
        )
        agent.process.wait_until(lambda: agent.api.get("/v1/namespaces"))
    nomad.api.put("/v1/var/top", {"Items": {"password": SECRET}})

    def attempt(*flags):
        result = muster.cli("import", f"-from={nomad.api.url}", *flags, env=ours.environment(), check=False)
        return result.returncode, result.stdout + result.stderr

    certificate, key = theirs.of("cli")
    trust, identity = f"-from-ca-cert={theirs.ca}", (
        f"-from-client-cert={certificate}",
        f"-from-client-key={key}",
    )
    for flags in (identity, (trust,), (trust, *identity, "-from-tls-server-name=server.mars.nomad")):
        status, said = attempt(*flags)
        assert status == 1 and "TLS with" in said and "-from-ca-cert" in said, said
    assert not muster.api.get("/v1/vars")
    assert attempt(trust, *identity, "-from-tls-server-name=server.global.nomad")[0] == 0
    assert muster.api.get("/v1/var/top")["Items"] == {"password": SECRET}
