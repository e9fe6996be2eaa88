"""The same seeded operations on real Consul and on the built-in catalog must give the same answers."""

import difflib
import json
import pprint
import random
from urllib.parse import quote

import pytest
from builtin_catalog import BUILTIN

from harness import Api, Consul, wait_for

# Every way in which muster's answers differ on purpose. docs/compatibility.md lists them too.
DIFFERENCES = []


def difference(rewrite):
    """`rewrite` makes an object of either side's answer into what both have in common."""
    DIFFERENCES.append(rewrite)
    return rewrite


@difference
def servers_have_musters_port_and_meta(item):
    if item.get("Service") == "consul":
        item.update(Port=None, Meta=None)
    if item.get("ServiceName") == "consul":
        item.update(ServicePort=None, ServiceMeta=None)


@difference
def a_plain_write_keeps_a_keys_lock_index(item):
    if "LockIndex" in item:
        del item["LockIndex"]


@difference
def output_reaches_the_catalog_at_once(item):
    """Consul holds it back for minutes unless the status changes too, but not from its agent's own list."""
    if "Output" in item and not item.get("_path", "").startswith("agent/checks"):
        del item["Output"]


@difference
def agent_health_shows_checks_as_every_other_route_does(item):
    if "CheckID" in item and item["_path"].startswith("agent/health"):
        item.update(Definition=None, Type=None, ServiceTags=item["ServiceTags"] or [])


NAMES = ["web", "db", "Cache"]
IDS = {"web-1": "web", "web-2": "web", "db/1 é": "db", "cache": "Cache"}
TAGS = ["a", "b", "Blue", "urlprefix-/x"]
KEYS = ["a", "a/", "a/b", "a/b/c", "a/bc", "ab", "z z/é"]
STATUSES = ["passing", "passing", "warning", "critical"]

FILTERS = {
    "health/service/web": [
        'Service.Meta.env == "prod"',
        "Service.Meta.env != prod",
        '"a" in Service.Tags and not Service.Port == 80',
        "Service.Tags is empty or env not in Service.Meta",
        "Checks.Status == critical",
        "Checks.Status != passing",
        'not (Node.Node matches "^far" or Service.Address == `10.0.0.1`)',
        "Service.Weights.Passing == 5",
    ],
    "catalog/service/db": ['ServiceTags contains "b"', 'ServiceMeta["env"] == dev', "NodeMeta is not empty"],
    "health/state/any": ['ServiceName != "" and Status == passing', 'CheckID not matches "^service"'],
    "catalog/nodes": ["Meta.rack == a", "TaggedAddresses is empty", "Nonsense == 1", "Node =="],
    "agent/services": ["Port == 81", "Meta is empty", "EnableTagOverride == false", "Port == many"],
    "agent/checks": ["Status == warning", "Blue in ServiceTags"],
    "catalog/node/muster": ["Service == web"],
}

READS = [
    *("catalog/" + rest for rest in ("services", "nodes", "datacenters", "nodes?node-meta=rack:a")),
    "catalog/services?node-meta=rack:a",
    *(
        f"{route}/{name}"
        for route in ("catalog/service", "health/service", "health/checks")
        for name in NAMES
    ),
    *(f"{route}/db" for route in ("catalog/connect", "health/connect")),
    *(
        "health/service/" + rest
        for rest in ("WEB?passing", "web?tag=blue&tag=a", "cache?passing=false", "consul")
    ),
    *(
        "health/service/web?" + rest
        for rest in ("stale", "consistent", "pretty", "dc=dc1", "dc=dc9", "passing=x")
    ),
    *(f"health/state/{state}" for state in ("any", "passing", "warning", "critical", "")),
    *(
        f"{route}/{node}"
        for route in ("catalog/node", "catalog/node-services", "health/node", "session/node")
        for node in ("muster", "far")
    ),
    *("agent/" + rest for rest in ("services", "checks", "health/service/name/web")),
    *(f"agent/{route}/{quote(each)}" for route in ("service", "health/service/id") for each in IDS),
    *(f"kv/{quote(key)}{query}" for key in KEYS for query in ("", "?recurse")),
    *(
        "kv/" + rest
        for rest in ("?keys", "?recurse", "a?keys&separator=/", "a/?keys&separator=/", "a/b?raw", "")
    ),
    "session/list",
    *(f"{path}?filter={quote(each)}" for path, filters in FILTERS.items() for each in filters),
]


