"""`job run -output` from the command line: on real job files, and as a file grows."""

import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from harness import BUILD, find_program, shared
from runner import Comparison

RUNS = 9
EVERY_NTH_FILE = 5
GROWTH, GROWTH_COST_MAX = 10, 12

GROUP = """
  group "g{number}" {{
    network {{
      port "http" {{}}
    }}
    task "t" {{
      driver = "docker"
      config {{
        image = "web:${{{number} + 1}}"
        args  = ["--port", "${{NOMAD_PORT_http}}"]
      }}
    }}
  }}
"""


def command(program: str | Path, path: Path) -> list[str | Path]:
    return [program, "job", "run", "-output", path]


def milliseconds(program: str | Path, path: Path, runs: int) -> float:
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        subprocess.run(
            command(program, path), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True
        )
        times.append(1000 * (time.perf_counter() - start))
    return statistics.median(times)


def time_generated(groups: int) -> float:
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "job.nomad"
        path.write_text('job "j" {' + "".join(GROUP.format(number=n) for n in range(groups)) + "}\n")
        return milliseconds(BUILD / "muster", path, RUNS)


def compare() -> list[Comparison]:
    nomad = find_program("nomad")
    sample = sorted(shared("jobs/corpus").glob("*/*.*"))[::EVERY_NTH_FILE]
    files = [
        path for path in sample if subprocess.run(command(nomad, path), capture_output=True).returncode == 0
    ]
    pairs = [(milliseconds(BUILD / "muster", path, 3), milliseconds(nomad, path, 3)) for path in files]
    ours, peer = (statistics.median(times) for times in zip(*pairs))
    short, long = time_generated(400), time_generated(400 * GROWTH)
    return [
        Comparison("a real job file", "ms", ours, peer, target=5),
        Comparison(
            f"a file {GROWTH}x as long (peer: {GROWTH_COST_MAX}x the short one)",
            "ms",
            long,
            GROWTH_COST_MAX * short,
            target=1,
        ),
    ]
