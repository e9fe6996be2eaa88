"""What src/ exports and no other file of it uses, according to the objects of the dev build."""

import json
import os
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BUILD = Path("build/dev")
TEST_FOLDERS = ("tests", "bench")

# Exported only for a test or a benchmark, and why.
FOR_TESTS = {
    "allocation_port": "the scheduler's tests and the simulated nodes read back a placement",
    "http_reader_feed": "fuzzed without a socket",
    "http_request_stream": "shows how much of a streamed reply is queued",
    "http_server_port": "a test lets the kernel choose the port",
    "ip_equal": "the fuzzer compares an address with itself, printed and parsed",
    "metric_filter_allows": "its rules are tested without a scrape",
    "random_next": "tests draw whole words from a seed",
    "spare_blocks_start": "the loop calls it too, but not in a build with ASan",
    "state_deployment": "the scheduler's tests follow a deployment that is no longer the latest",
    "type_desired_status": "the simulation names statuses in its verdicts",
    "type_mesh_instances": "fuzzed on its own",
    "type_mesh_intentions": "fuzzed on its own",
    "websocket_send_binary": "the test's server echoes frames of both kinds",
    "zone_parse": "fuzzed without a file",
}


@dataclass
class Symbols:
    exported: set[str] = field(default_factory=set)
    imported: set[str] = field(default_factory=set)


def read_symbols(objects: Mapping[Path, Path]) -> dict[Path, Symbols]:
    """From each object file's source, to each source's symbols."""
    command = ["nm", "--extern-only", "--portability", "--print-file-name", *map(str, objects)]
    sources: dict[Path, Symbols] = defaultdict(Symbols)
    for line in subprocess.check_output(command, text=True).splitlines():
        file, _, rest = line.rpartition(": ")
        name, kind = rest.split()[:2]
        if name != "main" and not name.startswith("_"):  # Those are the compiler's and the sanitizers'.
            symbols = sources[objects[Path(file)]]
            (symbols.imported if kind == "U" else symbols.exported).add(name)
    return sources


def _imports(symbols: Iterable[Symbols]) -> set[str]:
    return {name for each in symbols for name in each.imported}


def violations(sources: Mapping[Path, Symbols], for_tests: Iterable[str] = FOR_TESTS) -> Iterator[str]:
    used = _imports(symbols for path, symbols in sources.items() if path.parts[0] not in TEST_FOLDERS)
    tested = _imports(sources.values()) - used
    excuses = set(for_tests)
    for path in sorted(path for path in sources if path.parts[0] == "src"):
        for name in sorted(sources[path].exported - used):
            if name not in tested:
                yield f"{path}: no other file uses {name}: make it static, or remove it"
            elif name not in excuses:
                yield f"{path}: only tests use {name}: remove it, or give the reason in scripts/exports.py"
            excuses.discard(name)
    for name in sorted(excuses):
        yield f"scripts/exports.py: {name} needs no reason any more"


def check() -> str:
    """Compiles what is out of date, and links nothing."""
    try:
        build = ["scripts/build", BUILD.name]
        subprocess.run([*build, "build.ninja"], check=True, stdout=subprocess.DEVNULL)
        objects = {
            BUILD / entry["output"]: Path(os.path.normpath(BUILD / entry["file"]))
            for entry in json.loads((BUILD / "compile_commands.json").read_text())
        }
        subprocess.run([*build, *(path.relative_to(BUILD) for path in objects)], check=True)
    except subprocess.CalledProcessError:
        return "the dev build failed\n"
    return "".join(f"{line}\n" for line in violations(read_symbols(objects)))


if __name__ == "__main__":
    os.chdir(ROOT)
    sys.exit(check() or 0)
