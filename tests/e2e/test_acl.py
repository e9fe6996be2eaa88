"""ACLs, as the holders of tokens meet them."""

import http.client
import json
import re
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from acl_setup import (
    ACLS,
    ROOT_SECRET,
    as_holder,
    everything_in,
    new_token,
    routes_of,
    start_node,
    start_with_acls,
)
from builtin_catalog import consul_cli
from group_jobs import HTTP_PORT, block, job, shell, task
from harness import Api, find_program, stays, wait_for
from harness.mesh import give_host_an_address

NOMAD, CONSUL, RPC = "http://127.0.0.1:4646", "http://127.0.0.1:8500", "http://127.0.0.1:4647"

# These lists are the specification. A route that is in none of them must refuse all three kinds of caller.
OPEN = {
    NOMAD: r"GET /v1/(agent/health|regions|status/(leader|peers)|metrics)|\w+ /v1/acl/bootstrap|GET /(ui.*)?"
    r"|GET /\.well-known/jwks\.json|\w+ /v1/acl/token/onetime/exchange",
    CONSUL: r"GET /v1/(catalog/datacenters|(agent/)?connect/ca/roots|status/(leader|peers))|\w+ /v1/\*rest",
}
# Any namespace's token may ask, and is shown only what is its own.
SELF_FILTERING = {
    NOMAD: r"GET /v1/(namespaces|acl/(policies|roles|token/self)|connect/intentions.*)"
    r"|\w+ /v1/acl/token/onetime",
    CONSUL: r"GET /v1/(catalog|health|agent(?!/connect/ca/leaf)|connect)/.*|POST /v1/agent/connect/authorize",
}
OPEN[RPC], SELF_FILTERING[RPC] = OPEN[NOMAD], SELF_FILTERING[NOMAD]
MANAGEMENT = (
    r"\w+ /v1/(acl(?!/token/onetime)|system|operator/(snapshot|raft))/?.*|(PUT|POST|DELETE) /v1/namespace.*"
)
CLUSTER_RULES = "".join(
    block(name, policy="write") for name in ("node", "agent", "operator", 'node_pool "*"')
)


def service_job(name, namespace, *more):
    service = block("service", name=f"{name}-service", port="http")
    text = job(HTTP_PORT, service, *more, task("main", shell("echo started; exec sleep 600")), name=name)
    return text.replace("{\n", f'{{\n namespace = "{namespace}"\n', 1)


def run_in(agent, namespace, name, *more):
    agent.api.put("/v1/namespace", {"Name": namespace})
    agent.run(service_job(name, namespace, *more))
    agent.api.put(f"/v1/var/{name}?namespace={namespace}", {"Items": {"key": name}})
    wait_for(lambda: agent.api.get(f"/v1/service/{name}-service?namespace={namespace}"))
    return agent.api.get(f"/v1/job/{name}/allocations?namespace={namespace}")[0]


def status_of(url, method, target, secret, body):
    """Does not read the answer, which may be a stream."""
    with closing(http.client.HTTPConnection(url.removeprefix("http://"), timeout=60)) as connection:
        connection.request(method, target, json.dumps(body), {"X-Nomad-Token": secret} if secret else {})
        return connection.getresponse().status


