"""Runs the named comparisons, or all of them. Fails if one misses a target or cannot run."""

import importlib
import sys
from pathlib import Path

from harness import Unavailable

from .comparison import table


def main(names: list[str]) -> int:
    known = sorted(path.stem for path in Path(__file__).parents[1].glob("*.py"))
    if unknown := set(names) - set(known):
        sys.exit(f"no comparison named {', '.join(sorted(unknown))}; there are: {', '.join(known)}")

    all_met = True
    for name in names or known:
        module = importlib.import_module(name)
        print(f"\n{name}: {str(module.__doc__).splitlines()[0]}")
        try:
            comparisons = module.compare()
        except Unavailable as reason:
            print(f"not run: {reason}")
            all_met = False
            continue
        print(table(comparisons))
        all_met &= all(comparison.met for comparison in comparisons)
    return int(not all_met)


sys.exit(main(sys.argv[1:]))
