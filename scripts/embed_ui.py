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


def table(folder: Path, files: list[Path]) -> str:
    arrays, rows = [], []
    for number, file in enumerate(files):
        data = file.read_bytes()
        etag = f'"{hashlib.sha256(data).hexdigest()[:16]}"'
        texts = (str(file.resolve().relative_to(folder.resolve())), CONTENT_TYPES[file.suffix], etag)
        arrays.append(f"static const unsigned char file_{number}[] = {{{','.join(map(str, data))}}};")
        rows.append(f"    {{{', '.join(map(json.dumps, texts))}, file_{number}, sizeof file_{number}}},")
    head = '#include "api/ui/files.h"'
    return "\n".join([head, *arrays, "const struct ui_file ui_files[] = {", *rows, "    {0},", "};", ""])


if __name__ == "__main__":
    output, folder, *files = map(Path, sys.argv[1:])
    output.write_text(table(folder, files))
