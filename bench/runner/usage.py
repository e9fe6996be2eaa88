"""What processes on a throwaway host use."""

import os
import re
import time
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

CPUCLOCK_SCHED = 2


def host_processes(except_programs: Collection[str | Path] = ()) -> list[int]:
    """Every process but the benchmark itself and those that run one of the given programs."""
    excluded = {Path(program).resolve() for program in except_programs}
    found = []
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(FileNotFoundError):  # It has exited.
            if int(folder.name) not in (1, os.getpid()) and (folder / "exe").readlink() not in excluded:
                found.append(int(folder.name))
    return found


def memory_megabytes(pids: Iterable[int]) -> float:
    """Their proportional set size, which counts a shared page once."""
    rollups = "".join(Path(f"/proc/{pid}/smaps_rollup").read_text() for pid in pids)
    return sum(map(int, re.findall(r"^Pss: +(\d+) kB", rollups, re.MULTILINE))) / 1024


def cpu_seconds(pids: Iterable[int]) -> float:
    """By the clocks of clock_getcpuclockid(3): the ticks in /proc are too coarse for an idle agent."""
    return sum(time.clock_gettime(~pid << 3 | CPUCLOCK_SCHED) for pid in pids)
