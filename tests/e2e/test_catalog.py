"""The built-in catalog as a store: what it keeps, when it wakes watchers, and how agents share it."""

import time

import pytest

from harness import Api, Catalog, Muster, stays, wait_for

BUILTIN = 'catalog {\n  mode = "builtin"\n}\n'
REGISTER = "/v1/agent/service/register"


@pytest.fixture
def catalog(muster):
    muster.start(BUILTIN)
    return Catalog()


def register(api, name, number=1, status="passing", **more):
    check = {"CheckID": f"{name}-{number}", "TTL": "10m", "Status": status}
    api.put(REGISTER, {"ID": f"{name}-{number}", "Name": name, "Port": 8000 + number, "Check": check} | more)


def test_everything_survives_a_crash(muster, catalog):
    api = catalog.api
    register(api, "web", Tags=["a"])
    register(api, "web", 2)
    api.put("/v1/agent/service/maintenance/web-2?enable=true&reason=repairs")
    api.put("/v1/catalog/register", {"Node": "far", "Address": "10.1.1.1", "Service": {"Service": "db"}})
    session = api.put("/v1/session/create", {"TTL": "1h"})["ID"]
    assert api.put(f"/v1/kv/lock?acquire={session}&flags=7", bytes(range(256))) is True
    paths = ["health/service/web", "health/service/db", "health/state/any", "kv/?recurse", "session/list"]
    before = [api.succeed("GET", f"/v1/{path}") for path in paths]

    muster.restart()

    for path, old in zip(paths, before):
        new = api.succeed("GET", f"/v1/{path}")
        assert new.json() == old.json() and new.index >= old.index, path
        assert new.headers["X-Muster-Catalog"]
    assert api.succeed("GET", "/v1/kv/lock?raw").body == bytes(range(256))
    api.put("/v1/agent/check/fail/web-1")
    assert catalog.instances("web", passing=True) == []
