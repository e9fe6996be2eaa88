"""Installing the build under test, and a root in which that leaves this machine alone."""

import os
import subprocess

from harness import BUILD, ROOT
from harness.host import MS_BIND, MS_REC, mount
from harness.paths import scratch


def output_of(*command, **options):
    result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options)
    assert result.returncode == 0, f"{command}: {result.stdout}"
    return result.stdout


def make(*arguments, checkout=ROOT):
    """With the build under test in place of a new one."""
    return output_of("make", "--no-print-directory", "-C", checkout, "-o", "all", f"FROM={BUILD}", *arguments)


def make_install(prefix):
    make("install", f"PREFIX={prefix}")


def enter_overlay():
    """From here on, this process sees the machine's files but changes only a copy. Returns the changes."""
    layers = scratch("overlay")
    mount("tmpfs", layers, "tmpfs")
    upper, work, root = (layers / name for name in ("upper", "work", "root"))
    for folder in (upper, work, root):
        folder.mkdir()
    mount("overlay", root, "overlay", options=f"lowerdir=/,upperdir={upper},workdir={work}")
    for kept in ("/dev", "/proc", "/run", "/tmp", str(ROOT)):
        (root / kept[1:]).mkdir(parents=True, exist_ok=True)
        mount(kept, root / kept[1:], flags=MS_BIND | MS_REC)
    os.chroot(root)
    os.chdir("/")
    return upper
