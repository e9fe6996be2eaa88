"""Metrics as Prometheus, promtool and statsd collectors see them, and beside those of Nomad."""

import http.client
import json
import os
import re
import signal
import socket
import subprocess
import threading
from pathlib import Path
from urllib.parse import quote

import pytest

from group_jobs import HTTP_PORT, LISTEN, NO_RESCHEDULE, block, job, lose_power, shell, task
from harness import ROOT, Api, Process, find_program, stays, wait_for
from harness.vault import ROOT_TOKEN
from test_catalog_consumers import find_prometheus
from test_templates import AT_ONCE, rendered, template

RULES = ROOT / "examples/prometheus/alerts.yml"
PUBLISHED = {"prometheus_metrics": True, "publish_allocation_metrics": True, "publish_node_metrics": True}
EVERYTHING = block("telemetry", **PUBLISHED)
AWKWARD = 'a "b" \\n\n}|c,#d:é 服务'
CAUSES = "exit out_of_memory start_failure check template vault operator reboot setup".split()


def promtool(*arguments, stdin=""):
    command = [find_program("promtool"), *arguments]
    return subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=60)


class Scrape:
    def __init__(self, agent):
        self.text = agent.api.succeed("GET", "/v1/metrics?format=prometheus").text
        self.types = dict(re.findall(r"^# TYPE (\S+) (\S+)$", self.text, re.M))
        self.series = [
            (name, dict(re.findall(r'(\w+)="((?:[^"\\]|\\.)*)"', labels)), float(value))
            for name, labels, value in re.findall(r"^(\w+)(\{.*\})? (\S+)$", self.text, re.M)
        ]

    def values(self, wanted, /, **labels):
        return [value for name, has, value in self.series if name == wanted and labels.items() <= has.items()]

    def value(self, name, /, **labels):
        found = self.values(name, **labels)
        assert len(found) == 1, (name, labels, found)
        return found[0]

    def remarks(self):
        """What promtool finds fault with."""
        result = promtool("check", "metrics", stdin=self.text)
        assert result.returncode == (3 if result.stderr.strip() else 0), result.stderr
        return set(result.stderr.splitlines()) - {""}


class Prometheus:
    """Scrapes port 4646, with the shipped rules loaded."""

    def __init__(self, directory):
        (recipe,) = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/metrics.md").read_text(), re.S)
        config = directory / "prometheus.yml"
        pace = "global: {scrape_interval: 1s, evaluation_interval: 1s}\n"
        config.write_text(pace + recipe.replace("alerts.yml", str(RULES)))
        flags = [f"--config.file={config}", f"--storage.tsdb.path={directory}/data"]
        Process("prometheus", [find_prometheus(), *flags, "--web.listen-address=127.0.0.1:9090"])
        self.api = Api("http://127.0.0.1:9090")

    def query(self, expression):
        return self.api.get(f"/api/v1/query?query={quote(expression)}")["data"]["result"]

    def sees(self, expression, value):
        def is_so():
            assert [float(each["value"][1]) for each in self.query(expression)] == [value]
            return True

        wait_for(is_so, f"{expression} to be {value}", interval=0.25)


def test_the_alert_rules_fire_when_they_should_and_only_then():
    assert promtool("check", "rules", RULES).returncode == 0
    cases = Path(__file__).with_name("alert_cases.yml")
    result = promtool("test", "rules", cases)
    assert result.returncode == 0, result.stdout + result.stderr
    alerts = set(re.findall(r"alert: (\w+)", RULES.read_text()))
    assert alerts == set(re.findall(r"- alertname: (\w+)", cases.read_text()))