def test_every_route_refuses_no_token_a_wrong_one_and_another_namespaces(muster):
    start_with_acls(muster)
    allocation = run_in(muster, "default", "hidden", block("scaling", max=2))
    allocation = muster.api.get(f"/v1/allocation/{allocation['ID']}")
    muster.api.put("/v1/namespace", {"Name": "other"})
    muster.api.put("/v1/kv/hidden", "hidden")
    owner = new_token(muster, "hidden", everything_in("default") + CLUSTER_RULES)
    role = muster.api.put("/v1/acl/role", {"Name": "hidden", "Policies": [{"Name": "hidden"}]})
    outsider = new_token(muster, "outsider", everything_in("other"))["SecretID"]
    body = {"Job": muster.api.get("/v1/job/hidden"), "Context": "all", "Prefix": ""}
    # These are found by their IDs alone, so the namespace that a caller names must not count.
    by_id = {
        r"/v1/(client/|why/)?(allocation|fs)/": allocation["ID"],
        "/v1/deployment/": allocation["DeploymentID"],
        "/v1/evaluation/": allocation["EvalID"],
        "/v1/scaling/policy/": muster.api.get("/v1/scaling/policies")[0]["ID"],
    }
    named = {
        "/v1/(why/)?node/(?!pool)": allocation["NodeID"],
        "/v1/namespace/": "default",
        "/v1/acl/token/": owner["AccessorID"],
        "/v1/acl/role/:": role["ID"],
        r"/v1/(\w+/)?(service|checks)/": "hidden-service",
        "/v1/(catalog|health)/node": "muster",
        "/v1/health/state": "any",
        "": "hidden",
    }

    def targets(route):
        key, value = next(item for item in (by_id | named).items() if re.match(item[0], route.pattern))
        path = re.sub(r"[:*]\w+", value, route.pattern)
        return [path, f"{path}?namespace=other", f"{path}?namespace=*"] if key in by_id else [path]

    routes = [(NOMAD, route) for route in routes_of("nomad")] + [
        (CONSUL, route) for route in routes_of("consul")
    ]
    routes += [
        (NOMAD, route)
        for route in routes_of("consul")
        if re.match("/v1/(kv|connect/intentions)", route.pattern)
    ]
    routes += [(RPC, route) for route in routes_of("nomad")]  # Where other agents pass requests on.
    guarded = [(url, route) for url, route in routes if not re.fullmatch(OPEN[url], str(route))]
    assert len(guarded) > 150

    wrong = []
    for url, route in guarded:
        filters = re.fullmatch(SELF_FILTERING[url], str(route))
        for target in targets(route):
            for who, secret in [
                ("nobody", None),
                ("a stranger", str(uuid.uuid4())),
                ("an outsider", outsider),
            ]:
                if filters and secret == outsider:
                    answer = Api(url, {"X-Nomad-Token": secret}).request(route.method, target)
                    if answer.status == 403 or (
                        answer.status == 200 and re.search("hidden|default", answer.text)
                    ):
                        wrong.append(f"{route}: the outsider got {answer.status} {answer.text}")
                elif (status := status_of(url, route.method, target, secret, body)) != 403:
                    wrong.append(f"{route.method} {target}: {who} got {status}")
    assert not wrong, "\n".join(wrong)
    assert muster.allocations("hidden", "running")

    # The refusals were for want of rights: the namespace's own token is let in. Reads go first.
    for url, route in sorted(guarded, key=lambda pair: pair[1].method != "GET"):
        refused = status_of(url, route.method, targets(route)[0], owner["SecretID"], body) == 403
        if refused and not re.fullmatch(MANAGEMENT, str(route)):
            wrong.append(f"{route}: its owner is refused")
        if not refused and route.method != "GET" and re.fullmatch(MANAGEMENT, str(route)):
            wrong.append(f"{route}: a client token is let in")
    assert not wrong, "\n".join(wrong)

    # On the rpc port, a token is no substitute for a node's secret.
    claim = {
        "X-Muster-Node": allocation["NodeID"],
        "X-Muster-Node-Secret": "x" * 36,
        "X-Nomad-Token": ROOT_SECRET,
    }
    for route in routes_of("cluster"):
        if route.pattern.endswith("/disk-page"):  # A node serves it to the leader, and on no port.
            assert "does not know that call" in Api(RPC, claim).request(route.method, route.pattern).text
            assert muster.api.request(route.method, route.pattern).status == 404
        elif "*" not in route.pattern:
            answer = Api(RPC, claim).request(route.method, route.pattern, {"ID": allocation["NodeID"]})
            assert answer.status == 403, f"{route}: {answer.status} {answer.text}"


