"""The web page, in real Chromium."""

import re
from urllib.parse import quote

import pytest

from acl_setup import ROOT_SECRET, everything_in, new_token, start_node, start_with_acls
from group_jobs import HTTP_PORT, LISTEN, block, checked_service, job, shell, task
from harness import Api, stays, wait_for

pytestmark = pytest.mark.timeout(480)  # A browser crawls on a busy machine.

SLEEPER = task("main", shell("exec sleep 600"))
QUICKLY = block("update", min_healthy_time="10ms", max_parallel=3)


def web_job(app, tag, lines):
    restart = block("check_restart", limit=3, grace="30s")
    check = block("check", restart, name="alive", type="http", path="/", interval="1s", timeout="1s")
    return job(
        "count = 2",
        HTTP_PORT,
        block("update", canary=1, min_healthy_time="10ms"),
        block("service", check, name="web", port="http", tags=[tag]),
        task("server", app.driver(*LISTEN, "--lines", lines, "--listen-delay", 0.5, "--tick", 0.5)),
        name="web",
    )


def falls_quiet(browser):
    def is_quiet():
        browser.requests()
        stays(lambda: not browser.requests(), 3, "making no request")
        return True

    wait_for(is_quiet, "the page to ask for nothing more")


def typed_text(browser):
    return browser.evaluate("document.querySelector('textarea')?.value")


def shows_usage(browser):
    return re.search(r"Memory [\d.]+ [KM]iB of 300 MiB", browser.text("Usage"))


def follows_log(browser):
    """It grows, with no line missing or twice."""
    before = wait_for(lambda: browser.text(".log"))
    wait_for(lambda: len(browser.text(".log")) > len(before), "the log to grow")
    lines = [line for line in browser.text(".log").splitlines() if line]
    assert lines == [f"line {number + 1}" for number in range(len(lines))]


def test_a_job_is_run_watched_edited_promoted_and_read(muster, app, browser):
    muster.start()
    browser.open("/")
    browser.wait_for_text("No jobs yet")
    browser.click("Run a job")
    browser.wait_for_text("Open a file")
    saved_on_windows = "\ufeff" + web_job(app, "blue", 3).replace("\n", "\r\n")
    browser.evaluate("document.querySelector('[type=file]')").send_keys(str(muster.write(saved_on_windows)))
    wait_for(lambda: typed_text(browser) == web_job(app, "blue", 3))
    browser.click("Plan")
    browser.wait_for_text("2 to create", within="Plan")
    assert muster.api.get("/v1/jobs") == []
    browser.click("Run")
    browser.wait_for_text("successful", "2 of 2 healthy", within="Deployment")
    assert browser.path == "/ui/jobs/web@default"
    first = {each["ID"] for each in muster.allocations("web")}

    # A tag changes in place.
    browser.click("Edit")
    wait_for(lambda: typed_text(browser) == web_job(app, "blue", 3))
    browser.fill("Job file", web_job(app, "green", 3))
    browser.click("Plan")
    browser.wait_for_text("2 to update in place", within="Plan")
    assert '"green"' in browser.text(".diff .added") and '"blue"' in browser.text(".diff .deleted")
    colour_of = "getComputedStyle(document.querySelector(arguments[0])).color"
    assert (
        len({browser.evaluate(colour_of, f".diff .{kind}") for kind in ("added", "deleted", "edited")}) == 3
    )
    browser.click("Run")
    browser.wait_for_text("Version 1", "successful", within="Deployment")
    assert {each["ID"] for each in muster.allocations("web")} == first
    browser.click("Services")
    browser.wait_for_text("2 passing", "green", within="table")
    browser.click("web")
    browser.wait_for_text("alive", "200", within="Instances")
    browser.wait_for_text("new 2", "changed 2", "repair 0", within="Registration writes")

    # Other arguments take a canary.
    browser.open("/ui/jobs/web/definition")
    browser.fill("Job file", web_job(app, "green", 5))
    browser.click("Plan")
    browser.click("Run")
    browser.wait_for_text("needs promotion", "1 of 2 healthy", within="Deployment")
    (canary,) = {each["ID"] for each in muster.allocations("web")} - first
    browser.click("Promote")
    browser.confirm("Promote")
    browser.wait_for_text("Version 2", "successful", "1 canary promoted", within="Deployment")

    browser.click(canary[:8])
    answer = muster.api.get(f"/v1/why/allocation/{canary}?utc_offset=0")["Findings"][0]["Text"]
    browser.wait_for_text(answer, within="Why")
    browser.wait_for_text("task server", "grace alive", "check alive", "service web", within="Timeline")
    assert re.search(r"^grace, \S+ to \S+ \(30 s\)", browser.text(".lane title"), re.MULTILINE)
    wait_for(lambda: browser.evaluate("document.querySelector('.chart .line')?.points.length >= 2"))
    assert shows_usage(browser)
    falls_quiet(browser)

    browser.click("Logs")
    follows_log(browser)
    assert browser.errors() == []

    muster.kill()
    browser.wait_for_text("out of date", "web.group")
    muster.restart()
    browser.wait_for_text("Live", within=".liveness")
    follows_log(browser)
    muster.stop_job("web")
    browser.wait_for_text("complete", within=".page-head")


