"""The manual has no dead link, and names everything that a user can type."""

import re

from acl_setup import routes_of
from harness import ROOT

README = ROOT / "README.md"
PAGES = sorted((ROOT / "docs").glob("*.md"))
# The files under src/ with the field tables of the agent's configuration.
SETTINGS = """
    agent/config_fields.c agent/tls_part.c api/ui/ui.c catalog/config.c model/acl.c model/consul_config.c
    model/driver_plugins.c model/scheduler_config.c model/vault.c node/node_config.c server/server.c
    store/etcd_client.c
"""


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    for target in re.findall(r"\]\(([^)]+)\)", re.sub(r"`[^`\n]*`", "", prose(page))):
        if "://" not in target:
            path, _, anchor = target.partition("#")
            yield (page.parent / path).resolve() if path else page, anchor


def quoted(text):
    return re.findall(r"`([^`\n]+)`", text)


def section(page, heading):
    return (ROOT / "docs" / page).read_text().split(f"\n## {heading}\n")[1].split("\n## ")[0]


def test_links_resolve_and_the_readme_leads_to_every_page():
    dead = [
        f"{page.name}: {target.name}#{anchor}"
        for page in (README, *PAGES)
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert dead == []
    assert set(PAGES) - {target for target, _ in links(README)} == set()


def test_the_table_of_commands_is_complete(muster):
    def commands(*words):
        following = muster.cli("completion", "-words", "--", *words, "").stdout.split()
        return {found for word in following for found in commands(*words, word)} or {" ".join(words)}

    table = section("api.md", "Commands").strip().split("\n\n")[0]
    rows = [row.split("|") for row in table.splitlines()[2:]]
    listed = {
        f"{first} {rest}".strip()
        for row in rows
        for first in quoted(row[1])
        for rest in quoted(row[2]) or [""]
    }
    assert listed == commands()


def test_every_word_of_every_route_is_listed():
    for folder, page, heading in ("nomad", "api.md", "Routes"), ("consul", "catalog.md", "Consul's HTTP API"):
        known = {"v1", *re.split(r"[/ ]", " ".join(quoted(section(page, heading))))}
        patterns = {route.pattern for route in routes_of(folder)}
        assert len(patterns) > 30
        assert {each for each in patterns if set(re.findall(r"/([^:*/][^/]*)", each)) - known} == set()


def test_every_setting_of_the_agent_is_named():
    words = set(re.findall(r"\w+\*?", "".join(page.read_text() for page in PAGES)))
    prefixes = tuple(word[:-1] for word in words if word.endswith("_*"))
    for file in SETTINGS.split():
        names = re.findall(r'\{"\w+", "(\w+)"', (ROOT / "src" / file).read_text())
        assert names, file
        assert [name for name in names if name not in words and not name.startswith(prefixes)] == []
