"""The built-in catalog as a store: what it keeps, when it wakes watchers, and how agents share it."""

import json
import os
import socket
import sys
import time
from pathlib import Path

import pytest
from builtin_catalog import BUILTIN, REGISTER, answers, consul_cli, register, start_second_node, web_job

from harness import Catalog, Process, stays, wait_for
from harness.catalog import Watcher
from harness.certificates import Authority
from harness.paths import find_program


@pytest.fixture
def catalog(muster):
    muster.start(BUILTIN)
    return Catalog()


def status_of(api, check):
    return api.get("/v1/agent/checks")[check]["Status"]


def test_everything_survives_a_crash(muster, catalog):
    api = catalog.api
    register(api, "web", Tags=["a"])
    register(api, "web", 2)
    api.put("/v1/agent/service/maintenance/web-2?enable=true&reason=repairs")
    api.put("/v1/catalog/register", {"Node": "far", "Address": "10.1.1.1", "Service": {"Service": "db"}})
    as_in_a_file = {"proxy": {"upstreams": [{"destination_name": "db", "local_bind_port": 9}]}}
    register(api, "meshed", connect={"sidecar_service": as_in_a_file})
    assert api.get("/v1/agent/service/meshed-1-sidecar-proxy")["Proxy"]["Upstreams"][0]["LocalBindPort"] == 9
    api.put("/v1/agent/service/deregister/meshed-1")
    gone = api.succeed("GET", "/v1/health/service/meshed").index
    session = api.put("/v1/session/create", {"TTL": "1h"})["ID"]
    assert api.put(f"/v1/kv/lock?acquire={session}&flags=7", bytes(range(256))) is True
    paths = ["health/service/web", "health/service/db", "health/state/any", "kv/?recurse", "session/list"]
    before = [api.succeed("GET", f"/v1/{path}") for path in paths]

    muster.restart()

    for path, old in zip(paths, before):
        new = api.succeed("GET", f"/v1/{path}")
        assert new.json() == old.json() and new.index >= old.index, path
        assert new.headers["X-Muster-Catalog"]
    assert api.succeed("GET", "/v1/health/service/meshed").index >= gone
    assert api.succeed("GET", "/v1/kv/lock?raw").body == bytes(range(256))
    api.put("/v1/agent/check/fail/web-1")
    assert catalog.instances("web", passing=True) == []


def test_a_watcher_wakes_only_when_its_own_answer_changes(muster, catalog):
    api = catalog.api
    register(api, "web", Tags=["a"])
    register(api, "web", 2, "critical", Tags=["a"])
    api.put("/v1/kv/app/one", "1")
    paths = {
        "passing": "/v1/health/service/web?passing",
        "listed": "/v1/catalog/service/web?",
        "names": "/v1/catalog/services?",
        "absent": "/v1/health/service/later?",
        "filtered": "/v1/health/state/any?filter=ServiceID==later-1",
        "keys": "/v1/kv/app/o?keys",
    }
    watchers = {name: Watcher(api, path) for name, path in paths.items()}
    watchers["nomad"] = Watcher(muster.api, "/v1/service/web?")
    expected = dict.fromkeys(watchers, 1)

    def wakes(*names):
        for name in names:
            expected[name] += 1
        wait_for(lambda: all(len(watchers[name].answers) >= expected[name] for name in names), f"{names}")
        stays(lambda: {name: len(each.answers) for name, each in watchers.items()} == expected, 0.3)

    register(api, "web", Tags=["a"])
    api.put("/v1/agent/check/fail/web-2?note=another+reason")
    api.put("/v1/kv/app/one", "2")
    api.put("/v1/kv/app/two", "2")
    wakes()
    api.put("/v1/agent/check/pass/web-2")
    wakes("passing", "nomad")
    register(api, "web", 2, Tags=["b"])
    wakes("passing", "nomad", "listed", "names")
    register(api, "later")
    wakes("names", "absent", "filtered")
    api.put("/v1/kv/app/other", "")
    wakes("keys")
    api.put("/v1/agent/service/deregister/later-1")
    wakes("names", "absent", "filtered")
    for watcher in watchers.values():
        indexes = [answer.index for answer in watcher.answers]
        assert indexes == sorted(set(indexes))