def test_every_change_is_confirmed_first_and_none_overwrites_anothers(muster, browser):
    muster.start('name = "first"')
    muster.run(job(QUICKLY, SLEEPER))
    (allocation,) = muster.wait_for_allocations("job")

    def act(name, verb):
        """Nothing may be sent until it is confirmed."""
        before = browser.evaluate("window.writes")
        browser.click(name)
        assert browser.evaluate("window.writes") == before
        browser.confirm(verb)
        assert browser.evaluate("window.writes") == before + 1

    def stored():
        return muster.api.get("/v1/job/job")

    def count_writes():
        spy = "(url, options) => (window.writes += options.method !== 'GET', real(url, options))"
        browser.evaluate(f"window.writes = 0, window.fetch = ((real) => {spy})(fetch), null")

    browser.open(f"/ui/allocations/{allocation['ID'][:8]}")
    wait_for(lambda: browser.path == f"/ui/allocations/{allocation['ID']}")
    count_writes()
    act("Restart", "Restart")
    muster.wait_for_event(allocation, "main", "Started", 2)
    browser.wait_for_text("restart", within=".legend-row")
    act("Restart main", "Restart")
    muster.wait_for_event(allocation, "main", "Started", 3)
    act("Stop", "Stop the allocation")
    browser.wait_for_text("complete", "Replaced by", within=".page-head")

    # By keyboard alone. The dialog takes the focus and gives it back, and a live page leaves it in place.
    browser.click("job")
    browser.wait_for_text("Scale", "1 running", within="Groups")

    def focused():
        return browser.evaluate("document.activeElement.ariaLabel ?? document.activeElement.innerText")

    wait_for(lambda: browser.press("TAB") or focused() == "Scale group", interval=0)
    browser.press("ENTER", "ESCAPE")
    assert (browser.text("dialog"), focused()) == ("", "Scale group")
    browser.press("ENTER", "UP", "ENTER")
    browser.wait_for_text("2 running", within="Groups")
    assert focused() == "Scale group"
    browser.press("/", "[1]")
    wait_for(lambda: re.findall(r"group\[\d\]", browser.text("Allocations")) == ["group[1]"])
    assert browser.path.endswith("?search=%5B1%5D")

    browser.click("Versions")
    browser.wait_for_text('Count: "1" → "2"', within="Version 1")
    act("Revert to version 0", "Revert")
    assert (stored()["Version"], stored()["TaskGroups"][0]["Count"]) == (2, 1)

    # A job that came without its file is edited as JSON. A plan is void once the job has changed.
    browser.click("Definition")
    browser.wait_for_text("this is its JSON")
    browser.click("Plan")
    browser.wait_for_text("does not change", within="Plan")
    muster.run(job(block("update", min_healthy_time="4m"), task("main", shell("exec sleep 601"))))
    browser.click("Run")
    browser.wait_for_text("conflicting job modify index", within="Plan")
    browser.click("Overview")
    browser.wait_for_text("Version 3", "deploying", within="Deployment")
    for name, verb, status in [
        ("Pause", "Pause", "paused"),
        ("Resume", "Resume", "running"),
        ("Fail", "Fail the deployment", "failed"),
    ]:
        act(name, verb)
        assert muster.api.get("/v1/job/job/deployment")["Status"] == status
    act("Stop", "Stop the job")
    assert stored()["Stop"]
    act("Start", "Start the job")
    muster.wait_for_allocations("job")

    browser.click("Nodes")
    browser.click("first")
    act("Drain", "Drain the node")
    browser.wait_for_text("ineligible", within=".page-head .badge")
    wait_for(lambda: not muster.allocations("job", "running"))
    act("Make eligible", "Make eligible")
    muster.wait_for_allocations("job")
    muster.run(job(block("migrate", min_healthy_time="4m"), "count = 2", QUICKLY, SLEEPER))
    wait_for(lambda: muster.api.get("/v1/job/job/deployment")["Status"] == "successful")
    act("Drain", "Drain the node")  # The second allocation waits for the first to be healthy elsewhere.
    act("Stop draining", "Stop draining")
    (node,) = muster.api.get("/v1/nodes")
    assert (node["Drain"], node["SchedulingEligibility"]) == (False, "eligible")

    browser.go("/ui/jobs/job")
    act("Stop", "Stop the job")
    act("Purge", "Purge the job")
    browser.wait_for_text("No jobs yet")

    muster.api.put(f"/v1/kv/app/colour?flags={2**63 + 1}", "red\r\n")
    for name in ("KV", "app/", "colour"):
        browser.click(name)
    browser.fill("Value", "blue\n")
    act("Save", "Save")
    assert muster.api.succeed("GET", "/v1/kv/app/colour?raw").text == "blue\r\n"
    assert muster.api.get("/v1/kv/app/colour")[0]["Flags"] == 2**63 + 1
    browser.fill("Value", "mine")
    muster.api.put("/v1/kv/app/colour", "theirs")
    browser.click("Save")
    browser.click("Save")
    browser.wait_for_text("Nothing was written", within="dialog")
    browser.confirm("Cancel")
    browser.click("Discard")
    browser.wait_for_text("6 B", within="Value")
    act("Delete", "Delete the key")
    assert muster.api.get("/v1/kv/?keys") == []
    browser.click("New key")
    browser.fill("Key", "a/../b")
    browser.confirm("Create")
    browser.wait_for_text("a/../b", "0 B")
    browser.fill("Value", "not lost")
    muster.api.succeed("DELETE", "/v1/kv/a?recurse")
    browser.wait_for_text("Someone has deleted")
    assert typed_text(browser) == "not lost"
    browser.click("Discard")
    browser.wait_for_text("Cannot find key")

    browser.click("Variables")
    browser.click("New variable")
    for name, text in [("Path", "nomad/jobs/job"), ("Name", "password"), ("Value", "swordfish")]:
        browser.fill(name, text)
    act("Save", "Save")
    browser.wait_for_text("password", within="Items")
    assert muster.api.get("/v1/var/nomad/jobs/job")["Items"] == {"password": "swordfish"}
    assert "swordfish" not in browser.driver.page_source
    browser.click("Show password")
    browser.wait_for_text("swordfish")
    browser.click("Edit")
    browser.fill("Value", "mine")
    muster.api.put("/v1/var/nomad/jobs/job", {"Items": {"password": "theirs"}})
    browser.wait_for_text("Someone else has changed")
    browser.click("Save")
    browser.click("Save")
    browser.wait_for_text("Nothing was written", within="dialog")
    browser.confirm("Cancel")
    assert typed_text(browser) == "mine"
    browser.click("Cancel")
    browser.click("Edit")
    browser.fill("Value", "ours")
    act("Save", "Save")
    assert muster.api.get("/v1/var/nomad/jobs/job")["Items"] == {"password": "ours"}
    act("Delete", "Delete the variable")
    browser.wait_for_text("No variables yet")

    browser.open("/ui/jobs/run")
    browser.fill("Job file", 'job "x" {\n  grup "y" {}\n}')
    browser.click("Plan")
    browser.wait_for_text("input.hcl:2", "grup", within="Plan")
    browser.click("Jobs")
    browser.driver.switch_to.alert.dismiss()
    assert browser.path == "/ui/jobs/run"

    # An answer that comes after its page was left does not lead away from the next.
    browser.fill("Job file", job(SLEEPER, name="late"))
    browser.click("Plan")
    held = "(url, options) => real(url, options).finally(() => options.method === 'GET' || gate.promise)"
    browser.wait_for_text("1 to create", within="Plan")
    browser.evaluate(f"window.gate = Promise.withResolvers(), window.fetch = ((real) => {held})(fetch), null")
    browser.click("Run")
    browser.click("Nodes")
    browser.driver.switch_to.alert.accept()
    browser.evaluate("gate.resolve()")
    browser.wait_for_text("is submitted")
    assert browser.path == "/ui/clients"
    assert [error for error in browser.errors() if "the server responded with" not in error] == []


