"""Which folder of src/ may include which, and what a pure one may not call."""

import re
from collections.abc import Iterator
from pathlib import Path

# Nothing includes from these.
PROGRAMS = {"keeper", "fetch", "proxy"}
# A folder includes only from itself and from the rows above its own.
ROWS = [
    {"base"},
    {"lang"},
    {"model"},
    {"state"},
    {"scheduler", "lifecycle"},
    {"explain"},
    {"net"},
    PROGRAMS,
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

# These never read a clock, a socket or a file. Of base/ and the system they include only what is listed.
PURE = {"lang", "model", "state", "scheduler", "lifecycle", "explain"}
PURE_BASE = """
    address address_bits arena backoff buf byte_size diagnostics dict encoding error fields hash json
    json_reader json_writer list mem metrics nanos openssl_cleanup random record rotated_log shell_word
    signals slabs text unicode utf8 value vec vec_copy zone
"""
PURE_SYSTEM = """
    assert crypt ctype endian errno float fnmatch inttypes limits math net/if openssl/err openssl/evp
    openssl/pem pcre2 stdarg stdbool stddef stdint stdio stdlib string strings time yaml
"""
PURE_HEADERS = {f"base/{name}.h" for name in PURE_BASE.split()}
PURE_HEADERS |= {f"{name}.h" for name in PURE_SYSTEM.split()}
# What those headers declare besides.
IMPURE_CALL = re.compile(
    r"""(?<![\w.])(?<!->)(
        time | clock | clock_(gettime|nanosleep) | timespec_get | nanosleep | localtime(_r)? | mktime
      | tzset | zone_load
      | f?open | freopen | fdopen | popen | tmpfile | remove | rename | v?[fd]?printf | f?puts | perror
      | realpath | mk[sd]temp | system | (secure_)?getenv | rotated_log_\w+ | BIO_new_file
      | socket | connect | bind | send(to|msg)? | recv(from|msg)? | if_nametoindex | if_nameindex
      | s?rand(om)? | [dlm]rand48 | arc4random\w* | RAND_\w+
    )\(""",
    re.VERBOSE,
)
NOT_CODE = re.compile(r"""/\*.*?\*/|//[^\n]*|"(\\.|[^"\\])*"|'(\\.|[^'\\])*'""", re.DOTALL)

INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*(["<])([^">]+)', re.MULTILINE)


def allowed(folder: str) -> set[str]:
    if folder in LIBC_ONLY:
        return {folder, "base"}
    row = next(number for number, folders in enumerate(ROWS) if folder in folders)
    return {folder}.union(*(folders - PROGRAMS for folders in ROWS[:row]))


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
        if quote == '"' and (source not in FOLDERS or ".." in header):
            yield f'{place}: write "{header}" as a path from src/'
        elif folder in PURE and (quote == "<" or source == "base") and header not in PURE_HEADERS:
            yield f"{place}: {folder}/ is pure, and may not include {header}"
        elif folder in LIBC_ONLY and header in LIBC_ONLY_HEADERS:
            continue
        elif quote == '"' and source not in allowed(folder):
            yield f"{place}: {folder}/ may not include from {source}/"
    if folder in PURE:
        code = NOT_CODE.sub(lambda skipped: " " + "\n" * skipped[0].count("\n"), text)
        for call in IMPURE_CALL.finditer(code):
            line = len(code[: call.end()].splitlines())
            yield f"{path}:{line}: {folder}/ is pure, and may not call {call[1]}"
