"""A cgroup tree of a throwaway host's own, so that whatever runs there leaves no cgroup behind."""

import os
import uuid
from dataclasses import dataclass
from pathlib import Path

from .waiting import wait_for

MOUNT_ROOT = Path("/sys/fs/cgroup")


@dataclass
class Hierarchy:
    mount_point: Path
    kind: str
    options: str
    group: Path  # The host's root, as the caller sees it.

    @property
    def is_only_one(self) -> bool:
        return self.mount_point == MOUNT_ROOT

    def create(self) -> None:
        self.group.mkdir()
        if self.kind == "cgroup" and "cpuset" in self.options.split(","):
            for name in ("cpuset.cpus", "cpuset.mems"):  # Empty in a new group, which then admits nobody.
                (self.group / name).write_text((self.group.parent / name).read_text())

    def join(self) -> None:
        (self.group / "cgroup.procs").write_text("0")

    def remove(self) -> None:
        def remove_tree() -> bool:
            for folder, _, _ in os.walk(self.group, topdown=False):
                os.rmdir(folder)
            return True

        wait_for(remove_tree, f"{self.group} to empty", interval=0.02)


def plan_hierarchies() -> list[Hierarchy]:
    """Names a new group in each mounted hierarchy, under the caller's own."""
    name = f"muster-test-{uuid.uuid4().hex}"
    memberships = [line.split(":", 2)[1:] for line in Path("/proc/self/cgroup").read_text().splitlines()]
    found = {}
    for line in Path("/proc/mounts").read_text().splitlines():
        _, point, kind, options = line.split()[:4]
        if kind not in ("cgroup", "cgroup2"):
            continue
        wanted = options.split(",") if kind == "cgroup" else [""]
        own = next(path for controllers, path in memberships if controllers.split(",")[0] in wanted)
        parent = Path(point + own)
        if not parent.exists():  # In a container, the mount may start at the caller's group.
            parent = Path(point)
        if Path(point) == MOUNT_ROOT != parent:
            parent = parent.parent  # A v2 group that holds processes cannot hand controllers down.
        found[point] = Hierarchy(Path(point), kind, options, parent / name)
    return list(found.values())


def delegate_controllers() -> None:
    """On a v2-only host, empties the root group so that groups below it can have limits."""
    leaf = MOUNT_ROOT / "init"
    leaf.mkdir()
    for pid in (MOUNT_ROOT / "cgroup.procs").read_text().split():
        (leaf / "cgroup.procs").write_text(pid)
    for controller in (MOUNT_ROOT / "cgroup.controllers").read_text().split():
        (MOUNT_ROOT / "cgroup.subtree_control").write_text(f"+{controller}")


def thaw() -> None:
    """A process frozen by cgroup v1 outlives SIGKILL, and would keep its host from ending."""
    for state in (MOUNT_ROOT / "freezer").glob("**/freezer.state"):
        state.write_text("THAWED")