def test_lists_hide_and_rights_are_as_narrow_as_their_rules(muster, tmp_path):
    start_with_acls(muster, block("client", block('host_volume "disk"', path=str(tmp_path))))
    hidden, shown = run_in(muster, "prod", "hidden"), run_in(muster, "dev-1", "shown")
    muster.api.put("/v1/var/private/hidden?namespace=dev-1", {"Items": {"key": "hidden"}})
    for key in ("app/shown", "app/hidden/key", "hidden"):
        muster.api.put(f"/v1/kv/{key}", "value")
    rules = """
    namespace "*" { policy = "deny" }
    namespace "dev-*" {
      policy = "write"
      variables {
        path "*"         { capabilities = ["read"] }
        path "private/*" { capabilities = ["deny"] }
        path "drop"      { capabilities = ["write"] }
      }
    }
    namespace "default" {
      variables {
        path "consul/kv/app/*"        { capabilities = ["read", "write", "destroy"] }
        path "consul/kv/app/hidden/*" { capabilities = ["deny"] }
      }
    }
    node { policy = "read" }
    host_volume "d*" { policy = "read" }
    """
    token = new_token(muster, "dev", rules)
    api, consul = as_holder(token), as_holder(token, CONSUL)

    lists = [
        (NOMAD, "GET", f"/v1/{name}?namespace=*")
        for name in "jobs allocations evaluations deployments services vars".split()
    ]
    lists += [
        (NOMAD, "GET", f"/v1/node/{shown['NodeID']}/allocations"),
        (NOMAD, "POST", "/v1/search?namespace=*"),
    ]
    of_consul = ["catalog/services", "catalog/node/muster", "catalog/node-services/muster", "agent/services"]
    of_consul += ["kv/?recurse", "kv/?keys"]
    lists += [(CONSUL, "GET", f"/v1/{path}") for path in of_consul]
    for url, method, path in lists:
        query = {"Context": "all", "Prefix": ""} if method == "POST" else None
        assert "hidden" in as_holder({"SecretID": ROOT_SECRET}, url).succeed(method, path, query).text, path
        seen = as_holder(token, url).succeed(method, path, query).text
        assert "shown" in seen and "hidden" not in seen and hidden["ID"] not in seen, path
    assert [each["Name"] for each in api.get("/v1/namespaces")] == ["default", "dev-1"]
    assert api.get("/v1/jobs?namespace=*&filter=Namespace==prod") == []
    assert api.request("GET", "/v1/jobs?namespace=*&per_page=1").headers["X-Nomad-NextToken"] is None
    assert (
        api.get("/v1/service/hidden-service?namespace=*")
        == consul.get("/v1/health/service/hidden-service")
        == []
    )

    # The job's own namespace counts, wherever it is written.
    intruder = muster.parse(service_job("intruder", "prod"))
    for path in ("/v1/jobs", "/v1/job/intruder", "/v1/job/intruder/plan", "/v1/validate/job"):
        assert api.request("PUT", path, {"Job": intruder}).status == 403
        assert (
            api.request("PUT", path, {"Job": intruder | {"Namespace": "dev-1"}, "Namespace": "prod"}).status
            == 403
        )
    api.put("/v1/jobs?namespace=dev-1", {"Job": intruder})
    assert muster.api.request("GET", "/v1/job/intruder?namespace=prod").status == 404

    def mounting(read_only):
        volume = block('volume "v"', type="host", source="disk", read_only=read_only)
        return {"Job": muster.parse(service_job("mounter", "dev-1", "count = 0", volume))}

    assert "mount-readwrite" in api.request("PUT", "/v1/jobs", mounting(False)).text
    muster.api.put("/v1/jobs", mounting(False))
    api.put("/v1/jobs", mounting(True))
    assert (
        "mount-readwrite"
        in api.request("PUT", "/v1/job/mounter/revert?namespace=dev-1", {"JobVersion": 0}).text
    )

    as_dev = {"NOMAD_TOKEN": token["SecretID"], "NOMAD_NAMESPACE": "dev-1"}
    wait_for(lambda: muster.cli("alloc", "logs", shown["ID"], env=as_dev).stdout == "started\n")
    assert (
        "alloc-node-exec" in muster.cli("alloc", "exec", shown["ID"], "true", env=as_dev, check=False).stderr
    )

    # Writing a variable is no way to read it.
    api.put("/v1/var/drop?namespace=dev-1", {"Items": {"key": "first"}})
    conflict = api.request("PUT", "/v1/var/drop?namespace=dev-1&cas=0", {"Items": {"key": "second"}})
    assert conflict.status == 409 and "first" not in conflict.text
    assert api.request("GET", "/v1/var/drop?namespace=dev-1").status == 403

    secret = token["SecretID"]
    for headers, query in [
        ({"X-Consul-Token": secret}, ""),
        ({"Authorization": f"Bearer {secret}"}, ""),
        ({}, f"?token={secret}"),
    ]:
        assert Api(CONSUL, headers).put(f"/v1/kv/app/new{query}", "value") is True
    assert consul_cli("kv", "get", f"-token={secret}", "app/new") == "value\n"
    assert muster.cli("kv", "get", "app/new", env=as_dev).stdout.strip() == "value"
    assert consul.request("DELETE", "/v1/kv/app/?recurse").status == 403
    assert consul.delete("/v1/kv/app/n?recurse") is True