def test_a_watcher_that_hangs_up_leaves_nothing_behind(muster, catalog):
    def descriptors():
        return len(os.listdir(f"/proc/{muster.process.pid}/fd"))

    index = catalog.api.succeed("GET", "/v1/health/service/web").index
    at_rest = descriptors()
    clients = [socket.create_connection(("127.0.0.1", 8500)) for _ in range(300)]
    for number, client in enumerate(clients):
        client.sendall(
            f"GET /v1/health/service/web?index={index}&tag={number % 50} HTTP/1.0\r\n\r\n".encode()
        )
    wait_for(lambda: descriptors() > at_rest + 290, "the queries to be held")
    for client in clients:
        client.close()
    wait_for(lambda: descriptors() <= at_rest, "the connections to be closed")
    register(catalog.api, "web", Tags=["1"])
    assert len(catalog.api.get(f"/v1/health/service/web?index={index}&tag=1")) == 1


def test_outside_checks_are_run_and_carry_on_after_a_restart(muster, catalog, app, tmp_path):
    api = catalog.api
    server = Process("app", [app.path, "--log", app.log_path, "--log-requests", "--port", "9000"])
    checks = [
        {"CheckID": "http", "HTTP": "http://localhost:9000/ready?x=1", "Interval": "1s"},
        {"CheckID": "tcp", "TCP": "127.0.0.1:9000", "Interval": "1s", "FailuresBeforeCritical": 2},
    ]
    api.put(REGISTER, {"Name": "web", "Port": 9000, "Checks": checks})
    api.put(REGISTER, {"Name": "front", "Check": {"CheckID": "alias", "AliasService": "web"}})
    catalog.wait_for_instances("front", 1)
    assert "/ready?x=1" in app.wait_for("request").detail

    muster.restart()
    assert len(catalog.instances("front", passing=True)) == 1
    server.kill()
    wait_for(lambda: {status_of(api, name) for name in ("http", "tcp", "alias")} == {"critical"})
    assert "connect to 127.0.0.1:9000" in api.get("/v1/agent/checks")["tcp"]["Output"]

    api.put("/v1/agent/check/register", {"Name": "beat", "TTL": "2s"})
    api.put("/v1/agent/check/pass/beat?note=%e9t%e9+fine")
    wait_for(lambda: status_of(api, "beat") == "critical", "the TTL to expire")
    assert api.get("/v1/agent/checks")["beat"]["Output"].startswith("TTL expired")
    assert api.get("/v1/agent/checks")["beat"]["Output"].endswith("fine"), "a note that is not UTF-8 is kept"

    certificate, key = Authority().issue("web")
    grpc_health = [sys.executable, Path(__file__).with_name("grpc_health.py")]
    Process("grpc", [*grpc_health, "9001", tmp_path / "fail"])
    Process("grpcs", [*grpc_health, "9002", tmp_path / "fail", certificate, key])
    Process(
        "https",
        [find_program("openssl"), "s_server", "-www", "-accept", "9003", "-cert", certificate, "-key", key],
    )
    trusting = {"TLSSkipVerify": True}
    kinds = [
        (
            {"HTTP": "http://127.0.0.1:9004", "Timeout": "1h"},
            "critical",
            "",
        ),  # It hangs, and delays no other.
        ({"GRPC": "127.0.0.1:9001/app"}, "passing", "success"),
        ({"GRPC": "127.0.0.1:9001/other"}, "critical", "NOT_SERVING"),
        ({"GRPC": "localhost:9002", "GRPCUseTLS": True} | trusting, "passing", "success"),
        ({"GRPC": "localhost:9002", "GRPCUseTLS": True}, "critical", "TLS with localhost:9002"),
        ({"HTTP": "https://127.0.0.1:9003"} | trusting, "passing", "200"),
        ({"HTTP": "https://127.0.0.1:9003"}, "critical", "TLS with 127.0.0.1:9003"),
    ]

    def shows_each():
        listed = api.get("/v1/agent/checks")
        for number, (_, status, output) in enumerate(kinds, 1):
            found = listed[f"service:kinds:{number}"]
            assert found["Status"] == status and output in found["Output"], found
        return True

    with socket.create_server(("127.0.0.1", 9004)):
        for port in (9001, 9002, 9003):  # A later failure would keep the first one's output.
            wait_for(lambda port=port: socket.create_connection(("127.0.0.1", port))).close()
        api.put(REGISTER, {"Name": "kinds", "Checks": [check | {"Interval": "1s"} for check, _, _ in kinds]})
        wait_for(shows_each, "HTTPS and gRPC results")


