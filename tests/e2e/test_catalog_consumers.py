"""Real programs that were written for Consul, with only muster running. See docs/catalog-recipes.md."""

import json
import re
import socket
from pathlib import Path

import pytest
from builtin_catalog import BUILTIN, REGISTER, consul_cli, register, web_job

from harness import Api, Catalog, Process, Traefik, wait_for
from harness.catalog import Watcher
from harness.paths import PEERS, ROOT, Unavailable, find_program


def recipe(language):
    """The tests run the configurations that the documentation gives."""
    return re.search(f"```{language}\n(.*?)```", (ROOT / "docs/catalog-recipes.md").read_text(), re.DOTALL)[1]


@pytest.fixture
def catalog(muster):
    muster.start(BUILTIN)
    return Catalog()


def maintain(catalog, entry, enable=True):
    catalog.api.put(f"/v1/agent/service/maintenance/{entry['Service']['ID']}?enable={str(enable).lower()}")


def test_the_consul_command(catalog, tmp_path):
    definition = tmp_path / "db.hcl"
    definition.write_text(
        'service {\n name = "db"\n port = 5432\n tags = ["main"]\n check {\n ttl = "1h"\n }\n}'
    )
    consul_cli("services", "register", definition)
    consul_cli("services", "register", "-name=web", "-id=web-1", "-port=80", "-meta=env=prod")
    assert consul_cli("catalog", "services").split() == ["consul", "db", "web"]
    assert "main" in consul_cli("catalog", "services", "-tags", "-node=muster")
    assert "leader = true" in consul_cli("info")
    assert consul_cli("catalog", "datacenters") == "dc1\n"
    assert consul_cli("catalog", "nodes", "-service=db").splitlines()[1].split()[::2] == [
        "muster",
        "127.0.0.1",
    ]
    assert consul_cli("members").splitlines()[1].split()[:4] == [
        "muster",
        "127.0.0.1:4647",
        "alive",
        "server",
    ]

    consul_cli("maint", "-enable", "-service=web-1", "-reason=repairs")
    consul_cli("maint", "-enable", "-reason=moving")
    assert {"repairs", "moving"} <= set(consul_cli("maint").split())
    consul_cli("maint", "-disable")
    assert catalog.instances("web", passing=True) == []
    consul_cli("maint", "-disable", "-service=web-1")
    assert len(catalog.instances("web", passing=True)) == 1
    consul_cli("services", "deregister", definition)
    assert catalog.instances("db") == []

    consul_cli("kv", "put", "-flags=3", "app/a", "1")
    consul_cli("kv", "put", "-cas", "-modify-index=0", "app/a", "2", status=1)
    exported = consul_cli("kv", "export")
    consul_cli("kv", "delete", "-recurse", "app")
    consul_cli("kv", "get", "app/a", status=1)
    consul_cli("kv", "import", "-", stdin=exported)
    assert consul_cli("kv", "get", "-recurse") == "app/a:1\n"


def test_consul_watch_of_every_type(catalog):
    kinds = {
        "services": [],
        "nodes": [],
        "service": ["-service=web", "-tag=news", "-passingonly=true"],
        "checks": ["-state=passing"],
        "key": ["-key=app/news"],
        "keyprefix": ["-prefix=app/"],
    }
    watches = [
        Process(f"watch-{kind}", [find_program("consul"), "watch", f"-type={kind}", *flags, "cat"])
        for kind, flags in kinds.items()
    ]
    for watch in watches:
        watch.wait_until(lambda: watch.log)
        assert "news" not in watch.log
    register(catalog.api, "web", Tags=["news"])
    catalog.api.put("/v1/kv/app/news", "1")
    catalog.api.put("/v1/catalog/register", {"Node": "news", "Address": "10.1.1.1"})
    for watch in watches:
        watch.wait_until(lambda: "news" in watch.log)
        assert len(watch.log.splitlines()) == 2, watch.log