class Side:
    def __init__(self, api):
        self.api = api
        self.sessions = []

    def write(self, method, path, body=None):
        """In a path, {session0} is the first session that was made, and {index} the key's ModifyIndex."""
        if "{index}" in path:
            found = self.api.request("GET", "/v1/" + path.split("?")[0])
            path = path.replace("{index}", str(found.json()[0]["ModifyIndex"] if found.status == 200 else 0))
        path = path.format(**{f"session{number}": each for number, each in enumerate(self.sessions)})
        reply = self.api.request(method, f"/v1/{path}", body)
        if path == "session/create" and reply.status == 200:
            self.sessions.append(reply.json()["ID"])
        return self.outcome(reply, path)

    def read(self, path):
        return self.outcome(self.api.request("GET", f"/v1/{path}"), path)

    def outcome(self, reply, path):
        """The wording of an error is not compared."""
        if "json" in (reply.headers["Content-Type"] or ""):
            return reply.status, self.normal(reply.json(), path)
        return reply.status, reply.body if reply.status == 200 else None

    def normal(self, value, path, key=None):
        if isinstance(value, list):
            items = [self.normal(item, path) for item in value]
            is_ordered = key in ("Tags", "ServiceTags") or path.startswith("kv/")
            return items if is_ordered else sorted(items, key=lambda item: json.dumps(item, sort_keys=True))
        if not isinstance(value, dict):
            return self.sessions.index(value) if value in self.sessions else value
        item = {name: self.normal(member, path, name) for name, member in value.items()} | {"_path": path}
        for name in {"CreateIndex", "ModifyIndex", "ContentHash"} & item.keys():
            item[name] = None
        if item.get("Node") == "muster" and "Datacenter" in item:
            item["ID"] = None
        for rewrite in DIFFERENCES:
            rewrite(item)
        del item["_path"]
        return item