@pytest.mark.parametrize("path", ["/v1/jobs?namespace=*", "/v1/services?namespace=*"])
def test_a_blocked_query_is_judged_again_when_it_wakes(muster, path):
    start_with_acls(muster)
    run_in(muster, "default", "first")
    both = block('namespace "*"', policy="read")
    revoked, narrowed = new_token(muster, "revoked", both), new_token(muster, "narrowed", both)

    with ThreadPoolExecutor() as pool:

        def blocked():
            index = muster.api.request("GET", path).index
            waits = [
                pool.submit(as_holder(each).request, "GET", f"{path}&index={index}")
                for each in (revoked, narrowed)
            ]
            stays(lambda: not any(wait.done() for wait in waits), 1, "the queries blocking")
            return waits

        refused, filtered = wait_for(blocked)
        muster.api.delete(f"/v1/acl/token/{revoked['AccessorID']}")
        muster.api.put("/v1/acl/policy/narrowed", {"Rules": block('namespace "prod"', policy="read")})
        run_in(muster, "prod", "second")
        assert refused.result().status == 403
        assert "second" in filtered.result().text and "first" not in filtered.result().text


def test_tokens_from_bootstrap_to_expiry_and_recovery(muster):
    def acl(*arguments, **options):
        return json.loads(muster.cli("acl", *arguments, "-json", **options).stdout)

    muster.start()
    assert muster.api.request("PUT", "/v1/acl/bootstrap").text == "ACL support disabled"
    muster.stop()
    muster.start(ACLS, wait=False)
    muster.process.wait_until(lambda: muster.api.get("/v1/agent/health"))
    root = acl("bootstrap")
    muster.cli_env["NOMAD_TOKEN"] = root["SecretID"]

    mistake = muster.cli(
        "acl", "policy", "apply", "x", "-", stdin='node {\n  policy = "reed"\n}', check=False
    )
    assert "x:2:12" in mistake.stderr and "deny, read, write" in mistake.stderr
    muster.cli(
        "acl",
        "policy",
        "apply",
        "jobs",
        "-",
        stdin='\ufeffnamespace "default" {\r\n policy = "read"\r\n}\r\n',
    )
    muster.cli("acl", "policy", "apply", "nodes", "-", stdin='{"node": {"policy": "read"}}')
    role = acl("role", "create", "-name=viewer", "-policy=jobs")
    token = acl("token", "create", "-name=ann", "-role-name=viewer")
    api = as_holder(token)

    def statuses():
        return [api.request("GET", path).status for path in ("/v1/jobs", "/v1/nodes")]

    assert statuses() == [200, 403]
    acl("role", "update", "-policy=nodes", "-name=watcher", role["ID"])
    assert statuses() == [200, 200]
    assert api.get("/v1/acl/token/self") == token | {"Roles": [{"ID": role["ID"], "Name": "watcher"}]}
    assert "watcher" in muster.cli("acl", "token", "info", token["AccessorID"]).stdout
    assert token["SecretID"] not in muster.cli("acl", "token", "list", "-json").stdout
    muster.cli("acl", "role", "delete", role["ID"])
    assert statuses() == [403, 403]
    assert acl("token", "update", "-policy=nodes", token["AccessorID"])["SecretID"] == token["SecretID"]
    assert statuses() == [403, 200]

    # The anonymous policy is for callers without a token, not for those whose token is no good.
    muster.cli("acl", "policy", "apply", "anonymous", "-", stdin='node { policy = "read" }')
    assert muster.api.request("GET", "/v1/nodes").status == 200
    assert "24h" in muster.cli("acl", "token", "create", "-policy=nodes", "-ttl=25h", check=False).stderr
    brief = acl("token", "create", "-policy=nodes", "-ttl=5s")
    assert as_holder(brief).get("/v1/nodes")
    wait_for(
        lambda: as_holder(brief).request("GET", "/v1/nodes").text == "Permission denied: ACL token expired"
    )

    muster.cli("acl", "token", "delete", root["AccessorID"])
    muster.restart()
    assert statuses() == [403, 200]
    index = int(re.search(r"reset index: (\d+)", muster.cli("acl", "bootstrap", check=False).stderr)[1])
    reset = muster.data_dir / "server/acl-bootstrap-reset"
    reset.write_text(f"{index + 1}\n")
    assert "Invalid bootstrap reset index" in muster.cli("acl", "bootstrap", check=False).stderr
    reset.write_text(f"{index}\n")
    assert acl("bootstrap", "-", stdin=ROOT_SECRET + "\n")["SecretID"] == ROOT_SECRET
    assert muster.cli("acl", "bootstrap", check=False).returncode == 1

    stored = b"".join(path.read_bytes() for path in (muster.data_dir / "server").iterdir())
    assert token["AccessorID"].encode() in stored
    for secret in (ROOT_SECRET, root["SecretID"], token["SecretID"], brief["SecretID"]):
        assert secret.encode() not in stored and secret not in muster.log


