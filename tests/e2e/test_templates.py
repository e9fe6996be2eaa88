"""The `template` block: what it renders, when, and what a change does to the task."""

import itertools
import os
import re
import signal
import stat
import time
from pathlib import Path

import pytest

from acl_setup import start_with_acls
from group_jobs import (
    HTTP_PORT,
    LISTEN,
    NO_RESCHEDULE,
    block,
    checked_service,
    directory_of,
    job,
    shell,
    task,
)
from harness import Consul, ConsulProxy, stays, wait_for

AT_ONCE = 'client {\n template {\n wait {\n min = "0s"\n}\n}\n}\n'
NO_RESTARTS = block("restart", attempts=0, mode="fail") + NO_RESCHEDULE


def template(data=None, *lines, destination="local/out", splay="0s", **settings):
    text = {} if data is None else {"data": data.replace("${", "$${").replace("%{", "%%{")}
    return block("template", *lines, destination=destination, splay=splay, **text, **settings)


def put_key(catalog, key, value):
    catalog.api.succeed("PUT", f"/v1/kv/{key}", value.encode())


def put_variable(agent, path, **items):
    agent.api.put(f"/v1/var/{path}", {"Path": path, "Items": items})


def rendered(agent, allocation, path="app/local/out"):
    return (directory_of(agent, allocation) / path).read_text()


def wait_for_text(agent, allocation, text, path="app/local/out"):
    def is_there():
        assert rendered(agent, allocation, path) == text
        return True

    wait_for(is_there, f"{text!r} in {path}")


def messages(agent, allocation, kind, name="app"):
    return [event["DisplayMessage"] for event in agent.task_events(allocation, name, kind)]


def wait_for_message(agent, allocation, kind, part, name="app"):
    agent.wait_for_event(allocation, name, kind)

    def found():
        all_of_them = messages(agent, allocation, kind, name)
        assert any(part in message for message in all_of_them), all_of_them
        return True

    wait_for(found, f"a {kind} event with {part!r}")


EVERY_FUNCTION = Path(__file__).with_name("every_function.tpl").read_text()
ENV_FILE = (
    "# none\n\nZ1=a b # c\nexport Z2=\"a\\n\\u00e9\" 'x y'\n Z3 = 'a\\n' \r\nZ4=\nZ5={{ `q\"'#<` | toJSON }}"
)


def test_templates_render_as_in_the_real_nomad(muster, nomad, consul):
    passing = {"TTL": "1h", "Status": "passing"}
    consul.register(
        Name="web", ID="w2", Tags=["b", "a"], Port=80, Address="10.0.0.2", Meta={"m": "1"}, Check=passing
    )
    consul.register(Name="web", ID="w1", Tags=["a"], Port=81)
    consul.register(Name="web", ID="w3", Port=82, Check={"TTL": "1h"})
    for key, value in {"app/a": "1", "app/b/c": "é", "app/b/d": "true", "app/e/": "", "empty": ""}.items():
        put_key(consul, key, value)
    results = []
    for agent, config in ((nomad, ""), (muster, consul.config)):
        agent.start(config, env={"TZ": "UTC"})
        put_variable(agent, "nomad/jobs", b="2", a="1")
        files = template(EVERY_FUNCTION) + template(ENV_FILE, destination="secrets/env", env=True)
        agent.run(
            job(
                NO_RESTARTS,
                task("app", shell("env -0 | grep -z ^Z | sort -z > local/env"), files),
                kind="batch",
            )
        )
        [allocation] = agent.wait_for_allocations("job", status="complete")
        results.append(
            (rendered(agent, allocation) + rendered(agent, allocation, "app/local/env")).split("\n")
        )
    assert "w2 web 10.0.0.2:80 passing [a b]" in "".join(results[0])
    assert not [pair for pair in itertools.zip_longest(*results) if pair[0] != pair[1]]


