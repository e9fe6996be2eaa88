"""The processes of a throwaway host, as /proc shows them."""

import re
from collections import defaultdict
from contextlib import suppress
from pathlib import Path


def pids_named(name):
    """Without those that have ended and wait to be reaped."""
    found = []
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            before, _, after = (folder / "stat").read_text().rpartition(") ")
            if before.partition("(")[2] == name and after[0] not in "ZX":
                found.append(int(folder.name))
    return found


def keepers_of(agent):
    """A keeper works in its node's state directory, which a task that it is starting soon leaves."""
    found = []
    for pid in pids_named("muster-keeper"):
        with suppress(OSError):
            if Path(f"/proc/{pid}/cwd").readlink().is_relative_to(agent.data_dir / "client"):
                found.append(pid)
    return sorted(found)


def descriptors_of(pid):
    """What each is open on."""
    found = []
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with suppress(FileNotFoundError):
            found.append(str(link.readlink()))
    return found


def task_processes():
    """The names of the programs that run for each allocation, whoever their parent is."""
    found = defaultdict(list)
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if match := re.search(rb"(?:^|\0)NOMAD_ALLOC_ID=([^\0]+)", (folder / "environ").read_bytes()):
                name = (folder / "comm").read_text().strip()
                found[match[1].decode()].append(name)
    return {allocation: sorted(names) for allocation, names in found.items()}
