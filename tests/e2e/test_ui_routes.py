"""What the agent and the command line do for the web page. test_ui.py has the browser."""

import json
import re
import urllib.request
from contextlib import closing

from acl_setup import as_holder, everything_in, new_token, start_node, start_with_acls
from group_jobs import block, job, shell, task
from harness import ROOT, Api

ANYONE = Api("http://127.0.0.1:4646")
SLEEPER = task("main", shell("exec sleep 600"))


def test_every_file_is_served_from_the_program_under_a_strict_policy_unless_turned_off(muster):
    start_with_acls(muster)
    assert ANYONE.request("GET", "/?ott=x").headers["Location"] == "/ui/?ott=x"
    files = [path for path in (ROOT / "ui").rglob("*") if path.suffix in (".js", ".css", ".svg")]
    assert len(files) > 30
    for path in files:
        answer = ANYONE.succeed("GET", f"/ui/assets/{path.relative_to(ROOT / 'ui')}")
        assert answer.body == path.read_bytes()
        assert not re.search(r"https?://(?!www\.w3\.org/2000/svg)", answer.text), path
    assert ANYONE.request("GET", "/ui/assets/../../etc/passwd").status == 404

    page = ANYONE.succeed("GET", "/ui/jobs/a%2Fb@default/versions")
    (edition,) = set(re.findall(r"/ui/assets/(@\w+/)", page.text))
    assert page.text.replace(edition, "") == (ROOT / "ui/index.html").read_text()
    assert (page.headers["Cache-Control"], page.headers["Referrer-Policy"]) == ("no-cache", "strict-origin")
    for address in re.findall(r'"(/ui/assets/.*?)"', page.text):
        assert "immutable" in ANYONE.succeed("GET", address).headers["Cache-Control"]
    assert ANYONE.succeed("GET", "/ui/assets/@older/main.js").headers["Cache-Control"] == "no-cache"
    policy = dict(rule.split(" ", 1) for rule in page.headers["Content-Security-Policy"].split("; "))
    assert policy.pop("require-trusted-types-for") == "'script'"
    assert set(policy.values()) == {"'none'", "'self'"}
    assert policy["default-src"] == policy["frame-ancestors"] == "'none'"
    assert ANYONE.request("GET", "/ui/", headers={"If-None-Match": page.headers["ETag"]}).status == 304

    node = start_node(block("ui", enabled=False))
    for path in ("/", "/ui/", "/ui/assets/main.js"):
        answer = node.api.request("GET", path)
        assert (answer.status, "turned off" in answer.text) == (404, True)


def test_allocations_come_in_pages_and_usage_in_a_stream(muster):
    start_with_acls(muster)
    muster.api.put("/v1/namespace", {"Name": "other"})
    muster.run(job("count = 12", SLEEPER, name="many"))
    first = muster.wait_for_allocations("many", 12)[0]
    muster.run(job(task("main", shell("true")), name="once", kind="batch"))
    muster.wait_for_allocations("once", status="complete")

    def page(query, api=muster.api):
        return api.get(f"/v1/allocations/page?{query}")

    def names(query):
        return [each["Name"] for each in page(query)["Allocations"]]

    in_order = [f"many.group[{number}]" for number in range(12)] + ["once.group[0]"]
    for size in (1, 2, 5):
        pages = [names(f"per_page={size}&offset={offset}") for offset in range(0, 15, size)]
        assert sum(pages, []) == in_order
    assert names("job=once") == names("status=complete") == names("search=ONCE") == ["once.group[0]"]
    assert names(f"search={first['ID'][:8]}") == [first["Name"]]
    on_node = page(f"node={first['NodeID']}&search=[1")
    assert (on_node["Matching"], on_node["Counts"]["running"], on_node["Counts"]["complete"]) == (3, 12, 1)
    assert (on_node["CPU"], on_node["MemoryMB"]) == (12 * 100, 12 * 300)
    assert muster.api.request("GET", "/v1/allocations/page?status=happy").status == 400
    outsider = as_holder(new_token(muster, "outsider", everything_in("other")))
    assert sum(page(f"namespace=*&node={first['NodeID']}", outsider)["Counts"].values()) == 0

    url = f"{muster.api.url}/v1/client/allocation/{first['ID']}/stats?follow=true"
    with closing(urllib.request.urlopen(urllib.request.Request(url, headers=muster.api.headers))) as stream:
        one, two = json.loads(stream.readline()), json.loads(stream.readline())
        assert two["Timestamp"] > one["Timestamp"] and two["ResourceUsage"]["MemoryStats"]["RSS"] > 0
        token = new_token(muster, "brief", everything_in("default"))
        request = urllib.request.Request(url, headers=as_holder(token).headers)
        with closing(urllib.request.urlopen(request)) as other:
            muster.api.succeed("DELETE", f"/v1/acl/token/{token['AccessorID']}")
            other.read()  # It ends with the token.
        muster.stop_job("many")
        stream.read()  # It ends with the allocation.


def test_muster_ui_opens_the_page_of_a_thing_with_a_token_that_works_once(muster):
    start_with_acls(muster)
    muster.run(job(SLEEPER, name="a/b"))
    (allocation,) = muster.wait_for_allocations("a/b")

    def opened(*arguments):
        return muster.cli("ui", *arguments, env={"BROWSER": "echo"}).stdout

    home = "http://127.0.0.1:4646/ui/"
    assert opened("-show-url") == f"URL for web UI: {home}\n"
    assert f"{home}jobs/a%2Fb" in opened("a/").splitlines()
    assert f"{home}allocations/{allocation['ID']}" in opened(allocation["ID"][:8]).splitlines()
    assert f"{home}clients/{allocation['NodeID']}" in opened(allocation["NodeID"][:8]).splitlines()
    assert "Unable to find" in muster.cli("ui", "nothing", check=False).stderr
    assert "-show-url" in muster.cli("ui", env={"BROWSER": "no-such-browser"}, check=False).stderr

    (secret,) = re.findall(r"\?ott=(\S+)", opened("-authenticate"))
    ANYONE.succeed("GET", f"/ui/?ott={secret}")
    exchange = ("POST", "/v1/acl/token/onetime/exchange")
    assert ANYONE.request(*exchange, {}).status == 403
    token = ANYONE.succeed(*exchange, {"OneTimeSecretID": secret}).json()["Token"]
    assert token["SecretID"] == muster.cli_env["NOMAD_TOKEN"]
    assert ANYONE.request(*exchange, {"OneTimeSecretID": secret}).status == 403
    assert secret not in muster.log
