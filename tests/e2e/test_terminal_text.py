"""Users' text cannot drive a terminal, or forge a line, through any command that shows it."""

import json
import os
import re
import subprocess

from acl_setup import start_with_acls
from group_jobs import block
from harness import Process, wait_for

HOSTILE = "x\x1b[2J\x9b1m\r\u202e\u2066\x07\nFORGED"
NAME = "\x9b[2J\u202e"  # Jobs and groups are refused the ASCII controls.
DANGEROUS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
# A command whose last word is one of these only shows things, and must be in the test.
SHOWING = {
    "status",
    "list",
    "info",
    "inspect",
    "history",
    "allocs",
    "deployments",
    "checks",
    "get",
    "read",
    "members",
    "self",
    "nodes",
    "jobs",
    "export",
}


def hostile_job(name):
    script = 'printf %s "$TEXT"; exit 1'
    check = {
        "Name": HOSTILE,
        "Type": "script",
        "Command": "/bin/sh",
        "Args": ["-c", script],
        "Interval": 10**9,
        "Timeout": 10**10,
    }
    task = {
        "Name": "main",
        "Driver": "raw_exec",
        "KillTimeout": 10**9,
        "Config": {"command": "/bin/sh", "args": ["-c", 'printf %s "$TEXT"; exec sleep 600']},
        "Env": {"TEXT": HOSTILE},
        "Services": [{"Name": "web", "Tags": [HOSTILE], "Meta": {"key": HOSTILE}, "Checks": [check]}],
    }
    update = {"MinHealthyTime": 10**8, "HealthyDeadline": 2 * 10**9, "ProgressDeadline": 3 * 10**9}
    nowhere = {"LTarget": "${node.class}", "Operand": "=", "RTarget": HOSTILE + "?"}
    groups = [
        {"Name": NAME, "Update": update, "Tasks": [task]},
        {"Name": NAME + "2", "Constraints": [nowhere], "Tasks": [task]},
    ]
    return {"ID": name, "Name": NAME, "Meta": {HOSTILE: HOSTILE}, "TaskGroups": groups}


def commands_of(agent, group=()):
    words = agent.cli("completion", "-words", "--", *group, "", check=False).stdout.split()
    return [command for word in words for command in commands_of(agent, (*group, word))] or [group]


def test_hostile_text_stays_text_in_every_command(muster):
    start_with_acls(muster, block("client", block("meta", note=HOSTILE), node_class=HOSTILE))
    events = Process("events", [muster.program, "events", "-index=0"], muster.cli_env)
    api, name = muster.api, "job" + NAME
    api.put("/v1/namespace", {"Name": "other", "Description": HOSTILE, "Meta": {"key": HOSTILE}})
    api.put("/v1/node/pools", {"Name": "pool", "Description": HOSTILE, "Meta": {"key": HOSTILE}})
    api.put("/v1/var/path", {"Items": {HOSTILE: HOSTILE}})
    api.put(
        "/v1/acl/policy/policy",
        {"Name": "policy", "Description": HOSTILE, "Rules": '# \x1b[2J\nnode { policy = "read" }'},
    )
    role = api.put("/v1/acl/role", {"Name": "role", "Description": HOSTILE, "Policies": [{"Name": "policy"}]})
    token = api.put("/v1/acl/token", {"Name": HOSTILE, "Type": "management"})
    muster.cli("kv", "put", HOSTILE, "value")
    file = muster.write(json.dumps({"Job": hostile_job(name)}), "job-{}.json")
    shown = {}

    def show(*arguments):
        """As bytes, since Python would turn a carriage return into a line end."""
        command = [muster.program, *arguments]
        result = subprocess.run(command, capture_output=True, env=os.environ | muster.cli_env, timeout=60)
        shown[arguments] = (result.stdout + result.stderr).decode()
        return result

    show("job", "plan", "-verbose", "-json", file)
    ran = show("job", "run", "-json", file)
    assert b"Allocation" in ran.stdout, ran.stderr
    show("job", "run", "-output", "-json", file)
    allocation = muster.wait_for_allocations(name)[0]
    alloc, node = allocation["ID"], allocation["NodeID"]
    wait_for(
        lambda: "FORGED" in api.get(f"/v1/allocation/{alloc}/services?checks=true")[0]["Checks"][0]["Output"]
    )
    watch = Process("watch", [muster.program, "service", "watch", "web"], muster.cli_env)
    deployment = api.get("/v1/deployments")[0]["ID"]
    show("deployment", "status", "-monitor", deployment)
    with_text = {
        "status": [name],
        "why": [name],
        "job status": [name],
        "inspect": [name],
        "job inspect": [name],
        "job history": ["-full", name],
        "job allocs": [name],
        "job deployments": [name],
        "alloc status": [alloc],
        "alloc checks": [alloc],
        "deployment list": [],
        "deployment status": [deployment],
        "eval list": [],
        "eval status": [allocation["EvalID"]],
        "node status": [node],
        "node meta read": [],
        "node pool list": [],
        "node pool info": ["pool"],
        "node pool jobs": ["default"],
        "node pool nodes": ["default"],
        "namespace list": [],
        "namespace status": ["other"],
        "namespace inspect": ["other"],
        "service list": [],
        "service info": ["web"],
        "var get": ["path"],
        "kv list": [],
        "kv get": ["-recurse"],
        "kv export": [],
        "acl policy list": [],
        "acl policy info": ["policy"],
        "acl role list": [],
        "acl role info": [role["ID"]],
        "acl token list": [],
        "acl token info": [token["AccessorID"]],
        "acl token self": [f"-token={token['SecretID']}"],
    }
    # These show nothing that a user is free to word.
    without_text = {
        "var list",
        "server members",
        "intention list",
        "operator snapshot inspect",
    }
    offered = {" ".join(words) for words in commands_of(muster) if words[-1] in SHOWING}
    assert len(offered) > 30
    assert sorted(offered - with_text.keys() - without_text) == []
    untried = []
    for command, arguments in with_text.items():
        flags = muster.cli(*command.split(), "-h").stdout
        texts = ""
        for extra in [[]] + [[flag] for flag in ("-verbose", "-json") if f"  {flag}\n" in flags]:
            result = show(*command.split(), *extra, *arguments)
            assert result.returncode == 0, (command, extra, result.stderr)
            texts += result.stdout.decode()
        if "[2J" not in texts:
            untried.append(command)
    assert untried == []
    for subject in (["alloc", alloc], ["service", "web"], ["node", node]):
        assert b"[2J" in show("why", "-verbose", *subject).stdout
    assert b"Try: muster why job" in show("why", name.replace("job", "jbo")).stderr
    show("job", "status")
    show("node", "status")
    show("var", "get", "-out=hcl", "path")
    assert b"\\x1b[2J" in show("job", "status", "absent\x1b[2J\u202e").stderr
    events.wait_until(lambda: "CheckStatusChanged" in events.log and "KVUpserted" in events.log)
    watch.wait_until(lambda: "FORGED" in watch.log)
    for process in (events, watch, muster.process):
        shown[process.name] = process.log_path.read_bytes().decode()

    assert "[2J" in muster.log
    assert not {source: found for source, text in shown.items() if (found := DANGEROUS.findall(text))}
    assert not [source for source, text in shown.items() if re.search("^FORGED", text, re.MULTILINE)]

    # A task's own output is the one thing that passes, as in Nomad.
    assert show("alloc", "logs", alloc).stdout.decode() == HOSTILE