def test_prometheus_sees_a_tag_edit_a_repair_a_flap_and_a_breaker(muster, consul, proxy, app, tmp_path):
    sick = tmp_path / "sick"

    def web(tag):
        check = block("check", name=AWKWARD, type="http", path="/", interval="1s", timeout="10s")
        service = block("service", check, name="web", port="http", tags=[tag])
        return job(HTTP_PORT, task("web", app.driver(*LISTEN, "--fail-file", sick), service), name="web")

    def writes(reason):
        return f'sum(muster_catalog_writes_total{{registry="consul", reason="{reason}"}})'

    prometheus = Prometheus(tmp_path)
    muster.start(proxy.config, EVERYTHING, block("client", node_class=AWKWARD))
    muster.run(web("one"))
    prometheus.sees('muster_checks{status="passing"}', 1)
    prometheus.sees(writes("new"), 1)
    prometheus.sees("sum(muster_catalog_writes_total)", 1)
    assert prometheus.query("nomad_client_uptime")[0]["metric"]["node_class"] == AWKWARD

    sick.touch()
    prometheus.sees('muster_checks{status="critical"}', 1)
    prometheus.sees("muster_check_flaps_total", 1)
    assert prometheus.query("muster_check_flaps_total")[0]["metric"]["check"] == AWKWARD
    sick.unlink()

    muster.run(web("two"))
    prometheus.sees(writes("update"), 1)
    (entry,) = consul.api.get("/v1/agent/services")
    consul.api.put(f"/v1/agent/service/deregister/{entry}")
    prometheus.sees(writes("repair"), 1)
    prometheus.sees('muster_catalog_drift_repairs_total{field="ID"}', 1)
    prometheus.sees("sum(muster_catalog_open_breakers)", 0)

    proxy.change_tags(["undone"])
    muster.run(web("three"))
    prometheus.sees('muster_catalog_open_breakers{registry="consul"}', 1)
    prometheus.sees('muster_catalog_drift_repairs_total{field="Tags"}', 4)
    prometheus.sees('count(ALERTS{alertname="MusterBreakerOpen"})', 1)
    names = set(re.findall(r"\b(?:muster|nomad)_\w+", RULES.read_text()))
    assert [name for name in names if not prometheus.query(name)] == []
    assert all(remark.startswith("nomad_") for remark in Scrape(muster).remarks())

    prometheus.sees('count(nomad_client_allocs_memory_rss{exported_job="web"} > 0)', 1)
    muster.stop_job("web", purge=True)
    prometheus.sees(writes("withdrawal"), 1)
    prometheus.sees("sum(muster_catalog_writes_total)", len(proxy.writes))
    prometheus.sees("sum(muster_catalog_open_breakers)", 0)

    def all_gone():
        muster.api.put("/v1/system/gc")
        muster.api.get("/v1/client/gc")
        return not prometheus.query('{alloc_id!=""} or {exported_job="web"}')

    wait_for(all_gone, "the allocation's series to go", interval=0.5)
    proxy.go_away()
    prometheus.sees('muster_catalog_outage{registry="consul"}', 1)


