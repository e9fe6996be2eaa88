"""Which folder of src/ may include which."""

import re
from collections.abc import Iterator
from pathlib import Path

# A folder includes only from itself and from the rows above its own.
ROWS = [
    {"base"},
    {"lang"},
    {"model"},
    {"state"},
    {"scheduler", "lifecycle"},
    {"explain"},
    {"net"},
    {"keeper", "fetch", "proxy"},
    {"store"},
    {"catalog"},
    {"server", "node"},
    {"api"},
    {"agent"},
    {"cli"},
]
FOLDERS = set().union(*ROWS)
LIBC_ONLY = {"keeper"}
# Outside base/, but needing nothing else.
LIBC_ONLY_HEADERS = {"model/keeper_protocol.h"}

# These never read a clock, a socket or a file, so they have no use for the headers that do.
PURE = {"lang", "model", "state", "scheduler", "lifecycle", "explain"}
IMPURE_HEADER = re.compile(r"(unistd|fcntl|dirent|poll|netdb|pthread|sqlite3|base/file)\.h|event2/")

INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*(["<])([^">]+)', re.MULTILINE)


def allowed(folder: str) -> set[str]:
    if folder in LIBC_ONLY:
        return {folder, "base"}
    row = next(number for number, folders in enumerate(ROWS) if folder in folders)
    return {folder}.union(*ROWS[:row])


def violations(path: Path, text: str) -> Iterator[str]:
    """`path` starts with src/."""
    folder = path.parts[1]
    if folder not in FOLDERS:
        yield f"{path}: src/{folder} has no row in scripts/layers.py"
        return
    for match in INCLUDE.finditer(text):
        quote, header = match.groups()
        place = f"{path}:{len(text[: match.end()].splitlines())}"
        source = header.split("/")[0]
        if folder in PURE and IMPURE_HEADER.match(header):
            yield f"{place}: {folder}/ is pure, and may not include {header}"
        elif quote == '"' and (source not in FOLDERS or ".." in header):
            yield f'{place}: write "{header}" as a path from src/'
        elif quote == '"' and source not in allowed(folder) and header not in LIBC_ONLY_HEADERS:
            yield f"{place}: {folder}/ may not include from {source}/"