def test_it_signs_in_shows_only_what_the_token_may_see_and_spares_connections(muster, consul, browser):
    links = block("ui", block("label", text="Staging"), block("consul", ui_url="http://127.0.0.1:8500/ui"))
    start_with_acls(muster, links, block("consul", address="127.0.0.1:8500"))
    muster.api.put("/v1/namespace", {"Name": "dev"})
    muster.run(job(SLEEPER, name="hidden"))
    shown = muster.parse(job(HTTP_PORT, checked_service(), SLEEPER, name="shown")) | {"Namespace": "dev"}
    muster.submit(shown)
    token = new_token(muster, "ann", everything_in("dev"))

    browser.open("/ui/jobs/shown?namespace=dev")
    browser.wait_for_text("Staging", "Secret ID")
    browser.fill("Secret ID", "00000000-0000-0000-0000-000000000000")
    browser.press("ENTER")
    browser.wait_for_text("ACL token not found")
    browser.fill("Secret ID", token["SecretID"])
    browser.press("ENTER")
    browser.wait_for_text("ann", "Live", "1 running")
    browser.click("web")
    browser.wait_for_text("alive", "critical", "refused", within="Instances")
    for section in ("Services", "Allocations", "Jobs"):
        browser.click(section)
        browser.wait_for_text(section, within="h1")
        browser.wait_for_text("shown", within="table")
        assert "hidden" not in browser.text()
    browser.click("Nodes")
    browser.wait_for_text("may not see the nodes", "node:read")
    browser.click("KV")
    browser.wait_for_text("The keys are in Consul")
    assert browser.evaluate("document.querySelector('main a').href") == "http://127.0.0.1:8500/ui"
    assert not any(token["SecretID"] in url for url in browser.requests())

    # Seven streams would be one more than a browser allows. A tab that is shown again catches up.
    browser.click("Jobs")
    (allocation,) = muster.api.get("/v1/allocations?namespace=dev")
    for _ in range(3):
        browser.driver.switch_to.new_window("tab")
        browser.open(f"/ui/allocations/{allocation['ID']}")
        wait_for(lambda: shows_usage(browser))
    muster.submit(shown | {"ID": "later"})
    browser.driver.switch_to.window(browser.driver.window_handles[0])
    browser.wait_for_text("later", within="table")

    muster.api.succeed("DELETE", f"/v1/acl/token/{token['AccessorID']}")
    browser.click("Allocations")
    browser.wait_for_text("Sign in again", "Secret ID")
    browser.click("ann")
    browser.click("Sign out")
    browser.wait_for_text("Secret ID")
    assert browser.evaluate("localStorage.length") == 0
    address = muster.cli("ui", "-authenticate", "-show-url", "hidden").stdout.split()[-1]
    assert ROOT_SECRET not in address
    browser.driver.get(address)
    browser.wait_for_text("Bootstrap Token", "1 running")
    assert browser.path == "/ui/jobs/hidden"

    # From an agent that is only a node, and has not been told of the ACLs.
    browser.url = start_node(block("consul", address="127.0.0.1:8500")).api.url
    browser.open(f"/ui/allocations/{muster.allocations('hidden')[0]['ID']}")
    browser.fill("Secret ID", ROOT_SECRET)
    browser.press("ENTER")
    browser.wait_for_text("Bootstrap Token", "Live")
    wait_for(lambda: shows_usage(browser))