def test_each_change_mode_and_no_action_without_a_change(muster, registry, app, tmp_path):
    muster.start(registry.config, AT_ONCE)
    for key in ("restart", "signal", "script", "noop"):
        put_key(registry, key, "one")
    script = block(
        "change_script", command="/bin/sh", args=["-c", f"cat ${{NOMAD_TASK_DIR}}/script >> {tmp_path}/ran"]
    )
    templates = [
        template('{{ key "restart" | toUpper }}', perms="640", uid=os.getuid(), gid=os.getgid()),
        template('VALUE={{ key "restart" | toUpper }}', destination="${NOMAD_SECRETS_DIR}/env", env=True),
        template(
            '{{ key "signal" }}',
            destination="local/a/b/signal",
            change_mode="signal",
            change_signal="SIGUSR1",
        ),
        template('{{ key "script" }}', script, destination="local/script", change_mode="script"),
        template(
            '[[ key "noop" ]]{{',
            destination="../alloc/noop",
            change_mode="noop",
            left_delimiter="[[",
            right_delimiter="]]",
        ),
        template("{{ sprig_uuidv4 }} {{ sprig_now }}", destination="local/volatile"),
    ]
    muster.run(job(task("app", app.driver(), *templates)))
    [allocation] = muster.wait_for_allocations("job")
    first = app.wait_for("start")
    assert rendered(muster, allocation) == "ONE"
    assert stat.S_IMODE((directory_of(muster, allocation) / "app/local/out").stat().st_mode) == 0o640
    assert b"VALUE=ONE\0" in Path(f"/proc/{first.pid}/environ").read_bytes()

    put_key(registry, "restart", "One")  # Other data, and the same output.
    put_key(registry, "noop", "two")
    wait_for_text(muster, allocation, "two{{", "alloc/noop")
    put_key(registry, "signal", "two")
    assert app.wait_for("signal").detail == "SIGUSR1"
    assert rendered(muster, allocation, "app/local/a/b/signal") == "two"
    put_key(registry, "script", "two")
    wait_for_message(muster, allocation, "Task hook message", "successfully ran script")
    assert (tmp_path / "ran").read_text() == "two"

    volatile = rendered(muster, allocation, "app/local/volatile")
    muster.restart()
    put_key(registry, "noop", "three")
    wait_for_text(muster, allocation, "three{{", "alloc/noop")
    stays(lambda: len(app.events("start")) == 1 and len(app.events("signal")) == 1, 1)
    assert rendered(muster, allocation, "app/local/volatile") == volatile
    assert (tmp_path / "ran").read_text() == "two"

    put_key(registry, "restart", "two")
    second = app.wait_for("start", 2)
    assert b"VALUE=TWO\0" in Path(f"/proc/{second.pid}/environ").read_bytes()
    stays(lambda: len(app.events("start")) == 2, 1)
    assert messages(muster, allocation, "Restart Signaled") == [
        "Template with change_mode restart re-rendered"
    ]


def test_what_is_missing_is_named_and_awaited(muster, registry, app):
    muster.start(registry.config, AT_ONCE)
    data = '{{ key "app/port" }} {{ (nomadVar "nomad/jobs/job").word }} {{ (index (service "db") 0).Port }}'
    denied = template('{{ nomadVar "nomad/jobs/job/group/app" }}')
    put_variable(muster, "nomad/jobs/job/group/app", word="private")
    muster.run(
        job(
            task("app", app.driver(), template(data, change_mode="noop")), task("other", app.driver(), denied)
        )
    )
    [allocation] = muster.wait_for_allocations("job", status="pending")
    wait_for_message(
        muster, allocation, "Template", "Missing: kv.block(app/port), nomad.var.block(nomad/jobs/job)"
    )
    wait_for_message(muster, allocation, "Template", "(nomad/jobs/job/group/app) (permission denied", "other")
    assert not app.events("start")

    registry.api.put("/v1/agent/service/register", {"Name": "db", "Port": 5432})
    registry.wait_for_instances("db")
    put_key(registry, "app/port", "80")
    put_variable(muster, "nomad/jobs/job", word="hello")
    app.wait_for("start", task="app")
    assert rendered(muster, allocation) == "80 hello 5432"
    put_variable(muster, "nomad/jobs/job", word="again")
    wait_for_text(muster, allocation, "80 again 5432")
    assert not app.events("start", "other")


