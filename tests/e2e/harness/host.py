"""A throwaway host: loopback only, with its own processes, /tmp and /run.

Default ports are free there, nothing can reach another machine, and every process ends with it.
Three forks make one: the first creates the namespaces, the second is their process 1, and the
third does the work.
"""

import ctypes
import fcntl
import os
import pickle
import shutil
import signal
import socket
import struct
import sys
import tempfile
import traceback
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO, TypeVar

from . import cgroups
from .paths import LOGS, ROOT, SANITIZER_REPORTS, SEARCH_PATH, SHARED, Unavailable

T = TypeVar("T")

CLONE_NEWNS, CLONE_NEWCGROUP, CLONE_NEWUTS = 0x20000, 0x2000000, 0x4000000
CLONE_NEWUSER, CLONE_NEWPID, CLONE_NEWNET = 0x10000000, 0x20000000, 0x40000000
MS_BIND, MS_REC, MS_PRIVATE, MNT_DETACH = 0x1000, 0x4000, 0x40000, 2
SIOCSIFFLAGS, IFF_UP, PR_SET_PDEATHSIG = 0x8914, 1, 1

# Read here because, inside a user namespace, everybody is root.
IS_ROOT = os.geteuid() == 0

_libc = ctypes.CDLL(None, use_errno=True)


class HostError(Exception):
    """The host ended without a result."""


def require_root(purpose: str) -> None:
    if not IS_ROOT:
        raise Unavailable(f"{purpose} needs root")


def mount(source: str, target: str | Path, kind: str = "", flags: int = 0, options: str = "") -> None:
    _call("mount", source.encode(), bytes(Path(target)), kind.encode(), flags, options.encode())


def run_on_host(work: Callable[[], T], timeout: float, with_cgroups: bool = False) -> T:
    """Calls `work` on a new host and returns its result, which has to be picklable.

    The host has no cgroups unless asked; then it sees a new, empty group as the root of the tree.
    """
    with ExitStack() as cleanup:
        hierarchies = _create_cgroups(cleanup) if with_cgroups else []
        tmp = Path(tempfile.mkdtemp(prefix="muster-host-"))
        cleanup.callback(shutil.rmtree, tmp, ignore_errors=True)
        outcome = cleanup.enter_context(tempfile.TemporaryFile())

        def process_one() -> None:
            _furnish(tmp, hierarchies)
            worker = _fork(lambda: _report(outcome, work(), None), outcome)
            _reap_until(worker, timeout)
            if hierarchies:
                cgroups.thaw()

        def create() -> None:
            _unshare(hierarchies)
            os.waitpid(_fork(process_one, outcome), 0)

        _wait_or_kill(_fork(create, outcome))
        outcome.seek(0)
        try:
            result: T
            result, error = pickle.load(outcome)
        except EOFError:
            raise HostError(f"the host crashed, or was still busy after {timeout:g} s") from None
    if error:
        raise error
    return result


def _call(function: str, *arguments: object) -> None:
    if getattr(_libc, function)(*arguments) < 0:
        code = ctypes.get_errno()
        raise OSError(code, f"{function}{arguments}: {os.strerror(code)}")


def _report(outcome: IO[bytes], result: object, error: Exception | None) -> None:
    outcome.write(pickle.dumps((result, error)))
    outcome.flush()


def _fork(body: Callable[[], None], outcome: IO[bytes]) -> int:
    sys.stdout.flush()
    if pid := os.fork():
        return pid
    try:
        _call("prctl", PR_SET_PDEATHSIG, signal.SIGKILL)
        body()
    except Unavailable as error:
        _report(outcome, None, error)
    except BaseException:
        _report(outcome, None, HostError(traceback.format_exc()))
    finally:
        with suppress(OSError):
            sys.stdout.flush()
        os._exit(0)


def _wait_or_kill(pid: int) -> None:
    try:
        os.waitpid(pid, 0)
    except BaseException:
        os.kill(pid, signal.SIGKILL)
        os.waitpid(pid, 0)
        raise


def _reap_until(worker: int, timeout: float) -> None:
    signal.signal(signal.SIGALRM, lambda *_: os.kill(worker, signal.SIGKILL))
    signal.setitimer(signal.ITIMER_REAL, timeout)
    while os.wait()[0] != worker:
        pass
    signal.setitimer(signal.ITIMER_REAL, 0)