@pytest.mark.root
@pytest.mark.cgroups
def test_each_restart_is_counted_under_its_cause(muster, vault, app, tmp_path):
    vault.allow("app", "secret/*")
    vault.api.post("/v1/auth/token/roles/tasks", {"allowed_policies": "app", "period": "6s"})
    settings = vault.config(token=ROOT_TOKEN, create_from_role="tasks")
    muster.start(EVERYTHING, AT_ONCE, settings, block("client", cni_path=str(tmp_path)))
    expected = dict.fromkeys(CAUSES, 0)

    def counted(cause, count=1):
        expected[cause] += count

        def as_expected():
            scrape = Scrape(muster)
            assert {
                each: scrape.value("muster_task_restarts_total", cause=each) for each in CAUSES
            } == expected
            return scrape

        return wait_for(as_expected, interval=0.25)

    def fail_twice(cause, *group):
        once = block("restart", attempts=1, delay="100ms", mode="fail")
        muster.run(job(NO_RESCHEDULE, once, *group, name=cause))
        muster.wait_for_allocations(cause, status="failed")
        return counted(cause)

    scrape = fail_twice("exit", task("t", shell("exit 3")))
    life = ("running", "restart", "failed", "complete", "oom_killed")
    assert [scrape.value(f"nomad_client_allocs_{name}") for name in life] == [2, 1, 1, 0, 0]
    hungry = shell("exec dd if=/dev/zero of=/dev/null bs=100M count=1", "exec")
    scrape = fail_twice("out_of_memory", task("t", hungry, block("resources", memory=20)))
    assert scrape.value("nomad_client_allocs_oom_killed", job="out_of_memory") == 2
    fail_twice(
        "start_failure", task("t", shell("true"), block("artifact", source="http://127.0.0.1:4646/none"))
    )
    fail_twice("setup", block("network", mode="bridge"), task("t", shell("true")))
    restart = block("check_restart", limit=3, grace="1s")
    check = block("check", restart, type="tcp", interval="1s", timeout="1s")
    scrape = fail_twice(
        "check", HTTP_PORT, task("t", shell("sleep 600"), block("service", check, name="deaf", port="http"))
    )
    failures = scrape.value("muster_check_results_total", type="tcp", status="critical")
    assert sum(scrape.values("muster_check_results_total")) == failures >= 1
    assert scrape.value("muster_check_duration_seconds_bucket", type="tcp", le="+Inf") == failures

    def set_variable(value):
        muster.api.put("/v1/var/nomad/jobs/job", {"Items": {"value": value}})

    set_variable("one")
    follows = template('{{ with nomadVar "nomad/jobs/job" }}{{ .value }}{{ end }}')
    muster.run(job(task("app", app.driver(), follows, block("vault", policies=["app"]))))
    (allocation,) = muster.wait_for_allocations("job")

    def restarted_by(cause, act):
        starts = len(app.events("start"))
        act()
        app.wait_for("start", starts + 1)
        wait_for(lambda: muster.task_state(allocation, "app")["State"] == "running")
        counted(cause)

    app.wait_for("start")
    restarted_by("template", lambda: set_variable("two"))
    restarted_by("operator", lambda: muster.cli("alloc", "restart", allocation["ID"]))
    restarted_by("operator", lambda: muster.cli("alloc", "restart", "-all-tasks", allocation["ID"]))
    token = rendered(muster, allocation, "app/secrets/vault_token")
    restarted_by("vault", lambda: vault.api.post("/v1/auth/token/revoke", {"token": token}))

    assert muster.stop() == 0
    lose_power([app.events("start")[-1].pid], tmp_path)
    expected = dict.fromkeys(CAUSES, 0)
    restarted_by("reboot", muster.restart)
    assert Scrape(muster).value("nomad_client_allocs_restart", job="job") == 5


SHARED_PREFIXES = ("nomad_client_", "nomad_nomad_job_s")
NOT_PUBLISHED = {
    "nomad_client_allocations_blocked",
    "nomad_client_allocated_network",
    "nomad_client_unallocated_network",
}
HOLDS_64_MB = "test -e local/x || { touch local/x; exit 1; }; head -c 64m /dev/zero | tail -c 64m | sleep 600"
CRON = block("periodic", cron="0 0 29 2 *")


def run_the_same_work(agent):
    agent.start(EVERYTHING, block("client", block("reserved", cpu=70, memory=90)))
    agent.api.put("/v1/operator/scheduler/configuration", {"MemoryOversubscriptionEnabled": True})
    resources = block("resources", cpu=123, memory=200, memory_max=250)
    agent.run(job(block("restart", delay="100ms"), task("t", shell(HOLDS_64_MB), resources), name="web"))
    agent.run(job(task("t", shell("true"), block("resources", memory=2_000_000)), name="huge"))
    for name, launch in {"asked": "parameterized {}\n", "timed": CRON}.items():
        text = job(task("t", shell("sleep 600")), name=name, kind="batch")
        agent.run(text.replace(" group ", f"{launch} group ", 1))
    agent.api.post("/v1/job/asked/dispatch", {})
    agent.api.post("/v1/job/timed/periodic/force")


def comparable(scrape):
    """Values by name and labels, without what differs between two runs."""
    varying = {"alloc_id", "node_id", "dispatch_id", "periodic_id"}
    return {
        (
            name,
            *sorted(
                (key, "*" if key in varying else re.sub(r"-\d.*", "", text)) for key, text in labels.items()
            ),
        ): value
        for name, labels, value in scrape.series
        if name.startswith(SHARED_PREFIXES)
        and name not in NOT_PUBLISHED
        and labels.get("node_status", "ready") == "ready"
    }


