"""Where the build, the peers and the reference material are."""

import os
import shutil
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
BUILD = ROOT / "build" / os.environ.get("MUSTER_BUILD", "dev")
SHARED = (ROOT.parent / "shared").resolve()
PEERS = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "muster-peers" / "bin"
KERNEL = PEERS.parents[1] / "muster-kernel/vmlinuz"
SEARCH_PATH = [*os.get_exec_path(), str(PEERS), "/usr/sbin", "/sbin"]

# These exist on a throwaway host only, which has a /tmp of its own.
LOGS = Path("/tmp/logs")
SANITIZER_REPORTS = Path("/tmp/sanitizer")


class Unavailable(unittest.SkipTest):
    """Something from outside the checkout is missing. It skips a test, or fails it in CI."""


def find_program(name: str) -> str:
    path = shutil.which(name, path=os.pathsep.join(SEARCH_PATH))
    if path is None:
        raise Unavailable(f"{name} is not installed: see `make deps`")
    return path


def shared(relative: str) -> Path:
    """A file or folder under ../shared, to be read in place."""
    path = SHARED / relative
    if not path.exists():
        raise Unavailable(f"../shared/{relative} is missing")
    return path


def scratch(name: str) -> Path:
    """A folder that disappears with the host. Its path is short, for the sake of unix sockets."""
    path = Path("/tmp") / name
    path.mkdir(exist_ok=True)
    return path