class Operations:
    """Each method returns the arguments of Side.write."""

    def __init__(self, seed):
        self.chance = random.Random(seed)
        self.pick = self.chance.choice
        self.session_count = 0

    def some(self, **fields):
        return {name: value for name, value in fields.items() if self.chance.random() < 0.5}

    def description(self):
        return self.some(
            Tags=self.chance.sample(TAGS, self.chance.randrange(4)),
            Meta={"env": self.pick(["prod", "dev"])},
            Address=self.pick(["10.0.0.1", "fd00::1", "host.example.com"]),
            Port=self.pick([80, 81]),
            Weights={"Passing": 5, "Warning": self.pick([0, 1])},
        )

    def check_id(self):
        return self.pick([*(f"service:{each}" for each in IDS), "extra", "on-node"])

    def register(self):
        service = self.pick(list(IDS))
        check = {"TTL": "1h", "Status": self.pick(STATUSES), **self.some(Notes="a note", Name="beat")}
        body = {"ID": service, "Name": IDS[service], "Check": check, **self.description()}
        if IDS[service] == "db":
            body |= self.some(
                Connect={"Native": True}, TaggedAddresses={"wan": {"Address": "1.2.3.4", "Port": 1}}
            )
        # Consul leaves stale tags on any check that the request does not repeat, so this drops those.
        return "PUT", "agent/service/register?replace-existing-checks", body

    def register_badly(self):
        faults = [
            {"Name": ""},
            {"Prot": 1},
            {"Meta": {"a.b": ""}},
            {"Weights": {}},
            {"Check": {"TCP": "a:1"}},
        ]
        return "PUT", "agent/service/register", {"Name": "web"} | self.pick(faults)

    def deregister(self):
        return "PUT", f"agent/service/deregister/{quote(self.pick(list(IDS)))}"

    def register_check(self):
        check = self.pick([{"Name": "extra", "ServiceID": "web-1"}, {"Name": "on-node"}])
        return "PUT", "agent/check/register", check | {"TTL": "1h", "Status": self.pick(STATUSES)}

    def deregister_check(self):
        return "PUT", f"agent/check/deregister/{quote(self.check_id())}"

    def report(self):
        return (
            "PUT",
            f"agent/check/{self.pick(['pass', 'pass', 'warn', 'fail'])}/{quote(self.check_id())}?note=n",
        )

    def update(self):
        body = {"Status": self.pick([*STATUSES, "bad"]), "Output": self.pick(["", "é\n"])}
        return "PUT", f"agent/check/update/{quote(self.check_id())}", body

    def maintain(self):
        target = self.pick(["maintenance", *(f"service/maintenance/{quote(each)}" for each in IDS)])
        return "PUT", f"agent/{target}?enable={self.pick(['true', 'false', 'false', 'true&reason=why'])}"

    def register_far(self):
        name = self.pick(NAMES[:2])
        service = {"ID": f"far-{name}", "Service": name, **self.description()}
        check = {
            "CheckID": f"far-{name}",
            "Name": "n",
            "ServiceID": service["ID"],
            "Status": self.pick(STATUSES),
        }
        node = {
            "Node": "far",
            "Address": self.pick(["10.1.1.1", "10.1.1.2"]),
            **self.some(NodeMeta={"rack": "a"}),
        }
        return "PUT", "catalog/register", node | {"Service": service, "Check": check}

    def deregister_far(self):
        return (
            "PUT",
            "catalog/deregister",
            {"Node": "far", **self.some(ServiceID="far-web", CheckID="far-db")},
        )

    def put_key(self):
        query = self.pick(["", "", "?flags=7", "?cas=0", "?cas={index}", "?cas=1"])
        return "PUT", f"kv/{quote(self.pick(KEYS))}{query}", self.pick([b"", b"text", b"\0\xff"])

    def delete_key(self):
        return "DELETE", f"kv/{quote(self.pick(KEYS))}{self.pick(['', '?recurse', '?cas={index}', '?cas=1'])}"

    def create_session(self):
        body = self.some(
            Name="s", Behavior="delete", TTL="1h", Checks=[self.pick(["service:web-1", "on-node"])]
        )
        return "PUT", "session/create", body | {"LockDelay": "0s"}

    def use_session(self):
        if not self.session_count:
            return self.create_session()
        session = "{session%d}" % self.chance.randrange(max(self.session_count - 3, 0), self.session_count)
        key = quote(self.pick(KEYS[:3]))
        paths = [f"kv/{key}?acquire={session}"] * 3 + [f"kv/{key}?release={session}"]
        return "PUT", self.pick([*paths, f"session/renew/{session}", f"session/destroy/{session}"]), b"held"

    def next(self):
        kinds = [self.register, self.report, self.put_key, self.use_session] * 3
        kinds += [
            self.register_badly,
            self.deregister,
            self.register_check,
            self.deregister_check,
            self.update,
        ]
        kinds += [self.maintain, self.register_far, self.register_far, self.deregister_far, self.delete_key]
        return self.pick([*kinds, self.create_session])()


@pytest.mark.parametrize("seed", [1, 6])
def test_both_answer_alike(muster, seed):
    consul = Side(Consul(node_name="muster").api)
    muster.start(BUILTIN, "catalog {\n http_port = 8501\n dns_port = 0\n}")
    ours = Side(Api("http://127.0.0.1:8501"))
    operations = Operations(seed)
    history = []

    def agree(path):
        lines = [pprint.pformat(side.read(path)).splitlines() for side in (consul, ours)]
        if lines[0] != lines[1]:
            diff = difflib.unified_diff(*lines, "Consul", "muster", lineterm="")
            raise AssertionError("\n".join(["", *map(str, history[-5:]), *diff]))
        return True

    for step in range(1, 401):
        operations.session_count = len(ours.sessions)
        history.append(operations.next())
        assert ours.write(*history[-1]) == consul.write(*history[-1]), history[-5:]
        # Consul's agent tells its catalog of some changes only after it has replied.
        wait_for(lambda: agree("health/state/any"), "both to list the same checks", timeout=20, interval=0.01)
        for path in READS if step % 50 == 0 else operations.chance.sample(READS, 3):
            wait_for(lambda: agree(path), path, timeout=20, interval=0.01)
    assert ours.sessions and len(ours.read("agent/services")[1]) > 0