def test_what_is_not_kept_alive_goes(catalog):
    """Both take as long as in Consul, so they share the wait."""
    api = catalog.api
    began = time.monotonic()
    for name, status in (("dead", "critical"), ("alive", "passing")):
        check = {"TTL": "10m", "Status": status, "DeregisterCriticalServiceAfter": "1s"}
        api.put(REGISTER, {"Name": name, "Check": check})
    forgotten, renewed = (api.put("/v1/session/create", {"TTL": "10s"})["ID"] for _ in range(2))
    assert api.put(f"/v1/kv/lock?acquire={forgotten}") is True

    def renewing(condition):
        api.put(f"/v1/session/renew/{renewed}")
        return condition

    wait_for(lambda: renewing("Session" not in api.get("/v1/kv/lock")[0]), "the lock's release", interval=1)
    assert time.monotonic() - began >= 20
    assert api.put(f"/v1/kv/lock?acquire={renewed}") is False, "within the lock delay"
    wait_for(lambda: renewing(api.put(f"/v1/kv/lock?acquire={renewed}")), "the lock", interval=1)
    wait_for(lambda: renewing(not catalog.instances("dead")), "the deregistration", timeout=90, interval=1)
    assert time.monotonic() - began >= 60
    assert len(catalog.instances("alive")) == 1


def test_a_jobs_services_can_be_put_in_maintenance_but_not_changed(muster, catalog, app):
    api = catalog.api
    muster.run(web_job(app))
    first, second = (entry["Service"] for entry in catalog.wait_for_instances("web", 2))
    check = catalog.instances("web")[0]["Checks"][1]["CheckID"]
    for path, body in [
        (f"/v1/agent/service/deregister/{first['ID']}", None),
        (f"/v1/agent/check/deregister/{check}", None),
        (REGISTER, {"ID": first["ID"], "Name": "web"}),
        ("/v1/catalog/deregister", {"Node": "muster", "ServiceID": first["ID"]}),
    ]:
        reply = api.request("PUT", path, body)
        assert (reply.status, 'belongs to job "web"' in reply.text) == (409, True), path

    watch = Process("watch", [muster.program, "service", "watch", "web"])
    wait_for(lambda: watch.log.count("passing") == 2)
    api.put(f"/v1/agent/service/maintenance/{first['ID']}?enable=true&reason=repairs")
    assert [row["Port"] for row in muster.api.get("/v1/service/web")] == [second["Port"]]
    everything = muster.api.get("/v1/service/web?all=true")
    assert everything == muster.api.get("/v1/job/web/services") and len(everything) == 2
    assert muster.api.get(f"/v1/allocation/{everything[0]['AllocID']}/services") == everything[:1]
    assert len(muster.api.get("/v1/service/web?all=true&choose=1|key")) == 1
    page = muster.api.succeed("GET", "/v1/service/web?all=true&per_page=1")
    rest = muster.api.get(f"/v1/service/web?all=true&next_token={page.headers['X-Nomad-NextToken']}")
    assert page.json() + rest == everything

    assert muster.cli("service", "list").stdout.splitlines()[1].split() == ["web", "[v1]", "1", "0", "1"]
    rows = [line.split() for line in muster.cli("service", "info", "web").stdout.splitlines()[1:]]
    assert {(row[1], row[-1]) for row in rows} == {
        (f"127.0.0.1:{first['Port']}", "critical"),
        (f"127.0.0.1:{second['Port']}", "passing"),
    }
    wait_for(lambda: f"critical  127.0.0.1:{first['Port']}  [v1]  repairs" in watch.log)
    muster.stop_job("web")
    wait_for(lambda: watch.log.count("removed") == 2)