def test_names_labels_and_units_are_those_of_nomad(muster, nomad):
    run_the_same_work(nomad)
    run_the_same_work(muster)
    exact = re.compile(
        r"job_s|_allocated|allocations_|unallocated_(cpu|memory)|allocs_r|memory_total|disk_size"
    )
    close = re.compile(
        r"uptime|host_memory_(available|free)|host_disk_(available|used|inodes)|unallocated_disk"
    )

    def agree():
        theirs, ours = Scrape(nomad), Scrape(muster)
        assert theirs.value("nomad_client_allocs_restart", job="web") == 1
        assert len(theirs.values("nomad_client_allocs_memory_rss")) == 3
        assert theirs.value("nomad_nomad_job_summary_queued", job="huge") == 1
        found = comparable(ours)
        for key, value in comparable(theirs).items():
            assert ours.types[key[0]] == theirs.types[key[0]]
            if exact.search(key[0]):
                assert found[key] == pytest.approx(value, rel=1e-6), key  # Nomad's are 32-bit floats.
            elif close.search(key[0]):
                assert found[key] == pytest.approx(value, rel=0.25), key
            assert found[key] >= 0
        for each in (theirs, ours):  # Nomad counts its executor too.
            assert 64 << 20 < each.value("nomad_client_allocs_memory_rss", job="web") < 250 << 20
            idle, busy = (
                each.value(f"nomad_client_host_cpu_{part}", cpu="cpu0", node_status="ready")
                for part in ("idle", "total")
            )
            assert idle + busy == pytest.approx(100, abs=1)
        assert (
            ours.value("nomad_nomad_blocked_evals_total_blocked")
            == theirs.value("nomad_nomad_blocked_evals_total_blocked")
            == 1
        )
        return theirs, ours

    theirs, ours = wait_for(agree, interval=0.5)
    # Names that dashboards depend on break promtool's conventions. muster adds no fault of its own.
    assert ours.remarks() - theirs.remarks() <= {
        f'nomad_client_allocs_{name} counter metrics should have "_total" suffix'
        for name in ("complete", "failed", "oom_killed")  # Nomad leaves these out while they are 0.
    }
    assert ours.value("muster_scheduler_placements_total") == 3
    assert ours.value("muster_scheduler_evaluation_duration_seconds_count") >= 4
    assert ours.value("muster_store_records", store="server", table="allocations") == 3
    assert 0 < ours.value("muster_store_write_duration_seconds_sum", store="server") < 180

    def shapes(agent):
        answer = agent.api.get("/v1/metrics")
        assert re.fullmatch(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d \+0000 UTC", answer.pop("Timestamp"))
        return {kind: {key for each in items for key in each} for kind, items in answer.items()}

    wait_for(lambda: shapes(muster) == shapes(nomad))
    query = (
        '{{ range .Gauges }}{{ if eq .Name "nomad.nomad.job_status.running" }}{{ .Value }}{{ end }}{{ end }}'
    )
    printed = nomad.cli("operator", "metrics", "-t", query, env=muster.cli_env).stdout
    assert float(printed) == float(muster.cli("operator", "metrics", "-t", query).stdout) >= 5


def test_processor_time_is_in_percent_and_megahertz_and_a_drained_node_says_so(muster):
    muster.start(EVERYTHING, block("server", min_heartbeat_ttl="1s"))
    muster.run(job(task("t", shell("while :; do :; done"))))
    (allocation,) = muster.wait_for_allocations("job")
    cpu = muster.api.get(f"/v1/node/{allocation['NodeID']}")["NodeResources"]["Cpu"]
    mhz = cpu["CpuShares"] / cpu["TotalCpuCores"]

    def has_worked():
        scrape = Scrape(muster)
        assert scrape.value("nomad_client_allocs_cpu_total_ticks_count") > 0.2 * mhz
        assert 1 < scrape.value("nomad_client_allocs_cpu_total_percent") < 110
        return scrape

    scrape = wait_for(has_worked, interval=0.3)
    percent = scrape.value("nomad_client_allocs_cpu_total_percent")
    assert scrape.value("nomad_client_allocs_cpu_total_ticks") == pytest.approx(percent / 100 * mhz)
    muster.stop_job("job")
    muster.cli("node", "eligibility", "-disable", "-self")
    wait_for(
        lambda: Scrape(muster).value("nomad_client_uptime", node_scheduling_eligibility="ineligible"),
        interval=0.5,
    )


def test_the_settings_choose_what_is_published(muster):
    parent = job(task("t", shell("sleep 600")), kind="batch").replace(
        " group ", "parameterized {}\n group ", 1
    )
    muster.start()
    muster.run(parent)
    child = muster.api.post("/v1/job/job/dispatch", {})["DispatchedJobID"]
    muster.wait_for_allocations(child)

    def gauges():
        return json.loads(muster.cli("operator", "metrics").stdout)["Gauges"]

    names = {each["Name"] for each in gauges()}
    assert "nomad.client.allocated.cpu" in names
    assert not [name for name in names if re.match(r"nomad.client.(allocs|host|uptime)", name)]
    assert {each["Labels"]["host"] for each in gauges()} == {socket.gethostname()}
    assert {each["Labels"].get("job") for each in gauges()} == {None, "job", child}
    refusal = muster.cli("operator", "metrics", "-format=prometheus", check=False)
    assert refusal.returncode == 1 and "prometheus_metrics = true" in refusal.stderr
    assert muster.cli("operator", "metrics", "-pretty").stdout.count("\n") > 100

    def restart(**settings):
        assert muster.stop() == 0
        muster.start(block("telemetry", **PUBLISHED, **settings))

    rules = ["+nomad.nomad.job_summary", "-nomad.nomad.job_summary.l", "+muster.server", "-muster.server"]
    restart(
        use_node_name=True,
        filter_default=False,
        prefix_filter=rules,
        disable_dispatched_job_summary_metrics=True,
    )
    kept = {
        f"nomad.nomad.job_summary.{name}"
        for name in "queued starting running unknown complete failed".split()
    }
    assert {each["Name"] for each in gauges()} == kept
    assert {(each["Labels"]["host"], each["Labels"]["job"]) for each in gauges()} == {("muster", "job")}

    restart(disable_hostname=True, prefix_filter=["-nomad"])
    text = muster.cli("operator", "metrics", "-format=prometheus").stdout
    assert "\nmuster_server_leader 1\n" in text and "host=" not in text
    assert promtool("check", "metrics", stdin=text).returncode == 0

    wrong = block(
        "telemetry",
        statsd_address="nowhere",
        prefix_filter=["nomad"],
        collection_interval="1ms",
        circonus_api_app="a",
        circonus_check_id="b",
    )
    report = muster.cli("config", "validate", muster.write(wrong, "wrong-{}.hcl"), check=False).stderr
    assert 'statsd_address: "nowhere" is not a host and a port' in report
    assert 'write "+nomad" to allow' in report and "must be at least 10ms" in report
    assert report.count("warning: ") == 1 and "Circonus" in report


class Collector:
    """Keeps the lines that come to a socket of its own."""

    def __init__(self, kind, address, family=socket.AF_INET):
        self.lines = []
        self.socket = socket.socket(family, kind)
        self.socket.bind(address)
        if kind == socket.SOCK_STREAM:
            self.socket.listen()
        threading.Thread(
            target=self.read_stream if kind == socket.SOCK_STREAM else self.read_datagrams, daemon=True
        ).start()

    def read_stream(self):
        while True:
            for line in self.socket.accept()[0].makefile(encoding="utf-8"):
                self.lines.append(line.rstrip("\n"))

    def read_datagrams(self):
        while True:
            self.lines += self.socket.recv(1400).decode().splitlines()

    def matching(self, pattern):
        return [match for line in list(self.lines) if (match := re.fullmatch(pattern, line))]

    def total(self, pattern):
        return sum(float(match[1]) for match in self.matching(pattern))


def test_statsd_statsite_and_dogstatsd_are_sent_gauges_gains_and_timings(muster, app, tmp_path):
    statsd = Collector(socket.SOCK_DGRAM, ("127.0.0.1", 8125))
    datadog = Collector(socket.SOCK_DGRAM, str(tmp_path / "d"), socket.AF_UNIX)
    sinks = {
        "statsd_address": "localhost:8125",
        "statsite_address": "127.0.0.1:8126",
        "datadog_address": f"unix://{tmp_path}/d",
    }
    settings = block(
        "telemetry",
        **PUBLISHED,
        **sinks,
        datadog_tags=["team:shop"],
        collection_interval="300ms",
        use_node_name=True,
    )
    muster.start(settings, block("client", node_class=AWKWARD))
    muster.run(job(task("t", app.driver())))
    (allocation,) = muster.wait_for_allocations("job")
    muster.cli("alloc", "restart", allocation["ID"])
    app.wait_for("start", 2)

    # A collector that was away is told what it missed.
    wait_for(lambda: "statsite_address: metrics are being dropped" in muster.log)
    statsite = Collector(socket.SOCK_STREAM, ("127.0.0.1", 8126))
    restarts = {
        statsd: r"muster\.task\.restarts\.operator\.muster:(\d+)\|c",
        statsite: r"muster\.task\.restarts\.operator\.muster:(\d+)\|c",
        datadog: r"muster\.task\.restarts:(\d+)\|c\|#team:shop,cause:operator,host:muster",
    }

    def each_was_told_of_one():
        return all(collector.total(pattern) == 1 for collector, pattern in restarts.items())

    wait_for(each_was_told_of_one)
    stays(each_was_told_of_one, 1)
    allocated = f"nomad.client.allocs.cpu.allocated.job.group.{allocation['ID']}.t.default.muster:100|g"
    assert allocated in statsd.lines and allocated in statsite.lines
    assert datadog.matching(r'nomad.client.uptime:\d+\|g\|#.*,node_class:a_"b"_\\n_}_c__d_é_服务,.*')
    assert statsd.matching(r"muster.store.write_duration.server.muster:[\d.]+\|ms(\|@[\d.]+)?")
    for collector in restarts:
        count = len(collector.lines)
        assert len(collector.matching(r"[^:|]+:[\d.e+-]+\|(g|c|ms)(\|@[\d.]+)?(\|#[^|]+)?")) >= count

    # What an earlier agent has sent is not sent again.
    own_restarts = r"nomad\.client\.allocs\.restart\..*:(\d+)\|c"
    assert muster.stop() == 0
    muster.restart()
    rounds = statsd.lines.count(allocated)
    wait_for(lambda: statsd.lines.count(allocated) > rounds + 2)
    assert statsd.total(own_restarts) == 1


def test_a_keeper_that_hangs_costs_only_its_tasks_usage(muster, app):
    muster.start(EVERYTHING)
    muster.run(job(task("t", app.driver())))
    muster.wait_for_allocations("job")
    keeper = int(Path(f"/proc/{app.wait_for('start').pid}/stat").read_text().rpartition(")")[2].split()[1])
    os.kill(keeper, signal.SIGSTOP)
    scrape = Scrape(muster)
    os.kill(keeper, signal.SIGCONT)
    assert scrape.values("nomad_client_allocs_memory_rss") == []
    assert scrape.value("nomad_client_allocs_cpu_allocated") == 100
    assert "some tasks could not be measured within 7s" in muster.log
    wait_for(lambda: Scrape(muster).value("nomad_client_allocs_memory_rss") > 0)


def test_a_server_alone_lists_many_jobs_and_drops_readers_that_stall(muster):
    # The long name is on every line, so that an answer does not fit in a socket's buffers.
    long_name = f'name = "{"n" * 2000}"\n' + block("client", enabled=False)
    muster.start(long_name, block("telemetry", prometheus_metrics=True, use_node_name=True), wait=False)
    text = job(task("t", shell("true")), kind="batch").replace(" group ", "parameterized {}\n group ", 1)
    parsed = wait_for(lambda: muster.parse(text))
    for number in range(510):
        muster.submit(parsed | {"ID": f"job-{number}", "Name": f"job-{number}"})

    def begin_reading():
        connection = http.client.HTTPConnection("127.0.0.1", muster.port, timeout=60)
        connection.request("GET", "/v1/metrics?format=prometheus", headers={"Connection": "close"})
        return connection.getresponse()

    first, second, *rest = [begin_reading() for _ in range(9)]
    with pytest.raises((http.client.IncompleteRead, ConnectionError)):
        first.read()
    text = second.read().decode()
    listed = re.findall(r'^nomad_nomad_job_summary_queued\{job="job-(\d+)"', text, re.M)
    assert sorted(map(int, listed)) == list(range(510))
    assert re.search(r"^nomad_nomad_job_status_running\S* 510$", text, re.M) and "nomad_client" not in text
