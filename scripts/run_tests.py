"""Builds, runs every kind of test and the linters, and ends with one line of totals."""

import os
import re
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree import ElementTree

import lint
import mutations

FUZZ = Path("tests/fuzz")
# From 1. `make soak` goes on from there.
SEEDS = {"dev": 60, "release": 2000}


@dataclass
class Tally:
    passed: int = 0
    failed: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)

    def record(self, name: str, passed: bool, output: str = "") -> None:
        if passed:
            self.passed += 1
        else:
            self.failed.append(name)
            print(output)


def run(*command: str | Path) -> tuple[bool, str]:
    result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace")
    return result.returncode == 0, result.stdout


def build(tally: Tally, *command: str) -> bool:
    """A build that fails is a failure; one that works is not a test."""
    built, output = run(*command)
    if not built:
        tally.record(" ".join(command), False, output)
    return built


def unit_tests(tally: Tally) -> None:
    if not build(tally, "scripts/build", "dev", "unit-tests"):
        return
    succeeded, output = run("build/dev/unit-tests")
    reasons = re.findall(r"^# skipping: (.*)", output, re.MULTILINE)
    skipped = re.findall(r"^not ok \d+ # SKIP (\S+)", output, re.MULTILINE)
    failed = re.findall(r"^not ok \d+ - (\S+)", output, re.MULTILINE)
    # A suite can also fail as a whole, by a crash or a leak.
    for suite in re.findall(r"^# suite (\S+) FAILED", output, re.MULTILINE):
        if not any(name.startswith(f"{suite}.") for name in failed):
            failed.append(suite)

    tally.passed += len(re.findall(r"^ok \d+ - ", output, re.MULTILINE))
    tally.skipped += [f"{name}: {reason}" for name, reason in zip(skipped, reasons)]
    if not succeeded:
        tally.failed += failed or ["unit-tests"]
        print(re.sub(r"^(ok \d+ - |# ok - |1\.\.).*\n", "", output, flags=re.MULTILINE))


def simulation(tally: Tally) -> None:
    for name, seeds in SEEDS.items():
        if not build(tally, "scripts/build", name, "sim"):
            return
        tally.record(f"simulation ({name})", *run(f"build/{name}/sim", "1", str(seeds)))
    for name, (caught, how) in mutations.try_all([]).items():
        tally.record(f"mutation {name}", caught, f"mutation {name}: {how}")


def fuzz_inputs(tally: Tally) -> None:
    targets = sorted(path.stem for path in FUZZ.glob("fuzz_*.c"))
    if not targets or not build(tally, "scripts/build", "dev", *targets):
        return
    for target in targets:
        folder = FUZZ / "inputs" / target.removeprefix("fuzz_")
        if inputs := sorted(folder.glob("*")):
            tally.record(target, *run("timeout", "120", f"build/dev/{target}", *inputs))
        else:
            tally.record(target, False, f"{folder} holds no inputs")


def linters(tally: Tally) -> None:
    for tool, output in lint.check(lint.Sources.find()).items():
        tally.record(tool, not output, output)


def end_to_end_tests(tally: Tally) -> None:
    name = os.environ.setdefault("MUSTER_BUILD", "release")
    if not build(tally, "scripts/build", name, "all", "test-app"):
        return
    report = Path("build/e2e.xml")
    report.unlink(missing_ok=True)
    options = ["-qq", "--durations=10", f"--junitxml={report}", *sys.argv[1:]]
    status = subprocess.run([sys.executable, "-m", "pytest", *options]).returncode

    failed = []
    for case in ElementTree.parse(report).iter("testcase") if report.exists() else []:
        name = f"{case.get('classname')}.{case.get('name')}"
        if case.find("failure") is not None or case.find("error") is not None:
            failed.append(name)
        elif (skip := case.find("skipped")) is not None:
            tally.skipped.append(f"{name}: {skip.get('message')}")
        else:
            tally.passed += 1
    if status != 0:
        tally.failed += list(dict.fromkeys(failed)) or ["pytest"]


def main() -> int:
    os.chdir(lint.ROOT)
    tally = Tally()
    stages: list[Callable[[Tally], None]] = [unit_tests, simulation, fuzz_inputs, linters, end_to_end_tests]
    for stage in stages:
        print(f"== {stage.__name__.replace('_', ' ')}")
        start = time.monotonic()
        stage(tally)
        print(f"   {time.monotonic() - start:.0f} s")
    for name in tally.skipped:
        print(f"SKIPPED {name}")
    for name in tally.failed:
        print(f"FAILED {name}")
    print(f"{tally.passed} passed, {len(tally.failed)} failed")
    return int(bool(tally.failed))


if __name__ == "__main__":
    sys.exit(main())