def _create_cgroups(cleanup: ExitStack) -> list[cgroups.Hierarchy]:
    require_root("a host with cgroups")
    hierarchies = cgroups.plan_hierarchies()
    if not hierarchies:
        raise Unavailable("no cgroups are mounted")
    for hierarchy in hierarchies:
        cleanup.callback(hierarchy.remove)
        try:
            hierarchy.create()
        except OSError as error:
            raise Unavailable(f"cannot create a cgroup: {error}") from error
    return hierarchies


def _unshare(hierarchies: list[cgroups.Hierarchy]) -> None:
    for hierarchy in hierarchies:
        hierarchy.join()
    user, group = os.geteuid(), os.getegid()
    flags = CLONE_NEWNS | CLONE_NEWCGROUP | CLONE_NEWUTS | CLONE_NEWPID | CLONE_NEWNET
    try:
        _call("unshare", flags if IS_ROOT else flags | CLONE_NEWUSER)
        if not IS_ROOT:
            Path("/proc/self/setgroups").write_text("deny")
            Path("/proc/self/uid_map").write_text(f"0 {user} 1")
            Path("/proc/self/gid_map").write_text(f"0 {group} 1")
        mount("none", "/", flags=MS_REC | MS_PRIVATE)
    except OSError as error:
        raise Unavailable(f"a throwaway host needs root or user namespaces: {error}") from error


def _furnish(tmp: Path, hierarchies: list[cgroups.Hierarchy]) -> None:
    mount("proc", "/proc", "proc")
    _mount_run()
    _mount_tmp(tmp)
    if IS_ROOT:
        _mount_sys(hierarchies)
    with socket.socket() as control:
        fcntl.ioctl(control, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
    _set_environment()


def _mount_run() -> None:
    resolver = Path("/etc/resolv.conf").resolve()
    mount("tmpfs", "/run", "tmpfs", options="mode=755")
    if resolver.is_relative_to("/run"):
        resolver.parent.mkdir(parents=True, exist_ok=True)
        resolver.touch()
    if resolver.exists():
        Path("/run/host-resolv.conf").write_text("nameserver 127.0.0.1\n")
        mount("/run/host-resolv.conf", resolver, flags=MS_BIND)


def _mount_tmp(tmp: Path) -> None:
    """Replaces /tmp, but keeps the checkout and the peers in view if they live there."""
    tmp.chmod(0o1777)
    for needed in (ROOT, SHARED, *map(Path, SEARCH_PATH)):
        if Path("/tmp") in needed.parents and needed.is_dir():
            top = needed.parts[2]
            if not (tmp / top).exists():
                (tmp / top).mkdir()
                mount(f"/tmp/{top}", tmp / top, flags=MS_BIND | MS_REC)
    mount(str(tmp), "/tmp", flags=MS_BIND | MS_REC)
    for folder in (LOGS, SANITIZER_REPORTS):
        folder.mkdir()
        folder.chmod(0o1777)


def _mount_sys(hierarchies: list[cgroups.Hierarchy]) -> None:
    _call("umount2", b"/sys", MNT_DETACH)
    mount("sysfs", "/sys", "sysfs")
    if hierarchies and not hierarchies[0].is_only_one:
        mount("tmpfs", cgroups.MOUNT_ROOT, "tmpfs", options="mode=755")
    for hierarchy in hierarchies:
        hierarchy.mount_point.mkdir(exist_ok=True)
        mount(hierarchy.kind, hierarchy.mount_point, hierarchy.kind, options=_own_options(hierarchy))
        if hierarchy.is_only_one:
            cgroups.delegate_controllers()


def _own_options(hierarchy: cgroups.Hierarchy) -> str:
    """The options that select a hierarchy, without those that belong to the caller's mount of it."""
    generic = {"rw", "ro", "nosuid", "nodev", "noexec", "relatime", "noatime", "seclabel"}
    return ",".join(option for option in hierarchy.options.split(",") if option not in generic)


def _set_environment() -> None:
    for name in list(os.environ):
        is_address = name.startswith(("NOMAD_", "CONSUL_", "DOCKER_")) or name == "MUSTER_ADDR"
        if is_address or name == "TMPDIR" or name.lower().endswith("_proxy"):
            del os.environ[name]
    tempfile.tempdir = None
    os.environ.update(
        PATH=os.pathsep.join(SEARCH_PATH),
        CHECKPOINT_DISABLE="1",
        ASAN_OPTIONS=f"log_path={SANITIZER_REPORTS}/report:log_exe_name=1:handle_abort=1",
        TSAN_OPTIONS=f"log_path={SANITIZER_REPORTS}/report:log_exe_name=1",
        UBSAN_OPTIONS=f"log_path={SANITIZER_REPORTS}/report:log_exe_name=1:print_stacktrace=1",
    )
