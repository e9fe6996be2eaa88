"""Agents with ACLs, their tokens, and the routes that the source's tables declare."""

import re
from dataclasses import dataclass

from group_jobs import block
from harness import ROOT, Api, Muster, wait_for

ROOT_SECRET = "2b778dd9-f5f1-6f29-b4b4-9a5fa948757a"
ACLS = block("acl", enabled=True, token_ttl="1s", token_min_expiration_ttl="1s")
METHODS = {
    "GET": ["GET"],
    "PUT": ["PUT"],
    "POST": ["POST"],
    "WRITE": ["PUT", "POST"],
    "DELETE": ["DELETE"],
    "ANY": ["GET", "PUT", "POST", "DELETE"],
}


@dataclass(frozen=True)
class Route:
    method: str
    pattern: str

    def __str__(self):
        return f"{self.method} {self.pattern}"


def routes_of(folder):
    """Every row of every table of routes under src/api/<folder>."""
    routes = []
    for path in sorted((ROOT / "src/api" / folder).rglob("*.c")):
        for table in re.findall(r"struct route \w+\[\] = \{\n(.*?)\n\};", path.read_text(), re.DOTALL):
            rows = re.findall(r'\{(METHOD_[^,]+),\s*("[^"]+"|[A-Z_]+[^,]*),', table)
            assert len(rows) == len(re.findall(r"^    \{(?!0\})", table, re.MULTILINE)), f"a row of {path}"
            for methods, pattern in rows:
                names = re.findall(r"METHOD_(\w+)", methods)
                routes += [Route(method, _expand(pattern)) for name in names for method in METHODS[name]]
    return routes


def _expand(expression):
    """Joins string literals and the macros that stand for them."""
    text = ""
    for literal, macro in re.findall(r'"([^"]*)"|(\w+)', expression):
        if macro:
            sources = (path.read_text() for path in (ROOT / "src").rglob("*.[hc]"))
            definitions = (re.search(rf"^#define {macro} (.*)", source, re.MULTILINE) for source in sources)
            literal = _expand(next(filter(None, definitions))[1])
        text += literal
    return text


def start_with_acls(agent, *configs):
    """Leaves the agent's `api` and `cli` with a management token."""
    agent.start(ACLS, *configs, wait=False)
    bootstrap = {"BootstrapSecret": ROOT_SECRET}
    agent.process.wait_until(lambda: agent.api.put("/v1/acl/bootstrap", bootstrap))
    use_root_token(agent)
    wait_for(agent.is_ready)
    return agent


def use_root_token(agent):
    agent.api.headers["X-Nomad-Token"] = agent.cli_env["NOMAD_TOKEN"] = ROOT_SECRET


def start_node(*configs, name="second", wait=True):
    """An agent that is only a node, of the server on the usual ports."""
    node = Muster(name, port=6646)
    roles = block("server", enabled=False) + block("client", servers=["127.0.0.1:4647"], node_class=name)
    node.start(roles, block("catalog", http_port=6500, dns_port=6600), *configs, wait=False)
    if wait:
        node.process.wait_until(lambda: "ready for jobs" in node.log)
    return node


def new_token(agent, name, rules, **more):
    agent.api.put(f"/v1/acl/policy/{name}", {"Name": name, "Rules": rules})
    return agent.api.put("/v1/acl/token", {"Name": name, "Type": "client", "Policies": [name], **more})


def as_holder(token, url="http://127.0.0.1:4646"):
    return Api(url, {"X-Nomad-Token": token["SecretID"]})


def everything_in(namespace):
    paths = block('path "*"', capabilities=["read", "write", "list", "destroy"])
    return block(
        f'namespace "{namespace}"',
        block("variables", paths),
        policy="write",
        capabilities=["alloc-node-exec"],
    )