def test_kv_commands_read_and_write_consuls_exports(muster, catalog):
    muster.cli("kv", "put", "app/na me?#%/é", "-", stdin="two\nlines")
    muster.cli("kv", "put", "-base64", f"-flags={2**64 - 1}", "app/bytes", "AP8A")
    muster.cli("kv", "put", "app/empty")
    assert muster.cli("kv", "get", "app/na me?#%/é").stdout == "two\nlines\n"
    assert muster.cli("kv", "list", "-separator=/", "app/").stdout == "app/bytes\napp/empty\napp/na me?#%/\n"
    for command in (
        ["get", "-keys"],
        ["get", "-detailed", "-base64", "app/bytes"],
        ["get", "-recurse", "app/e"],
    ):
        assert muster.cli("kv", *command).stdout == consul_cli("kv", *command)
    exported = consul_cli("kv", "export")
    assert json.loads(muster.cli("kv", "export").stdout) == json.loads(exported)

    muster.cli("kv", "delete", "-recurse", "app/")
    missing = muster.cli("kv", "get", "app/empty", check=False)
    assert (missing.returncode, "No key exists at: app/empty" in missing.stderr) == (1, True)
    broken = muster.cli("kv", "import", "-", stdin=exported.replace("AP8A", "?"), check=False)
    assert "line" in broken.stderr and muster.cli("kv", "list").stdout == ""
    too_long = json.dumps([{"key": "first"}, {"key": "k" * 5000}])
    refused = muster.cli("kv", "import", "-", stdin=too_long, check=False)
    assert "item 2 is past the limit" in refused.stderr and muster.cli("kv", "list").stdout == ""
    saved_on_windows = muster.directory / "export.json"
    saved_on_windows.write_bytes(exported.replace("\n", "\r\n").encode("utf-16"))
    muster.cli("kv", "import", f"@{saved_on_windows}")
    assert consul_cli("kv", "export") == exported
    assert muster.cli("kv", "put", "-cas", "-modify-index=0", "app/empty", "x", check=False).returncode == 1
    assert catalog.api.get("/v1/kv/?keys&seperator=/") == ["app/"]

    holder, other = (f"-session={catalog.api.put('/v1/session/create', {})['ID']}" for _ in range(2))
    assert (
        muster.cli("kv", "put", "-acquire", holder, "lock/a", "-5").stdout
        == "Success! Lock acquired on: lock/a\n"
    )
    for flag, cause in (("-acquire", "another session holds it"), ("-release", "does not hold it")):
        assert cause in muster.cli("kv", "put", flag, other, "lock/a", check=False).stderr
    muster.cli("kv", "put", "lock/b", "2")
    detailed = "kv", "get", "-recurse", "-detailed", "lock/"
    assert muster.cli(*detailed).stdout == consul_cli(*detailed)
    assert muster.cli("kv", "get", "lock/a").stdout == "-5\n"
    muster.cli("kv", "put", "-release", holder, "lock/a")
    assert "Session" not in catalog.api.get("/v1/kv/lock/a")[0]


def test_bad_requests_get_an_error_and_change_nothing(catalog):
    api = catalog.api
    for method, path, body, status, text in [
        ("PUT", REGISTER, '{"Name": "a", ', 400, "line 1"),
        ("PUT", REGISTER, "[" * 10000, 400, "Request decode failed"),
        ("PUT", REGISTER, {"Name": "a", "Prot": 1}, 400, "Prot"),
        (
            "PUT",
            REGISTER,
            {"Name": "a", "Check": {"Args": ["true"], "Interval": "1s"}},
            500,
            "Scripts are disabled",
        ),
        (
            "PUT",
            REGISTER,
            {"Name": "a", "Check": {"HTTP": "file:///x", "Interval": "1s"}},
            400,
            "Invalid check",
        ),
        ("PUT", REGISTER, {"Name": "consul"}, 409, "muster's own"),
        ("PUT", "/v1/kv/big", b"x" * (512 * 1024 + 1), 413, "524288"),
        ("PUT", "/v1/kv/%ff", "x", 400, "UTF-8"),
        ("GET", "/v1/catalog/nodes?filter=Adress==x", None, 500, 'did you mean "Address"'),
        ("GET", "/v1/catalog/nodes?filter=" + "(" * 200, None, 500, "128"),
        ("GET", "/v1/catalog/nodes?index=soon", None, 400, "index"),
        ("PUT", "/v1/txn", "[]", 501, "does not serve /v1/txn"),
        ("GET", "/v1/event/list", None, 501, "does not serve"),
    ]:
        reply = api.request(method, path, body)
        assert (reply.status, text in reply.text) == (status, True), (path, reply.text)
        assert reply.headers["X-Muster-Catalog"]
    assert api.request("PUT", "/v1/kv/a", "x", {"Origin": "https://example.com"}).status == 403
    assert api.request("GET", "/v1/kv/a", headers={"Host": "example.com"}).status == 403
    assert api.get("/v1/agent/services") == {} and api.get("/v1/kv/?keys") == []