MARKUP = "<img src=x onerror=alert(1)>"
HOSTILE = f"{MARKUP}\x1b[31m\u202e" + "W" * 40
SHOWN = f"{MARKUP}\\x1b[31m\\u202e"
# A card clips what is too wide, so the document's own width would not tell.
TOO_WIDE = "[...document.querySelectorAll('html, .card')].some((e) => e.scrollWidth > e.clientWidth)"


def test_users_text_stays_text_on_every_page_and_fits_a_phone(muster, browser):
    from harness.browser import PHONE

    muster.start(block("client", block("meta", rack=HOSTILE)))
    name = "<b>a/b@c?#%</b>" + "W" * 40
    say = ["-c", 'printf "%s\\n" "$0"; $1', HOSTILE]
    check = block(
        "check",
        name=MARKUP,
        type="script",
        command="/bin/sh",
        args=[*say, "false"],
        interval="1s",
        timeout="5s",
    )
    service = block("service", check, name="web", tags=[HOSTILE])
    main = task(
        "main", 'driver = "raw_exec"', block("config", command="/bin/sh", args=[*say, "sleep 600"]), service
    )
    muster.run(job(main, name=name))
    (allocation,) = wait_for(lambda: muster.api.get("/v1/allocations"))
    muster.run(job(main.replace("tags = [", f'tags = ["{MARKUP}", '), name=name))
    muster.api.put(f"/v1/kv/{quote(HOSTILE)}", HOSTILE)
    Api("http://127.0.0.1:8500").put("/v1/agent/service/register", {"Name": "outside", "Tags": [HOSTILE]})
    muster.api.put("/v1/var/secret", {"Items": {HOSTILE: HOSTILE}})

    home = f"jobs/{quote(name, safe='')}"
    pages = {
        "jobs": name,
        "jobs/run": "Job file",
        home: name,
        f"{home}/timeline": MARKUP,
        f"{home}/versions": MARKUP,
        f"{home}/definition": name,
        "allocations": name,
        f"allocations/{allocation['ID']}": SHOWN,
        f"allocations/{allocation['ID']}/main/logs": SHOWN,
        "allocations/-": "Cannot find allocation",
        "clients": "dc1",
        f"clients/{allocation['NodeID']}": name,
        "services": "1 warning",
        "services/web": SHOWN,
        "services/outside": SHOWN,
        "kv": SHOWN,
        f"kv/{quote(HOSTILE)}": SHOWN,
        "variables": "secret",
        "variables/new": "Path",
        "variables/var/secret": SHOWN,
        "settings/tokens": "No token is needed",
        quote(MARKUP): "There is no page",
    }
    nameless = """[...document.querySelectorAll("a, button, input, select, textarea, [role=img]")]
        .filter((each) => !(each.ariaLabel || each.labels?.length || each.textContent.trim())).length"""
    browser.resize(PHONE)
    browser.open("/ui/clients")
    for path, text in pages.items():
        browser.go(f"/ui/{path}")
        browser.wait_for_text(text, within="main")
        assert not re.search("[\x1b\u202e]", browser.text()), path
        assert browser.evaluate("document.querySelectorAll('main img, h1 b, td b').length") == 0, path
        assert browser.evaluate(nameless) == 0, path
        assert not browser.evaluate(TOO_WIDE), path
    assert browser.errors() == []
    assert all(url.startswith(browser.url) for url in browser.requests())

    browser.click("Jobs")
    browser.click(name)
    browser.wait_for_text(name, within="h1")

    def brightness():
        return sum(map(int, re.findall(r"\d+", browser.evaluate("getComputedStyle(document.body).color"))))

    dark_text = brightness()
    browser.prefer("dark")
    assert brightness() > dark_text + 400
    browser.click("Use the light theme")
    browser.driver.refresh()
    wait_for(lambda: brightness() == dark_text)

    # The browser holds the page to its policy.
    with pytest.raises(Exception, match="TrustedHTML"):
        browser.evaluate("document.body.innerHTML = arguments[0]", MARKUP)
