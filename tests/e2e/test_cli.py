"""The real `nomad` command and muster's own, side by side against a muster agent."""

import json
import os
import pty
import re
import subprocess

import pytest

from group_jobs import HTTP_PORT, LISTEN, block, job, shell, task
from harness import BUILD, find_program, wait_for

UPDATE = block("update", min_healthy_time="100ms", canary=1)
SERVICE = block(
    "service",
    block("check", type="tcp", interval="1s", timeout="1s"),
    name="web",
    port="http",
    provider="nomad",
)
CHATTY = task("chat", shell("seq 30; echo oops >&2; sleep 600"))
PERIODIC = 'job "nightly" {\n type = "batch"\n periodic {\n crons = ["@daily"]\n }\n%s}'
PARAMETERIZED = 'job "encode" {\n type = "batch"\n parameterized {\n meta_required = ["a"]\n }\n%s}'


def web(app, version):
    return job(HTTP_PORT, UPDATE, SERVICE, task("app", app.driver(*LISTEN), block("env", V=version)), CHATTY)


class Cli:
    def __init__(self, program, agent):
        self.program, self.agent = program, agent

    def __call__(self, *arguments, code=0, stdin=""):
        result = subprocess.run(
            [self.program, *map(str, arguments)],
            input=stdin,
            capture_output=True,
            text=True,
            env=os.environ | self.agent.cli_env,
            timeout=60,
        )
        said = result.stdout + result.stderr
        assert result.returncode == code and "panic" not in said, f"{arguments}: {result.returncode}\n{said}"
        return result.stdout if code == 0 else said


@pytest.fixture(params=["nomad", "muster"])
def cli(request, muster):
    muster.start()
    return Cli(BUILD / "muster" if request.param == "muster" else find_program("nomad"), muster)


def live_allocation(muster):
    def running():
        return [item["ID"] for item in muster.allocations("job", "running") if item["DesiredStatus"] == "run"]

    return wait_for(running)[0]


def start_canary(cli, muster, hcl):
    cli("job", "run", "-detach", muster.write(hcl))

    def healthy():
        latest = muster.api.get("/v1/job/job/deployment")
        return (
            latest["Status"] == "running" and latest["TaskGroups"]["group"]["HealthyAllocs"] and latest["ID"]
        )

    return wait_for(healthy)


def test_the_life_of_a_service(cli, muster, app):
    first = muster.write(web(app, "1"))
    assert "successful" in cli("job", "validate", first)
    assert "1 create" in cli("job", "plan", first, code=1)
    assert re.search("Status += successful", cli("job", "run", "-check-index=0", first))
    assert "job already exists" in cli("job", "run", "-check-index=0", first, code=1)
    cli("job", "plan", first)
    assert "unchanged" in muster.cli("job", "run", first).stdout
    cli("job", "plan", muster.write(job("count = -1", CHATTY)), code=255)
    assert json.loads(cli("job", "inspect", "job"))["Job"]["ID"] == "job"

    deployment = start_canary(cli, muster, web(app, "2"))
    assert "paused" in cli("deployment", "pause", deployment[:8])
    cli("deployment", "resume", "-detach", deployment)
    assert "successful" in cli("job", "promote", "job")
    assert 'Env[V]: "1" => "2"' in cli("job", "history", "-p", "job")
    cli("deployment", "fail", start_canary(cli, muster, web(app, "3")), code=1)
    cli("alloc", "stop", live_allocation(muster))
    cli("job", "revert", "job", "1")
    cli("deployment", "promote", start_canary(cli, muster, web(app, "4")))
    cli("job", "scale", "job", "2")
    muster.wait_for_allocations("job", 2)

    starts = len(app.events("start"))
    cli("job", "restart", "-yes", "-on-error=fail", "-task=app", "job")
    wait_for(lambda: len(app.events("start")) == starts + 2)
    cli("job", "stop", "-purge", "job")
    assert "No job(s) with prefix" in cli("job", "status", "job", code=1)
    wait_for(lambda: not muster.allocations("job", "running"))
    cli("system", "gc")
    assert muster.api.get("/v1/allocations") == []


