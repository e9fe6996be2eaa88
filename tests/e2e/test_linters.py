"""The project's own linters can fail."""

import subprocess
import sys
from pathlib import Path

from harness.paths import ROOT

sys.path.append(str(ROOT / "scripts"))

import exports  # noqa: E402
import layers  # noqa: E402


def complaints(path, text):
    return [line.split(": ", 1)[1] for line in layers.violations(Path("src", path), text)]


def test_a_folder_includes_only_from_rows_above_its_own():
    for path, header, complaint in [
        ("node/a.c", "node/b.h", None),
        ("node/a.c", "store/store.h", None),
        ("node/a.c", "server/server.h", "node/ may not include from server/"),
        ("net/a.h", "store/store.h", "net/ may not include from store/"),
        ("node/a.c", "keeper/spawn.h", "node/ may not include from keeper/"),
        ("keeper/a.c", "model/keeper_protocol.h", None),
        ("keeper/a.c", "model/job.h", "keeper/ may not include from model/"),
        ("base/a.c", "model/keeper_protocol.h", "base/ may not include from model/"),
        ("net/a.c", "net/../api/guard.h", 'write "net/../api/guard.h" as a path from src/'),
        ("net/a.c", "loop.h", 'write "loop.h" as a path from src/'),
        ("misc/a.c", "base/text.h", "src/misc has no row in scripts/layers.py"),
    ]:
        assert complaints(path, f'#include "{header}"\n') == ([complaint] if complaint else [])


def test_a_pure_folder_reaches_no_clock_socket_or_file():
    for header in ('"base/clock.h"', '"base/entropy.h"', '"base/log.h"', "<unistd.h>", "<sys/socket.h>"):
        refusal = f"scheduler/ is pure, and may not include {header[1:-1]}"
        assert complaints("scheduler/a.c", f"#include {header}\n") == [refusal]
        assert complaints("server/a.c", f"#include {header}\n") == []
    for call in ("time", "clock_gettime", "localtime_r", "fopen", "getenv", "rand", "connect", "zone_load"):
        assert complaints("model/a.c", f"x = {call}(y);") == [f"model/ is pure, and may not call {call}"]
        assert complaints("server/a.c", f"x = {call}(y);") == []
    harmless = '/* time(0)\n */ f(\'"\', "time(0)", a->time(0), b.time(0), start_time(0));\n'
    assert list(layers.violations(Path("src/lang/a.c"), harmless + "time(0);")) == [
        "src/lang/a.c:3: lang/ is pure, and may not call time"
    ]


def test_the_architecture_page_has_the_rows_that_are_enforced():
    section = (ROOT / "docs/architecture.md").read_text().split("## Folders")[1].split("\n## ")[0]
    rows = [line.split("|") for line in section.splitlines() if line.startswith("| `")][1:]
    folders = [{name.strip(" `/") for name in row[1].split(",")} for row in rows]
    assert folders == layers.ROWS
    assert {name for names, row in zip(folders, rows) if "yes" in row[3] for name in names} == layers.PURE


def test_exports_that_nothing_uses_are_found(tmp_path):
    objects = {}
    for number, (path, text) in enumerate(
        {
            "src/a.c": "int used, idle, probed, excused; void own(void) {} int main(void) { own(); }",
            "src/b.c": "extern int used; static int own(void) { return used; }",
            "tests/c.c": "extern int probed, excused; int helper(void) { return probed + excused; }",
        }.items()
    ):
        output = tmp_path / f"{number}.o"
        subprocess.run(["cc", "-c", "-xc", "-o", output, "-"], input=text, text=True, check=True)
        objects[output] = Path(path)
    assert list(exports.violations(exports.read_symbols(objects), ["excused", "used"])) == [
        "src/a.c: no other file uses idle: make it static, or remove it",
        "src/a.c: no other file uses own: make it static, or remove it",
        "src/a.c: only tests use probed: remove it, or give the reason in scripts/exports.py",
        "scripts/exports.py: used needs no reason any more",
    ]