def test_a_real_consul_on_the_port_stops_the_start(muster, consul):
    muster.start(wait=False)
    assert muster.process.wait() == 1
    assert "add `consul {}`" in muster.log


def test_every_node_answers_for_the_cluster_also_while_the_server_is_away(muster, catalog):
    register(catalog.api, "web")
    large = [bytes([number]) * 400_000 for number in range(5)]  # The first copy takes several pages.
    for number, value in enumerate(large):
        catalog.api.put(f"/v1/kv/large/{number}", value)
    _, second = start_second_node()
    assert [second.api.succeed("GET", f"/v1/kv/large/{number}?raw").body for number in range(5)] == large

    for number in range(20):
        second.api.put("/v1/kv/own", str(number))
        assert second.api.get("/v1/kv/own?raw") == number
        catalog.api.put("/v1/kv/other", str(number))
        assert second.api.get("/v1/kv/other?raw&consistent") == number
    register(second.api, "web", 2, Check={"CheckID": "beat", "TTL": "10m", "Status": "passing"})
    assert list(second.api.get("/v1/agent/services")) == ["web-2"]
    assert [entry["Node"]["Node"] for entry in catalog.instances("web")] == ["muster", "second"]
    assert second.api.request("PUT", "/v1/session/renew/none").status == 404

    watcher = second.watch("web")
    muster.kill()
    wait_for(lambda: second.api.get("/v1/status/leader") == "")
    stale = second.api.succeed("GET", "/v1/health/service/web?passing")
    assert (len(stale.json()), stale.headers["X-Consul-KnownLeader"]) == (2, "false")
    assert len(answers("web.service.consul", "SRV", port=8601)) == 2
    refused = second.api.request("PUT", "/v1/agent/check/fail/beat")
    assert (refused.status, "no server" in refused.text) == (500, True)

    muster.restart()
    watcher.wait_for(1)  # The result that the server missed is reported unasked.
    assert [len(answer.entries) for answer in watcher.answers] == [2, 1]
    catalog.api.delete("/v1/kv/large?recurse")
    wait_for(lambda: second.api.get("/v1/kv/?keys") == ["other", "own"])


def test_a_lost_node_fails_its_services_and_sessions(muster):
    muster.start(BUILTIN, 'server {\n min_heartbeat_ttl = "2s"\n heartbeat_grace = "4s"\n}')
    catalog = Catalog()
    node, second = start_second_node()
    register(second.api, "web")
    session = second.api.put("/v1/session/create", {"Behavior": "delete"})["ID"]
    assert second.api.put(f"/v1/kv/leader?acquire={session}") is True

    node.kill()
    catalog.wait_for_instances("web", 0)
    assert catalog.api.request("GET", "/v1/kv/leader").status == 404
    assert "failed" in consul_cli("members").splitlines()[2]
    node.restart(wait=False)
    catalog.wait_for_instances("web", 1)


def test_others_may_set_the_tags_of_a_job_that_allows_it(muster, catalog, app):
    def job(version):
        settings = f'["v1"]\n enable_tag_override = true\n meta {{\n version = "{version}"\n }}'
        return web_job(app, count=1, tags=settings)

    muster.run(job("1"))
    catalog.wait_for_instances("web", 1)
    (service,) = catalog.api.get("/v1/catalog/node/muster?filter=Service==web")["Services"].values()
    edited = {"Node": "muster", "SkipNodeUpdate": True, "Service": service | {"Tags": ["primary"]}}
    catalog.api.put("/v1/catalog/register", edited)
    muster.run(job("2"))
    wait_for(lambda: catalog.instances("web")[0]["Service"]["Meta"]["version"] == "2")
    assert catalog.instances("web")[0]["Service"]["Tags"] == ["primary"]