def test_looking_into_an_allocation(cli, muster, app):
    cli("run", muster.write(web(app, "1")))
    short = live_allocation(muster)[:8]
    assert 'Task "app" is "running"' in cli("status", short)
    cli("alloc", "status", "-verbose", "-stats", short)
    assert "success" in cli("alloc", "checks", short)
    assert cli("alloc", "logs", short, "chat").split() == [str(number) for number in range(1, 31)]
    assert cli("alloc", "logs", "-tail", "-n", "2", "-task", "chat", "-job", "job") == "29\n30\n"
    assert cli("alloc", "logs", "-stderr", short, "chat") == "oops\n"
    cli("alloc", "logs", short, code=1)
    assert "chat.stdout.0" in cli("alloc", "fs", short, "alloc/logs")
    assert cli("alloc", "fs", "-tail", "-c", "3", short, "alloc/logs/chat.stdout.0") == "30\n"
    cli("alloc", "fs", short, "../..", code=1)
    script = "cat; echo $NOMAD_TASK_NAME; exit 7"
    assert (
        cli("alloc", "exec", "-task=chat", short, "/bin/sh", "-c", script, stdin="in ", code=7) == "in chat\n"
    )

    command = [cli.program, "alloc", "logs", "-f", short, "chat"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as following:
        assert following.stdout.readline() == b"1\n" and following.stderr.readline() == b"oops\n"
        following.kill()

    cli("alloc", "signal", "-s", "SIGUSR1", short, "app")
    cli("alloc", "restart", short, "app")
    wait_for(lambda: len(app.events("start")) >= 2)
    cli("alloc", "stop", short)
    wait_for(lambda: live_allocation(muster)[:8] != short)


def test_batches_variables_and_namespaces(cli, muster):
    later = block("reschedule", delay="10m")
    muster.run(job(later, block("restart", attempts=0), task("t", shell("exit 1")), name="f", kind="batch"))
    (failed,) = muster.wait_for_allocations("f", status="failed")
    wait_for(lambda: "Future Rescheduling Attempts" in cli("job", "status", "f"))
    assert re.search(r"Reschedule Eligibility += .* from now", cli("alloc", "status", failed["ID"]))
    cli("job", "stop", "-purge", "f")

    brief = task("t", shell("true"))
    too_large = job(task("t", shell("true"), block("resources", memory=2000000)), kind="batch")
    assert 'Dimension "memory" exhausted on 1 nodes' in cli("job", "run", muster.write(too_large), code=2)
    assert "next launch" in cli("job", "run", muster.write(PERIODIC % brief))
    cli("job", "periodic", "force", "nightly")
    assert "periodic-job" in cli("eval", "list")
    assert "nightly/periodic-" in cli("job", "status", "nightly")
    cli("job", "run", "-", stdin=PARAMETERIZED % brief)
    cli("job", "dispatch", "encode", code=1)
    assert "encode/dispatch-" in cli("job", "dispatch", "-meta", "a=1", "encode", "-", stdin="payload")
    assert "encode/dispatch-" in cli("job", "status", "encode")

    cli("namespace", "apply", "-description=for trying", "dev")
    assert "for trying" in cli("namespace", "status", "dev")
    assert "Default" in cli("namespace", "status", "def")
    cli("namespace", "status", "de", code=1)
    cli("var", "put", "-namespace=dev", "a/b", "one=1", "two=-", stdin="2")
    assert "Check-and-Set conflict" in cli("var", "put", "-namespace=dev", "a/b", "one=3", code=1)
    assert cli("var", "get", "-namespace=dev", "-item=two", "a/b") == "2"
    edited = cli("var", "get", "-namespace=dev", "-out=hcl", "a/b").replace('"1"', '"edited"')
    cli("var", "put", "-namespace=dev", "-in=hcl", "-", stdin=edited)
    assert json.loads(cli("var", "get", "-namespace=dev", "a/b"))["Items"] == {"one": "edited", "two": "2"}
    assert cli("var", "list", "-out=terse", "-namespace=dev") == "a/b\n"
    through = ("-namespace=dev", "-out=go-template", "-template")
    assert cli("var", "get", *through, "{{.Items.one}}", "a/b").strip() == "edited"
    assert cli("var", "list", *through, "{{range .}}{{.Path}}{{end}}").strip() == "a/b"
    for kind in "hcl", "json":
        example = muster.directory / f"example.nv.{kind}"
        cli("var", "init", f"-out={kind}", example)
        assert json.loads(cli("var", "put", "-out=json", kind, f"@{example}"))["Items"]
    cli("var", "put", "/a/c/", "one=1")
    assert cli("var", "get", "-item=one", "/a/c") == "1"
    assert cli("var", "list", "-out=terse", "-namespace=*", "a/").split() == ["default", "a/c", "dev", "a/b"]
    page = json.loads(cli("var", "list", "-per-page=1"))
    assert (page["Data"][0]["Path"], page["QueryMeta"]["NextToken"]) == ("a/c", "default.hcl")
    cli("var", "get", "a/b", code=1)
    cli("namespace", "delete", "dev", code=1)
    cli("var", "purge", "-namespace=dev", "a/b")
    cli("namespace", "delete", "dev")


def steady(text):
    """Without what changes from one moment to the next, or the padding that follows from it."""
    text = re.sub(r"\b(\d+[dhms])+( ago)?$|\b(\d+[dhms])+ ago", "~", text, flags=re.MULTILINE)
    text = re.sub(r"[\d.e+]+/\d+ MHz|[\d.]+ [KMGT]?i?B\b|[\d.]+%", "~", text)
    text = re.sub(r"(\w+=[^,\s]+,?){2,}", lambda tags: ",".join(sorted(tags[0].split(","))), text)
    return [re.sub(" +", " ", line).strip() for line in text.strip().splitlines()]


def test_muster_prints_nomads_columns(muster, app):
    muster.start()
    ours, theirs = Cli(BUILD / "muster", muster), Cli(find_program("nomad"), muster)
    ours("run", muster.write(web(app, "1")))
    allocation = live_allocation(muster)
    deployment = start_canary(ours, muster, web(app, "2"))
    ours(
        "run",
        "-detach",
        muster.write(job('constraint {\n attribute = "a"\n value = "b"\n}', CHATTY, name="no")),
    )
    (blocked,) = wait_for(
        lambda: [e for e in muster.api.get("/v1/job/no/evaluations") if e["FailedTGAllocs"]]
    )[:1]
    for command in [
        "job status",
        "job status job",
        "job status -verbose job",
        "job status no",
        "job allocs job",
        "job deployments job",
        "job history -p job",
        f"alloc status {allocation}",
        f"alloc status -short {allocation}",
        f"alloc status -verbose -stats {allocation}",
        "deployment list",
        "deployment list -t {{range.}}{{.ID}}{{end}}",
        "eval list -t {{range.}}{{.ID}}{{end}}",
        "eval status -t [{{.DeploymentID}}{{.NodeID}}] " + blocked["ID"],
        "node status -self",
        "node status -self -short",
        "node status -filter Status==down",
        "node status -self -verbose -stats",
        "server members -verbose",
        f"deployment status {deployment}",
        "eval list",
        f"eval status {blocked['ID']}",
        "node status",
        "node status -verbose",
        "namespace list",
        "namespace status default",
        "server members",
    ]:
        expected = theirs(*command.split()).replace("Nomad Service Checks", "Service Checks")
        assert steady(ours(*command.split())) == steady(expected), command


def on_terminal(*arguments, typed=b""):
    pid, terminal = pty.fork()
    if pid == 0:
        os.execve(BUILD / "muster", ["muster", *map(str, arguments)], os.environ | {"TERM": "xterm"})
    shown = b""
    try:
        while chunk := os.read(terminal, 4096):
            shown += chunk
            if typed and b"ready" in shown:
                typed = typed[os.write(terminal, typed) :]
    except OSError:
        pass
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), shown.decode()