def test_consul_lock_admits_one_at_a_time(catalog, tmp_path):
    order = tmp_path / "order"

    def contend(name, *flags):
        wait = f"until [ -e {tmp_path}/{name} ]; do sleep 0.1; done"
        script = f"echo {name} >> {order}; {wait}; echo done >> {order}"
        return Process(name, [find_program("consul"), "lock", *flags, script])

    first = contend("first", "locks/job")
    wait_for(lambda: order.read_text() == "first\n")
    second = contend("second", "locks/job")
    wait_for(lambda: len(catalog.api.get("/v1/session/list")) == 2)
    (tmp_path / "first").touch()
    wait_for(lambda: "second" in order.read_text())
    (tmp_path / "second").touch()
    assert (first.wait(), second.wait()) == (0, 0)
    assert order.read_text().split() == ["first", "done", "second", "done"]

    assert consul_cli("lock", "-n=2", "locks/pool", "echo inside") == "inside\n"
    wait_for(lambda: catalog.api.get("/v1/session/list") == [] and catalog.api.get("/v1/kv/?keys") == [])


@pytest.mark.root
def test_dnsmasq_passes_the_domain_on(catalog, tmp_path):
    register(catalog.api, "web", Address="10.1.1.1")
    config = tmp_path / "dnsmasq.conf"
    config.write_text(recipe("dnsmasq") + "no-resolv\nstop-dns-rebind\n")
    Process("dnsmasq", [find_program("dnsmasq"), "--no-daemon", f"--conf-file={config}"])
    wait_for(lambda: socket.gethostbyname("web.service.consul") == "10.1.1.1")


def backends(admin):
    services = admin.get("/api/http/services")
    servers = [each["loadBalancer"]["servers"] for each in services if each["name"].startswith("web@")]
    return {int(server["url"].rsplit(":", 1)[1]) for found in servers for server in found}


@pytest.mark.parametrize(
    "provider, flags",
    [
        ("consulcatalog", []),
        ("consulcatalog", ["--providers.consulcatalog.watch=true"]),
        ("nomad", []),
    ],
    ids=["polling", "watching", "nomad"],
)
def test_traefik_routes_to_healthy_instances(muster, catalog, app, provider, flags):
    api_flags = ["--api.insecure=true", "--entrypoints.traefik.address=127.0.0.1:8080"]
    traefik = Traefik(provider, f"--providers.{provider}.exposedbydefault=false", *api_flags, *flags)
    admin = Api("http://127.0.0.1:8080")
    job = {"provider": "nomad" if provider == "nomad" else "consul"}
    muster.run(web_job(app, tags='["traefik.enable=true"]', **job))
    first, second = catalog.wait_for_instances("web", 2)
    wait_for(lambda: backends(admin) == {first["Service"]["Port"], second["Service"]["Port"]})
    assert traefik.get("web").status == 200

    maintain(catalog, first)
    wait_for(lambda: backends(admin) == {second["Service"]["Port"]})
    muster.run(
        web_job(app, tags='["traefik.enable=true", "traefik.http.routers.web.rule=Host(`new`)"]', **job)
    )
    wait_for(lambda: traefik.get("new").status == 200)


def test_haproxy_fills_its_servers_from_srv_records(muster, catalog, app, tmp_path):
    muster.run(web_job(app, count=12))  # More than a plain datagram holds.
    entries = catalog.wait_for_instances("web", 12)
    config = tmp_path / "haproxy.cfg"
    config.write_text(
        recipe("haproxy") + "\nlisten stats\n  bind 127.0.0.1:8080\n  stats uri /\n  stats show-legends\n"
    )
    Process("haproxy", [find_program("haproxy"), "-db", "-f", config])

    def ports():
        rows = Api("http://127.0.0.1:8080").succeed("GET", "/;csv").text.splitlines()
        return {
            int(re.search(r"127.0.0.1:(\d+)", row)[1])
            for row in rows
            if re.match(r"web,web\d.*,no check,", row)
        }

    wait_for(lambda: ports() == {entry["Service"]["Port"] for entry in entries}, "12 servers")
    assert Api("http://127.0.0.1:8000").request("GET", "/").status == 200
    maintain(catalog, entries[0])
    wait_for(lambda: ports() == {entry["Service"]["Port"] for entry in entries[1:]}, "11 servers")