def test_nomad_service_lists_failing_instances_and_service_does_not(muster, registry, app):
    muster.start(registry.config, AT_ONCE)
    failing = block("check", type="tcp", interval="1s", timeout="1s")
    for name, provider in (("peer", "nomad"), ("web", "consul")):
        service = block("service", failing, name=name, provider=provider, port="http", tags=["t"])
        muster.run(job("count = 3", HTTP_PORT, service, task("app", app.driver()), name=name))
    data = (
        '{{ len (nomadService "peer") }} {{ len (nomadService 2 "key" "t.peer") }} {{ nomadService "web" }}'
        "{{ range nomadServices }} {{ .Name }}{{ .Tags }}{{ end }}"
        ' {{ len (service "web") }}/{{ len (service "web|any") }}'
    )
    muster.run(job(task("app", app.driver(), template(data, change_mode="noop"))))
    [allocation] = muster.wait_for_allocations("job")
    wait_for_text(muster, allocation, "3 2 [] peer[t] 0/3")


def test_templates_need_no_token_and_stay_in_their_namespace(muster, app):
    start_with_acls(muster, AT_ONCE)
    put_variable(muster, "nomad/jobs", word="default")
    muster.api.put("/v1/namespace", {"Name": "other"})
    muster.api.put("/v1/var/nomad/jobs?namespace=other", {"Path": "nomad/jobs", "Items": {"word": "other"}})
    service = block("service", name="peer", provider="nomad", port="http")
    elsewhere = muster.parse(job(HTTP_PORT, service, task("app", app.driver()), name="elsewhere"))
    muster.submit(elsewhere | {"Namespace": "other"})
    wait_for(lambda: muster.api.get("/v1/service/peer?namespace=other"), "the other namespace's service")
    data = (
        '{{ (nomadVar "nomad/jobs").word }} {{ nomadVarExists "nomad/jobs@other" }} {{ nomadService "peer" }}'
        ' {{ keyOrDefault "k" "none" }} {{ len caRoots }} {{ (caLeaf "web").Service }}'
    )
    muster.run(job(task("app", app.driver(), template(data))))
    [allocation] = muster.wait_for_allocations("job")
    assert rendered(muster, allocation) == "default false [] none 1 web"


def test_a_restart_puts_an_edited_file_back_only_if_asked(muster):
    muster.start()
    script = "cat local/out >> local/seen; echo edited > local/out; exit 1"
    tasks = [
        task(
            name,
            shell(script),
            template("fresh "),
            block("restart", attempts=1, delay="10ms", render_templates=on),
        )
        for name, on in (("app", True), ("other", False))
    ]
    for one, name, seen in zip(tasks, ("app", "other"), ("fresh fresh ", "fresh edited\n")):
        muster.run(job(NO_RESTARTS, one, name=name))
        [allocation] = muster.wait_for_allocations(name, status="failed")
        assert rendered(muster, allocation, f"{name}/local/seen") == seen


def test_restarts_roll_within_max_parallel(muster, registry, app):
    muster.start(registry.config, AT_ONCE)
    put_key(registry, "version", "1")
    update = block("update", max_parallel=1, min_healthy_time="500ms")
    worker = task("app", app.driver(*LISTEN), template('{{ key "version" }}'))
    muster.run(job("count = 3", update, HTTP_PORT, checked_service(), worker))
    wait_for(lambda: muster.api.get("/v1/job/job/deployment")["Status"] == "successful", "the deployment")
    registry.wait_for_instances("web", 3)
    watcher = registry.watch("web")

    put_key(registry, "version", "2")
    app.wait_for("start", 4)
    if registry.is_consul:  # The built-in catalog would be away meanwhile, and its watcher blind.
        muster.restart()
    app.wait_for("listen", 6)
    watcher.wait_for(3)
    assert min(len(answer.entries) for answer in watcher.answers) == 2
    starts, exits = app.events("start")[3:], app.events("exit")
    assert len({start.allocation for start in starts}) == len(starts) == 3
    assert all(later.time - start.time >= 0.5 for start, later in zip(starts, exits[1:]))