def test_a_node_learns_tokens_from_its_servers_and_keeps_them_through_an_outage(muster):
    start_with_acls(muster)
    node = start_node(ACLS)
    on_it = block("constraint", attribute="${node.class}", value="second")
    muster.run(service_job("web", "default", on_it))
    (allocation,) = muster.wait_for_allocations("web")
    reader, revoked = (new_token(muster, name, everything_in("default")) for name in ("reader", "revoked"))
    outsider = new_token(muster, "outsider", everything_in("other"))
    files, catalog = f"/v1/client/fs/ls/{allocation['ID']}", "http://127.0.0.1:6500"

    assert (
        node.api.request("GET", files).status
        == Api(catalog).request("GET", "/v1/catalog/services").status
        == 403
    )
    assert as_holder({"SecretID": str(uuid.uuid4())}, node.api.url).request("GET", files).status == 403
    assert as_holder(outsider, node.api.url).request("GET", f"{files}?namespace=other").status == 403
    assert as_holder(reader, node.api.url).get(files) and as_holder(revoked, node.api.url).get(files)
    muster.api.delete(f"/v1/acl/token/{revoked['AccessorID']}")
    wait_for(lambda: as_holder(revoked, node.api.url).request("GET", files).status == 403)

    muster.run(
        service_job(
            "elsewhere", "default", block("constraint", attribute="${node.unique.name}", value="muster")
        )
    )
    muster.wait_for_allocations("elsewhere")
    leaves = as_holder(reader, catalog)
    assert leaves.get("/v1/agent/connect/ca/leaf/web-service")["CertPEM"]
    assert "declares" in leaves.request("GET", "/v1/agent/connect/ca/leaf/elsewhere-service").text

    def discovers():
        return as_holder(reader, catalog).get("/v1/health/service/web-service")

    wait_for(discovers)
    muster.kill()
    stays(discovers, 2.5, "discovery with a known token")
    assert as_holder({"SecretID": ROOT_SECRET}, catalog).request("GET", "/v1/catalog/services").status == 503


def test_the_servers_guard_a_node_that_was_given_no_acl_block(muster):
    start_with_acls(muster)
    start_node()
    muster.run(service_job("web", "default", block("constraint", attribute="${node.class}", value="second")))
    (allocation,) = muster.wait_for_allocations("web")
    writer = new_token(muster, "writer", block('namespace "default"', policy="write"))
    outsider = new_token(muster, "outsider", everything_in("other"))
    files = f"/v1/client/fs/ls/{allocation['ID']}"

    assert as_holder(writer).get(files)
    for api in (Api(NOMAD), Api(RPC), as_holder(outsider)):
        assert api.request("GET", files).status == 403
        assert api.request("GET", f"/v1/client/stats?node_id={allocation['NodeID']}").status == 403
    entering = muster.cli(
        "alloc", "exec", allocation["ID"], "true", env={"NOMAD_TOKEN": writer["SecretID"]}, check=False
    )
    assert "alloc-node-exec" in entering.stderr


def test_sidecars_need_no_token_but_a_native_task_does(muster, app):
    host = give_host_an_address()
    start_with_acls(muster, host)
    start_node(ACLS, host)
    network = block("network", mode="bridge")

    def in_mesh(name, connect, driver):
        on_second = block("constraint", attribute="${node.class}", value="second")
        service = block("service", block("connect", connect), name=name, port="8080")
        muster.run(job(on_second, network, service, task("main", driver), name=name))
        return muster.wait_for_allocations(name)[0]

    in_mesh("api", block("sidecar_service"), app.driver("--port", 8080, "--address", "127.0.0.1"))
    upstream = block("upstreams", destination_name="api", local_bind_port=9191)
    asks = shell(f"until {find_program('curl')} -sf 127.0.0.1:9191; do sleep 0.2; done; exec sleep 600")
    web = in_mesh("web", block("sidecar_service", block("proxy", upstream)), asks)
    wait_for(lambda: muster.allocations("api")[0]["ID"] in muster.task_log(web, "main"))

    asks = shell(f"until {find_program('consul')} catalog services; do sleep 0.5; done; exec sleep 600")
    native = in_mesh("native", "native = true", asks)
    wait_for(lambda: "needs an ACL token" in muster.task_log(native, "main", "stderr"))


def test_an_agent_that_lacks_the_acls_of_its_cluster_says_so(muster):
    start_with_acls(muster)
    node = start_node()
    assert "the servers have ACLs, but this node lets any caller" in node.log
    assert "acl { enabled = true }" not in muster.log
    assert muster.stop() == 0
    muster.start()
    assert "this cluster has had ACLs, but they are off" in muster.log