def find_prometheus():
    program = PEERS / "prometheus" if (PEERS / "prometheus").exists() else Path(find_program("prometheus"))
    if b"discovery/consul" not in program.read_bytes():
        raise Unavailable(f"{program} was built without consul_sd_configs, as Debian's is: see `make deps`")
    return program


def test_prometheus_discovers_its_targets(catalog, tmp_path):
    register(catalog.api, "web", Tags=["metrics"], Meta={"team": "shop"})
    register(catalog.api, "db")
    config = tmp_path / "prometheus.yml"
    config.write_text(recipe("yaml"))
    flags = [
        f"--config.file={config}",
        f"--storage.tsdb.path={tmp_path}/data",
        "--web.listen-address=127.0.0.1:9090",
    ]
    Process("prometheus", [find_prometheus(), *flags])

    def targets():
        found = Api("http://127.0.0.1:9090").get("/api/v1/targets")["data"]["activeTargets"]
        return {each["labels"]["instance"]: each["discoveredLabels"] | each["labels"] for each in found}

    labels = wait_for(targets)["127.0.0.1:8001"]
    assert (labels["job"], labels["__meta_consul_service_metadata_team"]) == ("web", "shop")
    assert (labels["__meta_consul_dc"], labels["__meta_consul_health"]) == ("dc1", "passing")
    register(catalog.api, "web", 2, Tags=["metrics"])
    catalog.api.put("/v1/agent/service/deregister/web-1")
    wait_for(lambda: list(targets()) == ["127.0.0.1:8002"])


def test_the_requests_of_fabio(muster, catalog, app):
    api = catalog.api
    assert api.get("/v1/agent/self")["Config"]["Datacenter"] == "dc1"
    Process("fabio", [app.path, "--port", "9998"])
    checks = [
        {"CheckID": "fabio-ttl", "TTL": "15s", "DeregisterCriticalServiceAfter": "1m0s"},
        {"HTTP": "http://127.0.0.1:9998/health", "Interval": "1s", "Timeout": "3s", "TLSSkipVerify": False},
    ]
    own = {"ID": "fabio-host-9998", "Name": "fabio", "Address": "127.0.0.1", "Port": 9998}
    api.put(REGISTER, own | {"Check": None, "Checks": checks})
    assert own["ID"] in api.get("/v1/agent/services")
    api.put("/v1/agent/check/update/fabio-ttl", {"Status": "passing", "Output": ""})
    catalog.wait_for_instances("fabio", 1)

    for path in ("/v1/kv/fabio/config?consistent=&recurse=", "/v1/kv/fabio/noroute.html?consistent="):
        absent = api.request("GET", path)
        assert absent.status == 404
        assert api.request("GET", f"{path}&index={absent.index}&wait=100ms").index == absent.index

    health = Watcher(api, "/v1/health/state/any?consistent=")

    def routes():
        """fabio takes the tags from the checks, and the addresses from the catalog."""
        checks = [each for each in health.answers[-1].entries if each["ServiceName"] == "web"]
        tags = {
            (each["Node"], each["ServiceID"]): each["ServiceTags"]
            for each in checks
            if each["Status"] == "passing"
        }
        return [
            (tags[each["Node"], each["ServiceID"]], each["ServiceTags"], each["ServiceAddress"])
            for each in api.get("/v1/catalog/service/web?consistent=")
        ]

    for tags in (["urlprefix-/old"], ["urlprefix-/new"]):
        muster.run(web_job(app, count=1, tags=json.dumps(tags)))
        wait_for(lambda: routes() == [(tags, tags, "127.0.0.1")], f"a route for {tags}")

    # Consul itself would leave the old tags on a check that the request does not repeat.
    api.put(REGISTER, own | {"Tags": ["edited"]})
    assert [each["ServiceTags"] for each in api.get("/v1/health/checks/fabio")] == [["edited"]] * 2
