"""One figure, measured for muster and for a peer in the same run."""

import math
from dataclasses import dataclass


@dataclass
class Comparison:
    name: str
    unit: str
    muster: float
    peer: float
    target: float  # How many times better muster has to be.
    more_is_better: bool = False

    @property
    def ratio(self) -> float:
        over, under = (self.muster, self.peer) if self.more_is_better else (self.peer, self.muster)
        return over / under if under else math.inf

    @property
    def met(self) -> bool:
        return self.ratio >= self.target


def table(comparisons: list[Comparison]) -> str:
    rows = [["", "muster", "peer", "ratio", "target", ""]]
    for row in comparisons:
        figures = [f"{_rounded(figure)} {row.unit}" for figure in (row.muster, row.peer)]
        rows.append(
            [row.name, *figures, f"{row.ratio:.1f}x", f"{row.target:g}x", "met" if row.met else "MISSED"]
        )
    widths = [max(map(len, column)) for column in zip(*rows)]
    return "\n".join(
        "  ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]).rstrip()
        for name, *cells in rows
    )


def _rounded(figure: float) -> str:
    return f"{figure:,.0f}" if figure >= 100 else f"{figure:.3g}"
