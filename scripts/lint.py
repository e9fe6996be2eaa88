"""lint.py [--format] [FILE | FOLDER]...: checks the sources, or rewrites them in the project's format."""

import functools
import hashlib
import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import exports
import layers

ROOT = Path(__file__).resolve().parents[1]
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
TIDY_CACHE = CACHE / "muster-lint"
WEB_TOOLS = CACHE / "muster-web-tools" / "node_modules"
INCLUDE_FOLDERS = [Path("src"), Path("tests")]
C_FLAGS = [
    *("-std=gnu11", "-D_GNU_SOURCE", '-DMUSTER_VERSION="0"', "-fno-caret-diagnostics"),
    *("-Wall", "-Wextra", "-Wno-missing-field-initializers"),
    *(f"-iquote{folder}" for folder in INCLUDE_FOLDERS),
]


@dataclass
class Sources:
    c: list[Path]
    python: list[Path]
    shell: list[Path]
    web: list[Path]
    is_whole_tree: bool

    @classmethod
    def find(cls, places: Sequence[str] = ()) -> "Sources":
        everything = sorted(path for place in places or ["."] for path in _files_in(Path(place)))
        return cls(
            c=[path for path in everything if path.suffix in (".c", ".h")],
            python=[path for path in everything if path.suffix == ".py"],
            shell=[path for path in everything if _is_shell(path)],
            web=[path for path in everything if path.parts[0] == "ui" and path.suffix != ".svg"],
            is_whole_tree=not places,
        )


def _files_in(place: Path) -> Iterator[Path]:
    if not place.exists():
        sys.exit(f"{place}: no such file")
    if place.is_file():
        yield Path(os.path.relpath(place))
    elif place.name not in (".git", "build", "inputs", "__pycache__"):
        for entry in place.iterdir():
            yield from _files_in(entry)


def _is_shell(path: Path) -> bool:
    with path.open("rb") as file:
        first_line = file.readline(80)
    return first_line.startswith(b"#!") and first_line.rstrip().endswith(b"sh")


def complaints(command: Sequence[str], files: Sequence[Path], after: Sequence[str] = ()) -> str:
    """What the tool says if it fails; nothing if it passes."""
    if not files:
        return ""
    try:
        result = subprocess.run([*command, *files, *after], capture_output=True, text=True, errors="replace")
    except FileNotFoundError:
        return f"{command[0]} is not installed: see `make deps`\n"
    return "" if result.returncode == 0 else result.stdout + result.stderr or f"{command[0]} failed\n"


def _web_tool(name: str, *options: str) -> list[str]:
    os.environ["NODE_PATH"] = str(WEB_TOOLS)  # Where eslint.config.cjs finds its rules.
    return [str(WEB_TOOLS / ".bin" / name), *options]


@functools.cache
def _read(path: Path) -> str:
    return path.read_text(errors="replace")


def _add_with_headers(path: Path, found: set[Path]) -> None:
    found.add(path)
    for _, header in layers.INCLUDE.findall(_read(path)):
        for folder in (path.parent, *INCLUDE_FOLDERS):
            if (candidate := Path(os.path.normpath(folder / header))) not in found and candidate.is_file():
                _add_with_headers(candidate, found)


@functools.cache
def _tidy_version() -> str:
    return subprocess.getoutput("clang-tidy --version")


def tidy(path: Path) -> str:
    """A pass is remembered under a hash of all that went into it, which any checkout can share."""
    inputs = {config for folder in path.parents if (config := folder / ".clang-tidy").exists()}
    _add_with_headers(path, inputs)
    contents = [(str(file), _read(file)) for file in sorted(inputs)]
    passed = TIDY_CACHE / hashlib.sha256(repr((_tidy_version(), C_FLAGS, contents)).encode()).hexdigest()
    if passed.exists():
        return ""
    output = complaints(["clang-tidy", "--quiet"], [path], ["--", *C_FLAGS])
    if not output:
        TIDY_CACHE.mkdir(parents=True, exist_ok=True)
        passed.touch()
    return output


def check(sources: Sources) -> dict[str, str]:
    """Each tool's complaints, by its name."""
    python = [sys.executable, "-m"]
    typed = [path for path in sources.python if not path.name.startswith(("test_", "conftest"))]
    typed = [path for path in typed if path.parts[0] != "tests" or "harness" in path.parts]
    scripts = [path for path in sources.web if path.suffix == ".js"]
    tools = {
        "mypy": ([*python, "mypy"], typed),
        "clang-format": (["clang-format", "--dry-run", "--Werror", "--ferror-limit=1"], sources.c),
        "black": ([*python, "black", "--check", "--diff", "--quiet"], sources.python),
        "flake8": ([*python, "flake8", "--jobs=1"], sources.python),
        "shellcheck": (["shellcheck"], sources.shell),
        "prettier": (_web_tool("prettier", "--check"), sources.web),
        "eslint": (_web_tool("eslint", "--max-warnings=0"), scripts),
        "tsc": (
            _web_tool("tsc", "--checkJs", "--project"),
            [Path("ui/jsconfig.json")] if sources.web else [],
        ),
    }
    product = [path for path in sources.c if path.parts[0] == "src"]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        running = {name: pool.submit(complaints, *tool) for name, tool in tools.items()}
        tidied = pool.map(tidy, [path for path in sources.c if path.suffix == ".c"])
        return {
            "layers": "".join(
                f"{line}\n" for path in product for line in layers.violations(path, _read(path))
            ),
            **({"exports": exports.check()} if sources.is_whole_tree else {}),
            **{name: future.result() for name, future in running.items()},
            # A fault in a header is reported by every file that includes it.
            "clang-tidy": "".join(dict.fromkeys("".join(tidied).splitlines(keepends=True))),
        }


def reformat(sources: Sources) -> dict[str, str]:
    return {
        "clang-format": complaints(["clang-format", "-i"], sources.c),
        "black": complaints([sys.executable, "-m", "black", "--quiet"], sources.python),
        "prettier": complaints(_web_tool("prettier", "--write"), sources.web),
    }


def main(arguments: list[str]) -> int:
    os.chdir(ROOT)
    sources = Sources.find([argument for argument in arguments if argument != "--format"])
    results = reformat(sources) if "--format" in arguments else check(sources)
    for tool, output in results.items():
        if output:
            print(f"== {tool}\n{output}")
    return int(any(results.values()))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