def test_queries_are_shared_and_an_outage_harms_no_task(muster, app):
    consul = Consul(persistent=True)
    proxy = ConsulProxy(consul.api)
    put_key(consul, "shared", "1")
    muster.start(proxy.config, AT_ONCE)
    many = '{{ key "shared" }}{{ range loop 70 }}{{ keyOrDefault (print "many/" .) "" }}{{ end }}'
    restart = block("restart", delay="10ms")
    muster.run(job("count = 4", restart, task("app", app.driver(), template(many, change_mode="noop"))))
    allocations = muster.wait_for_allocations("job", 4)
    reads = [request for request in proxy.requests if request.path.startswith("/v1/kv/shared")]
    assert 1 <= len(reads) <= 2, reads

    for number in range(70):  # More than are held open at once.
        put_key(consul, f"many/{number}", "x")
    for allocation in allocations:
        wait_for_text(muster, allocation, "1" + "x" * 70)

    consul.kill()
    muster.restart()
    os.kill(app.events("start")[0].pid, signal.SIGKILL)
    app.wait_for("start", 5)
    wait_for_message(muster, allocations[0], "Template", "(Consul: ")
    consul.start()
    put_key(consul, "shared", "2")
    for allocation in allocations:
        wait_for_text(muster, allocation, "2" + "x" * 70)
    assert len(app.events("start")) == 5


def test_wait_gathers_changes_and_one_made_while_the_agent_is_down_counts(muster, consul, app):
    muster.start(consul.config, block("client", block("template", block("wait_bounds", min="2s"))))
    put_key(consul, "k", "0")
    quiet = template('{{ key "k" }}', block("wait", min="1ms", max="1h"), splay="200ms")
    muster.run(job(task("app", app.driver(), quiet)))
    [allocation] = muster.wait_for_allocations("job")
    for value in "123":
        changed = time.monotonic()
        put_key(consul, "k", value)
    assert app.wait_for("start", 2).time - changed >= 2
    assert rendered(muster, allocation) == "3"

    muster.wait_for_event(allocation, "app", "Started", 2)
    muster.stop()
    put_key(consul, "k", "4")
    muster.restart()
    app.wait_for("start", 3)
    assert rendered(muster, allocation) == "4"


def test_data_that_never_rests_is_rendered_at_the_longest_wait(muster, app):
    muster.start()
    put_variable(muster, "nomad/jobs", n="0")
    data = '{{ (nomadVar "nomad/jobs").n }}'
    own = template(data, block("wait", min="500ms", max="1s"), change_mode="noop")
    muster.run(
        job(task("app", app.driver(), own, template(data, destination="local/slow", change_mode="noop")))
    )
    [allocation] = muster.wait_for_allocations("job")
    numbers = itertools.count(1)

    def has_moved():
        put_variable(muster, "nomad/jobs", n=str(next(numbers)))
        return rendered(muster, allocation) != "0"

    wait_for(has_moved, "a rendering", interval=0.1)
    assert rendered(muster, allocation, "app/local/slow") == "0"  # The node's default is five quiet seconds.


def test_sources_and_files_come_from_the_allocation(muster, app):
    muster.start(AT_ONCE)
    first = task(
        "first",
        block("lifecycle", hook="prestart"),
        shell("""echo 'x{{ file "/alloc/part" }}' > ../alloc/source; printf 1 > ../alloc/part"""),
    )
    from_source = template(source="${NOMAD_ALLOC_DIR}/source", change_mode="noop")
    muster.run(job(first, task("app", app.driver(), from_source)))
    [allocation] = muster.wait_for_allocations("job")
    wait_for_text(muster, allocation, "x1\n")
    (directory_of(muster, allocation) / "alloc/part").write_text("2")
    wait_for_text(muster, allocation, "x2\n")


