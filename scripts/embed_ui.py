"""embed_ui.py OUTPUT FOLDER FILE...: writes the web page's files as the table of src/api/ui/files.h."""

import hashlib
import json
import sys
from pathlib import Path

CONTENT_TYPES = {
    ".css": "text/css; charset=utf-8",
    ".html": "text/html; charset=utf-8",
    ".js": "text/javascript; charset=utf-8",
    ".svg": "image/svg+xml",
}


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


def table(folder: Path, files: list[Path]) -> str:
    contents = {file.resolve().relative_to(folder.resolve()): file.read_bytes() for file in sorted(files)}
    edition = digest(repr(contents).encode())
    index = Path("index.html")
    contents[index] = contents[index].replace(b'"/ui/assets/', f'"/ui/assets/@{edition}/'.encode())
    everything, rows = b"", []
    for path, data in contents.items():
        texts = ", ".join(map(json.dumps, (str(path), CONTENT_TYPES[path.suffix], f'"{digest(data)}"')))
        rows.append(f"    {{{texts}, ui_bytes + {len(everything)}, {len(data)}}},")
        everything += data
    lines = [
        '#include "api/ui/files.h"',
        f'const char ui_edition[] = "{edition}";',
        f"const unsigned char ui_bytes[] = {{{','.join(map(str, everything))}}};",
        "const size_t ui_bytes_len = sizeof ui_bytes;",
        "const struct ui_file ui_files[] = {",
        *rows,
        "    {0},",
        "};",
    ]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    output, folder, *files = map(Path, sys.argv[1:])
    output.write_text(table(folder, files))