def test_progress_counts_no_further_than_its_goal(muster):
    def version(seconds):
        update = block("update", min_healthy_time="100ms", canary=3, auto_promote=True)
        # The spare canary takes a while to go.
        return muster.write(
            job("count = 2", update, task("main", 'shutdown_delay = "1s"', shell(f"exec sleep {seconds}")))
        )

    muster.start()
    muster.cli("run", version(600))
    progress = re.findall(r"(\d+) of (\d+) (?:canaries )?healthy", muster.cli("run", version(601)).stdout)
    assert progress[-1] == ("2", "2") and all(healthy <= goal for healthy, goal in progress)


def test_a_terminal_gets_live_progress_and_a_shell(muster, app):
    muster.start()
    code, shown = on_terminal("run", muster.write(web(app, "1")))
    assert code == 0 and "\x1b[A\x1b[2K" in shown and "group: 1 of 1 healthy" in shown

    script = "test -t 0 && echo ready && read word && echo got-$word; exit 3"
    code, shown = on_terminal("exec", "-task=chat", "-job", "job", "sh", "-c", script, typed=b"it\r")
    assert code == 3 and "got-it" in shown


def test_a_failed_deployment_says_which_check_failed_and_what_the_task_printed(muster):
    muster.start()
    update = block("update", min_healthy_time="100ms", healthy_deadline="1s", progress_deadline="30s")
    broken = task("t", shell(r"printf 'no \033[2Jconfig\n' >&2; sleep 600"))
    said = Cli(BUILD / "muster", muster)("run", muster.write(job(HTTP_PORT, update, SERVICE, broken)), code=1)
    assert "(job.group[0])" in said and 'the check of service "web"' in said and "Connection refused" in said
    assert r"no \x1b[2Jconfig" in said and "\x1b" not in said


def test_every_command_has_help_with_an_example_and_completes(muster):
    cli = Cli(BUILD / "muster", muster)

    def commands(words):
        following = cli("completion", "-words", "--", *words, "").split()
        return [found for word in following for found in commands([*words, word])] if following else [words]

    everything = commands([])
    assert ["job", "periodic", "force"] in everything
    for words in everything:
        assert re.search(r"\nExample:\n  .*muster ", cli(*words, "-h")), words
    assert 'did you mean "job status"?' in cli("job", "staus", code=1)
    assert "did you mean -detach?" in cli("run", "-detatch", "x", code=1)
    assert "muster agent -dev" in cli("job", "status", code=1)

    script = f"source <({cli.program} completion bash); COMP_WORDS=(muster job run -det); COMP_CWORD=3"
    script += f'; _muster {cli.program}; echo "${{COMPREPLY[@]}}"'
    assert subprocess.check_output(["bash", "-c", script], text=True) == "-detach\n"