def test_a_template_that_cannot_work_fails_its_task_and_says_why(muster, app, tmp_path):
    (tmp_path / "secret").write_text("hidden")
    muster.start('client {\n template {\n function_denylist = ["sprig_b64*"]\n}\n}\n')
    links = f"ln -s {tmp_path} ../alloc/out; ln -s ../first/local ../alloc/across; mkfifo ../alloc/fifo"
    first = task("first", block("lifecycle", hook="prestart"), shell(links))
    cases = {
        'map has no entry for key "x"': template("\n {{ (parseJSON `{}`).x }}", error_on_missing_key=True),
        "line 1, column 4: sprig_b64enc: the function is disabled": template('{{ sprig_b64enc "a" }}'),
        "deeper than the limit of 128": template(
            '{{ define "a" }}{{ template "a" }}{{ end }}{{ template "a" }}'
        ),
        "outside the allocation's directory": template(f'{{{{ file "{tmp_path}/secret" }}}}'),
        "outside the task's directory": template('{{ file "../first/local/x" }}'),
        '"out/secret" leads outside': template(source="../alloc/out/secret"),
        '"out" leads outside': template("x", destination="../alloc/out/written"),
        '"across" leads outside': template("x", destination="../alloc/across/written"),
        "not a regular file": template(source="../alloc/fifo"),
        "No such file": template(source="local/none"),
        'as environment variables: line 2: there is no "="': template("A=1\nhidden", env=True),
    }
    for number, case in enumerate(cases.values()):
        muster.run(job(NO_RESCHEDULE, first, task("app", app.driver(), case), name=f"j{number}"))
    for number, reason in enumerate(cases):
        [allocation] = muster.wait_for_allocations(f"j{number}", status="failed")
        [message] = messages(muster, allocation, "Killing")
        assert message.startswith("Template failed: ") and reason in message and "hidden" not in message
    assert not app.events("start")
    assert [path.name for path in tmp_path.iterdir()] == ["secret"]


def test_a_failing_change_script_can_fail_the_task(muster, app):
    muster.start(AT_ONCE)
    put_variable(muster, "nomad/jobs", a="1")
    script = block(
        "change_script", command="/bin/sh", args=["-c", "echo no good; exit 3"], fail_on_error=True
    )
    changing = template('{{ (nomadVar "nomad/jobs").a }}', script, change_mode="script")
    muster.run(job(NO_RESCHEDULE, task("app", app.driver(), changing)))
    muster.wait_for_allocations("job")
    put_variable(muster, "nomad/jobs", a="2")
    [allocation] = muster.wait_for_allocations("job", status="failed")
    assert "exit code 3: no good" in messages(muster, allocation, "Task hook failed")[0]


@pytest.mark.root
@pytest.mark.cgroups
def test_an_exec_task_finds_its_templates_where_it_looks(muster):
    muster.start()
    files = [template(name, destination=f"{name}/file") for name in ("alloc", "local", "secrets")]
    script = "cat /alloc/file /local/file /secrets/file > /local/out"
    muster.run(job(NO_RESTARTS, task("app", shell(script, driver="exec"), *files), kind="batch"))
    [allocation] = muster.wait_for_allocations("job", status="complete")
    assert rendered(muster, allocation) == "alloclocalsecrets"


@pytest.mark.root
def test_a_container_sees_its_templates_with_their_owner(muster, docker):
    docker.images.publish("busybox:1")
    muster.start()
    command = 'stat -c "%u:%g %a" /secrets/a; cat /secrets/a; echo " $A"'
    config = block("config", image="busybox:1", command="/bin/sh", args=["-c", command])
    files = template(
        'A={{ env "NOMAD_SECRETS_DIR" }}', destination="/secrets/a", env=True, uid=12, gid=34, perms="400"
    )
    muster.run(job(task("app", 'driver = "docker"', config, files), kind="batch"))
    [allocation] = muster.wait_for_allocations("job", status="complete")
    wait_for(lambda: muster.task_log(allocation, "app") == "12:34 400\nA=/secrets /secrets\n", "its output")


def test_validate_points_at_a_syntax_error(muster):
    file = muster.write(job(task("app", shell("true"), template("ok\n  {{ toJson 1 }}"))))
    result = muster.cli("job", "validate", file, check=False)
    assert result.returncode == 1
    assert re.search(
        rf"{file.name}:\d+:\d+: error: .*line 2, column 6: function \"toJson\" not defined", result.stderr
    )


def test_the_cli_prints_through_a_template(muster, app):
    muster.start()
    muster.run(job(task("app", app.driver())))
    [allocation] = muster.wait_for_allocations("job")
    form = '{{ range . }}{{ .ID }} {{ printf "%-8s|" .ClientStatus }} {{ .JobVersion | add 1 }}{{ end }}'
    assert muster.cli("job", "allocs", "-t", form, "job").stdout == f"{allocation['ID']} running | 1\n"
    broken = muster.cli("job", "allocs", "-t", "{{ .ID", "job", check=False)
    assert broken.returncode == 1 and "line 1, column 1: the action is not closed" in broken.stderr
